//! Charges each wait to the code that caused it, and follows the critical path, backwards in time.
//!
//! The method is Böhme's. Since two threads last met, the late one has spent more time than the
//! waiting one on some paths, and may have waited itself. The wait is divided in proportion: the
//! excess on each path bears a *direct* cost, and each of the late thread's own waits takes its part
//! along, to be divided again as an *indirect* cost when the pass gets to it.

mod blame;
mod critical;
mod interval;
mod ledger;

pub use ledger::Spot;

use crate::run::Run;
use crate::step::{Flags, Step};
use crate::sweep::{Desk, Pass, STEPS_TOUCHED, Status, sweep};
use crate::thread::Thread;
use blame::{Blame, Inbox};
use interval::{Interval, Past};
use ledger::Ledger;
use parlens_analysis::PathId;
use parlens_model::Exchange;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

/// A shard may be blamed far more often than it blames.
const MOST_SPARE: usize = 1 << 16;

/// What one thread has been charged with.
#[derive(Serialize, Deserialize)]
pub struct Charges {
    /// Direct and indirect.
    pub delays: Vec<(Spot, [u64; 2])>,
    pub critical: Vec<(Spot, [u64; 1])>,
    /// By its function and the call that waited for it, a measure of how much.
    pub victims: Vec<((PathId, PathId), u64)>,
}

struct Follower<'a> {
    past: Past<'a>,
    /// The steps of the call that it has come back to. Its wait has been blamed unless this is empty.
    call: Range<u32>,
    inbox: Inbox,
    /// Each wait from such a step on takes this multiple of its length along, as the bits of a float.
    multiples: BinaryHeap<(u32, u64)>,
    multiple: f64,
    is_critical: bool,
    delays: Ledger<2>,
    critical: Ledger<1>,
    victims: FxHashMap<(Spot, PathId), f64>,
}

struct Backward<'a> {
    run: &'a Run<'a, 'a>,
    first_thread: u32,
    followers: Vec<Follower<'a>>,

    heard: Vec<Blame>,
    spare_blames: Vec<Blame>,
    interval: Interval,
    /// By path: a waiter's times, and the sum of the factors that the excess has been charged with.
    waiter_times: Vec<u64>,
    factors: Vec<f64>,
    critical_span: Range<u64>,
}

/// Returns the charges of this shard's threads.
pub fn follow(
    run: &Run,
    threads: &[Thread],
    horizons: &[u64],
    exchange: &dyn Exchange,
) -> Vec<Charges> {
    let (critical_span, last) = critical::span(run);
    let followers = threads.iter().zip(run.own_threads()).map(|(thread, id)| Follower {
        past: Past::new(id, thread.tape.clone(), &thread.paths, thread.outline.begin),
        call: thread.tape.len()..thread.tape.len(),
        inbox: Inbox::default(),
        multiples: BinaryHeap::new(),
        multiple: 0.0,
        is_critical: id == last,
        delays: Ledger::default(),
        critical: Ledger::default(),
        victims: FxHashMap::default(),
    });
    let paths = run.paths.tree.nodes.len();
    let mut pass = Backward {
        run,
        first_thread: run.own_threads().start,
        followers: followers.collect(),

        heard: Vec::new(),
        spare_blames: Vec::new(),
        interval: Interval::new(paths),
        waiter_times: vec![0; paths],
        factors: vec![0.0; paths],
        critical_span,
    };
    let horizons: Vec<u64> = horizons.iter().rev().skip(1).copied().chain([0]).collect();
    sweep(run, &mut pass, &horizons, run.progress, exchange);
    let charges = pass.followers.into_iter().map(|follower| {
        let victims = BTreeMap::from_iter(follower.victims).into_iter();
        Charges {
            delays: follower.delays.divide(&run.paths),
            critical: follower.critical.divide(&run.paths),
            victims: victims
                .map(|((spot, call), cost)| ((spot.place(&run.paths).path, call), cost as u64))
                .collect(),
        }
    });
    charges.collect()
}

