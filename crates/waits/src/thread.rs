//! What is kept of each thread and process once its events have been read.

use crate::WaitKind;
use crate::step::Activity;
use crate::tape::Tape;
use parlens_analysis::PathId;
use parlens_model::{Communicator, Tally};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub struct Thread<'a> {
    pub tape: Tape<'a>,

    pub outline: Outline,
    /// Of the whole run. Its nodes number the activities.
    pub tally: Tally,
    /// By activity, the path whose own time it is.
    pub paths: Vec<PathId>,
    /// By node, how many ends of small messages and of others its calls have handled.
    pub message_ends: Vec<[u64; 2]>,
    /// For each activity that has samples, the share of each function in it.
    pub shares: FxHashMap<Activity, Vec<(PathId, f64)>>,
    /// By activity, without waiting. Matching fills it in.
    pub spent: Vec<Spent>,
    pub waits: FxHashMap<(Activity, WaitKind), u64>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    pub time: u64,
    pub pieces: u64,
}

/// What every shard knows of every thread.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Outline {
    pub begin: u64,
    pub end: u64,
    /// When it entered `MPI_Init`, and when it left.
    pub init: Option<[u64; 2]>,
    /// When it entered `MPI_Finalize`.
    pub finalize: Option<u64>,
    /// It has been in a team that another thread started.
    pub is_worker: bool,
    /// Its dealings with other threads were recorded.
    pub meets_threads: bool,
}

impl Outline {
    pub fn retime(&mut self, moved: impl Fn(u64) -> u64) {
        (self.begin, self.end) = (moved(self.begin), moved(self.end));
        (self.init, self.finalize) =
            (self.init.map(|init| init.map(&moved)), self.finalize.map(&moved));
    }
}

/// A communicator, window or team that a process or one of its threads belongs to.
#[derive(Debug, Clone, Copy)]
pub struct Scope {
    pub communicator: Communicator,
    /// How many it has started.
    pub collectives: u32,
}

/// A key for a group that is no communicator.
pub fn key_of(owner: u32, number: u64) -> u64 {
    let mix = |bits: u64| (bits ^ (bits >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(mix(u64::from(owner) + 1) ^ number)) | 1 << 63
}
