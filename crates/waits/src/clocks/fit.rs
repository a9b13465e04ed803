//! The offset and drift between two clocks.
//!
//! Messages each way leave a corridor for the line that gives one clock's lead over the other. The
//! slope is the one that leaves the corridor widest, and the offset is its middle. Clocks that
//! already fit are left alone. A wide corridor has no telling middle, so there the line goes by
//! the ends of `MPI_Init`, which are nearly simultaneous.

use super::bounds::Hull;

const MAX_DRIFT: f64 = 200e-6;
/// A slope must widen the corridor by this part of what it moves the ends of the run.
const SLOPE_COST: f64 = 0.01;
const NARROW: f64 = 1e6;
/// How far apart processes may leave `MPI_Init`.
const INIT_SPREAD: f64 = 2e6;
const SEARCH_STEPS: usize = 60;

/// A time is off by `offset + slope × time`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Line {
    pub offset: f64,
    pub slope: f64,
}

impl Line {
    pub fn at(&self, time: f64) -> f64 {
        self.offset + self.slope * time
    }

    #[inline(always)]
    pub fn correct(&self, time: u64) -> u64 {
        time.saturating_add_signed((-self.at(time as f64)) as i64)
    }
}

pub struct Corridor<'a> {
    /// Of messages to the second clock, and from it.
    pub above: Option<&'a Hull>,
    pub below: Option<&'a Hull>,
    /// The run, on the first clock.
    pub span: [f64; 2],
    /// The second clock's lead as `MPI_Init` ended, and when that was.
    pub hint: Option<(f64, f64)>,
}

impl Corridor<'_> {
    /// The second clock's lead, and the most by which that may be wrong.
    pub fn fit(&self) -> (Line, f64) {
        let length = self.span[1] - self.span[0];
        let best =
            peak(|slope| self.width(slope).min(f64::MAX) - SLOPE_COST * slope.abs() * length);
        let slope = if self.width(0.0) >= best.abs() * length { 0.0 } else { best };
        let [least, most] = self.offsets(slope);
        let hint = self.hint.map(|(lead, time)| lead - slope * time);
        let is_narrow = most - least < NARROW;
        let fits = slope == 0.0 && (least..=most).contains(&0.0);
        let offset = match hint {
            _ if fits && (is_narrow || hint.is_none_or(|hint| hint.abs() < INIT_SPREAD)) => 0.0,
            Some(hint) if !is_narrow => hint.clamp(least, most),
            _ if (most - least).is_finite() => (least + most) / 2.0,
            _ => 0f64.clamp(least, most),
        };
        let line = Line { offset, slope };
        (line, self.error(line))
    }

    /// The least and the greatest offset that a line with this slope may have.
    fn offsets(&self, slope: f64) -> [f64; 2] {
        let lowest = |hull: Option<&Hull>, slope: f64| {
            let points = hull.into_iter().flat_map(|hull| &hull.points);
            points
                .map(|&(time, lead)| lead as f64 - slope * time as f64)
                .fold(f64::INFINITY, f64::min)
        };
        [-lowest(self.below, -slope), lowest(self.above, slope)]
    }

    fn width(&self, slope: f64) -> f64 {
        let [least, most] = self.offsets(slope);
        most - least
    }

    /// How far from `line` the ends of the other lines in the corridor are.
    fn error(&self, line: Line) -> f64 {
        let mut error = self.width(line.slope).abs();
        if self.width(line.slope) < 0.0 || error.is_infinite() {
            return error;
        }
        error = 0.0;
        for limit in [-MAX_DRIFT, line.slope, MAX_DRIFT] {
            let (mut inside, mut outside) = (line.slope, limit);
            for _ in 0..SEARCH_STEPS {
                let middle = (inside + outside) / 2.0;
                *(if self.width(middle) >= 0.0 { &mut inside } else { &mut outside }) = middle;
            }
            for other in self.offsets(inside).map(|offset| Line { offset, slope: inside }) {
                error = self
                    .span
                    .iter()
                    .map(|&time| (other.at(time) - line.at(time)).abs())
                    .fold(error, f64::max);
            }
        }
        error
    }
}

/// Where a concave function of the slope is greatest.
fn peak(value: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
    for _ in 0..SEARCH_STEPS {
        let third = (high - low) / 3.0;
        if value(low + third) < value(high - third) {
            low += third;
        } else {
            high -= third;
        }
    }
    (low + high) / 2.0
}
