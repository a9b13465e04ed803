//! CUDA without a GPU: a stand-in for CUPTI, built on NVIDIA's headers, replays a capture.

use crate::support::{Lab, Report, assert_within, dependency, number, source_of, tally};

const SOLVE: &str = "solve<float>(float*)";

fn headers(package: &str) -> String {
    format!("-I{}", dependency(package).join("include").display())
}

/// Builds `./replay`, and has `capture` write what it is to replay.
fn lab(capture: &str) -> Lab {
    let (lab, gcc) = (Lab::new(), format!("gcc -g -O2 {}", headers("cuda13")));
    lab.run(&format!(
        "cd=$PROGRAMS/cuda && {gcc} -shared -fPIC $cd/stand_in.c $cd/profiler.cpp -o libcupti.so.13 \
         && {gcc} -shared -fPIC $cd/driver.c -o libcuda.so.1 && cp libcuda.so.1 libnvidia-ml.so.1 \
         && {gcc} $cd/replay.c -L. -l:libcupti.so.13 -o replay \
         && {gcc} $cd/invent.c -o invent && {capture} >capture"
    ));
    lab
}

fn line(variables: &str, options: &str, ending: &str) -> String {
    format!(
        "{variables} CAPTURE=capture LD_LIBRARY_PATH=$PWD parlens run {options} -- ./replay {ending}"
    )
}

fn invented(variables: &str, options: &str, ending: &str) -> Report {
    let lab = lab("./invent");
    lab.run(&line(variables, options, ending));
    lab.report("parlens-run")
}

#[track_caller]
fn assert_near(value: &serde_json::Value, seconds: f64) {
    assert_within(number(value), seconds * 0.999 - 1e-7..seconds * 1.001 + 1e-7);
}

#[track_caller]
fn assert_warns(report: &Report, words: &str) {
    let warnings = report.list("warnings").iter().filter(|it| it.as_str().unwrap().contains(words));
    assert_eq!(warnings.count(), 1, "{}", report["warnings"]);
}

#[test]
fn work_keeps_its_times_and_the_path_that_launched_it() {
    let report = invented("", "", "later").whole();
    let launched = |call| format!("main > use_gpu > {call} > {SOLVE}");
    let paths = [(&*launched("cudaLaunchKernel"), 1), (&*launched("cudaGraphLaunch"), 2)];
    assert_eq!(report.paths_to(SOLVE), tally(paths));
    assert_eq!(report.entry(paths[0].0)["source"], source_of("cuda/replay.c", "// calls CUDA"));
    assert_near(&report.region(SOLVE)["inclusive_s"], 0.050);
    assert_near(
        &report.entry("second_thread > cudaLaunchKernel > plain_name")["inclusive_s"],
        0.020,
    );
    assert_eq!(report.paths_to("unlaunched"), tally([("unlaunched", 1)]));
    assert_eq!(report.entry("cudaMemcpyAsync > [copy to GPU, pageable]")["bytes"], 5000);
    assert_eq!(report.entry("cudaMemcpyAsync > [copy between GPUs]")["bytes"], 7000);
    assert_near(&report.region("main")["launched_s"], 0.067);
    assert!(report.inclusive_s("main") <= number(&report["wall_s"]));
    assert_near(&report["time"]["on_gpu_s"], 0.088);

    let [first, second] = report.list("gpus") else { panic!("{}", report["gpus"]) };
    assert_eq!([&first["name"], &second["name"]], ["First GPU", "Second GPU"]);
    for (key, seconds) in
        [("busy_s", 0.065), ("kernels_s", 0.060), ("copies_s", 0.015), ("overlap_s", 0.010)]
    {
        assert_near(&first[key], seconds);
    }
}

#[test]
fn calls_have_their_arguments_and_polls_fold() {
    let lab = lab("./invent");
    let report = lab.record(&line("", "", ""));
    let calls =
        ["cudaStreamQuery", "cuLaunchKernel", "cudaGetDevice"].map(|name| report.calls(name));
    assert_eq!(calls, [100, 0, 0]);
    let events = lab.dump("parlens-run");
    let shape = "grid_x=2 grid_y=3 grid_z=4 block_x=32 block_y=5 block_z=6";
    for wanted in [
        "leave cudaMalloc size=4096",
        "leave cudaMalloc error=2",
        "leave cudaStreamSynchronize stream=7",
        "leave cudaGraphLaunch stream=7",
        &format!(
            "leave {SOLVE} {shape} registers=40 shared_bytes=1024 local_bytes=16 graph=9 stream=7"
        ),
    ] {
        assert!(events.iter().any(|event| event.ends_with(wanted)), "no {wanted} in {events:#?}");
    }
    assert!(events.iter().filter(|event| event.contains("cudaStreamQuery")).count() < 50);
    assert_eq!(events.iter().filter(|event| event.contains("launched - by=0.1 ")).count(), 1);
    assert_eq!(invented("", "--every-call", "").calls("cudaGetDevice"), 1);
}

