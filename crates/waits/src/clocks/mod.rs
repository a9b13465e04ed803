//! Puts all threads on one clock, on which nothing is received before it was sent.
//!
//! Each clock gets an offset and a drift. Real clocks are not quite linear, so a receive may
//! still come too early. It is then moved to its send, and what follows on its thread moves with it,
//! by an amount that fades. That may make other receives early, so it is repeated a few times.

mod bounds;
mod fit;
mod network;
mod retime;

pub use bounds::Bounds;
pub use fit::Line;

use crate::matching::{self, Aim};
use crate::run::Run;
use crate::shards::share;
use crate::thread::{Scope, Thread};
use network::Network;
use parlens_model::Exchange;
use rayon::prelude::*;
use retime::{repair, retime};
use rustc_hash::FxHashMap;

const REPAIR_ROUNDS: usize = 4;
/// A receive that is early by less is simply taken to end as its send begins.
const LEAST_REPAIR: f64 = 10_000.0;

#[derive(Debug, Default)]
pub struct Alignment {
    /// `None` if messages do not bound it.
    pub error: Option<u64>,
    /// The most that two clocks were found to differ by.
    pub greatest_offset: u64,
    pub repaired: u64,
    /// By process, how far ahead its clock was.
    leads: Vec<Line>,
}

impl Alignment {
    pub fn correct(&self, process: u32, time: u64) -> u64 {
        self.leads.get(process as usize).map_or(time, |lead| lead.correct(time))
    }
}

pub fn align(
    run: &mut Run,
    threads: &mut [Thread],
    scopes: &[Vec<Scope>],
    exchange: &dyn Exchange,
) -> Alignment {
    let mut names = FxHashMap::default();
    let clocks = run.layout.processes.iter().enumerate().map(|(position, process)| {
        let next = names.len() as u32;
        *names
            .entry((&process.host, Some(position).filter(|_| run.has_clock_per_process)))
            .or_insert(next)
    });
    let clocks: Vec<u32> = clocks.collect();
    if names.len() <= 1 {
        return Alignment { error: Some(0), ..Alignment::default() };
    }
    let own = matching::pass(run, threads, scopes, Aim::Measure(&clocks), exchange).bounds;
    let mut bounds = Bounds::default();
    share(exchange, vec![own]).into_iter().for_each(|part| bounds.merge(part));
    let network = Network::new(run, &clocks, names.len(), bounds);
    let (leads, error) = network.solve();
    let greatest_offset = network.spread(&leads) as u64;
    let by_process = clocks.iter().map(|&clock| leads[clock as usize]).collect();
    let mut alignment = Alignment { error, greatest_offset, repaired: 0, leads: by_process };
    if leads.iter().any(|&lead| lead != Line::default()) {
        retime(run, threads, &alignment.leads);
    }
    let needs_repair = network.violation(&leads) > LEAST_REPAIR;
    for _ in (0..REPAIR_ROUNDS).filter(|_| needs_repair) {
        let mut outcome = matching::pass(run, threads, scopes, Aim::Repair, exchange);
        if outcome.violations == 0 {
            break;
        }
        alignment.repaired = alignment.repaired.max(outcome.violations);
        outcome.repairs.sort_unstable();
        threads.par_iter_mut().zip(run.own_threads()).for_each(|(thread, id)| {
            let first = outcome.repairs.partition_point(|(step, _)| step.thread < id);
            let own = outcome.repairs[first..].iter().take_while(|(step, _)| step.thread == id);
            repair(thread, own.copied());
        });
        run.outlines = share(exchange, threads.iter().map(|thread| thread.outline).collect());
    }
    alignment
}
