//! Crashes and kills lose no completed call, and the report says that the run is incomplete.

use crate::support::{AROUND_LAUNCHER, Lab, UNDER_LAUNCHER};
use rustix::process::Signal;
use serde_json::Value;
use std::time::Duration;

/// Returns how each rank ended.
fn check_salvage(lab: &Lab) -> Vec<Value> {
    let report = lab.report("parlens-run");
    assert_eq!(report["complete"], false);
    assert!(!report.list("warnings").is_empty());
    assert_eq!(report.entry("main > MPI_Allreduce")["calls"], 2000);
    lab.run("parlens report parlens-run");
    report.of_ranks("ending")
}

fn check_fault(lab: &Lab, fault: &str, ending: &str) {
    lab.build("faults");
    for launch in [AROUND_LAUNCHER, UNDER_LAUNCHER] {
        assert!(!lab.attempt(&format!("{launch} ./faults {fault}")).status.success());
        assert_eq!(check_salvage(lab)[1], ending);
        lab.run("rm -r parlens-run");
    }
}

on_each_mpi!(segfault: OPEN_MPI_4, MPICH_4);
fn segfault(lab: &Lab) {
    check_fault(lab, "segfault", "killed");
}

on_each_mpi!(abort: OPEN_MPI_4, MPICH_4);
fn abort(lab: &Lab) {
    check_fault(lab, "abort", "aborted");
}

on_each_mpi!(one_rank_killed: OPEN_MPI_4, MPICH_4);
fn one_rank_killed(lab: &Lab) {
    check_fault(lab, "kill", "killed");
}

/// Starts a job that hangs, lets `strike` end it, and checks that both ranks are seen blocked.
fn check_hang(strike: impl Fn(&Lab), ending: &str) {
    let lab = Lab::new();
    lab.build("faults");
    let job = lab.start(&format!("exec {AROUND_LAUNCHER} ./faults hang"));
    lab.wait_for_file("ready");
    strike(&lab);
    assert!(!job.finish().status.success());
    assert_eq!(check_salvage(&lab), [ending; 2]);

    let events = lab.dump("parlens-run");
    for rank in 0..2 {
        assert!(events.iter().any(|event| event.starts_with(&format!("{rank}.0 enter MPI_Recv "))));
    }
    let left_behind = lab.run("find /dev/shm -name '*parlens*' -newer faults").stdout;
    assert_eq!(left_behind, "");
}

#[test]
fn all_ranks_killed() {
    let kill_ranks = |lab: &Lab| {
        std::thread::sleep(Duration::from_millis(300));
        let ranks = lab.processes().into_iter().filter(|process| process.name() == "faults");
        ranks.for_each(|rank| rank.signal(Signal::KILL));
    };
    check_hang(kill_ranks, "killed");
}

/// As at a batch job's time limit. Only the last two seconds may be lost.
#[test]
fn everything_killed() {
    let kill_everything = |lab: &Lab| {
        std::thread::sleep(Duration::from_millis(2500));
        assert_eq!(lab.processes().iter().filter(|process| process.is_collector()).count(), 1);
        lab.kill_everything();
    };
    check_hang(kill_everything, "unfinished");
}

/// The program then makes more calls than its buffer can hold.
#[test]
fn the_program_outlives_its_collector() {
    let lab = Lab::new();
    lab.build("noise");
    let job = lab.start("parlens run -- $MPIRUN -n 1 ./noise 5000000 ready go");
    lab.wait_for_file("ready");
    let collectors = lab.processes().into_iter().filter(|process| process.is_collector());
    collectors.for_each(|collector| collector.signal(Signal::KILL));
    lab.run("touch go");
    let outcome = job.finish();
    assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(0), "done\n"));
}
