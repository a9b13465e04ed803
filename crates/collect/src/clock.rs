//! Turns ticks into the stamps that are stored.

use parlens_channel::clock::{Clock, nanoseconds};
use parlens_store::definition::{ClockReading, Stamp};
use rustix::time::ClockId;
use std::time::Duration;

/// Enough for a rate good to 0.01%; a reader corrects the rest from the stored readings.
const CALIBRATION: Duration = Duration::from_millis(1);

/// Makes hosts' clocks wrong, to test their alignment: `HOST=MILLISECONDS,PPM` for each, with spaces between.
const SKEW_VARIABLE: &str = "PARLENS_CLOCK_SKEW";

/// How wrong this node's clocks pretend to be. All of them run at the same wrong rate, as they do
/// with a bad crystal, so that no reading gives it away.
#[derive(Clone, Copy, Default)]
struct Skew {
    offset_ns: i64,
    drift: f64,
}

impl Skew {
    fn from_environment() -> Option<Self> {
        let (hosts, system) = (std::env::var(SKEW_VARIABLE).ok()?, rustix::system::uname());
        let own = format!("{}=", system.nodename().to_string_lossy());
        let (offset, drift) =
            hosts.split(' ').find_map(|it| it.strip_prefix(&own))?.split_once(',')?;
        let (milliseconds, ppm): (f64, f64) = (offset.parse().ok()?, drift.parse().ok()?);
        Some(Self { offset_ns: (milliseconds * 1e6) as i64, drift: ppm / 1e6 })
    }

    fn stretch(self, time: u64) -> u64 {
        time.wrapping_add_signed((time as f64 * self.drift) as i64)
    }
}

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
    skew: Skew,
    /// `CLOCK_MONOTONIC` when the time of day had just its offset, and no drift yet.
    started_ns: u64,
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
        let skew = Skew::from_environment().unwrap_or_default();
        Self { counter, usual, skew, started_ns: end.1, read_ns }
    }

    pub fn scale(&self, clock: Clock) -> Scale {
        let right =
            if clock == Clock::Counter { self.counter } else { Scale::of(1, Stamp::NANOSECONDS) };
        Scale(self.skew.stretch(right.0))
    }

    /// The counter reads as zero where it is not in use.
    pub fn reading(&self) -> ClockReading {
        let (ticks, monotonic_ns) = counter_and_monotonic();
        let ahead =
            |_| nanoseconds(ClockId::Realtime).wrapping_sub(nanoseconds(ClockId::Monotonic));
        // Being interrupted between the two reads can only make the difference smaller.
        let realtime_ns = monotonic_ns.wrapping_add((0..3).map(ahead).max().unwrap_or(0));
        let counter = if self.usual == Clock::Counter {
            self.scale(Clock::Counter).stamp(ticks)
        } else {
            Stamp(0)
        };
        let running_ns = monotonic_ns - self.started_ns;
        let start_of_day =
            realtime_ns.wrapping_sub(running_ns).wrapping_add_signed(self.skew.offset_ns);
        ClockReading {
            counter,
            monotonic_ns: self.skew.stretch(monotonic_ns),
            realtime_ns: start_of_day.wrapping_add(self.skew.stretch(running_ns)),
        }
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
