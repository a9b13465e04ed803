//! Changes the times of steps.

use super::Line;
use crate::run::Run;
use crate::step::{Flags, StepId};
use crate::thread::Thread;
use rayon::prelude::*;

/// A repair's shift fades by one part in this many of the time that passes.
const FADE_PARTS: u64 = 5_000;

/// `leads` are by process.
pub fn retime(run: &mut Run, threads: &mut [Thread], leads: &[Line]) {
    let layout = run.layout;
    let lead = |thread| leads[layout.process_of(thread) as usize];
    for (outline, id) in run.outlines.iter_mut().zip(0..) {
        outline.retime(|time| lead(id).correct(time));
    }
    threads.par_iter_mut().zip(run.own_threads()).for_each(|(thread, id)| {
        thread.outline = run.outlines[id as usize];
        thread.tape.retime(lead(id));
    });
}

/// `repairs` are in order of step.
pub fn repair(thread: &mut Thread, repairs: impl Iterator<Item = (StepId, u64)>) {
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
        }
        if outline.init == Some([enter, leave]) {
            thread.outline.init = Some([new_enter, new_leave]);
        } else if outline.finalize == Some(enter) {
            thread.outline.finalize = Some(new_enter);
        }
        (thread.outline.end, first) = (thread.outline.end.max(new_leave), end);
    }
}
