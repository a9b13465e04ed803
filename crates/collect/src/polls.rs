//! Folds a run of failed polls and clock reads, which may alternate between a few sites.

use parlens_model::SiteId;
use parlens_store::chunk::{Builder, FoldEntry};
use parlens_store::definition::Stamp;

const MAX_FOLDS: usize = 16;

#[derive(Default)]
pub struct Run(Vec<FoldEntry>);

impl Run {
    #[inline(always)]
    pub fn add(
        &mut self,
        builder: &mut Builder,
        site: SiteId,
        inputs: &[u8],
        entry: Stamp,
        exit: Stamp,
    ) {
        let inside = exit.0.saturating_sub(entry.0);
        match self.0.iter_mut().find(|fold| fold.site == site && fold.inputs == inputs) {
            Some(fold) => {
                (fold.calls, fold.last_exit, fold.inside.0) =
                    (fold.calls + 1, exit, fold.inside.0 + inside)
            }
            None => {
                if self.0.len() == MAX_FOLDS {
                    self.end(builder);
                }
                let inputs = inputs.to_vec();
                self.0.push(FoldEntry {
                    site,
                    inputs,
                    calls: 1,
                    first_entry: entry,
                    last_exit: exit,
                    inside: Stamp(inside),
                });
            }
        }
    }

    /// Must come before any other event.
    #[inline(always)]
    pub fn end(&mut self, builder: &mut Builder) {
        if !self.0.is_empty() {
            builder.folded(&self.0);
            self.0.clear();
        }
    }
}
