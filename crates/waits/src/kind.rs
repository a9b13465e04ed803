//! The kinds of waiting.

use serde::{Deserialize, Serialize};

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident $key:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum WaitKind {
            $($(#[$doc])* $kind,)*
        }

        impl WaitKind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$kind => $key,)*
                }
            }
        }
    };
}

kinds! {
    LateSender "late_sender",
    LateReceiver "late_receiver",
    Barrier "wait_at_barrier",
    AllToAll "wait_at_nxn",
    LateBroadcast "late_broadcast",
    EarlyReduce "early_reduce",
    EarlyScan "early_scan",
    Handle "wait_at_create",
    Finalize "wait_at_finalize",
    Fence "wait_at_fence",
    LatePost "late_post",
    EarlyWait "early_wait",
    WindowLock "window_lock",
    TeamBarrier "omp_barrier",
    /// In a team's barrier, after all have reached it, while others run tasks.
    Tasks "omp_tasks",
    Lock "lock_contention",

    /// A part of [`Self::LateSender`]. This and the rest are details.
    WrongOrder "late_sender_wrong_order",
    BarrierCompletion "barrier_completion",
    AllToAllCompletion "nxn_completion",
    InitCompletion "init_completion",
    /// In `MPI_Init`, for processes that start later.
    Init "wait_at_init",
    /// A worker has no team.
    Idle "idle_threads",
    /// For a team or a thread to end.
    Join "wait_at_join",
}

impl WaitKind {
    /// Wait states are disjoint, and have causes. The other kinds are details.
    pub fn is_wait_state(self) -> bool {
        self < Self::WrongOrder
    }

    pub fn is_between_threads(self) -> bool {
        matches!(self, Self::TeamBarrier | Self::Tasks | Self::Lock | Self::Idle | Self::Join)
    }
}
