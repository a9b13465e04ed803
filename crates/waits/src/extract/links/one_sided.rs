//! The steps of one-sided communication.
//!
//! MPI may block in any call of an epoch, so several get a taker, and only the one in which the
//! partner turns up has waited. Opening and closing an epoch are messages.

use super::Links;
use crate::WaitKind;
use crate::groups::pack;
use crate::step::{Flags, NONE, Role, StepId};
use crate::underway::ClaimKind;
use parlens_model::{Epoch, Interaction, Peer};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// The tag of a lock on all of a window's members.
pub const ALL_TARGETS: u32 = 1;

/// Epochs that are open, each by its window and target.
#[derive(Default)]
pub struct Epochs {
    /// Those begun by `MPI_Win_start` that have had no access yet.
    started: FxHashSet<[u32; 2]>,
    locks: BTreeMap<[u32; 2], Lock>,
    /// Takers of this call for locks, each with its position among the call's takers.
    fresh: Vec<([u32; 2], Stage, u32)>,
}

struct Lock {
    flags: Flags,
    /// By stage, the taker in the first such call.
    takers: [Option<StepId>; 3],
}

#[derive(Clone, Copy)]
enum Stage {
    Lock,
    Access,
    Flush,
}

impl Epochs {
    pub fn are_open(&self) -> bool {
        !(self.started.is_empty() && self.locks.is_empty())
    }

    /// The locks for which `MPI_Win_lock` has returned.
    pub fn held(&self) -> impl Iterator<Item = ([u32; 2], ClaimKind)> {
        let held =
            self.locks.iter().filter(|(_, lock)| lock.takers[Stage::Lock as usize].is_some());
        held.map(|(&key, lock)| match lock.flags.contains(Flags::STRICT) {
            true => (key, ClaimKind::ExclusiveLock),
            false => (key, ClaimKind::SharedLock),
        })
    }

    /// The call has been written, with its takers from `first` on.
    #[inline(always)]
    pub fn end_call(&mut self, first: Option<StepId>) {
        while let Some((key, stage, position)) = self.fresh.pop() {
            if let (Some(lock), Some(first)) = (self.locks.get_mut(&key), first) {
                lock.takers[stage as usize] = Some(StepId { step: first.step + position, ..first });
            }
        }
    }
}

impl Links<'_> {
    pub fn one_sided(&mut self, interaction: &Interaction) {
        let none = Flags::empty();
        match *interaction {
            Interaction::Epoch { ref window, call, peer } => {
                let to @ [scope, peer, _] = [self.scope(window), pack(peer), 0];
                match call {
                    Epoch::Post => drop(self.give(Role::Send, WaitKind::LatePost, none, to)),
                    Epoch::Start => {
                        self.epochs.started.insert([scope, peer]);
                        self.give_and_take(Role::Peek, WaitKind::LatePost, none, to);
                    }
                    Epoch::Complete => {
                        self.epochs.started.remove(&[scope, peer]);
                        self.give_and_take(Role::Post, WaitKind::LatePost, none, to);
                        self.give(Role::Send, WaitKind::EarlyWait, none, to);
                    }
                    Epoch::Wait => self.give_and_take(Role::Post, WaitKind::EarlyWait, none, to),
                }
            }
            Interaction::Access { ref window, target, .. } => {
                let key @ [scope, peer] = [self.scope(window), pack(target)];
                if self.epochs.started.remove(&key) {
                    self.give_and_take(Role::Peek, WaitKind::LatePost, none, [scope, peer, 0]);
                }
                self.await_lock(key, Stage::Access);
                if peer != NONE {
                    self.await_lock([scope, NONE], Stage::Access);
                }
            }
            Interaction::WindowLock { ref window, target, is_exclusive } => {
                let key = [self.scope(window), pack(target)];
                let flags = if is_exclusive { Flags::STRICT } else { none };
                self.epochs.locks.insert(key, Lock { flags, takers: [None; 3] });
                self.await_lock(key, Stage::Lock);
            }
            Interaction::WindowUnlock { ref window, target } => {
                let tag = if target == Peer::Any { ALL_TARGETS } else { 0 };
                let (to @ [scope, peer, _], kind) =
                    ([self.scope(window), pack(target), tag], WaitKind::WindowLock);
                let Some(lock) = self.epochs.locks.remove(&[scope, peer]) else { return };
                for taker in lock.takers.into_iter().flatten() {
                    let request = self.give(Role::LockRequest, kind, lock.flags, to);
                    self.tie(request, taker);
                    self.step(taker).flags |= Flags::OPEN;
                }
                self.give_and_take(Role::Unlock, kind, lock.flags, to);
            }
            _ => {}
        }
    }

    /// Which window a flush is for is not known, so it may wait for any lock.
    pub fn flush(&mut self) {
        const MOST_LOCKS: usize = 16;
        for key in Vec::from_iter(self.epochs.locks.keys().copied().take(MOST_LOCKS)) {
            self.await_lock(key, Stage::Flush);
        }
    }

    fn await_lock(&mut self, key: [u32; 2], stage: Stage) {
        if self.epochs.locks.get(&key).is_some_and(|lock| lock.takers[stage as usize].is_none()) {
            self.epochs.fresh.push((key, stage, self.takers.len() as u32));
            self.takers.push((None, WaitKind::WindowLock, Flags::empty()));
        }
    }
}
