//! Exact call paths and lines in optimised code, with and without debug information.

use crate::support::{Lab, Report, source_of, tally};
use serde_json::json;

const RECORD: &str = "parlens run -- $MPIRUN -n 1 ./call_paths";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.build("call_paths");
    lab
}

fn check_paths_and_lines(report: &Report) {
    let expected = [
        ("main > left > meet > MPI_Barrier", 10),
        ("main > right > meet > MPI_Barrier", 5),
        ("main > with_array > meet > MPI_Barrier", 10),
        ("main > recurse > recurse > recurse > meet > MPI_Barrier", 1),
        ("main > host > inlined > MPI_Barrier", 1),
    ];
    assert_eq!(report.paths_to("MPI_Barrier"), tally(expected));
    for (path, text) in [
        ("left > meet > MPI_Barrier", "/* in meet */"),
        ("inlined > MPI_Barrier", "/* in inlined */"),
        ("main > host", "    inlined();"),
    ] {
        assert_eq!(report.entry(path)["source"], source_of("call_paths.c", text), "{path}");
    }
}

#[test]
fn without_frame_pointers() {
    check_paths_and_lines(&lab().record(RECORD));
}

#[test]
fn at_a_fixed_address_with_frame_pointers() {
    let lab = Lab::new();
    lab.run("$MPICC -g -O0 -no-pie $PROGRAMS/call_paths.c -o call_paths");
    check_paths_and_lines(&lab.record(RECORD));
}

#[test]
fn with_a_separate_debug_file() {
    let lab = lab();
    lab.run("objcopy --only-keep-debug call_paths call_paths.debug");
    lab.run("objcopy --strip-all --add-gnu-debuglink=call_paths.debug call_paths");
    check_paths_and_lines(&lab.record(RECORD));
}

#[test]
fn after_the_binary_is_deleted_and_the_experiment_moved() {
    let lab = lab();
    lab.run("parlens run --no-report -- $MPIRUN -n 1 ./call_paths");
    lab.wait_for_collectors();
    lab.run("rm call_paths && mv parlens-run elsewhere");
    check_paths_and_lines(&lab.report("elsewhere"));
}

#[test]
fn stripped_code_falls_back_to_exported_names() {
    let lab = Lab::new();
    lab.compile("$MPICC -rdynamic -s", "call_paths");
    let report = lab.record(RECORD);
    let entry = report.entry("main > left > meet > MPI_Barrier");
    assert_eq!((&entry["calls"], &entry["source"]), (&json!(10), &json!(null)));
}

#[test]
fn stripped_code_without_names_has_offsets() {
    let lab = lab();
    lab.run("strip call_paths");
    let paths = lab.record(RECORD).paths_to("MPI_Barrier");
    for path in paths.keys() {
        assert!(path.rsplit(" > ").nth(1).unwrap().starts_with("call_paths+0x"), "{path}");
    }
    let mut calls: Vec<u64> = paths.into_values().collect();
    calls.sort();
    assert_eq!(calls, [1, 1, 5, 10, 10]);
}
