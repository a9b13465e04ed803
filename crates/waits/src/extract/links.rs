//! Turns the interactions of one call into its givers and takers, and ties each operation's start to
//! its completion, which may be on another thread of the process.

use super::sites::{Purpose, SiteFacts};
use super::timeline::Timeline;
use crate::WaitKind;
use crate::groups::pack;
use crate::step::{Address, Flags, NONE, Role, Step, StepId};
use crate::thread::Scope;
use parlens_model::{
    Collective, CollectiveKind, Communicator, Epoch, Interaction, Message, Request, Root,
};
use rustc_hash::FxHashMap;

pub const SMALL_MESSAGE: u64 = 1024;
/// No MPI in wide use buffers a message of this size.
const LARGE_MESSAGE: u64 = 64 * 1024;

/// What a process has under way. Threads are numbered within it.
pub struct Links<'a> {
    first_thread: u32,
    pub timelines: Vec<Timeline<'a>>,
    pub message_ends: Vec<Vec<[u64; 2]>>,
    pub scopes: Vec<Scope>,
    positions: FxHashMap<(u64, u32), u32>,
    recent_scope: u32,
    /// The giver that started each request. A neighbourhood collective has this many in a row.
    pub requests: FxHashMap<Request, (StepId, u32)>,
    /// By thread, a probe whose message was not recorded.
    blind_probes: Vec<Option<StepId>>,
    /// By window and target, the taker in the call that locked it.
    locks: FxHashMap<(u32, u32), (StepId, Flags)>,
    call: Step,
    thread: usize,
    /// Each with the giver that it completes.
    takers: Vec<(Option<StepId>, WaitKind, Flags)>,
}

impl<'a> Links<'a> {
    pub fn new(first_thread: u32, timelines: Vec<Timeline<'a>>) -> Self {
        Self {
            first_thread,
            message_ends: vec![Vec::new(); timelines.len()],
            blind_probes: vec![None; timelines.len()],
            timelines,
            scopes: Vec::new(),
            positions: FxHashMap::default(),
            recent_scope: 0,
            requests: FxHashMap::default(),
            locks: FxHashMap::default(),
            call: bytemuck::Zeroable::zeroed(),
            thread: 0,
            takers: Vec::new(),
        }
    }

    /// Starts a call, which [`Timeline::begin_call`] has given.
    #[inline(always)]
    pub fn begin(&mut self, thread: usize, call: Step) {
        (self.thread, self.call) = (thread, call);
    }

    /// Writes the call's takers, and returns the first.
    #[inline(always)]
    pub fn end(&mut self, flags: Flags) -> StepId {
        let first = self.next_id();
        for position in 0..self.takers.len() {
            let (giver, kind, own) = self.takers[position];
            let taker = self.push(Role::Taker, kind, own | flags, None);
            if let Some(giver) = giver {
                self.tie(giver, taker);
            }
        }
        self.takers.clear();
        if !self.call.has(Flags::CONTINUES) {
            self.timelines[self.thread].tape.push(self.call);
        }
        first
    }

    #[inline(always)]
    pub fn give(&mut self, role: Role, kind: WaitKind, flags: Flags, to: [u32; 3]) -> StepId {
        let [scope, peer, tag] = to;
        self.push(role, kind, flags, Some(Address { scope, peer, tag, taker: StepId::NONE }))
    }

    #[inline(always)]
    pub fn take(&mut self, giver: StepId, kind: WaitKind) {
        self.takers.push((Some(giver), kind, Flags::OPEN));
    }

    /// A giver and its taker, both in this call.
    pub fn give_and_take(&mut self, role: Role, kind: WaitKind, flags: Flags, to: [u32; 3]) {
        let giver = self.give(role, kind, flags, to);
        self.take(giver, kind);
    }

    /// The process joins a collective of its own making, such as `MPI_Init`.
    pub fn arrive(
        &mut self,
        group: &Communicator,
        kind: WaitKind,
        flags: Flags,
        lead: u64,
    ) -> StepId {
        let scope = self.scope(group);
        self.scopes[scope as usize].collectives += 1;
        self.give(Role::Arrival, kind, flags, [scope, (lead as f32).to_bits(), 0])
    }

