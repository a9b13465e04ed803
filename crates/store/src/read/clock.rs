//! From a node's own clock to the experiment's.
//!
//! The rate comes from the node's first and last readings of `CLOCK_MONOTONIC`, and the offset from
//! its first reading of the time of day. So nodes agree only as well as their system clocks do.

use super::nominal;
use crate::definition::ClockReading;
use parlens_model::Nanos;

const FRACTION_BITS: u32 = 40;
/// Over a shorter time than this, two readings say less than the collector's own calibration.
const SHORTEST_BASELINE_NS: u64 = 10_000_000;

#[derive(Clone, Copy)]
pub struct ClockMap {
    rate: u64,
    offset: i64,
}

impl ClockMap {
    pub fn new(readings: Option<(ClockReading, ClockReading)>, uses_counter: bool) -> Self {
        let mut map = Self { rate: 1 << FRACTION_BITS, offset: 0 };
        let Some((first, last)) = readings else { return map };
        let own = |reading: ClockReading| {
            if uses_counter { nominal(reading.counter) } else { Nanos(reading.monotonic_ns) }
        };
        let baseline = own(last) - own(first);
        if baseline.0 >= SHORTEST_BASELINE_NS {
            map.rate = Nanos(map.rate)
                .share(Nanos(last.monotonic_ns) - Nanos(first.monotonic_ns), baseline)
                .0;
        }
        map.offset = first.realtime_ns.wrapping_sub(map.duration(own(first)).0) as i64;
        map
    }

    /// The same clock, with `origin` as its zero.
    pub fn since(self, origin: Nanos) -> Self {
        Self { offset: self.offset.wrapping_sub_unsigned(origin.0), ..self }
    }

    #[inline(always)]
    pub fn duration(&self, nominal: Nanos) -> Nanos {
        Nanos(((u128::from(nominal.0) * u128::from(self.rate)) >> FRACTION_BITS) as u64)
    }

    #[inline(always)]
    pub fn instant(&self, nominal: Nanos) -> Nanos {
        Nanos(self.offset.wrapping_add_unsigned(self.duration(nominal).0).max(0) as u64)
    }
}
