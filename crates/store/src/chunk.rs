//! Some of one thread's events, decodable with nothing but the node's definitions.
//!
//! A chunk's header gives its thread, beginning and end. Its body is the depth of its opening
//! stack, and then four columns, each a length and a zstd frame. All integers are LEB128, and all
//! times are [`Stamp`]s.
//!
//! | column | holds |
//! |---|---|
//! | dictionary | entries: an action, then a length and that many bytes of arguments |
//! | tokens | one for each event |
//! | times | for each event, the time since the one before, or since the beginning |
//! | details | integers |
//!
//! An action is 0 to leave, 1 to leave a failed poll or a clock read, 2 to close what was never left,
//! or 3 + site to enter. Arguments are as [`parlens_model::Bytes`] says. Entries are first used in
//! the order in which they stand, beginning with the opening stack, outermost first.
//!
//! | token | event | details |
//! |---|---|---|
//! | 0 | sample | stack; weight in µs |
//! | 1 | time off the CPU since the event before | its length |
//! | 2 | a run of folded calls begins | how many folds, each of which takes the next entry; for each its calls, first entry since the run began, time from then to its last exit, and time inside |
//! | 3 | the GPU work just entered was launched | by which thread; how long before, in zigzag |
//! | 4 | the next entry | |
//! | 5 + n | entry n again | |

mod compress;
mod decode;
mod encode;

pub use compress::{Compressor, Decompressor};
pub use decode::Meaning;
pub use encode::{Builder, Entry, FoldEntry};

use crate::definition::Stamp;
use parlens_model::{Exit, SiteId};
use parlens_varint::{take, take_bytes};

mod token {
    pub const SAMPLE: u32 = 0;
    pub const OFF_CPU: u32 = 1;
    pub const FOLDED: u32 = 2;
    pub const LAUNCHED: u32 = 3;
    pub const NEXT_ENTRY: u32 = 4;
    pub const FIRST_ENTRY: u32 = 5;
}

/// A chunk before compression.
#[derive(Default)]
pub struct Columns {
    begin: Stamp,
    end: Stamp,
    depth: u64,
    dictionary: Vec<u8>,
    tokens: Vec<u8>,
    times: Vec<u8>,
    details: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    Enter(SiteId),
    Leave(Exit),
}

impl Action {
    fn code(self) -> u64 {
        match self {
            Self::Leave(Exit::Returned) => 0,
            Self::Leave(Exit::Idle) => 1,
            Self::Leave(Exit::Abandoned) => 2,
            Self::Enter(site) => 3 + u64::from(site.0),
        }
    }

    /// Takes an entry off the front of a dictionary.
    fn take<'a>(dictionary: &mut &'a [u8]) -> Option<(Self, &'a [u8])> {
        let action = match take(dictionary)? {
            0 => Self::Leave(Exit::Returned),
            1 => Self::Leave(Exit::Idle),
            2 => Self::Leave(Exit::Abandoned),
            code => Self::Enter(SiteId((code - 3) as u32)),
        };
        Some((action, take_bytes(dictionary)?))
    }
}

#[cfg(test)]
mod tests;
