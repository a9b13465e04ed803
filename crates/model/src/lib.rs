//! What every reader yields and every analysis consumes. Nothing here knows a file format.

mod definitions;
mod events;
pub mod gpu;
mod tally;
mod units;

pub use definitions::{
    Callee, Class, Definitions, Ending, Job, Location, LocationKind, Named, Process, Site, Source,
    Stack, Symbol,
};
pub use events::{Block, Bytes, Event, EventKind, Exit, Fold, Open};
pub use tally::{Gap, Messages, Renumbering, Samples, Tally, TallyNode};
pub use units::{FrameId, LocationId, Nanos, Rank, SiteId, StackId};

use std::ops::Range;

/// A recording whose events can be read in any order, a block at a time, from any thread.
pub trait Trace: Sync {
    fn definitions(&self) -> &Definitions;

    /// The time that each of a location's blocks covers, in order.
    fn blocks(&self, location: LocationId) -> Vec<Range<Nanos>>;

    /// The error says what is damaged; the other blocks can still be read.
    fn read_block(
        &self,
        location: LocationId,
        position: usize,
        block: &mut Block,
    ) -> Result<(), String>;

    /// What happened after the last block, if only totals were kept of it.
    fn totals(&self, location: LocationId) -> Option<&Tally>;
}
