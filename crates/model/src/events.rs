//! A stretch of one location's events, complete in itself.

use crate::{Interaction, LocationId, Nanos, SiteId, StackId};
use parlens_mpi::Traffic;
use std::ops::Range;

#[derive(Debug, Default)]
pub struct Block {
    pub span: Range<Nanos>,
    /// What had been entered and not left when the block began, outermost first.
    pub open: Vec<Open>,
    pub events: Vec<Event>,
    pub folds: Vec<Fold>,
    pub transfers: Vec<Traffic>,
    pub interactions: Vec<Interaction>,
    /// For another tool's trace, how many of its event records the block stands for.
    pub records: Option<u64>,
    /// Oddities found while reading it, in sentences. They do not make the trace incomplete.
    pub remarks: Vec<String>,
    /// What every [`Bytes`] of this block refers to.
    pub arguments: Vec<u8>,
}

/// A call's inputs or outputs, as `parlens_mpi::arguments` or [`crate::gpu::Field`] specifies them.
/// Empty if it has none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Bytes {
    pub start: u32,
    pub len: u32,
}

impl Bytes {
    #[inline(always)]
    pub fn of(self, arguments: &[u8]) -> &[u8] {
        &arguments[self.start as usize..][..self.len as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Open {
    pub site: SiteId,
    pub inputs: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Event {
    pub time: Nanos,
    pub kind: EventKind,
}

const _: () = assert!(size_of::<Event>() == 24);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    Enter(Open),
    /// Leaves what was entered last.
    Leave {
        outputs: Bytes,
        exit: Exit,
    },
    /// What the innermost call has moved, as a position in the block's `transfers`. It comes just
    /// before that call's `Leave`.
    Transfer(u32),
    /// A position in the block's `interactions`. Calls of [`crate::Callee::Mpi`] have none, since
    /// their arguments say it all.
    Interaction(u32),
    /// A record that analyses have no use for, as text in the block's `arguments`.
    Note(Bytes),
    /// `weight` is the CPU time that the sample stands for.
    Sample {
        stack: StackId,
        weight: Nanos,
    },
    /// The thread did not run for this much of the time since the event before.
    OffCpu(Nanos),
    /// The GPU work just entered was launched by the call that `by` entered at `at`.
    Launched {
        by: LocationId,
        at: Nanos,
    },
    /// A run of failed polls and clock reads begins: `len` folds from position `first`.
    Folded {
        first: u32,
        len: u32,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Exit {
    Returned,
    /// A failed poll or a clock read, whose outputs were not kept.
    Idle,
    /// It was skipped, as by `longjmp`, and this is when that was noticed.
    Abandoned,
}

/// Idle calls from one site with the same inputs. Those of one run may alternate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fold {
    pub call: Open,
    pub calls: u64,
    pub first_entry: Nanos,
    pub last_exit: Nanos,
    /// The time inside the calls, without the gaps between them.
    pub inside: Nanos,
}

impl Block {
    /// Cuts away what lies outside `window`. A run of polls across an edge is cut in proportion.
    pub fn clip(&mut self, window: &Range<Nanos>) {
        if window.start <= self.span.start && self.span.end <= window.end {
            return;
        }
        let span = self.span.start.max(window.start)..self.span.end.min(window.end);
        let (mut previous, whole) = (self.span.start, self.events.len() as u64);
        self.events.retain_mut(|event| {
            let since = std::mem::replace(&mut previous, event.time)..event.time;
            let is_inside = window.contains(&event.time);
            event.time = event.time.max(span.start).min(span.end);
            match &mut event.kind {
                EventKind::OffCpu(time) => {
                    *time = time.share(overlap(&since, &span), since.end - since.start);
                    return *time > Nanos::ZERO;
                }
                &mut EventKind::Folded { first, len } => {
                    let run = &mut self.folds[first as usize..][..len as usize];
                    return run.iter_mut().map(|fold| fold.clip(&span)).sum::<u64>() > 0;
                }
                _ if since.end >= window.start => {}
                EventKind::Enter(open) => self.open.push(*open),
                EventKind::Leave { .. } => drop(self.open.pop()),
                _ => {}
            }
            is_inside
        });
        self.span = span;
        let kept = Nanos(self.events.len() as u64);
        self.records = self.records.map(|records| Nanos(records).share(kept, Nanos(whole)).0);
    }
}

impl Fold {
    /// Returns the calls that remain.
    fn clip(&mut self, window: &Range<Nanos>) -> u64 {
        let whole = self.first_entry..self.last_exit;
        if whole.start < window.start || whole.end > window.end {
            let (part, length) = (overlap(&whole, window), whole.end - whole.start);
            self.calls = Nanos(self.calls).share(part, length).0;
            self.inside = self.inside.share(part, length);
            self.first_entry = whole.start.max(window.start).min(window.end);
            self.last_exit = whole.end.min(window.end).max(window.start);
        }
        self.calls
    }
}

fn overlap(first: &Range<Nanos>, second: &Range<Nanos>) -> Nanos {
    first.end.min(second.end) - first.start.max(second.start)
}
