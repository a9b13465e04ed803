//! Each kind of finding, and what its fix saves. Times are in milliseconds here.

use crate::script::Script;
use parlens_model::{EventKind, Interaction, Nanos, Rank, Request};
use parlens_waits::{Finding, Problem};

const ROUNDS: u64 = 10;

/// Each round, each rank runs each function for its time, and then all meet.
fn rounds<const RANKS: usize>(functions: &[(&str, [u64; RANKS])]) -> Script {
    let mut script = Script::new(RANKS as u32, 1);
    for _ in 0..ROUNDS {
        for (name, times) in functions {
            (0..).zip(times).for_each(|(rank, time)| script.work(rank, name, time * 1000));
        }
        script.barrier();
    }
    script
}

fn top(script: &Script) -> (Problem, u64) {
    let Finding { problem, saves, .. } = script.waiting().findings.remove(0);
    (problem, (saves.seconds() * 1e3).round() as u64)
}

#[test]
fn a_healthy_program_has_none() {
    let script = rounds(&[("solve", [100, 101, 99, 100]), ("update", [20, 19, 20, 21])]);
    assert!(script.waiting().findings.is_empty());
}

#[test]
fn functions_that_are_uneven_together_are_one_finding() {
    let (problem, saves) = top(&rounds(&[("forces", [80, 20]), ("lists", [16, 4])]));
    assert!(
        matches!(problem, Problem::Imbalance { ranks, others, .. } if ranks == [Rank(0)] && others.len() == 1)
    );
    assert_eq!(saves, 36 * ROUNDS);
}

#[test]
fn a_second_bottleneck_caps_the_saving() {
    // Spread evenly, `first` takes 20 everywhere, and rank 1 then takes 50.
    let (problem, saves) = top(&rounds(&[("first", [80, 0, 0, 0]), ("second", [0, 30, 0, 0])]));
    assert!(matches!(problem, Problem::OneRank { rank: Rank(0), .. }));
    assert_eq!(saves, 30 * ROUNDS);
}

#[test]
fn ranks_that_take_turns_are_serialised_though_balanced() {
    let mut script = Script::new(2, 1);
    for round in 0..ROUNDS as u32 {
        script.work(round % 2, "step", 100_000);
        script.barrier();
    }
    let efficiency = script.analyse().profile.efficiency.unwrap();
    let factors = [
        efficiency.load_balance,
        efficiency.serialisation().unwrap(),
        efficiency.transfer.unwrap(),
    ];
    assert_eq!(factors.map(|factor| (factor * 100.0).round()), [100.0, 50.0, 100.0]);
    assert!(matches!(top(&script), (Problem::TakingTurns { .. }, 500)));
}

#[test]
fn a_rank_or_a_node_that_is_slower_in_everything_is_named() {
    let (problem, saves) =
        top(&rounds(&[("solve", [50, 50, 100, 50]), ("update", [20, 20, 40, 20])]));
    assert!(matches!(problem, Problem::Slow { ranks, host: None, .. } if ranks == [Rank(2)]));
    assert_eq!(saves, 70 * ROUNDS);

    let mut script = rounds(&[("solve", [50, 50, 75, 75])]);
    script.definitions.processes[2..].iter_mut().for_each(|process| process.host = "hot".into());
    assert!(matches!(top(&script), (Problem::Slow { host: Some(host), .. }, 250) if host == "hot"));
}

#[test]
fn ranks_that_share_a_core_lose_their_time_off_it() {
    let mut script = Script::new(2, 1);
    for rank in [0, 1] {
        script.enter(rank, "solve", 0);
        script.event(rank, 1_000_000, EventKind::OffCpu(Nanos(500_000_000)));
        script.leave(rank, 1_000_000);
    }
    script.barrier();
    assert!(matches!(top(&script), (Problem::SharedCores { .. }, 500)));
}

#[test]
fn ranks_that_block_on_each_other_could_overlap() {
    let mut script = Script::new(2, 1);
    for (rank, name) in [(0, "produce"), (1, "consume")].repeat(ROUNDS as usize) {
        script.work(rank, name, 10_000);
        script.send(rank, 1 - rank, script.now(rank));
        script.receive(1 - rank, rank, script.now(rank));
    }
    let findings = script.waiting().findings;
    let late =
        findings.iter().find(|it| matches!(it.problem, Problem::LatePartner { .. })).unwrap();
    assert_eq!(late.saves, Nanos(100_000_000));
}

#[test]
fn floods_of_messages_and_of_polls_cost_their_calls() {
    let (mut messages, mut polls) = (Script::new(1, 1), Script::new(1, 1));
    for _ in 0..10_000 {
        messages.work(0, "pack", 5);
        messages.send(0, 0, messages.now(0) + 1);
        messages.receive(0, 0, messages.now(0) + 2);
        polls.work(0, "update", 5);
        polls.call(0, "MPI_Test", polls.now(0) + 4, &[Interaction::Pending(Request(1))]);
    }
    assert!(matches!(top(&messages), (Problem::SmallMessages { count: 10_000, .. }, 30)));
    assert!(matches!(top(&polls), (Problem::Polling { calls: 10_000 }, 40)));
}

#[test]
fn phases_are_told_apart_by_their_efficiency() {
    let mut script = Script::new(2, 1);
    for round in 0..200 {
        script.work(0, "step", 1000);
        script.work(1, "step", if round < 100 { 1000 } else { 200 });
        script.barrier();
    }
    let phases = script.waiting().phases;
    let balances = phases.iter().map(|phase| (phase.efficiency.load_balance * 10.0).round());
    assert_eq!(balances.collect::<Vec<_>>(), [10.0, 6.0]);
}
