//! Finds whom a window's lock had to be waited for.
//!
//! MPI may take a lock in any call from `MPI_Win_lock` to `MPI_Win_unlock`, so only the ends of
//! epochs say in which order it was held. An epoch waited if the last one to conflict with it began
//! to unlock while it was in one of its calls.

use super::offers::{End, Offer};
use super::verdicts::{Need, Verdicts};
use crate::extract::ALL_TARGETS;
use crate::step::{Flags, NONE, Role};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Queue {
    waiting: Vec<Offer>,
    /// By window and target, the last unlock of any lock and of an exclusive one.
    last: FxHashMap<(u32, u32), [Option<End>; 2]>,
    /// By window, the last unlock of all targets, and of an exclusive lock on any.
    last_in_window: FxHashMap<u32, [Option<End>; 2]>,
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
            let [on_all, exclusive_on_any] = self.last_in_window.entry(label.group).or_default();
            let [any, exclusive] = self.last.entry((label.group, label.to)).or_default();
            let holder = match label.to {
                _ if label.tag == ALL_TARGETS => *exclusive_on_any,
                NONE => None,
                _ if is_exclusive => {
                    any.iter().chain(&*on_all).copied().max_by_key(|end| end.leave)
                }
                _ => *exclusive,
            };
            match holder {
                Some(holder) => {
                    verdicts.link(&offer.taker, &holder, Need::Observed, Flags::empty())
                }
                None => verdicts.release(&offer.taker),
            }
            if offer.role == Role::Unlock {
                let unlock = Some(offer.giver);
                *(if label.tag == ALL_TARGETS { on_all } else { any }) = unlock;
                if is_exclusive {
                    (*exclusive, *exclusive_on_any) = (unlock, unlock);
                }
            }
        }
    }
}
