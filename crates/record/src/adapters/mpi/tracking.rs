//! Learns about the handles that a call has made.
//!
//! All ranks of a communicator must give it the same key without talking to each other. They made
//! it from the same parent, as that parent's n-th child, and they know which rank leads it: a hash
//! of those three names it. Without a shared parent, a hash of all its members does.

use super::abi::pmpi;
use super::cache::datatype_size;
use super::lengths::Arguments;
use super::objects::{Group, Origin, Ranks, change, objects};
use crate::core::{process, unnoticed};
use parlens_channel::{launch, stable_hash};
use parlens_mpi::arguments::Scope;
use parlens_mpi::{Kind, Role, Traffic};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Whether `MPI_Init` or `MPI_Session_init` has succeeded.
pub fn is_running() -> bool {
    process::current().is_some_and(|process| process.page().world_size.load(Acquire) != 0)
}

/// An object that is being freed. Its attributes' callbacks can still use it.
pub struct Freed((Kind, u64), Arc<Ranks>);

impl Freed {
    #[cold]
    pub fn by(arguments: Arguments) -> Option<Self> {
        let key = arguments.scope_handle()?;
        Some(Self(key, objects().scopes.get(&key)?.clone()))
    }

    /// Another thread may have been given the same handle already.
    #[cold]
    pub fn forget(self) {
        change(|objects| {
            if objects.scopes.get(&self.0).is_some_and(|current| Arc::ptr_eq(current, &self.1)) {
                objects.scopes.remove(&self.0);
            }
        });
    }
}

#[cold]
pub fn after_prepare(arguments: Arguments, traffic: Traffic) {
    if let Some(request) = arguments.element(arguments.plan().params.len() - 1, 0) {
        objects().persistent.insert(request, traffic);
    }
}

#[cold]
#[inline(never)]
pub fn after_success(arguments: Arguments) {
    unnoticed(|| {
        if arguments.plan().role == Role::Init {
            return initialised(arguments);
        }
        let outputs = arguments
            .plan()
            .params
            .iter()
            .enumerate()
            .filter(|(_, param)| param.access.reads_after());
        for (position, param) in outputs {
            let len = arguments.length(position);
            for handle in
                (0..len.unwrap_or(0)).filter_map(|index| arguments.element(position, index))
            {
                made(arguments, param.kind, handle);
            }
        }
    });
}

fn made(arguments: Arguments, kind: Kind, handle: u64) {
    let is_predefined = arguments.abi.predefined(kind, handle).is_some();
    match kind {
        Kind::Datatype if !is_predefined => {
            let size = datatype_size(handle);
            change(|objects| match size {
                Some(size) => drop(objects.datatype_sizes.insert(handle, size)),
                None => drop(objects.datatype_sizes.remove(&handle)),
            });
        }
        Kind::Group => {
            let origin = origin(arguments);
            objects().group_origins.insert(handle, origin);
        }
        Kind::Session => join_job(Group::world(arguments.abi, Origin::Session(handle))),
        _ if kind.is_scope() => {
            made_scope(arguments, kind, Some(handle).filter(|_| !is_predefined))
        }
        _ => {}
    }
}

fn initialised(arguments: Arguments) {
    let abi = arguments.abi;
    // Every rank has its own `MPI_COMM_SELF`, whose children must not share their keys.
    let own_births = (u64::from(measure(abi.world).rank) + 1) << 32;
    let plain = |comm, key, births: u64, world_ranks| {
        let scope = Scope { key, ..measure(comm) };
        let ranks = Ranks {
            scope,
            indegree: 0,
            dims: 0,
            origin: Origin::World,
            children: births.into(),
            world_ranks,
        };
        ((Kind::Comm, comm), Arc::new(ranks))
    };
    let both = [
        plain(abi.world, Scope::WORLD_KEY, 0, None),
        plain(abi.own, Scope::SELF_KEY, own_births, Some(Arc::default())),
    ];
    join_job(Group::world(abi, Origin::World));
    change(|objects| objects.scopes.extend(both));
}

fn join_job(world: Option<Group>) {
    let (Some(world), Some(process)) = (world, process::current()) else { return };
    let ((size, rank), page) = (world.size_and_rank(), process.page());
    // A program started without a launcher is a job of its own.
    let job = launch::identity().unwrap_or(if size == 1 { std::process::id().into() } else { 0 });
    page.job.store(job, Relaxed);
    page.rank.store(rank as u32, Relaxed);
    page.world_size.store(size as u32, Release);
}

/// The session, or the world, that a call's first handle stems from.
fn origin(arguments: Arguments) -> Origin {
    let mut inputs =
        arguments.plan().params.iter().enumerate().filter(|(_, param)| param.access.reads_before());
    let found = inputs.find_map(|(position, param)| {
        let handle = || arguments.abi.handle(param.kind, arguments.call.argument(position));
        match param.kind {
            Kind::Session => Some(Origin::Session(handle())),
            Kind::Group if arguments.abi.predefined(Kind::Group, handle()).is_none() => {
                objects().group_origins.get(&handle()).copied()
            }
            kind if kind.is_scope() => {
                objects().scopes.get(&(kind, handle())).map(|ranks| ranks.origin)
            }
            _ => None,
        }
    });
    found.unwrap_or(Origin::World)
}

