//! Each thread's time in the functions that take longest, or cause the most waiting.

use super::least_cost;
use crate::causes::{Charges, Spot};
use crate::run::Run;
use crate::shards::{share, sum_by};
use crate::thread::Thread;
use parlens_analysis::PathId;
use parlens_model::Exchange;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const LONGEST: usize = 32;
const COSTLIEST: usize = 8;

pub struct Function {
    pub path: PathId,
    /// Its costliest line.
    pub spot: Spot,
    pub cost: u64,
    pub waited_in: Option<PathId>,
    /// By thread.
    pub times: Vec<u64>,
}

pub struct Table {
    /// The costliest first.
    pub functions: Vec<Function>,
    /// Each rank's first thread, and those with all workers.
    pub mains: Vec<u32>,
    pub workers: Vec<u32>,
}

impl Table {
    pub fn new(
        run: &Run,
        threads: &[Thread],
        charges: Option<&[Charges]>,
        exchange: &dyn Exchange,
    ) -> Self {
        let (paths, is_guess, charges) =
            (&run.paths, charges.is_none(), charges.unwrap_or_default());
        let own: Vec<_> = threads.iter().map(|thread| paths.times(thread)).collect();
        let totals = sum_by(exchange, own.iter().flatten().map(|(&path, &time)| (path, time)));
        let delays = charges.iter().flat_map(|charges| &charges.delays);
        let by_spot = sum_by(
            exchange,
            delays.map(|&(spot, [direct, indirect])| (spot, direct.saturating_add(indirect))),
        );
        let victims =
            sum_by(exchange, charges.iter().flat_map(|charges| charges.victims.iter().copied()));
        let mut costs = BTreeMap::<PathId, u64>::new();
        by_spot
            .iter()
            .for_each(|(spot, cost)| *costs.entry(spot.place(paths).path).or_default() += cost);

        let top = |amounts: &BTreeMap<PathId, u64>, count| {
            let mut top: Vec<PathId> =
                amounts.keys().copied().filter(|&path| paths.is_code(path)).collect();
            top.sort_by_key(|path| Reverse(amounts[path]));
            top.truncate(count);
            top
        };
        let mut chosen = top(&totals, LONGEST);
        let is_missing =
            |path: &PathId| !chosen.contains(path) && costs[path] as f64 > least_cost(run);
        let costliest: Vec<_> = top(&costs, COSTLIEST).into_iter().filter(is_missing).collect();
        chosen.extend(costliest);
        let row = |times: &BTreeMap<PathId, u64>| {
            chosen.iter().map(|path| times.get(path).copied().unwrap_or(0)).collect()
        };
        let rows: Vec<Vec<u64>> = share(exchange, own.iter().map(row).collect());

        let functions = chosen.iter().enumerate().map(|(column, &path)| {
            let spots = by_spot.iter().filter(|(spot, _)| spot.place(paths).path == path);
            let calls = victims.iter().filter(|((function, _), _)| *function == path);
            Function {
                path,
                spot: spots
                    .max_by_key(|(_, cost)| **cost)
                    .map_or(Spot(path, None), |(&spot, _)| spot),
                cost: costs.get(&path).copied().unwrap_or(0),
                waited_in: calls.max_by_key(|(_, cost)| **cost).map(|(&(_, call), _)| call),
                times: rows.iter().map(|row| row[column]).collect(),
            }
        });
        let all = 0..rows.len() as u32;
        let is_worker =
            |thread: u32| run.layout.is_main(thread) || run.outlines[thread as usize].is_worker;
        let mut table = Self {
            functions: functions.collect(),
            mains: all.clone().filter(|&thread| run.layout.is_main(thread)).collect(),
            workers: all.filter(|&thread| is_worker(thread)).collect(),
        };
        for position in (0..table.functions.len()).filter(|_| is_guess) {
            let function = &table.functions[position];
            let runners = table.runners(function);
            let most =
                runners.iter().map(|&thread| function.times[thread as usize]).max().unwrap_or(0);
            table.functions[position].cost =
                most.saturating_mul(runners.len() as u64) - function.sum(runners);
        }
        table.functions.sort_by_key(|function| Reverse(function.cost));
        table
    }

    /// The threads among which a function could be shared as the program is written.
    pub fn runners(&self, function: &Function) -> &[u32] {
        if function.sum(&self.workers) > function.sum(&self.mains) {
            &self.workers
        } else {
            &self.mains
        }
    }
}

impl Function {
    pub fn sum(&self, threads: &[u32]) -> u64 {
        threads.iter().map(|&thread| self.times[thread as usize]).sum()
    }

    pub fn times_of(&self, threads: &[u32]) -> Vec<f64> {
        threads.iter().map(|&thread| self.times[thread as usize] as f64).collect()
    }
}
