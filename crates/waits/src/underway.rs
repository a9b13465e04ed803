//! The receives that were posted and the locks that were held when the recording ended.

use crate::matching::Unmatched;
use crate::run::Run;
use crate::shards::share;
use crate::step::NONE;
use parlens_model::{Communicator, Exchange};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What a process had begun and not ended. `peer` is packed, and is `NONE` for any.
pub struct Claim {
    pub process: u32,
    pub communicator: Communicator,
    pub peer: u32,
    pub kind: ClaimKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClaimKind {
    Receive,
    SharedLock,
    ExclusiveLock,
}

/// What was under way in all processes when the recording ended.
pub struct Underway {
    /// Takes no account of the receives that were posted and not completed.
    pub in_flight: Unmatched,
    /// Without the messages that those receives would have got.
    pub unmatched: Unmatched,
    /// Each process and group with such a receive from any sender.
    wildcards: BTreeSet<(u32, u32)>,
    /// By window and target, which is `NONE` for all: each holder, and whether it is exclusive.
    locks: BTreeMap<(u32, u32), Vec<(u32, bool)>>,
}

impl Underway {
    pub fn new(run: &Run, in_flight: Unmatched, own: &[Claim], exchange: &dyn Exchange) -> Self {
        let own = own.iter().filter_map(|&Claim { process, ref communicator, peer, kind }| {
            let other = run.groups.resolve(run.layout, process, communicator, peer);
            let group = run.groups.position_of(communicator);
            (other != NONE || peer == NONE).then_some((process, group, other, kind))
        });
        let (mut posts, mut locks) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, Vec<_>>::new());
        for (process, group, other, kind) in share(exchange, own.collect()) {
            match kind {
                ClaimKind::Receive => *posts.entry((other, process, group)).or_default() += 1,
                _ => locks
                    .entry((group, other))
                    .or_default()
                    .push((process, kind == ClaimKind::ExclusiveLock)),
            }
        }
        let wildcards =
            posts.keys().filter(|key| key.0 == NONE).map(|key| (key.1, key.2)).collect();
        let mut unmatched = in_flight.clone();
        unmatched.retain(|&(from, to, group, is_send), count| {
            for sender in [from, NONE] {
                if let Some(posts) = posts.get_mut(&(sender, to, group)).filter(|_| is_send) {
                    let taken = (*posts).min(*count);
                    (*posts, *count) = (*posts - taken, *count - taken);
                }
            }
            *count > 0
        });
        Self { in_flight, unmatched, wildcards, locks }
    }

    pub fn lacks_receive(&self, from: u32, to: u32, group: u32) -> bool {
        self.unmatched.contains_key(&(from, to, group, true))
            && !self.wildcards.contains(&(to, group))
    }

    /// Those whose locks conflict with one on `target`, which is `NONE` for all.
    pub fn holders(
        &self,
        window: u32,
        target: u32,
        is_exclusive: bool,
    ) -> impl Iterator<Item = u32> {
        let first = if target == NONE { 0 } else { target };
        let on_target = self.locks.range((window, first)..=(window, target)).map(|(_, it)| it);
        let holders = on_target.chain(self.locks.get(&(window, NONE))).flatten();
        holders.filter(move |holder| is_exclusive || holder.1).map(|holder| holder.0)
    }
}
