//! One thread's events, on their way to the collector.
//!
//! The ring is [`SEGMENTS`] segments of 64-bit words. A record is a [`Header`] and the words that
//! it announces, and never crosses a segment's end. The thread publishes `head` after each record,
//! so whatever it has finished is there for the collector however the thread dies.

use crate::shared::Shareable;
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, AtomicU64};

pub const SEGMENTS: usize = 8;
pub const SEGMENT_WORDS: usize = 64 * 1024;
pub const MAX_PAYLOAD_BYTES: usize = (1 << 12) - 1;
/// Deeper stacks lose their outermost frames.
pub const MAX_FRAMES: usize = 500;

#[repr(C, align(4096))]
pub struct Ring {
    /// The address, in the thread's own process, at which the next record will go.
    pub head: AtomicU64,
    /// The address of `words` in the thread's own process.
    pub base: AtomicU64,
    /// The ticks at which the thread started, from which the first delta counts.
    pub started_at: AtomicU64,
    /// The ticks at which the thread ended, or zero.
    pub ended_at: AtomicU64,
    /// Ticks spent in the recorder's slow paths.
    pub overhead: AtomicU64,
    /// Sampling signals handled, whether or not they left a record.
    pub signals: AtomicU64,
    /// Events dropped because the collector did not make room.
    pub lost: AtomicU64,
    /// Nanoseconds of CPU time between samples, or zero if there are none.
    pub sample_period: AtomicU32,
    pub thread_id: AtomicU32,
    /// How many segments the collector has finished with.
    pub consumed: OwnCacheLine<AtomicU32>,
    pub words: UnsafeCell<[u64; SEGMENTS * SEGMENT_WORDS]>,
}

#[repr(align(128))]
pub struct OwnCacheLine<T>(pub T);

// SAFETY: atomics, and plain words behind an `UnsafeCell`.
unsafe impl Shareable for Ring {}

/// An event is an action and a time. Actions are numbers, which a thread defines as it goes.
pub mod action {
    pub const LEAVE: u32 = 0;
    /// Leaves a poll that found nothing, or a clock read.
    pub const LEAVE_IDLE: u32 = 1;
    /// Closes what was never left, as after `longjmp`.
    pub const ABANDON: u32 = 2;
    /// Defined anew for each event that is not worth remembering.
    pub const ONCE: u32 = 3;
    /// Those that enter a site with inputs, or leave with outputs.
    pub const FIRST_REMEMBERED: u32 = 4;
    pub const REMEMBERED: usize = 1024;
    /// Each enters a site, with no inputs.
    pub const FIRST_SITE: u32 = FIRST_REMEMBERED + REMEMBERED as u32;
    pub const END: u32 = 1 << 16;
}

/// The kinds of record.
pub mod kind {
    /// Its value is the ticks since the record before.
    pub const EVENT: u8 = 0;
    /// An `EVENT` that enters a call which may turn out to be idle.
    pub const POLL: u8 = 1;
    /// Payload: the nanoseconds of CPU time that it stands for, then frames, innermost first.
    pub const SAMPLE: u8 = 2;
    /// Defines a site. Payload: a `Callee` code, then frames, innermost first.
    pub const SITE: u8 = 3;
    /// Defines an action as that in its value, with the arguments in its payload.
    pub const ARGUMENTS: u8 = 4;
    /// Payload: leading bytes of the next `ARGUMENTS` or `NOTE`.
    pub const PART: u8 = 5;
    /// Payload: the absolute ticks, then the thread's CPU time in nanoseconds.
    pub const TIME: u8 = 6;
    /// Starts afresh with nothing open, after a fork or a loss. Payload: as for `TIME`.
    pub const RESTART: u8 = 7;
    /// After a `RESTART`: a site is open, without being called again.
    pub const REOPEN: u8 = 8;
    /// The ring goes on at the start of the next segment.
    pub const NEXT: u8 = 9;
    /// Payload: a [`crate::notes::Note`].
    pub const NOTE: u8 = 10;
    /// The innermost call launches GPU work, which will be reported with this record's value.
    pub const LAUNCH: u8 = 11;
}

/// From the lowest bit: kind (4), payload bytes (12), action (16), value (32).
#[derive(Clone, Copy)]
pub struct Header(pub u64);

impl Header {
    #[inline(always)]
    pub const fn new(kind: u8, action: u32, payload_bytes: usize, value: u64) -> Self {
        Self(kind as u64 | (payload_bytes as u64) << 4 | (action as u64) << 16 | value << 32)
    }

    pub const fn kind(self) -> u8 {
        self.0 as u8 & 0xf
    }

    pub const fn payload_bytes(self) -> usize {
        (self.0 >> 4) as usize & MAX_PAYLOAD_BYTES
    }

    pub const fn payload_words(self) -> usize {
        self.payload_bytes().div_ceil(8)
    }

    pub const fn action(self) -> usize {
        (self.0 >> 16) as u16 as usize
    }

    pub const fn value(self) -> u64 {
        self.0 >> 32
    }
}

/// An instruction: a module of the process page, and an address as that module's file has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Frame(pub u64);

impl Frame {
    /// Code that belongs to no file, or the callers that an unwind could not reach.
    pub const UNKNOWN: Self = Self(u64::MAX);

    pub const fn new(module: usize, address: u64) -> Self {
        Self((module as u64) << 48 | address & ((1 << 48) - 1))
    }

    pub const fn module(self) -> usize {
        (self.0 >> 48) as usize
    }

    pub const fn address(self) -> u64 {
        self.0 & ((1 << 48) - 1)
    }
}

#[inline(always)]
pub fn as_bytes(words: &[u64]) -> &[u8] {
    // SAFETY: the same memory, as a type with no alignment and no invalid values.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}
