//! Remembers recent events with their arguments, so that a repeat is recorded as one number.
//!
//! Programs make the same few calls over and over. An adapter describes an event by a [`Key`] of
//! raw words, which is far cheaper than its recorded form.

use parlens_channel::ring::action;

const MAX_WORDS: usize = 16;

/// Everything that an event's recorded form depends on. It is walked twice rather than copied.
pub trait Key: Copy {
    /// Gives up, with `None`, if the visitor does or if the event cannot be remembered. The first
    /// word must not be zero, and the words so far must always tell how many follow.
    fn walk(self, visitor: &mut impl Visitor) -> Option<()>;
}

pub trait Visitor {
    fn word(&mut self, word: u64) -> Option<()>;
}

struct Hash {
    value: u64,
    words: usize,
}

impl Visitor for Hash {
    #[inline(always)]
    fn word(&mut self, word: u64) -> Option<()> {
        (self.value, self.words) = (self.value.rotate_left(11).wrapping_add(word), self.words + 1);
        (self.words <= MAX_WORDS).then_some(())
    }
}

/// Compares.
impl Visitor for &[u64] {
    #[inline(always)]
    fn word(&mut self, word: u64) -> Option<()> {
        (*self.split_off_first()? == word).then_some(())
    }
}

/// Stores.
impl Visitor for &mut [u64] {
    fn word(&mut self, word: u64) -> Option<()> {
        self.split_off_first_mut().map(|slot| *slot = word)
    }
}

/// All zeros is empty. A key lives in one of two neighbouring slots.
#[repr(C, align(64))]
pub struct Memo {
    slots: [[u64; MAX_WORDS]; action::REMEMBERED],
    replacements: usize,
}

impl Memo {
    /// The key's action: `Ok` if the collector knows it, and `Err` if it has yet to be defined.
    #[inline(always)]
    pub fn action(&mut self, key: impl Key) -> Result<u32, u32> {
        let mut hash = Hash { value: 0, words: 0 };
        key.walk(&mut hash).ok_or(action::ONCE)?;
        let slot = super::slot::<{ action::REMEMBERED }>(hash.value);
        match key.walk(&mut &self.slots[slot][..]) {
            Some(()) => Ok(action::FIRST_REMEMBERED + slot as u32),
            None => self.look_next_door(key, slot),
        }
    }

    #[inline(never)]
    fn look_next_door(&mut self, key: impl Key, first: usize) -> Result<u32, u32> {
        let second = first ^ 1;
        if key.walk(&mut &self.slots[second][..]).is_some() {
            return Ok(action::FIRST_REMEMBERED + second as u32);
        }
        // Neither slot is safe from replacement, or a stale key would keep a busy one out for good.
        self.replacements += 1;
        let slot = if self.slots[first][0] == 0 || self.replacements.is_multiple_of(3) {
            first
        } else {
            second
        };
        key.walk(&mut &mut self.slots[slot][..]);
        Err(action::FIRST_REMEMBERED + slot as u32)
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.replacements) > 0 {
            self.slots.iter_mut().filter(|slot| slot[0] != 0).for_each(|slot| slot[0] = 0);
        }
    }
}
