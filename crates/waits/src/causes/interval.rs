//! What a thread did between last meeting a partner and entering a call.

use crate::WaitKind;
use crate::run::Run;
use crate::step::{Flags, Role, Step};
use crate::tape::Tape;
use parlens_analysis::PathId;
use parlens_model::StackId;

/// A thread may look back over this many steps for each step that it has. Rare long intervals are
/// then exact, and a master of thousands of workers still takes time in proportion to its steps.
const LOOKS_PER_STEP: u64 = 256;

pub struct Interval {
    pub since: u64,
    /// By path, without waiting.
    times: Vec<u64>,
    pub paths: Vec<PathId>,
    /// Each with the path in whose own time it was taken.
    pub samples: Vec<(PathId, StackId, u64)>,
    pub waiting: u64,
    /// The first step of the first call that lies wholly inside.
    pub first_step: u32,
    /// The first step of a call whose wait is partly inside, and that part of it.
    pub cut_wait: Option<(u32, f64)>,
}

/// One thread's steps, as the backward pass reads them.
pub struct Past<'a> {
    pub id: u32,
    pub tape: Tape<'a>,
    pub paths: &'a [PathId],
    pub begin: u64,
    looks: u64,
}

impl<'a> Past<'a> {
    pub fn new(id: u32, tape: Tape<'a>, paths: &'a [PathId], begin: u64) -> Self {
        Self { id, looks: 0, tape, paths, begin }
    }
}

impl Interval {
    pub fn new(paths: usize) -> Self {
        let (times, (paths, samples)) = (vec![0; paths], Default::default());
        Self { since: 0, times, paths, samples, waiting: 0, first_step: 0, cut_wait: None }
    }

    #[inline(always)]
    pub fn time(&self, path: PathId) -> u64 {
        self.times[path.index()]
    }

    /// Goes back from the call that begins with step `head`: to `since`, or else to the last meeting.
    #[inline(always)]
    pub fn measure(
        &mut self,
        run: &Run,
        past: &mut Past,
        head: u32,
        partner: u32,
        since: Option<u64>,
    ) {
        self.paths.drain(..).for_each(|path| self.times[path.index()] = 0);
        self.samples.clear();
        (self.since, self.waiting, self.first_step, self.cut_wait) =
            (since.unwrap_or(0), 0, head, None);
        let allowed =
            u64::from(past.tape.len() - head + 1) * LOOKS_PER_STEP + u64::from(past.tape.len());
        let (mut is_known, mut position) = (since.is_some(), head);
        let (mut gap, mut gap_end) = (past.tape.get(head).before, past.tape.get(head).enter);
        loop {
            let leave = if position == 0 { past.begin } else { past.tape.get(position - 1).leave };
            self.add(past.paths[gap.index()], gap_end.saturating_sub(leave.max(self.since)));
            if position == 0 || past.looks > allowed || is_known && leave <= self.since {
                self.since = self.since.max(leave);
                return;
            }
            let (mut wait_end, mut is_wait_state, mut is_released) = (0, false, false);
            let step = loop {
                (position, past.looks) = (position - 1, past.looks + 1);
                let step = past.tape.get(position);
                if step.has(Flags::WAITED) {
                    (wait_end, is_wait_state) = (step.wait_end(), step.kind().is_wait_state());
                    is_released =
                        matches!(step.kind(), WaitKind::LateReceiver | WaitKind::LateBroadcast)
                            && { step.wait().hub }.thread == partner;
                } else if step.is(Role::Sample) {
                    let sample = step.sample();
                    self.samples.push((
                        past.paths[step.call.index()],
                        StackId(sample.stack),
                        sample.weight,
                    ));
                }
                if !is_known && let Some(rest) = meeting(run, step, past.id, partner) {
                    (self.since, is_known) =
                        (step.leave.saturating_sub(rest as u64).max(step.enter), true);
                }
                if position == 0 || !step.has(Flags::CONTINUES) {
                    break step;
                }
            };
            let (start, is_last) =
                (step.enter.max(self.since), is_known && step.enter <= self.since);
            let ready = wait_end.max(start);
            // A thread that its partner had to release starts afresh as that call ends.
            if !(is_last && is_released) {
                self.add(past.paths[step.call.index()], step.leave.saturating_sub(ready));
            }
            if is_wait_state && ready > start {
                self.waiting += ready - start;
                let part = (ready - start) as f64 / (ready - step.enter) as f64;
                self.cut_wait = Some((position, part)).filter(|_| is_last);
            }
            if is_last {
                return;
            }
            (gap, gap_end, self.first_step) = (step.before, step.enter, position);
        }
    }

    #[inline(always)]
    fn add(&mut self, path: PathId, time: u64) {
        let sum = &mut self.times[path.index()];
        if *sum == 0 && time > 0 {
            self.paths.push(path);
        }
        *sum += time;
    }
}

/// If the thread met `partner` at this step: how long before the call's end the first of them left.
#[inline(always)]
fn meeting(run: &Run, step: &Step, thread: u32, partner: u32) -> Option<f32> {
    if !step.is_giver() {
        let has_waited = step.flags & (Flags::WAITED | Flags::MEETS_GROUP) == Flags::WAITED;
        return (has_waited && { step.wait().hub }.thread == partner).then(|| step.wait().rest);
    }
    let gate = step.gate();
    let has_met = if step.has(Flags::MEETS_GROUP) {
        let process = run.layout.process_of(partner);
        let is_sibling = process == run.layout.process_of(thread);
        step.kind().is_between_threads() == is_sibling
            && run.groups.all[gate.partner as usize].contains(process)
    } else {
        gate.waiters > 1 || gate.waiters == 1 && gate.partner == partner
    };
    has_met.then_some(gate.rest)
}
