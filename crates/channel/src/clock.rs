//! The clock that stamps events.

use rustix::fs::{Mode, OFlags};
use rustix::time::{ClockId, clock_gettime};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// The processor's cycle counter, which the collector calibrates.
    Counter,
    /// `CLOCK_MONOTONIC` in nanoseconds: slower to read, but right everywhere.
    Monotonic,
}

impl Clock {
    /// The counter is used only where the kernel trusts it too: it has then checked that the
    /// counter runs at one rate and agrees between cores.
    pub fn best() -> Self {
        let path = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let mut name = [0; 32];
        let len = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
            .and_then(|file| rustix::io::read(file, &mut name));
        if len.is_ok_and(|len| &name[..len] == b"tsc\n") { Self::Counter } else { Self::Monotonic }
    }

    #[inline(always)]
    pub fn ticks(self) -> u64 {
        match self {
            // SAFETY: every x86-64 processor has the instruction.
            Self::Counter => unsafe { std::arch::x86_64::_rdtsc() },
            Self::Monotonic => nanoseconds(ClockId::Monotonic),
        }
    }
}

#[inline(never)]
pub fn nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
