//! Code that one thread runs while the rest of its team is idle. The fix is for all to share it.

use super::imbalance::share_of;
use super::table::Table;
use super::{Candidate, Problem};
use crate::replay::Change;
use crate::run::Run;
use crate::thread::Thread;
use parlens_model::Nanos;

pub fn code<'a>(run: &'a Run, table: &Table) -> Option<Candidate<'a>> {
    let has_teams = table.workers.len() > table.mains.len();
    let serial = || {
        table
            .functions
            .iter()
            .filter(|function| has_teams && table.runners(function).len() == table.mains.len())
    };
    let longest = serial().max_by_key(|function| function.sum(&table.mains))?;
    let time = |&thread: &u32| serial().map(|function| function.times[thread as usize]).sum();
    let problem = Problem::OneThread { time: Nanos(table.mains.iter().map(time).max()?) };
    let paths: Vec<_> = serial().map(|function| function.path).collect();
    let scenario = move |id, thread: &Thread, activity| {
        let workers = run
            .outlines_of(run.layout.process_of(id))
            .iter()
            .skip(1)
            .filter(|outline| outline.is_worker);
        let share = share_of(run, thread, activity, &paths);
        Change::by(1.0 - share + share / (1 + workers.count()) as f64)
    };
    Some(Candidate::new(problem, Some(longest.spot), Box::new(scenario)))
}
