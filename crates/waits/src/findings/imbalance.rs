//! Work that some ranks or threads have more of than others. The fix is to spread it evenly.
//!
//! If all run it, and the same ones always run more, each one's time is scaled to the mean. Otherwise
//! it is taken out of the run, and its mean is added to the end: the same time on all ranks moves
//! them all alike, wherever it is put.

use super::table::{Function, Table};
use super::{Candidate, Problem, least_cost, ranks_of};
use crate::replay::{Change, SCENARIOS};
use crate::run::Run;
use crate::step::Activity;
use crate::thread::Thread;
use parlens_analysis::{Kind, PathId};
use parlens_model::Nanos;
use std::collections::{BTreeMap, BTreeSet};

/// A time is uneven if its greatest is this many times its mean.
const UNEVEN: f64 = 1.08;
/// All run it if its least is this part of its greatest.
const SHARED_BY_ALL: f64 = 0.1;
/// Ranks run it at different times if the waiting that its totals do not explain is, for each, this
/// part of its least time.
const IN_TURN: f64 = 0.25;
/// Two functions are uneven in the same way if their differences from the mean correlate this well.
const ALIKE: f64 = 0.8;
/// One that is uneven in the same way belongs to the same finding if it is this much smaller.
const MINOR: f64 = 0.1;
/// It is named if it takes this part of the first one's time.
const NOTABLE: f64 = 0.02;

struct Shape {
    times: Vec<f64>,
    least: f64,
    mean: f64,
    most: f64,
}

impl Shape {
    fn of(times: Vec<f64>) -> Self {
        let (least, most) = times
            .iter()
            .fold((f64::MAX, 0f64), |(least, most), &time| (least.min(time), most.max(time)));
        Self { mean: times.iter().sum::<f64>() / times.len().max(1) as f64, times, least, most }
    }

    fn is_uneven(&self) -> bool {
        self.most > self.mean * UNEVEN
    }

    fn is_shared_by_all(&self) -> bool {
        self.least > self.most * SHARED_BY_ALL
    }

    /// One change to how the work is divided would even out both.
    fn goes_with(&self, leader: &Self, has_its_name: bool) -> bool {
        let product = |one: &Self, other: &Self| -> f64 {
            one.times
                .iter()
                .zip(&other.times)
                .map(|(first, second)| (first - one.mean) * (second - other.mean))
                .sum()
        };
        let is_alike =
            product(self, leader) > ALIKE * (product(self, self) * product(leader, leader)).sqrt();
        let is_minor = self.most - self.mean < MINOR * (leader.most - leader.mean);
        self.is_uneven()
            && leader.is_uneven()
            && is_alike
            && (has_its_name || is_minor || self.is_shared_by_all() && leader.is_shared_by_all())
    }
}

/// Leaves out what `slow` explains.
pub fn functions<'a>(run: &'a Run, table: &Table, slow: Option<&Candidate>) -> Vec<Candidate<'a>> {
    let (mut rest, mut candidates) = (Vec::from_iter(&table.functions), Vec::new());
    let name = |path| run.paths.tree[path].name;
    while !rest.is_empty() && candidates.len() < SCENARIOS - 2 {
        let runners = table.runners(rest[0]);
        let shape = |function: &Function| Shape::of(function.times_of(runners));
        let (leader, first) = (rest[0].path, shape(rest[0]));
        let goes_with = |function: &&Function| {
            function.path == leader
                || table.runners(function).len() == runners.len()
                    && shape(function).goes_with(&first, name(function.path) == name(leader))
        };
        let group: Vec<&Function>;
        (group, rest) = rest.into_iter().partition(goes_with);
        let cost = group.iter().map(|function| function.cost as f64).sum::<f64>();
        if cost >= least_cost(run) && runners.len() > 1 {
            candidates.push(candidate(run, table, &group, cost));
        }
    }
    candidates.retain(|candidate| match (&candidate.problem, slow.map(|slow| &slow.problem)) {
        (Problem::Imbalance { ranks, .. }, Some(Problem::Slow { ranks: slow, .. })) => {
            ranks != slow
        }
        _ => true,
    });
    candidates
}

