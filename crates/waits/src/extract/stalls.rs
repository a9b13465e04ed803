//! Tells the profile what a thread's paths do not show: time between polls, calls that never
//! returned, and collectives that cannot be matched.

use super::Shared;
use super::cursor::{Cursor, Frame};
use super::sites::Purpose;
use crate::step::Activity;
use parlens_analysis::Kind;
use parlens_model::Nanos;
use std::ops::Range;

impl Cursor<'_> {
    /// Returns when the spin began. From here on all of it is MPI's time.
    pub fn take_spin(&mut self, shared: &mut Shared) -> Option<u64> {
        let (start, mut off_cpu, pieces) = shared.links.timelines[self.thread].take_spin()?;
        let (input, nodes) = (shared.input, &self.tallier.whole.nodes);
        let seen = part_in(&input.selection.window, start..self.now);
        let mut add = |kind, time| {
            let time = Nanos(time).share(seen, Nanos(self.now) - Nanos(start));
            *self.tallier.seen.stalls.between_polls.entry(kind).or_default() += time;
        };
        for (activity, time) in pieces {
            let node = activity.node();
            let is_gap = activity == Activity::before(node as u32);
            let owner = if is_gap { nodes[node].parent as usize } else { node };
            let callee = || &input.trace.definitions().sites[nodes[owner].site.index()].callee;
            match if owner == 0 { Kind::Function } else { Kind::of(callee()) } {
                Kind::Mpi => {}
                kind if kind.is_call() => add(kind, time),
                kind => {
                    let lost = off_cpu.min(time);
                    off_cpu -= lost;
                    add(Kind::OffCpu, lost);
                    add(kind, time - lost);
                }
            }
        }
        Some(start)
    }

    pub fn add_never_returned(&mut self, shared: &Shared, frame: &Frame, during: Range<u64>) {
        let stalls = &mut self.tallier.seen.stalls;
        stalls.never_returned = part_in(&shared.input.selection.window, during);
        stalls.is_in_setup = matches!(frame.facts.purpose, Purpose::Init | Purpose::Finalize);
    }

    #[cold]
    pub fn add_bare_collective(&mut self, shared: &Shared, frame: &Frame) {
        let definitions = shared.input.trace.definitions();
        let name = definitions.name_of(&definitions.sites[frame.open.site.index()]);
        if !self.tallier.seen.bare_collectives.contains(name) {
            self.tallier.seen.bare_collectives.insert(name.into());
        }
    }
}

fn part_in(window: &Range<Nanos>, span: Range<u64>) -> Nanos {
    Nanos(span.end).min(window.end) - Nanos(span.start).max(window.start)
}
