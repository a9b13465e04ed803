//! Folds a run of failed polls and clock reads, which may alternate between a few sites.

use crate::actions::Meaning;
use parlens_store::chunk::{Action, Builder, FoldEntry};
use parlens_store::definition::Stamp;

const MAX_FOLDS: usize = 16;

#[derive(Default)]
pub struct Run {
    folds: Vec<FoldEntry>,
    /// For each fold, the definition that was last seen to be its call.
    serials: Vec<u64>,
}

impl Run {
    #[inline(always)]
    pub fn add(&mut self, builder: &mut Builder, call: &Meaning, entry: Stamp, exit: Stamp) {
        let known = self.serials.iter().position(|&serial| serial == call.serial);
        if let Some(position) = known.or_else(|| self.find_or_start(builder, call, entry)) {
            let fold = &mut self.folds[position];
            (fold.calls, fold.last_exit) = (fold.calls + 1, exit);
            fold.inside.0 += exit.0.saturating_sub(entry.0);
        }
    }

    #[inline(never)]
    fn find_or_start(
        &mut self,
        builder: &mut Builder,
        call: &Meaning,
        entry: Stamp,
    ) -> Option<usize> {
        let Action::Enter(site) = call.action else { return None };
        if let Some(position) =
            self.folds.iter().position(|fold| fold.site == site && fold.inputs == call.arguments)
        {
            self.serials[position] = call.serial;
            return Some(position);
        }
        if self.folds.len() == MAX_FOLDS {
            self.end(builder);
        }
        let inputs = call.arguments.clone();
        self.folds.push(FoldEntry {
            site,
            inputs,
            calls: 0,
            first_entry: entry,
            last_exit: entry,
            inside: Stamp(0),
        });
        self.serials.push(call.serial);
        Some(self.folds.len() - 1)
    }

    /// Must come before any other event.
    #[inline(always)]
    pub fn end(&mut self, builder: &mut Builder) {
        if !self.folds.is_empty() {
            builder.folded(&self.folds);
            self.folds.clear();
            self.serials.clear();
        }
    }
}
