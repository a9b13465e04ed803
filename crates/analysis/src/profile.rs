//! The whole job's profile: each process's shares, summed and compared.

use crate::Selection;
use crate::attribution::{attribute, attribute_work};
use crate::efficiency::{Activity, Efficiency};
use crate::gpu::{GpuUse, gpu_uses, kernel_counters};
use crate::tallies::{LocationTally, ProcessTally};
use crate::times::Times;
use crate::totals::Totals;
use crate::tree::{Kind, PathId, Tree};
use crate::unseen::Unseen;
use parlens_model::{
    Definitions, Ending, LocationKind, Messages, Nanos, Process, Rank, Source, Tally,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// All paths that end in one name, either on threads or on GPUs.
pub struct Region<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub totals: Totals,
    /// It has entry and exit events, so its calls are known.
    pub is_counted: bool,
    /// Some of its inclusive time comes from samples.
    pub is_estimated: bool,
    pub moves_data: bool,
    /// The path with the most own time.
    pub heaviest: PathId,
}

pub struct RankSummary<'a> {
    pub process: &'a Process,
    /// Of its thread that spent the most time in MPI.
    pub activity: Activity,
}

pub struct Profile<'a> {
    pub tree: Tree<'a>,
    /// By path.
    paths: Vec<Totals>,
    /// By name, and whether they are on a GPU.
    regions: FxHashMap<(&'a str, bool), Totals>,
    /// Sampled time, by path and line.
    lines: BTreeMap<(PathId, &'a Source), Nanos>,
    pub ranks: Vec<RankSummary<'a>>,
    /// How many processes a [`Spread`] is over: the MPI ranks if there are any.
    pub compared: usize,
    pub times: Times,
    pub efficiency: Option<Efficiency>,
    /// By sender and receiver. `None` is a rank of a job that was started or joined at run time.
    pub communication: BTreeMap<(Rank, Option<Rank>), Messages>,
    /// By the power of two that the size does not exceed.
    pub message_sizes: BTreeMap<u64, Messages>,
    pub gpus: Vec<GpuUse<'a>>,
    /// By region and counter.
    pub counters: BTreeMap<&'a str, BTreeMap<&'a str, f64>>,
    pub span: Range<Nanos>,
    pub locations: usize,
    /// The locations that are threads.
    pub thread_count: usize,
    pub events: u64,
    pub samples: u64,
    pub totals_from: Option<Nanos>,
    /// An estimate, summed over locations. Other tools do not say what theirs was.
    pub cost: Option<Nanos>,
    pub is_complete: bool,
    pub warnings: Vec<String>,
    has_mpi: bool,
    threads: Vec<Activity>,
    unseen: Unseen<'a>,
}

impl<'a> Profile<'a> {
    pub fn new(definitions: &'a Definitions, selection: &Selection) -> Self {
        Self {
            tree: Tree::new(definitions),
            has_mpi: selection.processes(definitions).iter().any(|process| process.job.is_some()),
            paths: Vec::new(),
            regions: FxHashMap::default(),
            lines: BTreeMap::new(),
            ranks: Vec::new(),
            compared: 0,
            times: Times::default(),
            efficiency: None,
            communication: BTreeMap::new(),
            message_sizes: BTreeMap::new(),
            span: Nanos::MAX..Nanos::ZERO,
            gpus: Vec::new(),
            counters: BTreeMap::new(),
            locations: 0,
            thread_count: 0,
            events: 0,
            samples: 0,
            totals_from: None,
            cost: None,
            is_complete: false,
            warnings: Vec::new(),
            threads: Vec::new(),
            unseen: Unseen::default(),
        }
    }

    /// Each selected process must be added, in order.
    pub fn add(&mut self, process: &'a Process, tally: ProcessTally, selection: &Selection) {
        self.add_process(process, tally.locations, process.job.is_some() || !self.has_mpi);
        self.gpus.extend(gpu_uses(self.tree.definitions, process, selection, tally.gpus));
    }

    pub fn finish(self, selection: &Selection) -> Self {
        let (definitions, mut profile) = (self.tree.definitions, self);
        let processes = selection.processes(definitions);
        profile.paths.resize(profile.tree.nodes.len(), Totals::default());
        profile.span.start = profile.span.start.min(profile.span.end);
        let ranks: Vec<Activity> = profile
            .ranks
            .iter()
            .filter(|rank| rank.process.job.is_some())
            .map(|rank| rank.activity)
            .collect();
        profile.efficiency = if profile.has_mpi {
            Efficiency::over_ranks(&ranks)
        } else {
            // Threads that drive a GPU are meant to be idle.
            Efficiency::over_threads(&profile.threads, profile.wall())
                .filter(|_| profile.gpus.is_empty())
        };

        profile.counters = kernel_counters(definitions, selection);

        let recorded: Nanos = definitions
            .locations
            .iter()
            .filter(|location| location.kind == LocationKind::Thread)
            .map(|location| location.span.end - location.span.start)
            .sum();
        let per_event = Nanos::from_seconds(definitions.seconds_per_event * profile.events as f64);
        let fixed = definitions.fixed_cost.share(profile.times.total(), recorded);
        let cost = (per_event + fixed).min(profile.times.total() - profile.times.blocked);
        profile.cost = Some(cost).filter(|_| definitions.seconds_per_event > 0.0);
        profile.is_complete = !definitions.is_damaged
            && definitions.lost_events == 0
            && !profile.unseen.has_damage()
            && !processes.is_empty()
            && processes.iter().all(|process| process.ending == Ending::Exited);
        profile.warnings = profile.unseen.warnings(definitions, &processes, profile.totals_from);
        profile
    }

    pub fn wall(&self) -> Nanos {
        self.span.end - self.span.start
    }

    pub fn totals(&self, path: PathId) -> &Totals {
        &self.paths[path.index()]
    }

    pub fn moves_data(&self, path: PathId) -> bool {
        self.tree[path].moves_data || self.totals(path).bytes > 0
    }

    /// Each comes after its parent.
    pub fn paths(&self) -> impl Iterator<Item = PathId> {
        (1..self.paths.len() as u32).map(PathId)
    }

    /// Every path, each followed by its children with the heaviest first.
    pub fn depth_first(&self) -> Vec<PathId> {
        let mut children = FxHashMap::<PathId, Vec<PathId>>::default();
        self.paths()
            .for_each(|path| children.entry(self.tree[path].parent).or_default().push(path));
        let (mut order, mut waiting) = (Vec::new(), vec![PathId::ROOT]);
        while let Some(path) = waiting.pop() {
            let mut below = children.remove(&path).unwrap_or_default();
            below.sort_by_key(|&child| self.totals(child).inclusive);
            waiting.append(&mut below);
            order.extend(Some(path).filter(|&path| path != PathId::ROOT));
        }
        order
    }

    /// Sampled time by function and line, with the most first.
    pub fn lines(&self) -> Vec<(&'a str, &'a Source, Nanos)> {
        let mut sums = BTreeMap::<_, Nanos>::new();
        for (&(path, source), &time) in &self.lines {
            *sums.entry((self.tree[path].name, source)).or_default() += time;
        }
        let mut lines: Vec<_> =
            sums.into_iter().map(|((name, source), time)| (name, source, time)).collect();
        lines.sort_by_key(|&(.., time)| std::cmp::Reverse(time));
        lines
    }

    /// For a call, the line that made it. For a function, its busiest line.
    pub fn sources(&self) -> FxHashMap<PathId, &'a Source> {
        let mut busiest: Vec<_> = self.lines.iter().map(|(&line, &time)| (time, line)).collect();
        busiest.sort();
        let calls = self.paths().filter_map(|path| Some((path, self.tree[path].call_source?)));
        let seen = self.tree.seen_lines.iter().map(|(&path, &source)| (path, source));
        seen.chain(busiest.into_iter().map(|(_, line)| line)).chain(calls).collect()
    }

    /// With the most own time first.
    pub fn regions(&self) -> Vec<Region<'a>> {
        let mut regions = BTreeMap::new();
        for path in self.paths() {
            let node = &self.tree[path];
            let key = (node.name, node.kind.is_on_device());
            let region = regions.entry(key).or_insert_with(|| Region {
                name: node.name,
                kind: node.kind,
                totals: self.regions[&key],
                is_counted: false,
                is_estimated: false,
                moves_data: false,
                heaviest: path,
            });
            region.kind = region.kind.min(node.kind);
            region.is_counted |= node.is_exact;
            region.moves_data |= self.moves_data(path);
            region.is_estimated |=
                node.is_outermost && !node.is_exact && node.kind == Kind::Function;
            if self.totals(path).exclusive > self.totals(region.heaviest).exclusive {
                region.heaviest = path;
            }
        }
        let mut regions: Vec<Region> = regions.into_values().collect();
        regions.sort_by_key(|region| std::cmp::Reverse(region.totals.exclusive));
        regions
    }

    fn add_process(
        &mut self,
        process: &'a Process,
        locations: Vec<LocationTally>,
        is_compared: bool,
    ) {
        let mut own = BTreeMap::<PathId, Totals>::new();
        let mut threads = Vec::new();
        for (id, location) in process.locations.iter().zip(locations) {
            let kind = self.tree.definitions.locations[id.index()].kind;
            let paths = self.add_location(process, kind, &location, &mut own);
            if kind == LocationKind::Thread {
                self.thread_count += 1;
                threads.push((location, paths));
            }
        }
        let periods = threads
            .iter()
            .map(|(thread, paths)| Activity::period(&self.tree, &thread.tally, paths));
        let period =
            periods.fold((None, None), |one, other| (one.0.or(other.0), one.1.or(other.1)));
        let activities =
            threads.iter().map(|(thread, paths)| Activity::of(&self.tree, thread, paths, period));
        let activities: Vec<Activity> = activities.collect();
        let in_mpi = activities.iter().map(|activity| activity.in_mpi).max().unwrap_or_default();
        let first = activities.first().copied().unwrap_or_default();
        self.ranks.push(RankSummary { process, activity: Activity { in_mpi, ..first } });
        if process.job.is_none() {
            self.threads.extend(activities);
        }

        let rank = Some(process.rank).filter(|_| is_compared);
        self.compared += usize::from(is_compared);
        self.paths.resize(self.tree.nodes.len(), Totals::default());
        let mut regions = FxHashMap::<_, Totals>::default();
        // Children come after their parents, so from the end each path is whole when it is reached.
        while let Some((path, totals)) = own.pop_last().filter(|&(path, _)| path != PathId::ROOT) {
            let node = &self.tree[path];
            let parent = own.entry(node.parent).or_default();
            parent.launched += totals.launched;
            *if node.kind.is_on_device() { &mut parent.launched } else { &mut parent.inclusive } +=
                totals.inclusive;
            self.paths[path.index()].add_process(&totals, rank);
            let inner = Totals { inclusive: Nanos::ZERO, launched: Nanos::ZERO, ..totals };
            regions
                .entry((node.name, node.kind.is_on_device()))
                .or_default()
                .add(if node.is_outermost { &totals } else { &inner });
        }
        for (key, totals) in regions {
            self.regions.entry(key).or_default().add_process(&totals, rank);
        }
    }

    fn add_location(
        &mut self,
        process: &Process,
        kind: LocationKind,
        location: &LocationTally,
        own: &mut BTreeMap<PathId, Totals>,
    ) -> Vec<PathId> {
        let tally = &location.tally;
        let divide = if kind == LocationKind::Thread { attribute } else { attribute_work };
        let (paths, shares) = divide(&mut self.tree, tally);
        for share in shares {
            // A range that belongs to no thread lies over time that the threads account for.
            let time = if kind == LocationKind::Ranges { Nanos::ZERO } else { share.time };
            let path = share.place.path;
            own.entry(path).or_default().add(&Totals {
                calls: share.calls,
                bytes: share.bytes,
                inclusive: share.time,
                exclusive: time,
                ..Totals::default()
            });
            *self.times.of(self.tree[path].kind) += time;
            if matches!(self.tree[path].name, "MPI_Init" | "MPI_Init_thread" | "MPI_Finalize") {
                self.times.mpi_setup += time;
            }
            if let Some(source) = share.place.source {
                *self.lines.entry((path, source)).or_default() += time;
            }
        }
        self.times.add_stalls(&location.stalls);
        self.add_messages(process, tally);
        self.span = self.span.start.min(tally.begin)..self.span.end.max(tally.end);
        self.locations += 1;
        self.events = self.events.saturating_add(tally.events);
        self.samples = tally
            .samples
            .values()
            .fold(self.samples, |sum, samples| sum.saturating_add(samples.count));
        self.totals_from = self.totals_from.into_iter().chain(location.totals_from).min();
        self.unseen.add(location, paths.iter().map(|&path| self.tree[path].name));
        paths
    }

    fn add_messages(&mut self, process: &Process, tally: &Tally) {
        let first_rank = process.job.as_ref().map_or(0, |job| job.first_rank.0);
        for (&(to, class), &messages) in &tally.messages {
            let receiver = to.map(|to| Rank(first_rank.saturating_add(to)));
            *self.communication.entry((process.rank, receiver)).or_default() += messages;
            let up_to = class.checked_sub(1).map_or(0, |bits| 2u64.saturating_pow(bits.into()));
            *self.message_sizes.entry(up_to).or_default() += messages;
        }
    }
}
