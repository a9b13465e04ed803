//! Problems in how MPI is called: blocking on a partner, floods of small messages, and polling.

use super::{Candidate, Problem, least_cost};
use crate::WaitKind;
use crate::causes::Spot;
use crate::extract::{SMALL_MESSAGE, is_poll};
use crate::replay::Change;
use crate::run::Run;
use crate::shards::{share, sum_by};
use crate::step::Activity;
use crate::thread::Thread;
use parlens_analysis::PathId;
use parlens_model::{Exchange, Nanos};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const LATE_PARTNERS: usize = 2;
/// A flood is at least this many calls by one thread, and at least this many a second.
const LEAST_CALLS: u64 = 1_000;
const LEAST_RATE: f64 = 5_000.0;
/// A call is part of a flood if it handles this many small messages for each other one.
const SMALL_PER_OTHER: u64 = 9;

/// The fix is to go on with other work in the meantime.
pub fn late_partners<'a>(
    run: &'a Run,
    threads: &[Thread],
    exchange: &dyn Exchange,
) -> Vec<Candidate<'a>> {
    let own = threads.iter().flat_map(|thread| {
        let is_late = |kind| matches!(kind, WaitKind::LateSender | WaitKind::LateReceiver);
        let waits = thread.waits.iter().filter(move |((_, kind), _)| is_late(*kind));
        waits.map(|(&(call, kind), &time)| ((thread.paths[call.index()], kind), time))
    });
    let mut waits = Vec::from_iter(sum_by(exchange, own));
    waits.sort_by_key(|&(_, time)| Reverse(time));
    let (mut paths, least) = (Vec::new(), least_cost(run));
    waits.retain(|&((path, _), time)| {
        let is_new = paths.len() < LATE_PARTNERS && !paths.contains(&path);
        paths.extend(is_new.then_some(path));
        is_new && time as f64 >= least
    });
    let candidate = |((path, kind), time): ((PathId, WaitKind), u64)| {
        let scenario = move |_, thread: &Thread, activity: Activity| Change {
            is_free: thread.paths[activity.index()] == path,
            ..Change::NONE
        };
        Candidate::new(
            Problem::LatePartner { kind, waited: Nanos(time) },
            Some(Spot(path, None)),
            Box::new(scenario),
        )
    };
    waits.into_iter().map(candidate).collect()
}

/// The fix is to send so few that their calls take no time.
pub fn small_messages<'a>(
    run: &'a Run,
    threads: &[Thread],
    exchange: &dyn Exchange,
) -> Option<Candidate<'a>> {
    let is_flooded = |thread: &Thread, node: usize| {
        thread.message_ends.get(node).is_some_and(|&[small, other]| small > other * SMALL_PER_OTHER)
    };
    let sent = |thread: &Thread| {
        let is_small = |class: u8| u32::from(class) <= SMALL_MESSAGE.ilog2() + 1;
        let small = thread.tally.messages.iter().filter(|((_, class), _)| is_small(*class));
        small.fold((0u64, 0), |(count, most), (&(_, class), sent)| {
            (count.saturating_add(sent.count), class.max(most))
        })
    };
    let sent = share(exchange, threads.iter().map(sent).collect());
    let by_path = sum_by(
        exchange,
        by_node(threads, |thread, node| {
            (is_flooded(thread, node) && thread.tally.nodes[node].bytes > 0)
                .then(|| thread.message_ends[node][0])
        }),
    );
    let class = sent.iter().map(|&(_, class)| class).max()?;
    let problem = Problem::SmallMessages {
        count: sent.iter().fold(0, |sum, &(count, _)| sum.saturating_add(count)),
        up_to_bytes: 1 << class.saturating_sub(1),
    };
    let scenario = move |_, thread: &Thread, activity: Activity| {
        let is_call = activity == Activity::within(activity.node() as u32);
        Change::by(if is_call && is_flooded(thread, activity.node()) { 0.0 } else { 1.0 })
    };
    let is_flood = is_flood(run, sent.iter().map(|&(count, _)| count).max()?);
    is_flood.then(|| Candidate::new(problem, heaviest(by_path), Box::new(scenario)))
}

/// The fix is to poll so seldom that it takes no time.
pub fn polling<'a>(
    run: &'a Run,
    threads: &[Thread],
    exchange: &dyn Exchange,
) -> Option<Candidate<'a>> {
    let is_poll = move |thread: &Thread, activity: Activity| {
        is_poll(run.paths.tree[thread.paths[activity.index()]].name)
    };
    let polls = |thread: &Thread, node: usize| {
        is_poll(thread, Activity::within(node as u32)).then(|| thread.tally.nodes[node].calls)
    };
    let by_path = sum_by(exchange, by_node(threads, polls));
    let calls = by_path.values().fold(0u64, |sum, &calls| sum.saturating_add(calls));
    let scenario = move |_, thread: &Thread, activity| {
        Change::by(if is_poll(thread, activity) { 0.0 } else { 1.0 })
    };
    let of_thread = |thread: &Thread| {
        (0..thread.tally.nodes.len())
            .filter_map(|node| polls(thread, node))
            .fold(0, u64::saturating_add)
    };
    let most =
        share(exchange, Vec::from_iter(threads.iter().map(of_thread).max())).into_iter().max()?;
    is_flood(run, most)
        .then(|| Candidate::new(Problem::Polling { calls }, heaviest(by_path), Box::new(scenario)))
}

fn is_flood(run: &Run, calls: u64) -> bool {
    let period = run.period();
    calls >= LEAST_CALLS && calls as f64 >= LEAST_RATE * Nanos(period.end - period.start).seconds()
}

fn by_node(
    threads: &[Thread],
    amount: impl Fn(&Thread, usize) -> Option<u64> + Copy,
) -> impl Iterator<Item = (PathId, u64)> {
    threads.iter().flat_map(move |thread| {
        let path = |node: usize| thread.paths[Activity::within(node as u32).index()];
        (0..thread.tally.nodes.len())
            .filter_map(move |node| Some((path(node), amount(thread, node)?)))
    })
}

fn heaviest(amounts: BTreeMap<PathId, u64>) -> Option<Spot> {
    amounts.into_iter().max_by_key(|&(_, amount)| amount).map(|(path, _)| Spot(path, None))
}
