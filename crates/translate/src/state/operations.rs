//! Operations that one call starts and another completes.

use super::State;
use crate::action::Verb;
use crate::call::{ANY_TAG, Mode};
use crate::outcome::Outcome;
use crate::requests::Live;
use crate::world::World;
use parlens_model::{Collective, Interaction, Message, Peer, Request};
use parlens_mpi::arguments::Status;
use parlens_mpi::handles::Handle;

/// Added to a request's number for the receive of `MPI_Isendrecv`, and to a count of matched probes.
const SECOND: u64 = 1 << 62;
const MATCHED: u64 = 1 << 63;

pub struct Operation {
    work: Work,
    /// It has been started, and not yet been seen to be done.
    is_active: bool,
    /// Only then does a status say whether it was cancelled: a send's holds whatever was there before.
    is_cancelling: bool,
}

enum Work {
    Other,
    Send(Message),
    Receive(Message),
    Matched(Request, Message),
    Both(Box<(Message, Message)>),
    /// It is sent when the last of its partitions is ready.
    Partitioned {
        message: Message,
        partitions: u32,
        ready: u32,
    },
    Collective(Box<(Collective, Vec<Interaction>)>),
}

impl Operation {
    fn new(work: Work) -> Self {
        Self { work, is_active: false, is_cancelling: false }
    }

    pub fn other() -> Self {
        Self::new(Work::Other)
    }

    #[inline(always)]
    pub fn transfer(send: Option<Message>, receive: Option<Message>, partitions: u64) -> Self {
        Self::new(match (send, receive) {
            (Some(send), Some(receive)) => Work::Both(Box::new((send, receive))),
            (Some(message), None) if partitions > 0 => {
                Work::Partitioned { message, partitions: partitions as u32, ready: 0 }
            }
            (Some(send), None) => Work::Send(send),
            (None, Some(receive)) => Work::Receive(receive),
            (None, None) => Work::Other,
        })
    }

    pub fn collective(collective: Collective, neighbours: Vec<Interaction>) -> Self {
        Self::new(Work::Collective(Box::new((collective, neighbours))))
    }

    #[inline(always)]
    fn start(&mut self, number: u64, out: &mut Vec<Interaction>) {
        let request = Request(number);
        let post =
            |request, it: &Message| Interaction::Post(request, Some((it.communicator, it.peer)));
        (self.is_active, self.is_cancelling) = (true, false);
        match &mut self.work {
            Work::Other | Work::Matched(..) => {}
            Work::Send(message) => out.push(Interaction::Send(*message, Some(request))),
            Work::Receive(message) => out.push(post(request, message)),
            Work::Both(both) => out.extend([
                Interaction::Send(both.0, Some(request)),
                post(Request(number | SECOND), &both.1),
            ]),
            Work::Partitioned { ready, .. } => (*ready, self.is_active) = (0, false),
            Work::Collective(started) => {
                out.extend(&started.1);
                out.push(Interaction::CollectiveStart(request, Some(started.0)));
            }
        }
    }

    fn mark_ready(&mut self, number: u64, count: u64, out: &mut Vec<Interaction>) {
        if let Work::Partitioned { message, partitions, ready } = &mut self.work {
            *ready = ready.saturating_add(count as u32);
            if ready >= partitions && !std::mem::replace(&mut self.is_active, true) {
                out.push(Interaction::Send(*message, Some(Request(number))));
            }
        }
    }

    /// What analyses know it as.
    fn requests(&self, number: u64) -> impl Iterator<Item = Request> + use<> {
        let requests = match self.work {
            _ if !self.is_active => [None, None],
            Work::Other => [None, None],
            Work::Matched(request, _) => [Some(request), None],
            Work::Both(_) => [Some(Request(number)), Some(Request(number | SECOND))],
            _ => [Some(Request(number)), None],
        };
        requests.into_iter().flatten()
    }

