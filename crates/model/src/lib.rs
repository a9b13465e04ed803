//! What every reader yields and every analysis consumes. Nothing here knows a file format.

mod definitions;
mod events;
mod exchange;
pub mod gpu;
mod interactions;
mod tally;
mod units;

pub use definitions::{
    Callee, Class, Definitions, Ending, Job, Location, LocationKind, Named, Process, Site, Source,
    Stack, Symbol,
};
pub use events::{Block, Bytes, Event, EventKind, Exit, Fold, Open};
pub use exchange::{Alone, Exchange};
pub use interactions::{
    Collective, CollectiveKind, Communicator, Epoch, Interaction, Message, Peer, Request, Root,
};
pub use tally::{Gap, Messages, Renumbering, Samples, Tally, TallyNode};
pub use units::{FrameId, LocationId, Nanos, Rank, SiteId, StackId};

use std::ops::Range;

/// A recording whose locations can be read side by side, a block at a time, from any thread.
pub trait Trace: Sync {
    fn definitions(&self) -> &Definitions;

    /// Reads a location's blocks in order. Those wholly outside `window` may be skipped.
    fn read(&self, location: LocationId, window: Range<Nanos>) -> Box<dyn BlockReader + '_> {
        let spans = self.blocks(location).into_iter().enumerate();
        let wanted = spans.filter(|(_, span)| span.start < window.end && window.start <= span.end);
        let positions: Vec<usize> = wanted.map(|(position, _)| position).collect();
        Box::new(ByPosition { trace: self, location, positions: positions.into_iter(), read: 0 })
    }

    /// Like [`Self::read`], with [`EventKind::Note`]s.
    fn read_with_notes(
        &self,
        location: LocationId,
        window: Range<Nanos>,
    ) -> Box<dyn BlockReader + '_> {
        self.read(location, window)
    }

    /// The time that each of a location's blocks covers, in order. A format without an index has
    /// none, and implements [`Self::read`] instead.
    fn blocks(&self, _location: LocationId) -> Vec<Range<Nanos>> {
        Vec::new()
    }

    /// The error says what is damaged; the other blocks can still be read.
    fn read_block(
        &self,
        _location: LocationId,
        _position: usize,
        _block: &mut Block,
    ) -> Result<(), String> {
        Err("This format has no index".into())
    }

    /// What happened after the last block, if only totals were kept of it.
    fn totals(&self, _location: LocationId) -> Option<&Tally> {
        None
    }
}

pub trait BlockReader {
    /// Overwrites `block` with the next one. An error says what is damaged, and reading may go on.
    fn next(&mut self, block: &mut Block) -> Option<Result<(), String>>;

    /// How much of the location has been read, from 0 to 1.
    fn progress(&self) -> f64;
}

struct ByPosition<'a, T: ?Sized> {
    trace: &'a T,
    location: LocationId,
    positions: std::vec::IntoIter<usize>,
    read: usize,
}

impl<T: Trace + ?Sized> BlockReader for ByPosition<'_, T> {
    fn next(&mut self, block: &mut Block) -> Option<Result<(), String>> {
        let position = self.positions.next()?;
        self.read += 1;
        Some(self.trace.read_block(self.location, position, block))
    }

    fn progress(&self) -> f64 {
        self.read as f64 / (self.read + self.positions.len()).max(1) as f64
    }
}
