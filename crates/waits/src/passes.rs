//! Runs the passes over the steps, in order.

use crate::WaitKind;
use crate::blocked::{self, Blocked, Stuck};
use crate::causes::{self, Charges};
use crate::clocks::{self, Alignment};
use crate::extract::Share;
use crate::findings::{self, Candidate, Finding};
use crate::matching::{self, Aim};
use crate::replay::{Replayed, SCENARIOS, replay};
use crate::results::{self, WaitEntry, Waiting};
use crate::run::Run;
use crate::shards::{gather, share, sum_by};

use crate::thread::{Scope, Thread};
use crate::underway::Underway;
use crate::{phases, warnings};
use parlens_analysis::{Efficiency, PathId, Selection};
use parlens_model::{Alone, Exchange, Nanos};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Only the first shard's is whole.
pub struct Outcome<'a> {
    pub waiting: Waiting<'a>,
    pub alignment: Alignment,
    /// How many calls still end well before their partners begin.
    pub violations: u64,
    pub ideal: Nanos,
    /// Over the threads of all teams.
    pub over_threads: Option<Efficiency>,
    pub warnings: Vec<String>,
}

/// The error says why waiting cannot be analysed.
pub fn all<'a>(
    mut run: Run<'a, '_>,
    own: &mut Share,

    selection: &Selection,
    exchange: &dyn Exchange,
) -> Result<Outcome<'a>, String> {
    let spill = run.spill;
    let explain = |reason| {
        let folder = std::env::temp_dir();
        format!(
            "a temporary file in {} failed: {reason}. TMPDIR says where they go",
            folder.display()
        )
    };
    let check_spill = || {
        share(exchange, Vec::from_iter(spill.failure().map(explain)))
            .into_iter()
            .next()
            .map_or(Ok(()), Err)
    };
    check_spill()?;
    let (Share { threads, scopes, stuck, claims }, layout) = (own, run.layout);
    let alignment = clocks::align(&mut run, threads, scopes, exchange);
    if let Some([start, end]) = run.window {
        let outlines =
            run.outlines.iter_mut().chain(threads.iter_mut().map(|thread| &mut thread.outline));
        outlines.for_each(|outline| outline.retime(|time| time.clamp(start, end)));
    }
    let matched = matching::pass(&run, threads, scopes, Aim::Match, exchange);
    threads.par_iter_mut().for_each(|thread| thread.tape.seal());
    check_spill()?;
    let (charges, replayed, findings) = follow(&run, threads, exchange);
    check_spill()?;

    let is_selected = |process: u32| layout.is_selected.get(process as usize).is_some_and(|&is| is);
    let underway = Underway::new(&run, sum_by(exchange, matched.unmatched), claims, exchange);
    let mut blocked =
        gather(exchange, blocked_calls(&run, threads, scopes, stuck, &underway, exchange));
    let mut unmatched = underway.unmatched;
    let deadlock = blocked::deadlock(&blocked);
    blocked.retain(|blocked| selection.includes(blocked.rank));
    unmatched.retain(|&(from, to, ..), _| is_selected(from) || is_selected(to));
    let totals = sum_by(exchange, threads.iter().flat_map(|thread| run.paths.times(thread)));
    let (charges, usage) = (gather(exchange, charges), gather(exchange, replayed.usage));
    let waits = gather(exchange, wait_entries(&run, threads));
    let meets_threads = run.outlines.iter().any(|outline| outline.meets_threads);
    let length = |process| {
        run.finish_of(process).map_or(0, |(end, _)| end).saturating_sub(run.start_of(process))
    };
    let over_threads =
        phases::over_threads(&run, &usage, Nanos(run.compared().map(length).max().unwrap_or(0)));
    let warnings = warnings::clocks(&alignment, matched.violations)
        .chain(warnings::unmatched(layout, &unmatched))
        .collect();
    let waiting = Waiting {
        waits,
        knows_threads: meets_threads || layout.locations.len() <= layout.processes.len(),
        causes: results::causes(&run, &charges),
        critical_path: results::critical_path(&run, &charges, &totals),
        findings,
        phases: phases::phases(&run, &usage),
        hybrid: over_threads.filter(|_| layout.has_mpi),
        blocked,
        deadlock,
        unmatched: unmatched.values().sum(),
        clock_error: alignment.error.map(Nanos),
        tree: run.paths.tree,
    };
    Ok(Outcome {
        waiting,
        alignment,
        violations: matched.violations,
        ideal: Nanos(replayed.ideal),
        over_threads,
        warnings,
    })
}

