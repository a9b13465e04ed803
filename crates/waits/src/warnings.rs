//! What the analysis of waiting could not see or had to correct, in sentences.

use crate::clocks::Alignment;
use crate::layout::Layout;
use crate::matching::Unmatched;
use crate::{WaitKind, Waiting};
use parlens_model::Nanos;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_NAMED: usize = 4;

pub fn clocks(alignment: &Alignment, violations: u64) -> impl Iterator<Item = String> {
    let milliseconds = |nanos: u64| format!("{:.3} ms", nanos as f64 / 1e6);
    let error = match alignment.error {
        Some(error) => format!("They agree to within {}.", milliseconds(error)),
        None => "Messages do not show how well all of them agree.".into(),
    };
    let moved = match alignment.greatest_offset {
        0 => alignment.error.is_none().then(|| format!("There are several clocks. {error}")),
        offset => Some(format!(
            "Clocks differed by up to {}, and were aligned. {error}",
            milliseconds(offset)
        )),
    };
    let repaired = alignment.repaired;
    let repaired = (repaired > 0)
        .then(|| format!("{repaired} calls ended before their partners began, and were moved."));
    let left = (violations > 0).then(|| {
        format!("{violations} calls end before their partners begin. Their waits are cut short, and have no cause.")
    });
    [moved, repaired, left].into_iter().flatten()
}

/// If over a third of the waiting, and more than `least`, has no cause.
pub fn without_cause(waiting: &Waiting, least: Nanos) -> Option<String> {
    let all = waiting.total(WaitKind::is_wait_state);
    let caused: Nanos = waiting.causes.iter().map(|cause| cause.direct() + cause.indirect()).sum();
    (all - caused > least.max(Nanos(all.0 / 3))).then(|| {
        format!(
            "Causes were found for only {:.0}% of the waiting.",
            100.0 * caused.seconds() / all.seconds()
        )
    })
}

pub fn unmatched(layout: &Layout, unmatched: &Unmatched) -> impl Iterator<Item = String> {
    let name = |process: u32| {
        layout
            .processes
            .get(process as usize)
            .map_or("an unrecorded one".into(), |it| it.rank.to_string())
    };
    [(true, "sent and never received"), (false, "received, and their sends were not recorded")]
        .into_iter()
        .filter_map(move |(is_send, what)| {
            let mut pairs = BTreeMap::<_, u64>::new();
            for (&(from, to, ..), count) in unmatched.iter().filter(|(key, _)| key.3 == is_send) {
                *pairs.entry((from, to)).or_default() += count;
            }
            let (count, mut pairs): (u64, Vec<_>) =
                (pairs.values().sum(), pairs.into_iter().collect());
            pairs.sort_by_key(|&(_, count)| Reverse(count));
            let named = pairs.iter().take(MOST_NAMED).map(|&((from, to), count)| {
                format!("{count} from rank {} to {}", name(from), name(to))
            });
            let more = (pairs.len() > MOST_NAMED)
                .then(|| format!("and others between {} pairs", pairs.len() - MOST_NAMED));
            (count > 0).then(|| {
                format!(
                    "Unmatched messages, {what}: {}.",
                    named.chain(more).collect::<Vec<_>>().join(", ")
                )
            })
        })
}
