//! The gates that some have reached and not all have passed. Each is kept on its hub's shard.

use super::{Forward, LANES, Times, latest};
use crate::step::{NONE, StepId};
use crate::sweep::Desk;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::ops::Range;

const LEAST_SLOTS: usize = 256;
const LEAST_SLOTS_PER_THREAD: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Taker {
    pub id: StepId,
    /// How long before the gate opened it seems to have left.
    pub early: f32,
    /// A bit for each lane in which it does not wait.
    pub free: u8,
}

#[derive(Serialize, Deserialize)]
pub enum Mail {
    /// The hub also says how many other givers and how many takers there are.
    Give {
        hub: StepId,
        times: Times,
        counts: Option<[u32; 2]>,
    },
    Ask {
        hub: StepId,
        taker: Taker,
    },
    Open {
        taker: Taker,
        times: Times,
    },
}

#[derive(Clone, Copy)]
struct Gate {
    times: Times,
    /// The hub's step, or [`NONE`] in a vacant slot.
    step: u32,
    /// Until the hub has come, these are negative counts of those that have.
    givers_left: i32,
    takers_left: i32,
    has_hub: bool,
    has_crowd: bool,
    waiting: Option<Taker>,
}

impl Gate {
    const VACANT: Self = Self {
        times: [f64::MIN; LANES],
        step: NONE,
        givers_left: 0,
        takers_left: 0,
        has_hub: false,
        has_crowd: false,
        waiting: None,
    };

    fn is_open(&self) -> bool {
        self.has_hub && self.givers_left == 0
    }
}

/// Neighbouring threads' gates lie side by side, which matters once they outgrow the cache.
pub struct Gates {
    first_thread: u32,
    slots_per_thread: usize,
    /// By thread and the low bits of the step.
    slots: Vec<Gate>,
    /// Those whose slots were taken.
    others: FxHashMap<StepId, Gate>,
    /// Those who wait besides the latest.
    crowds: FxHashMap<StepId, Vec<Taker>>,
}

impl Gates {
    pub fn new(threads: Range<u32>) -> Self {
        let slots_per_thread =
            (LEAST_SLOTS / threads.len().max(1)).next_power_of_two().max(LEAST_SLOTS_PER_THREAD);
        let (slots, (others, crowds)) =
            (vec![Gate::VACANT; threads.len() * slots_per_thread], Default::default());
        Self { first_thread: threads.start, slots_per_thread, slots, others, crowds }
    }

    /// Changes a gate, and forgets it once all have passed.
    #[inline(always)]
    fn change<T>(&mut self, hub: StepId, change: impl FnOnce(&mut Gate) -> T) -> T {
        let first = (hub.thread - self.first_thread) as usize * self.slots_per_thread;
        let slot = &mut self.slots[first + (hub.step as usize & (self.slots_per_thread - 1))];
        let is_in_slot =
            slot.step == hub.step || slot.step == NONE && !self.others.contains_key(&hub);
        let gate = if is_in_slot { slot } else { self.others.entry(hub).or_insert(Gate::VACANT) };
        gate.step = hub.step;
        let result = change(gate);
        if gate.is_open() && gate.takers_left == 0 {
            *gate = Gate::VACANT;
            if !is_in_slot {
                self.others.remove(&hub);
            }
        }
        result
    }
}

impl Forward<'_> {
    #[inline(always)]
    pub fn give(
        &mut self,
        hub: StepId,
        times: &Times,
        counts: Option<[u32; 2]>,
        desk: &mut Desk<Mail>,
    ) {
        if !desk.is_here(hub.thread) {
            return desk.post(hub.thread, Mail::Give { hub, times: *times, counts });
        }
        let [givers, takers] = counts.map_or([-1, 0], |counts| counts.map(|count| count as i32));
        let opened = self.gates.change(hub, |gate| {
            (gate.givers_left, gate.takers_left) =
                (gate.givers_left + givers, gate.takers_left + takers);
            (gate.times, gate.has_hub) =
                (latest(gate.times, *times), gate.has_hub || counts.is_some());
            gate.waiting.filter(|_| gate.is_open()).map(|first| (first, gate.times, gate.has_crowd))
        });
        if let Some((first, times, has_crowd)) = opened {
            self.open(first, &times, desk);
            for taker in
                has_crowd.then(|| self.gates.crowds.remove(&hub)).flatten().unwrap_or_default()
            {
                self.open(taker, &times, desk);
            }
        }
    }

    #[inline(always)]
    pub fn ask(&mut self, hub: StepId, taker: Taker, desk: &mut Desk<Mail>) {
        if !desk.is_here(hub.thread) {
            return desk.post(hub.thread, Mail::Ask { hub, taker });
        }
        let (times, earlier) = self.gates.change(hub, |gate| {
            gate.takers_left -= 1;
            gate.has_crowd |= gate.waiting.is_some();
            (gate.is_open().then_some(gate.times), gate.waiting.replace(taker))
        });
        match (times, earlier) {
            (Some(times), _) => self.open(taker, &times, desk),
            (None, Some(earlier)) => self.gates.crowds.entry(hub).or_default().push(earlier),
            (None, None) => {}
        }
    }

    #[inline(always)]
    pub fn open(&mut self, taker: Taker, times: &Times, desk: &mut Desk<Mail>) {
        let Taker { id: StepId { thread, step }, early, free } = taker;
        if !desk.is_here(thread) {
            return desk.post(thread, Mail::Open { taker, times: *times });
        }
        let player = &mut self.players[(thread - self.first_thread) as usize];
        if step < player.released {
            return;
        }
        let mut needed = *times;
        if free != 0 || early > 0.0 {
            for (lane, time) in needed.iter_mut().enumerate().skip(1) {
                *time = if free >> lane & 1 == 0 { *time - f64::from(early) } else { f64::MIN };
            }
        }
        (player.times, player.missing) = (latest(player.times, needed), player.missing - 1);
        if player.missing == 0 {
            desk.wake(thread);
        }
    }
}
