//! From a job's own ranks and keys to those of the whole trace.

use parlens_model::{Communicator, Peer, Process, Rank};
use parlens_mpi::arguments::{ANY_SOURCE, Scope};

#[derive(Clone, Copy)]
pub struct World {
    first_rank: Rank,
    pub size: u32,
    own: Rank,
}

impl World {
    pub fn of(process: &Process) -> Self {
        let job = process.job.as_ref();
        let (first_rank, size) = job.map_or((process.rank, 1), |job| (job.first_rank, job.size));
        Self { first_rank, size, own: process.rank }
    }

    /// Each job of an experiment has the same recorded keys.
    pub fn key(self, recorded: u64) -> u64 {
        recorded ^ u64::from(self.first_rank.0).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    pub fn communicator(self, scope: Scope) -> Communicator {
        let Scope { key, size, rank: member, remote_size, side, .. } = scope;
        Communicator { key: self.key(key), member, size, remote_size, side }
    }

    pub fn rank(self, in_job: u32) -> Peer {
        Peer::Rank(Rank(self.first_rank.0.saturating_add(in_job)))
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline]
    pub fn peer(self, communicator: &Communicator, rank: i32) -> Option<Peer> {
        let Ok(member) = u32::try_from(rank) else {
            return (rank == ANY_SOURCE).then_some(Peer::Any);
        };
        Some(if communicator.key == self.key(Scope::WORLD_KEY) {
            self.rank(member)
        } else if communicator.remote_size == 0 && member == communicator.member {
            Peer::Rank(self.own)
        } else {
            Peer::Member(member)
        })
    }
}
