//! Time outside MPI: computation by samples, blocking calls exactly, and the rest as off the CPU.

use crate::support::{Lab, Report, assert_within, number, tally};
use serde_json::json;

fn record(name: &str, options: &str) -> Report {
    let lab = Lab::new();
    lab.build_serial(name);
    lab.record(&format!("parlens run {options} -- ./{name}"))
}

#[test]
fn samples_divide_computation_between_functions() {
    let report = record("shares", "");
    let (light, heavy) = (report.inclusive_s("light"), report.inclusive_s("heavy"));
    assert_within(light / (light + heavy), 0.15..0.35);
    assert_within(light + heavy, 0.8..number(&report["wall_s"]) + 0.01);

    let region = report.region("heavy");
    assert_eq!(region["kind"], "function");
    assert_eq!((&region["calls"], &region["estimated"]), (&json!(null), &json!(true)));
    assert_eq!(report.entry("heavy")["path"], json!(["main", "heavy"]));
    assert!(number(&report["recording"]["samples"]) > 50.0);
}

#[test]
fn a_rate_of_zero_takes_no_samples() {
    let report = record("shares", "--sample-rate 0");
    assert_eq!(report["recording"]["samples"], 0);
    assert_eq!(report.find_region("heavy"), None);
}

/// The program itself fails if a sleep is interrupted.
#[test]
fn sleeps_are_recorded_and_never_cut_short() {
    let report = record("sleeps", "--sample-rate 5000");
    for name in ["nanosleep", "poll", "select"] {
        assert_eq!(report.paths_to(name), tally([(&*format!("main > doze > {name}"), 100)]));
        assert_eq!(report.region(name)["kind"], "blocking");
    }
    assert!(report.inclusive_s("nanosleep") > 0.19);
    let wait = report.entry("main > await > pthread_cond_timedwait");
    assert_eq!(wait["calls"], 1);
    assert!(number(&wait["inclusive_s"]) > 0.25);
    assert!(number(&report["time"]["blocked_s"]) > 0.65);
}

#[test]
fn other_time_off_the_cpu_is_not_computation() {
    let report = record("sleeps", "");
    assert!(report.inclusive_s("[off CPU]") > 0.2);
    assert!(number(&report["time"]["off_cpu_s"]) > 0.2);
    assert_within(number(&report["time"]["compute_s"]), 0.15..0.5);
}

#[test]
fn time_in_the_kernel_goes_to_its_caller_with_or_without_perf_events() {
    for wrapper in ["", "./kernel_time"] {
        let lab = Lab::new();
        lab.build_serial("kernel_time");
        let report = lab.record(&format!("{wrapper} parlens run -- ./kernel_time"));
        for name in ["in_user_code", "in_the_kernel"] {
            assert_within(report.inclusive_s(name), 0.65..0.95);
        }
    }
}
