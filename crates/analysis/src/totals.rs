//! What one path or name adds up to, and how that differs between ranks.

use parlens_model::{Nanos, Rank};

/// A time, over the ranks. A rank that never spent any counts as zero.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spread {
    least: Nanos,
    sum: Nanos,
    pub max: Nanos,
    pub max_rank: Rank,
    ranks: usize,
}

impl Spread {
    fn add(&mut self, rank: Rank, time: Nanos) {
        self.least = if self.ranks == 0 { time } else { self.least.min(time) };
        if time > self.max {
            (self.max, self.max_rank) = (time, rank);
        }
        (self.sum, self.ranks) = (self.sum + time, self.ranks + 1);
    }

    pub fn min(&self, all_ranks: usize) -> Nanos {
        if self.ranks < all_ranks { Nanos::ZERO } else { self.least }
    }

    pub fn mean(&self, all_ranks: usize) -> Nanos {
        Nanos(self.sum.0 / all_ranks.max(1) as u64)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub calls: u64,
    pub bytes: u64,
    pub inclusive: Nanos,
    pub exclusive: Nanos,
    /// The time of the kernels and copies that were launched from inside it.
    pub launched: Nanos,
    pub inclusive_spread: Spread,
    pub exclusive_spread: Spread,
}

impl Totals {
    pub(crate) fn add(&mut self, other: &Self) {
        (self.calls, self.bytes) =
            (self.calls.saturating_add(other.calls), self.bytes.saturating_add(other.bytes));
        self.inclusive += other.inclusive;
        self.exclusive += other.exclusive;
        self.launched += other.launched;
    }

    /// `rank` is `None` for a process that is not compared with the others.
    pub(crate) fn add_process(&mut self, own: &Self, rank: Option<Rank>) {
        self.add(own);
        if let Some(rank) = rank {
            self.inclusive_spread.add(rank, own.inclusive);
            self.exclusive_spread.add(rank, own.exclusive);
        }
    }
}
