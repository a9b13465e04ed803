//! What threads and ranks do with each other, whichever tool recorded it.
//!
//! An interaction lies between the entry and the exit of the call or construct that it belongs to,
//! and the times of those two are what analyses use. Only forks, joins, and the beginnings and ends of
//! teams and threads have their own time, and may lie outside any call.

use crate::Rank;

/// One process's view of a communicator or a window.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Communicator {
    /// The same on all its members, and different for each such object of the trace.
    /// `MPI_COMM_SELF` may have one key for all processes.
    pub key: u64,
    /// This process's rank in its own group, and the size of that group.
    pub member: u32,
    pub size: u32,
    /// Zero unless this is an inter-communicator.
    pub remote_size: u32,
    /// Tells an inter-communicator's two groups apart; false otherwise.
    pub side: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Rank(Rank),
    /// A rank in the communicator, or in its remote group, where the [`Rank`] is not known.
    Member(u32),
    /// A wildcard that has not been resolved, or all of a window's members.
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Message {
    pub communicator: Communicator,
    pub peer: Peer,
    pub tag: u32,
    pub bytes: u64,
}

/// Names an operation of one process from its start to its completion, and may then be reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Collective {
    pub kind: CollectiveKind,
    pub communicator: Communicator,
    pub root: Root,
    /// Bytes. Where the amount is not known but may be more than nothing, at least 1.
    pub sent: u64,
    pub received: u64,
}

/// Variants with `v`, `w` or `_block` count as the plain operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CollectiveKind {
    Barrier,
    Broadcast,
    Scatter,
    Gather,
    Reduce,
    Allgather,
    Alltoall,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
    /// It depends only on the [`Interaction::Neighbour`]s just before it.
    Neighbourhood,
    /// Makes or frees a communicator, window or file. The communicator is the one it is collective over.
    Handle,
    /// `MPI_Win_fence`. The communicator is the window.
    Fence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// The operation has none, or this process passed `MPI_PROC_NULL`.
    None,
    This,
    Other(Peer),
}

/// The four calls of general active-target synchronisation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Epoch {
    Post,
    Start,
    Complete,
    /// `MPI_Win_wait`, or an `MPI_Win_test` that succeeded.
    Wait,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interaction {
    /// With a request it only starts here. Sends to `MPI_PROC_NULL` are left out, as are such receives.
    Send(Message, Option<Request>),
    /// A non-blocking receive is posted, or `MPI_Mprobe` has taken a message. The communicator and the
    /// source are given if they are known.
    Post(Request, Option<(Communicator, Peer)>),
    /// A receive has completed. It has a request unless it was posted by this same call.
    Receive(Message, Option<Request>),
    /// A probe has found this message.
    Probe(Message),
    /// A non-blocking send has completed.
    Sent(Request),
    Cancelled(Request),
    /// The program freed the request, so no call will complete it.
    Freed(Request),
    /// The call was given this request, and did not complete it.
    Pending(Request),

    /// A non-blocking collective starts. Its place in the communicator's order is here.
    CollectiveStart(Request, Option<Collective>),
    /// A collective has completed. It has a request unless it was started by this same call.
    Collective(Collective, Option<Request>),
    /// A partner in the neighbourhood collective that this call starts, once for each edge.
    Neighbour {
        peer: Peer,
        is_source: bool,
    },
    /// This process has become a member. It lets others resolve a [`Peer::Member`].
    Joined(Communicator),

    /// Once for each process in the epoch's group.
    Epoch {
        window: Communicator,
        call: Epoch,
        peer: Peer,
    },
    WindowLock {
        window: Communicator,
        target: Peer,
        is_exclusive: bool,
    },
    WindowUnlock {
        window: Communicator,
        target: Peer,
    },
    /// A put, get or atomic operation is issued.
    Access {
        window: Communicator,
        target: Peer,
        bytes: u64,
    },

    /// This thread is about to start a team.
    Fork,
    /// The team that this thread started has ended.
    Join,
    /// `team` is the same on all members, and may be reused by their later teams. Member 0 forked it.
    TeamBegin {
        team: u64,
        member: u32,
        size: u32,
    },
    TeamEnd,
    /// The call is a barrier of the thread's innermost team.
    TeamBarrier,
    /// `order` counts the acquisitions of this lock in its process.
    Acquire {
        lock: u64,
        order: u32,
    },
    Release {
        lock: u64,
        order: u32,
    },
    /// `thread` is unique in its process.
    ThreadCreate {
        thread: u64,
    },
    ThreadBegin {
        thread: u64,
    },
    ThreadEnd {
        thread: u64,
    },
    ThreadWait {
        thread: u64,
    },
}
