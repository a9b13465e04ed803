//! Tallies a process's locations, on all cores.

use crate::Selection;
use crate::gpu::{BusyByDevice, busy_by_device};
use crate::times::Stalls;
use parlens_model::{Block, LocationId, LocationKind, Nanos, Process, Tally, Trace};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Fewer are not worth a tally of their own.
const BLOCKS_PER_TASK: usize = 8;

/// All that a profile needs of one process's events.
#[derive(Serialize, Deserialize)]
pub struct ProcessTally {
    pub locations: Vec<LocationTally>,
    pub(crate) gpus: BusyByDevice,
}

impl ProcessTally {
    pub fn of(trace: &dyn Trace, process: &Process, selection: &Selection) -> Self {
        let threads = process.locations.par_iter().filter(|&&location| is_thread(trace, location));
        let threads = threads.map(|&location| LocationTally::of(trace, location, selection));
        Self::with(trace, process, selection, threads.collect())
    }

    /// For a process whose threads' blocks have been tallied already.
    pub fn with(
        trace: &dyn Trace,
        process: &Process,
        selection: &Selection,
        threads: Vec<LocationTally>,
    ) -> Self {
        let mut threads = threads.into_iter();
        let locations = process.locations.iter().map(|&location| {
            let known = is_thread(trace, location).then(|| threads.next()).flatten();
            let tally = known.unwrap_or_else(|| LocationTally::of(trace, location, selection));
            tally.with_totals(trace.totals(location), selection)
        });
        Self { locations: locations.collect(), gpus: busy_by_device(trace, process, selection) }
    }
}

fn is_thread(trace: &dyn Trace, location: LocationId) -> bool {
    trace.definitions().locations[location.index()].kind == LocationKind::Thread
}

#[derive(Default, Serialize, Deserialize)]
pub struct LocationTally {
    pub tally: Tally,
    /// How many blocks could not be read, by the reason.
    pub damage: BTreeMap<String, usize>,
    pub remarks: BTreeSet<String>,
    /// When events gave way to totals.
    pub totals_from: Option<Nanos>,
    /// Totals cannot be cut, so those that the window cuts are left out.
    pub lacks_totals: bool,
    /// This and the next are known only once waiting is analysed.
    pub stalls: Stalls,
    /// The names of collective calls that have no records to match them by.
    pub bare_collectives: BTreeSet<String>,
}

impl LocationTally {
    fn of(trace: &dyn Trace, location: LocationId, selection: &Selection) -> Self {
        let spans = trace.blocks(location);
        if spans.is_empty() {
            let (mut whole, mut block) = <(Self, Block)>::default();
            let mut reader = trace.read(location, selection.window.clone());
            while let Some(result) = reader.next(&mut block) {
                whole.add(result, &mut block, selection);
            }
            return whole;
        }
        let wanted = spans
            .par_iter()
            .enumerate()
            .with_min_len(BLOCKS_PER_TASK)
            .filter(|(_, span)| selection.touches(span));
        let parts =
            wanted.fold(<(Self, Block)>::default, |(mut part, mut block), (position, _)| {
                part.add(trace.read_block(location, position, &mut block), &mut block, selection);
                (part, block)
            });
        parts.map(|(part, _)| part).reduce_with(Self::joined).unwrap_or_default()
    }

    fn add(&mut self, read: Result<(), String>, block: &mut Block, selection: &Selection) {
        if let Err(reason) = read {
            return *self.damage.entry(reason).or_default() += 1;
        }
        self.remarks.extend(block.remarks.drain(..));
        if selection.touches(&block.span) {
            block.clip(&selection.window);
            self.tally.add(block);
        }
    }

    fn with_totals(mut self, totals: Option<&Tally>, selection: &Selection) -> Self {
        if let Some(totals) = totals {
            let span = totals.begin..totals.end;
            self.totals_from = Some(span.start);
            if selection.covers(&span) {
                self.tally.merge(totals, &());
            } else {
                self.lacks_totals = selection.touches(&span);
            }
        }
        self
    }

    fn joined(mut self, mut other: Self) -> Self {
        self.tally.merge(&other.tally, &());
        self.remarks.append(&mut other.remarks);
        for (reason, blocks) in other.damage {
            *self.damage.entry(reason).or_default() += blocks;
        }
        self
    }
}
