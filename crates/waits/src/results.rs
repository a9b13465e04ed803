//! What the analysis gives, and how the first shard puts it together.

use crate::WaitKind;
use crate::blocked::Blocked;
use crate::causes::{Charges, Spot};
use crate::findings::Finding;
use crate::phases::Phase;
use crate::run::Run;
use parlens_analysis::{Efficiency, PathId, Profile, Tree};
use parlens_model::{Nanos, Rank, Source};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A rank is named for a cause if it bears at least one part in this many of what the first does.
const MAIN_RANK_PARTS: u64 = 10;

pub struct Waiting<'a> {
    /// All paths here are in this tree, which is not the profile's.
    pub tree: Tree<'a>,
    /// In order of rank, thread, path and kind.
    pub waits: Vec<WaitEntry>,
    /// Whether waits between threads were recorded, or there can be none.
    pub knows_threads: bool,
    /// Largest first, as are the critical path's entries and the findings.
    pub causes: Vec<Cause<'a>>,
    pub critical_path: Vec<CriticalEntry<'a>>,
    pub findings: Vec<Finding<'a>>,
    pub phases: Vec<Phase>,
    /// Over all threads, if an MPI program has teams.
    pub hybrid: Option<Efficiency>,
    pub blocked: Vec<Blocked>,
    /// Each waits for the next, and the last for the first.
    pub deadlock: Vec<Rank>,
    pub unmatched: u64,
    pub clock_error: Option<Nanos>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct WaitEntry {
    pub rank: Rank,
    pub thread: u32,
    pub path: PathId,
    pub kind: WaitKind,
    pub time: Nanos,
}

pub struct Cause<'a> {
    pub path: PathId,
    pub source: Option<&'a Source>,
    /// Direct and indirect.
    pub by_rank: BTreeMap<Rank, [Nanos; 2]>,
}

pub struct CriticalEntry<'a> {
    pub path: PathId,
    pub source: Option<&'a Source>,
    pub by_rank: BTreeMap<Rank, [Nanos; 1]>,
    /// How much longer it is on the critical path than on the average thread.
    pub imbalance: Nanos,
}

impl<'a> Waiting<'a> {
    /// One thread waits for nobody, and is its own critical path.
    pub(crate) fn of_one_thread(profile: &Profile<'a>) -> Self {
        let (rank, sources) =
            (profile.ranks.first().map(|rank| rank.process.rank), profile.sources());
        let paths = profile.paths().filter(|&path| profile.totals(path).exclusive > Nanos::ZERO);
        let entries = paths.map(|path| CriticalEntry {
            path,
            source: sources.get(&path).copied(),
            by_rank: rank
                .map(|rank| (rank, [profile.totals(path).exclusive]))
                .into_iter()
                .collect(),
            imbalance: Nanos::ZERO,
        });
        let mut critical_path: Vec<_> = entries.collect();
        critical_path.sort_by_key(|entry| Reverse(entry.time()));
        Self {
            tree: profile.tree.clone(),
            waits: Vec::new(),
            knows_threads: true,
            causes: Vec::new(),
            critical_path,
            findings: Vec::new(),
            phases: Vec::new(),
            hybrid: None,
            blocked: Vec::new(),
            deadlock: Vec::new(),
            unmatched: 0,
            clock_error: Some(Nanos::ZERO),
        }
    }

    pub fn total(&self, is_wanted: impl Fn(WaitKind) -> bool) -> Nanos {
        self.waits.iter().filter(|wait| is_wanted(wait.kind)).map(|wait| wait.time).sum()
    }

    pub fn critical_time(&self) -> Nanos {
        self.critical_path.iter().map(CriticalEntry::time).sum()
    }
}

impl Cause<'_> {
    pub fn direct(&self) -> Nanos {
        self.by_rank.values().map(|costs| costs[0]).sum()
    }

    pub fn indirect(&self) -> Nanos {
        self.by_rank.values().map(|costs| costs[1]).sum()
    }

    /// Leaves out those that hardly matter.
    pub fn ranks(&self) -> Vec<Rank> {
        let costs = self.by_rank.iter().map(|(&rank, costs)| (rank, (costs[0] + costs[1]).0));
        let most = costs.clone().map(|(_, cost)| cost).max().unwrap_or(0);
        costs.filter(|&(_, cost)| cost >= most / MAIN_RANK_PARTS).map(|(rank, _)| rank).collect()
    }
}

impl CriticalEntry<'_> {
    pub fn time(&self) -> Nanos {
        self.by_rank.values().map(|time| time[0]).sum()
    }
}

/// `charges` are by thread.
pub fn causes<'a>(run: &Run<'a, '_>, charges: &[Charges]) -> Vec<Cause<'a>> {
    let entries = by_path(run, charges.iter().map(|charges| &charges.delays[..]));
    entries.into_iter().map(|(path, source, by_rank)| Cause { path, source, by_rank }).collect()
}

/// `totals` are all threads' times by path, without waiting.
pub fn critical_path<'a>(
    run: &Run<'a, '_>,
    charges: &[Charges],
    totals: &BTreeMap<PathId, u64>,
) -> Vec<CriticalEntry<'a>> {
    let threads = (0..)
        .zip(&run.outlines)
        .filter(|(thread, it)| it.is_worker || run.layout.is_main(*thread))
        .count();
    let entries = by_path(run, charges.iter().map(|charges| &charges.critical[..])).into_iter();
    let entries = entries.map(|(path, source, by_rank)| {
        let entry = CriticalEntry { path, source, by_rank, imbalance: Nanos::ZERO };
        let mean = Nanos(totals.get(&path).map_or(0, |total| total / threads.max(1) as u64));
        CriticalEntry { imbalance: entry.time() - mean, ..entry }
    });
    entries.collect()
}

type Entry<'a, const N: usize> = (PathId, Option<&'a Source>, BTreeMap<Rank, [Nanos; N]>);

/// Adds up each thread's amounts by path and rank. Each path gets its heaviest line. Largest first.
fn by_path<'a, 'b, const N: usize>(
    run: &Run<'a, '_>,
    threads: impl Iterator<Item = &'b [(Spot, [u64; N])]>,
) -> Vec<Entry<'a, N>> {
    let mut paths = BTreeMap::<PathId, (BTreeMap<_, Nanos>, BTreeMap<Rank, [Nanos; N]>)>::new();
    for (amounts, thread) in threads.zip(0..) {
        for &(spot, amounts) in amounts {
            let (place, amounts) = (spot.place(&run.paths), amounts.map(Nanos));
            let (lines, ranks) = paths.entry(place.path).or_default();
            *lines.entry(place.source).or_default() += amounts.into_iter().sum();
            let sums = ranks.entry(run.layout.rank_of(thread)).or_insert([Nanos::ZERO; N]);
            *sums = std::array::from_fn(|position| sums[position] + amounts[position]);
        }
    }
    let entries = paths.into_iter().map(|(path, (lines, ranks))| {
        let line = lines.into_iter().filter_map(|(line, amount)| Some((amount, line?))).max();
        (path, line.map(|(_, line)| line).or(run.paths.tree.seen_lines.get(&path).copied()), ranks)
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_cached_key(|(.., ranks)| {
        Reverse(ranks.values().flatten().copied().sum::<Nanos>())
    });
    entries
}
