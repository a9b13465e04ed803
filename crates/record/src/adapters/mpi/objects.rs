//! What we know about the program's handles.
//!
//! It is learnt when a handle is made, and MPI is never asked about one that was not seen being
//! made: an argument that a call ignores may be garbage, and asking would abort the job.

use super::abi::{Abi, pmpi};
use parlens_mpi::arguments::Scope;
use parlens_mpi::{Kind, Traffic};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;

/// Entries are replaced when MPI hands the same value out again, which keeps the maps small.
pub struct Objects {
    pub datatype_sizes: Map<u64, u64>,
    pub scopes: Map<(Kind, u64), Arc<Ranks>>,
    pub group_origins: Map<u64, Origin>,
    pub persistent: Map<u64, Traffic>,
    /// How often each set of ranks has been assembled into a communicator.
    pub assembled: Map<u64, u64>,
}

static OBJECTS: Mutex<Objects> = {
    const fn empty<K, V>() -> Map<K, V> {
        Map::with_hasher(BuildHasherDefault::new())
    }
    Mutex::new(Objects {
        datatype_sizes: empty(),
        scopes: empty(),
        group_origins: empty(),
        persistent: empty(),
        assembled: empty(),
    })
};
static VERSION: AtomicU32 = AtomicU32::new(1);

/// Never held across a call into MPI.
pub fn objects() -> MutexGuard<'static, Objects> {
    OBJECTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Changes whenever a datatype or scope does, so that threads can keep copies without a lock.
#[inline(always)]
pub fn version() -> u32 {
    VERSION.load(Acquire)
}

pub fn change(edit: impl FnOnce(&mut Objects)) {
    edit(&mut objects());
    VERSION.fetch_add(1, Release);
}

/// Groups may be compared only with others of the same origin.
#[derive(Clone, Copy)]
pub enum Origin {
    World,
    Session(u64),
}

/// A communicator, window or file.
pub struct Ranks {
    pub scope: Scope,
    pub indegree: u32,
    pub dims: u32,
    pub origin: Origin,
    /// How many objects have been made from this one. All its ranks make them in the same order.
    pub children: AtomicU64,
    /// Each peer's world rank plus two, filled in as it is first needed. `None` if they are the same.
    pub world_ranks: Option<Arc<OnceLock<Box<[AtomicI32]>>>>,
}

impl Ranks {
    /// Negative if `rank` is no peer, or belongs to another job.
    #[inline(always)]
    pub fn world_rank(&self, abi: &Abi, comm: u64, rank: i32) -> i32 {
        match &self.world_ranks {
            _ if rank as u32 >= self.scope.peers() => -1,
            None => rank,
            Some(table) => self.translate(table, abi, comm, rank),
        }
    }

    #[inline(never)]
    fn translate(
        &self,
        table: &OnceLock<Box<[AtomicI32]>>,
        abi: &Abi,
        comm: u64,
        rank: i32,
    ) -> i32 {
        let table =
            table.get_or_init(|| (0..self.scope.peers()).map(|_| AtomicI32::new(0)).collect());
        let slot = &table[rank as usize];
        if slot.load(Relaxed) == 0 {
            let peers = Group::of(comm, self.scope.remote_size > 0);
            let found = peers
                .zip(Group::world(abi, self.origin))
                .map(|(peers, world)| peers.translate(&[rank], &world)[0]);
            slot.store(found.unwrap_or(-1).max(-1) + 2, Relaxed);
        }
        slot.load(Relaxed) - 2
    }
}

/// A group of our own, freed when it is dropped.
pub struct Group(u64);

impl Group {
    /// `comm` must be a live communicator, and an inter-communicator if `remote`.
    pub fn of(comm: u64, remote: bool) -> Option<Self> {
        let mut group = 0u64;
        // SAFETY: a live communicator, and room for a handle.
        let found = unsafe {
            if remote {
                pmpi!(c"PMPI_Comm_remote_group", comm, &raw mut group)
            } else {
                pmpi!(c"PMPI_Comm_group", comm, &raw mut group)
            }
        };
        found.then(|| Self(group))
    }

    pub fn world(abi: &Abi, origin: Origin) -> Option<Self> {
        let Origin::Session(session) = origin else { return Self::of(abi.world, false) };
        let mut group = 0u64;
        // SAFETY: a live session, a set that every session has, and room for a handle.
        unsafe {
            pmpi!(c"PMPI_Group_from_session_pset", session, c"mpi://WORLD".as_ptr(), &raw mut group)
        }
        .then(|| Self(group))
    }

    pub fn size_and_rank(&self) -> (i32, i32) {
        let (mut size, mut rank) = (0, 0);
        // SAFETY: a live group.
        unsafe {
            pmpi!(c"PMPI_Group_size", self.0, &raw mut size);
            pmpi!(c"PMPI_Group_rank", self.0, &raw mut rank);
        }
        (size, rank)
    }

    /// `ranks` must be ranks of this group.
    pub fn translate(&self, ranks: &[i32], into: &Self) -> Vec<i32> {
        let mut found = vec![-1; ranks.len()];
        // SAFETY: live groups, and two arrays of the same length.
        unsafe {
            pmpi!(
                c"PMPI_Group_translate_ranks",
                self.0,
                ranks.len(),
                ranks.as_ptr(),
                into.0,
                found.as_mut_ptr()
            )
        };
        found
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the group is ours.
        unsafe { pmpi!(c"PMPI_Group_free", &raw mut self.0) };
    }
}
