//! Turns ticks into the stamps that are stored.

use parlens_channel::clock::{Clock, nanoseconds};
use parlens_store::definition::{ClockReading, Stamp};
use rustix::time::ClockId;
use std::time::Duration;

/// Enough for a rate good to 0.01%; a reader corrects the rest from the stored readings.
const CALIBRATION: Duration = Duration::from_millis(1);

/// Stamps per tick, with 64 bits after the point.
#[derive(Clone, Copy)]
pub struct Scale(u64);

impl Scale {
    fn of(stamps: u64, ticks: u64) -> Self {
        Self(
            (u128::from(stamps) << 64)
                .div_ceil(u128::from(ticks.max(1)))
                .try_into()
                .unwrap_or(u64::MAX),
        )
    }

    #[inline(always)]
    pub fn stamp(self, ticks: u64) -> Stamp {
        Stamp(((u128::from(ticks) * u128::from(self.0)) >> 64) as u64)
    }
}

pub struct NodeClock {
    counter: Scale,
    /// The clock that this node's processes will choose.
    usual: Clock,
    /// How long it takes to read.
    pub read_ns: f64,
}

impl NodeClock {
    pub fn calibrate(usual: Clock) -> Self {
        const READS: u32 = 200;
        let start = counter_and_monotonic();
        let time_reads = |_| {
            let before = nanoseconds(ClockId::Monotonic);
            for _ in 0..READS {
                std::hint::black_box(usual.ticks());
            }
            nanoseconds(ClockId::Monotonic) - before
        };
        let read_ns = (0..5).map(time_reads).min().unwrap_or(0) as f64 / f64::from(READS);
        std::thread::sleep(CALIBRATION);
        let end = counter_and_monotonic();
        let counter = Scale::of(
            end.1 - start.1,
            end.0.saturating_sub(start.0).saturating_mul(Stamp::NANOSECONDS),
        );
        Self { counter, usual, read_ns }
    }

    pub fn scale(&self, clock: Clock) -> Scale {
        if clock == Clock::Counter { self.counter } else { Scale::of(1, Stamp::NANOSECONDS) }
    }

    /// The counter reads as zero where it is not in use.
    pub fn reading(&self) -> ClockReading {
        let (ticks, monotonic_ns) = counter_and_monotonic();
        let ahead =
            |_| nanoseconds(ClockId::Realtime).wrapping_sub(nanoseconds(ClockId::Monotonic));
        // Being interrupted between the two reads can only make the difference smaller.
        let realtime_ns = monotonic_ns.wrapping_add((0..3).map(ahead).max().unwrap_or(0));
        let counter =
            if self.usual == Clock::Counter { self.counter.stamp(ticks) } else { Stamp(0) };
        ClockReading { counter, monotonic_ns, realtime_ns }
    }
}

/// The closest of a few tries at reading both at once.
fn counter_and_monotonic() -> (u64, u64) {
    let attempt = |_| {
        let (before, monotonic) = (Clock::Counter.ticks(), nanoseconds(ClockId::Monotonic));
        let width = Clock::Counter.ticks().wrapping_sub(before);
        (width, (before + width / 2, monotonic))
    };
    (0..5).map(attempt).min().unwrap_or_default().1
}
