//! Ranks that take turns on a core. The fix is a core for each.

use super::{Candidate, Problem, ranks_of};
use crate::replay::Change;
use crate::run::Run;
use crate::shards::share;
use crate::step::Activity;
use crate::thread::Thread;
use parlens_analysis::Kind;
use parlens_model::{Exchange, Nanos};
use std::collections::BTreeMap;

/// A rank is held back if it is off the CPU for this part of the time that it wants to compute.
const LEAST_OFF_CPU: f64 = 0.35;
/// It must compute for this part of the run, for that to mean anything.
const LEAST_COMPUTING: f64 = 0.1;
/// Processes that start together lose this much to each other anyway.
const LEAST_LOST: f64 = 100e6;

pub fn shared<'a>(
    run: &'a Run,
    threads: &[Thread],
    exchange: &dyn Exchange,
) -> Option<Candidate<'a>> {
    let kind = move |thread: &Thread, activity: Activity| {
        run.paths.tree[thread.paths[activity.index()]].kind
    };
    let times = |thread: &Thread| {
        let (mut on, mut off) = (Nanos::ZERO, Nanos::ZERO);
        for (node, position) in thread.tally.nodes.iter().zip(0..) {
            let is_code = !kind(thread, Activity::within(position)).is_call();
            (on, off) = (
                on + node.before + if is_code { node.within } else { Nanos::ZERO },
                off + node.off_cpu,
            );
        }
        ((on + off).0 as f64, off.0 as f64)
    };
    let (times, period) = (share(exchange, threads.iter().map(times).collect()), run.period());
    let mut by_host = BTreeMap::<&str, Vec<u32>>::new();
    for (&(wanted, off), thread) in
        times.iter().zip(0..).filter(|&(_, thread)| run.layout.is_main(thread))
    {
        if off > LEAST_LOST.max(LEAST_OFF_CPU * wanted)
            && wanted > LEAST_COMPUTING * (period.end - period.start) as f64
        {
            let process = &run.layout.processes[run.layout.process_of(thread) as usize];
            by_host.entry(&process.host).or_default().push(thread);
        }
    }
    let mut held: Vec<u32> =
        by_host.into_values().filter(|threads| threads.len() > 1).flatten().collect();
    held.sort_unstable();
    held.first()?;
    let part = move |thread: u32| times[thread as usize].1 / times[thread as usize].0;
    let off_cpu = held.iter().map(|&thread| part(thread)).sum::<f64>() / held.len() as f64;
    let problem = Problem::SharedCores { ranks: ranks_of(run, held.iter().copied()), off_cpu };
    // In MPI such a rank's time is mostly spent getting the core back, which is not recorded there.
    let scenario = move |id, thread: &Thread, activity| match kind(thread, activity) {
        _ if held.binary_search(&id).is_err() => Change::NONE,
        Kind::Mpi
            if run.paths.tree[thread.paths[activity.index()]].name.starts_with("MPI_Init") =>
        {
            Change::NONE
        }
        Kind::Mpi => Change::by(0.0),
        kind if kind.is_call() => Change::NONE,
        _ => Change::by(1.0 - part(id)),
    };
    Some(Candidate::new(problem, None, Box::new(scenario)))
}
