//! Why the run waited, what to do about it, and where it hangs.

use super::{Detail, table};
use crate::finding::{advice, place, title};
use crate::format::{percent, ranks, time, whole_percent};
use parlens_model::{Nanos, Rank};
use parlens_waits::{Analysis, WaitKind, Waiting};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const TOP_FINDINGS: usize = 3;
const TOP_CAUSES: usize = 3;
const TOP_KINDS: usize = 4;
const TOP_BLOCKED: usize = 8;
const LONGEST_CYCLE: usize = 12;
/// Less than one part in this many of all time is left out, unless everything is asked for.
const SMALL_PARTS: u64 = 200;

pub fn blocked(analysis: &Analysis, detail: Detail) -> String {
    let Some(waiting) = &analysis.waiting else { return String::new() };
    let mut lines = Vec::new();
    if let Some(first) = waiting.deadlock.first() {
        let mut cycle: Vec<String> =
            waiting.deadlock.iter().take(LONGEST_CYCLE).map(Rank::to_string).collect();
        cycle.extend((waiting.deadlock.len() > LONGEST_CYCLE).then(|| "…".into()));
        lines.push(format!(
            "Deadlock: each waits for the next in the cycle of ranks {} → {first}",
            cycle.join(" → ")
        ));
    }
    let mut alike = BTreeMap::<_, (Vec<Rank>, Nanos)>::new();
    for blocked in &waiting.blocked {
        let (ranks, lasted) =
            alike.entry((blocked.call, &blocked.waits_for, blocked.is_wildcard)).or_default();
        *lasted = blocked.lasted.max(*lasted);
        ranks.push(blocked.rank);
        ranks.dedup();
    }
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_key(|(_, (ranks, _))| ranks[0]);
    let shown = alike.len().min(detail.rows(TOP_BLOCKED));
    for ((call, others, is_wildcard), (stuck, lasted)) in &alike[..shown] {
        let call = place(&waiting.tree, *call, waiting.tree[*call].call_source);
        let whom = match (others.len(), is_wildcard) {
            (0, _) => String::new(),
            (2.., true) => format!(", waiting for any of {}", ranks(others)),
            _ => format!(", waiting for {}", ranks(others)),
        };
        lines.push(format!("Blocked: {} in {call} for {}{whom}", ranks(stuck), time(*lasted)));
    }
    lines.extend(
        (shown < alike.len()).then(|| format!("… and {} more: see --all", alike.len() - shown)),
    );
    lines.join("\n")
}

pub fn findings(analysis: &Analysis, detail: Detail) -> String {
    let Some(Waiting { findings, tree, .. }) = &analysis.waiting else { return String::new() };
    let lines =
        findings.iter().take(detail.rows(TOP_FINDINGS)).zip(1..).map(|(finding, number)| {
            let part = whole_percent(finding.saves.seconds() / analysis.profile.wall().seconds());
            let (title, advice) = (title(tree, finding), advice(tree, finding));
            format!("{number}. Save up to {} ({part}). {title}.\n   {advice}", time(finding.saves))
        });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn causes(analysis: &Analysis, detail: Detail) -> String {
    let Some(waiting) = &analysis.waiting else { return String::new() };
    let all = analysis.profile.times.total();
    let is_shown =
        |time: Nanos| time.0 > if detail == Detail::All { 0 } else { all.0 / SMALL_PARTS };
    let kinds = WaitKind::ALL.iter().filter(|kind| kind.is_wait_state());
    let mut kinds: Vec<_> =
        kinds.map(|&kind| (kind, waiting.total(|other| other == kind))).collect();
    kinds.sort_by_key(|&(_, time)| Reverse(time));
    let kinds = kinds.into_iter().filter(|&(_, time)| is_shown(time)).take(detail.rows(TOP_KINDS));
    let kinds: Vec<_> =
        kinds.map(|(kind, time)| format!("{} {}", words(kind), percent(time, all))).collect();
    let causes = waiting.causes.iter().filter(|cause| is_shown(cause.direct() + cause.indirect()));
    let rows = causes.take(detail.rows(TOP_CAUSES)).map(|cause| {
        let what = format!(
            "{} on {}",
            place(&waiting.tree, cause.path, cause.source),
            ranks(&cause.ranks())
        );
        vec![
            percent(cause.direct() + cause.indirect(), all),
            time(cause.direct()),
            time(cause.indirect()),
            what,
        ]
    });
    let lines = [
        Some(format!("Waiting      {}", kinds.join("   "))).filter(|_| !kinds.is_empty()),
        Some(table(&["caused", "direct", "indirect", "Cause of waiting"], 3, rows))
            .filter(|it| !it.is_empty()),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// The critical path and the phases, which do not fit on one screen.
pub fn details(analysis: &Analysis, detail: Detail) -> String {
    let Some(waiting) = analysis.waiting.as_ref().filter(|_| detail == Detail::All) else {
        return String::new();
    };
    let whole = waiting.critical_time();
    let critical = waiting.critical_path.iter().map(|entry| {
        let what = place(&waiting.tree, entry.path, entry.source);
        vec![percent(entry.time(), whole), time(entry.time()), time(entry.imbalance), what]
    });
    let phases = waiting.phases.iter().map(|phase| {
        let it = phase.efficiency;
        let factors = [Some(it.parallel()), Some(it.load_balance), it.serialisation(), it.transfer];
        let factors = factors.map(|factor| factor.map(whole_percent).unwrap_or_default());
        factors
            .into_iter()
            .chain([format!("{} to {}", time(phase.span.start), time(phase.span.end))])
            .collect()
    });
    let tables = [
        table(&["share", "time", "imbalance", "Critical path"], 3, critical),
        table(&["efficiency", "load balance", "serialisation", "transfer", "Phase"], 4, phases),
    ];
    tables.into_iter().filter(|table| !table.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn words(kind: WaitKind) -> String {
    kind.key()
        .trim_start_matches("wait_")
        .replace("nxn", "N×N")
        .replace("omp", "OpenMP")
        .replace('_', " ")
}
