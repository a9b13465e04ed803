//! Replays the calls on groups, whose members are not recorded.
//!
//! A process does not know the world ranks of a split communicator. So a group is a list of ranks in
//! a *base*: the oldest communicator with those members in that order. It can name the peers in a
//! window if its base is the world or the window's own.

use crate::arguments::Arguments;
use crate::world::World;
use parlens_model::{Communicator, Peer};
use parlens_mpi::Kind;
use parlens_mpi::arguments::Scope;
use parlens_mpi::handles::Handle;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// How a call makes its group.
pub enum Recipe {
    Unknown,
    World,
    Of(Communicator),
    /// Ranks are given as first, last and stride.
    Select {
        from: Handle,
        ranges: Vec<[i64; 3]>,
        is_excluding: bool,
    },
    Combine(Handle, Combination, Handle),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combination {
    Union,
    Intersection,
    Difference,
}

#[derive(Clone)]
struct Group {
    base: u64,
    size: u32,
    /// `None` for the base's first `size` ranks.
    ranks: Option<Arc<[u32]>>,
}

pub struct Groups {
    world: World,
    by_handle: FxHashMap<Handle, Group>,
    /// Of the communicators and windows that are not their own base.
    by_key: FxHashMap<u64, Group>,
}

impl Recipe {
    pub fn of(arguments: Arguments, scope: Option<Communicator>) -> Self {
        let name = arguments.function.name.trim_start_matches("MPI_");
        let groups: Vec<Handle> = arguments.handles(Kind::Group).collect();
        match (name, &groups[..]) {
            ("Group_union", &[a, b]) => Self::Combine(a, Combination::Union, b),
            ("Group_intersection", &[a, b]) => Self::Combine(a, Combination::Intersection, b),
            ("Group_difference", &[a, b]) => Self::Combine(a, Combination::Difference, b),
            (_, &[from]) => {
                let singles = arguments.ints(&["ranks"]).into_iter().map(|rank| [rank, rank, 1]);
                let triples = arguments.ints(&["ranges"]);
                let ranges = singles.chain(triples.as_chunks().0.iter().copied()).collect();
                Self::Select { from, ranges, is_excluding: name.ends_with("excl") }
            }
            ("Comm_remote_group", _) => Self::Unknown,
            _ => match arguments.named(&["pset_name"]) {
                Some(parlens_mpi::arguments::Value::Text(name)) if name == "mpi://WORLD" => {
                    Self::World
                }
                _ => scope.filter(|scope| scope.remote_size == 0).map_or(Self::Unknown, Self::Of),
            },
        }
    }
}

impl Group {
    fn listed(base: u64, ranks: Vec<u32>) -> Self {
        Self { base, size: ranks.len() as u32, ranks: Some(ranks.into()) }
    }

    fn rank(&self, position: u32) -> u32 {
        self.ranks.as_ref().map_or(position, |ranks| ranks[position as usize])
    }

    fn ranks(&self) -> impl Iterator<Item = u32> {
        (0..self.size).map(|position| self.rank(position))
    }

    fn select(&self, ranges: &[[i64; 3]], is_excluding: bool) -> Self {
        let size = i64::from(self.size);
        let expand = |&[first, last, stride]: &[i64; 3]| {
            let steps = last.saturating_sub(first).checked_div(stride).unwrap_or(0);
            let positions = (0..=steps).map(move |step| first.saturating_add(step * stride));
            positions.take_while(move |position| (0..size).contains(position)).map(|it| it as u32)
        };
        let named = ranges.iter().flat_map(expand).take(self.size as usize);
        let positions: Vec<u32> = if is_excluding {
            let excluded: FxHashSet<u32> = named.collect();
            (0..self.size).filter(|position| !excluded.contains(position)).collect()
        } else {
            named.collect()
        };
        Self::listed(self.base, positions.into_iter().map(|it| self.rank(it)).collect())
    }

    fn combine(&self, how: Combination, other: &Self) -> Option<Self> {
        let base = if self.size == 0 { other.base } else { self.base };
        if other.size > 0 && other.base != base {
            return None;
        }
        let [own, others] = [self, other].map(|group| group.ranks().collect::<FxHashSet<_>>());
        let ranks = match how {
            Combination::Union => {
                self.ranks().chain(other.ranks().filter(|rank| !own.contains(rank))).collect()
            }
            Combination::Intersection => self.ranks().filter(|it| others.contains(it)).collect(),
            Combination::Difference => self.ranks().filter(|it| !others.contains(it)).collect(),
        };
        Some(Self::listed(base, ranks))
    }
}

impl Groups {
    pub fn new(world: World) -> Self {
        Self { world, by_handle: FxHashMap::default(), by_key: FxHashMap::default() }
    }

    pub fn make(&mut self, handle: Handle, recipe: &Recipe) {
        let group = match recipe {
            Recipe::Unknown => None,
            Recipe::World => Some(self.whole(self.world.key(Scope::WORLD_KEY), self.world.size)),
            Recipe::Of(communicator) => Some(self.whole(communicator.key, communicator.size)),
            Recipe::Select { from, ranges, is_excluding } => {
                self.group(*from).map(|from| from.select(ranges, *is_excluding))
            }
            &Recipe::Combine(first, how, second) => {
                self.group(first).zip(self.group(second)).and_then(|(a, b)| a.combine(how, &b))
            }
        };
        match group {
            Some(group) => self.by_handle.insert(handle, group),
            None => self.by_handle.remove(&handle),
        };
    }

    /// Notes that a new communicator or window has the same members as `parent`.
    pub fn inherit(&mut self, key: u64, parent: &Communicator) {
        self.by_key.insert(key, self.whole(parent.key, parent.size));
    }

    /// Notes that a new communicator has the members of a group.
    pub fn assemble(&mut self, key: u64, group: Handle) {
        self.by_key.extend(self.group(group).map(|group| (key, group)));
    }

    pub fn forget(&mut self, key: u64) {
        self.by_key.remove(&key);
    }

    /// Empty if they cannot be known.
    pub fn peers(&self, group: Handle, window: &Communicator) -> Vec<Peer> {
        let (Some(group), members) = (self.group(group), self.whole(window.key, window.size))
        else {
            return Vec::new();
        };
        let position = |rank| match &members.ranks {
            None => Some(rank),
            Some(ranks) => ranks.iter().position(|&it| it == rank).map(|it| it as u32),
        };
        if group.base == self.world.key(Scope::WORLD_KEY) {
            group.ranks().map(|rank| self.world.rank(rank)).collect()
        } else if group.base == members.base {
            group.ranks().filter_map(position).map(Peer::Member).collect()
        } else {
            Vec::new()
        }
    }

    fn whole(&self, key: u64, size: u32) -> Group {
        let own = Group { base: key, size: size.min(self.world.size), ranks: None };
        self.by_key.get(&key).cloned().unwrap_or(own)
    }

    fn group(&self, handle: Handle) -> Option<Group> {
        match handle {
            Handle::Predefined(_) => Some(Group::listed(0, Vec::new())),
            created => self.by_handle.get(&created).cloned(),
        }
    }
}
