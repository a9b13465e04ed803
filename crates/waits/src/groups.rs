//! The members of each communicator, window and team, put together from what each knows of itself.

use crate::layout::Layout;
use crate::shards::share;
use crate::step::NONE;
use crate::thread::Scope;
use parlens_model::{Communicator, Exchange, Peer};
use rustc_hash::FxHashMap;

/// Marks a rank in the communicator, in a peer that is packed into a step.
const MEMBER: u32 = 1 << 31;

pub fn pack(peer: Peer) -> u32 {
    match peer {
        Peer::Rank(rank) if rank.0 < MEMBER => rank.0,
        Peer::Member(member) => member | MEMBER,
        _ => NONE,
    }
}

pub struct Member {
    side: bool,
    member: u32,
    pub process: u32,
    pub collectives: u32,
}

#[derive(Default)]
pub struct Group {
    /// In order of side and member.
    pub members: Vec<Member>,
    /// The members' processes and their counts of collectives, each in order.
    processes: Vec<u32>,
    collectives: Vec<u32>,
}

impl Group {
    pub fn contains(&self, process: u32) -> bool {
        self.processes.binary_search(&process).is_ok()
    }

    /// How many members reach the collective that has this many before it.
    pub fn arrivals(&self, earlier: u32) -> usize {
        self.collectives.len() - self.collectives.partition_point(|&count| count <= earlier)
    }
}

pub struct Groups {
    pub all: Vec<Group>,
    positions: FxHashMap<u64, u32>,
}

impl Groups {
    /// `scopes` are those of each of this shard's processes.
    pub fn new(layout: &Layout, scopes: &[Vec<Scope>], exchange: &dyn Exchange) -> Self {
        let own = layout.processes_in(layout.own_crews()).zip(scopes);
        let own = own.flat_map(|(process, scopes)| {
            scopes.iter().map(move |&Scope { communicator, collectives }| {
                (communicator.key, communicator.side, communicator.member, process, collectives)
            })
        });
        let mut entries = share(exchange, own.collect());
        entries.sort_unstable();
        let mut groups = Self { all: Vec::new(), positions: FxHashMap::default() };
        for entries in entries.chunk_by(|one, other| one.0 == other.0) {
            let mut group = Group::default();
            for &(_, side, member, process, collectives) in entries {
                group.members.push(Member { side, member, process, collectives });
                group.processes.push(process);
                group.collectives.push(collectives);
            }
            group.processes.sort_unstable();
            group.collectives.sort_unstable();
            groups.positions.insert(entries[0].0, groups.all.len() as u32);
            groups.all.push(group);
        }
        groups
    }

    /// Every scope of every process has one.
    pub fn position_of(&self, communicator: &Communicator) -> u32 {
        self.positions[&communicator.key]
    }

    /// The process that `peer`, as [`pack`] gave it, stands for when `process` names it.
    #[inline(always)]
    pub fn resolve(&self, layout: &Layout, process: u32, within: &Communicator, peer: u32) -> u32 {
        if peer & MEMBER == 0 {
            layout.process_with(peer)
        } else if peer == NONE {
            NONE
        } else {
            self.member(layout, process, within, peer & !MEMBER)
        }
    }

    fn member(&self, layout: &Layout, process: u32, within: &Communicator, member: u32) -> u32 {
        if within.remote_size == 0 && member == within.member {
            return process;
        }
        let members = &self.all[self.position_of(within) as usize].members;
        let side = within.side != (within.remote_size > 0);
        match members.binary_search_by_key(&(side, member), |other| (other.side, other.member)) {
            Ok(position) => members[position].process,
            Err(_) => world_of(layout, process, within)
                .map_or(NONE, |first| layout.process_with(first.saturating_add(member))),
        }
    }
}

/// The first rank of the process's job, if the communicator looks like its world. A rank that never
/// uses `MPI_COMM_WORLD` does not say that it belongs to it.
pub fn world_of(layout: &Layout, process: u32, within: &Communicator) -> Option<u32> {
    let process = &layout.processes[process as usize];
    let job = process.job.as_ref()?;
    let is_world = (within.size, within.remote_size) == (job.size, 0)
        && job.first_rank.0.checked_add(within.member) == Some(process.rank.0);
    is_world.then_some(job.first_rank.0)
}
