//! What one process and its collector tell each other, apart from events.

use crate::shared::{Shareable, wake};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

pub const MAX_MODULES: usize = 1024;

#[repr(C)]
pub struct ProcessPage {
    /// Changes whenever the collector has work to do.
    pub doorbell: AtomicU32,
    /// A [`Leaving`], or zero while the process runs.
    pub leaving: AtomicU32,
    /// The ticks at which `leaving` was set.
    pub left_at: AtomicU64,
    /// Set by the collector once an exiting process need wait for it no longer.
    pub released: AtomicU32,
    /// [`Flag`]s.
    pub flags: AtomicU32,
    pub parent: AtomicU32,
    /// One more than the rank that a launcher gave this process or an ancestor; else zero.
    pub launched_as: AtomicU32,
    /// Zero until the process knows its place in an MPI job; `rank` and `job` are set first.
    pub world_size: AtomicU32,
    pub rank: AtomicU32,
    pub job: AtomicU64,
    pub mpi_library: Text<128>,
    pub program: Text<256>,
    /// The arguments, each ended by a zero byte.
    pub command: Text<1024>,
    /// A line from the collector, which has no terminal, for the process to print as it exits.
    pub notice: Text<1024>,
    pub modules: [Module; MAX_MODULES],
}

// SAFETY: only atomics.
unsafe impl Shareable for ProcessPage {}

impl ProcessPage {
    pub fn ring_doorbell(&self) {
        self.doorbell.fetch_add(1, Release);
        wake(&self.doorbell);
    }

    pub fn raise(&self, flag: Flag) {
        self.flags.fetch_or(flag as u32, Relaxed);
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.load(Relaxed) & flag as u32 != 0
    }

    pub fn leaving(&self) -> Option<Leaving> {
        let code = self.leaving.load(Acquire);
        [Leaving::Exit, Leaving::Abort, Leaving::Exec].into_iter().find(|&way| way as u32 == code)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leaving {
    Exit = 1,
    /// An exit from inside an MPI call: `MPI_Abort`, or a fatal error.
    Abort,
    Exec,
}

#[derive(Debug, Clone, Copy)]
pub enum Flag {
    /// Ticks come from the cycle counter, and not from `CLOCK_MONOTONIC`.
    CounterClock = 1,
    /// Forked, and still running its parent's program.
    Forked = 2,
    UnknownMpi = 4,
    /// A thread could not be given a buffer.
    ThreadMissed = 8,
    /// Neither perf events nor a CPU timer could be used on some thread.
    NoSampler = 16,
}

/// An executable or shared library. It is filled in before any frame refers to it.
#[repr(C)]
pub struct Module {
    pub build_id: Text<32>,
    pub path: Text<2000>,
}

/// Up to `N` bytes, written by one side and read by the other.
#[repr(C)]
pub struct Text<const N: usize> {
    len: AtomicU32,
    bytes: [AtomicU8; N],
}

impl<const N: usize> Text<N> {
    pub fn set(&self, text: impl IntoIterator<Item = u8>) {
        let len = self.bytes.iter().zip(text).map(|(slot, byte)| slot.store(byte, Relaxed)).count();
        self.len.store(len as u32, Release);
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        self.bytes.iter().take(self.len.load(Acquire) as usize).map(|byte| byte.load(Relaxed))
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.bytes().collect()
    }

    pub fn to_text(&self) -> String {
        String::from_utf8_lossy(&self.to_vec()).into_owned()
    }
}
