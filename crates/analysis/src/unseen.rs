//! What a report could not see, in sentences.

use crate::tallies::LocationTally;
use parlens_model::{Definitions, Ending, Nanos, Process};
use std::collections::{BTreeMap, BTreeSet};

const MOST_NAMED: usize = 8;

#[derive(Default)]
pub struct Unseen<'a> {
    damaged_blocks: BTreeMap<String, usize>,
    remarks: BTreeSet<String>,
    repaired: BTreeSet<&'a str>,
    bare_collectives: BTreeSet<String>,
    unknown_transfers: u64,
    lacks_totals: bool,
}

impl<'a> Unseen<'a> {
    /// `names` are those of the tally's nodes.
    pub fn add(&mut self, location: &LocationTally, names: impl Iterator<Item = &'a str>) {
        for (reason, blocks) in &location.damage {
            *self.damaged_blocks.entry(reason.clone()).or_default() += blocks;
        }
        for (node, name) in location.tally.nodes.iter().zip(names) {
            self.repaired.extend(Some(name).filter(|_| node.abandoned > 0));
            self.unknown_transfers = self.unknown_transfers.saturating_add(node.unknown_transfers);
        }
        self.remarks.extend(location.remarks.iter().cloned());
        self.bare_collectives.extend(location.bare_collectives.iter().cloned());
        self.lacks_totals |= location.lacks_totals;
    }

    pub fn has_damage(&self) -> bool {
        !self.damaged_blocks.is_empty()
    }

    pub fn warnings(
        &self,
        definitions: &Definitions,
        processes: &[&Process],
        totals_from: Option<Nanos>,
    ) -> Vec<String> {
        let mut warnings = Vec::new();
        if definitions.processes.is_empty() {
            warnings.push(
                "No process was recorded. It may have been statically linked or setuid, or have run unrecorded.".into(),
            );
        }
        for (ending, what) in [
            (Ending::Killed, "Killed by a signal"),
            (Ending::Aborted, "Aborted inside MPI"),
            (Ending::Unfinished, "Still running, or the recording breaks off"),
        ] {
            let ranks: Vec<String> = processes
                .iter()
                .filter(|process| process.ending == ending)
                .map(|process| process.rank.to_string())
                .collect();
            if !ranks.is_empty() {
                warnings.push(format!(
                    "{what}: rank{} {}.",
                    if ranks.len() > 1 { "s" } else { "" },
                    some_of(&ranks)
                ));
            }
        }
        warnings.extend(
            self.damaged_blocks.iter().map(|(reason, blocks)| {
                format!("{reason}: {blocks} of its chunks cannot be read.")
            }),
        );
        warnings.extend(definitions.warnings.iter().cloned());
        // The recording itself says why it has no events at all.
        if let Some(time) = totals_from.filter(|&time| time > Nanos::ZERO) {
            warnings.push(format!(
                "From {:.3} s on, exact totals per call path were kept in place of events.",
                time.seconds()
            ));
        }
        if self.lacks_totals {
            warnings.push("Totals cannot be cut to a window of time, so they are left out.".into());
        }
        if definitions.lost_events > 0 {
            warnings.push(format!(
                "{} events were lost while the collector was not running, or by a GPU's runtime.",
                definitions.lost_events
            ));
        }
        if !self.repaired.is_empty() {
            let names: Vec<String> = self.repaired.iter().map(|&name| name.into()).collect();
            warnings.push(format!(
                "Left without returning, and closed at the next event: {}.",
                some_of(&names)
            ));
        }
        if !self.bare_collectives.is_empty() {
            warnings.push(format!(
                "The trace has no records to match these calls by, so their waits count as transfer: {}.",
                some_of(&Vec::from_iter(self.bare_collectives.iter().cloned()))
            ));
        }
        if self.unknown_transfers > 0 {
            warnings.push(format!(
                "The bytes of {} calls are not known, and are not counted.",
                self.unknown_transfers
            ));
        }
        warnings.extend(self.remarks.iter().cloned());
        warnings
    }
}

fn some_of(items: &[String]) -> String {
    match items.split_at_checked(MOST_NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => items.join(", "),
    }
}
