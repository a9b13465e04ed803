//! `mpirun -n K parlens report`.

use crate::support::{Lab, Report, number};
use parlens_otf2::NewArchive;
use parlens_otf2::format::codes::*;
use parlens_otf2::format::definitions::*;
use parlens_otf2::format::events::{Enter, Leave, MpiRecv, MpiSend};
use parlens_otf2::format::references::*;
use std::path::Path;

#[track_caller]
fn assert_same_report(lab: &Lab, input: &str, counts: &[u32]) {
    let alone = lab.run(&format!("parlens report {input} --json")).stdout;
    for count in counts {
        let shared = lab.run(&format!("$MPIRUN -n {count} parlens report {input} --json"));
        assert_eq!(shared.messages(), [""; 0]);
        let difference = alone.lines().zip(shared.stdout.lines()).find(|(one, other)| one != other);
        assert!(alone == shared.stdout, "{input} on {count} processes: {difference:?}");
    }
}

on_each_mpi!(any_number_of_processes_gives_the_same_report: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5, MVAPICH);
fn any_number_of_processes_gives_the_same_report(lab: &Lab) {
    lab.build("interactions");
    lab.record("parlens run -- $MPIRUN -n 4 ./interactions");
    assert_same_report(lab, "parlens-run", &[1, 2, 3, 5]);
}

#[test]
fn score_ps_traces_give_the_same_report() {
    let Ok(corpus) = std::env::var("PARLENS_CORPUS") else { return };
    for name in [
        "scalasca/lammps_melt",
        "scalasca/omp_varying",
        "otf2/sstmacro-mpi",
        "otf2/casita-jacobi-mpi-omp-cuda",
    ] {
        assert_same_report(&Lab::new(), &format!("{corpus}/{name}"), &[3]);
    }
}

on_each_mpi!(one_error_ends_all_processes: OPEN_MPI_4, MPICH_4);
fn one_error_ends_all_processes(lab: &Lab) {
    write_ring(&lab.path("ring"), 4, 10);
    for others in ["ring", "absent"] {
        let line = format!("$MPIRUN -n 2 parlens report {others} : -n 1 parlens report absent");
        let outcome = lab.attempt(&line);
        assert!(!outcome.status.success() && !outcome.stdout.contains("Time"));
        assert!(outcome.only_message().contains("cannot read absent"));
    }
}

#[test]
fn one_process_does_the_work_if_mpi_cannot_be_loaded() {
    let lab = Lab::new();
    write_ring(&lab.path("ring"), 4, 10);
    let shared = lab.run("PARLENS_MPI_LIBRARY=absent.so $MPIRUN -n 2 parlens report ring --json");
    assert!(shared.only_message().contains("one process does all the work"));
    assert_eq!(shared.stdout, lab.run("parlens report ring --json").stdout);
}

#[test]
fn each_of_four_processes_reads_only_its_share() {
    let lab = Lab::new();
    let bytes = write_ring(&lab.path("ring"), 16, 10_000);
    lab.run("gcc -shared -fPIC $WORKLOADS/count_reads.c -o count.so");
    let outcome = lab.run("$MPIRUN -n 4 env LD_PRELOAD=./count.so parlens report ring --json");
    let counts = outcome.stderr.lines().filter_map(|line| line.strip_prefix("bytes_read="));
    let shares: Vec<f64> = counts.map(|count| count.parse::<f64>().unwrap() / bytes).collect();
    assert!(shares.len() == 4 && shares.iter().all(|it| (0.2..0.35).contains(it)), "{shares:?}");
    let report = Report::parse(&outcome.stdout);
    assert_eq!(report.messages()[0], 16 * 10_000);
    assert!(number(&report["waits"]["late_sender"]) > 0.0);
}

/// Ranks that each send to the next and receive from the one before, the odd ones later than the
/// even ones. Returns the size of the events' files.
fn write_ring(folder: &Path, ranks: u32, rounds: u64) -> f64 {
    let mut archive = NewArchive::create(folder).unwrap();
    let (name, comm, length) = (archive.string("ring"), CommRef(0), rounds * 1000);
    archive.define(&ClockProperties {
        ticks_per_second: 1_000_000_000,
        offset: 0,
        length,
        date: None,
    });
    archive.define(&SystemNode { id: 0, name, class: name, parent: u32::MAX });
    let (region, call) = (RegionRef(0), archive.string("MPI_Sendrecv"));
    archive.define(&Region::new(region, call, Role::POINT_TO_POINT, Paradigm::MPI));
    for rank in 0..ranks {
        let (id, group) = (LocationRef(rank.into()), LocationGroupRef(rank));
        let (group_type, location_type) = (LocationGroupType::PROCESS, LocationType::THREAD);
        archive.define(&LocationGroup { id: group, name, group_type, node: 0, creator: None });
        archive.define(&Location { id, name, location_type, events: 4 * rounds, group });
        let (local, mut events) = NewArchive::new_location();
        let (receiver, sender) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks);
        for start in (0..length).step_by(1000) {
            let entry = start + 300 * u64::from(rank % 2);
            events.event(entry, &Enter { region });
            events.event(entry + 10, &MpiSend { receiver, comm, tag: 0, bytes: 8 });
            events.event(start + 500, &MpiRecv { sender, comm, tag: 0, bytes: 8 });
            events.event(start + 510, &Leave { region });
        }
        archive.add_location(id, local, events).unwrap();
    }
    for (id, group_type) in [(0, GroupType::COMM_LOCATIONS), (1, GroupType::COMM_GROUP)] {
        archive.define(&Group::new(GroupRef(id), name, group_type, Paradigm::MPI, 0..ranks.into()));
    }
    archive.define(&Comm {
        id: comm,
        name,
        group: GroupRef(1),
        parent: CommRef::NONE,
        flags: None,
    });
    archive.finish().unwrap();
    let files = std::fs::read_dir(folder.join("traces")).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len() as f64).sum()
}