    /// The message is that of the thread's next receive.
    pub fn blind_probe(&mut self, flags: Flags) {
        let giver = self.give(Role::Unaddressed, WaitKind::LateSender, flags, [0, NONE, 0]);
        self.take(giver, WaitKind::LateSender);
        self.blind_probes[self.thread] = Some(giver);
    }

    #[inline(always)]
    pub fn scope(&mut self, communicator: &Communicator) -> u32 {
        let key = (communicator.key, communicator.member);
        let recent = self.scopes.get(self.recent_scope as usize).map(|scope| scope.communicator);
        if recent.is_none_or(|recent| (recent.key, recent.member) != key) {
            self.recent_scope = *self.positions.entry(key).or_insert_with(|| {
                self.scopes.push(Scope { communicator: *communicator, collectives: 0 });
                self.scopes.len() as u32 - 1
            });
        }
        self.recent_scope
    }

    pub fn step(&mut self, id: StepId) -> &mut Step {
        self.timelines[(id.thread - self.first_thread) as usize].tape.get_mut(id.step)
    }

    /// Writes all of an MPI call. Unless `has_returned`, it has no takers.
    #[inline(always)]
    pub fn mpi(
        &mut self,
        interactions: &[Interaction],
        site: SiteFacts,
        has_returned: bool,
        flags: Flags,
    ) {
        let mut locked = Vec::new();
        for interaction in interactions {
            match *interaction {
                Interaction::Send(ref message, request) => self.send(message, request, site),
                Interaction::Sent(request) => {
                    if let Some((giver, _)) = self.requests.remove(&request) {
                        self.complete_send(giver, site);
                    }
                }
                Interaction::Post(request, source) => {
                    let source = source.map(|(within, peer)| (self.scope(&within), pack(peer)));
                    let (scope, peer) = source.unwrap_or((NONE, NONE));
                    let kind = WaitKind::LateSender;
                    let giver =
                        self.give(Role::Unaddressed, kind, Flags::empty(), [scope, peer, 0]);
                    self.requests.insert(request, (giver, 1));
                }
                Interaction::Receive(ref message, request) if has_returned => {
                    self.receive(message, request)
                }
                Interaction::Probe(ref message) => {
                    let from = self.address(message);
                    self.give_and_take(Role::Peek, WaitKind::LateSender, Flags::empty(), from);
                }
                Interaction::Cancelled(request) => {
                    if let Some((giver, _)) = self.requests.remove(&request) {
                        self.step(giver).reassign(
                            Role::Unaddressed,
                            WaitKind::LateSender,
                            Flags::empty(),
                        );
                    }
                }
                Interaction::Freed(request) => drop(self.requests.remove(&request)),
                Interaction::CollectiveStart(request, ref collective) => {
                    let started = self.start_collective(collective.as_ref(), interactions);
                    self.requests.insert(request, started);
                }
                Interaction::Collective(ref collective, request) => {
                    let started = request.and_then(|request| self.requests.remove(&request));
                    let started = started
                        .unwrap_or_else(|| self.start_collective(Some(collective), interactions));
                    self.complete_collective(collective, started);
                }
                _ => self.one_sided(interaction, &mut locked),
            }
        }
        if !has_returned {
            self.takers.clear();
        }
        let first_taker = self.end(flags);
        for (key, position, flags) in locked.into_iter().filter(|_| has_returned) {
            self.locks
                .insert(key, (StepId { step: first_taker.step + position, ..first_taker }, flags));
        }
    }

    #[inline(always)]
    pub fn next_id(&self) -> StepId {
        self.next_id_of(self.thread)
    }

    #[inline(always)]
    pub fn next_id_of(&self, thread: usize) -> StepId {
        StepId {
            thread: self.first_thread + thread as u32,
            step: self.timelines[thread].tape.len(),
        }
    }

    #[inline(always)]
    fn push(
        &mut self,
        role: Role,
        kind: WaitKind,
        flags: Flags,
        address: Option<Address>,
    ) -> StepId {
        let (id, mut step) = (self.next_id(), self.call);
        step.reassign(role, kind, flags);
        if let Some(address) = address {
            step.set_address(address);
        }
        self.timelines[self.thread].tape.push(step);
        self.call.flags = Flags::CONTINUES;
        id
    }

