//! Writes replies into the steps, and then decides for each call whether it waited, and for whom.

use super::collectives::LEAST_WAIT_AT_CREATE;
use super::verdicts::{News, Reply, Verdicts};
use crate::WaitKind;
use crate::step::{Activity, Flags, Role, Step, StepId, Wait};
use crate::thread::Thread;
use std::collections::VecDeque;
use std::ops::Range;

/// This many of the latest late senders may still turn out to have come in the wrong order.
const REMEMBERED_SENDERS: usize = 100;

#[derive(Default)]
struct Cursor {
    /// The first call that has not been settled, and the first of its steps that may be open.
    call: u32,
    checked: u32,
    /// When the call before it ended.
    now: u64,
    /// When each was sent, which rises, and the wait for it.
    late_senders: VecDeque<(u64, Activity, u64)>,
}

pub struct Settler {
    first_thread: u32,
    cursors: Vec<Cursor>,
    pub repairs: Vec<(StepId, u64)>,
}

impl Settler {
    pub fn new(threads: Range<u32>) -> Self {
        let cursors = threads.clone().map(|_| Cursor::default()).collect();
        Self { first_thread: threads.start, cursors, repairs: Vec::new() }
    }

    pub fn is_done(&self, threads: &[Thread]) -> bool {
        self.cursors.iter().zip(threads).all(|(cursor, thread)| cursor.call == thread.tape.len())
    }

    #[inline(always)]
    pub fn apply(&mut self, threads: &mut [Thread], reply: &Reply) {
        if let News::LeaveAt(time) = reply.news {
            return self.repairs.push((reply.to, time));
        }
        let step =
            threads[(reply.to.thread - self.first_thread) as usize].tape.get_mut(reply.to.step);
        let mut gate = step.gate();
        match reply.news {
            News::Hub { hub, until, rest, flags } => {
                step.flags = (step.flags - Flags::OPEN) | Flags::MATCHED | flags;
                return step.set_wait(Wait { hub, until, rest });
            }
            News::NoHub | News::LeaveAt(_) => return step.flags.remove(Flags::OPEN),
            News::Counts { other_givers, takers } => {
                step.flags |= Flags::GATED | Flags::HUB;
                (gate.hub.thread, gate.hub.step) =
                    (gate.hub.thread + other_givers, gate.hub.step + takers);
            }
            News::Gate(hub) => {
                step.flags |= Flags::GATED;
                gate.hub = hub;
            }
            News::MeetsGroup { group, first_leave } => {
                step.flags |= Flags::MEETS_GROUP;
                (gate.partner, gate.rest) = (group, step.leave.saturating_sub(first_leave) as f32);
            }
            News::Waiter { thread, leave } => {
                gate.waiters += 1;
                if !step.has(Flags::MEETS_GROUP) && thread < gate.partner {
                    (gate.partner, gate.rest) = (thread, step.leave.saturating_sub(leave) as f32);
                }
            }
        }
        step.set_gate(gate);
    }

    /// Goes through about `most` of each thread's `scanned` steps, up to the first call with an open taker.
    pub fn settle(
        &mut self,
        threads: &mut [Thread],
        scanned: &[u32],
        most: usize,
        verdicts: &mut Verdicts,
    ) {
        for ((cursor, thread), id) in self.cursors.iter_mut().zip(threads).zip(self.first_thread..)
        {
            let stop = scanned[(id - self.first_thread) as usize]
                .min(cursor.call.saturating_add(most as u32));
            while cursor.call < stop {
                let Some((end, has_takers)) = cursor.end_of_call(thread) else { break };
                let waited = has_takers.then(|| cursor.settle(thread, id, end, verdicts)).flatten();
                cursor.add_spent(thread, waited);
                cursor.call = end;
            }
        }
    }
}

