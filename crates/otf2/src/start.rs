//! How a location's events begin: when, and with which command line.

use crate::catalog::Labels;
use crate::clock::{Clock, GlobalClock};
use crate::file::Visitor;
use crate::format::Record;
use crate::format::chunks::{self, TIMESTAMP};
use crate::format::events::{self, Attributes, ProgramBegin};
use crate::format::fields::{Cursor, Full};
use crate::format::references::{Kind, LocationRef, StringRef};
use crate::layout::Layout;
use crate::local::Local;

const PIECE_BYTES: u64 = 512;

pub struct Start {
    /// On the global clock.
    pub tick: u64,
    /// Empty before version 2.1.
    pub command: Vec<String>,
}

#[derive(Default)]
struct FirstEvent {
    tick: Option<u64>,
    command: Option<Vec<StringRef>>,
}

impl Visitor for FirstEvent {
    fn item(&mut self, id: u8, cursor: &mut Cursor) -> Option<()> {
        if id == TIMESTAMP {
            self.tick = Some(cursor.read::<Full>()?.0);
            return Some(());
        }
        let body = chunks::take_body(cursor, events::is_bare(id))?;
        match id {
            Attributes::ID => {}
            ProgramBegin::ID => {
                let ProgramBegin { program, arguments } = Record::read(body)?;
                self.command = Some([program].into_iter().chain(arguments.0).collect());
            }
            _ => self.command = Some(Vec::new()),
        }
        Some(())
    }

    fn is_full(&self) -> bool {
        self.command.is_some()
    }
}

impl Start {
    pub fn read(layout: &Layout, labels: &Labels, location: LocationRef) -> Option<Self> {
        let mut first = FirstEvent::default();
        layout.events(location, PIECE_BYTES).1.visit(&mut first);
        let (tick, (local, _)) = (first.tick?, Local::read(layout.local_definitions(location).1));
        let in_ticks = GlobalClock { origin: tick, nanoseconds_per_tick: 1.0 };
        let text = |word: StringRef| labels.name(Kind::String, local.global(Kind::String, word.0));
        Some(Self {
            tick: tick
                .saturating_add_signed(Clock::new(in_ticks, &local.offsets).nanoseconds(tick)),
            command: first.command?.into_iter().filter_map(text).collect(),
        })
    }
}
