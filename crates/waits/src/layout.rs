//! Numbers the threads, and divides the recorded processes among those that analyse them.
//!
//! Each analysing process is a *shard*, and holds a range of the recorded ones. A shard's range is
//! cut into *crews*, which its cores work on side by side.

use crate::step::NONE;
use parlens_analysis::Selection;
use parlens_model::{Definitions, Exchange, LocationId, LocationKind, Process, Rank};
use std::ops::Range;

const MAX_CREWS_PER_SHARD: usize = 16;

pub struct Layout<'a> {
    pub processes: &'a [Process],
    /// By process, and then the number of threads.
    first_threads: Vec<u32>,
    /// By thread.
    owners: Vec<u32>,
    pub locations: Vec<LocationId>,
    /// By process.
    crews: Vec<u32>,
    pub is_selected: Vec<bool>,
    pub crews_per_shard: usize,
    pub shards: usize,
    pub shard: usize,
    pub has_mpi: bool,
}

impl<'a> Layout<'a> {
    pub fn new(
        definitions: &'a Definitions,
        selection: &Selection,
        exchange: &dyn Exchange,
    ) -> Self {
        let (processes, shards) = (&definitions.processes[..], exchange.count());
        let (mut first_threads, mut owners, mut locations) = (vec![0], Vec::new(), Vec::new());
        for (position, process) in (0..).zip(processes) {
            let is_thread =
                |id: &&LocationId| definitions.locations[id.index()].kind == LocationKind::Thread;
            locations.extend(process.locations.iter().filter(is_thread));
            owners.resize(locations.len(), position);
            first_threads.push(locations.len() as u32);
        }
        let crews_per_shard = processes.len().div_ceil(shards).clamp(1, MAX_CREWS_PER_SHARD);
        let crew = |position| (position * shards * crews_per_shard / processes.len()) as u32;
        Self {
            processes,
            first_threads,
            owners,
            locations,
            crews: (0..processes.len()).map(crew).collect(),
            is_selected: processes.iter().map(|process| selection.includes(process.rank)).collect(),
            crews_per_shard,
            shards,
            shard: exchange.position(),
            has_mpi: processes.iter().any(|process| process.job.is_some()),
        }
    }

    pub fn threads_of(&self, process: u32) -> Range<u32> {
        self.first_threads[process as usize]..self.first_threads[process as usize + 1]
    }

    #[inline(always)]
    pub fn process_of(&self, thread: u32) -> u32 {
        self.owners[thread as usize]
    }

    /// Whether this is the first thread of an MPI rank, or of any process if there is no MPI.
    pub fn is_main(&self, thread: u32) -> bool {
        let process = self.process_of(thread);
        self.threads_of(process).start == thread && self.is_compared(process)
    }

    pub fn is_compared(&self, process: u32) -> bool {
        self.processes[process as usize].job.is_some() || !self.has_mpi
    }

    /// [`NONE`] if that rank was not recorded.
    #[inline(always)]
    pub fn process_with(&self, rank: u32) -> u32 {
        if self.processes.get(rank as usize).is_some_and(|process| process.rank.0 == rank) {
            return rank;
        }
        let found = self.processes.binary_search_by_key(&rank, |process| process.rank.0);
        found.map_or(NONE, |position| position as u32)
    }

    pub fn processes_with(&self, ranks: Range<u32>) -> Range<u32> {
        let first = |rank| self.processes.partition_point(|process| process.rank.0 < rank) as u32;
        first(ranks.start)..first(ranks.end)
    }

    pub fn rank_of(&self, thread: u32) -> Rank {
        self.processes[self.process_of(thread) as usize].rank
    }

    pub fn crew_count(&self) -> usize {
        self.shards * self.crews_per_shard
    }

    #[inline(always)]
    pub fn crew_of(&self, process: u32) -> usize {
        self.crews[process as usize] as usize
    }

    pub fn own_crews(&self) -> Range<usize> {
        self.shard * self.crews_per_shard..(self.shard + 1) * self.crews_per_shard
    }

    pub fn processes_in(&self, crews: Range<usize>) -> Range<u32> {
        let first = |crew| self.crews.partition_point(|&other| (other as usize) < crew) as u32;
        first(crews.start)..first(crews.end)
    }

    pub fn threads_in(&self, crews: Range<usize>) -> Range<u32> {
        let processes = self.processes_in(crews);
        self.first_threads[processes.start as usize]..self.first_threads[processes.end as usize]
    }

    pub fn shard_of(&self, thread: u32) -> usize {
        self.crew_of(self.process_of(thread)) / self.crews_per_shard
    }
}