/// `handle` is `None` on a rank that took part but is no member.
fn made_scope(arguments: Arguments, kind: Kind, handle: Option<u64>) {
    let role = arguments.plan().role;
    let parent =
        arguments.scope_handle().and_then(|key| Some((key.1, objects().scopes.get(&key)?.clone())));
    let parent = parent.filter(|_| !matches!(role, Role::Assemble | Role::Connect));
    let birth = parent.as_ref().map_or(0, |(_, parent)| parent.children.fetch_add(1, Relaxed));
    let Some(handle) = handle else { return };
    let ranks = match parent {
        // Nothing may be asked of a non-blocking duplicate yet, and nothing needs to be.
        Some((_, parent)) if role == Role::Dup => Ranks {
            scope: Scope { key: hash([parent.scope.key, birth]), ..parent.scope },
            children: 0.into(),
            world_ranks: parent.world_ranks.clone(),
            ..*parent
        },
        _ if kind != Kind::Comm || role == Role::Dup => return,
        // `MPI_Comm_get_parent` gives the same communicator each time.
        None if role == Role::Connect && objects().scopes.contains_key(&(kind, handle)) => return,
        parent => {
            let (mut scope, origin) = (measure(handle), origin(arguments));
            (scope.key, scope.side) = match parent {
                Some((_, parent)) if role == Role::Merge => {
                    (hash([parent.scope.key, birth]), false)
                }
                Some((parent_handle, parent)) => {
                    name_by_leaders(handle, scope, parent_handle, parent.scope, birth)
                }
                None => name_by_members(arguments, handle, scope, origin),
            };
            let (indegree, dims) = measure_topology(handle, role, &mut scope);
            Ranks {
                scope,
                indegree,
                dims,
                origin,
                children: 0.into(),
                world_ranks: Some(Arc::default()),
            }
        }
    };
    change(|objects| drop(objects.scopes.insert((kind, handle), Arc::new(ranks))));
}

/// Eight bytes as a varint, and never the key of the world or of the process itself.
fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    stable_hash(words.into_iter().flat_map(u64::to_le_bytes)) >> 8 | 1 << 55
}

fn in_order(side: bool, local: u64, remote: u64) -> [u64; 2] {
    if side { [remote, local] } else { [local, remote] }
}

fn name_by_leaders(
    comm: u64,
    scope: Scope,
    parent: u64,
    parent_scope: Scope,
    birth: u64,
) -> (u64, bool) {
    let leader = |remote| {
        Some(Group::of(comm, remote)?.translate(&[0], &Group::of(parent, remote)?)[0] as u64)
    };
    let remote = if scope.remote_size > 0 { leader(true) } else { None };
    let [first, second] =
        in_order(parent_scope.side, leader(false).unwrap_or(0), remote.unwrap_or(0));
    (hash([parent_scope.key, birth, first, second]), parent_scope.side)
}

fn name_by_members(arguments: Arguments, comm: u64, scope: Scope, origin: Origin) -> (u64, bool) {
    let members = |remote, size: u32| {
        let all: Vec<i32> = (0..size as i32).collect();
        let world_ranks =
            Group::of(comm, remote)?.translate(&all, &Group::world(arguments.abi, origin)?);
        Some(hash(world_ranks.into_iter().map(|rank| rank as u64)))
    };
    let local = members(false, scope.size).unwrap_or(0);
    let remote = if scope.remote_size > 0 { members(true, scope.remote_size) } else { None };
    let side = remote.is_some_and(|remote| remote < local);
    // Threads may assemble the same ranks at once, under different tags.
    let tags =
        arguments.plan().params.iter().enumerate().filter_map(|(position, param)| {
            match param.kind {
                Kind::Tag if scope.remote_size == 0 => {
                    Some(u64::from(arguments.call.argument(position) as u32))
                }
                Kind::Text if arguments.plan().role == Role::Assemble => {
                    Some(stable_hash(arguments.text(position).iter().copied()))
                }
                _ => None,
            }
        });
    let name = hash(in_order(side, local, remote.unwrap_or(0)).into_iter().chain(tags));
    let mut objects = objects();
    let occurrence = objects.assembled.entry(name).or_default();
    *occurrence += 1;
    (hash([name, *occurrence]), side)
}

fn measure(comm: u64) -> Scope {
    let (mut scope, mut is_inter) = (Scope::default(), 0);
    // SAFETY: a live communicator, and room for each `int`.
    unsafe {
        pmpi!(c"PMPI_Comm_size", comm, &raw mut scope.size);
        pmpi!(c"PMPI_Comm_rank", comm, &raw mut scope.rank);
        if pmpi!(c"PMPI_Comm_test_inter", comm, &raw mut is_inter) && is_inter != 0 {
            pmpi!(c"PMPI_Comm_remote_size", comm, &raw mut scope.remote_size);
        }
    }
    scope
}

/// Sets the out-degree, and returns the in-degree and the number of dimensions.
fn measure_topology(comm: u64, role: Role, scope: &mut Scope) -> (u32, u32) {
    let (mut indegree, mut dims, mut weighted) = (0u32, 0u32, 0);
    // SAFETY: a live communicator with the topology that its constructor gives, and room for each `int`.
    unsafe {
        if role == Role::Cart && pmpi!(c"PMPI_Cartdim_get", comm, &raw mut dims) {
            (indegree, scope.outdegree) = (2 * dims, 2 * dims);
        } else if role == Role::Graph
            && pmpi!(c"PMPI_Graph_neighbors_count", comm, scope.rank, &raw mut indegree)
        {
            scope.outdegree = indegree;
        } else if role == Role::DistGraph {
            pmpi!(
                c"PMPI_Dist_graph_neighbors_count",
                comm,
                &raw mut indegree,
                &raw mut scope.outdegree,
                &raw mut weighted
            );
        }
    }
    (indegree, dims)
}
