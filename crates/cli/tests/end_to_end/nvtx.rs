//! NVTX's ranges, through NVIDIA's own headers. They need no GPU.

use crate::support::{Lab, assert_within, dependency, number, source_of, tally};

fn built() -> Lab {
    let lab = Lab::new();
    lab.compile(&format!("gcc -I{}", dependency("cuda13/include").display()), "nvtx");
    lab
}

#[test]
fn ranges_hold_the_code_that_ran_inside_them() {
    let lab = built();
    let report = lab.record("parlens run -- ./nvtx all");
    assert_eq!(["step", "lösen", "done"].map(|name| report.calls(name)), [3; 3]);
    assert_eq!(report.region("step")["kind"], "annotation");
    assert!(number(&report.entry("step > lösen")["inclusive_s"]) >= 0.15);
    assert!(report.paths_to("spin").keys().all(|path| path.starts_with("step > lösen > main")));

    assert_within(report.inclusive_s("across threads"), 0.05..number(&report["wall_s"]));
    assert_eq!(report.region("across threads")["exclusive_s"], 0.0);
    assert_eq!(report.calls("never ended"), 1);
}

#[test]
fn a_range_of_nccl_is_a_call_with_arguments() {
    let lab = built();
    let report = lab.record("parlens run -- ./nvtx all");
    let path = "step > main > all_kinds > ncclBroadcast";
    assert_eq!(report.paths_to("ncclBroadcast"), tally([(path, 3)]));
    assert_eq!(report.entry(path)["source"], source_of("nvtx.c", "// a collective"));
    assert_eq!(report.region("ncclBroadcast")["bytes"], 12_000);
    assert_eq!(report.calls("usleep"), 1, "what NCCL waits for is part of its call");
    let wanted = "0.0 leave ncclBroadcast communicator=77 bytes=4000 root=2";
    assert!(lab.dump("parlens-run").iter().any(|event| event == wanted));
}

#[test]
fn crossed_ranges_are_repaired_and_a_child_stays_inside_its_parents() {
    let report = built().record("parlens run -- ./nvtx crossed");
    assert_eq!(report.paths_to("inner"), tally([("whole > outer > inner", 1)]));
    assert!(report["warnings"].to_string().contains("closed at the next event: inner."));
    for call in ["wait", "usleep"] {
        assert_eq!(
            report.paths_to(call),
            tally([(&*format!("whole > main > crossed > {call}"), 1)])
        );
    }
}

#[test]
fn endless_names_are_counted_together() {
    let report = built().record("parlens run -- ./nvtx numbered");
    let ranges = || report.list("regions").iter().filter(|region| region["kind"] == "annotation");
    assert_eq!(ranges().map(|region| number(&region["calls"])).sum::<f64>(), 100_000.0);
    assert_eq!(ranges().count(), 16_384 + 1);
}

#[test]
fn another_tools_library_is_left_in_place() {
    let printed = Lab::new()
        .run("NVTX_INJECTION64_PATH=/tool.so parlens run -- printenv NVTX_INJECTION64_PATH");
    assert_eq!(printed.stdout, "/tool.so\n");
}

#[test]
fn a_child_that_drops_the_recorder_runs_unrecorded() {
    let lab = built();
    let report = lab.record("parlens run -- sh -c 'env -u LD_PRELOAD ./nvtx crossed; sleep 0.01'");
    assert_eq!(report.calls("whole"), 0);
}
