//! Sorts locations into processes, with MPI's ranks first.

use crate::catalog::Catalog;
use crate::format::codes::{GroupType, LocationGroupType, LocationType, Paradigm};
use crate::format::definitions::{Location as Defined, LocationGroup};
use crate::format::references::{LocationGroupRef, LocationRef, StringRef};
use crate::groups::purpose;
use parlens_model::gpu::Device;
use parlens_model::{Definitions, Ending, Job, Location, LocationId, LocationKind, Process, Rank};
use rustc_hash::{FxHashMap, FxHashSet};

/// A system tree may have a cycle if it is damaged.
const DEEPEST_SYSTEM_TREE: usize = 64;

/// One location, as the archive knows it.
pub struct Member {
    pub id: LocationRef,
    pub rank: Rank,
    /// Only a hint: EZTrace's are wrong.
    pub declared_events: u64,
}

/// Stands in for a location whose definition is lost.
pub fn undefined(id: LocationRef) -> Defined {
    let (name, group) = (StringRef::NONE, LocationGroupRef::NONE);
    Defined { id, name, location_type: LocationType::THREAD, events: u64::MAX, group }
}

struct Builder<'a> {
    catalog: &'a Catalog,
    definitions: &'a mut Definitions,
    members: Vec<Member>,
    ranks: FxHashMap<LocationGroupRef, Rank>,
    /// By the process and the location group of their streams, with how many those are.
    devices: FxHashMap<(Rank, LocationGroupRef), (usize, u32)>,
}

/// Returns a member for each of the model's locations.
pub fn define(catalog: &Catalog, definitions: &mut Definitions) -> Vec<Member> {
    let mut unplaced: FxHashMap<_, _> = catalog.locations.iter().map(|it| (it.id, it)).collect();
    let is_world = |group: &&_| purpose(group) == (GroupType::COMM_LOCATIONS, Paradigm::MPI);
    let world = catalog.groups.iter().filter(is_world).max_by_key(|group| group.members.0.len());
    let world = world.map_or(&[][..], |group| &group.members.0);
    let (members, ranks, devices) = Default::default();
    let mut builder = Builder { catalog, definitions, members, ranks, devices };

    let job = Job { first_rank: Rank(0), size: world.len() as u32, library: String::new() };
    let mut seen = FxHashSet::default();
    for &id in world {
        let id = if seen.insert(id) { LocationRef(id) } else { LocationRef::NONE };
        let location = unplaced.remove(&id).cloned().unwrap_or(undefined(id));
        let rank = builder.add_process(builder.owner(&location), Some(job.clone()));
        builder.add_location(rank, &location);
    }
    let mut others: Vec<&Defined> = unplaced.into_values().collect();
    others.sort_by_key(|it| (it.location_type != LocationType::THREAD, it.group, it.id));
    for location in others {
        let owner = builder.owner(location);
        let rank = builder.ranks.get(&owner).copied();
        let rank = rank.unwrap_or_else(|| builder.add_process(owner, None));
        builder.add_location(rank, location);
    }
    let hosts = builder.definitions.processes.iter().map(|process| &process.host);
    builder.definitions.nodes = hosts.collect::<FxHashSet<_>>().len();
    builder.members
}

impl Builder<'_> {
    /// From version 3 on, a device's streams are in a group of their own.
    fn owner(&self, location: &Defined) -> LocationGroupRef {
        match self.catalog.location_groups.get(location.group.0) {
            Some(&LocationGroup {
                group_type: LocationGroupType::ACCELERATOR,
                creator: Some(creator),
                ..
            }) if creator != LocationGroupRef::NONE => creator,
            _ => location.group,
        }
    }

    fn host(&self, group: LocationGroupRef) -> Option<&str> {
        let catalog = self.catalog;
        let own = catalog.nodes.get(catalog.location_groups.get(group.0)?.node)?;
        let upwards = std::iter::successors(Some(own), |node| catalog.nodes.get(node.parent));
        let host = upwards.take(DEEPEST_SYSTEM_TREE).find(|node| {
            catalog.shared_memory_nodes.contains(&node.id) || catalog.text(node.class) == "node"
        });
        Some(catalog.text(host.unwrap_or(own).name))
    }

    fn add_process(&mut self, group: LocationGroupRef, job: Option<Job>) -> Rank {
        let rank = Rank(self.definitions.processes.len() as u32);
        if group != LocationGroupRef::NONE {
            self.ranks.entry(group).or_insert(rank);
        }
        self.definitions.processes.push(Process {
            rank,
            job,
            host: self.host(group).unwrap_or("[unknown]").into(),
            pid: 0,
            program: String::new(),
            command: Vec::new(),
            ending: Ending::Exited,
            locations: Vec::new(),
            kernel_counters: Vec::new(),
        });
        rank
    }

    fn add_location(&mut self, rank: Rank, location: &Defined) {
        let kind = match location.location_type {
            LocationType::STREAM => self.stream(rank, location),
            LocationType::METRIC => LocationKind::Ranges,
            _ => LocationKind::Thread,
        };
        let id = LocationId(self.members.len() as u32);
        self.definitions.processes[rank.index()].locations.push(id);
        self.definitions.locations.push(Location { span: Default::default(), kind });
        self.members.push(Member { id: location.id, rank, declared_events: location.events });
    }

    fn stream(&mut self, rank: Rank, location: &Defined) -> LocationKind {
        let Definitions { devices, processes, .. } = self.definitions;
        let (device, streams) = self.devices.entry((rank, location.group)).or_insert_with(|| {
            let group = self.catalog.location_groups.get(location.group.0);
            let context = group.filter(|group| group.group_type == LocationGroupType::ACCELERATOR);
            let name = context.map_or("device", |group| self.catalog.text(group.name)).into();
            devices.push(Device {
                host: processes[rank.index()].host.clone(),
                name,
                hides_copies: true,
                ..Device::default()
            });
            (devices.len() - 1, 0)
        });
        *streams += 1;
        LocationKind::Stream { device: *device, number: *streams - 1 }
    }
}
