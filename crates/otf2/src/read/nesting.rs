//! Keeps entries and exits nested, whatever the records say.

use super::decoder::Decoder;
use crate::regions::Entry;
use parlens_model::{Bytes, EventKind, Exit, Interaction, Open};

/// How far down the stack a region that is left out of order is looked for.
const DEEPEST_REPAIR: usize = 256;

impl<const NOTES: bool> Decoder<'_, NOTES> {
    #[inline(always)]
    pub(super) fn enter(&mut self, entry: Entry) {
        self.open.push(entry);
        self.push(EventKind::Enter(Open { site: entry.site, inputs: Bytes::default() }));
        if entry.is_team_barrier && self.teams > 0 {
            self.interact(Interaction::TeamBarrier);
        }
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, entry: Entry) {
        match self.open.last() {
            Some(innermost) if innermost.region == entry.region => self.close(Exit::Returned),
            _ => self.leave_out_of_order(entry),
        }
    }

    #[inline(always)]
    fn close(&mut self, exit: Exit) {
        self.open.pop();
        self.push(EventKind::Leave { outputs: Bytes::default(), exit });
    }

    #[cold]
    fn leave_out_of_order(&mut self, entry: Entry) {
        let mut downwards = self.open.iter().rev().take(DEEPEST_REPAIR);
        match downwards.position(|open| open.region == entry.region) {
            Some(above) => {
                (0..above).for_each(|_| self.close(Exit::Abandoned));
                self.close(Exit::Returned);
            }
            None => self.remark_on(entry, "was left while it was not open, which is ignored"),
        }
    }

    pub(super) fn remark_on_open_regions(&mut self) {
        for entry in self.open.clone() {
            self.remark_on(entry, "was never left, and counts until its thread's last event");
        }
    }

    pub(super) fn innermost_name(&self) -> Option<&str> {
        Some(self.name_of(*self.open.last()?))
    }

    fn name_of(&self, entry: Entry) -> &str {
        let definitions = &self.archive.definitions;
        definitions.name_of(&definitions.sites[entry.site.index()])
    }

    fn remark_on(&mut self, entry: Entry, what: &str) {
        if self.has_room_for_remarks() {
            self.remark(format!("The region {} {what}.", self.name_of(entry)));
        }
    }
}
