//! What has been charged to one thread, and which functions it goes to.
//!
//! Events only say in whose own time a cost arose. Where that time is sampled, each wait also adds
//! the samples of the late thread and takes away those of the waiting one, weighted like the cost.
//! What is left over shows the functions that the late thread ran more of.

use crate::paths::Paths;
use parlens_analysis::{PathId, Place};
use parlens_model::StackId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A place, in a form that can go to another shard.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Spot(pub PathId, pub Option<StackId>);

impl Spot {
    pub fn place<'a>(self, paths: &Paths<'a>) -> Place<'a> {
        let plain = Place { path: self.0, source: None };
        paths.owner(self.1.map_or(plain, |stack| paths.place(self.0, stack)))
    }
}

#[derive(Default)]
pub struct Ledger<const N: usize> {
    pub amounts: FxHashMap<PathId, Amounts<N>>,
    /// The weight of this thread's samples, and of its partners'.
    pub samples: FxHashMap<(PathId, StackId), [f64; 2]>,
}

pub struct Amounts<const N: usize>(pub [f64; N]);

impl<const N: usize> Default for Amounts<N> {
    fn default() -> Self {
        Self([0.0; N])
    }
}

impl<const N: usize> Ledger<N> {
    pub fn divide(self, paths: &Paths) -> Vec<(Spot, [u64; N])> {
        // By context, function and line: one of its stacks, and the two weights.
        let mut lines = BTreeMap::<_, BTreeMap<_, BTreeMap<_, (StackId, [f64; 2])>>>::new();
        for ((context, stack), weights) in BTreeMap::from_iter(self.samples) {
            let place = paths.place(context, stack);
            let function = lines.entry(context).or_default().entry(place.path).or_default();
            let sums = &mut function.entry(place.source).or_insert((stack, [0.0; 2])).1;
            *sums = [sums[0] + weights[0], sums[1] + weights[1]];
        }
        let mut divided = Vec::new();
        for (context, amounts) in BTreeMap::from_iter(self.amounts) {
            let functions = lines.remove(&context).unwrap_or_default();
            let parts = |partners: f64| -> Vec<(Option<StackId>, f64)> {
                let excess = |line: &(StackId, [f64; 2])| line.1[0] - partners * line.1[1];
                let parts = functions.values().map(|lines| {
                    let busiest =
                        lines.values().max_by(|one, other| excess(one).total_cmp(&excess(other)));
                    (busiest.map(|line| line.0), lines.values().map(excess).sum())
                });
                parts.filter(|&(_, excess)| excess > 0.0).collect()
            };
            let parts = [1.0, 0.0].into_iter().map(parts).find(|parts| !parts.is_empty());
            let parts = parts.unwrap_or(vec![(None, 1.0)]);
            let whole: f64 = parts.iter().map(|(_, part)| part).sum();
            let share = |part: f64| amounts.0.map(|amount| (amount * part / whole).round() as u64);
            divided
                .extend(parts.into_iter().map(|(stack, part)| (Spot(context, stack), share(part))));
        }
        divided.retain(|(_, amounts)| *amounts != [0; N]);
        divided
    }
}
