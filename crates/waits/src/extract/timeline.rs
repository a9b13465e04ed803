//! Writes a thread's steps, and sums up what it does between them.
//!
//! However many functions run between two calls, each activity is written once, so the tape grows
//! with interactions and not with events. Only their order within the gap is lost.
//!
//! Failed polls with next to no work between them are a *spin*. A call that ends a spin is taken to
//! have begun with it. Each poll earns the spin some credit, and work spends it: so one interruption
//! does not end a long spin, and a loop that computes between polls never is one.

use crate::WaitKind;
use crate::step::{Activity, Flags, Role, Sample, Step};
use crate::tape::Tape;

use parlens_model::StackId;
use std::collections::BTreeMap;

const CREDIT_PER_POLL: u64 = 1_000;
const MAX_CREDIT: u64 = 10_000_000;
/// Code runs slowly after a sleep or a yield, so these parts of their time are credit too.
const SLEEP_PARTS: u64 = 10;
const POLL_PARTS: u64 = 100;
/// Up to this many pieces are searched rather than indexed.
const FEW: usize = 4;

#[derive(Default)]
struct Pieces {
    times: Vec<(Activity, u64)>,
    /// By activity, where it may be in `times`.
    positions: Vec<u32>,
    samples: BTreeMap<(Activity, StackId), u64>,
}

impl Pieces {
    #[inline(always)]
    fn of(&mut self, activity: Activity) -> &mut u64 {
        let holds =
            |&position: &usize| self.times.get(position).is_some_and(|piece| piece.0 == activity);
        let indexed = || self.positions.get(activity.index()).map(|&position| position as usize);
        let found = (0..self.times.len().min(FEW)).find(holds).or_else(|| indexed().filter(holds));
        let position = found.unwrap_or_else(|| {
            if self.times.len() >= FEW {
                self.positions.resize(self.positions.len().max(activity.index() + 1), 0);
                self.positions[activity.index()] = self.times.len() as u32;
            }
            self.times.push((activity, 0));
            self.times.len() - 1
        });
        &mut self.times[position].1
    }

    fn clear(&mut self) {
        self.times.clear();
        self.samples.clear();
    }
}

#[derive(Clone, Copy)]
struct Spin {
    start: u64,
    credit: u64,
    /// Since the last poll.
    work: u64,
    /// The part of the code's time for which it did not run.
    off_cpu: u64,
}

pub struct Timeline<'a> {
    pub tape: Tape<'a>,

    /// Where the last step ends.
    pub end: u64,
    pieces: Pieces,
    spin: Option<Spin>,
    /// Since the spin began.
    spun: Pieces,
}

impl<'a> Timeline<'a> {
    pub fn new(tape: Tape<'a>) -> Self {
        let (pieces, spun) = Default::default();
        Self { tape, end: 0, pieces, spin: None, spun }
    }

    #[inline(always)]
    pub fn work(&mut self, activity: Activity, time: u64) {
        if let Some(spin) = &mut self.spin {
            spin.work += time;
        }
        self.add(activity, time);
    }

    pub fn sleep(&mut self, activity: Activity, time: u64) {
        if let Some(spin) = &mut self.spin {
            spin.credit += time / SLEEP_PARTS;
        }
        self.add(activity, time);
    }

    pub fn lose_cpu(&mut self, time: u64) {
        if let Some(spin) = &mut self.spin {
            spin.off_cpu = spin.off_cpu.saturating_add(time);
        }
    }

    /// Time that is neither work nor credit.
    #[inline(always)]
    pub fn add(&mut self, activity: Activity, time: u64) {
        *self.current().of(activity) += time;
    }

    /// Takes back up to `time` of what was added since the last step, and returns how much.
    pub fn take_back(&mut self, activity: Activity, time: u64) -> u64 {
        self.end_spin();
        let piece = self.pieces.of(activity);
        let taken = time.min(*piece);
        *piece -= taken;
        taken
    }

    pub fn sample(&mut self, activity: Activity, stack: StackId, weight: u64) {
        let sum = self.current().samples.entry((activity, stack)).or_default();
        *sum = sum.saturating_add(weight);
    }

