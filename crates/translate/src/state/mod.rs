//! What links a process's calls to each other.

mod operations;

use crate::call::{Call, Make, Mode, handle_collective};
use crate::groups::Groups;
use crate::outcome::Outcome;
use crate::requests::Requests;
use crate::topologies::Topologies;
use crate::world::World;
use operations::Operation;
use parlens_model::{Communicator, Epoch, Interaction, Message, Peer, Request};
use parlens_mpi::Role;
use parlens_mpi::handles::Handle;
use rustc_hash::FxHashMap;

pub struct State {
    world: World,
    requests: Requests<Operation>,
    /// What matched probes have taken and no receive has yet, and how many they have taken.
    matched: FxHashMap<Handle, (Request, Message)>,
    matches: u64,
    groups: Groups,
    topologies: Topologies,
    /// The peers of each window's open epochs, by whether the epoch is one of exposure.
    epochs: FxHashMap<(u64, bool), Vec<Peer>>,
}

impl State {
    pub fn new(world: World) -> Self {
        Self {
            world,
            requests: Requests::default(),
            matched: FxHashMap::default(),
            matches: 0,
            groups: Groups::new(world),
            topologies: Topologies::default(),
            epochs: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn returned(&mut self, call: &Call, outcome: &Outcome, out: &mut Vec<Interaction>) {
        match *call {
            Call::OnRequests { verb, ref handles, partitions } => {
                self.on_requests(verb, handles, partitions, outcome, out)
            }
            _ if outcome.has_failed => {}
            Call::PointToPoint { send, receive, mode: Mode::Blocking, .. } => {
                out.extend(send.map(|message| Interaction::Send(message, None)));
                let received = receive.and_then(|it| self.received(it, outcome));
                out.extend(received.map(|message| Interaction::Receive(message, None)));
            }
            Call::PointToPoint { send, receive, mode, partitions } => {
                self.begin(Operation::transfer(send, receive, partitions), mode, outcome, out)
            }
            _ => self.rarer(call, outcome, out),
        }
    }

    fn rarer(&mut self, call: &Call, outcome: &Outcome, out: &mut Vec<Interaction>) {
        let made = outcome.made.as_deref();
        match *call {
            Call::Probe(wanted) => _ = self.probed(wanted, outcome, out),
            Call::MatchedReceive(handle) => self.receive_matched(handle, outcome, out),
            Call::Collective { mode: Mode::Blocking, .. } => self.unfinished(call, out),
            Call::Collective { collective, ref used, mode } => {
                let mut neighbours = Vec::new();
                if let Some(used) = used {
                    self.topologies.list(
                        &collective.communicator,
                        used,
                        self.world,
                        &mut neighbours,
                    );
                }
                self.begin(Operation::collective(collective, neighbours), mode, outcome, out)
            }
            Call::Epoch { .. } if outcome.done.is_nothing() => {}
            Call::Epoch { window, call, group } => self.epoch(window, call, group, out),
            Call::Plain(interaction, mode) => {
                out.extend(interaction);
                self.begin(Operation::other(), mode, outcome, out)
            }
            Call::Make(ref make) => self.make(make, outcome, out),
            Call::Free { key, .. } => {
                self.unfinished(call, out);
                self.groups.forget(key);
                self.topologies.forget(key);
                for is_exposure in [false, true] {
                    self.epochs.remove(&(key, is_exposure));
                }
            }
            Call::OnGroups(ref recipe) => made
                .and_then(|made| made.handle)
                .into_iter()
                .for_each(|it| self.groups.make(it, recipe)),
            Call::ListNeighbours(on) => made
                .iter()
                .for_each(|it| self.topologies.learn(on.key, &it.sources, &it.destinations)),
            Call::OnRequests { .. } | Call::PointToPoint { .. } => {}
        }
    }

    /// What the inputs alone say of a call that blocks.
    pub fn unfinished(&mut self, call: &Call, out: &mut Vec<Interaction>) {
        let whole = |collective| Interaction::Collective(collective, None);
        match *call {
            Call::OnRequests { verb, ref handles, .. } => self.list_pending(verb, handles, out),
            Call::PointToPoint { send, receive, mode: Mode::Blocking, .. } => {
                out.extend(send.map(|message| Interaction::Send(message, None)));
                out.extend(receive.map(|message| Interaction::Receive(message, None)));
            }
            Call::Probe(wanted) => out.extend(wanted.map(|it| Interaction::Receive(it, None))),
            Call::Collective { collective, ref used, mode: Mode::Blocking } => {
                if let Some(used) = used {
                    self.topologies.list(&collective.communicator, used, self.world, out);
                }
                out.push(whole(collective));
            }
            Call::Epoch { window, call, group } => self.epoch(window, call, group, out),
            Call::Plain(interaction, _) => out.extend(interaction),
            Call::Make(ref make) if make.mode == Mode::Blocking => {
                out.extend(shared_parent(make).map(handle_collective).map(whole))
            }
            Call::Free { collective, .. } => out.extend(collective.map(whole)),
            _ => {}
        }
    }

    fn make(&mut self, make: &Make, outcome: &Outcome, out: &mut Vec<Interaction>) {
        let scope = outcome.made.as_ref().and_then(|made| made.scope);
        let new = scope.map(|scope| self.world.communicator(scope));
        if let Some(new) = new {
            out.push(Interaction::Joined(new));
            self.topologies.make(&new, &make.shape, make.parent.as_ref());
            match (make.parent, make.group) {
                _ if new.remote_size > 0 => {}
                (_, Some(group)) => self.groups.assemble(new.key, group),
                (Some(parent), _) if make.keeps_order && parent.size == new.size => {
                    self.groups.inherit(new.key, &parent)
                }
                _ => {}
            }
        }
        let over = shared_parent(make).or(new.filter(|_| make.role == Role::Assemble));
        let operation = match (over.map(handle_collective), make.mode) {
            (Some(it), Mode::Blocking) => return out.push(Interaction::Collective(it, None)),
            (Some(collective), _) => Operation::collective(collective, Vec::new()),
            (None, _) => Operation::other(),
        };
        self.begin(operation, make.mode, outcome, out);
    }

    fn epoch(
        &mut self,
        window: Communicator,
        call: Epoch,
        group: Option<Handle>,
        out: &mut Vec<Interaction>,
    ) {
        let is_exposure = matches!(call, Epoch::Post | Epoch::Wait);
        let peers = self.epochs.entry((window.key, is_exposure)).or_default();
        if let Some(group) = group {
            *peers = self.groups.peers(group, &window);
        }
        out.extend(peers.iter().map(|&peer| Interaction::Epoch { window, call, peer }));
    }
}

/// The communicator that the call is collective over, unless that is the new one or another job's.
fn shared_parent(make: &Make) -> Option<Communicator> {
    make.parent.filter(|_| !matches!(make.role, Role::Assemble | Role::Connect))
}
