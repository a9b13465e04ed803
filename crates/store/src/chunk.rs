//! Some of one thread's events, decodable with nothing but the node's definitions.
//!
//! A chunk's header gives its thread, beginning and end. Its body is the depth of its opening
//! stack, and then four columns, each a length and a zstd frame. All integers are LEB128, and all
//! times are [`Stamp`]s.
//!
//! | column | holds |
//! |---|---|
//! | tokens | one for each entry of the opening stack, outermost first, then one for each event |
//! | times | for each event, the time since the one before, or since the beginning |
//! | arguments | byte strings, each after its length, as `parlens_mpi::arguments` specifies them |
//! | details | integers |
//!
//! | token | event | arguments | details |
//! |---|---|---|---|
//! | 0 | leave | | |
//! | 1 | leave | outputs | |
//! | 2 | leave a failed poll or a clock read | | |
//! | 3 | close what was never left | | |
//! | 4 | sample | | stack; weight in µs |
//! | 5 | time off the CPU since the event before | | its length |
//! | 6 | a run of folded calls begins | each fold's inputs | how many folds; for each its site, calls, first entry since the run began, time from then to its last exit, and time inside |
//! | 8 + 2 × site | enter | | |
//! | 9 + 2 × site | enter | inputs | |

mod decode;
mod encode;

pub use decode::{Decoder, Meaning};
pub use encode::{Builder, Compressor, FoldEntry};

use crate::definition::Stamp;

mod token {
    pub const LEAVE: u64 = 0;
    pub const LEAVE_WITH_OUTPUTS: u64 = 1;
    pub const LEAVE_IDLE: u64 = 2;
    pub const ABANDON: u64 = 3;
    pub const SAMPLE: u64 = 4;
    pub const OFF_CPU: u64 = 5;
    pub const FOLDED: u64 = 6;
    pub const ENTER: u64 = 8;
}

/// A chunk before compression.
#[derive(Default)]
pub struct Columns {
    pub begin: Stamp,
    pub end: Stamp,
    depth: u64,
    tokens: Vec<u8>,
    times: Vec<u8>,
    arguments: Vec<u8>,
    details: Vec<u8>,
}

#[cfg(test)]
mod tests;
