//! The part of a trace that the user asked about.

use parlens_model::{Definitions, Nanos, Process, Rank};
use std::ops::{Range, RangeInclusive};

#[derive(Debug, Clone)]
pub struct Selection {
    /// Empty for all.
    pub ranks: Vec<RangeInclusive<Rank>>,
    pub window: Range<Nanos>,
}

impl Selection {
    pub fn processes<'a>(&self, definitions: &'a Definitions) -> Vec<&'a Process> {
        definitions.processes.iter().filter(|process| self.includes(process.rank)).collect()
    }

    pub fn includes(&self, rank: Rank) -> bool {
        self.ranks.is_empty() || self.ranks.iter().any(|range| range.contains(&rank))
    }

    pub fn is_whole_run(&self) -> bool {
        self.window == (Nanos::ZERO..Nanos::MAX)
    }

    /// Whether something that lasts for `span` is at least partly inside the window.
    pub fn touches(&self, span: &Range<Nanos>) -> bool {
        span.start < self.window.end && self.window.start <= span.end
    }

    pub fn covers(&self, span: &Range<Nanos>) -> bool {
        self.window.start <= span.start && span.end <= self.window.end
    }
}
