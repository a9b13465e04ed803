//! Turns a trace into a profile. It streams: memory grows with call paths and ranks, not with events.

mod attribution;
mod efficiency;
mod gpu;
mod profile;
mod selection;
mod tallies;
mod times;
mod totals;
mod tree;
mod unseen;

pub use efficiency::{Activity, Efficiency};
pub use gpu::{Busy, GpuUse};
pub use profile::{Profile, RankSummary, Region};
pub use selection::Selection;
pub use tallies::{LocationTally, ProcessTally};
pub use times::{Stalls, Times};
pub use totals::{Spread, Totals};
pub use tree::{Kind, PathId, Place, Tree};
