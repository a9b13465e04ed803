//! Puts one location's time on named paths.
//!
//! Events give the exact length of each gap between them. Samples only say how to divide it: each
//! gap's time goes to the samples that fell in that same gap, in proportion. So a function that
//! fills the time between two MPI calls gets that time exactly, however few samples hit it. Gaps
//! with too few samples are pooled first, so that short ones are neither lost nor inflated.

use crate::tree::{Kind, PathId, Place, Tree};
use parlens_model::{Gap, Nanos, Samples, StackId, Tally};
use std::collections::BTreeMap;

const ENOUGH_SAMPLES: u64 = 8;
/// Samples may stand for more time than their weight, up to this many standard deviations.
/// Beyond that they were not being taken, and say nothing about the rest.
const DEVIATIONS: f64 = 4.0;

/// Some of a location's own time, or its calls, at one place.
pub struct Share<'a> {
    pub place: Place<'a>,
    pub time: Nanos,
    pub calls: u64,
    pub bytes: u64,
}

#[derive(Default)]
struct Stratum {
    time: Nanos,
    samples: Vec<(StackId, Samples)>,
}

impl Stratum {
    fn total(&self) -> Samples {
        let mut total = Samples::default();
        self.samples.iter().for_each(|&(_, samples)| total += samples);
        total
    }
}

/// Returns the path of each of the tally's nodes, and the shares, which add up to all of its time.
pub fn attribute<'a>(tree: &mut Tree<'a>, tally: &Tally) -> (Vec<PathId>, Vec<Share<'a>>) {
    let (paths, mut shares) = calls(tree, tally);
    let mut leftovers = vec![Nanos::ZERO; paths.len()];
    for (owner, stratum) in strata(tally) {
        let total = stratum.total();
        let plausible =
            total.weight.seconds() * (1.0 + DEVIATIONS / (total.count.max(1) as f64).sqrt());
        let divided = stratum.time.min(Nanos::from_seconds(plausible));
        let mut rest = stratum.time;
        for (stack, samples) in stratum.samples {
            let (place, time) =
                (tree.stack(paths[owner], stack), divided.share(samples.weight, total.weight));
            if place.path != PathId::ROOT {
                shares.push(Share { place, ..plain(place.path, time) });
                rest = rest - time;
            }
        }
        leftovers[owner] += rest;
    }

    let base = main_routine(tree, &shares);
    for ((node, path), leftover) in tally.nodes.iter().zip(&paths).zip(leftovers) {
        let context = if *path == PathId::ROOT { base } else { *path };
        if node.off_cpu > Nanos::ZERO {
            shares.push(plain(tree.child(context, "[off CPU]", Kind::OffCpu, None), node.off_cpu));
        }
        if *path != PathId::ROOT {
            shares.push(plain(*path, leftover));
        } else if leftover > Nanos::ZERO {
            shares.push(plain(
                tree.child(context, "[not sampled]", Kind::NotSampled, None),
                leftover,
            ));
        }
    }
    (paths, shares)
}

/// For a location that is no thread: it has no samples, and is idle between its events.
pub fn attribute_work<'a>(tree: &mut Tree<'a>, tally: &Tally) -> (Vec<PathId>, Vec<Share<'a>>) {
    let (paths, mut shares) = calls(tree, tally);
    for (position, node) in tally.nodes[1..].iter().enumerate() {
        shares[position].time += node.within;
        if let Some(parent) = node.parent.checked_sub(1) {
            shares[parent as usize].time += node.before;
        }
    }
    (paths, shares)
}

/// The path of each of the tally's nodes, and for all but the root a share with no time.
fn calls<'a>(tree: &mut Tree<'a>, tally: &Tally) -> (Vec<PathId>, Vec<Share<'a>>) {
    let (mut paths, mut shares) = (vec![PathId::ROOT], Vec::new());
    for node in &tally.nodes[1..] {
        let path = tree.site(paths[node.parent as usize], node.site);
        shares.push(Share { calls: node.calls, bytes: node.bytes, ..plain(path, Nanos::ZERO) });
        paths.push(path);
    }
    (paths, shares)
}

fn plain<'a>(path: PathId, time: Nanos) -> Share<'a> {
    Share { place: Place { path, source: None }, time, calls: 0, bytes: 0 }
}

/// The outermost function that most of a thread's stacks begin with. Time outside all events is put
/// there, unless it is instrumented, and so known not to have been running.
fn main_routine(tree: &Tree, shares: &[Share]) -> PathId {
    let mut weights = BTreeMap::<PathId, Nanos>::new();
    for share in shares {
        let outermost = tree.ancestry(share.place.path).last().unwrap_or(PathId::ROOT);
        *weights.entry(outermost).or_default() += share.time + Nanos(1);
    }
    let heaviest = weights.into_iter().max_by_key(|&(_, weight)| weight).map(|(path, _)| path);
    heaviest.filter(|&path| !tree[path].is_exact).unwrap_or(PathId::ROOT)
}

/// Each with the tally node whose own time it is.
fn strata(tally: &Tally) -> Vec<(usize, Stratum)> {
    let mut gaps = BTreeMap::<Gap, Stratum>::new();
    for (position, node) in (0..).zip(&tally.nodes) {
        gaps.entry(Gap::Before(position)).or_default().time = node.before;
        gaps.entry(Gap::Within(position)).or_default().time = node.within;
    }
    for (&(gap, stack), &samples) in &tally.samples {
        gaps.entry(gap).or_default().samples.push((stack, samples));
    }
    let (mut strata, mut pools) = (Vec::new(), BTreeMap::<usize, Stratum>::new());
    for (gap, mut stratum) in gaps {
        let owner = match gap {
            Gap::Before(position) => tally.nodes[position as usize].parent,
            Gap::Within(position) => position,
        } as usize;
        stratum.samples.sort_unstable_by_key(|&(stack, _)| stack);
        if stratum.total().count >= ENOUGH_SAMPLES {
            strata.push((owner, stratum));
        } else {
            let pool = pools.entry(owner).or_default();
            pool.time += stratum.time;
            pool.samples.append(&mut stratum.samples);
        }
    }
    strata.extend(pools);
    strata
}
