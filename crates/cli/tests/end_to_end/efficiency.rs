//! Load balance, the spread over ranks, and reports on a part of a run.

use crate::support::{Lab, assert_within, number};

const RECORD: &str = "parlens run -- $MPIRUN -n 2 ./imbalance";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.build("imbalance");
    lab
}

fn check_ranks(line: &str) {
    let report = lab().record(line);
    let [parallel, balance, communication] =
        ["parallel", "load_balance", "communication"].map(|key| number(&report["efficiency"][key]));
    assert_within(balance, 0.55..0.70);
    assert_within(communication, 0.8..1.0001);
    assert_within(parallel - balance * communication, -0.001..0.001);

    let spread = &report.entry("main > MPI_Barrier")["over_ranks"];
    assert_within(number(&spread["min_s"]), 0.0..0.15);
    assert_within(number(&spread["mean_s"]), 0.2..0.45);
    assert_within(number(&spread["max_s"]), 0.45..0.8);
    let outside = report.of_ranks("outside_mpi_s");
    assert_within(number(&outside[1]) - number(&outside[0]), 0.4..0.8);
}

#[test]
fn over_ranks() {
    check_ranks(RECORD);
}

#[test]
fn on_the_fallback_clock() {
    check_ranks(&format!("PARLENS_CLOCK=monotonic {RECORD}"));
}

#[test]
fn over_threads_without_mpi() {
    let lab = Lab::new();
    lab.compile("gcc -DTHREADS", "imbalance");
    let report = lab.record("parlens run -- ./imbalance");
    assert_eq!(report["locations"], 2);
    assert_within(number(&report["efficiency"]["load_balance"]), 0.55..0.70);
}

#[test]
fn a_report_narrows_to_ranks() {
    let lab = lab();
    lab.record(RECORD);
    let report = lab.report("parlens-run --ranks 1");
    assert_eq!(report.of_ranks("rank"), [1]);
    assert_eq!(report.calls("MPI_Barrier"), 1);
    assert_within(report.inclusive_s("MPI_Barrier"), 0.0..0.15);
}

#[test]
fn a_report_narrows_to_a_span_of_time() {
    let lab = Lab::new();
    lab.record("parlens run -- sleep 1");
    let report = lab.report("parlens-run --from 0.5s --until 0.75s");
    assert_within(number(&report["wall_s"]), 0.24..0.26);
    assert_within(report.inclusive_s("nanosleep"), 0.24..0.26);
}