impl Pass for Backward<'_> {
    type Mail = Blame;
    const NAME: &'static str = "Finding causes";

    fn advance(&mut self, thread: u32, horizon: u64, desk: &mut Desk<Blame>) -> Status {
        let local = (thread - self.first_thread) as usize;
        loop {
            let follower = &mut self.followers[local];
            if follower.call.is_empty() {
                let (tape, end) = (&mut follower.past.tape, follower.call.start);
                if end == 0 {
                    return Status::Done;
                } else if tape.get(end - 1).leave < horizon {
                    return Status::AtHorizon;
                }
                let (mut head, mut waited, mut blamed) = (end, None, 0);
                let first = loop {
                    head -= 1;
                    let step = tape.get(head);
                    if step.has(Flags::WAITED | Flags::GATED) {
                        waited = Some(*step);
                    } else if step.has(Flags::HUB) && step.gate().waiters > 0 {
                        blamed = blamed.max(head + 1);
                    }
                    if head == 0 || !step.has(Flags::CONTINUES) {
                        break *step;
                    }
                };
                follower.call = head..blamed.max(head);
                if follower.is_critical {
                    follower.add_critical_call(&first, waited.as_ref(), &self.critical_span);
                }
                if let Some(taker) = waited {
                    self.blame(local, &taker, desk);
                }
            }
            if !self.answer(local) {
                return Status::Blocked;
            }
            let follower = &mut self.followers[local];
            if follower.is_critical {
                follower.add_critical_gap(&self.critical_span);
            }
        }
    }

    #[inline(always)]
    fn receive(&mut self, blame: Blame, desk: &mut Desk<Blame>) {
        let thread = blame.hub.thread;
        if self.followers[(thread - self.first_thread) as usize].inbox.add(blame) {
            desk.wake(thread);
        }
    }

    fn touch(&self, thread: u32) {
        let Follower { past, call, .. } = &self.followers[(thread - self.first_thread) as usize];
        past.tape.touch(call.start.saturating_sub(STEPS_TOUCHED)..call.start);
    }

    fn position(&mut self, thread: u32) -> u64 {
        let follower = &mut self.followers[(thread - self.first_thread) as usize];
        u64::MAX - follower.past.tape.get(follower.call.start).enter
    }

    fn release(&mut self, thread: u32) {
        let follower = &mut self.followers[(thread - self.first_thread) as usize];
        follower.inbox.give_up();
    }
}

