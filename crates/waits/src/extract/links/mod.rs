//! Turns the interactions of one call into its givers and takers, and ties each operation's start to
//! its completion, which may be on another thread of the process.

mod collectives;
mod messages;
mod one_sided;

pub use messages::SMALL_MESSAGE;
pub use one_sided::ALL_TARGETS;

use super::sites::{Purpose, SiteFacts};
use super::timeline::Timeline;
use crate::WaitKind;
use crate::groups::pack;
use crate::step::{Address, Flags, NONE, Role, Step, StepId};
use crate::thread::Scope;
use crate::underway::{Claim, ClaimKind};
use one_sided::Epochs;
use parlens_model::{Communicator, Interaction, Request};
use rustc_hash::FxHashMap;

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
    pub epochs: Epochs,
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
            epochs: Epochs::default(),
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

    /// The receives that are still posted, and the locks that are still held.
    pub fn claims(&mut self, process: u32) -> Vec<Claim> {
        let mut open = Vec::from_iter(self.epochs.held());
        let mut givers =
            Vec::from_iter(self.requests.values().filter(|it| it.1 > 0).map(|it| it.0));
        givers.sort_unstable();
        for giver in givers {
            let step = self.step(giver);
            if step.is(Role::Unaddressed) && step.kind() == WaitKind::LateSender {
                open.push(([step.address().scope, step.address().peer], ClaimKind::Receive));
            }
        }
        let claim = |([scope, peer], kind): ([u32; 2], _)| {
            let communicator = self.scopes.get(scope as usize)?.communicator;
            Some(Claim { process, communicator, peer, kind })
        };
        open.into_iter().filter_map(claim).collect()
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
        if site.purpose == Purpose::Flush {
            self.flush();
        }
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
                Interaction::Joined(ref communicator) => drop(self.scope(communicator)),
                _ => self.one_sided(interaction),
            }
        }
        if !has_returned {
            self.takers.clear();
        }
        let first_taker = self.end(flags);
        self.epochs.end_call(Some(first_taker).filter(|_| has_returned));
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
}
