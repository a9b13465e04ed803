//! Pairs sends with receives. Messages with one label cannot overtake each other, and a receive's
//! label is that of the message that it got, so wildcards need no care.

use super::offers::{Label, Offer};
use super::verdicts::{Need, Verdicts};
use crate::WaitKind;
use crate::step::{Flags, Role};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

const SPARE_CAPACITY: usize = 256;

/// How many, by sending process, receiving process and group, and whether they are sends.
pub type Unmatched = BTreeMap<(u32, u32, u32, bool), u64>;

#[derive(Default)]
pub struct Channels {
    /// Each holds only sends, or only posts and peeks, and is not empty.
    queues: FxHashMap<(Label, WaitKind), VecDeque<Offer>>,
    spare: Vec<VecDeque<Offer>>,
}

impl Channels {
    #[inline(always)]
    pub fn add(&mut self, offer: &Offer, verdicts: &mut Verdicts) {
        let mut entry = match self.queues.entry((offer.label, offer.kind)) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => {
                return entry.insert(self.spare.pop().unwrap_or_default()).push_back(*offer);
            }
        };
        let queue = entry.get_mut();
        match (offer.role, queue[0].role) {
            (Role::Send, Role::Post | Role::Peek) => {
                while queue.front().is_some_and(|first| first.role == Role::Peek) {
                    pair(offer, &queue[0], verdicts);
                    queue.pop_front();
                }
                match queue.pop_front() {
                    Some(post) => pair(offer, &post, verdicts),
                    None => queue.push_back(*offer),
                }
            }
            (Role::Post | Role::Peek, Role::Send) => {
                pair(&queue[0], offer, verdicts);
                if offer.role == Role::Post {
                    queue.pop_front();
                }
            }
            _ => queue.push_back(*offer),
        }
        if queue.is_empty() {
            let mut queue = entry.remove();
            queue.shrink_to(SPARE_CAPACITY);
            self.spare.push(queue);
        }
    }

    pub fn abandon(&mut self, verdicts: &mut Verdicts) {
        self.queues.drain().flat_map(|(_, queue)| queue).for_each(|offer| verdicts.abandon(&offer));
    }
}

#[inline(always)]
fn pair(send: &Offer, post: &Offer, verdicts: &mut Verdicts) {
    let need = match post.kind {
        WaitKind::LatePost => Need::Possible,
        _ if post.flags.contains(Flags::LOOSE) => Need::Likely,
        _ => Need::Certain,
    };
    verdicts.link(&post.taker, &send.giver, need, Flags::empty());
    if post.role == Role::Post {
        let need = match send.flags {
            flags if flags.contains(Flags::STRICT) => Need::Certain,
            flags if flags.contains(Flags::LARGE) => Need::Possible,
            _ => Need::Observed,
        };
        verdicts.link(&send.taker, &post.giver, need, Flags::empty());
    }
}
