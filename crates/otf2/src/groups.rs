//! Who belongs to each group, communicator, window and team of threads.

use crate::catalog::Catalog;
use crate::format::codes::{GroupType, Paradigm};
use crate::format::definitions::Group as Defined;
use crate::format::references::GroupRef;
use crate::processes::Member;
use crate::table::Table;
use parlens_model::{Communicator, LocationId, Peer, Rank};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

const UNKNOWN_MEMBER: u32 = u32::MAX;
/// Added to a window's number for its key.
const FIRST_WINDOW_KEY: u64 = 1 << 32;

struct Group {
    /// Ranks if it is MPI's, and otherwise locations. `None` for whoever uses it, alone.
    members: Option<Vec<u32>>,
    is_mpi: bool,
    /// Events give a peer's rank in `MPI_COMM_WORLD`.
    has_global_peers: bool,
    positions: OnceLock<FxHashMap<u32, u32>>,
}

#[derive(Clone)]
struct Comm {
    group: Arc<Group>,
    second: Option<Arc<Group>>,
}

#[derive(Default)]
pub struct Groups {
    groups: Table<Arc<Group>>,
    comms: Table<Comm>,
    windows: Table<Comm>,
}

/// A communicator or a window of MPI, as one process sees it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub communicator: Communicator,
    /// `None` if a peer's number is its rank.
    peers: Option<&'a [u32]>,
}

/// Before version 1.2 only MPI had communicators, and its types were numbered otherwise.
pub fn purpose(group: &Defined) -> (GroupType, Paradigm) {
    match (group.group_type.zip(group.paradigm), group.old_type) {
        (Some(purpose), _) => purpose,
        (None, 4) => (GroupType::COMM_GROUP, Paradigm::MPI),
        (None, 5) => (GroupType::COMM_SELF, Paradigm::MPI),
        (None, 6) => (GroupType::COMM_LOCATIONS, Paradigm::MPI),
        (None, other) => (GroupType(other), Paradigm::UNKNOWN),
    }
}

impl Group {
    fn position(&self, own: u32) -> Option<u32> {
        let Some(members) = &self.members else { return Some(0) };
        let positions = self.positions.get_or_init(|| members.iter().copied().zip(0..).collect());
        positions.get(&own).copied()
    }

    fn size(&self) -> u32 {
        self.members.as_ref().map_or(1, |members| members.len() as u32)
    }
}

impl Groups {
    pub fn define(catalog: &Catalog, members: &[Member]) -> Self {
        let locations: Table<u32> = members.iter().map(|member| member.id.0).zip(0..).collect();
        let mut everyone = FxHashMap::<Paradigm, &[u64]>::default();
        let (lists, subsets): (Vec<_>, Vec<_>) =
            catalog.groups.iter().partition(|group| purpose(group).0 == GroupType::COMM_LOCATIONS);
        for group in &lists {
            let longest = everyone.entry(purpose(group).1).or_default();
            if group.members.0.len() >= longest.len() {
                *longest = &group.members.0;
            }
        }
        let mut defined = Self::default();
        // EZTrace gives the list of all locations the number of a group, which then wins.
        for group in lists.into_iter().chain(subsets) {
            let (group_type, paradigm) = purpose(group);
            let all = match group_type {
                GroupType::COMM_LOCATIONS => &group.members.0,
                _ => everyone.get(&paradigm).copied().unwrap_or_default(),
            };
            let member = |position: u64| match all.get(position as usize) {
                Some(_) if paradigm == Paradigm::MPI => position as u32,
                id => id.and_then(|&id| locations.get(id)).copied().unwrap_or(UNKNOWN_MEMBER),
            };
            let members = match group_type {
                GroupType::COMM_LOCATIONS => {
                    Some((0..group.members.0.len() as u64).map(member).collect())
                }
                GroupType::COMM_GROUP => {
                    Some(group.members.0.iter().copied().map(member).collect())
                }
                GroupType::COMM_SELF => None,
                _ => continue,
            };
            let has_global_peers = group.flags.unwrap_or(0) & Defined::GLOBAL_MEMBERS != 0;
            let (is_mpi, positions) = (paradigm == Paradigm::MPI, OnceLock::new());
            let resolved = Group { members, is_mpi, has_global_peers, positions };
            defined.groups.insert(group.id.0, Arc::new(resolved));
        }
        defined.define_comms(catalog);
        defined
    }

