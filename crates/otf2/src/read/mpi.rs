//! MPI's records as interactions.

use super::decoder::Decoder;
use crate::format::Record;
use crate::format::codes::{LockType, Operation, root};
use crate::format::events::*;
use crate::format::fields::Cursor;
use crate::format::references::{CommRef, Kind, WindowRef};
use crate::groups::View;
use crate::table::Table;
use parlens_model::{
    Collective, CollectiveKind, Communicator, Epoch, EventKind, Interaction, Message, Peer,
    Request, Root,
};
use parlens_mpi::Traffic;

/// The communicators that a location has used, by its own numbers.
pub type Views<'a> = Table<Option<View<'a>>>;

impl<'a, const NOTES: bool> Decoder<'a, NOTES> {
    #[inline(always)]
    pub(super) fn message_or_collective(&mut self, id: u8, body: Cursor) -> Option<()> {
        let request = || Some(Request(body.clone().read()?));
        match id {
            MpiSend::ID => {
                let MpiSend { receiver, comm, tag, bytes } = Record::read(body)?;
                self.send(comm, receiver, tag, bytes, None);
            }
            MpiIsend::ID => {
                let MpiIsend { receiver, comm, tag, bytes, request } = Record::read(body)?;
                self.send(comm, receiver, tag, bytes, Some(Request(request)));
            }
            MpiRecv::ID => {
                let MpiRecv { sender, comm, tag, bytes } = Record::read(body)?;
                self.receive(comm, sender, tag, bytes, None);
            }
            MpiIrecv::ID => {
                let MpiIrecv { sender, comm, tag, bytes, request } = Record::read(body)?;
                self.receive(comm, sender, tag, bytes, Some(Request(request)));
            }
            MpiIsendComplete::ID => self.interact(Interaction::Sent(request()?)),
            MpiIrecvRequest::ID => self.interact(Interaction::Post(request()?, None)),
            MpiRequestTest::ID => self.interact(Interaction::Pending(request()?)),
            MpiRequestCancelled::ID => self.interact(Interaction::Cancelled(request()?)),
            MpiCollectiveEnd::ID => self.collective(Record::read(body)?, None),
            _ => {}
        }
        Some(())
    }

    pub(super) fn nonblocking_collective(&mut self, id: u8, body: Cursor) -> Option<()> {
        if id == NonBlockingCollectiveRequest::ID {
            let request = Request(NonBlockingCollectiveRequest::read(body)?.request);
            self.interact(Interaction::CollectiveStart(request, None));
        } else {
            let NonBlockingCollectiveComplete { operation, comm, root, sent, received, request } =
                Record::read(body)?;
            let end = MpiCollectiveEnd { operation, comm, root, sent, received };
            self.collective(end, Some(Request(request)));
        }
        Some(())
    }

