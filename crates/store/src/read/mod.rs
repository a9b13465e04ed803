//! Opens an experiment: joins its nodes into one set of definitions on one clock.

mod clock;
mod code;
mod gpu_stacks;
mod node;
mod processes;

use crate::chunk::{Decompressor, Meaning};
use crate::definition::{Stamp, ThreadKind};
use crate::folder::{self, CLOSED, MANIFEST, Manifest, NODES};
use crate::record;
use clock::ClockMap;
use code::{Code, Numbers};
use node::Node;
use parlens_model::{
    Block, Callee, Class, Definitions, Location, LocationId, LocationKind, Nanos, Renumbering,
    SiteId, StackId, Tally, Trace,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// What delivering one signal costs, in clock reads: measured, on x86-64 virtual machines.
const SIGNAL_IN_CLOCK_READS: f64 = 700.0;
/// The recorder's fast path for one event, likewise.
const EVENT_IN_CLOCK_READS: f64 = 1.15;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0} is not a parlens experiment: it has no {MANIFEST}")]
    NotAnExperiment(PathBuf),
    #[error("{0} has format version {1}, and this parlens reads up to version {max}: please upgrade", max = crate::VERSION)]
    TooNew(PathBuf, u16),
}

pub struct Experiment {
    definitions: Definitions,
    nodes: Vec<(Node, Numbers)>,
    streams: Vec<Stream>,
    /// By node and thread.
    locations: FxHashMap<(usize, u32), LocationId>,
}

/// Where one location's data is.
struct Stream {
    node: usize,
    thread: u32,
    clock: ClockMap,
    totals: Option<Tally>,
    /// Later than its last chunk, if it was inside a call when the recording broke off.
    events_end: Nanos,
}

impl Experiment {
    /// The folder of the experiment that `path` is, or is the manifest of.
    pub fn folder_of(path: &Path) -> &Path {
        let is_manifest = path.file_name().is_some_and(|name| name == MANIFEST);
        path.parent().filter(|_| is_manifest).unwrap_or(path)
    }

    pub fn open(path: &Path) -> Result<Self, OpenError> {
        std::fs::metadata(path).map_err(|error| OpenError::Unreadable(path.into(), error))?;
        let folder = Self::folder_of(path);
        let mut definitions = Definitions::default();
        let files = list_files(folder, &mut definitions)?;
        let names =
            files.iter().filter_map(|file| file.strip_suffix(".events")).collect::<Vec<_>>();
        let mut nodes: Vec<Node> =
            names.par_iter().map(|name| Node::read(&folder.join(NODES), name)).collect();
        for node in &mut nodes {
            definitions.is_damaged |= !node.damage.is_empty();
            definitions.warnings.append(&mut node.damage);
        }

        let threads = processes::select(&nodes, &mut definitions);
        let mut code = Code::default();
        let nodes = nodes.into_iter().map(|mut node| {
            let numbers = code.add(std::mem::take(&mut node.code));
            (node, numbers)
        });
        let locations = threads.iter().copied().zip((0..).map(LocationId)).collect();
        let mut experiment =
            Self { nodes: nodes.collect(), definitions, streams: Vec::new(), locations };
        code.finish(folder, &mut experiment.definitions);
        experiment.add_locations(&threads);
        let mut seen = BTreeSet::new();
        experiment.definitions.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(experiment)
    }