    fn define_comms(&mut self, catalog: &Catalog) {
        let group = |group: GroupRef| self.groups.get(group.0).cloned();
        let plain = catalog
            .comms
            .iter()
            .filter_map(|comm| Some((comm.id.0, Comm { group: group(comm.group)?, second: None })));
        let inter = catalog.inter_comms.iter().filter_map(|comm| {
            Some((comm.id.0, Comm { group: group(comm.first)?, second: Some(group(comm.second)?) }))
        });
        self.comms = plain.chain(inter).collect();
        let windows = catalog.windows.iter();
        self.windows = windows
            .filter_map(|window| Some((window.id.0, self.comms.get(window.comm.0)?.clone())))
            .collect();
    }

    pub fn communicator(&self, number: u64, own: Rank) -> Option<View<'_>> {
        self.comms.get(number)?.view(number, own)
    }

    /// `None` also for the windows that stand for a device's memory.
    pub fn window(&self, number: u64, own: Rank) -> Option<View<'_>> {
        self.windows.get(number)?.view(FIRST_WINDOW_KEY + number, own)
    }

    /// The location's position in a team, and the team's size.
    pub fn team(&self, number: u64, own: LocationId) -> Option<(u32, u32)> {
        let group = &self.comms.get(number)?.group;
        Some((group.position(own.0)?, group.size()))
    }

    pub fn ranks(&self, number: u64, own: Rank) -> Vec<Rank> {
        match self.groups.get(number).filter(|group| group.is_mpi).map(|group| &group.members) {
            Some(Some(members)) => members
                .iter()
                .filter(|&&rank| rank != UNKNOWN_MEMBER)
                .map(|&rank| Rank(rank))
                .collect(),
            Some(None) => vec![own],
            None => Vec::new(),
        }
    }
}

impl Comm {
    fn view(&self, key: u64, own: Rank) -> Option<View<'_>> {
        let first = Some(&*self.group).filter(|group| group.is_mpi)?;
        let (local, remote, side) = match self.second.as_deref() {
            // A group of whoever uses it is that of the one rank that is not in the other.
            Some(second) if second.members.is_some() && second.position(own.0).is_some() => {
                (second, Some(first), true)
            }
            Some(second) if first.position(own.0).is_none() => (second, Some(first), true),
            second => (first, second, false),
        };
        let (member, size) = (local.position(own.0)?, local.size());
        let remote_size = remote.map_or(0, Group::size);
        let addressed = remote.unwrap_or(local);
        let peers = addressed.members.as_deref().unwrap_or_default();
        Some(View {
            communicator: Communicator { key, member, size, remote_size, side },
            peers: Some(peers).filter(|_| !addressed.has_global_peers),
        })
    }
}

impl View<'_> {
    /// `None` if the number is nobody's, as that of `MPI_PROC_NULL` is.
    #[inline(always)]
    pub fn peer(&self, number: u32, own: Rank) -> Option<Peer> {
        match self.peers {
            None => (number as i32 >= 0).then_some(Peer::Rank(Rank(number))),
            Some([]) if number == 0 && self.communicator.remote_size == 0 => Some(Peer::Rank(own)),
            Some([]) => (number == 0).then_some(Peer::Member(0)),
            Some(ranks) => {
                let rank = *ranks.get(number as usize)?;
                (rank != UNKNOWN_MEMBER).then_some(Peer::Rank(Rank(rank)))
            }
        }
    }
}
