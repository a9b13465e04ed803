//! `report --json`. Its keys are a contract, which `docs/report.md` states: add, and never rename.

mod waiting;

use crate::gpu::GpuEntry;
use parlens_analysis::{Kind, PathId, Profile, Region, Spread};
use parlens_model::{Ending, Messages, Nanos, Rank, Source};
use parlens_waits::{Analysis, Waiting};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::{self, Write};
use waiting::{Efficiency, Sections, WaitIndex, Waits};

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    wall_s: f64,
    processes: usize,
    locations: usize,
    events: u64,
    lost_events: u64,
    clock_error_s: Option<f64>,
    warnings: &'a [String],
    efficiency: Efficiency,
    time: Time,
    recording: Recording,
    regions: Vec<RegionEntry<'a>>,
    call_paths: Vec<CallPath<'a>>,
    lines: Vec<Line<'a>>,
    messages: MessageTotals,
    communication: Vec<Pair>,
    ranks: Vec<RankEntry<'a>>,
    gpus: Vec<GpuEntry<'a>>,
    #[serde(flatten)]
    waiting: Sections<'a>,
}

#[derive(Serialize)]
struct Time {
    compute_s: f64,
    mpi_s: f64,
    mpi_setup_s: f64,
    mpi_between_polls_s: f64,
    mpi_blocked_s: f64,
    blocked_s: f64,
    off_cpu_s: f64,
    threading_s: f64,
    gpu_calls_s: f64,
    on_gpu_s: f64,
}

#[derive(Serialize)]
struct Recording {
    cost_s: Option<f64>,
    samples: u64,
    totals_only_from_s: Option<f64>,
}

#[derive(Serialize)]
struct OverRanks {
    min_s: f64,
    mean_s: f64,
    max_s: f64,
}

#[derive(Serialize)]
struct RegionEntry<'a> {
    name: &'a str,
    kind: &'static str,
    calls: Option<u64>,
    inclusive_s: f64,
    exclusive_s: f64,
    launched_s: f64,
    estimated: bool,
    bytes: Option<u64>,
    counters: BTreeMap<&'a str, f64>,
    over_ranks: OverRanks,
}

#[derive(Serialize)]
struct CallPath<'a> {
    path: Vec<&'a str>,
    source: Option<String>,
    calls: Option<u64>,
    inclusive_s: f64,
    exclusive_s: f64,
    launched_s: f64,
    bytes: Option<u64>,
    #[serde(flatten)]
    waits: waiting::PathWaits,
    over_ranks: OverRanks,
}

#[derive(Serialize)]
struct Line<'a> {
    function: &'a str,
    source: String,
    seconds: f64,
}

#[derive(Serialize)]
struct MessageTotals {
    #[serde(flatten)]
    all: Messages,
    unmatched: Option<u64>,
    by_size: Vec<SizeClass>,
}

#[derive(Serialize)]
struct SizeClass {
    up_to_bytes: u64,
    #[serde(flatten)]
    messages: Messages,
}

#[derive(Serialize)]
struct Pair {
    from: Rank,
    to: Option<Rank>,
    #[serde(flatten)]
    messages: Messages,
}

#[derive(Serialize)]
struct RankEntry<'a> {
    rank: Rank,
    host: &'a str,
    pid: u32,
    program: &'a str,
    ending: Ending,
    mpi_s: f64,
    outside_mpi_s: f64,
    waits: Option<Waits>,
}