    fn add_locations(&mut self, threads: &[(usize, u32)]) {
        let clocks: Vec<ClockMap> =
            threads.iter().map(|&(node, thread)| self.nodes[node].0.clock_of(thread)).collect();
        let first = |(&(node, thread), clock): (&(usize, u32), &ClockMap)| {
            Some(clock.instant(self.nodes[node].0.span_of(thread)?.start))
        };
        let origin = threads.iter().zip(&clocks).filter_map(first).min().unwrap_or_default();
        let mut devices = FxHashMap::default();
        for (&(position, thread), clock) in threads.iter().zip(clocks) {
            let (node, clock) = (&self.nodes[position].0, clock.since(origin));
            let mut stream =
                Stream { node: position, thread, clock, totals: None, events_end: Nanos::ZERO };
            stream.totals = node.totals.by_thread.get(&thread).map(|stored| {
                let mut totals = Tally::default();
                totals.merge(stored, &self.meaning(&stream));
                totals
            });
            let mut span = node.span_of(thread).map_or(Range::default(), |span| {
                clock.instant(span.start)..clock.instant(span.end)
            });
            if let Some(entry) = node.threads.get(&thread) {
                let signals = entry.signals as f64 * SIGNAL_IN_CLOCK_READS * node.clock_read_ns;
                self.definitions.fixed_cost += nominal(entry.overhead) + Nanos(signals as u64);
                self.definitions.lost_events =
                    self.definitions.lost_events.saturating_add(entry.lost_events);
                if !entry.has_ended && stream.totals.is_none() && self.ends_inside_call(&stream) {
                    stream.events_end = node.watched_until() - origin;
                    span.end = span.end.max(stream.events_end);
                }
            }
            let kind = match node.threads.get(&thread).map(|entry| entry.kind).unwrap_or_default() {
                ThreadKind::Thread => LocationKind::Thread,
                ThreadKind::Ranges => LocationKind::Ranges,
                ThreadKind::Stream { device: id, number } => {
                    let device = *devices.entry((position, id)).or_insert_with(|| {
                        self.definitions.devices.push(node.device(id, origin));
                        self.definitions.devices.len() - 1
                    });
                    LocationKind::Stream { device, number }
                }
            };
            self.definitions.locations.push(Location { span, kind });
            self.streams.push(stream);
        }
        for (node, _) in &self.nodes {
            self.definitions.fixed_cost += node.collector_cost;
            self.definitions.lost_events =
                self.definitions.lost_events.saturating_add(node.lost_gpu_events);
            self.definitions.seconds_per_event +=
                node.clock_read_ns * EVENT_IN_CLOCK_READS / 1e9 / self.nodes.len() as f64;
            self.definitions.warnings.extend(node.warnings.iter().cloned());
        }
    }

    /// A thread that is blocked writes nothing, but was still there for as long as its node was watched.
    fn ends_inside_call(&self, stream: &Stream) -> bool {
        let mut block = Block::default();
        let last = self.nodes[stream.node].0.chunks_of(stream.thread).len().checked_sub(1);
        last.and_then(|last| self.decode(stream, last, &mut block)).is_some_and(|()| {
            block.clip(&(Nanos::MAX..Nanos::MAX));
            block
                .open
                .last()
                .is_some_and(|open| self.definitions.sites[open.site.index()].callee.is_call())
        })
    }

    fn meaning(&self, stream: &Stream) -> StreamMeaning<'_> {
        StreamMeaning {
            numbers: &self.nodes[stream.node].1,
            clock: stream.clock,
            definitions: &self.definitions,
            node: stream.node,
            locations: &self.locations,
        }
    }

    fn decode(&self, stream: &Stream, position: usize, block: &mut Block) -> Option<()> {
        thread_local!(static DECOMPRESSOR: RefCell<Decompressor> = RefCell::default());
        let node = &self.nodes[stream.node].0;
        let (offset, header) = &node.chunks_of(stream.thread)[position];
        let body = record::body(node.bytes(), *offset)?;
        DECOMPRESSOR.with_borrow_mut(|decompressor| {
            let columns = decompressor.decompress(header, body);
            node.release(*offset, header.record_bytes());
            columns?.decode(&self.meaning(stream), block)
        })
    }
}

fn nominal(stamp: Stamp) -> Nanos {
    Nanos(stamp.0.saturating_mul(Stamp::NANOSECONDS))
}

