//! Follows a ring from segment to segment.
//!
//! The ring is the program's memory, and a wild store can put anything in it: every length and
//! position is checked before it is used.

use parlens_channel::ring::{Ring, SEGMENT_WORDS, SEGMENTS};
use parlens_channel::shared;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const MAX_JOINED_BYTES: usize = 1 << 28;

/// Gives `read` all that lies between `position` and the head, a segment at a time. Returns the
/// next position.
pub fn drain(ring: &Ring, mut position: usize, mut read: impl FnMut(&[u64])) -> usize {
    let head = (ring.head.load(Acquire).wrapping_sub(ring.base.load(Relaxed)) / 8) as usize;
    // SAFETY: the mapping outlives this call, and the writer writes nothing between our position
    // and `head`. If a wild store does, the words are still only numbers.
    let words = unsafe { &*ring.words.get() };
    for _ in 0..SEGMENTS {
        let segment = position / SEGMENT_WORDS;
        let is_last = head / SEGMENT_WORDS == segment;
        let end = if is_last { head } else { (segment + 1) * SEGMENT_WORDS };
        read(words.get(position..end).unwrap_or_default());
        if is_last {
            return head;
        }
        position = end % words.len();
        ring.consumed.0.fetch_add(1, Release);
        shared::wake(&ring.consumed.0);
    }
    position
}

/// The `PART` records that came ahead of the record which they belong to.
#[derive(Default)]
pub struct Parts(Vec<u8>);

impl Parts {
    pub fn add(&mut self, part: &[u8]) {
        if self.0.len() < MAX_JOINED_BYTES {
            self.0.extend(part);
        }
    }

    pub fn joined<'a>(&mut self, last: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
        if self.0.is_empty() {
            return last.into();
        }
        self.0.extend(last);
        std::mem::take(&mut self.0).into()
    }
}
