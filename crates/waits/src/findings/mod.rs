//! Proposes fixes, and keeps those that a replay shows to be worth it.
//!
//! Each module looks for one kind of problem, and says how fixing it would change each activity.
//! Every shard comes to the same candidates.

mod calls;
mod cores;
mod imbalance;
mod serial;
mod slow;
mod table;
mod unfinished;

use crate::WaitKind;
use crate::causes::{Charges, Spot};
use crate::replay::Scenario;
use crate::run::Run;
use crate::thread::Thread;
use parlens_analysis::PathId;
use parlens_model::{Exchange, Nanos, Rank, Source};
use table::Table;

/// A finding saves at least this part of the time from `MPI_Init` to `MPI_Finalize`, and of all.
const LEAST_PART_OF_PERIOD: f64 = 0.04;
const LEAST_PART_OF_WALL: f64 = 0.01;
const LEAST_SAVING: f64 = 5e6;
/// A machine's jitter looks like ranks that are late by turns, so those must save this much more.
const NOISE_FACTOR: f64 = 2.5;

pub struct Finding<'a> {
    pub saves: Nanos,
    pub problem: Problem,
    /// The code or the call that it is about.
    pub path: Option<PathId>,
    pub source: Option<&'a Source>,
    /// Where others wait for it the most.
    pub waited_in: Option<PathId>,
}

pub enum Problem {
    /// `ratio` is of the greatest time to the mean. The `others` are uneven in the same way.
    Imbalance {
        ranks: Vec<Rank>,
        ratio: f64,
        is_between_threads: bool,
        others: Vec<PathId>,
    },
    /// All spend as long there in the end, but not at the same time.
    TakingTurns {
        is_between_threads: bool,
    },
    /// Only this rank runs it.
    OneRank {
        rank: Rank,
        time: Nanos,
    },
    /// Only the first thread of each team runs it, and other such code.
    OneThread {
        time: Nanos,
    },
    /// `ratio` is to the others. With a host, these are all of its ranks.
    Slow {
        ranks: Vec<Rank>,
        ratio: f64,
        host: Option<String>,
    },
    SharedCores {
        ranks: Vec<Rank>,
        off_cpu: f64,
    },
    LatePartner {
        kind: WaitKind,
        waited: Nanos,
    },
    SmallMessages {
        count: u64,
        up_to_bytes: u64,
    },
    Polling {
        calls: u64,
    },
}

pub struct Candidate<'a> {
    problem: Problem,
    spot: Option<Spot>,
    waited_in: Option<PathId>,
    pub scenario: Scenario<'a>,
    /// Work that the scenario takes away, and that every rank then does its part of.
    added: f64,
    /// Tells its scenario from others for the same kind of problem.
    key: (Vec<PathId>, bool, u64),
}

impl<'a> Candidate<'a> {
    fn new(problem: Problem, spot: Option<Spot>, scenario: Scenario<'a>) -> Self {
        Self { problem, spot, waited_in: None, scenario, added: 0.0, key: Default::default() }
    }

    pub fn has_scenario_of(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.problem) == std::mem::discriminant(&other.problem)
            && self.key == other.key
    }

    /// `gain` is what the replay of its scenario gave.
    pub fn judge<'b>(self, run: &Run<'b, '_>, gain: f64) -> Option<Finding<'b>> {
        let (saves, place) = (gain - self.added, self.spot.map(|spot| spot.place(&run.paths)));
        let seen = |path| run.paths.tree.seen_lines.get(&path).copied();
        let may_be_noise =
            matches!(self.problem, Problem::TakingTurns { .. } | Problem::LatePartner { .. });
        (saves >= least_saving(run) * if may_be_noise { NOISE_FACTOR } else { 1.0 }).then(|| {
            Finding {
                saves: Nanos(saves as u64),
                problem: self.problem,
                path: place.map(|place| place.path),
                source: place.and_then(|place| place.source.or(seen(place.path))),
                waited_in: self.waited_in,
            }
        })
    }
}

fn least_saving(run: &Run) -> f64 {
    let (period, outlines) = (run.period(), run.outlines.iter());
    let wall = outlines
        .clone()
        .map(|it| it.end)
        .max()
        .unwrap_or(0)
        .saturating_sub(outlines.map(|it| it.begin).min().unwrap_or(0));
    ((period.end - period.start) as f64 * LEAST_PART_OF_PERIOD)
        .max(wall as f64 * LEAST_PART_OF_WALL)
        .max(LEAST_SAVING)
}

/// Every rank gains what a fix saves, so it must do away with waiting on all. Its causes may not
/// have been charged with all of that.
fn least_cost(run: &Run) -> f64 {
    const CHARGED: f64 = 0.1;
    least_saving(run) * (CHARGED * run.compared().count() as f64).max(1.0)
}

pub fn in_calls<'a>(
    run: &'a Run,
    threads: &[Thread],
    exchange: &dyn Exchange,
) -> Vec<Candidate<'a>> {
    let mut candidates = calls::late_partners(run, threads, exchange);
    candidates.extend(calls::small_messages(run, threads, exchange));
    candidates.extend(calls::polling(run, threads, exchange));
    candidates.extend(cores::shared(run, threads, exchange));
    unfinished::spare(run, threads, candidates)
}

/// `charges` are those of this shard's threads. Without them, costs are guessed from the times.
pub fn in_code<'a>(
    run: &'a Run,
    threads: &[Thread],
    charges: Option<&[Charges]>,
    exchange: &dyn Exchange,
) -> Vec<Candidate<'a>> {
    let table = Table::new(run, threads, charges, exchange);
    let slow = slow::ranks(run, &table);
    let mut candidates = imbalance::functions(run, &table, slow.as_ref());
    candidates.extend(slow);
    candidates.extend(serial::code(run, &table));
    candidates
}

fn ranks_of(run: &Run, threads: impl Iterator<Item = u32>) -> Vec<Rank> {
    let mut ranks: Vec<Rank> = threads.map(|thread| run.layout.rank_of(thread)).collect();
    ranks.dedup();
    ranks
}
