//! Puts all threads on one clock, on which nothing is received before it was sent.
//!
//! Each pair of clocks that exchanged messages gets a line, and each clock is tied to the first
//! along the chain of pairs with the least error. Real clocks are not quite linear, so a receive may
//! still come too early. It is then moved to its send, and what follows on its thread moves with it,
//! by an amount that fades. That may make other receives early, so it is repeated a few times.

mod bounds;
mod fit;

pub use bounds::Bounds;

use crate::matching::{self, Aim};
use crate::run::Run;
use crate::shards::share;
use crate::step::{Flags, StepId};
use crate::thread::{STEPS_PER_MILESTONE, Scope, Thread};
use fit::{Corridor, Line};
use parlens_model::Exchange;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const REPAIR_ROUNDS: usize = 4;
/// A repair's shift fades by one part in this many of the time that passes.
const FADE_PARTS: u64 = 5_000;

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
        let lead = self.leads.get(process as usize).map_or(0.0, |lead| lead.at(time as f64));
        time.saturating_add_signed((-lead) as i64)
    }
}

pub fn align(
    run: &mut Run,
    threads: &mut [Thread],
    scopes: &[Vec<Scope>],
    exchange: &dyn Exchange,
) -> Alignment {
    let (definitions, mut names) = (run.paths.tree.definitions, FxHashMap::default());
    let clocks = definitions.processes.iter().enumerate().map(|(position, process)| {
        let next = names.len() as u32;
        *names
            .entry((&process.host, Some(position).filter(|_| definitions.has_clock_per_process)))
            .or_insert(next)
    });
    let clocks: Vec<u32> = clocks.collect();
    if names.len() <= 1 {
        return Alignment { error: Some(0), ..Alignment::default() };
    }
    let own = matching::pass(run, threads, scopes, Aim::Measure(&clocks), exchange).bounds;
    let mut bounds = Bounds::default();
    share(exchange, vec![own]).into_iter().for_each(|part| bounds.merge(part));
    let (mut alignment, leads) = solve(run, &clocks, names.len(), &bounds);

    if leads.iter().any(|&lead| lead != Line::default()) {
        alignment.leads = clocks.iter().map(|&clock| leads[clock as usize]).collect();
        retime(run, threads, |process, time| alignment.correct(process, time));
    }
    let is_violated = bounds.0.iter().any(|(&[from, to], hull)| {
        let lead =
            |time: i64| leads[to as usize].at(time as f64) - leads[from as usize].at(time as f64);
        hull.points.iter().any(|&(time, most)| lead(time) > most as f64)
    });
    for _ in (0..REPAIR_ROUNDS).filter(|_| is_violated) {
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

/// Returns each clock's lead too. The earliest event keeps its time.
fn solve(run: &Run, clocks: &[u32], count: usize, bounds: &Bounds) -> (Alignment, Vec<Line>) {
    let (mut spans, mut inits) = (vec![[u64::MAX, 0]; count], vec![None::<u64>; count]);
    for (outline, thread) in run.outlines.iter().zip(0..) {
        let clock = clocks[run.layout.process_of(thread) as usize] as usize;
        spans[clock] = [spans[clock][0].min(outline.begin), spans[clock][1].max(outline.end)];
        inits[clock] = inits[clock].into_iter().chain(outline.init.map(|[_, leave]| leave)).min();
    }
    let mut pairs: Vec<[u32; 2]> =
        bounds.0.keys().map(|&[one, other]| [one.min(other), one.max(other)]).collect();
    pairs.sort_unstable();
    pairs.dedup();
    let fit = |&[first, second]: &[u32; 2]| {
        let inits = inits[first as usize].zip(inits[second as usize]);
        let corridor = Corridor {
            above: bounds.0.get(&[first, second]),
            below: bounds.0.get(&[second, first]),
            span: spans[first as usize].map(|time| time as f64),
            hint: inits.map(|(first, second)| (second as f64 - first as f64, first as f64)),
        };
        corridor.fit()
    };
    let fits: Vec<(Line, f64)> = pairs.par_iter().map(fit).collect();
    let mut edges = vec![Vec::new(); count];
    for (&[first, second], (line, error)) in pairs.iter().zip(fits) {
        let back = Line {
            offset: -line.offset / (1.0 + line.slope),
            slope: -line.slope / (1.0 + line.slope),
        };
        // Each as a function of the time on the clock that it leads to.
        edges[first as usize].push((
            second,
            Line { offset: -back.offset, slope: -back.slope },
            error as u64,
        ));
        edges[second as usize].push((
            first,
            Line { offset: -line.offset, slope: -line.slope },
            error as u64,
        ));
    }

    let (mut leads, mut errors) = (vec![Line::default(); count], vec![None; count]);
    let mut best: Vec<Option<u64>> = vec![None; count];
    for root in 0..count as u32 {
        let mut frontier =
            BinaryHeap::from([Reverse((if root == 0 { 0 } else { u64::MAX }, root))]);
        while let Some(Reverse((error, clock))) = frontier.pop() {
            if errors[clock as usize].is_some() {
                continue;
            }
            errors[clock as usize] = Some(error);
            let own = leads[clock as usize];
            for &(other, line, step) in &edges[clock as usize] {
                let (position, error) = (other as usize, error.saturating_add(step));
                if errors[position].is_none() && best[position].is_none_or(|best| error < best) {
                    let slope = line.slope + own.slope * (1.0 - line.slope);
                    leads[position] = Line { offset: line.offset + own.at(-line.offset), slope };
                    best[position] = Some(error);
                    frontier.push(Reverse((error, other)));
                }
            }
        }
    }

    let at_ends = leads
        .iter()
        .zip(&spans)
        .flat_map(|(lead, span)| span.map(|time| lead.at(time.min(span[1]) as f64)));
    let (least, most) =
        at_ends.fold((0f64, 0f64), |(least, most), lead| (least.min(lead), most.max(lead)));
    let first =
        leads.iter().zip(&spans).map(|(lead, span)| span[0] as f64 - lead.at(span[0] as f64));
    let begin = spans.iter().map(|span| span[0]).min().unwrap_or(0) as f64;
    let shift = first.fold(f64::INFINITY, f64::min) - begin;
    leads.iter_mut().for_each(|lead| lead.offset += shift);
    // Two clocks may each be off from the first, in opposite directions.
    errors.sort_unstable();
    let error =
        errors.iter().rev().take(2).flatten().fold(0u64, |sum, &error| sum.saturating_add(error));
    let error = Some(error).filter(|&error| error < u64::MAX);
    (Alignment { error, greatest_offset: (most - least) as u64, ..Alignment::default() }, leads)
}

/// Moves every time of every process by a function that never falls.
pub fn retime(run: &mut Run, threads: &mut [Thread], moved: impl Fn(u32, u64) -> u64 + Sync) {
    let layout = run.layout;
    for (outline, id) in run.outlines.iter_mut().zip(0..) {
        outline.retime(|time| moved(layout.process_of(id), time));
    }
    threads.par_iter_mut().zip(run.own_threads()).for_each(|(thread, id)| {
        let moved = |time| moved(layout.process_of(id), time);
        thread.outline = run.outlines[id as usize];
        thread.milestones.iter_mut().for_each(|time| *time = moved(*time));
        for position in 0..thread.tape.len() {
            let step = thread.tape.get_mut(position);
            (step.enter, step.leave) = (moved(step.enter), moved(step.leave));
            if step.has(Flags::MATCHED) {
                step.set_wait(crate::step::Wait { until: step.leave, ..step.wait() });
            }
        }
    });
}

/// `repairs` are in order of step.
fn repair(thread: &mut Thread, repairs: impl Iterator<Item = (StepId, u64)>) {
    let (mut repairs, tape) = (repairs.peekable(), &mut thread.tape);
    let (mut shift, mut since, mut first) = (0u64, 0, 0);
    let outline = thread.outline;
    while first < tape.len() && (shift > 0 || repairs.peek().is_some()) {
        let (enter, leave) = (tape.get(first).enter, tape.get(first).leave);
        let end = (first + 1..tape.len()).find(|&next| !tape.get(next).has(Flags::CONTINUES));
        let end = end.unwrap_or(tape.len());
        let moved = |time: u64| {
            time.saturating_add(shift.saturating_sub(time.saturating_sub(since) / FADE_PARTS))
        };
        let (new_enter, mut new_leave) = (moved(enter), moved(leave));
        while let Some((_, time)) = repairs.next_if(|(step, _)| step.step < end) {
            if time > new_leave {
                (new_leave, shift, since) = (time, time - leave, leave);
            }
        }
        shift = if new_leave > leave { shift } else { 0 };
        for position in (first..end).filter(|_| (new_enter, new_leave) != (enter, leave)) {
            let step = tape.get_mut(position);
            (step.enter, step.leave) = (new_enter, new_leave);
            if position % STEPS_PER_MILESTONE == STEPS_PER_MILESTONE - 1 {
                thread.milestones[(position / STEPS_PER_MILESTONE) as usize] = new_enter;
            }
        }
        if outline.init == Some([enter, leave]) {
            thread.outline.init = Some([new_enter, new_leave]);
        } else if outline.finalize == Some(enter) {
            thread.outline.finalize = Some(new_enter);
        }
        (thread.outline.end, first) = (thread.outline.end.max(new_leave), end);
    }
}
