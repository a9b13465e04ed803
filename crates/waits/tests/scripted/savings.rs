//! Findings in runs that lie near the edge between two kinds, or between one and none.

use crate::script::{Script, microseconds};
use parlens_model::{Interaction, Rank, Request};
use parlens_waits::Problem;

#[test]
fn ranks_that_are_late_in_turn_by_unequal_times_save_half() {
    for second in [20_000, 70_000, 100_000, 200_000, 400_000, 590_000] {
        let mut script = Script::new(2, 1);
        for (rank, time) in [(0, 600_000), (1, second)] {
            script.work(rank, "culprit", time);
            script.barrier();
        }
        assert_eq!(microseconds(script.waiting().findings[0].saves), (600_000 + second) / 2);
    }
}

#[test]
fn a_trifle_on_all_ranks_leaves_a_section_serial() {
    let mut script = Script::new(4, 1);
    script.work(0, "culprit", 600_000);
    (0..4).for_each(|rank| script.work(rank, "trifle", if rank == 0 { 5_000 } else { 3_000 }));
    script.barrier();
    let problem = script.waiting().findings.remove(0).problem;
    assert!(
        matches!(problem, Problem::OneRank { rank: Rank(0), time } if microseconds(time) == 600_000)
    );
}

#[test]
fn a_function_with_two_callers_is_named_once() {
    let mut script = Script::new(2, 1);
    for (rank, time) in [(0, 80_000), (1, 20_000)] {
        script.work(rank, "foo", time);
        script.enter(rank, "bar", time);
        script.work(rank, "foo", time);
        script.leave(rank, 2 * time);
    }
    script.barrier();
    let problem = script.waiting().findings.remove(0).problem;
    assert!(matches!(problem, Problem::Imbalance { others, .. } if others.is_empty()));
}

#[test]
fn a_call_with_two_kinds_of_wait_does_not_hide_the_next() {
    let mut script = Script::new(2, 1);
    let (to_first, to_second) = (script.message(1, 0, 0), script.message(0, 1, 0));
    script.work(1, "first", 300_000);
    script.call(1, "MPI_Send", 300_001, &[Interaction::Send(to_first, None)]);
    script.call(0, "MPI_Wait", 300_001, &[Interaction::Receive(to_second, None)]);
    script.work(1, "second", 290_000);
    script.receive(1, 0, 590_002);
    script.call(0, "MPI_Wait", 590_002, &[Interaction::Send(to_second, None)]);
    script.work(0, "third", 280_000);
    script.send(0, 1, 870_003);
    script.receive(1, 0, 870_003);
    script.work(1, "fourth", 280_000);
    let waiting = script.waiting();
    let late =
        waiting.findings.iter().filter(|it| matches!(it.problem, Problem::LatePartner { .. }));
    assert!(late.filter_map(|it| it.path).any(|path| waiting.tree[path].name == "MPI_Recv"));
}

#[test]
fn polls_are_a_flood_only_if_one_thread_makes_enough() {
    let mut script = Script::new(4, 1);
    for rank in (0..4).cycle().take(8_000) {
        script.work(rank, "update", 400);
        script.call(rank, "MPI_Test", script.now(rank) + 100, &[Interaction::Pending(Request(1))]);
    }
    assert!(script.waiting().findings.is_empty());
}
