//! Turns records into events.

use super::mpi::Views;
use crate::Archive;
use crate::clock::Clock;
use crate::file::Visitor;
use crate::format::Record;
use crate::format::chunks::{self, TIMESTAMP};
use crate::format::events::*;
use crate::format::fields::{Cursor, Full};
use crate::format::references::{ContextRef, Kind, Names, RegionRef};
use crate::local::Local;
use crate::regions::Entry;
use crate::table::Table;
use parlens_model::{
    Block, Bytes, Event, EventKind, Interaction, LocationId, LocationKind, Nanos, Open, Rank,
    StackId,
};
use rustc_hash::FxHashSet;

/// Few enough to stay in the cache until they have been analysed.
const BLOCK_RECORDS: u64 = 4096;
const MOST_REMARKS: usize = 16;
/// No clock steps back this far.
const DAMAGED_STEP: Nanos = Nanos(1_000_000_000);

/// With `NOTES`, each record that is no entry, exit or sample is given as text instead.
pub struct Decoder<'a, const NOTES: bool> {
    pub(super) archive: &'a Archive,
    pub(super) location: LocationId,
    pub(super) rank: Rank,
    pub(super) local: Local,
    regions: &'a Table<Entry>,
    clock: Clock,
    pub(super) time: Nanos,
    /// Where the current block begins: at the first timestamp, or where the one before ended.
    block_start: Option<Nanos>,
    last_sample: Option<Nanos>,
    pub(super) block: Block,
    records: u64,
    block_records: u64,
    /// Of all blocks, with lists of attributes.
    items: u64,
    /// The block has ended at a timestamp that cannot be right.
    pub has_damaged_time: bool,
    pub(super) open: Vec<Entry>,
    pub(super) teams: u32,
    pub(super) views: Views<'a>,
    remarked: FxHashSet<String>,
    remarks: Vec<String>,
}

impl<'a, const NOTES: bool> Decoder<'a, NOTES> {
    pub fn new(archive: &'a Archive, location: LocationId, local: Local) -> Self {
        let regions = match archive.definitions.locations[location.index()].kind {
            LocationKind::Stream { .. } => &archive.regions.on_stream,
            _ => &archive.regions.on_thread,
        };
        Self {
            archive,
            location,
            rank: archive.members[location.index()].rank,
            clock: Clock::new(archive.clock, &local.offsets),
            local,
            regions,
            time: Nanos::ZERO,
            block_start: None,
            last_sample: None,
            block: Block::default(),
            records: 0,
            block_records: 0,
            items: 0,
            has_damaged_time: false,
            open: Vec::new(),
            teams: 0,
            views: Views::default(),
            remarked: FxHashSet::default(),
            remarks: Vec::new(),
        }
    }

    /// Takes over the memory of `block`.
    pub fn begin_block(&mut self, block: &mut Block) {
        std::mem::swap(&mut self.block, block);
        let Block { open, events, folds, transfers, interactions, arguments, .. } = &mut self.block;
        open.clear();
        open.extend(self.open.iter().map(|it| Open { site: it.site, inputs: Bytes::default() }));
        events.clear();
        folds.clear();
        transfers.clear();
        interactions.clear();
        arguments.clear();
        // A deep stack must not be copied more often than events are read.
        (self.records, self.block_records) = (0, BLOCK_RECORDS.max(self.open.len() as u64));
    }

    pub fn end_block(&mut self, block: &mut Block, is_last: bool) {
        if is_last {
            self.remark_on_open_regions();
        }
        std::mem::swap(&mut self.block, block);
        // A location of metrics has records, but spends no time.
        let kind = self.archive.definitions.locations[self.location.index()].kind;
        let start = self.block_start.unwrap_or(self.time);
        // Only in a damaged file do events come before the first timestamp.
        let start = block.events.first().map_or(start, |first| first.time.min(start));
        let is_idle = kind == LocationKind::Ranges && block.events.is_empty();
        block.span = start..if is_idle { start } else { self.time };
        self.block_start = self.block_start.and(Some(self.time));
        block.records = Some(self.records);
        block.remarks = std::mem::take(&mut self.remarks);
    }

    #[cold]
    pub fn remark(&mut self, remark: String) {
        if self.has_room_for_remarks() && self.remarked.insert(remark.clone()) {
            self.remarks.push(remark);
        }
    }

    pub(super) fn has_room_for_remarks(&self) -> bool {
        self.remarked.len() < MOST_REMARKS
    }

    #[inline(always)]
    pub(super) fn push(&mut self, kind: EventKind) {
        self.block.events.push(Event { time: self.time, kind });
    }

    #[inline(always)]
    pub(super) fn interact(&mut self, interaction: Interaction) {
        self.push(EventKind::Interaction(self.block.interactions.len() as u32));
        self.block.interactions.push(interaction);
    }

    #[inline(always)]
    fn set_time(&mut self, tick: u64) {
        let nanoseconds = self.clock.nanoseconds(tick);
        if nanoseconds >= self.time.0 as i64 && self.block_start.is_some() {
            self.time = Nanos(nanoseconds as u64);
        } else {
            self.set_first_or_earlier_time(nanoseconds);
        }
    }