    #[inline(always)]
    fn finish(
        &mut self,
        number: u64,
        status: Option<&Status>,
        world: World,
        out: &mut Vec<Interaction>,
    ) {
        let request = Request(number);
        let receive = |request, wanted, status| match complete(wanted, status, world) {
            Some(message) => Interaction::Receive(message, Some(request)),
            None => Interaction::Freed(request),
        };
        match (&self.work, status) {
            _ if !self.is_active => {}
            (_, None) => out.extend(self.requests(number).map(Interaction::Freed)),
            (_, Some(status)) if self.is_cancelling && status.cancelled => {
                out.extend(self.requests(number).map(Interaction::Cancelled))
            }
            (Work::Other, _) => {}
            (Work::Send(_) | Work::Partitioned { .. }, _) => out.push(Interaction::Sent(request)),
            (&Work::Receive(wanted), Some(status)) => out.push(receive(request, wanted, status)),
            (&Work::Matched(request, wanted), Some(status)) => {
                out.push(receive(request, wanted, status))
            }
            (Work::Both(both), Some(status)) => out.extend([
                Interaction::Sent(request),
                receive(Request(number | SECOND), both.1, status),
            ]),
            (Work::Collective(started), _) => {
                out.push(Interaction::Collective(started.0, Some(request)))
            }
        }
        self.is_active = false;
    }
}

/// Resolves the wildcards. The status is not asked for the rest, since not every MPI fills it in.
#[inline(always)]
fn complete(wanted: Message, status: &Status, world: World) -> Option<Message> {
    let peer = match wanted.peer {
        Peer::Any => {
            world.peer(&wanted.communicator, status.source).filter(|&it| it != Peer::Any)?
        }
        peer => peer,
    };
    let tag = if wanted.tag == ANY_TAG { status.tag as u32 } else { wanted.tag };
    Some(Message { peer, tag, bytes: status.bytes, ..wanted })
}

impl State {
    /// The message that the call itself has received or found.
    #[inline(always)]
    pub(super) fn received(&self, wanted: Message, outcome: &Outcome) -> Option<Message> {
        complete(wanted, outcome.statuses.first()?, self.world)
    }

    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        mut operation: Operation,
        mode: Mode,
        outcome: &Outcome,
        out: &mut Vec<Interaction>,
    ) {
        let Some(handle) = outcome.request else { return };
        if mode != Mode::Persistent {
            operation.start(self.requests.next_number(), out);
        }
        self.requests.add(handle, mode == Mode::Persistent, operation);
    }

    #[inline(always)]
    pub(super) fn on_requests(
        &mut self,
        verb: Verb,
        handles: &[u64],
        partitions: u64,
        outcome: &Outcome,
        out: &mut Vec<Interaction>,
    ) {
        // A wait that fails has still used its requests up.
        if outcome.has_failed && verb != Verb::Finish {
            return;
        }
        let (world, mut statuses) = (self.world, outcome.statuses.iter());
        for handle in outcome.done.among(handles) {
            let status = statuses.next();
            self.requests.apply(
                verb,
                handle,
                |&mut Live { number, ref mut purpose, .. }| match verb {
                    Verb::Finish | Verb::Inspect => purpose.finish(number, status, world, out),
                    Verb::Free => out.extend(purpose.requests(number).map(Interaction::Freed)),
                    Verb::Cancel => purpose.is_cancelling = true,
                    Verb::Start => purpose.start(number, out),
                    Verb::Ready => purpose.mark_ready(number, partitions, out),
                },
            );
        }
    }

    pub(super) fn list_pending(&self, verb: Verb, handles: &[u64], out: &mut Vec<Interaction>) {
        if matches!(verb, Verb::Finish | Verb::Inspect) {
            let live = self.requests.resolve(handles.iter().copied()).into_iter().flatten();
            out.extend(
                live.flat_map(|it| it.purpose.requests(it.number)).map(Interaction::Pending),
            );
        }
    }

    pub(super) fn probed(
        &mut self,
        wanted: Option<Message>,
        outcome: &Outcome,
        out: &mut Vec<Interaction>,
    ) -> Option<()> {
        let message = self.received(wanted?, outcome)?;
        out.push(Interaction::Probe(message));
        let handle = outcome.made.as_ref()?.handle?;
        self.matches += 1;
        let request = Request(MATCHED | self.matches);
        self.matched.insert(handle, (request, message));
        out.push(Interaction::Post(request, Some((message.communicator, message.peer))));
        Some(())
    }

    pub(super) fn receive_matched(
        &mut self,
        handle: Option<Handle>,
        outcome: &Outcome,
        out: &mut Vec<Interaction>,
    ) {
        let work = match (handle.and_then(|handle| self.matched.remove(&handle)), outcome.request) {
            (Some((request, message)), None) => {
                return out.push(Interaction::Receive(message, Some(request)));
            }
            (Some((request, message)), Some(_)) => Work::Matched(request, message),
            (None, _) => Work::Other,
        };
        self.begin(Operation::new(work), Mode::Immediate, outcome, out);
    }
}
