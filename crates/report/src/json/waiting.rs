//! The keys that say why a run waited. Each is null if the input cannot tell.

use crate::finding;
use parlens_analysis::PathId;
use parlens_model::{Nanos, Rank};
use parlens_waits::{Analysis, WaitEntry, WaitKind, Waiting};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

/// Seconds by key, in a fixed order.
pub struct Waits(Vec<(&'static str, Option<f64>)>);

impl Serialize for Waits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

pub struct WaitIndex<'a> {
    waiting: Option<&'a Waiting<'a>>,
    has_devices: bool,
    /// By the profile's path.
    by_path: FxHashMap<PathId, Vec<WaitEntry>>,
}

#[derive(Serialize)]
pub struct PathWaits {
    waits: Option<Waits>,
    waits_by_location: Option<Vec<LocationWait>>,
}

#[derive(Serialize)]
struct LocationWait {
    rank: Rank,
    thread: u32,
    kind: &'static str,
    seconds: f64,
}

impl<'a> WaitIndex<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        let (waiting, mut by_path) = (analysis.waiting.as_ref(), FxHashMap::<_, Vec<_>>::default());
        if let Some(waiting) = waiting {
            let paths = analysis.profile.tree.paths_of(&waiting.tree);
            for wait in &waiting.waits {
                by_path
                    .entry(paths[wait.path.index()].unwrap_or_default())
                    .or_default()
                    .push(*wait);
            }
        }
        Self { waiting, has_devices: !analysis.profile.gpus.is_empty(), by_path }
    }

    pub fn of_path(&self, path: PathId) -> PathWaits {
        let entries = self.by_path.get(&path).map_or(&[][..], Vec::as_slice);
        let located = entries.iter().map(|&WaitEntry { rank, thread, kind, time, .. }| {
            LocationWait { rank, thread, kind: kind.key(), seconds: time.seconds() }
        });
        PathWaits {
            waits: self.states(entries),
            waits_by_location: self.waiting.map(|_| located.collect()),
        }
    }

    pub fn of_rank(&self, rank: Rank) -> Option<Waits> {
        let all = &self.waiting?.waits;
        self.states(
            &all[all.partition_point(|it| it.rank < rank)
                ..all.partition_point(|it| it.rank <= rank)],
        )
    }

    fn states(&self, entries: &[WaitEntry]) -> Option<Waits> {
        let mut waits = self.sums(entries, true)?;
        waits.0.push(("device_wait", Some(0.0).filter(|_| !self.has_devices)));
        Some(waits)
    }

    fn sums(&self, entries: &[WaitEntry], of_wait_states: bool) -> Option<Waits> {
        let (waiting, mut sums) = (self.waiting?, [Nanos::ZERO; WaitKind::ALL.len()]);
        entries.iter().for_each(|entry| sums[entry.kind as usize] += entry.time);
        let kinds = WaitKind::ALL
            .iter()
            .zip(sums)
            .filter(|(kind, _)| kind.is_wait_state() == of_wait_states);
        let is_known = |kind: &WaitKind| waiting.knows_threads || !kind.is_between_threads();
        Some(Waits(
            kinds.map(|(kind, sum)| (kind.key(), is_known(kind).then(|| sum.seconds()))).collect(),
        ))
    }
}

#[derive(Serialize, Default)]
struct Factors {
    parallel: Option<f64>,
    load_balance: Option<f64>,
    communication: Option<f64>,
}

#[derive(Serialize, Default)]
pub struct Efficiency {
    #[serde(flatten)]
    factors: Factors,
    serialisation: Option<f64>,
    transfer: Option<f64>,
    #[serde(flatten)]
    threads: Option<ThreadFactors>,
}

#[derive(Serialize)]
struct ThreadFactors {
    hybrid: Factors,
    openmp: Factors,
}

impl Factors {
    fn new(load_balance: f64, communication: f64) -> Self {
        let parallel = Some(load_balance * communication);
        Self { parallel, load_balance: Some(load_balance), communication: Some(communication) }
    }
}

impl Efficiency {
    pub fn of_run(analysis: &Analysis) -> Self {
        let Some(ranks) = analysis.profile.efficiency else { return Self::default() };
        let threads =
            analysis.waiting.as_ref().and_then(|waiting| waiting.hybrid).map(|all| ThreadFactors {
                hybrid: Factors::new(all.load_balance, all.communication),
                openmp: Factors::new(
                    all.load_balance / ranks.load_balance,
                    all.communication / ranks.communication,
                ),
            });
        Self { threads, ..Self::of(ranks) }
    }

    fn of(it: parlens_analysis::Efficiency) -> Self {
        let factors = Factors::new(it.load_balance, it.communication);
        Self { factors, serialisation: it.serialisation(), transfer: it.transfer, threads: None }
    }
}

