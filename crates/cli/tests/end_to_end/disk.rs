//! The disk budget holds, and a full or unwritable folder never harms the program.

use crate::support::{AS_ROOT, Lab, Outcome, Report, number, tally};
use serde_json::json;

/// Enough for 6 MB of events at the least.
const NOISE: &str = "$MPIRUN -n 1 ./noise 2000000";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.build("noise");
    lab
}

fn check_exact_totals(report: &Report) {
    assert_eq!(report.paths_to("MPI_Send"), tally([("main > MPI_Send", 2_000_000)]));
    assert_eq!(report.calls("MPI_Finalize"), 1);
}

/// Runs `script` with a tmpfs on `small/`.
fn on_tmpfs(lab: &Lab, options: &str, script: &str) -> Outcome {
    let mount =
        format!("ip link set lo up && mkdir -p small && mount -t tmpfs -o {options} x small");
    lab.run(&format!("{AS_ROOT} sh -c '{mount} && {script}'"))
}

#[test]
fn events_are_kept_within_the_default_budget() {
    let report = lab().record(&format!("parlens run -- {NOISE}"));
    check_exact_totals(&report);
    assert_eq!(report["recording"]["totals_only_from_s"], json!(null));
}

#[test]
fn past_the_budget_only_totals_are_kept() {
    let lab = lab();
    lab.run(&format!("parlens run --max-size 1M -- {NOISE}"));
    let report = lab.report("parlens-run").whole();
    check_exact_totals(&report);
    assert!(number(&report["recording"]["totals_only_from_s"]) > 0.0);
    assert!(!report.list("warnings").is_empty());
    let size = lab.run("find parlens-run -type f -exec cat {} + | wc -c").stdout;
    assert!(size.trim().parse::<u64>().unwrap() <= 1 << 20, "{size}");
}

#[test]
fn a_profile_has_exact_totals_and_no_events() {
    let lab = Lab::new();
    lab.run("$MPICC -g -O2 $WORKLOADS/mpi_storm.c -o storm");
    let report = lab.record("parlens run --profile -- $MPIRUN -n 2 ./storm 800 ring");
    assert_eq!(report.paths_to("MPI_Isend"), tally([("main > MPI_Isend", 1600)]));
    assert_eq!(report.messages(), [1600, 57_600]);
    assert_eq!(report["recording"]["totals_only_from_s"], 0.0);
    assert_eq!(report["warnings"].to_string().matches("kept").count(), 1);
    assert!(!lab.attempt("parlens dump parlens-run").stdout.contains("enter MPI_Isend"));
}

#[test]
fn room_is_left_for_the_programs_checkpoint() {
    let lab = lab();
    let record = format!("parlens run -o small/run -- {NOISE}");
    let checkpoint = "head -c 1M /dev/zero >small/checkpoint";
    on_tmpfs(&lab, "size=4m", &format!("{record} && {checkpoint} && cp -r small/run kept"));
    let report = lab.report("kept");
    check_exact_totals(&report);
    assert!(number(&report["recording"]["totals_only_from_s"]) >= 0.0);
}

fn check_unusable_folder(options: &str, prepare: &str) {
    let lab = Lab::new();
    lab.build("hello");
    let run = "parlens run -o small/run --";
    for launch in [format!("{run} $MPIRUN -n 2"), format!("$MPIRUN -n 2 {run}")] {
        let outcome = on_tmpfs(&lab, options, &format!("{prepare} && {launch} ./hello"));
        assert_eq!(outcome.stdout, "2 ranks\n");
        outcome.only_message();
    }
}

#[test]
fn a_full_disk_gets_one_message() {
    check_unusable_folder("size=64k", "head -c 64K /dev/zero >small/filler");
}

/// A read-only mount, because permissions would not stop root.
#[test]
fn an_unwritable_folder_gets_one_message() {
    check_unusable_folder("ro", "true");
}

#[test]
fn what_was_written_before_the_disk_filled_stays_readable() {
    let lab = lab();
    let fill = "until [ -e ready ]; do sleep 0.05; done; sleep 2.5; \
                cat /dev/zero >small/filler; touch go";
    let record = format!("parlens run --no-report -o small/run -- {NOISE} ready go");
    let script = format!("{{ ({fill}) & {record}; }} && cp -r small/run kept");
    let outcome = on_tmpfs(&lab, "size=64m", &script);
    assert_eq!(outcome.stdout, "done\n");
    outcome.only_message();
    let report = lab.report("kept");
    assert_eq!(report.calls("MPI_Init"), 1);
    assert!(report.calls("MPI_Send") == 2_000_000 || report["complete"] == false);
}

#[test]
fn totals_stay_exact_while_ended_threads_are_reused() {
    let lab = Lab::new();
    lab.build("crowds");
    let report = lab.record("parlens run --profile -- $MPIRUN -n 1 ./crowds threads");
    assert_eq!(report.paths_to("usleep"), tally([("nap > usleep", 6000)]));
    assert_eq!(report["locations"], 4096);
}
