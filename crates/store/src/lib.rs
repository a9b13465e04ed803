//! Experiments on disk.
//!
//! | path | holds | specified in |
//! |---|---|---|
//! | `experiment.json` | the format's version, and which launch owns the folder | [`folder`] |
//! | `nodes/HOST-ID.events` | one node's definitions and chunks; only ever appended to | [`record`], [`definition`], [`chunk`] |
//! | `nodes/HOST-ID.totals` | that node's tallies, once it has stopped keeping events | [`totals`] |
//! | `symbols/BUILD-ID` | the names of the addresses that were seen in one binary | `symbols` |
//! | `running/HOST-ID` | an empty file, while that node is recording | [`folder`] |
//! | `closed.json` | the nodes' files, listed by the last node to finish | [`folder`] |
//!
//! Each file has one writer, and none is locked. Numbers in a node's files are that node's own.

pub mod chunk;
pub mod definition;
pub mod folder;
pub mod log;
mod read;
pub mod record;
mod symbols;
pub mod totals;

pub use read::{Experiment, OpenError};

/// Raised when a release can write something that an earlier one would misread.
pub const VERSION: u16 = 1;
