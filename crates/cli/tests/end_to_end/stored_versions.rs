//! An experiment of each format version opens, whole, without the program that made it.

use crate::support::{Lab, tally};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Both are `mpi_storm 100 ring` on two ranks, the second with `--profile`.
#[test]
fn version_1() {
    let lab = Lab::new();
    lab.run(&format!("cp -r '{FIXTURES}/version-1' ."));
    for experiment in ["version-1/events", "version-1/totals"] {
        let report = lab.report(experiment).whole();
        assert_eq!(report.paths_to("MPI_Isend"), tally([("main > MPI_Isend", 200)]));
        assert_eq!(report.entry("main > MPI_Isend")["source"], "./mpi_storm.c:26");
        assert_eq!(report.messages(), [200, 7072]);
        assert_eq!(report.calls("MPI_Wtime"), 4);
    }
    let wanted = "1.0 leave MPI_Waitall statuses=[{source=0,tag=1,bytes=32},{}] result=0";
    assert!(lab.dump("version-1/events").iter().any(|event| event == wanted));
}

#[test]
fn a_later_version_is_refused() {
    let lab = Lab::new();
    lab.run(&format!("cp -r '{FIXTURES}/version-1/events' ."));
    lab.run("sed -i 's/\"version\": 1/\"version\": 999/' events/experiment.json");
    assert!(lab.attempt("parlens report events").only_message().contains("upgrade"));
}
