//! Whom each rank was waiting for when the recording ended.

use crate::groups::world_of;
use crate::run::Run;
use crate::step::{Activity, NONE};
use crate::thread::{Scope, Thread};
use crate::underway::Underway;
use parlens_analysis::PathId;
use parlens_model::{LocationKind, Nanos, Rank};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Thousands of ranks may each wait for thousands.
const MOST_NAMED: usize = 1024;
/// A job that is killed at work has ranks in calls too, but not for this long on each other.
const LEAST_DEADLOCK: Nanos = Nanos(100_000_000);

/// Scopes are the process's, and peers are packed.
pub enum Awaited {
    Sender { scope: u32, peer: u32 },
    Receiver { scope: u32, peer: u32 },
    Members { scope: u32 },
    Lock { scope: u32, peer: u32, is_exclusive: bool },
}

/// An MPI call that a thread never left.
pub struct Stuck {
    pub thread: u32,
    pub call: Activity,
    pub lasted: u64,
    pub awaited: Vec<Awaited>,
}

#[derive(Serialize, Deserialize)]
pub struct Blocked {
    pub rank: Rank,
    pub call: PathId,
    pub lasted: Nanos,
    pub waits_for: Vec<Rank>,
    /// Any one of them would do.
    pub is_wildcard: bool,
    /// How many threads of its process had not ended, itself included.
    live_threads: usize,
}

impl Stuck {
    /// `calls` is, by process, the name of the call that it is stuck in.
    pub fn resolve(
        &self,
        run: &Run,
        thread: &Thread,
        scopes: &[Scope],
        underway: &Underway,
        calls: &BTreeMap<u32, &str>,
    ) -> Blocked {
        let (layout, own) = (run.layout, run.layout.process_of(self.thread));
        // Those that have yet to do their part, and those that seem to have done it.
        let (mut owing, mut others) = (BTreeSet::new(), BTreeSet::new());
        let call = thread.paths[self.call.index()];
        let needs_one = ["any", "some"].iter().any(|end| run.paths.tree[call].name.ends_with(end));
        let mut is_wildcard = needs_one;
        for awaited in &self.awaited {
            let (Awaited::Sender { scope, .. }
            | Awaited::Receiver { scope, .. }
            | Awaited::Lock { scope, .. }
            | Awaited::Members { scope }) = *awaited;
            let Some(Scope { communicator, collectives }) = scopes.get(scope as usize) else {
                continue;
            };
            let group = run.groups.position_of(communicator);
            let known = &run.groups.all[group as usize];
            let members = || -> Vec<u32> {
                match world_of(layout, own, communicator) {
                    Some(first) => layout
                        .processes_with(first..first.saturating_add(communicator.size))
                        .collect(),
                    None => known.members.iter().map(|member| member.process).collect(),
                }
            };
            let mut add = |process: u32, is_owing| {
                if is_owing || needs_one { owing.insert(process) } else { others.insert(process) }
            };
            match *awaited {
                Awaited::Sender { peer: NONE, .. } => {
                    is_wildcard = true;
                    owing.extend(
                        members().into_iter().filter(|&process| process != own).take(MOST_NAMED),
                    );
                }
                Awaited::Sender { peer, .. } => {
                    let sender = run.groups.resolve(layout, own, communicator, peer);
                    add(sender, !underway.in_flight.contains_key(&(sender, own, group, true)));
                }
                Awaited::Receiver { peer, .. } => {
                    let receiver = run.groups.resolve(layout, own, communicator, peer);
                    add(receiver, underway.lacks_receive(own, receiver, group));
                }
                Awaited::Lock { peer, is_exclusive, .. } => {
                    let target = run.groups.resolve(layout, own, communicator, peer);
                    if target != NONE || peer == NONE {
                        owing
                            .extend(underway.holders(group, target, is_exclusive).take(MOST_NAMED));
                    }
                }
                Awaited::Members { .. } => {
                    let mut has_come = vec![false; layout.processes.len()];
                    for member in &known.members {
                        has_come[member.process as usize] = member.collectives >= *collectives;
                    }
                    let is_elsewhere =
                        |process| calls.get(&process).is_some_and(|&call| call != calls[&own]);
                    let absent = members()
                        .into_iter()
                        .filter(|&process| !has_come[process as usize] || is_elsewhere(process));
                    for process in absent.take(MOST_NAMED) {
                        add(process, !has_come[process as usize]);
                    }
                }
            }
        }
        let processes = if owing.is_empty() { others } else { owing };
        let ranks =
            processes.into_iter().filter_map(|process| layout.processes.get(process as usize));
        Blocked {
            rank: layout.processes[own as usize].rank,
            call,
            lasted: Nanos(self.lasted),
            waits_for: ranks.map(|process| process.rank).take(MOST_NAMED).collect(),
            is_wildcard,
            live_threads: self.live_threads(run),
        }
    }

    fn live_threads(&self, run: &Run) -> usize {
        let (layout, end) = (run.layout, |thread: u32| run.outlines[thread as usize].end);
        let is_live = |&thread: &u32| {
            let location =
                &run.paths.tree.definitions.locations[layout.locations[thread as usize].index()];
            matches!(location.kind, LocationKind::Thread)
                && end(thread).saturating_add(LEAST_DEADLOCK.0) > end(self.thread)
        };
        layout.threads_of(layout.process_of(self.thread)).filter(is_live).count()
    }
}

/// A circle of ranks, each of which waits for the next and can never be released.
///
/// A rank is free if one of its threads is, and a thread once those that it waits for are.
pub fn deadlock(blocked: &[Blocked]) -> Vec<Rank> {
    let mut stuck = BTreeMap::<Rank, Vec<&Blocked>>::new();
    for thread in blocked.iter().filter(|it| it.lasted >= LEAST_DEADLOCK) {
        stuck
            .entry(thread.rank)
            .or_default()
            .extend((!thread.waits_for.is_empty()).then_some(thread));
    }
    stuck.retain(|_, threads| threads.first().is_some_and(|it| threads.len() >= it.live_threads));
    let mut waiters = BTreeMap::<Rank, Vec<usize>>::new();
    // By thread, how many more of its partners must turn out to be free, for it to be free too.
    let mut needs = Vec::new();
    for thread in stuck.values().flatten() {
        thread
            .waits_for
            .iter()
            .for_each(|&other| waiters.entry(other).or_default().push(needs.len()));
        needs.push((thread.rank, if thread.is_wildcard { 1 } else { thread.waits_for.len() }));
    }
    let mut free: Vec<Rank> =
        waiters.keys().filter(|rank| !stuck.contains_key(rank)).copied().collect();
    while let Some(rank) = free.pop() {
        for waiter in waiters.remove(&rank).unwrap_or_default() {
            let (waiter, need) = &mut needs[waiter];
            *need = need.saturating_sub(1);
            free.extend(Some(*waiter).filter(|_| *need == 0 && stuck.remove(waiter).is_some()));
        }
    }
    let (mut walk, mut positions, mut next) =
        (Vec::new(), BTreeMap::new(), stuck.keys().next().copied());
    while let Some(rank) = next {
        if let Some(first) = positions.insert(rank, walk.len()) {
            return walk.split_off(first);
        }
        walk.push(rank);
        next = stuck[&rank][0].waits_for.iter().copied().find(|other| stuck.contains_key(other));
    }
    Vec::new()
}
