//! One rank, or one node, that is slower in everything. The fix is to make it as fast as the others.

use super::table::Table;
use super::{Candidate, Problem, ranks_of};
use crate::replay::Change;
use crate::run::Run;
use crate::step::Activity;
use crate::thread::Thread;
use std::collections::BTreeSet;

/// The slow take at least this many times as long as the fastest. All others take at most `LEVEL`.
const SLOW: f64 = 1.25;
const LEVEL: f64 = 1.12;
/// A function counts if it has this part of the time.
const MAJOR: f64 = 0.1;

pub fn ranks<'a>(run: &'a Run, table: &Table) -> Option<Candidate<'a>> {
    let total = |thread: u32| {
        table.functions.iter().map(|function| function.times[thread as usize] as f64).sum::<f64>()
    };
    let fastest = table.mains.iter().map(|&thread| total(thread)).reduce(f64::min)?;
    let (slow, others): (Vec<u32>, Vec<u32>) =
        table.mains.iter().partition(|&&thread| total(thread) > fastest * SLOW);
    let host = |&thread: &u32| &run.layout.processes[run.layout.process_of(thread) as usize].host;
    let hosts: BTreeSet<_> = slow.iter().map(host).collect();
    let is_node = slow.len() > 1
        && hosts.len() == 1
        && others.iter().all(|thread| !hosts.contains(host(thread)));
    if !(is_node || slow.len() == 1 && others.len() > 1)
        || others.iter().any(|&thread| total(thread) > fastest * LEVEL)
    {
        return None;
    }

    let mean_total = |threads: &[u32]| {
        threads.iter().map(|&thread| total(thread)).sum::<f64>() / threads.len() as f64
    };
    let (usual, ratio) = (mean_total(&others), mean_total(&slow) / mean_total(&others));
    let mut major = 0;
    for function in &table.functions {
        let [slow, others] =
            [&slow, &others].map(|threads| function.sum(threads) as f64 / threads.len() as f64);
        if slow > MAJOR * usual * ratio || others > MAJOR * usual {
            if !(1.0 / LEVEL..LEVEL).contains(&(slow / others / ratio)) {
                return None;
            }
            major += 1;
        }
    }
    // One rank that is slow in one function more likely has more to do there.
    if major < 2 && !is_node {
        return None;
    }
    let host = is_node.then(|| host(&slow[0]).clone());
    let problem = Problem::Slow { ranks: ranks_of(run, slow.iter().copied()), ratio, host };
    let scenario = move |id, thread: &Thread, activity: Activity| {
        let is_slow =
            slow.binary_search(&run.layout.threads_of(run.layout.process_of(id)).start).is_ok();
        Change::by(if is_slow && run.paths.is_code(thread.paths[activity.index()]) {
            1.0 / ratio
        } else {
            1.0
        })
    };
    let waited_in = table.functions.first().and_then(|function| function.waited_in);
    Some(Candidate { waited_in, ..Candidate::new(problem, None, Box::new(scenario)) })
}
