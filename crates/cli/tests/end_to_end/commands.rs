//! The command line: the closing report, the JSON contract, errors, `doctor` and `demo`.

use crate::support::{Lab, number};

#[test]
fn run_ends_with_the_report_unless_told_not_to() {
    let lab = Lab::new();
    lab.build("imbalance");
    let outcome = lab.run("parlens run -- $MPIRUN -n 2 ./imbalance");
    assert_eq!(outcome.stdout, "");
    for text in [outcome.stderr, lab.run("parlens report parlens-run").stdout] {
        assert!(text.contains("MPI_Barrier") && text.contains("imbalance.c:"));
    }
    assert_eq!(lab.run("parlens run -o quiet --no-report -- sleep 0").stderr, "");
}

#[test]
fn the_json_has_every_key_of_the_contract() {
    let lab = Lab::new();
    lab.build("binding");
    let report = lab.record("parlens run -- $MPIRUN -n 2 ./binding");
    for (object, keys) in [
        ("", "complete wall_s processes locations events lost_events clock_error_s warnings"),
        ("", "waits causes critical_path findings blocked"),
        ("/regions/0", "name kind calls bytes inclusive_s exclusive_s estimated counters"),
        ("/call_paths/0", "path source calls inclusive_s exclusive_s waits over_ranks"),
        ("/messages", "count bytes unmatched by_size"),
        ("/efficiency", "parallel load_balance communication serialisation transfer"),
        ("/recording", "cost_s samples totals_only_from_s"),
        ("/time", "compute_s mpi_s blocked_s off_cpu_s"),
        ("/ranks/0", "rank host pid program ending mpi_s outside_mpi_s"),
    ] {
        for key in keys.split(' ') {
            assert!(report.pointer(&format!("{object}/{key}")).is_some(), "no {object}/{key}");
        }
    }
    assert!(number(&report["recording"]["cost_s"]) > 0.0);
}

#[test]
fn a_wrong_path_gets_one_line() {
    let lab = Lab::new();
    lab.run("mkdir empty && echo text >notes.txt");
    for command in ["report", "dump"] {
        for path in ["missing", "empty", "notes.txt"] {
            let outcome = lab.attempt(&format!("parlens {command} {path}"));
            assert!(!outcome.status.success());
            assert_eq!((&*outcome.stdout, outcome.stderr.lines().count()), ("", 1));
            assert!(outcome.only_message().contains(path));
        }
    }
}

#[test]
fn a_wrong_command_gets_one_line() {
    let outcome = Lab::new().attempt("parlens run -- no-such-program");
    assert_eq!((outcome.status.code(), outcome.stderr.lines().count()), (Some(127), 1));
    assert!(outcome.only_message().contains("no-such-program"));
}

#[test]
fn doctor_finds_the_mpi() {
    let text = Lab::new().run("parlens doctor").stdout;
    assert!(text.contains("Open MPI") || text.contains("MPICH"));
}

fn check_demo(line: &str, waiting_call: &str) {
    let outcome = Lab::new().run(line);
    let text = outcome.stdout + &outcome.stderr;
    assert!(text.contains("refine_mesh") && text.contains(waiting_call));
}

#[test]
fn demo_on_mpi() {
    check_demo("parlens demo", "MPI_");
}

#[test]
fn demo_on_threads() {
    check_demo("PATH=$PWD/bin parlens demo", "thread");
}
