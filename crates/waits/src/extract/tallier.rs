//! Tallies a thread from the blocks that are read for its steps.
//!
//! A worker's events say nothing of the code that forked its team, and it does nothing between
//! teams. So its blocks are tallied in parts, one for each team, under the sites open at the fork.

use parlens_analysis::{LocationTally, Selection};
use parlens_model::{Block, EventKind, Nanos, Open, Tally};
use std::ops::Range;

pub struct Tallier<'a> {
    selection: &'a Selection,
    pub whole: Tally,
    /// Its tally is of the window, and is empty if that is the whole run.
    pub seen: LocationTally,
    part: Block,
    /// The first event of the part.
    first: usize,
    /// Of the block, until a part has counted them.
    records: Option<u64>,
}

impl<'a> Tallier<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let (whole, seen, part) = Default::default();
        Self { selection, whole, seen, part, first: 0, records: None }
    }

    pub fn begin_block(&mut self, block: &Block) {
        self.seen.remarks.extend(block.remarks.iter().cloned());
        self.records = block.records.map(|records| records + self.records.unwrap_or(0));
    }

    /// The next part begins at event `first`, with `open` entered.
    pub fn begin_part(&mut self, first: usize, time: Nanos, open: impl Iterator<Item = Open>) {
        (self.first, self.part.span.start) = (first, time);
        self.part.open.clear();
        self.part.open.extend(open);
    }

    /// Ends the part before event `end`. One in which the thread `is_idle` is left out.
    pub fn end_part(&mut self, block: &mut Block, end: usize, time: Nanos, is_idle: bool) {
        let events = &block.events[self.first..end];
        if is_idle && !events.iter().any(|event| matches!(event.kind, EventKind::Enter(_))) {
            return;
        }
        let is_all = events.len() == block.events.len() && end == block.events.len();
        self.part.span.end = time;
        self.part.records = self.records.as_mut().map(std::mem::take);
        if self.selection.is_whole_run() && is_all && time == block.span.end {
            self.swap(block, true);
            self.whole.add(&self.part);
            return self.swap(block, true);
        }
        self.part.events.clear();
        self.part.events.extend_from_slice(events);
        self.swap(block, false);
        self.whole.add(&self.part);
        if !self.selection.is_whole_run() && self.selection.touches(&self.part.span) {
            self.add_clipped(&self.selection.window);
        }
        self.swap(block, false);
    }

    /// Counts the records of the last idle parts.
    pub fn finish(&mut self) {
        self.whole.events = self.whole.events.saturating_add(self.records.take().unwrap_or(0));
    }

    fn add_clipped(&mut self, window: &Range<Nanos>) {
        let folds = self.part.folds.clone();
        self.part.clip(window);
        self.seen.tally.add(&self.part);
        self.part.folds = folds;
    }

    fn swap(&mut self, block: &mut Block, with_events: bool) {
        std::mem::swap(&mut self.part.folds, &mut block.folds);
        std::mem::swap(&mut self.part.transfers, &mut block.transfers);
        if with_events {
            std::mem::swap(&mut self.part.events, &mut block.events);
        }
    }
}
