//! Puts one thread's records into its ring.

use parlens_channel::clock::{Clock, nanoseconds};
use parlens_channel::notes::Note;
use parlens_channel::page::ProcessPage;
use parlens_channel::ring::{
    Header, MAX_PAYLOAD_BYTES, Ring, SEGMENT_WORDS, SEGMENTS, as_bytes, kind,
};
use parlens_channel::shared::{self, Shared};
use rustix::time::ClockId;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// After [`Writer::has_room`], this much may be written: a site, arguments and a sample of the
/// largest size, and their times.
const ROOM_WORDS: usize = 2048;
/// An interval longer than this (some 50 µs) may hide time off the CPU, so the CPU clock is read
/// at its end. That is a system call, which is why shorter intervals go without.
const LONG_TICKS: u64 = 1 << 17;
const WAIT_STEP: Duration = Duration::from_millis(10);
/// Counted in steps and not by the clock, so that suspending the whole job costs no events.
const MOST_WAIT_STEPS: u32 = 100;

pub struct Writer {
    cursor: *mut u64,
    limit: *mut u64,
    last_ticks: u64,
    clock: Clock,
    /// While the collector makes no room, records go here and are only counted.
    discard: Option<*mut u64>,
    segments_filled: u32,
    ring: Shared<Ring>,
    page: &'static ProcessPage,
}

pub enum Room {
    Ready,
    /// Records were lost, so the collector must be told again what is open.
    AfterLoss,
}