impl Cursor {
    /// `None` while one of its takers is open.
    #[inline(always)]
    fn end_of_call(&mut self, thread: &mut Thread) -> Option<(u32, bool)> {
        let mut has_takers = self.checked > self.call;
        while self.checked < thread.tape.len() {
            let step = thread.tape.get(self.checked);
            if self.checked > self.call && !step.has(Flags::CONTINUES) {
                break;
            }
            if step.has(Flags::OPEN) {
                return None;
            }
            has_takers |= step.has(Flags::MATCHED);
            self.checked += 1;
        }
        Some((self.checked, has_takers))
    }

    /// A call has at most one wait, its longest. A late receiver counts only if there is no other.
    /// Returns when it ends.
    #[inline(always)]
    fn settle(
        &mut self,
        thread: &mut Thread,
        id: u32,
        end: u32,
        verdicts: &mut Verdicts,
    ) -> Option<u64> {
        let mut longest: Option<((bool, u64), u32)> = None;
        for position in self.call..end {
            let step = *thread.tape.get(position);
            if !(step.is(Role::Taker) && step.has(Flags::MATCHED)) {
                continue;
            }
            let (kind, length) = (step.kind(), step.wait_end() - step.enter);
            self.add_details(thread, &step);
            let least = if kind == WaitKind::Handle { LEAST_WAIT_AT_CREATE } else { 1 };
            if length >= least && !step.has(Flags::NEVER_WAITS) {
                let key = (kind != WaitKind::LateReceiver, length);
                longest = longest.filter(|&(best, _)| best >= key).or(Some((key, position)));
            }
        }
        let ((_, mut length), position) = longest?;
        let step = thread.tape.get_mut(position);
        step.flags.set(Flags::WAITED, !step.has(Flags::BLAMELESS));
        let (step, wait) = (*step, step.wait());
        if step.kind() == WaitKind::TeamBarrier && wait.rest > 0.0 {
            let for_tasks = length.min(wait.rest as u64);
            *thread.waits.entry((step.call, WaitKind::Tasks)).or_default() += for_tasks;
            length -= for_tasks;
        }
        *thread.waits.entry((step.call, step.kind())).or_default() += length;
        if step.kind() == WaitKind::LateSender {
            if self.late_senders.len() == REMEMBERED_SENDERS {
                self.late_senders.pop_front();
            }
            self.late_senders.push_back((wait.until, step.call, length));
        }
        if step.has(Flags::GATED | Flags::WAITED) {
            verdicts.reply(wait.hub, News::Waiter { thread: id, leave: step.leave });
        }
        Some(step.wait_end())
    }

    #[inline(always)]
    fn add_spent(&mut self, thread: &mut Thread, waited: Option<u64>) {
        let call = thread.tape.get(self.call);
        let gap = call.enter.saturating_sub(self.now.max(thread.outline.begin));
        let own = call.leave - waited.unwrap_or(call.enter);
        for (activity, time) in [(call.before, gap), (call.call, own)] {
            let spent = &mut thread.spent[activity.index()];
            (spent.time, spent.pieces) = (spent.time + time, spent.pieces + u64::from(time > 0));
        }
        self.now = call.leave;
    }

    #[inline(always)]
    fn add_details(&mut self, thread: &mut Thread, step: &Step) {
        let completion = match step.kind() {
            WaitKind::LateSender => {
                while let Some(&(sent, call, length)) = self.late_senders.back() {
                    if sent <= step.wait().until {
                        break;
                    }
                    *thread.waits.entry((call, WaitKind::WrongOrder)).or_default() += length;
                    self.late_senders.pop_back();
                }
                return;
            }
            WaitKind::Barrier => WaitKind::BarrierCompletion,
            WaitKind::AllToAll => WaitKind::AllToAllCompletion,
            WaitKind::Init => WaitKind::InitCompletion,
            _ => return,
        };
        if step.has(Flags::MEETS_GROUP) {
            *thread.waits.entry((step.call, completion)).or_default() += step.wait().rest as u64;
        }
    }
}
