//! From a location's ticks to nanoseconds since the trace began.
//!
//! The offset to the global clock is linear between each two measurements, and goes on so beyond
//! the first and the last. One measurement alone is ignored, as the C library ignores it.

use crate::format::local::ClockOffset;

#[derive(Clone, Copy)]
pub struct GlobalClock {
    /// The tick that is time zero.
    pub origin: u64,
    pub nanoseconds_per_tick: f64,
}

#[derive(Clone, Copy)]
struct Line {
    tick: u64,
    nanoseconds: f64,
    slope: f64,
    /// The last tick that it holds for.
    until: u64,
}

pub struct Clock {
    line: Line,
    /// Those still to come, the last first.
    later: Vec<Line>,
}

impl Clock {
    pub fn new(global: GlobalClock, offsets: &[ClockOffset]) -> Self {
        let rate = global.nanoseconds_per_tick;
        let pairs = offsets.iter().zip(offsets.iter().skip(1));
        let lines = pairs.filter(|(from, to)| from.time.0 < to.time.0).map(|(from, to)| {
            let since_origin =
                i128::from(from.time.0) + i128::from(from.offset) - i128::from(global.origin);
            let drift =
                to.offset.wrapping_sub(from.offset) as f64 / (to.time.0 - from.time.0) as f64;
            Line {
                tick: from.time.0,
                nanoseconds: since_origin as f64 * rate,
                slope: (1.0 + drift) * rate,
                until: to.time.0,
            }
        });
        let mut later: Vec<Line> = lines.rev().collect();
        if let Some(last) = later.first_mut() {
            last.until = u64::MAX;
        }
        let plain = Line { tick: global.origin, nanoseconds: 0.0, slope: rate, until: u64::MAX };
        Self { line: later.pop().unwrap_or(plain), later }
    }

    /// Ticks must not decrease. The result is negative before the origin.
    #[inline(always)]
    pub fn nanoseconds(&mut self, tick: u64) -> i64 {
        while tick > self.line.until
            && let Some(line) = self.later.pop()
        {
            self.line = line;
        }
        let since = tick.wrapping_sub(self.line.tick) as i64;
        (since as f64 * self.line.slope + self.line.nanoseconds) as i64
    }
}