#[test]
fn sensors_are_read_while_the_gpu_is_in_use() {
    let report = invented("", "", "later");
    let [first, second] = report.list("gpus") else { panic!("{}", report["gpus"]) };
    assert_eq!([&first["mean_power_w"], &first["mean_clock_mhz"]], [250.0, 1000.0]);
    assert_eq!(first["max_memory_bytes"], 1 << 30);
    assert!(first["max_temperature_c"].is_null() && second["mean_power_w"].is_null());
    assert_warns(&report, "NVML does not answer");
}

#[test]
fn work_is_kept_however_the_program_ends() {
    let lab = lab("./invent");
    for ending in ["_exit", "fork", "killed"] {
        lab.attempt(&line("", &format!("-o {ending}"), ending));
        let report = lab.report(ending);
        assert_eq!((report.calls(SOLVE), &report["complete"]), (3, &(ending != "killed").into()));
    }
}

#[test]
fn totals_alone_have_the_same_kernels() {
    let report = invented("", "--profile", "").whole();
    assert_near(&report.entry(&format!("cudaGraphLaunch > {SOLVE}"))["inclusive_s"], 0.020);
    assert_eq!(report.region("[copy between GPUs]")["bytes"], 7000);
    assert!(report["gpus"][0]["busy_s"].is_null());
}

#[test]
fn the_programs_own_profiler_gets_cupti() {
    let report = invented("", "", "profiler");
    assert_eq!(report.calls(SOLVE), 3);
    assert_warns(&report, "the program's own");
}

#[test]
fn what_is_missing_is_said() {
    let report = invented("VERSION=140000", "", "");
    assert_warns(&report, "CUPTI has version 140000");
    assert_eq!((report.calls("cudaMalloc"), report.list("gpus").len()), (0, 0));

    let report = invented(
        "DENIED=1 DROPPED=17 UNFINISHED=plain_name",
        "--counters sm__cycles_active.sum",
        "",
    );
    assert_eq!((&report["lost_events"], &report["complete"]), (&17.into(), &false.into()));
    assert_warns(&report, "had not finished");
    assert_warns(&report, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES");
    assert_eq!((report.calls("plain_name"), report.calls(SOLVE)), (0, 3));
    assert_eq!(report.region(SOLVE)["counters"].to_string(), "{}");
}

#[test]
fn counters_come_with_their_kernels_calls_and_times() {
    let report = invented("", "--counters warps.sum,unknown,hits.pct", "").whole();
    let kernel = report.region("kernel");
    assert_eq!(kernel["counters"].to_string(), r#"{"hits.pct":50.0,"warps.sum":12.0}"#);
    assert_eq!(
        (report.calls("kernel"), report.calls("plain_name"), report.calls(SOLVE)),
        (2, 0, 2)
    );
    assert_within(number(&kernel["inclusive_s"]), 0.0005..0.002);
    assert_warns(&report, "no counter");
}

/// Replays a capture from an H200. Its kernels must add up to what NVIDIA's headers read in it.
fn captured(name: &str) -> Report {
    let lab = lab(&format!("zcat '{}/tests/fixtures/h200/{name}.gz'", env!("CARGO_MANIFEST_DIR")));
    let printed = lab.run(&line("", "", "")).stdout;
    let times =
        printed.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
    let report = lab.report("parlens-run").whole();
    let kernels = || report.list("regions").iter().filter(|region| region["kind"] == "kernel");
    let sum = |key| kernels().map(|kernel| number(&kernel[key])).sum::<f64>();
    assert_eq!(sum("calls"), times.clone().count() as f64);
    assert_near(&sum("inclusive_s").into(), times.sum::<f64>() / 1e9);
    report
}

#[test]
fn a_real_cuda_program_has_its_planted_times() {
    let report = captured("streams");
    assert_near(&report.entry("cudaLaunchKernel > slow()")["inclusive_s"], 0.020);
    assert_eq!(report.entry("cudaGraphLaunch > in_graph()")["calls"], 6);
    assert_eq!(report.entry("cudaMemcpyAsync > [copy from GPU]")["bytes"], 5 << 24);
}

#[test]
fn a_real_training_step_has_the_work_that_torch_profiler_counts() {
    let report = captured("transformer");
    let paths = report.list("call_paths").iter();
    let launched = paths.filter(|entry| {
        entry["path"]
            .as_array()
            .unwrap()
            .iter()
            .rev()
            .nth(1)
            .is_some_and(|call| call.as_str().unwrap().starts_with("cu"))
    });
    assert_eq!(launched.map(|entry| number(&entry["calls"])).sum::<f64>(), 453.0);
}

#[test]
fn every_known_release_has_the_same_layouts() {
    let lab = Lab::new();
    let layouts = ["cuda13", "cupti12", "cupti11"].map(|package| {
        let headers = format!("{} {}", headers(package), headers("cuda13"));
        lab.run(&format!("gcc {headers} $PROGRAMS/cuda/layouts.c && ./a.out")).stdout
    });
    assert!(layouts[0].contains("kernel.name 104+8"));
    assert_eq!([&layouts[1], &layouts[2]], [&layouts[0]; 2]);
}
