//! The gates that some have reached and not all have passed. Each is kept on its hub's shard.

use super::{Forward, LANES, Times, latest};
use crate::step::StepId;
use crate::sweep::Desk;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::hash_map::Entry;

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

pub struct Gate {
    times: Times,
    /// Until the hub has come, these are negative counts of those that have.
    givers_left: i32,
    takers_left: i32,
    has_hub: bool,
    first_waiting: Option<Taker>,
    more_waiting: Vec<Taker>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            times: [f64::MIN; LANES],
            givers_left: 0,
            takers_left: 0,
            has_hub: false,
            first_waiting: None,
            more_waiting: Vec::new(),
        }
    }
}

/// By the hub's step.
pub type Gates = FxHashMap<u32, Gate>;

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
        let mut entry =
            match self.players[(hub.thread - self.first_thread) as usize].gates.entry(hub.step) {
                Entry::Occupied(entry) => entry,
                vacant => vacant.insert_entry(Gate::default()),
            };
        let gate = entry.get_mut();
        let [givers, takers] = counts.map_or([-1, 0], |counts| counts.map(|count| count as i32));
        (gate.givers_left, gate.takers_left) =
            (gate.givers_left + givers, gate.takers_left + takers);
        (gate.times, gate.has_hub) = (latest(gate.times, *times), gate.has_hub || counts.is_some());
        if !gate.has_hub || gate.givers_left > 0 {
            return;
        }
        if let Some(first) = gate.first_waiting.take() {
            let (times, more) = (gate.times, std::mem::take(&mut gate.more_waiting));
            if gate.takers_left == 0 {
                entry.remove();
            }
            self.open(first, &times, desk);
            more.into_iter().for_each(|taker| self.open(taker, &times, desk));
        }
    }

    #[inline(always)]
    pub fn ask(&mut self, hub: StepId, taker: Taker, desk: &mut Desk<Mail>) {
        if !desk.is_here(hub.thread) {
            return desk.post(hub.thread, Mail::Ask { hub, taker });
        }
        let mut entry =
            match self.players[(hub.thread - self.first_thread) as usize].gates.entry(hub.step) {
                Entry::Occupied(entry) => entry,
                vacant => vacant.insert_entry(Gate::default()),
            };
        let gate = entry.get_mut();
        gate.takers_left -= 1;
        if gate.has_hub && gate.givers_left == 0 {
            let times = gate.times;
            if gate.takers_left == 0 {
                entry.remove();
            }
            self.open(taker, &times, desk);
        } else if let Some(earlier) = gate.first_waiting.replace(taker) {
            gate.more_waiting.push(earlier);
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
