//! Says why a run waits. `docs/waits.md` defines what it finds.
//!
//! | pass | what it does | module |
//! |---|---|---|
//! | 1 | Reads the events once: tallies them for the profile, and reduces each thread to [steps](step) | `extract` |
//! | 2 | With several clocks, aligns them | `clocks` |
//! | 3 | Matches the steps, and finds the wait states | `matching` |
//! | 4 | Backwards: delay costs and the critical path | `causes` |
//! | 5 | Forwards: the run on an ideal network, and with each fix that `findings` proposes | `replay` |
//!
//! Every pass is written for a share of the recorded processes, and one process has them all. Sums are
//! of integers or in a fixed order, so the result does not depend on how they are shared.

mod blocked;
mod causes;
mod clocks;
mod extract;
mod findings;
mod groups;
mod kind;
mod layout;
mod matching;
mod passes;
mod paths;
mod phases;
mod progress;
mod replay;
mod results;
mod run;
mod shards;
mod step;
mod sweep;
mod tape;
mod thread;
mod underway;
mod warnings;

pub use blocked::Blocked;
pub use findings::{Finding, Problem};
pub use kind::WaitKind;
pub use phases::Phase;
pub use progress::Progress;
pub use results::{Cause, CriticalEntry, WaitEntry, Waiting};

use extract::{Input, Purpose, SiteFacts};
use groups::Groups;
use layout::Layout;
use parlens_analysis::{LocationTally, ProcessTally, Profile, Selection};
use parlens_model::{Exchange, LocationId, Nanos, Trace};
use passes::Outcome;
use paths::Paths;
use progress::Meter;
use rayon::prelude::*;
use run::Run;
use shards::{gather, share};
use tape::Spill;

/// Without steps to keep, this many processes are tallied at once, and then added and dropped.
const PROCESSES_PER_BATCH: usize = 256;
/// One part in this many of all time changes how a report should be read.
const NOTABLE_PARTS: u64 = 20;

pub struct Analysis<'a> {
    pub profile: Profile<'a>,
    /// `None` if the input cannot tell.
    pub waiting: Option<Waiting<'a>>,
}

/// All processes of `exchange` must call it, and the first gets the result.
pub fn analyse<'a>(
    trace: &'a dyn Trace,
    selection: &Selection,
    exchange: &dyn Exchange,
    progress: Progress,
) -> Option<Analysis<'a>> {
    let (definitions, layout) =
        (trace.definitions(), Layout::new(trace.definitions(), selection, exchange));
    let sites = SiteFacts::all(definitions);
    let can_wait =
        sites.iter().any(|site| site.purpose.is_mpi() || site.purpose == Purpose::Threading);
    let has_events = |&location: &LocationId| {
        trace.totals(location).is_none() || !trace.blocks(location).is_empty()
    };
    if !can_wait || !layout.locations.iter().any(has_events) {
        let profile = profile_alone(trace, selection, &layout, exchange, progress)?;
        let is_one_thread = !can_wait && profile.locations == 1;
        return Some(Analysis {
            waiting: is_one_thread.then(|| Waiting::of_one_thread(&profile)),
            profile,
        });
    }

    let spill = Spill::new(layout.locations.len());
    let attempt = |has_clock_per_process| {
        let meter = Meter::new(progress, "Reading", layout.threads_in(layout.own_crews()).len());
        let input = Input { trace, selection, layout: &layout, sites: &sites, meter };
        let (mut own, seen) = extract::share(&input, &spill);
        let run = Run {
            layout: &layout,
            groups: Groups::new(&layout, &own.scopes, exchange),
            paths: Paths::new(definitions, &mut own.threads, exchange),
            outlines: share(exchange, own.threads.iter().map(|thread| thread.outline).collect()),
            progress,
            spill: &spill,
            window: (!selection.is_whole_run())
                .then_some([selection.window.start.0, selection.window.end.0]),
            has_clock_per_process,
        };
        let outcome = passes::all(run, &mut own, selection, exchange);
        let tallies = own.threads.into_iter().zip(seen).map(|(thread, seen)| {
            match selection.is_whole_run() {
                true => LocationTally { tally: thread.tally, ..seen },
                false => seen,
            }
        });
        (outcome, tallies.collect::<Vec<_>>())
    };
    let (mut outcome, threads) = attempt(definitions.has_clock_per_process);
    // The processes of one host may turn out not to share a clock.
    if outcome.as_ref().is_ok_and(|it| it.violations > 0) && !definitions.has_clock_per_process {
        let is_better = |other: &Outcome| other.violations + other.alignment.repaired == 0;
        outcome = attempt(true).0.ok().filter(is_better).map_or(outcome, Ok);
    }

    let mut threads = threads.into_iter();
    let tallies = layout.processes_in(layout.own_crews()).filter_map(|process| {
        let threads: Vec<_> = threads.by_ref().take(layout.threads_of(process).len()).collect();
        let tally =
            || ProcessTally::with(trace, &layout.processes[process as usize], selection, threads);
        layout.is_selected[process as usize].then(|| (process, tally()))
    });
    let mut span = Nanos::MAX..Nanos::ZERO;
    let mut profile = collect(trace, selection, tallies, exchange, |process, tally| {
        let alignment = outcome.as_ref().ok().filter(|_| selection.is_whole_run());
        let correct =
            |time: Nanos| alignment.map_or(time, |it| Nanos(it.alignment.correct(process, time.0)));
        for tally in
            tally.locations.iter().map(|it| &it.tally).filter(|tally| tally.begin <= tally.end)
        {
            span = span.start.min(correct(tally.begin))..span.end.max(correct(tally.end));
        }
    })?;
    profile.span = span.start.min(span.end)..span.end;
    Some(match outcome {
        Ok(outcome) => Analysis { waiting: Some(complete(&mut profile, outcome)), profile },
        Err(reason) => {
            profile.warnings.push(format!("Waiting was not analysed, because {reason}."));
            Analysis { profile, waiting: None }
        }
    })
}

