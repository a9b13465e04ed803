//! Tallies a location's blocks, on all cores.

use crate::Selection;
use parlens_model::{Block, LocationId, Nanos, Tally, Trace};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// Fewer are not worth a tally of their own.
const BLOCKS_PER_TASK: usize = 8;

#[derive(Default)]
pub struct LocationTally {
    pub tally: Tally,
    /// How many blocks could not be read, by the reason.
    pub damage: BTreeMap<String, usize>,
    /// When events gave way to totals.
    pub totals_from: Option<Nanos>,
    /// Totals cannot be cut, so those that the window cuts are left out.
    pub lacks_totals: bool,
}

impl LocationTally {
    pub fn of(trace: &dyn Trace, location: LocationId, selection: &Selection) -> Self {
        let spans = trace.blocks(location);
        let wanted = spans
            .par_iter()
            .enumerate()
            .with_min_len(BLOCKS_PER_TASK)
            .filter(|(_, span)| selection.touches(span));
        let parts =
            wanted.fold(<(Self, Block)>::default, |(mut part, mut block), (position, _)| {
                match trace.read_block(location, position, &mut block) {
                    Ok(()) => {
                        block.clip(&selection.window);
                        part.tally.add(&block);
                    }
                    Err(reason) => *part.damage.entry(reason).or_default() += 1,
                }
                (part, block)
            });
        let mut whole = parts.map(|(part, _)| part).reduce_with(Self::joined).unwrap_or_default();
        if let Some(totals) = trace.totals(location) {
            let span = totals.begin..totals.end;
            whole.totals_from = Some(span.start);
            if selection.covers(&span) {
                whole.tally.merge(totals, &());
            } else {
                whole.lacks_totals = selection.touches(&span);
            }
        }
        whole
    }

    fn joined(mut self, other: Self) -> Self {
        self.tally.merge(&other.tally, &());
        for (reason, blocks) in other.damage {
            *self.damage.entry(reason).or_default() += blocks;
        }
        self
    }
}
