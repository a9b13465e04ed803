//! Writes a simulated run as the collectors would have, with `parlens_mpi::arguments`' bytes.

use super::halo::{self, CALL_NS, INITIALISED_NS, NEIGHBOURS, Run, SPLIT_NS};
use anyhow::Result;
use parlens_model::{Class, Ending, Exit, SiteId};
use parlens_mpi::arguments::{ANY_SOURCE, Scope};
use parlens_mpi::handles::{Handle, predefined};
use parlens_store::chunk::{Action, Builder, Compressor, Entry};
use parlens_store::definition::{
    CalleeEntry, ClockReading, Definition, MpiEntry, ProcessEntry, Stamp, ThreadEntry,
};
use parlens_store::folder;
use parlens_store::log::Log;
use parlens_store::record::{self, Header, kind};
use parlens_varint::zigzag;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::path::Path;

const RANKS_PER_NODE: u32 = 128;
/// Each node's time of day is wrong by up to this much.
const CLOCK_ERROR_NS: u64 = 100_000;
const HALO_CELLS: i64 = 4096;
const WILDCARDS: usize = 2;

/// Site 0 is never defined.
const SITES: [&str; 10] = [
    "",
    "main",
    "compute",
    "MPI_Init",
    "MPI_Comm_split",
    "MPI_Irecv",
    "MPI_Isend",
    "MPI_Waitall",
    "MPI_Allreduce",
    "MPI_Finalize",
];

pub fn write(run: &Run, folder: &Path) -> Result<()> {
    anyhow::ensure!(folder::claim(folder, 1)? == folder, "{} is in use", folder.display());
    (0..run.ranks().div_ceil(RANKS_PER_NODE)).into_par_iter().try_for_each(|node| {
        let ranks = node * RANKS_PER_NODE..run.ranks().min((node + 1) * RANKS_PER_NODE);
        let mut log = Log::new(folder.join(folder::NODES).join(format!("node{node}-0.events")));
        log.append(&record::pack(
            Header::of(kind::DEFINITIONS),
            &definitions(run, node, ranks.clone()),
        ));
        let mut compressor = Compressor::default();
        for thread in ranks {
            let (builder, entries) = Default::default();
            Thread { id: thread, builder, entries, compressor: &mut compressor, log: &mut log }
                .write(run);
        }
        log.finish()
    })?;
    Ok(folder::close(folder)?)
}

fn definitions(run: &Run, node: u32, ranks: Range<u32>) -> Vec<Definition> {
    let realtime_ns = 1_000_000_000 + fastrand::Rng::with_seed(node.into()).u64(..CLOCK_ERROR_NS);
    let mut all = vec![
        Definition::Node { host: format!("node{node}"), clock_read_ns: 0.0 },
        Definition::Clock(ClockReading { counter: Stamp(0), monotonic_ns: 0, realtime_ns }),
    ];
    for (id, name) in (0..).zip(SITES).skip(1) {
        let callee = match parlens_mpi::functions().iter().find(|function| function.name == name) {
            Some(function) => {
                all.push(Definition::Function { id, function: function.clone() });
                CalleeEntry::Mpi { function: id }
            }
            None => {
                all.push(Definition::Name { id, text: name.into() });
                CalleeEntry::Named { name: id, class: Class::Function, launch: Vec::new() }
            }
        };
        all.push(Definition::Site { id, callee, stack: 0 });
    }
    for id in ranks {
        all.push(Definition::Thread(ThreadEntry {
            id,
            process: id,
            has_ended: true,
            ..Default::default()
        }));
        all.push(Definition::Process(ProcessEntry {
            id,
            pid: id + 1,
            parent: None,
            program: "halo".into(),
            command: vec!["halo".into()],
            uses_counter: false,
            is_fork: false,
            is_wrapper: false,
            is_replaced: false,
            launched_as: Some(id),
            mpi: Some(MpiEntry {
                job: 1,
                rank: id,
                size: run.ranks(),
                library: "simulated".into(),
            }),
            ending: Ending::Exited,
            warnings: Vec::new(),
        }));
    }
    all
}

#[derive(Clone, Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn success() -> Self {
        Self::default().signed([0])
    }

    fn unsigned(mut self, values: impl IntoIterator<Item = u64>) -> Self {
        values.into_iter().for_each(|value| parlens_varint::push(&mut self.0, value));
        self
    }

    fn signed(self, values: impl IntoIterator<Item = i64>) -> Self {
        self.unsigned(values.into_iter().map(zigzag))
    }

    fn handle(self, name: &str) -> Self {
        let position = predefined().iter().position(|handle| handle.name == name);
        self.unsigned([position.map_or(Handle::Created(1), Handle::Predefined).code()])
    }

    fn doubles(self, count: i64) -> Self {
        self.signed([count]).handle("MPI_DOUBLE").unsigned([1 + 8])
    }

    fn comm(self, scope: Scope) -> Self {
        let name = if scope.key == Scope::WORLD_KEY { "MPI_COMM_WORLD" } else { "" };
        self.handle(name).unsigned(scope.fields())
    }

    fn request(mut self, position: usize) -> Self {
        self.0.extend((0x1000 + 64 * position as u64).to_le_bytes());
        self
    }
}