    #[cold]
    fn set_first_or_earlier_time(&mut self, nanoseconds: i64) {
        const ROUNDING: i64 = 1000;
        let time = Nanos(nanoseconds.max(0) as u64);
        if self.time - time > DAMAGED_STEP {
            (self.has_damaged_time, self.block_records) = (true, 0);
            self.undo_leap(time);
        } else if nanoseconds < self.time.0 as i64 - ROUNDING {
            self.remark("Some events are out of order, and were moved later.".into());
        }
        self.time = self.time.max(time);
        self.block_start.get_or_insert(self.time);
    }

    /// If it was the last timestamp that leapt ahead of `time`, its events are moved back.
    fn undo_leap(&mut self, time: Nanos) {
        let first = self.block.events.partition_point(|event| event.time < self.time);
        let (earlier, leapt) = self.block.events.split_at_mut(first);
        if earlier.last().map(|it| it.time).max(self.block_start).is_some_and(|it| it <= time) {
            leapt.iter_mut().for_each(|event| event.time = time);
            (self.time, self.last_sample) = (time, self.last_sample.min(Some(time)));
        }
    }

    #[inline(always)]
    fn region(&mut self, region: RegionRef) -> Entry {
        match self.regions.get(self.local.global(Kind::Region, region.0)) {
            Some(&entry) => entry,
            None => self.undefined(),
        }
    }

    fn context(&mut self, context: ContextRef) -> (Entry, StackId) {
        let number = self.local.global(Kind::Context, context.0);
        self.archive.regions.contexts.get(number).copied().unwrap_or_else(|| self.undefined())
    }

    #[cold]
    fn undefined<T: Default>(&mut self) -> T {
        self.remark("Some regions are not defined, and are shown as [unknown].".into());
        T::default()
    }

    /// A sample that a counter triggered stands for the time since the one before.
    fn sample(&mut self, sample: CallingContextSample) {
        let (_, stack) = self.context(sample.context);
        let previous = self.last_sample.replace(self.time).or(self.block_start);
        let interrupt = self.local.global(Kind::Interrupt, sample.interrupt.0);
        let period = self.archive.regions.periods.get(interrupt).copied();
        let weight = period.unwrap_or(self.time - previous.unwrap_or(self.time));
        self.push(EventKind::Sample { stack, weight });
    }

    fn note(&mut self, id: u8, body: Cursor) {
        let text = describe(id, body, self).unwrap_or_else(|| format!("Unknown id={id}"));
        let bytes = Bytes { start: self.block.arguments.len() as u32, len: text.len() as u32 };
        self.block.arguments.extend(text.bytes());
        self.push(EventKind::Note(bytes));
    }

    #[inline(always)]
    fn other_record(&mut self, id: u8, body: Cursor) -> Option<()> {
        match id {
            CallingContextEnter::ID => {
                let (entry, _) = self.context(CallingContextEnter::read(body)?.context);
                self.enter(entry);
            }
            CallingContextLeave::ID => {
                let (entry, _) = self.context(CallingContextLeave::read(body)?.context);
                self.leave(entry);
            }
            CallingContextSample::ID => self.sample(Record::read(body)?),
            _ if NOTES => self.note(id, body),
            MpiSend::ID..=MpiCollectiveEnd::ID => self.message_or_collective(id, body)?,
            NonBlockingCollectiveRequest::ID | NonBlockingCollectiveComplete::ID => {
                self.nonblocking_collective(id, body)?
            }
            RmaCollectiveEnd::ID..=RmaAtomic::ID => self.one_sided(id, body)?,
            OmpFork::ID..=OmpTaskComplete::ID | ThreadFork::ID..=ThreadEnd::ID => {
                self.threading(id, body)?
            }
            BufferFlush::ID => self.remark(
                "The tracer stopped to write its buffer, which may have made others wait.".into(),
            ),
            MeasurementOnOff::ID => {
                self.remark("Recording was switched off for a while, so events are lacking.".into())
            }
            _ => {}
        }
        Some(())
    }
}

impl<const NOTES: bool> Visitor for Decoder<'_, NOTES> {
    #[inline(always)]
    fn item(&mut self, mut id: u8, cursor: &mut Cursor) -> Option<()> {
        // Taking a timestamp again does no harm, so it and its event are one item.
        if id == TIMESTAMP {
            self.set_time(cursor.read::<Full>()?.0);
            match cursor.bytes.get(cursor.position) {
                Some(&next) if next > TIMESTAMP => {
                    (id, cursor.position) = (next, cursor.position + 1)
                }
                _ => return Some(()),
            }
        }
        match id {
            Enter::ID => {
                let entry = self.region(cursor.read()?);
                self.enter(entry);
            }
            Leave::ID => {
                let entry = self.region(cursor.read()?);
                self.leave(entry);
            }
            _ => self.other_record(id, chunks::take_body(cursor, is_bare(id))?)?,
        }
        self.records += u64::from(id != Attributes::ID);
        self.items += 1;
        Some(())
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.records >= self.block_records
    }

    fn events(&self) -> Option<u64> {
        Some(self.items)
    }
}

impl<const NOTES: bool> Names for Decoder<'_, NOTES> {
    fn name(&self, kind: Kind, number: u64) -> String {
        let number = self.local.global(kind, number);
        let name = self.archive.labels.name(kind, number);
        name.map_or(format!("#{number}"), |name| format!("{name:?}"))
    }
}
