//! Exact totals of one location's events, by call path and before any name is known.
//!
//! Every nanosecond of a block goes to exactly one place: the gap before a site is entered, the
//! stretch before it is left, or time off the CPU. Samples are filed under the gap that they fell
//! in, so that an analysis can divide each gap's exact time among its own samples. Tallies of any
//! blocks merge in any order. Experiments store them, so their fields are part of the file format.

use crate::{Block, EventKind, Exit, Nanos, SiteId, StackId};
use parlens_mpi::Traffic;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Below this depth, or in a tree of this size, a site that is already on the path is counted there,
/// so that recursion cannot grow the tree without end.
const MAX_RECURSIVE_NODES: usize = 32 * 1024;
const MAX_RECURSION_DEPTH: usize = 200;
const RECENT: usize = 64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tally {
    /// Each comes after its parent. The first is the root, which has no site.
    pub nodes: Vec<TallyNode>,
    pub samples: FxHashMap<(Gap, StackId), Samples>,
    /// By the receiver's rank in its job and the class of size: 0 if empty, else n + 1 for up to 2^n bytes.
    pub messages: FxHashMap<(Option<u32>, u8), Messages>,
    /// Entries, exits and samples, with folded calls counted one by one.
    pub events: u64,
    pub begin: Nanos,
    pub end: Nanos,
    #[serde(skip)]
    children: FxHashMap<(u32, SiteId), u32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TallyNode {
    pub parent: u32,
    pub site: SiteId,
    pub calls: u64,
    /// The parent's own time that led up to these calls.
    pub before: Nanos,
    /// Own time that led up to its exit or to folded calls. For a plain call, all of its time.
    pub within: Nanos,
    pub off_cpu: Nanos,
    pub bytes: u64,
    pub unknown_transfers: u64,
    pub abandoned: u64,
    /// Both are meaningless while there are no calls.
    pub first_entry: Nanos,
    pub last_exit: Nanos,
}

/// A node's `before` or its `within`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Gap {
    Before(u32),
    Within(u32),
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Samples {
    pub count: u64,
    pub weight: Nanos,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Messages {
    pub count: u64,
    pub bytes: u64,
}

impl std::ops::AddAssign for Samples {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.weight += other.weight;
    }
}

impl std::ops::AddAssign for Messages {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl<'a> std::iter::Sum<&'a Self> for Messages {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.for_each(|&part| all += part);
        all
    }
}

/// Carries a tally over to other numbers and another clock.
pub trait Renumbering {
    fn site(&self, site: SiteId) -> SiteId {
        site
    }

    fn stack(&self, stack: StackId) -> StackId {
        stack
    }

    fn instant(&self, time: Nanos) -> Nanos {
        time
    }

    fn duration(&self, time: Nanos) -> Nanos {
        time
    }
}

impl Renumbering for () {}

impl Default for Tally {
    fn default() -> Self {
        Self {
            nodes: vec![TallyNode::default()],
            samples: FxHashMap::default(),
            messages: FxHashMap::default(),
            events: 0,
            begin: Nanos::MAX,
            end: Nanos::ZERO,
            children: FxHashMap::default(),
        }
    }
}

impl Tally {
    pub fn add(&mut self, block: &Block) {
        let (mut callers, mut current) = (Vec::new(), 0);
        for open in &block.open {
            callers.push(current);
            current = self.child(current, open.site);
        }
        let (mut previous, mut events) = (block.span.start, 0u64);
        // In front of the map, which is slower. An empty slot's child is the root, which is no child.
        let mut recent = [(0, SiteId(0), 0u32); RECENT];
        let mut waiting: Vec<(StackId, Nanos)> = Vec::new();
        for event in &block.events {
            match event.kind {
                EventKind::Enter(open) => {
                    callers.push(current);
                    let slot = &mut recent
                        [(current.wrapping_mul(5).wrapping_add(open.site.0)) as usize % RECENT];
                    if (slot.0, slot.1) != (current, open.site) || slot.2 == 0 {
                        *slot = (current, open.site, self.child(current, open.site));
                    }
                    current = slot.2;
                    self.nodes[current as usize].enter(1, event.time, event.time - previous);
                    self.file_samples(Gap::Before(current), &mut waiting);
                    (previous, events) = (event.time, events + 1);
                }
                EventKind::Leave { exit, .. } => {
                    let node = &mut self.nodes[current as usize];
                    node.within += event.time - previous;
                    node.last_exit = node.last_exit.max(event.time);
                    node.abandoned += u64::from(exit == Exit::Abandoned);
                    self.file_samples(Gap::Within(current), &mut waiting);
                    current = callers.pop().unwrap_or(0);
                    (previous, events) = (event.time, events + 1);
                }
                EventKind::Transfer(position) => {
                    self.add_transfer(current, block.transfers[position as usize])
                }
                EventKind::Sample { stack, weight } => {
                    waiting.push((stack, weight));
                    events += 1;
                }
                EventKind::Launched { .. } | EventKind::Interaction(_) | EventKind::Note(_) => {}
                EventKind::OffCpu(time) => {
                    let time = time.min(event.time - previous);
                    self.nodes[current as usize].off_cpu += time;
                    previous += time;
                }
                EventKind::Folded { first, len } => {
                    let run = &block.folds[first as usize..][..len as usize];
                    let until = run.iter().map(|fold| fold.last_exit).max().unwrap_or(event.time);
                    // A sample ends a run, so which call a gap leads up to depends on whether it was
                    // sampled. To keep time and samples together, all such gaps count as one.
                    let gaps = until - previous - run.iter().map(|fold| fold.inside).sum();
                    self.nodes[current as usize].within += gaps;
                    self.file_samples(Gap::Within(current), &mut waiting);
                    for fold in run {
                        let position = self.child(current, fold.call.site);
                        let node = &mut self.nodes[position as usize];
                        node.enter(fold.calls, fold.first_entry, Nanos::ZERO);
                        node.within += fold.inside;
                        node.last_exit = node.last_exit.max(fold.last_exit);

                        events = events.saturating_add(fold.calls.saturating_mul(2));
                    }
                    previous = previous.max(until);
                }
            }
        }
        self.nodes[current as usize].within += block.span.end - previous;
        self.file_samples(Gap::Within(current), &mut waiting);
        self.events = self.events.saturating_add(block.records.unwrap_or(events));
        (self.begin, self.end) = (self.begin.min(block.span.start), self.end.max(block.span.end));
    }

    pub fn merge(&mut self, other: &Self, numbers: &impl Renumbering) {
        let mut positions = vec![0];
        for (position, from) in other.nodes.iter().enumerate() {
            if position > 0 {
                let parent = positions.get(from.parent as usize).copied().unwrap_or(0);
                positions.push(self.child(parent, numbers.site(from.site)));
            }
            let node = &mut self.nodes[positions[position] as usize];
            node.enter(
                from.calls,
                numbers.instant(from.first_entry),
                numbers.duration(from.before),
            );
            node.within += numbers.duration(from.within);
            node.off_cpu += numbers.duration(from.off_cpu);
            node.bytes = node.bytes.saturating_add(from.bytes);
            node.unknown_transfers = node.unknown_transfers.saturating_add(from.unknown_transfers);
            node.abandoned = node.abandoned.saturating_add(from.abandoned);
            if from.last_exit > Nanos::ZERO {
                node.last_exit = node.last_exit.max(numbers.instant(from.last_exit));
            }
        }
        let moved = |position: u32| positions.get(position as usize).copied().unwrap_or(0);
        for (&(gap, stack), &samples) in &other.samples {
            let gap = match gap {
                Gap::Before(position) => Gap::Before(moved(position)),
                Gap::Within(position) => Gap::Within(moved(position)),
            };
            *self.samples.entry((gap, numbers.stack(stack))).or_default() += samples;
        }
        for (&key, &messages) in &other.messages {
            *self.messages.entry(key).or_default() += messages;
        }
        self.events = self.events.saturating_add(other.events);
        if other.begin <= other.end {
            self.begin = self.begin.min(numbers.instant(other.begin));
            self.end = self.end.max(numbers.instant(other.end));
        }
    }

    /// The node for `site` under `parent`, which is added if it is new.
    #[inline(always)]
    pub fn child(&mut self, parent: u32, site: SiteId) -> u32 {
        match self.children.get(&(parent, site)) {
            Some(&child) => child,
            None => self.add_child(parent, site),
        }
    }

    #[cold]
    fn add_child(&mut self, parent: u32, site: SiteId) -> u32 {
        let up = |&position: &u32| Some(self.nodes[position as usize].parent);
        let mut path =
            std::iter::successors(Some(parent), up).take_while(|&position| position != 0);
        let is_deep = self.nodes.len() > MAX_RECURSIVE_NODES
            || path.clone().nth(MAX_RECURSION_DEPTH).is_some();
        let again = path.find(|&position| is_deep && self.nodes[position as usize].site == site);
        let child = again.unwrap_or_else(|| {
            self.nodes.push(TallyNode { parent, site, ..TallyNode::default() });
            self.nodes.len() as u32 - 1
        });
        self.children.insert((parent, site), child);
        child
    }

    #[inline(always)]
    fn file_samples(&mut self, gap: Gap, waiting: &mut Vec<(StackId, Nanos)>) {
        #[cold]
        fn file(tally: &mut Tally, gap: Gap, waiting: &mut Vec<(StackId, Nanos)>) {
            for (stack, weight) in waiting.drain(..) {
                *tally.samples.entry((gap, stack)).or_default() += Samples { count: 1, weight };
            }
        }
        if !waiting.is_empty() {
            file(self, gap, waiting);
        }
    }

    fn add_transfer(&mut self, position: u32, traffic: Traffic) {
        let node = &mut self.nodes[position as usize];
        match traffic {
            Traffic::Nothing => {}
            Traffic::Unknown => node.unknown_transfers += 1,
            Traffic::Bytes(bytes) => node.bytes = node.bytes.saturating_add(bytes),
            Traffic::Message { to, bytes } => {
                node.bytes = node.bytes.saturating_add(bytes);
                let class = bytes.checked_sub(1).map_or(0, |less| 65 - less.leading_zeros() as u8);
                *self.messages.entry((to, class)).or_default() += Messages { count: 1, bytes };
            }
        }
    }
}

impl TallyNode {
    #[inline(always)]
    fn enter(&mut self, calls: u64, time: Nanos, before: Nanos) {
        if calls > 0 && (self.calls == 0 || time < self.first_entry) {
            self.first_entry = time;
        }
        self.calls = self.calls.wrapping_add(calls);
        self.before += before;
    }
}
