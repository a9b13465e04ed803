//! Waits between the threads of one process.

use crate::script::{Script, microseconds, top_cause, waits};
use parlens_model::Interaction::*;
use parlens_waits::{Problem, WaitKind};

/// Two threads run `body`, after the first has worked alone for `serial`, and end at `end`.
fn team(serial: u64, end: u64, body: impl Fn(&mut Script, u32)) -> Script {
    let mut script = Script::new(1, 2);
    script.enter(0, "main", 0);
    script.work(0, "alone", serial);
    script.interact(0, serial, Fork);
    for member in [0, 1] {
        script.interact(member, serial, TeamBegin { team: 1, member, size: 2 });
        body(&mut script, member);
        script.interact(member, end, TeamEnd);
    }
    script.interact(0, end, Join);
    script.call(0, "omp_get_wtime", end, &[]);
    script.leave(0, end);
    script
}

#[test]
fn a_lock_is_waited_for_until_its_holder_releases_it() {
    let script = team(0, 60, |script, member| {
        script.call(
            member,
            "omp_set_lock",
            50 * u64::from(member),
            &[Acquire { lock: 9, order: member + 1 }],
        );
        script.work(member, "holding", if member == 0 { 50 } else { 10 });
        script.interact(member, script.now(member), Release { lock: 9, order: member + 1 });
    });
    let waiting = script.waiting();
    assert_eq!(waits(&waiting), [(0, "omp_set_lock", WaitKind::Lock, 50)]);
    assert_eq!(top_cause(&waiting), ("holding", 50, 0));
    assert_eq!(waiting.tree.names(waiting.waits[0].path), ["main", "omp_set_lock"]);
}

#[test]
fn tasks_in_a_barrier_are_not_waiting() {
    let script = team(0, 101, |script, member| {
        script.work(member, "before", if member == 0 { 60 } else { 0 });
        script.enter(member, "omp_barrier", script.now(member));
        script.interact(member, script.now(member), TeamBarrier);
        script.work(member, "task", if member == 0 { 40 } else { 25 });
        script.leave(member, 101);
    });
    let expected = [(WaitKind::TeamBarrier, 35), (WaitKind::Tasks, 40)];
    assert_eq!(
        waits(&script.waiting()),
        expected.map(|(kind, time)| (0, "omp_barrier", kind, time))
    );
}

#[test]
fn serial_code_is_on_the_critical_path_and_lowers_the_efficiency_of_threads() {
    let script = team(100_000, 200_000, |script, member| script.work(member, "shared", 100_000));
    let analysis = script.analyse();
    let (times, waiting) = (analysis.profile.times, analysis.waiting.unwrap());
    assert_eq!(microseconds(times.compute), 300_000, "an idle worker does not compute");
    assert_eq!(microseconds(waiting.critical_time()), 200_000);
    assert_eq!((waiting.hybrid.unwrap().parallel() * 100.0).round(), 75.0);
    let [finding] = &waiting.findings[..] else { panic!("not one finding") };
    assert!(matches!(finding.problem, Problem::OneThread { .. }));
    assert_eq!(microseconds(finding.saves), 50_000);
}
