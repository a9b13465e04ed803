//! How a thread used each slice of the run.

use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const SLICES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Work,
    /// In a threading runtime, or idle.
    Runtime,
    Mpi,
}

/// By slice.
#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    pub work: [u64; SLICES],
    pub in_runtime: [u64; SLICES],
    /// How far it had come on the ideal network as the slice ended.
    pub ideal: [u64; SLICES],
}

impl Usage {
    pub fn start_of(period: &Range<u64>, slice: usize) -> u64 {
        period.start
            + (u128::from(period.end - period.start) * slice as u128 / SLICES as u128) as u64
    }
}

pub struct UsageMeter {
    period: Range<u64>,
    /// The part of it between the process's own start and finish.
    counted: Range<u64>,
    slice: usize,
    slice_end: u64,
    /// By use, in this slice.
    sums: [u64; 3],
    usage: Box<Usage>,
}

impl UsageMeter {
    pub fn new(period: &Range<u64>, counted: Range<u64>) -> Self {
        let (slice_end, (sums, usage)) = (Usage::start_of(period, 1), Default::default());
        Self { period: period.clone(), counted, slice: 0, slice_end, sums, usage }
    }

    /// `ideal` is the time on the ideal network as `during` begins.
    #[inline(always)]
    pub fn pass(&mut self, during: Range<u64>, class: Use, ideal: f64) {
        let (mut start, end) =
            (during.start.max(self.counted.start), during.end.min(self.counted.end));
        while end > self.slice_end {
            let until = self.slice_end.max(start);
            self.sums[class as usize] += until - start;
            let done =
                if class == Use::Work { self.slice_end.saturating_sub(during.start) } else { 0 };
            self.end_slice(if start < self.slice_end { ideal + done as f64 } else { 0.0 });
            start = until;
        }
        self.sums[class as usize] += end.saturating_sub(start);
    }

    pub fn finish(mut self, ideal: f64) -> Usage {
        while self.slice < SLICES {
            self.end_slice(ideal);
        }
        *self.usage
    }

    #[cold]
    fn end_slice(&mut self, ideal: f64) {
        let (usage, slice) = (&mut self.usage, self.slice);
        [usage.work[slice], usage.in_runtime[slice], _] = std::mem::take(&mut self.sums);
        usage.ideal[slice] = (ideal as u64).max(usage.ideal[slice.saturating_sub(1)]);
        self.slice += 1;
        self.slice_end = if self.slice == SLICES {
            u64::MAX
        } else {
            Usage::start_of(&self.period, self.slice + 1)
        };
    }
}