#[derive(Serialize, Default)]
pub struct Sections<'a> {
    waits: Option<Waits>,
    wait_details: Option<Waits>,
    causes: Option<Vec<Cause<'a>>>,
    critical_path: Option<CriticalPath<'a>>,
    phases: Option<Vec<Phase>>,
    findings: Option<Vec<Finding<'a>>>,
    blocked: Option<Vec<Blocked<'a>>>,
    deadlock: Option<&'a [Rank]>,
}

#[derive(Serialize)]
struct Cause<'a> {
    path: Vec<&'a str>,
    source: Option<String>,
    ranks: Vec<Rank>,
    direct_s: f64,
    indirect_s: f64,
    by_rank: Vec<RankCost>,
}

#[derive(Serialize)]
struct RankCost {
    rank: Rank,
    direct_s: f64,
    indirect_s: f64,
}

#[derive(Serialize)]
struct CriticalPath<'a> {
    seconds: f64,
    imbalance_s: f64,
    paths: Vec<CriticalEntry<'a>>,
}

#[derive(Serialize)]
struct CriticalEntry<'a> {
    path: Vec<&'a str>,
    source: Option<String>,
    seconds: f64,
    imbalance_s: f64,
    by_rank: Vec<RankTime>,
}

#[derive(Serialize)]
struct RankTime {
    rank: Rank,
    seconds: f64,
}

#[derive(Serialize)]
struct Phase {
    from_s: f64,
    until_s: f64,
    efficiency: Efficiency,
}

#[derive(Serialize)]
struct Finding<'a> {
    title: String,
    saves_s: f64,
    source: Option<String>,
    kind: &'static str,
    path: Option<Vec<&'a str>>,
    advice: String,
}

#[derive(Serialize)]
struct Blocked<'a> {
    rank: Rank,
    call: &'a str,
    source: Option<String>,
    waits_for: &'a [Rank],
    path: Vec<&'a str>,
    for_s: f64,
}

impl<'a> Sections<'a> {
    pub fn of(analysis: &'a Analysis, index: &WaitIndex) -> Self {
        let Some(waiting) = &analysis.waiting else { return Self::default() };
        let tree = &waiting.tree;
        let phases = waiting.phases.iter().map(|phase| Phase {
            from_s: phase.span.start.seconds(),
            until_s: phase.span.end.seconds(),
            efficiency: Efficiency::of(phase.efficiency),
        });
        let findings = waiting.findings.iter().map(|found| Finding {
            title: finding::title(tree, found),
            saves_s: found.saves.seconds(),
            source: found.source.map(ToString::to_string),
            kind: finding::kind(&found.problem),
            path: found.path.map(|path| tree.names(path)),
            advice: finding::advice(tree, found),
        });
        let blocked = waiting.blocked.iter().map(|blocked| Blocked {
            rank: blocked.rank,
            call: tree[blocked.call].name,
            source: tree[blocked.call].call_source.map(ToString::to_string),
            waits_for: &blocked.waits_for,
            path: tree.names(blocked.call),
            for_s: blocked.lasted.seconds(),
        });
        Self {
            waits: index.states(&waiting.waits),
            wait_details: index.sums(&waiting.waits, false),
            causes: Some(causes(waiting)),
            critical_path: Some(critical_path(waiting)),
            phases: Some(phases.collect()),
            findings: Some(findings.collect()),
            blocked: Some(blocked.collect()),
            deadlock: Some(&waiting.deadlock),
        }
    }
}

fn causes<'a>(waiting: &Waiting<'a>) -> Vec<Cause<'a>> {
    let cost = |(&rank, costs): (&Rank, &[Nanos; 2])| RankCost {
        rank,
        direct_s: costs[0].seconds(),
        indirect_s: costs[1].seconds(),
    };
    let causes = waiting.causes.iter().map(|cause| Cause {
        path: waiting.tree.names(cause.path),
        source: cause.source.map(ToString::to_string),
        ranks: cause.ranks(),
        direct_s: cause.direct().seconds(),
        indirect_s: cause.indirect().seconds(),
        by_rank: cause.by_rank.iter().map(cost).collect(),
    });
    causes.collect()
}

fn critical_path<'a>(waiting: &Waiting<'a>) -> CriticalPath<'a> {
    let paths = waiting.critical_path.iter().map(|entry| CriticalEntry {
        path: waiting.tree.names(entry.path),
        source: entry.source.map(ToString::to_string),
        seconds: entry.time().seconds(),
        imbalance_s: entry.imbalance.seconds(),
        by_rank: entry
            .by_rank
            .iter()
            .map(|(&rank, [time])| RankTime { rank, seconds: time.seconds() })
            .collect(),
    });
    CriticalPath {
        seconds: waiting.critical_time().seconds(),
        imbalance_s: waiting
            .critical_path
            .iter()
            .map(|entry| entry.imbalance)
            .sum::<Nanos>()
            .seconds(),
        paths: paths.collect(),
    }
}