/// A site, with its inputs and outputs.
struct Call(SiteId, Bytes, Bytes);

impl Call {
    fn new(name: &str, inputs: Bytes, outputs: Bytes) -> Self {
        let site = SITES.iter().position(|&site| site == name).expect("one of the sites");
        Self(SiteId(site as u32), inputs, outputs)
    }
}

/// The calls that begin the requests of one step, and the wait for them.
fn exchange(run: &Run, world: Scope) -> (Vec<Call>, Call) {
    let neighbours = run.neighbours(world.rank).map(i64::from);
    let start = |name, position, inputs: Bytes| {
        Call::new(name, inputs.comm(world), Bytes::success().request(position))
    };
    let (mut starts, mut statuses) =
        (Vec::new(), Bytes::success().unsigned([1 + 2 * NEIGHBOURS as u64]));
    let halo = Bytes::default().doubles(HALO_CELLS);
    for (direction, &peer) in neighbours.iter().enumerate() {
        let (source, tag) =
            (if direction < WILDCARDS { ANY_SOURCE.into() } else { peer }, direction as i64 ^ 1);
        starts.push(start("MPI_Irecv", direction, halo.clone().signed([source, tag])));
        statuses = statuses.signed([peer, tag]).unsigned([2 * 8 * HALO_CELLS as u64, 0]);
    }
    for (direction, &peer) in neighbours.iter().enumerate() {
        starts.push(start(
            "MPI_Isend",
            NEIGHBOURS + direction,
            halo.clone().signed([peer, peer, direction as i64]),
        ));
        statuses = statuses.unsigned([0; 4]);
    }
    let count = Bytes::default().signed([starts.len() as i64]).unsigned([1 + starts.len() as u64]);
    let requests = (0..starts.len()).fold(count, Bytes::request);
    (starts, Call::new("MPI_Waitall", requests, statuses))
}

struct Thread<'a> {
    id: u32,
    builder: Builder,
    /// Of the current chunk, by site and bytes. Exits have site 0.
    entries: FxHashMap<SiteId, FxHashMap<Vec<u8>, Entry>>,
    compressor: &'a mut Compressor,
    log: &'a mut Log,
}

impl Thread<'_> {
    fn write(mut self, run: &Run) {
        let (rank, row_size, none) = (self.id, run.row_size(), Bytes::default);
        let world = Scope { key: Scope::WORLD_KEY, size: run.ranks(), rank, ..Scope::default() };
        let (colour, place) = (rank / row_size, rank % row_size);
        let row = Scope { key: 1 << 55 | u64::from(colour), size: row_size, rank: place, ..world };
        let split = none().comm(world).signed([colour.into(), place.into()]);
        let reductions = [row, world].map(|scope| {
            let inputs = none().unsigned([0, 0]).doubles(1).handle("MPI_SUM").comm(scope);
            Call::new("MPI_Allreduce", inputs, Bytes::success())
        });
        let ([main, compute], (starts, wait)) =
            (["main", "compute"].map(|name| Call::new(name, none(), none())), exchange(run, world));

        self.event(0, main.0, &main.1);
        self.call(&Call::new("MPI_Init", none(), Bytes::success()), 0..INITIALISED_NS);
        let split = Call::new("MPI_Comm_split", split, Bytes::success().comm(row));
        self.call(&split, INITIALISED_NS..SPLIT_NS);
        let mut now = SPLIT_NS;
        for (position, step) in run.steps.iter().map(|step| step[rank as usize]).enumerate() {
            self.call(&compute, now..step.computed);
            now = step.computed;
            for start in &starts {
                self.call(start, now + CALL_NS / 4..now + CALL_NS);
                now += CALL_NS;
            }
            self.call(&wait, now + CALL_NS / 4..step.exchanged);
            let reduction = &reductions[usize::from(halo::is_global(position))];
            self.call(reduction, step.exchanged + CALL_NS..step.reduced);
            now = step.reduced;
        }
        let end = run.end() + CALL_NS;
        self.call(&Call::new("MPI_Finalize", none(), Bytes::success()), now..end);
        self.event(end, SiteId::UNKNOWN, &main.2);
        self.seal();
    }

    fn call(&mut self, Call(site, inputs, outputs): &Call, time: Range<u64>) {
        self.event(time.start, *site, inputs);
        self.event(time.end, SiteId::UNKNOWN, outputs);
        if self.builder.is_full() {
            self.seal();
        }
    }

    fn event(&mut self, time_ns: u64, site: SiteId, Bytes(bytes): &Bytes) {
        let (stamp, entries) =
            (Stamp(time_ns / Stamp::NANOSECONDS), self.entries.entry(site).or_default());
        let mut known = entries.get(bytes).map(|&entry| (stamp, entry));
        if known.is_some() {
            return self.builder.repeat(|| known.take());
        }
        let action = if site == SiteId::UNKNOWN {
            Action::Leave(Exit::Returned)
        } else {
            Action::Enter(site)
        };
        entries.insert(bytes.clone(), self.builder.add(stamp, action, bytes));
    }

    fn seal(&mut self) {
        self.log.append(&self.compressor.compress(self.id, self.builder.columns(), true));
        self.builder.next_chunk();
        self.entries.clear();
    }
}
