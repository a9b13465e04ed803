//! Programs that do what breaks tools. Each checks for itself that it was not disturbed.

use crate::support::{Lab, Report};

/// A high rate makes it likely that a sample arrives at the worst moment.
fn record(lab: &Lab, program: &str) -> Report {
    let outcome = lab.run(&format!("parlens run --sample-rate 5000 -- {program}"));
    assert_eq!(outcome.stdout, "done\n");
    lab.report("parlens-run")
}

fn record_case(case: &str) -> Report {
    let lab = Lab::new();
    lab.build_serial("awkward");
    record(&lab, &format!("./awkward {case}"))
}

#[test]
fn fork_without_exec() {
    let report = record_case("fork").whole();
    assert_eq!(report["processes"], 5);
    assert_eq!(report.calls("usleep"), 50);
}

#[test]
fn exec() {
    assert_eq!(record_case("exec").whole().calls("usleep"), 12);
}

/// The new program may go unrecorded, but the old one's calls are kept.
#[test]
fn exec_with_an_empty_environment() {
    assert!([5, 12].contains(&record_case("exec_without_environment").calls("usleep")));
}

#[test]
fn closing_and_reusing_every_descriptor() {
    assert_eq!(record_case("close").whole().calls("usleep"), 10);
}

#[test]
fn many_short_threads() {
    let report = record_case("threads").whole();
    assert_eq!(report.calls("usleep"), 2000);
    assert_eq!(report.calls("pthread_join"), 2000);
}

#[test]
fn cancelling_a_blocked_thread() {
    assert_eq!(record_case("cancel").whole().calls("usleep"), 1);
}

#[test]
fn own_handlers_for_the_signals_that_samplers_use() {
    assert_eq!(record_case("signals").whole().calls("usleep"), 1);
}

#[test]
fn loading_and_unloading_libraries() {
    let lab = Lab::new();
    lab.build_serial("awkward");
    for name in ["even", "odd"] {
        lab.run(&format!("gcc -g -O2 -shared -fPIC -DNAME={name} $PROGRAMS/plugin.c -o {name}.so"));
    }
    let report = record(&lab, "./awkward plugins").whole();
    assert_eq!(report.entry("loads_plugins > even > usleep")["calls"], 500);
    assert_eq!(report.entry("loads_plugins > odd > usleep")["calls"], 500);
}

#[test]
fn throwing_all_the_time() {
    let lab = Lab::new();
    lab.run("g++ -g -O2 $PROGRAMS/throws.cpp -o throws");
    assert!(record(&lab, "./throws").whole().inclusive_s("main") > 0.25);
}
