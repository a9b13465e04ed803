//! Replays the calls that make topologies, to know a rank's neighbours.

use crate::arguments::Arguments;
use crate::collectives::amounts;
use crate::world::World;
use parlens_model::{Communicator, Interaction};
use parlens_mpi::Role;
use parlens_mpi::arguments::PROC_NULL;
use rustc_hash::FxHashMap;

/// What a call gives its new communicator.
pub enum Shape {
    None,
    /// That of its parent.
    Same,
    Grid(Vec<Dimension>),
    /// The dimensions of its parent's grid that it keeps.
    SubGrid(Vec<i64>),
    Graph {
        ends: Vec<i64>,
        edges: Vec<i64>,
    },
    Adjacent {
        sources: Vec<i64>,
        destinations: Vec<i64>,
    },
}

#[derive(Clone, Copy)]
pub struct Dimension {
    size: i64,
    is_periodic: bool,
}

/// In the order of a neighbourhood collective's buffers.
#[derive(Clone, Default)]
struct Topology {
    grid: Vec<Dimension>,
    sources: Vec<i64>,
    destinations: Vec<i64>,
}

/// The bytes along each edge, or one number for all. Nobody waits on an edge that carries nothing.
pub struct Used {
    sources: Vec<u64>,
    destinations: Vec<u64>,
}

#[derive(Default)]
pub struct Topologies(FxHashMap<u64, Topology>);

impl Shape {
    pub fn of(arguments: Arguments) -> Self {
        let ints = |name| arguments.ints(&[name]);
        let has = |name| arguments.function.position(name).is_some();
        match arguments.function.role {
            Role::Dup => Self::Same,
            Role::Cart if has("remain_dims") => Self::SubGrid(ints("remain_dims")),
            Role::Cart => {
                let dimension = |(size, period)| Dimension { size, is_periodic: period != 0 };
                Self::Grid(ints("dims").into_iter().zip(ints("periods")).map(dimension).collect())
            }
            Role::Graph => Self::Graph { ends: ints("index"), edges: ints("edges") },
            Role::DistGraph if has("indegree") => {
                Self::Adjacent { sources: ints("sources"), destinations: ints("destinations") }
            }
            // Any rank may have named an edge of `MPI_Dist_graph_create`, so it must be asked for.
            _ => Self::None,
        }
    }
}

impl Used {
    pub fn of(arguments: Arguments) -> Self {
        Self {
            sources: amounts(arguments, &["recvcounts", "recvcount"], "recv").collect(),
            destinations: amounts(arguments, &["sendcounts", "sendcount"], "send").collect(),
        }
    }
}

impl Topology {
    /// Ranks are in row-major order, and each dimension has the neighbour below and then the one above.
    fn of_grid(grid: Vec<Dimension>, rank: i64) -> Option<Self> {
        let (mut neighbours, mut stride) = (Vec::new(), 1);
        for &Dimension { size, is_periodic } in grid.iter().rev() {
            let size = Some(size).filter(|&size| size > 0)?;
            let (place, next_stride) = (rank / stride % size, size.checked_mul(stride)?);
            neighbours.extend([place + 1, place - 1].map(|other| {
                let exists = is_periodic || (0..size).contains(&other);
                if exists {
                    rank + (other.rem_euclid(size) - place) * stride
                } else {
                    PROC_NULL.into()
                }
            }));
            stride = next_stride;
        }
        neighbours.reverse();
        Some(Self { grid, sources: neighbours.clone(), destinations: neighbours })
    }

    fn of_graph(ends: &[i64], edges: &[i64], rank: usize) -> Option<Self> {
        let start = rank.checked_sub(1).map_or(Some(&0), |before| ends.get(before))?;
        let neighbours = edges.get(*start as usize..*ends.get(rank)? as usize)?;
        Some(Self { grid: Vec::new(), sources: neighbours.into(), destinations: neighbours.into() })
    }
}

impl Topologies {
    pub fn make(&mut self, new: &Communicator, shape: &Shape, parent: Option<&Communicator>) {
        let inherited = parent.and_then(|parent| self.0.get(&parent.key));
        let topology = match shape {
            Shape::None => None,
            Shape::Same => inherited.cloned(),
            Shape::Grid(grid) => Topology::of_grid(grid.clone(), new.member.into()),
            Shape::SubGrid(remains) => inherited.and_then(|parent| {
                let kept = parent.grid.iter().zip(remains).filter(|&(_, &remains)| remains != 0);
                Topology::of_grid(
                    kept.map(|(&dimension, _)| dimension).collect(),
                    new.member.into(),
                )
            }),
            Shape::Graph { ends, edges } => Topology::of_graph(ends, edges, new.member as usize),
            Shape::Adjacent { sources, destinations } => {
                return self.learn(new.key, sources, destinations);
            }
        };
        self.0.extend(topology.map(|topology| (new.key, topology)));
    }

    /// A program may ask for only some of its neighbours.
    pub fn learn(&mut self, key: u64, sources: &[i64], destinations: &[i64]) {
        let known = self.0.entry(key).or_default();
        for (known, told) in
            [(&mut known.sources, sources), (&mut known.destinations, destinations)]
        {
            if told.len() > known.len() {
                *known = told.into();
            }
        }
    }

    pub fn forget(&mut self, key: u64) {
        self.0.remove(&key);
    }

    pub fn list(&self, on: &Communicator, used: &Used, world: World, out: &mut Vec<Interaction>) {
        let Some(topology) = self.0.get(&on.key) else { return };
        for (ranks, amounts, is_source) in [
            (&topology.sources, &used.sources, true),
            (&topology.destinations, &used.destinations, false),
        ] {
            let edges = ranks.iter().zip(amounts.iter().cycle()).filter(|&(_, &bytes)| bytes > 0);
            let peers = edges.filter_map(|(&rank, _)| world.peer(on, rank as i32));
            out.extend(peers.map(|peer| Interaction::Neighbour { peer, is_source }));
        }
    }
}