    #[inline(always)]
    fn tie(&mut self, giver: StepId, taker: StepId) {
        let step = self.step(giver);
        step.set_address(Address { taker, ..step.address() });
    }

    #[inline(always)]
    fn address(&mut self, message: &Message) -> [u32; 3] {
        [self.scope(&message.communicator), pack(message.peer), message.tag]
    }

    #[inline(always)]
    fn count_end(&mut self, thread: usize, node: usize, is_small: bool) {
        let ends = &mut self.message_ends[thread];
        if ends.len() <= node {
            ends.resize(node + 1, [0; 2]);
        }
        ends[node][usize::from(!is_small)] += 1;
    }

    #[inline(always)]
    fn send(&mut self, message: &Message, request: Option<Request>, site: SiteFacts) {
        let mut flags = Flags::empty();
        flags.set(Flags::STRICT, site.is_synchronous);
        flags.set(Flags::LARGE, message.bytes >= LARGE_MESSAGE);
        let to = self.address(message);
        let giver = self.give(Role::Send, WaitKind::LateSender, flags, to);
        self.count_end(self.thread, self.call.call.node(), message.bytes <= SMALL_MESSAGE);
        match request {
            Some(request) => drop(self.requests.insert(request, (giver, 1))),
            None => self.complete_send(giver, site),
        }
    }

    #[inline(always)]
    fn complete_send(&mut self, giver: StepId, site: SiteFacts) {
        let mut flags = Flags::OPEN;
        flags.set(
            Flags::NEVER_WAITS,
            !matches!(site.purpose, Purpose::BlockingSend | Purpose::Test),
        );
        self.takers.push((Some(giver), WaitKind::LateReceiver, flags));
    }

    #[inline(always)]
    fn receive(&mut self, message: &Message, request: Option<Request>) {
        let (kind, from) = (WaitKind::LateSender, self.address(message));
        let is_small = message.bytes <= SMALL_MESSAGE;
        let giver = match request.and_then(|request| self.requests.remove(&request)) {
            Some((giver, _)) => {
                let node = self.readdress(giver, Role::Post, kind, Flags::empty(), from);
                self.count_end((giver.thread - self.first_thread) as usize, node, is_small);
                giver
            }
            None => self.give(Role::Post, kind, Flags::empty(), from),
        };
        let is_next = |probe: &mut StepId| probe.thread == giver.thread && probe.step < giver.step;
        if let Some(probe) = self.blind_probes[self.thread].take_if(is_next) {
            self.readdress(probe, Role::Peek, kind, Flags::empty(), from);
        }
        self.count_end(self.thread, self.call.call.node(), is_small);
        self.take(giver, kind);
    }

    /// Returns the giver's node.
    #[inline(always)]
    fn readdress(
        &mut self,
        giver: StepId,
        role: Role,
        kind: WaitKind,
        flags: Flags,
        to: [u32; 3],
    ) -> usize {
        let (step, [scope, peer, tag]) = (self.step(giver), to);
        step.reassign(role, kind, flags);
        step.set_address(Address { scope, peer, tag, ..step.address() });
        step.call.node()
    }

    /// Returns the first of the givers that await completion, and their number.
    #[inline(always)]
    fn start_collective(
        &mut self,
        collective: Option<&Collective>,
        all: &[Interaction],
    ) -> (StepId, u32) {
        let (kind, none) = (WaitKind::AllToAll, Flags::empty());
        let Some(neighbourhood) = collective.filter(|it| it.kind == CollectiveKind::Neighbourhood)
        else {
            let giver = self.give(Role::Unaddressed, kind, none, [NONE, NONE, 0]);
            if let Some(collective) = collective {
                self.address_collective(giver, collective);
            }
            return (giver, 1);
        };
        let scope = self.scope(&neighbourhood.communicator);
        let mut add = |role, sources| {
            let first = self.next_id();
            for interaction in all {
                match *interaction {
                    Interaction::Neighbour { peer, is_source } if is_source == sources => {
                        self.give(role, kind, Flags::LOOSE, [scope, pack(peer), 0]);
                    }
                    _ => {}
                }
            }
            (first, self.next_id().step - first.step)
        };
        add(Role::Send, false);
        add(Role::Post, true)
    }

