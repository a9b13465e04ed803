//! The top of the report: what ran, and how well.

use crate::format::{count, counted, percent, printable, time, whole_percent};
use parlens_analysis::{Efficiency, Profile, RankSummary};
use parlens_model::Nanos;
use parlens_waits::{Analysis, WaitKind};
use std::collections::BTreeSet;

const COMMAND_WIDTH: usize = 60;

pub fn headline(profile: &Profile) -> String {
    let definitions = profile.tree.definitions;
    let Some(first) = profile.ranks.first().map(|rank| rank.process) else { return String::new() };
    let mut command: String = printable(&first.command.join(" "));
    if let Some((cut, _)) = command.char_indices().nth(COMMAND_WIDTH) {
        command.replace_range(cut.., "…");
    }
    let ranks = profile.ranks.iter().filter(|rank| rank.process.job.is_some()).count();
    let processes = profile.ranks.len();
    let gpus = profile.gpus.iter().map(|gpu| gpu.position).collect::<BTreeSet<_>>().len();
    let size = [
        (ranks > 0).then(|| counted(ranks, "rank", "ranks")),
        (processes > ranks).then(|| counted(processes - ranks, "process", "processes")),
        (profile.thread_count > processes)
            .then(|| counted(profile.thread_count, "thread", "threads")),
        (gpus > 0).then(|| counted(gpus, "GPU", "GPUs")),
        (definitions.nodes > 1).then(|| counted(definitions.nodes, "node", "nodes")),
    ];
    let parts = [
        Some(command).filter(|command| !command.is_empty()),
        Some(size.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        Some(time(profile.wall())),
        profile
            .cost
            .map(|cost| format!("recording cost about {}", percent(cost, profile.times.total()))),
        Some(match definitions.lost_events {
            0 => "no events lost".into(),
            lost => format!("{} events lost", count(lost)),
        })
        .filter(|_| profile.is_complete || definitions.lost_events > 0),
        (!profile.is_complete).then(|| "INCOMPLETE".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub fn efficiency(analysis: &Analysis) -> String {
    let (profile, mut lines) = (&analysis.profile, Vec::new());
    let Some(efficiency) = profile.efficiency.filter(|it| it.is_over_ranks || it.units > 1) else {
        return String::new();
    };
    let product = |efficiency: Efficiency, second: &str| {
        let [all, balance, rest] =
            [efficiency.parallel(), efficiency.load_balance, efficiency.communication]
                .map(whole_percent);
        format!("{all}  =  load balance {balance}  ×  {second} {rest}")
    };
    lines.push(match (efficiency.serialisation(), efficiency.transfer) {
        _ if !efficiency.is_over_ranks => {
            let product = product(efficiency, "synchronisation");
            format!("Parallel efficiency {product}   (over {} threads)", efficiency.units)
        }
        (Some(serialisation), Some(transfer)) => {
            let [serialisation, transfer] = [serialisation, transfer].map(whole_percent);
            let product = product(efficiency, "communication");
            format!("Parallel efficiency {product}  (serialisation {serialisation} × transfer {transfer})")
        }
        _ => format!("Parallel efficiency {}", product(efficiency, "communication")),
    });
    if let Some(hybrid) = analysis.waiting.as_ref().and_then(|waiting| waiting.hybrid) {
        lines.push(format!("With all threads    {}", product(hybrid, "communication")));
    }
    lines.join("\n")
}

pub fn times(analysis: &Analysis) -> String {
    let (profile, mut lines) = (&analysis.profile, Vec::new());
    let ranks = || profile.ranks.iter().filter(|rank| rank.process.job.is_some());
    let work = |rank: &&RankSummary| rank.activity.outside_mpi();
    if let (Some(least), Some(most), 2..) =
        (ranks().min_by_key(work), ranks().max_by_key(work), ranks().count())
    {
        let mean = Nanos(ranks().map(|rank| work(&rank)).sum::<Nanos>().0 / ranks().count() as u64);
        let [least, most] =
            [least, most].map(|rank| format!("{} (rank {})", time(work(&rank)), rank.process.rank));
        lines.push(format!("Outside MPI  min {least}   mean {}   max {most}", time(mean)));
    }
    let times = profile.times;
    let waited = |between_threads| {
        let is_wanted =
            |kind: WaitKind| kind.is_wait_state() && kind.is_between_threads() == between_threads;
        analysis.waiting.as_ref().map_or(Nanos::ZERO, |waiting| waiting.total(is_wanted))
    };
    let (in_mpi, in_threads) = (waited(false).min(times.mpi), waited(true).min(times.threading));
    let at_finalize =
        analysis.waiting.as_ref().map(|it| it.total(|kind| kind == WaitKind::Finalize));
    let setup = times.mpi_setup - at_finalize.unwrap_or_default();
    let kinds = [
        ("compute", times.compute),
        ("MPI waiting", in_mpi),
        ("blocked in MPI", times.mpi_blocked),
        (
            if analysis.waiting.is_some() { "MPI transfer" } else { "MPI" },
            times.mpi - in_mpi - setup - times.mpi_blocked,
        ),
        ("MPI setup", setup),
        ("threads waiting", in_threads),
        ("thread runtime", times.threading - in_threads),
        ("GPU calls", times.gpu_calls),
        ("sleeping or blocked", times.blocked),
        ("off CPU", times.off_cpu),
    ];
    let shares: Vec<String> = kinds
        .iter()
        .filter(|(_, time)| *time > Nanos::ZERO)
        .map(|(kind, time)| format!("{kind} {}", percent(*time, times.total())))
        .collect();
    if !shares.is_empty() {
        lines.push(format!("Time         {}", shares.join("   ")));
    }
    lines.join("\n")
}
