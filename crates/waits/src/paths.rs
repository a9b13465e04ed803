//! One tree of named paths that is the same on every shard, so that threads can be compared.

use crate::shards::share;
use crate::step::Activity;
use crate::thread::{Spent, Thread};
use parlens_analysis::{Kind, PathId, Place, Tree};
use parlens_model::{Definitions, Exchange, Gap, SiteId, StackId};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

pub struct Paths<'a> {
    pub tree: Tree<'a>,
    places: FxHashMap<(PathId, StackId), Place<'a>>,
    unnamed: PathId,
}

impl<'a> Paths<'a> {
    /// Also fills in each thread's paths.
    pub fn new(
        definitions: &'a Definitions,
        threads: &mut [Thread],
        exchange: &dyn Exchange,
    ) -> Self {
        // Each with its parent's position, which is 0 for the root and else counts from 1.
        let mut own: Vec<(u32, SiteId)> = Vec::new();
        let mut known = FxHashMap::default();
        let mut positions_of = |thread: &Thread| {
            let mut positions = vec![0];
            for node in &thread.tally.nodes[1..] {
                let key = (positions[node.parent as usize], node.site);
                positions.push(*known.entry(key).or_insert_with(|| {
                    own.push(key);
                    own.len() as u32
                }));
            }
            positions
        };
        let positions: Vec<Vec<u32>> = threads.iter().map(&mut positions_of).collect();

        let (mut tree, mut own_paths) = (Tree::new(definitions), Vec::new());
        for (shard, nodes) in share(exchange, vec![own]).into_iter().enumerate() {
            let mut paths = vec![PathId::ROOT];
            for (parent, site) in nodes {
                paths.push(tree.site(paths[parent as usize], site));
            }
            if shard == exchange.position() {
                own_paths = paths;
            }
        }

        let mut sampled = BTreeSet::new();
        for (thread, positions) in threads.iter_mut().zip(positions) {
            let path = |node: u32| own_paths[positions[node as usize] as usize];
            let nodes = (0..).zip(&thread.tally.nodes);
            thread.paths =
                nodes.flat_map(|(position, node)| [path(position), path(node.parent)]).collect();
            let stacks = thread.tally.samples.keys();
            sampled.extend(
                stacks.map(|&(gap, stack)| (thread.paths[activity_of(gap).index()], stack)),
            );
        }
        let sampled = BTreeSet::from_iter(share(exchange, sampled.into_iter().collect()));
        let places = sampled.into_iter().map(|key| (key, tree.stack(key.0, key.1))).collect();
        let unnamed = tree.child(PathId::ROOT, "[not sampled]", Kind::NotSampled, None);
        let paths = Self { tree, places, unnamed };
        for thread in threads {
            thread.shares = paths.shares(thread);
            thread.spent = vec![Spent::default(); thread.paths.len()];
        }
        paths
    }

    pub fn has_samples(&self) -> bool {
        !self.places.is_empty()
    }

    /// Where a sample leads that was taken in `context`'s own time.
    pub fn place(&self, context: PathId, stack: StackId) -> Place<'a> {
        self.places.get(&(context, stack)).copied().unwrap_or(Place { path: context, source: None })
    }

    /// The code that answers for time on a path: for a sleep or a blocking call, its caller.
    pub fn owner(&self, place: Place<'a>) -> Place<'a> {
        let node = &self.tree[place.path];
        if place.path == PathId::ROOT {
            Place { path: self.unnamed, source: None }
        } else if node.kind == Kind::Blocking && node.parent != PathId::ROOT {
            Place { path: node.parent, source: node.call_source }
        } else {
            Place { source: place.source.or(node.call_source), ..place }
        }
    }

    /// Whether time on this path is the program's own, and not that of MPI or a threading runtime.
    #[inline(always)]
    pub fn is_code(&self, path: PathId) -> bool {
        !matches!(self.tree[path].kind, Kind::Mpi | Kind::Threading)
    }

    /// The functions or calls that an activity consists of, each with its share.
    pub fn functions(
        &self,
        thread: &Thread,
        activity: Activity,
    ) -> impl Iterator<Item = (PathId, f64)> {
        let sampled = thread.shares.get(&activity);
        let whole = sampled.is_none().then(|| (thread.paths[activity.index()], 1.0));
        let all = sampled.into_iter().flatten().copied().chain(whole);
        all.map(|(path, share)| (self.owner(Place { path, source: None }).path, share))
    }

    /// A thread's time without waiting, by function or call.
    pub fn times(&self, thread: &Thread) -> BTreeMap<PathId, u64> {
        let mut times = BTreeMap::new();
        for (activity, spent) in Activity::all(thread.spent.len()).zip(&thread.spent) {
            for (path, share) in self.functions(thread, activity).filter(|_| spent.time > 0) {
                *times.entry(path).or_default() += (spent.time as f64 * share) as u64;
            }
        }
        times
    }

    fn shares(&self, thread: &Thread) -> FxHashMap<Activity, Vec<(PathId, f64)>> {
        let mut samples: Vec<_> = thread.tally.samples.iter().collect();
        samples.sort_unstable_by_key(|&(&key, _)| key);
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (&(gap, stack), samples) in samples {
            let (activity, weight) = (activity_of(gap), samples.weight.0.max(1) as f64);
            let context = thread.paths[activity.index()];
            if !self.tree[context].kind.is_call() {
                all.entry(activity).or_default().push((self.place(context, stack).path, weight));
            }
        }
        for shares in all.values_mut() {
            let whole: f64 = shares.iter().map(|(_, weight)| weight).sum();
            shares.iter_mut().for_each(|(_, weight)| *weight /= whole);
        }
        all
    }
}

fn activity_of(gap: Gap) -> Activity {
    match gap {
        Gap::Before(node) => Activity::before(node),
        Gap::Within(node) => Activity::within(node),
    }
}