    #[inline(always)]
    fn address_collective(&mut self, giver: StepId, collective: &Collective) {
        use CollectiveKind::*;
        let within = &collective.communicator;
        let (kind, mut flags) = match collective.kind {
            _ if within.size <= 1 && within.remote_size == 0 => return,
            Neighbourhood => return,
            Barrier => (WaitKind::Barrier, Flags::SENDS | Flags::RECEIVES),
            Handle => (WaitKind::Handle, Flags::SENDS | Flags::RECEIVES | Flags::LOOSE),
            Fence => (WaitKind::Fence, Flags::SENDS | Flags::RECEIVES | Flags::LOOSE),
            Broadcast | Scatter => (WaitKind::LateBroadcast, Flags::empty()),
            Gather | Reduce => (WaitKind::EarlyReduce, Flags::empty()),
            Scan | Exscan => (WaitKind::EarlyScan, Flags::empty()),
            Allreduce | Allgather => (WaitKind::AllToAll, Flags::empty()),
            Alltoall | ReduceScatter => (WaitKind::AllToAll, Flags::LOOSE),
        };
        for (flag, holds) in [
            (Flags::SENDS, collective.sent > 0),
            (Flags::RECEIVES, collective.received > 0),
            (Flags::ROOT, collective.root == Root::This),
        ] {
            flags |= if holds { flag } else { Flags::empty() };
        }
        let scope = self.scope(within);
        self.scopes[scope as usize].collectives += 1;
        self.readdress(giver, Role::Arrival, kind, flags, [scope, 0, 0]);
    }

    #[inline(always)]
    fn complete_collective(&mut self, collective: &Collective, (first, count): (StepId, u32)) {
        for step in first.step..first.step + count {
            let giver = StepId { step, ..first };
            if self.step(giver).is(Role::Unaddressed) {
                self.address_collective(giver, collective);
            }
            let kind = self.step(giver).kind();
            self.take(giver, kind);
        }
    }

    /// `locked` gets the takers to remember, by their positions in the call.
    fn one_sided(&mut self, interaction: &Interaction, locked: &mut Vec<((u32, u32), u32, Flags)>) {
        let none = Flags::empty();
        match *interaction {
            Interaction::Epoch { ref window, call, peer } => {
                let to = [self.scope(window), pack(peer), 0];
                match call {
                    Epoch::Post => drop(self.give(Role::Send, WaitKind::LatePost, none, to)),
                    Epoch::Start => self.give_and_take(Role::Peek, WaitKind::LatePost, none, to),
                    Epoch::Complete => {
                        self.give_and_take(Role::Post, WaitKind::LatePost, none, to);
                        self.give(Role::Send, WaitKind::EarlyWait, none, to);
                    }
                    Epoch::Wait => self.give_and_take(Role::Post, WaitKind::EarlyWait, none, to),
                }
            }
            Interaction::WindowLock { ref window, target, is_exclusive } => {
                let flags = if is_exclusive { Flags::STRICT } else { none };
                locked.push(((self.scope(window), pack(target)), self.takers.len() as u32, flags));
                self.takers.push((None, WaitKind::WindowLock, none));
            }
            Interaction::WindowUnlock { ref window, target } => {
                let (scope, peer, kind) = (self.scope(window), pack(target), WaitKind::WindowLock);
                if let Some((lock, flags)) = self.locks.remove(&(scope, peer)) {
                    let request = self.give(Role::LockRequest, kind, flags, [scope, peer, 0]);
                    self.tie(request, lock);
                    self.step(lock).flags |= Flags::OPEN;
                    self.give_and_take(Role::Unlock, kind, flags, [scope, peer, 0]);
                }
            }
            Interaction::Joined(ref communicator) => drop(self.scope(communicator)),
            _ => {}
        }
    }
}