/// The nodes' files, after checking the manifest and that none is missing.
fn list_files(folder: &Path, definitions: &mut Definitions) -> Result<Vec<String>, OpenError> {
    let (manifest, files) = (Manifest::read(folder), folder::node_files(folder));
    let mut damage = Vec::new();
    match manifest {
        Ok(manifest) if manifest.format != Manifest::FORMAT => {
            damage.push(format!("{MANIFEST} is damaged."))
        }
        Ok(manifest) if manifest.version > crate::VERSION => {
            return Err(OpenError::TooNew(folder.into(), manifest.version));
        }
        Ok(_) => {}
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return Err(OpenError::Unreadable(folder.into(), error));
        }
        Err(error) => damage.push(format!("{MANIFEST} cannot be read: {error}.")),
    }
    if !damage.is_empty() && !files.as_ref().is_ok_and(|files| !files.is_empty()) {
        return Err(OpenError::NotAnExperiment(folder.into()));
    }
    let files = files.unwrap_or_else(|error| {
        damage.push(format!("{NODES}/ cannot be read: {error}."));
        Vec::new()
    });
    match std::fs::read(folder.join(CLOSED))
        .map(|bytes| serde_json::from_slice::<Vec<String>>(&bytes))
    {
        Ok(Ok(expected)) => {
            let missing = expected.iter().filter(|name| files.binary_search(name).is_err());
            damage.extend(missing.map(|name| format!("{NODES}/{name} is missing.")));
        }
        Ok(Err(_)) => damage.push(format!("{CLOSED} is damaged.")),
        Err(_) => {}
    }
    definitions.is_damaged = !damage.is_empty();
    definitions.warnings = damage;
    Ok(files)
}

impl Trace for Experiment {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn blocks(&self, location: LocationId) -> Vec<Range<Nanos>> {
        let stream = &self.streams[location.index()];
        let instant = |stamp| stream.clock.instant(nominal(Stamp(stamp)));
        let chunks = self.nodes[stream.node].0.chunks_of(stream.thread).iter();
        let mut spans: Vec<_> =
            chunks.map(|(_, header)| instant(header.begin)..instant(header.end)).collect();
        if let Some(last) = spans.last_mut() {
            last.end = last.end.max(stream.events_end);
        }
        spans
    }

    fn read_block(
        &self,
        location: LocationId,
        position: usize,
        block: &mut Block,
    ) -> Result<(), String> {
        let stream = &self.streams[location.index()];
        let node = &self.nodes[stream.node].0;
        self.decode(stream, position, block)
            .ok_or_else(|| format!("{NODES}/{}.events is damaged", node.name))?;
        if position + 1 == node.chunks_of(stream.thread).len() {
            block.span.end = block.span.end.max(stream.events_end);
        }
        Ok(())
    }

    fn totals(&self, location: LocationId) -> Option<&Tally> {
        self.streams[location.index()].totals.as_ref()
    }
}

struct StreamMeaning<'a> {
    numbers: &'a Numbers,
    clock: ClockMap,
    definitions: &'a Definitions,
    node: usize,
    locations: &'a FxHashMap<(usize, u32), LocationId>,
}

impl Renumbering for StreamMeaning<'_> {
    #[inline(always)]
    fn site(&self, site: SiteId) -> SiteId {
        self.numbers.site(site)
    }

    fn stack(&self, stack: StackId) -> StackId {
        self.numbers.stack(stack.0)
    }

    #[inline(always)]
    fn instant(&self, time: Nanos) -> Nanos {
        self.clock.instant(time)
    }

    fn duration(&self, time: Nanos) -> Nanos {
        self.clock.duration(time)
    }
}

impl Meaning for StreamMeaning<'_> {
    fn function(&self, site: SiteId) -> Option<&parlens_mpi::Function> {
        match &self.definitions.sites[site.index()].callee {
            Callee::Mpi(function) => Some(function),
            _ => None,
        }
    }

    fn has_fields(&self, site: SiteId) -> bool {
        let callee = &self.definitions.sites[site.index()].callee;
        matches!(callee, Callee::Named(named) if matches!(named.class, Class::GpuCall | Class::Copy))
    }

    fn location(&self, thread: u32) -> Option<LocationId> {
        self.locations.get(&(self.node, thread)).copied()
    }
}
