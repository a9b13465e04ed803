//! The critical path: the chain of work through the run that has no waiting in it.
//!
//! Seen from the end, it starts at the thread that finished last, and at each wait passes to the
//! thread that was waited for.

use super::Follower;
use crate::run::Run;
use crate::step::{Activity, Role, Step};
use parlens_model::StackId;
use std::ops::Range;

/// The time before the last entry to `MPI_Init` and after that to `MPI_Finalize` is left out, as in
/// Scalasca, unless it is one part in this many of the run.
const OUTSIDE_PARTS: u64 = 20;

/// Returns the thread that it ends on too.
pub fn span(run: &Run) -> (Range<u64>, u32) {
    let inits = run.outlines.iter().filter_map(|outline| outline.init);
    let first_leave = inits.clone().map(|[_, leave]| leave).min().unwrap_or(0);
    let start = inits.map(|[enter, _]| enter).filter(|&enter| enter <= first_leave).max();
    let (start, (finish, finisher)) = (start.unwrap_or(0), run.finish());
    let mains = run.outlines.iter().zip(0..).filter(|&(_, thread)| run.layout.is_main(thread));
    let begin = mains.clone().map(|(outline, _)| outline.begin).min().unwrap_or(0);
    let (end, last) =
        mains.map(|(outline, thread)| (outline.end, thread)).max().unwrap_or_default();
    let outside = start.saturating_sub(begin) + end.saturating_sub(finish);
    if outside > end.saturating_sub(begin) / OUTSIDE_PARTS {
        (begin..end, last)
    } else {
        (start..finish, finisher)
    }
}

impl Follower<'_> {
    #[inline(always)]
    pub fn add_critical_call(&mut self, head: &Step, waited: Option<&Step>, span: &Range<u64>) {
        self.add_critical(head.call, waited.map_or(head.enter, Step::wait_end)..head.leave, span);
        if head.is(Role::Sample) && head.enter > span.start && head.enter <= span.end {
            let key = (self.past.paths[head.call.index()], StackId(head.sample().stack));
            self.critical.samples.entry(key).or_default()[0] += head.sample().weight as f64;
        }
    }

    #[inline(always)]
    pub fn add_critical_gap(&mut self, span: &Range<u64>) {
        let (past, head) = (&mut self.past, self.call.start);
        let start = if head == 0 { past.begin } else { past.tape.get(head - 1).leave };
        let head = past.tape.get(head);
        let (gap, end) = (head.before, head.enter);
        self.add_critical(gap, start..end, span);
    }

    #[inline(always)]
    fn add_critical(&mut self, activity: Activity, during: Range<u64>, span: &Range<u64>) {
        let time = during.end.min(span.end).saturating_sub(during.start.max(span.start));
        if time > 0 {
            self.critical.amounts.entry(self.past.paths[activity.index()]).or_default().0[0] +=
                time as f64;
        }
    }
}
