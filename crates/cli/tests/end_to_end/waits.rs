//! Waiting in unmodified programs, which time it themselves, and in programs that hang.

use crate::support::{AROUND_LAUNCHER, Lab, Report, assert_within, number, source_of};
use serde_json::{Value, json};

/// Records a program that prints what it waited, and returns that too.
fn record(lab: &Lab, folder: &str, options: &str, program: &str) -> (Report, f64) {
    let line = format!("parlens run -o {folder} {options} -- $MPIRUN -n 2 {program}");
    let printed = lab.run(&line).stdout;
    let expected = printed.split_once("expected_s=").unwrap().1.trim().parse().unwrap();
    (lab.report(folder).whole(), expected)
}

fn last_name(entry: &Value) -> &Value {
    entry["path"].as_array().unwrap().last().unwrap()
}

on_each_mpi!(samples_name_the_culprit: OPEN_MPI_4, MPICH_4);
fn samples_name_the_culprit(lab: &Lab) {
    lab.run("$MPICC -g -O2 $WORKLOADS/planted.c -o planted");
    for (kind, call, rank) in [
        ("late_sender", "MPI_Recv", 0),
        ("late_receiver", "MPI_Ssend", 1),
        ("wait_at_barrier", "MPI_Barrier", 0),
        ("wait_at_nxn", "MPI_Allreduce", 0),
        ("late_broadcast", "MPI_Bcast", 0),
        ("early_reduce", "MPI_Reduce", 1),
    ] {
        let (report, expected) = record(lab, kind, "", &format!("./planted {kind}"));
        assert_within(number(&report.entry(call)["waits"][kind]) / expected, 0.97..1.03);
        let cause = &report["causes"][0];
        assert_eq!((last_name(cause), &cause["ranks"]), (&json!("culprit"), &json!([rank])));
        assert!(cause["source"].as_str().unwrap().contains("planted.c:"), "{cause}");
    }
}

#[test]
fn polling_is_waiting_whether_folded_or_not_unless_it_computes() {
    let lab = Lab::new();
    lab.build("polling");
    for (folder, options) in [("folded", ""), ("every", "--every-call")] {
        for (kind, share) in [("test", 0.97..1.03), ("probe", 0.97..1.03), ("compute", 0.0..0.001)]
        {
            let (report, expected) =
                record(&lab, &format!("{folder}-{kind}"), options, &format!("./polling {kind}"));
            assert_within(number(&report["waits"]["late_sender"]) / expected, share);
            assert!(
                kind == "compute" || last_name(&report["causes"][0]) == "late",
                "{}",
                report["causes"]
            );
        }
    }
}

#[test]
fn the_text_begins_with_what_to_fix() {
    let lab = Lab::new();
    lab.build("polling");
    let text = lab.run(&format!("{AROUND_LAUNCHER} ./polling test")).stderr;
    let line = source_of("polling.c", "nanosleep");
    let place = format!("only rank 0 runs late ({})", line.rsplit('/').next().unwrap());
    let finding = text.lines().find(|line| line.starts_with("1. Save up to")).unwrap();
    assert!(finding.contains(&place) && text.contains("Others wait in MPI_Test at main"), "{text}");
    let all = lab.run("parlens report parlens-run --all").stdout;
    assert!(all.contains("Critical path") && all.contains("Phase"), "{all}");
}

/// Kills the job once all its ranks have hung for a while.
fn hang(lab: &Lab, kind: &str) -> (Report, Value) {
    lab.build("hangs");
    let _job = lab.start(&format!("parlens run --no-report -- $MPIRUN -n 3 ./hangs {kind}"));
    ["0", "1", "2"].iter().for_each(|name| lab.wait_for_file(name));
    lab.run("sleep 2");
    let ranks = lab.processes().into_iter().filter(|process| !process.is_collector());
    let ranks: Vec<_> = ranks.collect();
    for signal in [rustix::process::Signal::STOP, rustix::process::Signal::KILL] {
        ranks.iter().for_each(|process| process.signal(signal));
    }
    let report = lab.report("parlens-run");
    assert_eq!(report["complete"], false);
    let blocked =
        report.list("blocked").iter().map(|it| json!([it["rank"], it["call"], it["waits_for"]]));
    let blocked = blocked.collect();
    (report, blocked)
}

on_each_mpi!(a_deadlock_is_shown_as_a_cycle: OPEN_MPI_4, MPICH_4);
fn a_deadlock_is_shown_as_a_cycle(lab: &Lab) {
    let (report, blocked) = hang(lab, "cycle");
    assert_eq!(blocked, json!([[0, "MPI_Recv", [1]], [1, "MPI_Ssend", [2]], [2, "MPI_Test", [0]]]));
    assert_eq!(report["blocked"][1]["source"], source_of("hangs.c", "MPI_Ssend"));
    assert_eq!(report["deadlock"], json!([0, 1, 2]));
    assert!(lab.run("parlens report parlens-run").stdout.contains("0 → 1 → 2 → 0"));
}

#[test]
fn a_collective_waits_for_the_rank_that_never_came() {
    let (report, blocked) = hang(&Lab::new(), "absent");
    assert_eq!(blocked, json!([[0, "MPI_Barrier", [1]], [2, "MPI_Barrier", [1]]]));
    assert_eq!(report["deadlock"], json!([]));
}

#[test]
fn a_wait_names_only_the_rank_that_has_not_sent() {
    let (report, blocked) = hang(&Lab::new(), "unsent");
    assert_eq!(
        blocked,
        json!([[0, "MPI_Waitall", [2]], [1, "MPI_Finalize", [0]], [2, "MPI_Finalize", [0]]])
    );
    assert_eq!(report["deadlock"], json!([0, 2]));
}

#[test]
fn without_room_for_temporary_files_there_is_still_a_profile() {
    let lab = Lab::new();
    lab.run("$MPICC -O2 $WORKLOADS/mpi_storm.c -o storm");
    assert_eq!(lab.record("parlens run -- ./storm 20000")["messages"]["unmatched"], 0);
    let report = Report::parse(&lab.run("TMPDIR=missing parlens report parlens-run --json").stdout);
    assert_eq!((report.calls("MPI_Isend"), &report["waits"]), (20_000, &json!(null)));
    assert!(report["warnings"].to_string().contains("missing failed"), "{}", report["warnings"]);
}