fn candidate<'a>(run: &'a Run, table: &Table, group: &[&Function], cost: f64) -> Candidate<'a> {
    let runners = table.runners(group[0]);
    let is_between_threads = runners.len() > table.mains.len();
    let larger_than = |part: f64| {
        let least = part * group[0].sum(runners) as f64;
        group.iter().filter(move |function| function.sum(runners) as f64 >= least)
    };
    let shape_of = |part| {
        let time =
            |&thread: &u32| larger_than(part).map(|it| it.times[thread as usize] as f64).sum();
        Shape::of(runners.iter().map(time).collect())
    };
    let (shape, major, count) = (shape_of(0.0), shape_of(MINOR), runners.len() as f64);
    let Shape { mean, most, .. } = shape;
    let heavy = runners.iter().zip(&shape.times).filter(|&(_, &time)| time > (mean + most) / 2.0);
    let ranks = ranks_of(run, heavy.map(|(&thread, _)| thread));
    let mut paths: Vec<PathId> = group.iter().map(|function| function.path).collect();
    paths.sort_unstable();
    let mut names = BTreeSet::from([run.paths.tree[group[0].path].name]);
    let others = larger_than(NOTABLE).filter(|other| {
        let node = &run.paths.tree[other.path];
        node.kind != Kind::NotSampled && names.insert(node.name)
    });
    let problem = match ranks[..] {
        _ if !shape.is_uneven() => Problem::TakingTurns { is_between_threads },
        [rank] if !is_between_threads && major.most > 0.99 * major.mean * count => {
            Problem::OneRank { rank, time: Nanos(major.most as u64) }
        }
        _ => Problem::Imbalance {
            ranks,
            ratio: most / mean,
            is_between_threads,
            others: others.map(|function| function.path).collect(),
        },
    };
    let excess = (most - mean) * count;
    let is_steady = shape.is_uneven()
        && shape.is_shared_by_all()
        && excess > cost / 2.0
        && cost - excess < IN_TURN * shape.least * count;
    let costs: BTreeMap<PathId, u64> =
        table.functions.iter().map(|it| (it.path, it.cost)).collect();
    let depends_on_costs = !is_steady && run.paths.has_samples();
    let key = (paths.clone(), is_steady, if depends_on_costs { cost as u64 } else { 0 });
    let runners = runners.to_vec();
    let scenario = move |id, thread: &Thread, activity: Activity| {
        let share = share_of(run, thread, activity, &paths);
        let Some(position) = runners.binary_search(&id).ok().filter(|_| share > 0.0) else {
            return Change::NONE;
        };
        if is_steady {
            return Change::by(1.0 - share + share * mean / shape.times[position]);
        }
        // Samples cannot say which pieces it was in. It made some longer than others, in the same
        // measure as it caused waiting.
        let present =
            BTreeSet::from_iter(run.paths.functions(thread, activity).map(|(path, _)| path));
        let cost = |is_own: bool| -> f64 {
            let present = present.iter().filter(|path| paths.contains(path) == is_own);
            present.filter_map(|path| costs.get(path)).map(|&cost| cost as f64).sum()
        };
        let (factor, spent) =
            (cost(false) / (cost(false) + cost(true)).max(1.0), thread.spent[activity.index()]);
        let piece = spent.time as f64 / spent.pieces.max(1) as f64;
        Change { added: (1.0 - share - factor) * piece, ..Change::by(factor) }
    };
    Candidate {
        waited_in: group[0].waited_in,
        key,
        added: if is_steady { 0.0 } else { mean },
        ..Candidate::new(problem, Some(group[0].spot), Box::new(scenario))
    }
}

/// How much of an activity is in these functions.
pub fn share_of(run: &Run, thread: &Thread, activity: Activity, paths: &[PathId]) -> f64 {
    run.paths
        .functions(thread, activity)
        .filter(|(path, _)| paths.contains(path))
        .map(|(_, share)| share)
        .sum()
}
