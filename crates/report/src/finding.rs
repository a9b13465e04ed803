//! Puts a finding into words: what is wrong, and the fix whose saving it states.

use crate::format::{bytes, count, printable, ranks, time, whole_percent};
use crate::text::name;
use parlens_analysis::{Kind, PathId, Tree};
use parlens_model::Source;
use parlens_waits::{Finding, Problem, WaitKind};

pub fn kind(problem: &Problem) -> &'static str {
    match problem {
        Problem::Imbalance { .. } => "imbalance",
        Problem::TakingTurns { .. } => "taking_turns",
        Problem::OneRank { .. } | Problem::OneThread { .. } => "serial_section",
        Problem::Slow { host: None, .. } => "slow_rank",
        Problem::Slow { .. } => "slow_node",
        Problem::SharedCores { .. } => "shared_cores",
        Problem::LatePartner { .. } => "late_partner",
        Problem::SmallMessages { .. } => "small_messages",
        Problem::Polling { .. } => "polling",
    }
}

pub fn title(tree: &Tree, finding: &Finding) -> String {
    let place = finding.path.map(|path| place(tree, path, finding.source)).unwrap_or_default();
    let verb = |many: usize, verb: &str| if many == 1 { format!("{verb}s") } else { verb.into() };
    match &finding.problem {
        Problem::Imbalance { ranks: heavy, ratio, is_between_threads, others } => {
            let who = match is_between_threads {
                true => format!("Load imbalance: some threads of {} spend", ranks(heavy)),
                false => format!("Load imbalance: {} {}", ranks(heavy), verb(heavy.len(), "spend")),
            };
            let also = match others[..] {
                [] => String::new(),
                [other] => format!(" and {}", name(tree[other].name)),
                _ => format!(" and {} other functions", others.len()),
            };
            format!("{who} {ratio:.1}× the mean in {place}{also}")
        }
        Problem::TakingTurns { is_between_threads } => {
            let who = if *is_between_threads { "threads" } else { "ranks" };
            format!("Shifting imbalance: {who} take turns to be late in {place}")
        }
        Problem::OneRank { rank, time: spent } => {
            format!("Serial section: only rank {rank} runs {place}, for {}", time(*spent))
        }
        Problem::OneThread { time: spent } => {
            format!(
                "Serial section: one thread of a process works alone for {}, longest in {place}",
                time(*spent)
            )
        }
        Problem::Slow { ranks: slow, ratio, host } => {
            let who = match host {
                Some(host) => format!("Slow node: {} ({})", printable(host), ranks(slow)),
                None => format!("Slow rank: {}", ranks(slow)),
            };
            format!("{who} takes {ratio:.1}× as long as the others in all its code")
        }
        Problem::SharedCores { ranks: held, off_cpu } => {
            let (who, part) = (ranks(held), whole_percent(*off_cpu));
            format!("Shared cores: {who} are off the CPU for {part} of the time that they compute")
        }
        Problem::LatePartner { kind, waited } => {
            let who = if *kind == WaitKind::LateSender { "sender" } else { "receiver" };
            format!("Late {who}: ranks wait {} in all in {place}", time(*waited))
        }
        Problem::SmallMessages { count: messages, up_to_bytes } => {
            let from = if place.is_empty() { place } else { format!(", most from {place}") };
            format!("Small messages: {} of up to {}{from}", count(*messages), bytes(*up_to_bytes))
        }
        Problem::Polling { calls } => format!("Polling: {} calls, most to {place}", count(*calls)),
    }
}

/// Who waits for it, and then the fix.
pub fn advice(tree: &Tree, finding: &Finding) -> String {
    let fix = match finding.problem {
        Problem::Imbalance { .. } => "Spread that work evenly.",
        Problem::TakingTurns { .. } => "Let all do their part at the same time.",
        Problem::OneRank { .. } => "Share that work among all ranks.",
        Problem::OneThread { .. } => "Share that work among the team.",
        Problem::Slow { .. } => {
            "Check its processor, binding and share of the work; at the others' speed it would save this."
        }
        Problem::SharedCores { .. } => "Give each a core of its own.",
        Problem::LatePartner { .. } => "Overlap that communication with other work.",
        Problem::SmallMessages { .. } => "Combine them into a few large ones.",
        Problem::Polling { .. } => "Poll far less often, or block.",
    };
    match finding.waited_in {
        Some(call) => {
            format!("Others wait in {}. {fix}", place(tree, call, tree[call].call_source))
        }
        None => fix.into(),
    }
}

/// A function with its line, or a call with its caller and line.
pub fn place(tree: &Tree, path: PathId, source: Option<&Source>) -> String {
    let (node, caller) = (&tree[path], tree[path].parent);
    let named = match node.kind {
        Kind::NotSampled => "code that has no name".into(),
        kind if kind.is_call() && caller != PathId::ROOT => {
            format!("{} at {}", name(node.name), name(tree[caller].name))
        }
        _ => name(node.name),
    };
    crate::text::with_source(named, source.as_ref())
}
