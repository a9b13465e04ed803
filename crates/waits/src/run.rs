//! What all passes know about the run. It is the same on every shard.

use crate::groups::Groups;
use crate::layout::Layout;
use crate::paths::Paths;
use crate::progress::Progress;
use crate::shards::share;
use crate::tape::Spill;
use crate::thread::{Outline, Thread};
use parlens_model::Exchange;
use std::ops::Range;

pub struct Run<'a, 'b> {
    pub layout: &'b Layout<'a>,
    pub groups: Groups,
    pub paths: Paths<'a>,
    /// By thread.
    pub outlines: Vec<Outline>,
    pub progress: Progress<'b>,
    pub spill: &'b Spill,
    /// Matching moves the steps outside it to its edges.
    pub window: Option<[u64; 2]>,
    pub has_clock_per_process: bool,
}

impl Run<'_, '_> {
    /// About this many steps of each thread are worked on at a time.
    pub fn stride(&self) -> usize {
        self.spill.resident_per_tape() / 4
    }

    pub fn own_threads(&self) -> Range<u32> {
        self.layout.threads_in(self.layout.own_crews())
    }

    pub fn outlines_of(&self, process: u32) -> &[Outline] {
        let threads = self.layout.threads_of(process);
        &self.outlines[threads.start as usize..threads.end as usize]
    }

    /// When a process left `MPI_Init`, or failing that began.
    pub fn start_of(&self, process: u32) -> u64 {
        let outlines = self.outlines_of(process);
        let init = outlines.iter().find_map(|outline| outline.init);
        init.map_or(outlines.first().map_or(0, |first| first.begin), |[_, leave]| leave)
    }

    /// The thread that brings a process's work to its end, and when.
    pub fn finish_of(&self, process: u32) -> Option<(u64, u32)> {
        let mut threads = self.outlines_of(process).iter().zip(self.layout.threads_of(process));
        let first = threads.clone().next().map(|(outline, thread)| (outline.end, thread));
        threads.find_map(|(outline, thread)| Some((outline.finalize?, thread))).or(first)
    }

    /// The MPI ranks, or all processes if there are none.
    pub fn compared(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.layout.processes.len() as u32).filter(|&process| self.layout.is_compared(process))
    }

    /// The last of them to finish.
    pub fn finish(&self) -> (u64, u32) {
        self.compared().filter_map(|process| self.finish_of(process)).max().unwrap_or_default()
    }

    /// From the first process's start to the last one's finish.
    pub fn period(&self) -> Range<u64> {
        let end = self.finish().0;
        let started = self
            .compared()
            .filter(|&process| self.finish_of(process).is_some_and(|(end, _)| end > 0));
        started.map(|process| self.start_of(process)).min().unwrap_or(0).min(end)..end
    }

    /// Times that cut the run into stretches with about equally many steps. The last is the end of
    /// time. Each thread's steps count from its `origin`.
    pub fn horizons(
        &self,
        threads: &[Thread],
        origin: impl Fn(u32) -> u64,
        exchange: &dyn Exchange,
    ) -> Vec<u64> {
        let per_stretch =
            (self.outlines.len() * self.stride() / self.spill.steps_per_milestone()).max(1);
        let mut own = Vec::new();
        for (thread, id) in threads.iter().zip(self.own_threads()) {
            let origin = origin(id);
            own.extend(thread.tape.milestones().map(|time| time.saturating_sub(origin)));
        }
        let mut times = share(exchange, own);
        times.sort_unstable();
        let mut horizons: Vec<u64> =
            times.into_iter().skip(per_stretch).step_by(per_stretch).collect();
        horizons.push(u64::MAX);
        horizons.dedup();
        horizons
    }
}
