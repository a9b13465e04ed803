//! Runs of failed polls fold into one record, and the profile stays the same.

use crate::support::{Lab, number};

/// Checks the profile, and returns the events.
fn record(options: &str) -> Vec<String> {
    let lab = Lab::new();
    lab.build("polls");
    let report = lab.record(&format!("parlens run {options} -- $MPIRUN -n 1 ./polls"));
    let calls = ["MPI_Test", "MPI_Wtime", "MPI_Iprobe"].map(|name| report.calls(name));
    assert_eq!(calls, [5000, 3000, 400]);
    assert!(number(&report["events"]) >= 8400.0);
    assert!(report.inclusive_s("MPI_Iprobe") < 0.2, "the gaps between polls were taken for MPI");
    assert!(report.inclusive_s("spin") > 0.25, "the gaps between polls were lost");
    lab.dump("parlens-run")
}

fn starting<'a>(events: &'a [String], start: &str) -> Vec<&'a String> {
    events.iter().filter(|event| event.starts_with(start)).collect()
}

#[test]
fn folded_records_keep_the_exact_count() {
    let events = record("");
    for (name, total) in [("MPI_Test", 5000), ("MPI_Wtime", 3000)] {
        let singles = starting(&events, &format!("0.0 enter {name} ")).len();
        let folded = starting(&events, &format!("0.0 folded {name} "));
        let calls = folded.iter().flat_map(|event| event.split(' '));
        let calls = calls.filter_map(|field| field.strip_prefix("calls=")?.parse::<usize>().ok());
        assert_eq!(singles + calls.sum::<usize>(), total, "{name}");
        assert!(singles + folded.len() < total / 10, "{name} was hardly folded");
    }
    let tests = starting(&events, "0.0 folded MPI_Test ");
    assert!(tests.iter().all(|event| event.contains(" request=#1 ")), "{tests:#?}");
}

#[test]
fn every_call_keeps_each_one() {
    let events = record("--every-call");
    assert_eq!(starting(&events, "0.0 folded ").len(), 0);
    assert_eq!(starting(&events, "0.0 enter MPI_Test ").len(), 5000);
    assert_eq!(starting(&events, "0.0 leave MPI_Wtime").len(), 3000);
}
