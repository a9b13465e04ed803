//! What messages say about the difference between two clocks.
//!
//! A message that is sent at `s` on one clock and received at `r` on another shows that the second
//! is then ahead by at most `r - s`. A straight line obeys all such points if it obeys their lower
//! convex hull, so only that is kept.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const LEAST_BATCH: usize = 32;

/// Points of a time and the most that the receiver's clock is then ahead.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Hull {
    pub points: Vec<(i64, i64)>,
    /// This many at the front are a hull, in order of time.
    tidy: usize,
}

impl Hull {
    fn add(&mut self, point: (i64, i64)) {
        self.points.push(point);
        if self.points.len() >= 2 * self.tidy + LEAST_BATCH {
            self.tidy();
        }
    }

    fn tidy(&mut self) {
        self.points.sort();
        self.points.dedup_by_key(|point| point.0);
        let mut len = 0;
        for position in 0..self.points.len() {
            let next = self.points[position];
            while len >= 2 && !is_below(self.points[len - 1], self.points[len - 2], next) {
                len -= 1;
            }
            (self.points[len], len) = (next, len + 1);
        }
        self.points.truncate(len);
        self.tidy = len;
    }
}

/// Whether `point` lies below the line from `left` to `right`.
fn is_below(point: (i64, i64), left: (i64, i64), right: (i64, i64)) -> bool {
    let from_left = |to: (i64, i64)| (i128::from(to.0 - left.0), i128::from(to.1 - left.1));
    let (point, right) = (from_left(point), from_left(right));
    point.1 * right.0 < right.1 * point.0
}

/// By the sender's clock and the receiver's.
#[derive(Default, Serialize, Deserialize)]
pub struct Bounds(pub FxHashMap<[u32; 2], Hull>);

impl Bounds {
    #[inline]
    pub fn add(&mut self, clocks: [u32; 2], sent: u64, received: u64) {
        if clocks[0] != clocks[1] {
            let [sent, received] = [sent, received].map(|time| time.min(1 << 60) as i64);
            // Both directions go by the time on the same one of the two clocks.
            let time = if clocks[0] < clocks[1] { sent } else { received };
            self.0.entry(clocks).or_default().add((time, received - sent));
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (clocks, hull) in other.0 {
            let own = self.0.entry(clocks).or_default();
            own.points.extend(hull.points);
            own.tidy();
        }
    }
}
