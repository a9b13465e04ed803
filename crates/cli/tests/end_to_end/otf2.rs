//! The commands on other tools' OTF2 archives.

use crate::support::{Lab, assert_within, number};

#[test]
fn an_eztrace_archive_is_reported_on_and_dumped() {
    let lab = Lab::new();
    lab.run("$MPICC -O2 $WORKLOADS/mpi_storm.c -o storm");
    lab.run("$MPIRUN -n 2 eztrace -t openmpi ./storm 10 ring");
    for input in ["storm_trace", "storm_trace/eztrace_log.otf2"] {
        let report = lab.report(input).whole();
        assert_eq!([report.calls("MPI_Allreduce"), report.calls("MPI_Isend")], [20, 20]);
        assert_eq!((report["processes"].as_u64(), report.messages()[0]), (Some(2), 20));
    }
    let events = lab.dump("storm_trace --ranks 1");
    let send = events.iter().position(|event| event == "1.0 enter MPI_Isend").unwrap();
    let record = r#"1.0 record MpiIsend receiver=0 comm="MPI_COMM_WORLD" tag=0 bytes=8 "#;
    assert!(events[send + 1].starts_with(record), "{events:#?}");

    lab.run("rm storm_trace/eztrace_log/0.evt");
    let report = lab.report("storm_trace");
    assert_eq!((report["complete"].as_bool(), report.calls("MPI_Isend")), (Some(false), 10));
    assert!(report["warnings"].to_string().contains("eztrace_log/0.evt is missing"));
}

#[test]
fn the_corpus_has_its_counts_and_scalascas_times() {
    let Ok(corpus) = std::env::var("PARLENS_CORPUS") else { return };
    let (lab, sources) =
        (Lab::new(), std::fs::read_to_string(format!("{corpus}/SOURCES.tsv")).unwrap());
    for row in sources.lines().filter(|row| row.starts_with("otf2/")) {
        let row: Vec<&str> = row.split('\t').collect();
        let report = lab.report(&format!("{corpus}/{}", row[0])).whole();
        let calls: u64 = report.list("regions").iter().filter_map(|it| it["calls"].as_u64()).sum();
        assert_eq!([report["events"].to_string(), calls.to_string()], row[6..8], "{}", row[0]);
    }

    let folder = format!("{corpus}/scalasca/lammps_melt");
    let (report, table) = (lab.report(&folder), format!("{folder}/by_callpath.tsv"));
    let table = std::fs::read_to_string(table).unwrap();
    let rows: Vec<&str> = table.lines().filter_map(|row| row.strip_prefix("time\t/lmp/")).collect();
    assert!(!rows.is_empty());
    for (name, times) in rows.iter().filter_map(|row| row.split_once('\t')) {
        let total: f64 = times.split('\t').map(|time| time.parse::<f64>().unwrap()).sum();
        assert_within(number(&report.region(name)["exclusive_s"]) / total, 0.999..1.001);
    }
}

#[test]
fn a_name_on_both_a_thread_and_a_gpu_keeps_its_times_apart() {
    let Ok(corpus) = std::env::var("PARLENS_CORPUS") else { return };
    let report = Lab::new().report(&format!("{corpus}/otf2/casita-xeonphi"));
    let kernels = report.list("regions").iter().filter(|it| it["kind"] == "kernel");
    let own: f64 = kernels.map(|it| number(&it["exclusive_s"])).sum();
    for whole in [&report["time"]["on_gpu_s"], &report["gpus"][0]["busy_s"]] {
        assert_within(own / number(whole), 0.999..1.001);
    }
    assert!(report["gpus"][0]["copies_s"].is_null());
}
