//! The one pass over the events: it tallies each thread, and reduces it to steps.
//!
//! A process's threads share requests and teams, so they are read side by side, in order of time.

mod calls;
mod cursor;
mod links;
mod sites;
mod stalls;
mod tallier;
mod teams;
mod timeline;

pub use links::{ALL_TARGETS, SMALL_MESSAGE};
pub use sites::{Purpose, SiteFacts, is_poll};

use crate::blocked::Stuck;
use crate::layout::Layout;
use crate::progress::Meter;
use crate::tape::Spill;
use crate::thread::{Scope, Thread};
use crate::underway::Claim;
use cursor::Cursor;
use links::Links;
use parlens_analysis::{LocationTally, Selection};
use parlens_model::{Ending, Nanos, Open, Process, Trace};
use parlens_translate::Translator;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use timeline::Timeline;

pub struct Input<'a> {
    pub trace: &'a dyn Trace,
    pub selection: &'a Selection,
    pub layout: &'a Layout<'a>,
    pub sites: &'a [SiteFacts],
    pub meter: Meter<'a>,
}

/// What the threads of one process have in common.
struct Shared<'a, 'spill> {
    input: &'a Input<'a>,
    process: &'a Process,
    translator: Translator<'a>,
    links: Links<'spill>,
    /// What was open at the latest fork.
    forked_at: Vec<Open>,
    /// When its first thread began.
    begin: u64,
}

/// Some processes' part of the run.
#[derive(Default)]
pub struct Share<'a> {
    pub threads: Vec<Thread<'a>>,
    /// By process.
    pub scopes: Vec<Vec<Scope>>,
    pub stuck: Vec<Stuck>,
    pub claims: Vec<Claim>,
}

/// Reads this shard's processes. Each thread's tally is of the window, if there is one.
pub fn share<'a>(input: &Input, spill: &'a Spill) -> (Share<'a>, Vec<LocationTally>) {
    let processes = input.layout.processes_in(input.layout.own_crews()).into_par_iter();
    let (mut all, mut tallies) = (Share::default(), Vec::new());
    for (one, seen) in processes.map(|it| process(input, spill, it)).collect::<Vec<_>>() {
        all.threads.extend(one.threads);
        all.scopes.extend(one.scopes);
        all.stuck.extend(one.stuck);
        all.claims.extend(one.claims);
        tallies.extend(seen);
    }
    (all, tallies)
}

fn process<'a>(input: &Input, spill: &'a Spill, position: u32) -> (Share<'a>, Vec<LocationTally>) {
    let (threads, process) =
        (input.layout.threads_of(position), &input.layout.processes[position as usize]);
    let mut shared = Shared {
        input,
        process,
        translator: Translator::new(input.trace.definitions(), process),
        links: Links::new(
            threads.start,
            threads.clone().map(|_| Timeline::new(spill.tape())).collect(),
        ),
        forked_at: Vec::new(),
        begin: u64::MAX,
    };
    let read =
        |thread| input.trace.read(input.layout.locations[thread as usize], Nanos::ZERO..Nanos::MAX);
    let mut cursors: Vec<Cursor> = threads
        .enumerate()
        .map(|(local, thread)| Cursor::new(local, read(thread), input))
        .collect();

    let mut turns: BinaryHeap<_> = (0..cursors.len()).map(|local| Reverse((0, local))).collect();
    while let Some(Reverse((_, local))) = turns.pop() {
        // At one time, the earlier thread goes first.
        let limit =
            turns.peek().map_or(u64::MAX, |&Reverse((time, next))| time - u64::from(next < local));
        turns.extend(cursors[local].advance(&mut shared, limit).map(|time| Reverse((time, local))));
        if local == 0 && cursors[0].has_begun {
            shared.begin = cursors[0].outline.begin;
        }
    }
    let end = cursors.iter().map(|cursor| cursor.outline.end).max().unwrap_or(0);
    let stuck = cursors.iter_mut().filter_map(|cursor| cursor.finish(&mut shared, end)).collect();
    let claims =
        if process.ending == Ending::Exited { Vec::new() } else { shared.links.claims(position) };

    let Links { timelines, message_ends, scopes, .. } = shared.links;
    let threads = cursors.into_iter().zip(timelines).zip(message_ends);
    let threads = threads.map(|((cursor, timeline), message_ends)| {
        let thread = Thread {
            tape: timeline.tape,

            outline: cursor.outline,
            tally: cursor.tallier.whole,
            paths: Vec::new(),
            message_ends,
            shares: Default::default(),
            spent: Vec::new(),
            waits: Default::default(),
        };
        (thread, cursor.tallier.seen)
    });
    let (threads, tallies) = threads.unzip();
    (Share { threads, scopes: vec![scopes], stuck, claims }, tallies)
}
