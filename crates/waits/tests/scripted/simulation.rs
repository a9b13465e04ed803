//! Runs random MPI programs on an imagined machine, and notes how long each call had to wait.

use crate::script::Script;
use parlens_model::{CollectiveKind, Interaction, Request};
use parlens_waits::WaitKind;
use proptest::prelude::*;
use std::collections::BTreeMap;

const LATENCY: u64 = 2;

/// Ranks are taken modulo their number.
#[derive(Debug, Clone)]
pub enum Action {
    Work { rank: u32, function: u8, time: u64 },
    Message { from: u32, to: u32, is_synchronous: bool },
    Ring { tag: u32 },
    Collective(CollectiveKind),
}

pub fn programs(most_actions: usize) -> impl Strategy<Value = (u32, Vec<Action>)> {
    use CollectiveKind::*;
    let action = prop_oneof![
        4 => (0..8u32, 0..3u8, 1..3000u64).prop_map(|(rank, function, time)| Action::Work { rank, function, time }),
        3 => (0..8u32, 0..8u32, any::<bool>()).prop_map(|(from, to, is_synchronous)| Action::Message { from, to, is_synchronous }),
        1 => (0..3u32).prop_map(|tag| Action::Ring { tag }),
        1 => prop::sample::select(&[Barrier, Allreduce, Broadcast, Reduce, Scan]).prop_map(Action::Collective),
    ];
    (2..7u32, prop::collection::vec(action, 1..most_actions))
}

pub struct Simulation {
    pub script: Script,
    pub waits: BTreeMap<(u32, WaitKind), u64>,
    ranks: u32,
}

impl Simulation {
    /// It begins and ends with two barriers, the second of which all reach at once.
    pub fn of(ranks: u32, actions: &[Action]) -> Self {
        let mut simulation = Self { script: Script::new(ranks, 1), waits: BTreeMap::new(), ranks };
        let barriers = [const { Action::Collective(CollectiveKind::Barrier) }; 2];
        barriers.iter().chain(actions).chain(&barriers).for_each(|action| simulation.act(action));
        simulation.waits.retain(|_, time| *time > 0);
        simulation
    }

    fn act(&mut self, action: &Action) {
        let (ranks, script) = (self.ranks, &mut self.script);
        let arrivals: Vec<u64> = (0..ranks).map(|rank| script.now(rank)).collect();
        match *action {
            Action::Work { rank, function, time } => {
                script.work(rank % ranks, &format!("f{function}"), time)
            }
            Action::Message { from, to, .. } if from % ranks == to % ranks => {}
            Action::Message { from, to, is_synchronous } => {
                let (from, to) = (from % ranks, to % ranks);
                let send = Interaction::Send(script.message(from, to, 0), None);
                let receive = Interaction::Receive(script.message(to, from, 0), None);
                if is_synchronous {
                    self.wait(
                        from,
                        "MPI_Ssend",
                        WaitKind::LateReceiver,
                        arrivals[to as usize],
                        &[send],
                    );
                } else {
                    script.call(from, "MPI_Bsend", script.now(from) + 1, &[send]);
                }
                self.wait(
                    to,
                    "MPI_Recv",
                    WaitKind::LateSender,
                    arrivals[from as usize],
                    &[receive],
                );
            }
            Action::Ring { tag } => (0..ranks).for_each(|rank| {
                let (script, previous) = (&mut self.script, (rank + ranks - 1) % ranks);
                let send = Interaction::Send(
                    script.message(rank, (rank + 1) % ranks, tag),
                    Some(Request(1)),
                );
                script.call(
                    rank,
                    "MPI_Isend",
                    script.now(rank) + 1,
                    &[send, Interaction::Freed(Request(1))],
                );
                script.call(
                    rank,
                    "MPI_Irecv",
                    script.now(rank) + 1,
                    &[Interaction::Post(Request(2), None)],
                );
                let receive =
                    Interaction::Receive(script.message(rank, previous, tag), Some(Request(2)));
                self.wait(
                    rank,
                    "MPI_Waitall",
                    WaitKind::LateSender,
                    arrivals[previous as usize],
                    &[receive],
                );
            }),
            Action::Collective(kind) => (0..ranks).for_each(|rank| {
                let (wait, needed) = match kind {
                    CollectiveKind::Barrier => (WaitKind::Barrier, &arrivals[..]),
                    CollectiveKind::Broadcast => (WaitKind::LateBroadcast, &arrivals[..1]),
                    CollectiveKind::Reduce => {
                        (WaitKind::EarlyReduce, if rank == 0 { &arrivals[..] } else { &[] })
                    }
                    CollectiveKind::Scan => (WaitKind::EarlyScan, &arrivals[..rank as usize]),
                    _ => (WaitKind::AllToAll, &arrivals[..]),
                };
                let collective = Interaction::Collective(self.script.collective(rank, kind), None);
                let until = needed.iter().copied().max().unwrap_or(0);
                self.wait(rank, &format!("MPI_{kind:?}"), wait, until, &[collective]);
            }),
        }
    }

    fn wait(
        &mut self,
        rank: u32,
        call: &str,
        kind: WaitKind,
        until: u64,
        interactions: &[Interaction],
    ) {
        let now = self.script.now(rank);
        *self.waits.entry((rank, kind)).or_default() += until.saturating_sub(now);
        self.script.call(rank, call, until.max(now) + LATENCY, interactions);
    }
}