    #[inline(always)]
    fn view(&mut self, comm: CommRef) -> Option<View<'a>> {
        match self.views.get(comm.0) {
            Some(&view) => view,
            None => self.first_view(comm),
        }
    }

    #[cold]
    fn first_view(&mut self, comm: CommRef) -> Option<View<'a>> {
        let view =
            self.archive.groups.communicator(self.local.global(Kind::Comm, comm.0), self.rank);
        if view.is_none() {
            self.remark("Some communicators are not defined, so their use is left out.".into());
        }
        self.views.insert(comm.0, view);
        view
    }

    #[inline(always)]
    fn message(&mut self, comm: CommRef, peer: u32, tag: u32, bytes: u64) -> Option<Message> {
        let view = self.view(comm)?;
        Some(Message {
            communicator: view.communicator,
            peer: view.peer(peer, self.rank)?,
            tag,
            bytes,
        })
    }

    #[inline(always)]
    fn send(&mut self, comm: CommRef, to: u32, tag: u32, bytes: u64, request: Option<Request>) {
        let Some(message) = self.message(comm, to, tag, bytes) else { return };
        self.interact(Interaction::Send(message, request));
        let to = if let Peer::Rank(rank) = message.peer { Some(rank.0) } else { None };
        self.push(EventKind::Transfer(self.block.transfers.len() as u32));
        self.block.transfers.push(Traffic::Message { to, bytes });
    }

    #[inline(always)]
    fn receive(
        &mut self,
        comm: CommRef,
        from: u32,
        tag: u32,
        bytes: u64,
        request: Option<Request>,
    ) {
        match (self.message(comm, from, tag, bytes), request) {
            (Some(message), _) => self.interact(Interaction::Receive(message, request)),
            (None, Some(request)) => self.interact(Interaction::Cancelled(request)),
            (None, None) => {}
        }
    }

    fn collective(&mut self, end: MpiCollectiveEnd, request: Option<Request>) {
        let Some((view, kind)) = self.view(end.comm).zip(kind(end.operation)) else {
            return request.into_iter().for_each(|it| self.interact(Interaction::Cancelled(it)));
        };
        let root = match (end.root, view.peer(end.root, self.rank)) {
            (root::THIS_RANK, _) => Root::This,
            (root::NONE | root::THIS_GROUP, _) | (_, None) => Root::None,
            (_, Some(Peer::Rank(rank))) if rank == self.rank => Root::This,
            (_, Some(peer)) => Root::Other(peer),
        };
        let (communicator, sent, received) = (view.communicator, end.sent, end.received);
        let collective = Collective { kind, communicator, root, sent, received };
        self.interact(Interaction::Collective(collective, request));
    }

    pub(super) fn one_sided(&mut self, id: u8, body: Cursor) -> Option<()> {
        let interaction = match id {
            RmaCollectiveEnd::ID => self.window_collective(Record::read(body)?),
            RmaGroupSync::ID => return RmaGroupSync::read(body).map(|sync| _ = self.epoch(sync)),
            // Score-P records that MPI's locks are requested, and not that they are acquired.
            RmaRequestLock::ID | RmaAcquireLock::ID => {
                let RmaRequestLock { window, target, lock_type, .. } = Record::read(body)?;
                let is_exclusive = lock_type == LockType::EXCLUSIVE;
                self.target(window, target).map(|(window, target)| Interaction::WindowLock {
                    window,
                    target,
                    is_exclusive,
                })
            }
            RmaReleaseLock::ID => {
                let RmaReleaseLock { window, target, .. } = Record::read(body)?;
                self.target(window, target)
                    .map(|(window, target)| Interaction::WindowUnlock { window, target })
            }
            RmaPut::ID | RmaGet::ID => {
                let RmaPut { window, target, bytes, .. } = Record::read(body)?;
                self.access(window, target, bytes)
            }
            RmaAtomic::ID => {
                let RmaAtomic { window, target, sent, received, .. } = Record::read(body)?;
                self.access(window, target, sent.max(received))
            }
            _ => None,
        };
        interaction.into_iter().for_each(|interaction| self.interact(interaction));
        Some(())
    }

    fn window(&self, window: WindowRef) -> Option<View<'a>> {
        self.archive.groups.window(self.local.global(Kind::Window, window.0), self.rank)
    }

    fn target(&self, window: WindowRef, target: u32) -> Option<(Communicator, Peer)> {
        let view = self.window(window)?;
        let target = if target == u32::MAX { Peer::Any } else { view.peer(target, self.rank)? };
        Some((view.communicator, target))
    }

    fn access(&self, window: WindowRef, target: u32, bytes: u64) -> Option<Interaction> {
        let (window, target) = self.target(window, target)?;
        Some(Interaction::Access { window, target, bytes })
    }

    fn window_collective(&self, end: RmaCollectiveEnd) -> Option<Interaction> {
        let kind = match kind(end.operation)? {
            CollectiveKind::Barrier => CollectiveKind::Fence,
            _ => CollectiveKind::Handle,
        };
        let communicator = self.window(end.window)?.communicator;
        let collective = Collective { kind, communicator, root: Root::None, sent: 0, received: 0 };
        Some(Interaction::Collective(collective, None))
    }

    /// Only the call around the record tells which end of which epoch it is.
    fn epoch(&mut self, sync: RmaGroupSync) -> Option<()> {
        let call = match self.innermost_name()? {
            "MPI_Win_post" => Epoch::Post,
            "MPI_Win_start" => Epoch::Start,
            "MPI_Win_complete" => Epoch::Complete,
            "MPI_Win_wait" | "MPI_Win_test" if sync.level != 0 => Epoch::Wait,
            _ => return None,
        };
        let window = self.window(sync.window)?.communicator;
        let group = self.local.global(Kind::Group, sync.group.0);
        for rank in self.archive.groups.ranks(group, self.rank) {
            self.interact(Interaction::Epoch { window, call, peer: Peer::Rank(rank) });
        }
        Some(())
    }
}

fn kind(operation: Operation) -> Option<CollectiveKind> {
    Some(match operation {
        Operation::BARRIER => CollectiveKind::Barrier,
        Operation::BCAST => CollectiveKind::Broadcast,
        Operation::GATHER | Operation::GATHERV => CollectiveKind::Gather,
        Operation::SCATTER | Operation::SCATTERV => CollectiveKind::Scatter,
        Operation::ALLGATHER | Operation::ALLGATHERV => CollectiveKind::Allgather,
        Operation::ALLTOALL | Operation::ALLTOALLV | Operation::ALLTOALLW => {
            CollectiveKind::Alltoall
        }
        Operation::ALLREDUCE => CollectiveKind::Allreduce,
        Operation::REDUCE => CollectiveKind::Reduce,
        Operation::REDUCE_SCATTER | Operation::REDUCE_SCATTER_BLOCK => {
            CollectiveKind::ReduceScatter
        }
        Operation::SCAN => CollectiveKind::Scan,
        Operation::EXSCAN => CollectiveKind::Exscan,
        Operation(code) if code <= Operation::DESTROY_HANDLE_AND_DEALLOCATE.0 => {
            CollectiveKind::Handle
        }
        _ => return None,
    })
}
