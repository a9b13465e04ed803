//! Finds whom a window's lock had to be waited for.
//!
//! MPI may take a lock in any call from `MPI_Win_lock` to `MPI_Win_unlock`, so only the ends of
//! epochs say in which order it was held. An epoch waited if the last one to conflict with it began
//! to unlock while it was in one of its calls.

use super::offers::{End, Offer};
use super::verdicts::{Need, Verdicts};
use crate::step::{Flags, NONE, Role};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Queue {
    waiting: Vec<Offer>,
    /// By window and target, the last unlock of any lock and of an exclusive one.
    last: FxHashMap<(u32, u32), [Option<End>; 2]>,
}

impl Queue {
    pub fn add(&mut self, offer: &Offer) {
        self.waiting.push(*offer);
    }

    /// No epoch that ends by `horizon` is still to come.
    pub fn pass(&mut self, horizon: u64, verdicts: &mut Verdicts) {
        self.waiting.sort_unstable_by_key(|offer| (offer.giver.leave, offer.giver.id));
        let ended = self.waiting.partition_point(|offer| offer.giver.leave <= horizon);
        for offer in self.waiting.drain(..ended) {
            let (label, is_exclusive) = (offer.label, offer.flags.contains(Flags::STRICT));
            let last = self.last.entry((label.group, label.to)).or_default();
            match last[usize::from(!is_exclusive)].filter(|_| label.to != NONE) {
                Some(holder) => {
                    verdicts.link(&offer.taker, &holder, Need::Observed, Flags::empty())
                }
                None => verdicts.release(&offer.taker),
            }
            if offer.role == Role::Unlock {
                *last = [Some(offer.giver), if is_exclusive { Some(offer.giver) } else { last[1] }];
            }
        }
    }
}
