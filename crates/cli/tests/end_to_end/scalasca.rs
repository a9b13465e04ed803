//! The corpus's planted waits, and agreement with Scalasca on LAMMPS.

use crate::support::{AS_ROOT, Lab, Report, number};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

/// Scalasca's metrics and our keys.
const KINDS: [(&str, &str); 15] = [
    ("mpi_latesender", "late_sender"),
    ("mpi_latesender_wo", "late_sender_wrong_order"),
    ("mpi_latereceiver", "late_receiver"),
    ("mpi_barrier_wait", "wait_at_barrier"),
    ("mpi_barrier_completion", "barrier_completion"),
    ("mpi_wait_nxn", "wait_at_nxn"),
    ("mpi_nxn_completion", "nxn_completion"),
    ("mpi_latebroadcast", "late_broadcast"),
    ("mpi_earlyreduce", "early_reduce"),
    ("mpi_earlyscan", "early_scan"),
    ("mpi_rma_wait_at_fence", "wait_at_fence"),
    ("mpi_init_completion", "init_completion"),
    ("mpi_finalize_wait", "wait_at_finalize"),
    ("omp_ebarrier_wait", "omp_barrier"),
    ("omp_ibarrier_wait", "omp_barrier"),
];

/// Those with planted waits.
fn programs() -> Vec<PathBuf> {
    let Ok(corpus) = std::env::var("PARLENS_CORPUS") else { return Vec::new() };
    let folders = fs::read_dir(format!("{corpus}/scalasca")).unwrap().map(|it| it.unwrap().path());
    folders.filter(|folder| folder.join("planted.txt").exists()).collect()
}

fn key_of(metric: &str) -> Option<&'static str> {
    KINDS.iter().find(|(name, _)| *name == metric).map(|(_, key)| *key)
}

fn names(entry: &Value) -> Vec<&str> {
    entry["path"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

fn wait_in(entry: &Value, key: &str) -> f64 {
    let waits = entry["waits_by_location"].as_array().unwrap().iter();
    waits.filter(|wait| wait["kind"] == key).map(|wait| number(&wait["seconds"])).sum()
}

/// Each planted value that is off by more than `part` of itself and `least`.
fn misses(folder: &std::path::Path, report: &Report, part: f64, least: f64) -> Vec<String> {
    let mut planted = BTreeMap::<&str, f64>::new();
    let text = fs::read_to_string(folder.join("planted.txt")).unwrap();
    for (metric, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        *planted.entry(key_of(metric).unwrap_or(metric)).or_default() +=
            value.parse::<f64>().unwrap();
    }
    let cause = &report["causes"][0];
    let under = || report.list("call_paths").iter().filter(|it| names(it).contains(&"planted"));
    let mut misses = Vec::new();
    for (key, expected) in planted {
        let found = match key {
            "delay_latesender" => number(&cause["direct_s"]),
            "delay_latesender_longterm" => number(&cause["indirect_s"]),
            _ => under().map(|entry| wait_in(entry, key)).sum(),
        };
        if (found - expected).abs() > (part * expected).max(least) {
            misses.push(format!("{folder:?}: {key} is {found}, not {expected}"));
        } else if expected > 0.0 && names(cause).last() != Some(&"work") {
            misses.push(format!("{folder:?}: the top cause is {}", cause["path"]));
        } else if expected == 0.0 && !report.list("findings").is_empty() {
            misses.push(format!("{folder:?}: {}", report["findings"]));
        }
    }
    misses
}

#[test]
fn planted_waits_are_found_in_score_ps_traces() {
    let lab = Lab::new();
    // That trace lacks the records of neighbourhood collectives.
    for folder in programs().iter().filter(|folder| !folder.ends_with("neighbor")) {
        let report = lab.report(folder.to_str().unwrap()).whole();
        assert_eq!(misses(folder, &report, 0.01, 0.001), [""; 0]);
    }
}

#[test]
fn planted_waits_are_found_in_our_own_recordings() {
    check_recordings("$MPIRUN --mca mpi_yield_when_idle 1 -n 4 parlens run");
}

#[test]
fn planted_waits_are_found_though_the_clocks_are_wrong() {
    check_recordings(&format!(
        "{AS_ROOT} ./two_hosts.sh $MPIRUN --mca plm_rsh_agent $PWD/agent.sh --mca pml ob1 \
         --mca btl tcp,self --mca osc pt2pt --mca mpi_yield_when_idle 1 --host alpha:2,beta:2 -n 4 \
         env PARLENS_CLOCK_SKEW='alpha=50,50 beta=-50,-50' parlens run"
    ));
}

fn check_recordings(record: &str) {
    /// On a busy machine a program does not wake up when it means to, and then plants other waits.
    const ATTEMPTS: usize = 5;
    for folder in
        programs().iter().filter(|it| !it.file_name().unwrap().to_string_lossy().starts_with("omp"))
    {
        let lab = Lab::new();
        lab.run(&format!(
            "cp $PROGRAMS/cluster/* . && $MPICC -g -O1 {}/program.c -o program",
            folder.display()
        ));
        let is_found = (0..ATTEMPTS).any(|attempt| {
            lab.run(&format!("{record} -o {attempt} -- ./program"));
            let misses = misses(folder, &lab.report(&attempt.to_string()).whole(), 0.03, 0.03);
            eprintln!("{misses:#?}");
            misses.is_empty()
        });
        assert!(is_found, "{folder:?}");
    }
}

#[test]
fn lammps_agrees_with_scalasca_on_every_call_path() {
    let Ok(corpus) = std::env::var("PARLENS_CORPUS") else { return };
    let folder = format!("{corpus}/scalasca/lammps_melt");
    let report = Lab::new().report(&folder).whole();
    // By metric and the call, which is empty for the program's own code. Scalasca's, and then ours.
    let mut values = BTreeMap::<(&str, &str), [f64; 2]>::new();
    let table = fs::read_to_string(format!("{folder}/by_callpath.tsv")).unwrap();
    for row in table.lines().filter(|line| !line.starts_with('#')) {
        let cells: Vec<&str> = row.split('\t').collect();
        let metric = ["delay", "critical_path"]
            .into_iter()
            .find(|&it| cells[0] == it || cells[0].starts_with("delay") && it == "delay");
        if let Some(metric) = metric.or(key_of(cells[0])) {
            let call = cells[1].strip_prefix("/lmp/").unwrap_or_default();
            values.entry((metric, call)).or_default()[0] +=
                cells[2..].iter().map(|it| it.parse::<f64>().unwrap()).sum::<f64>();
        }
    }
    let mut add = |metric, entry, value| {
        let call = names(entry).pop().filter(|name| name.starts_with("MPI_")).unwrap_or_default();
        values.entry((metric, call)).or_default()[1] += value;
    };
    for entry in report.list("call_paths") {
        KINDS[..KINDS.len() - 1].iter().for_each(|(_, key)| add(key, entry, wait_in(entry, key)));
    }
    for cause in report.list("causes") {
        add("delay", cause, number(&cause["direct_s"]) + number(&cause["indirect_s"]));
    }
    for entry in report["critical_path"]["paths"].as_array().unwrap() {
        add("critical_path", entry, number(&entry["seconds"]));
    }
    assert!(values[&("delay", "MPI_Send")][0] > 0.1);
    for ((metric, call), [theirs, ours]) in values {
        let part = if matches!(metric, "delay" | "critical_path") { 0.05 } else { 0.01 };
        assert!(
            (ours - theirs).abs() <= (part * theirs).max(1e-4),
            "{metric} in {call}: {ours}, not {theirs}"
        );
    }
}