/// Adds to the profile what only the analysis of waiting can tell.
fn complete<'a>(profile: &mut Profile, mut outcome: Outcome<'a>) -> Waiting<'a> {
    let of_ranks = profile.efficiency.filter(|efficiency| efficiency.is_over_ranks);
    let efficiency = of_ranks.or(profile.efficiency.map(|it| outcome.over_threads.unwrap_or(it)));
    profile.efficiency = efficiency.map(|efficiency| efficiency.with_ideal(outcome.ideal));
    if profile.totals_from.is_some() {
        profile.warnings.push("Waiting is only known for as long as events were kept.".into());
        profile.efficiency = efficiency;
    }
    // No network would have ended a call that hangs, though the replay does.
    if profile.times.mpi_blocked.0 > profile.times.total().0 / NOTABLE_PARTS {
        profile.efficiency = efficiency;
        outcome.waiting.phases.iter_mut().for_each(|phase| phase.efficiency.transfer = None);
    }
    if profile.tree.definitions.lost_events > 0 {
        profile.warnings.push(
            "After lost events, calls may be matched wrongly, and their waits be wrong.".into(),
        );
    }
    profile.warnings.extend(outcome.warnings);
    let notable = Nanos(profile.times.total().0 / NOTABLE_PARTS);
    profile.warnings.extend(warnings::without_cause(&outcome.waiting, notable));
    outcome.waiting
}

fn profile_alone<'a>(
    trace: &'a dyn Trace,
    selection: &Selection,
    layout: &Layout,
    exchange: &dyn Exchange,
    progress: Progress,
) -> Option<Profile<'a>> {
    let own = layout
        .processes_in(layout.own_crews())
        .filter(|&process| layout.is_selected[process as usize]);
    let own: Vec<u32> = own.collect();
    let meter = Meter::new(progress, "Reading", own.len());
    let tally = |&process: &u32| {
        let tally = ProcessTally::of(trace, &layout.processes[process as usize], selection);
        meter.add(1.0);
        (process, tally)
    };
    let tallies = own
        .chunks(PROCESSES_PER_BATCH)
        .flat_map(|batch| batch.par_iter().map(tally).collect::<Vec<_>>());
    let mut profile = collect(trace, selection, tallies, exchange, |_, _| {})?;
    if trace.definitions().nodes > 1 {
        profile.warnings.push("Nodes are aligned by their system clocks, whose error is in the wall time. Durations do not depend on it.".into());
    }
    Some(profile)
}

/// Adds up all shards' tallies on the first, which holds only one shard's at a time.
fn collect<'a>(
    trace: &'a dyn Trace,
    selection: &Selection,
    mut own: impl Iterator<Item = (u32, ProcessTally)>,
    exchange: &dyn Exchange,
    mut inspect: impl FnMut(u32, &ProcessTally),
) -> Option<Profile<'a>> {
    let (mut profile, is_first) =
        (Profile::new(trace.definitions(), selection), exchange.position() == 0);
    let mut add = |(process, tally): (u32, ProcessTally)| {
        inspect(process, &tally);
        profile.add(&trace.definitions().processes[process as usize], tally, selection);
    };
    if is_first {
        own.by_ref().for_each(&mut add);
    }
    let mut rest: Vec<_> = own.collect();
    for shard in 1..exchange.count() {
        let sent =
            if shard == exchange.position() { std::mem::take(&mut rest) } else { Vec::new() };
        gather(exchange, sent).into_iter().for_each(&mut add);
    }
    is_first.then(|| profile.finish(selection))
}