impl Writer {
    pub fn new(ring: Shared<Ring>, page: &'static ProcessPage, clock: Clock) -> Self {
        let (none, last_ticks) = (std::ptr::null_mut(), clock.ticks());
        let mut writer = Self {
            cursor: none,
            limit: none,
            last_ticks,
            clock,
            discard: None,
            segments_filled: 0,
            ring,
            page,
        };
        writer.start_segment();
        writer.ring.base.store(writer.cursor as u64, Relaxed);
        writer.ring.started_at.store(last_ticks, Relaxed);
        writer
    }

    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        self.clock.ticks()
    }

    /// Reads the clock, and returns the delta for the record that is to follow.
    #[inline(always)]
    pub fn stamp(&mut self) -> u64 {
        self.stamp_or(|writer, now| writer.write_time(kind::TIME, now))
    }

    /// Like `stamp`, but reads the CPU clock first. The kernel likes to preempt a thread there, and
    /// that time must not go to the call which is about to begin.
    #[inline(always)]
    pub fn stamp_entry(&mut self) -> u64 {
        #[cold]
        #[inline(never)]
        fn slowly(writer: &mut Writer, _: u64) {
            let cpu_time = nanoseconds(ClockId::ThreadCPUTime);
            writer.last_ticks = writer.ticks().max(writer.last_ticks);
            writer.write(kind::TIME, 0, &[writer.last_ticks, cpu_time]);
        }
        self.stamp_or(slowly)
    }

    #[inline(always)]
    fn stamp_or(&mut self, after_long_interval: impl FnOnce(&mut Self, u64)) -> u64 {
        let now = self.ticks();
        let delta = now.wrapping_sub(self.last_ticks);
        if delta > LONG_TICKS {
            after_long_interval(self, now);
            return 0;
        }
        self.last_ticks = now;
        delta
    }

    #[cold]
    #[inline(never)]
    pub fn write_time(&mut self, kind: u8, now: u64) {
        self.last_ticks = now.max(self.last_ticks);
        self.write(kind, 0, &[self.last_ticks, nanoseconds(ClockId::ThreadCPUTime)]);
    }

    #[inline(always)]
    pub fn event(&mut self, action: u32, delta: u64) {
        self.record(kind::EVENT, action, delta, &[]);
    }

    /// A payload that is too long is cut.
    #[inline(always)]
    pub fn record(&mut self, kind: u8, action: u32, value: u64, payload: &[u8]) {
        let len = payload.len().min(MAX_PAYLOAD_BYTES);
        // SAFETY: the cursor is inside a segment, with `ROOM_WORDS` to spare.
        unsafe {
            *self.cursor = Header::new(kind, action, len, value).0;
            self.cursor.add(1).cast::<u8>().copy_from_nonoverlapping(payload.as_ptr(), len);
            self.cursor = self.cursor.add(1 + len.div_ceil(8));
        }
        if self.discard.is_none() {
            self.ring.head.store(self.cursor as u64, Release);
        }
    }

    pub fn write(&mut self, kind: u8, action: u32, payload: &[u64]) {
        self.record(kind, action, 0, as_bytes(payload));
    }

    /// Makes `action` stand for `plain` with these arguments.
    pub fn define(&mut self, action: u32, plain: u32, arguments: &[u8]) {
        self.record_in_parts(kind::ARGUMENTS, action, plain.into(), arguments);
    }

    pub fn note(&mut self, note: &Note, scratch: &mut Vec<u8>) {
        note.encode(scratch);
        self.record_in_parts(kind::NOTE, 0, 0, scratch);
    }

    fn record_in_parts(&mut self, kind: u8, action: u32, value: u64, payload: &[u8]) {
        let (parts, last) = payload.as_chunks::<MAX_PAYLOAD_BYTES>();
        for part in parts {
            self.record(kind::PART, 0, 0, part);
            self.ensure_room();
        }
        self.record(kind, action, value, last);
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.cursor < self.limit
    }

    /// For the middle of an event, where recording cannot resume after a loss.
    pub fn ensure_room(&mut self) {
        match self.discard {
            _ if self.has_room() => {}
            Some(start) => self.count_discarded(start),
            None => self.advance_or_discard(),
        }
    }

    #[cold]
    pub fn make_room(&mut self) -> Room {
        let Some(start) = self.discard else {
            self.advance_or_discard();
            return Room::Ready;
        };
        self.count_discarded(start);
        if !self.next_segment_is_free() {
            return Room::Ready;
        }
        self.discard = None;
        self.advance();
        Room::AfterLoss
    }

    /// Counts what is still waiting to be discarded, before the thread or the process ends.
    pub fn settle_losses(&mut self) {
        if let Some(start) = self.discard {
            self.count_discarded(start);
        }
    }

    /// Adds the ticks since `start` to the recorder's own cost.
    pub fn charge(&self, start: u64) {
        self.ring.overhead.fetch_add(self.ticks().saturating_sub(start), Relaxed);
    }

    fn advance_or_discard(&mut self) {
        self.page.ring_doorbell();
        for _ in 0..MOST_WAIT_STEPS {
            let consumed = self.ring.consumed.0.load(Acquire);
            if self.next_segment_is_free() {
                return self.advance();
            }
            shared::wait(&self.ring.consumed.0, consumed, WAIT_STEP);
        }
        // The collector reads no further than `head`, so the rest of this segment is free to use.
        // One word stays for the marker that leads on from here.
        self.discard = Some(self.cursor);
        self.cursor = self.cursor.wrapping_add(1);
        self.limit = self.cursor.wrapping_add(ROOM_WORDS);
    }

    fn next_segment_is_free(&self) -> bool {
        let waiting = self.segments_filled.wrapping_sub(self.ring.consumed.0.load(Acquire));
        (waiting as usize) < SEGMENTS - 1
    }

    fn advance(&mut self) {
        // SAFETY: `head` is inside a segment, and nothing after it has been published.
        unsafe { *(self.ring.head.load(Relaxed) as *mut u64) = Header::new(kind::NEXT, 0, 0, 0).0 };
        self.segments_filled = self.segments_filled.wrapping_add(1);
        self.start_segment();
    }

    fn start_segment(&mut self) {
        let offset = self.segments_filled as usize % SEGMENTS * SEGMENT_WORDS;
        self.cursor = self.ring.words.get().cast::<u64>().wrapping_add(offset);
        // Room for one more event, and after that for discarding events.
        self.limit = self.cursor.wrapping_add(SEGMENT_WORDS - 3 * ROOM_WORDS);
        self.ring.head.store(self.cursor as u64, Release);
    }

    fn count_discarded(&mut self, start: *mut u64) {
        let (first, mut events) = (start.wrapping_add(1), 0);
        let mut record = first;
        while record < self.cursor {
            // SAFETY: whole records were written from `first` up to the cursor.
            let header = Header(unsafe { *record });
            events += u64::from(header.kind() <= kind::SAMPLE || header.kind() == kind::NOTE);
            record = record.wrapping_add(1 + header.payload_words());
        }
        self.ring.lost.fetch_add(events, Relaxed);
        self.cursor = first;
    }
}
