//! Time whose kind its path does not show, and notes on what could not be analysed.

use crate::script::{Script, everything, microseconds};
use parlens_analysis::Selection;
use parlens_model::Interaction::*;
use parlens_model::{Ending, Nanos, Request};
use parlens_waits::{Analysis, analyse};
use std::sync::Mutex;

fn until(script: &Script, microseconds: u64) -> Analysis<'_> {
    let window = Nanos::ZERO..Nanos(microseconds * 1000);
    script.analyse_part(&Selection { window, ..everything() }, 1)
}

#[test]
fn sleeps_between_polls_are_not_useful() {
    let mut script = Script::new(2, 1);
    script.work(0, "late", 10_000);
    script.send(0, 1, 10_001);
    script.call(1, "MPI_Irecv", 0, &[Post(Request(1), None)]);
    for _ in 0..100 {
        script.work(1, "MPI_Test", 1);
        script.work(1, "usleep", 99);
    }
    script.call(1, "MPI_Test", 10_001, &[Receive(script.message(1, 0, 0), Some(Request(1)))]);
    for (analysis, between) in [(script.analyse(), 9900), (until(&script, 5000), 4950)] {
        let (times, efficiency) = (analysis.profile.times, analysis.profile.efficiency.unwrap());
        assert_eq!([times.mpi_between_polls, times.blocked].map(microseconds), [between, 0]);
        assert_eq!((efficiency.parallel() * 100.0).round(), 50.0);
    }
}

#[test]
fn calls_that_never_return_are_blocked_from_when_they_begin() {
    let mut script = Script::new(2, 1);
    for (rank, call) in [(0, "MPI_Recv"), (1, "MPI_Finalize")] {
        script.work(rank, "work", 100);
        script.enter(rank, call, 100);
        script.blocks[rank as usize].span.end = Nanos(1_000_000);
        script.definitions.processes[rank as usize].ending = Ending::Killed;
    }
    for (analysis, blocked, calls) in
        [(script.analyse(), 1800, 2), (until(&script, 300), 400, 2), (until(&script, 50), 0, 0)]
    {
        let times = analysis.profile.times;
        assert_eq!([times.mpi_blocked, times.mpi_setup].map(microseconds), [blocked, 0]);
        assert_eq!(analysis.waiting.unwrap().blocked.len(), calls);
    }
    assert_eq!(script.analyse().profile.efficiency.unwrap().transfer, None);
}

#[test]
fn waking_a_worker_belongs_to_the_code_that_forked() {
    let mut script = Script::new(1, 2);
    script.enter(0, "main", 0);
    script.interact(0, 10, Fork);
    for (member, start) in [(0, 10), (1, 90)] {
        script.interact(member, start, TeamBegin { team: 1, member, size: 2 });
        script.work(member, "shared", 10);
        script.interact(member, start + 10, TeamEnd);
    }
    script.interact(0, 100, Join);
    script.call(0, "omp_get_wtime", 100, &[]);
    script.leave(0, 100);
    let waiting = script.waiting();
    let top = &waiting.critical_path[0];
    assert_eq!((waiting.tree[top.path].name, microseconds(top.time())), ("main", 90));
}

#[test]
fn collectives_without_records_are_named() {
    let mut script = Script::new(2, 1);
    for call in ["MPI_Neighbor_allgather", "MPI_Ibcast", "MPI_Reduce_local"] {
        script.work(0, call, 1);
    }
    script.barrier();
    let warnings = script.analyse().profile.warnings;
    assert!(warnings[0].ends_with(": MPI_Ibcast, MPI_Neighbor_allgather."), "{warnings:?}");
}

#[test]
fn waiting_without_a_cause_is_noted() {
    let mut script = Script::new(2, 1);
    // Nothing that the sender did is known, since it starts late.
    script.blocks[0].span = Nanos(1_000_000)..Nanos(1_000_000);
    script.send(0, 1, 1001);
    script.receive(1, 0, 1002);
    assert_eq!(
        script.analyse().profile.warnings,
        ["Causes were found for only 0% of the waiting."]
    );
}

#[test]
fn the_replay_shows_no_progress_until_causes_are_found() {
    let (mut script, passes) = (Script::new(2, 1), Mutex::new(Vec::new()));
    (0..20_000).for_each(|_| script.barrier());
    let progress = |pass, _| passes.lock().unwrap().push(pass);
    analyse(&script, &everything(), &parlens_model::Alone, &progress);
    let passes = passes.into_inner().unwrap();
    let last = passes.iter().rposition(|&pass| pass == "Finding causes").unwrap();
    assert!(!passes[..last].contains(&"Replaying"));
}
