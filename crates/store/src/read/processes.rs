//! Decides which of the recorded processes are the program, and numbers them.
//!
//! The recorder is in every process that a job starts: shells, wrappers, and commands like
//! `hostname`. The *core* of the job is those that used MPI; failing that, those that a launcher
//! started; failing that, all but shells. Listed with them are their forks, and any other rank or
//! descendant that ran for a good part of the time.

use super::node::Node;
use crate::definition::ProcessEntry;
use parlens_model::{Definitions, Job, LocationId, Nanos, Process, Rank};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;

/// A helper is listed if it lasts at least one part in this many of the core's time.
const LONG_HELPER_PARTS: u64 = 10;

struct Candidate<'a> {
    node: usize,
    entry: &'a ProcessEntry,
    threads: Vec<u32>,
    span: Range<Nanos>,
}

impl Candidate<'_> {
    fn key(&self) -> (usize, u32) {
        (self.node, self.entry.id)
    }
}

/// Fills in the processes, and returns each location's node and thread.
pub fn select(nodes: &[Node], definitions: &mut Definitions) -> Vec<(usize, u32)> {
    let mut listed = listed(nodes, candidates(nodes));
    listed.sort_by_key(|candidate| (candidate.span.start, candidate.key()));
    let mut numbered = number(listed, &mut definitions.warnings);
    numbered.sort_by_key(|(rank, ..)| *rank);
    definitions.nodes = numbered
        .iter()
        .map(|(.., candidate)| &nodes[candidate.node].host)
        .collect::<FxHashSet<_>>()
        .len();

    let mut threads = Vec::new();
    for (rank, job, Candidate { node, entry, threads: own, .. }) in numbered {
        let first = threads.len() as u32;
        threads.extend(own.into_iter().map(|thread| (node, thread)));
        definitions.warnings.extend(entry.warnings.iter().cloned());
        definitions.processes.push(Process {
            rank,
            job,
            host: nodes[node].host.clone(),
            pid: entry.pid,
            program: entry.program.clone(),
            command: entry.command.clone(),
            ending: entry.ending,
            locations: (first..threads.len() as u32).map(LocationId).collect(),
            kernel_counters: nodes[node].kernel_counters(entry.id),
        });
    }
    threads
}

fn candidates(nodes: &[Node]) -> Vec<Candidate<'_>> {
    let mut all = BTreeMap::new();
    for (position, node) in nodes.iter().enumerate() {
        for entry in node.processes.values() {
            all.insert(
                (position, entry.id),
                Candidate {
                    node: position,
                    entry,
                    threads: Vec::new(),
                    span: Nanos::MAX..Nanos::ZERO,
                },
            );
        }
        for thread in node.threads.values() {
            let (Some(span), Some(candidate)) =
                (node.span_of(thread.id), all.get_mut(&(position, thread.process)))
            else {
                continue;
            };
            let clock = node.clock_of(thread.id);
            candidate.span = candidate.span.start.min(clock.instant(span.start))
                ..candidate.span.end.max(clock.instant(span.end));
            candidate.threads.push(thread.id);
        }
    }
    all.into_values().collect()
}

/// `all` must have each parent before its children.
fn listed<'a>(nodes: &[Node], mut all: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
    let is_program = |entry: &ProcessEntry| !entry.is_wrapper && !entry.is_replaced;
    let tiers: [&dyn Fn(&ProcessEntry) -> bool; 4] = [
        &|entry| entry.mpi.is_some(),
        &|entry| entry.launched_as.is_some() && is_program(entry),
        &is_program,
        &|entry| !entry.is_fork,
    ];
    let Some(is_core) =
        tiers.into_iter().find(|tier| all.iter().any(|candidate| tier(candidate.entry)))
    else {
        return all;
    };
    let core = || all.iter().filter(|candidate| is_core(candidate.entry));
    let longest =
        core().map(|candidate| candidate.span.end - candidate.span.start).max().unwrap_or_default();
    let mut ancestors = FxHashSet::default();
    for candidate in core().filter(|candidate| candidate.entry.mpi.is_some()) {
        let mut parent = candidate.entry.parent;
        while let Some(id) = parent.filter(|&id| ancestors.insert((candidate.node, id))) {
            parent = nodes[candidate.node].processes.get(&id).and_then(|entry| entry.parent);
        }
    }

    let mut family = FxHashSet::default();
    let has_no_launcher = core().all(|candidate| candidate.entry.launched_as.is_none());
    all.retain(|candidate| {
        let entry = candidate.entry;
        let is_descendant =
            entry.parent.is_some_and(|parent| family.contains(&(candidate.node, parent)));
        if is_core(entry) || is_descendant {
            family.insert(candidate.key());
        }
        let is_long =
            (candidate.span.end - candidate.span.start).0 >= longest.0 / LONG_HELPER_PARTS;
        let is_related = is_descendant || entry.launched_as.is_some() || has_no_launcher;
        let is_helper = !entry.is_wrapper && !ancestors.contains(&candidate.key()) && is_related;
        is_core(entry) || is_helper && (is_long || entry.is_fork && !entry.is_replaced)
    });
    all
}

/// `listed` must be in order of starting.
fn number<'a>(
    listed: Vec<Candidate<'a>>,
    warnings: &mut Vec<String>,
) -> Vec<(Rank, Option<Job>, Candidate<'a>)> {
    let (ranks, mut others): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|candidate| candidate.entry.mpi.is_some());
    let (mut numbered, mut next) = (Vec::new(), 0u32);
    let (mut jobs, mut occurrences) =
        (FxHashMap::<_, Job>::default(), FxHashMap::<_, u32>::default());
    for candidate in ranks {
        let Some(mpi) = &candidate.entry.mpi else { continue };
        // One launch may run several MPI programs in turn, each with its own rank 0.
        let occurrence = occurrences.entry((mpi.job, mpi.size, mpi.rank)).or_default();
        *occurrence += 1;
        let job = jobs.entry((mpi.job, mpi.size, *occurrence)).or_insert_with(|| {
            let first_rank = Rank(next);
            next = next.saturating_add(mpi.size);
            Job { first_rank, size: mpi.size, library: mpi.library.clone() }
        });
        numbered.push((
            Rank(job.first_rank.0.saturating_add(mpi.rank)),
            Some(job.clone()),
            candidate,
        ));
    }
    if jobs.len() > 1 {
        warnings.push(format!("The experiment holds {} MPI jobs. Each one's ranks are numbered on from the one before.", jobs.len()));
    }
    if numbered.len() < next as usize {
        warnings.push(format!("Only {} of {next} ranks were recorded.", numbered.len()));
    }
    others.sort_by_key(|candidate| {
        candidate.entry.launched_as.filter(|_| !candidate.entry.is_fork).unwrap_or(u32::MAX)
    });
    numbered.extend(
        (next..=u32::MAX).zip(others).map(|(rank, candidate)| (Rank(rank), None, candidate)),
    );
    numbered
}