impl Backward<'_> {
    #[inline(always)]
    fn blame(&mut self, local: usize, taker: &Step, desk: &mut Desk<Blame>) {
        let (follower, mut blame) =
            (&mut self.followers[local], self.spare_blames.pop().unwrap_or_default());
        let (head, layout) = (follower.call.start, self.run.layout);
        while let Some(&(_, multiple)) =
            follower.multiples.peek().filter(|&&(first, _)| first > head)
        {
            follower.multiples.pop();
            let rest = follower.multiple - f64::from_bits(multiple);
            follower.multiple = if follower.multiples.is_empty() { 0.0 } else { rest.max(0.0) };
        }
        (blame.hub, blame.waiter) = (taker.wait().hub, follower.past.id);
        blame.call = follower.past.paths[taker.call.index()];
        blame.is_critical = follower.is_critical && taker.enter < self.critical_span.end;
        follower.is_critical &= !blame.is_critical;
        let length = if taker.kind().is_wait_state() {
            (taker.wait_end() - taker.enter) as f64
        } else {
            0.0
        };
        let is_selected = layout.is_selected[layout.process_of(blame.waiter) as usize];
        blame.costs = [if is_selected { length } else { 0.0 }, length * follower.multiple];
        blame.times.clear();
        blame.samples.clear();
        if blame.costs != [0.0; 2] {
            let interval = &mut self.interval;
            interval.measure(self.run, &mut follower.past, head, blame.hub.thread, None);
            blame.since = interval.since;
            blame.times.extend(interval.paths.iter().map(|&path| (path, interval.time(path))));
            blame.samples.extend_from_slice(&interval.samples);
        }
        if desk.is_here(blame.hub.thread) {
            self.receive(blame, desk);
        } else {
            desk.post(blame.hub.thread, blame);
        }
    }

    /// Deals with those who waited for the call's givers. Returns whether all have been heard.
    #[inline(always)]
    fn answer(&mut self, local: usize) -> bool {
        while !self.followers[local].call.is_empty() {
            let follower = &mut self.followers[local];
            let position = follower.call.end - 1;
            let step = follower.past.tape.get(position);
            if step.has(Flags::HUB) && step.gate().waiters > 0 {
                if !follower.inbox.take(position, step.gate().waiters, &mut self.heard) {
                    return false;
                }
                let mut blames = std::mem::take(&mut self.heard);
                follower.is_critical |= blames.iter().any(|blame| blame.is_critical);
                blames.sort_unstable_by_key(|blame| {
                    (blame.costs == [0.0; 2], blame.since, blame.waiter)
                });
                let costly = blames.partition_point(|blame| blame.costs != [0.0; 2]);
                blames[..costly]
                    .chunk_by(|one, other| one.since == other.since)
                    .for_each(|alike| self.charge(local, alike));
                self.spare_blames.append(&mut blames);
                self.spare_blames.truncate(MOST_SPARE);
                self.heard = blames;
            }
            self.followers[local].call.end -= 1;
        }
        true
    }

    /// `blames` all last met this thread at one time.
    #[inline(always)]
    fn charge(&mut self, local: usize, blames: &[Blame]) {
        let (follower, own, first) = (&mut self.followers[local], &mut self.interval, &blames[0]);
        own.measure(
            self.run,
            &mut follower.past,
            follower.call.start,
            first.waiter,
            Some(first.since),
        );
        let mut multiple = 0.0;
        for blame in blames {
            blame.times.iter().for_each(|&(path, time)| self.waiter_times[path.index()] = time);
            let excess =
                |path: PathId| own.time(path).saturating_sub(self.waiter_times[path.index()]);
            let whole = (own.paths.iter().map(|&path| excess(path)).sum::<u64>() + own.waiting)
                .max(1) as f64;
            let factors = [(blame.costs[0] / whole).min(1.0), blame.costs[1] / whole];
            let factor = factors[0] + factors[1];
            multiple += factor;
            for &path in own.paths.iter().filter(|&&path| excess(path) > 0) {
                let (sums, excess) =
                    (&mut follower.delays.amounts.entry(path).or_default().0, excess(path) as f64);
                *sums = [sums[0] + factors[0] * excess, sums[1] + factors[1] * excess];
                self.factors[path.index()] += factor;
            }
            for &(path, stack, weight) in
                blame.samples.iter().filter(|&&(path, ..)| excess(path) > 0)
            {
                follower.delays.samples.entry((path, stack)).or_default()[1] +=
                    factor * weight as f64;
            }
            let heaviest = own.paths.iter().copied().max_by_key(|&path| excess(path));
            if let Some(path) = heaviest.filter(|&path| self.run.paths.is_code(path)) {
                *follower.victims.entry((Spot(path, None), blame.call)).or_default() +=
                    factor * excess(path) as f64;
            }
            blame.times.iter().for_each(|&(path, _)| self.waiter_times[path.index()] = 0);
        }
        for &(path, stack, weight) in &own.samples {
            let weight = self.factors[path.index()] * weight as f64;
            follower.delays.samples.entry((path, stack)).or_default()[0] += weight;
            *follower.victims.entry((Spot(path, Some(stack)), first.call)).or_default() += weight;
        }
        own.paths.iter().for_each(|path| self.factors[path.index()] = 0.0);
        if own.waiting > 0 {
            let (cut, part) = own.cut_wait.unwrap_or_default();
            follower.multiple += multiple;
            follower.multiples.push((own.first_step, (multiple * (1.0 - part)).to_bits()));
            follower.multiples.extend(own.cut_wait.map(|_| (cut, (multiple * part).to_bits())));
        }
    }
}