    /// A run of failed polls begins at `start`, and has `work` between them. Its time is added next.
    pub fn polls(&mut self, start: u64, calls: u64, inside: u64, work: u64) {
        let earned = calls.saturating_mul(CREDIT_PER_POLL).saturating_add(inside / POLL_PARTS);
        if !self.is_spinning() {
            self.end_spin();
        }
        let spin = self.spin.unwrap_or(Spin { start, credit: 0, work: 0, off_cpu: 0 });
        match spin.credit.saturating_add(earned).checked_sub(spin.work + work) {
            Some(credit) => {
                self.spin = Some(Spin { credit: credit.min(MAX_CREDIT), work: 0, ..spin })
            }
            None => self.end_spin(),
        }
    }

    #[inline(always)]
    pub fn is_spinning(&self) -> bool {
        self.spin.is_some_and(|spin| spin.work <= spin.credit + CREDIT_PER_POLL)
    }

    /// Gives the spin's time up, so that the next call can cover it. Returns when it began, its time
    /// off the CPU, and its pieces.
    pub fn take_spin(&mut self) -> Option<(u64, u64, impl Iterator<Item = (Activity, u64)>)> {
        let Spin { start, off_cpu, .. } = self.spin.filter(|_| self.is_spinning())?;
        self.spin = None;
        self.spun.samples.clear();
        Some((start, off_cpu, self.spun.times.drain(..)))
    }

    /// Drops all that the thread has done since the last step.
    pub fn discard(&mut self) {
        self.end_spin();
        self.pieces.clear();
    }

    /// Writes the time up to `enter`, and returns a step for a call that begins there.
    #[inline(always)]
    pub fn begin_call(&mut self, call: Activity, enter: u64, leave: u64) -> Step {
        let is_simple =
            self.spin.is_none() && self.pieces.times.len() <= 1 && self.pieces.samples.is_empty();
        let enter = enter.max(self.end);
        let before = if is_simple {
            self.pieces.times.pop().map_or(call, |(activity, _)| activity)
        } else {
            self.write_pieces(enter);
            call
        };
        let mut step = Step::new(Role::Work, WaitKind::LateSender, Flags::empty());
        self.end = leave.max(enter);
        (step.before, step.call, step.enter, step.leave) = (before, call, enter, self.end);
        step
    }

    /// Writes the time up to `now`.
    pub fn flush(&mut self, now: u64) {
        self.write_pieces(now.max(self.end));
    }

    #[inline(always)]
    fn current(&mut self) -> &mut Pieces {
        if self.spin.is_some() { &mut self.spun } else { &mut self.pieces }
    }

    fn end_spin(&mut self) {
        if self.spin.take().is_some() {
            for (activity, time) in self.spun.times.drain(..) {
                *self.pieces.of(activity) += time;
            }
            while let Some(((activity, stack), weight)) = self.spun.samples.pop_first() {
                self.sample(activity, stack, weight);
            }
        }
    }

    #[inline(never)]
    fn write_pieces(&mut self, until: u64) {
        self.end_spin();
        let mut step = Step::new(Role::Work, WaitKind::LateSender, Flags::empty());
        let mut times = std::mem::take(&mut self.pieces.times);
        for (position, pair) in (1..).zip(times.chunks(2)) {
            let (first, last) = (pair[0], pair[pair.len() - 1]);
            (step.before, step.call) = (first.0, last.0);
            step.enter = (self.end + first.1).min(until);
            let is_last = position * 2 >= times.len();
            step.leave = if is_last { until } else { (step.enter + last.1).min(until) };
            self.end = step.leave;
            self.tape.push(step);
        }
        times.clear();
        self.pieces.times = times;
        while let Some(((activity, stack), weight)) = self.pieces.samples.pop_first() {
            let mut step = Step::new(Role::Sample, WaitKind::LateSender, Flags::empty());
            (step.before, step.call, step.enter, step.leave) = (activity, activity, until, until);
            step.set_sample(Sample { stack: stack.0, weight, unused: 0 });
            self.end = until;
            self.tape.push(step);
        }
    }
}