pub fn write(out: &mut dyn Write, analysis: &Analysis) -> io::Result<()> {
    let (profile, waiting) = (&analysis.profile, analysis.waiting.as_ref());
    let (definitions, times, index) =
        (profile.tree.definitions, profile.times, WaitIndex::new(analysis));
    let clock_error = |waiting: &Waiting| waiting.clock_error.map(Nanos::seconds);
    let report = Report {
        complete: profile.is_complete,
        wall_s: profile.wall().seconds(),
        processes: profile.ranks.len(),
        locations: profile.locations,
        events: profile.events,
        lost_events: definitions.lost_events,
        clock_error_s: waiting.map_or((definitions.nodes == 1).then_some(0.0), clock_error),
        warnings: &profile.warnings,
        efficiency: Efficiency::of_run(analysis),
        time: Time {
            compute_s: times.compute.seconds(),
            mpi_s: times.mpi.seconds(),
            mpi_setup_s: times.mpi_setup.seconds(),
            mpi_between_polls_s: times.mpi_between_polls.seconds(),
            mpi_blocked_s: times.mpi_blocked.seconds(),
            blocked_s: times.blocked.seconds(),
            off_cpu_s: times.off_cpu.seconds(),
            threading_s: times.threading.seconds(),
            gpu_calls_s: times.gpu_calls.seconds(),
            on_gpu_s: times.on_device.seconds(),
        },
        recording: Recording {
            cost_s: profile.cost.map(Nanos::seconds),
            samples: profile.samples,
            totals_only_from_s: profile.totals_from.map(Nanos::seconds),
        },
        regions: profile.regions().iter().map(|region| region_entry(profile, region)).collect(),
        call_paths: call_paths(profile, &index),
        lines: lines(profile),
        messages: MessageTotals {
            all: profile.message_sizes.values().sum(),
            unmatched: waiting.map(|waiting| waiting.unmatched),
            by_size: profile
                .message_sizes
                .iter()
                .map(|(&up_to_bytes, &messages)| SizeClass { up_to_bytes, messages })
                .collect(),
        },
        communication: profile
            .communication
            .iter()
            .map(|(&(from, to), &messages)| Pair { from, to, messages })
            .collect(),
        ranks: ranks(profile, &index),
        gpus: profile.gpus.iter().map(GpuEntry::of).collect(),
        waiting: Sections::of(analysis, &index),
    };
    serde_json::to_writer(&mut *out, &report)?;
    writeln!(out)
}

fn over_ranks(profile: &Profile, spread: &Spread) -> OverRanks {
    let (min, mean) = (spread.min(profile.compared), spread.mean(profile.compared));
    OverRanks { min_s: min.seconds(), mean_s: mean.seconds(), max_s: spread.max.seconds() }
}

fn region_entry<'a>(profile: &Profile<'a>, region: &Region<'a>) -> RegionEntry<'a> {
    let totals = &region.totals;
    RegionEntry {
        name: region.name,
        kind: match region.kind {
            Kind::Mpi => "mpi",
            Kind::Blocking => "blocking",
            Kind::Threading => "threading",
            Kind::GpuCall => "gpu_call",
            Kind::Kernel => "kernel",
            Kind::Copy => "copy",
            Kind::Annotation => "annotation",
            Kind::Function => "function",
            Kind::OffCpu | Kind::NotSampled => "other",
        },
        calls: region.is_counted.then_some(totals.calls),
        inclusive_s: totals.inclusive.seconds(),
        exclusive_s: totals.exclusive.seconds(),
        launched_s: totals.launched.seconds(),
        estimated: region.is_estimated,
        bytes: region.moves_data.then_some(totals.bytes),
        counters: profile.counters.get(region.name).cloned().unwrap_or_default(),
        over_ranks: over_ranks(profile, &totals.inclusive_spread),
    }
}

fn call_paths<'a>(profile: &Profile<'a>, index: &WaitIndex) -> Vec<CallPath<'a>> {
    let sources = profile.sources();
    let entry = |path: PathId| {
        let (node, totals) = (&profile.tree[path], profile.totals(path));
        CallPath {
            path: profile.tree.names(path),
            source: sources.get(&path).map(ToString::to_string),
            calls: node.is_exact.then_some(totals.calls),
            inclusive_s: totals.inclusive.seconds(),
            exclusive_s: totals.exclusive.seconds(),
            launched_s: totals.launched.seconds(),
            bytes: profile.moves_data(path).then_some(totals.bytes),
            waits: index.of_path(path),
            over_ranks: over_ranks(profile, &totals.inclusive_spread),
        }
    };
    profile.depth_first().into_iter().map(entry).collect()
}

fn lines<'a>(profile: &Profile<'a>) -> Vec<Line<'a>> {
    let line = |(function, source, time): (&'a str, &Source, Nanos)| Line {
        function,
        source: source.to_string(),
        seconds: time.seconds(),
    };
    profile.lines().into_iter().map(line).collect()
}

fn ranks<'a>(profile: &Profile<'a>, index: &WaitIndex) -> Vec<RankEntry<'a>> {
    let entries = profile.ranks.iter().map(|rank| RankEntry {
        rank: rank.process.rank,
        host: &rank.process.host,
        pid: rank.process.pid,
        program: &rank.process.program,
        ending: rank.process.ending,
        mpi_s: rank.activity.in_mpi.seconds(),
        outside_mpi_s: rank.activity.outside_mpi().seconds(),
        waits: index.of_rank(rank.process.rank),
    });
    entries.collect()
}
