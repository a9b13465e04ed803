//! The top of the report: what ran, and how well.

use crate::format::{count, counted, percent, printable, time};
use parlens_analysis::{Profile, RankSummary};
use parlens_model::{Definitions, Nanos};
use std::collections::BTreeSet;

const COMMAND_WIDTH: usize = 60;

pub fn headline(definitions: &Definitions, profile: &Profile) -> String {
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
        Some(command),
        Some(size.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        Some(time(profile.wall())),
        Some(format!("recording cost about {}", percent(profile.cost, profile.times.total()))),
        Some(match definitions.lost_events {
            0 => "no events lost".into(),
            lost => format!("{} events lost", count(lost)),
        })
        .filter(|_| profile.is_complete || definitions.lost_events > 0),
        (!profile.is_complete).then(|| "INCOMPLETE".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub fn efficiency(profile: &Profile) -> String {
    let mut lines = Vec::new();
    if let Some(efficiency) =
        profile.efficiency.filter(|efficiency| efficiency.is_over_ranks || efficiency.units > 1)
    {
        let [parallel, balance, rest] =
            [efficiency.parallel(), efficiency.load_balance, efficiency.communication]
                .map(|factor| factor * 100.0);
        let (second, over) = if efficiency.is_over_ranks {
            ("communication", String::new())
        } else {
            ("synchronisation", format!("   (over {} threads)", efficiency.units))
        };
        lines.push(format!("Parallel efficiency {parallel:.0}%  =  load balance {balance:.0}%  ×  {second} {rest:.0}%{over}"));
    }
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
    let kinds = [
        ("compute", times.compute),
        ("MPI", times.mpi),
        ("thread runtime", times.threading),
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
