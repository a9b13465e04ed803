//! What a thread hears from those that waited for it.

use crate::step::StepId;
use parlens_analysis::PathId;
use parlens_model::StackId;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// Any thread may once be blamed by all others, and must not keep room for that.
const KEPT: usize = 16;

/// What a waiting thread tells the one that it waited for.
#[derive(Default, Serialize, Deserialize)]
pub struct Blame {
    pub hub: StepId,
    pub waiter: u32,
    pub call: PathId,
    pub is_critical: bool,
    /// The wait, and the later waits that it led to.
    pub costs: [f64; 2],
    pub since: u64,
    pub times: Vec<(PathId, u64)>,
    pub samples: Vec<(PathId, StackId, u64)>,
}

/// In order of the giver that it is for.
struct ByStep(Blame);

impl Ord for ByStep {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.hub.step.cmp(&other.0.hub.step)
    }
}

impl PartialOrd for ByStep {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByStep {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByStep {}

/// Givers are answered from the last to the first.
#[derive(Default)]
pub struct Inbox {
    blames: BinaryHeap<ByStep>,
    /// The giver that the thread is held up at, and how many have yet to blame it.
    awaited: Option<(u32, u32)>,
}

impl Inbox {
    /// Returns whether the thread can now go on.
    #[inline(always)]
    pub fn add(&mut self, blame: Blame) -> bool {
        let awaited = self.awaited.as_mut().filter(|(step, _)| *step == blame.hub.step);
        self.blames.push(ByStep(blame));
        awaited.is_some_and(|(_, missing)| {
            *missing = missing.saturating_sub(1);
            *missing == 0
        })
    }

    /// Moves those for a giver to `heard`, unless some of its `waiters` are missing.
    #[inline(always)]
    pub fn take(&mut self, step: u32, waiters: u32, heard: &mut Vec<Blame>) -> bool {
        while self.blames.peek().is_some_and(|next| next.0.hub.step >= step) {
            heard.extend(
                self.blames.pop().map(|next| next.0).filter(|blame| blame.hub.step == step),
            );
        }
        let missing = waiters.saturating_sub(heard.len() as u32);
        if self.awaited.take() == Some((step, 0)) || missing == 0 {
            self.blames.shrink_to(KEPT.max(4 * self.blames.len()));
            return true;
        }
        self.blames.extend(heard.drain(..).map(ByStep));
        self.awaited = Some((step, missing));
        false
    }

    pub fn give_up(&mut self) {
        self.awaited = self.awaited.map(|(step, _)| (step, 0));
    }
}
