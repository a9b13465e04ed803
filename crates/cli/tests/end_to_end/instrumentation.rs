//! Exact function events from `-finstrument-functions`.

use crate::support::{Lab, Report, assert_within, number, tally};

#[test]
fn counts_are_exact_at_any_optimisation() {
    for level in ["-O0", "-O2"] {
        let lab = Lab::new();
        lab.run(&format!("gcc -g {level} -finstrument-functions $WORKLOADS/calls.c -o calls"));
        let report = lab.record("parlens run -- ./calls 250000");
        assert_eq!(report.calls("main"), 1);
        assert_eq!(report.paths_to("branch"), tally([("main > branch", 250_000)]));
        assert_eq!(report.paths_to("leaf_a"), tally([("main > branch > leaf_a", 500_000)]));
        assert_eq!(report.paths_to("leaf_b"), tally([("main > branch > leaf_b", 250_000)]));
    }
}

#[test]
fn mpi_calls_nest_inside_instrumented_functions() {
    let lab = Lab::new();
    lab.compile("$MPICC -finstrument-functions", "call_paths");
    let report = lab.record("parlens run -- $MPIRUN -n 1 ./call_paths");
    assert_eq!(report.calls("meet"), 26);
    assert_eq!(report.paths_to("inlined"), tally([("main > host > inlined", 1)]));
    assert_eq!(report.paths_to("MPI_Barrier")["main > right > meet > MPI_Barrier"], 5);
}

fn nonlocal_exits() -> Report {
    let lab = Lab::new();
    lab.run("g++ -g -O1 -fno-inline -finstrument-functions $PROGRAMS/nonlocal_exits.cpp -o exits");
    lab.record("parlens run -- ./exits")
}

#[test]
fn recursion_counts_once_in_inclusive_time() {
    let report = nonlocal_exits();
    assert_eq!(report.calls("walk::descend(int)"), 5);
    assert_within(
        report.inclusive_s("walk::descend(int)"),
        0.19..number(&report["wall_s"]) + 0.001,
    );
}

#[test]
fn the_stack_is_right_after_longjmp_and_exceptions() {
    let report = nonlocal_exits();
    for (name, path) in [
        ("jump()", "main > before_jump() > jump()"),
        ("after_jump()", "main > after_jump()"),
        ("raise_error()", "main > before_error() > raise_error()"),
        ("after_error()", "main > after_error()"),
    ] {
        assert_eq!(report.paths_to(name), tally([(path, 10)]));
    }
}
