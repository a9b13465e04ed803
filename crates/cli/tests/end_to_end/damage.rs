//! A damaged experiment gives all that is intact, and names what is not.

use crate::support::{Lab, Report};
use std::fs;
use std::path::{Path, PathBuf};

const CALLS: u64 = 600_000;

fn recorded() -> Lab {
    let lab = Lab::new();
    lab.build("noise");
    lab.record(&format!("parlens run -- $MPIRUN -n 1 ./noise {CALLS}"));
    lab
}

fn events_file(lab: &Lab) -> PathBuf {
    lab.files("parlens-run/nodes", ".events").remove(0)
}

fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

/// A span of time makes the report read the events, where the totals would otherwise do.
fn check_damaged_events(change: impl FnOnce(&mut Vec<u8>)) {
    let lab = recorded();
    let file = events_file(&lab);
    edit(&file, change);
    let report = lab.report("parlens-run --from 0.000001s");
    assert_eq!(report["complete"], false);
    let name = file.file_name().unwrap().to_str().unwrap();
    assert!(report["warnings"].to_string().contains(name), "{}", report["warnings"]);
    assert!((CALLS / 4..=CALLS).contains(&report.calls("MPI_Send")));
}

#[test]
fn truncated_events() {
    check_damaged_events(|bytes| bytes.truncate(bytes.len() * 3 / 4));
}

/// The damage is early, so most of what is intact lies beyond it.
#[test]
fn a_flipped_byte_in_the_events() {
    check_damaged_events(|bytes| {
        let position = bytes.len() / 8;
        bytes[position] ^= 0xff;
    });
}

#[test]
fn a_missing_file_is_named() {
    for (options, extension) in [("", "events"), ("--profile", "totals")] {
        let lab = Lab::new();
        lab.run(&format!("parlens run {options} -- sleep 0"));
        lab.run(&format!("rm parlens-run/nodes/*.{extension}"));
        let report = lab.report("parlens-run");
        assert_eq!(report["complete"], false);
        assert!(report["warnings"].to_string().contains(&format!(".{extension} is missing")));
    }
}

#[test]
fn counts_survive_missing_symbols() {
    let lab = recorded();
    lab.run("rm -r noise parlens-run/symbols");
    assert_eq!(lab.report("parlens-run").calls("MPI_Send"), CALLS);
}

#[test]
fn random_damage_never_crashes_a_command_or_changes_a_count_silently() {
    let lab = Lab::new();
    lab.build("binding");
    let intact = lab.record("parlens run -- $MPIRUN -n 2 ./binding").mpi_calls();
    let mut files = lab.files("parlens-run/nodes", "");
    files.extend(lab.files("parlens-run/symbols", "").into_iter().take(2));
    files.push(lab.path("parlens-run/experiment.json"));

    let mut random = fastrand::Rng::with_seed(1);
    for file in &files {
        let original = fs::read(file).unwrap();
        for round in 0..20 {
            let position = random.usize(..original.len());
            eprintln!("round {round}: byte {position} of {}", file.display());
            edit(file, |bytes| match round % 2 {
                0 => bytes.truncate(position),
                _ => bytes[position] ^= random.u8(1..),
            });
            let outcome = lab.attempt("parlens report parlens-run --json");
            if outcome.status.success() {
                let report = Report::parse(&outcome.stdout);
                assert!(report.mpi_calls() == intact || report["complete"] == false);
            } else {
                assert!(file.ends_with("experiment.json"), "the other files were intact");
                outcome.only_message();
            }
            let dump = lab.attempt("exec parlens dump parlens-run >/dev/null");
            assert!(dump.status.code().is_some(), "{}", dump.status);
            fs::write(file, &original).unwrap();
        }
    }
}