/// The passes in which threads depend on each other.
fn follow<'a>(
    run: &Run<'a, '_>,
    threads: &[Thread],
    exchange: &dyn Exchange,
) -> (Vec<Charges>, Replayed, Vec<Finding<'a>>) {
    let horizons = run.horizons(threads, |_| 0, exchange);
    // Only one pass at a time shows its progress.
    let has_causes = AtomicBool::new(false);
    let progress = |pass, done| {
        if has_causes.load(Relaxed) {
            (run.progress)(pass, done);
        }
    };
    let forward = |candidates: &[Candidate], exchange: &dyn Exchange| {
        let scenarios: Vec<_> = candidates.iter().map(|candidate| &candidate.scenario).collect();
        replay(run, threads, &scenarios, &horizons, &progress, exchange)
    };
    let backward = |exchange: &dyn Exchange| {
        let charges = causes::follow(run, threads, &horizons, exchange);
        has_causes.store(true, Relaxed);
        charges
    };
    // Causes choose the fixes. Most can be guessed, so that one replay runs while they are found.
    let mut first = findings::in_calls(run, threads, exchange);
    let certain = first.len();
    first.extend(
        findings::in_code(run, threads, None, exchange).into_iter().take(SCENARIOS - certain),
    );
    let (charges, replayed) = if exchange.count() == 1 {
        rayon::join(|| backward(&Alone), || forward(&first, &Alone))
    } else {
        (backward(exchange), forward(&first, exchange))
    };
    let (guesses, mut judged, mut second) = (first.split_off(certain), Vec::new(), Vec::new());
    for candidate in findings::in_code(run, threads, Some(&charges), exchange) {
        match guesses.iter().position(|guess| guess.has_scenario_of(&candidate)) {
            Some(position) => judged.push((candidate, replayed.gains[certain + position])),
            None => second.push(candidate),
        }
    }
    let gains = if second.is_empty() { Vec::new() } else { forward(&second, exchange).gains };
    judged.extend(
        first.into_iter().zip(replayed.gains.iter().copied()).chain(second.into_iter().zip(gains)),
    );
    let mut findings: Vec<_> =
        judged.into_iter().filter_map(|(candidate, gain)| candidate.judge(run, gain)).collect();
    findings.sort_by_key(|finding| Reverse(finding.saves));
    (charges, replayed, findings)
}

fn blocked_calls(
    run: &Run,
    threads: &[Thread],
    scopes: &[Vec<Scope>],
    stuck: &[Stuck],
    underway: &Underway,
    exchange: &dyn Exchange,
) -> Vec<Blocked> {
    let (layout, first_thread) = (run.layout, run.own_threads().start);
    let thread = |stuck: &Stuck| &threads[(stuck.thread - first_thread) as usize];
    let calls = stuck
        .iter()
        .map(|stuck| (layout.process_of(stuck.thread), thread(stuck).paths[stuck.call.index()]));
    let calls = share(exchange, calls.collect()).into_iter();
    let calls: BTreeMap<u32, &str> =
        calls.map(|(process, path)| (process, run.paths.tree[path].name)).collect();
    let first_process = layout.processes_in(layout.own_crews()).start;
    let scopes =
        |stuck: &Stuck| &scopes[(layout.process_of(stuck.thread) - first_process) as usize];
    stuck
        .par_iter()
        .map(|stuck| stuck.resolve(run, thread(stuck), scopes(stuck), underway, &calls))
        .collect()
}

fn wait_entries(run: &Run, threads: &[Thread]) -> Vec<WaitEntry> {
    let (layout, mut entries) = (run.layout, Vec::new());
    for (thread, id) in threads.iter().zip(run.own_threads()) {
        let (process, mut sums) = (layout.process_of(id), BTreeMap::<_, Nanos>::new());
        for (&(call, kind), &time) in
            thread.waits.iter().filter(|_| layout.is_selected[process as usize])
        {
            // An idle worker is in no code, whichever team it joins next.
            let path =
                if kind == WaitKind::Idle { PathId::ROOT } else { thread.paths[call.index()] };
            *sums.entry((path, kind)).or_default() += Nanos(time);
        }
        let (rank, thread) = (layout.rank_of(id), id - layout.threads_of(process).start);
        entries.extend(sums.into_iter().map(|((path, kind), time)| WaitEntry {
            rank,
            thread,
            path,
            kind,
            time,
        }));
    }
    entries.retain(|entry| entry.time > Nanos::ZERO);
    entries
}
