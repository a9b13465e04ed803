//! The breadth of MPI: counts, bytes and destinations, on every implementation.

use crate::support::{Lab, Mpi, tally};
use serde_json::json;

/// Summed over both ranks of `interface.c`.
const BYTES: &[(&str, u64)] = &[
    ("MPI_Bsend", 8),
    ("MPI_Issend", 16),
    ("MPI_Sendrecv", 32),
    ("MPI_Sendrecv_replace", 64),
    ("MPI_Startall", 384),
    ("MPI_Isend", 128),
    ("MPI_Bcast", 20),
    ("MPI_Reduce", 16),
    ("MPI_Scan", 8),
    ("MPI_Exscan", 8),
    ("MPI_Reduce_scatter", 48),
    ("MPI_Reduce_scatter_block", 32),
    ("MPI_Alltoall", 32),
    ("MPI_Alltoallw", 96),
    ("MPI_Iallreduce", 56),
    ("MPI_Allgather", 16),
    ("MPI_Alltoallv", 48),
    ("MPI_Gatherv", 24),
    ("MPI_Scatterv", 24),
    ("MPI_Ibcast", 24),
    ("MPI_Neighbor_allgather", 24),
    ("MPI_Neighbor_alltoall", 40),
    ("MPI_Ineighbor_alltoallv", 24),
    ("MPI_Put", 32),
    ("MPI_Accumulate", 16),
    ("MPI_Rget", 24),
    ("MPI_Fetch_and_op", 8),
    ("MPI_File_write_at_all", 80),
    ("MPI_File_read_at", 48),
];
const LARGE_COUNT_BYTES: &[(&str, u64)] = &[("MPI_Allgatherv_c", 24), ("MPI_Alltoallv_c", 48)];

on_each_mpi!(tour);
fn tour(lab: &Lab) {
    lab.build("interface");
    let report = lab.record("parlens run -- $MPIRUN -n 2 ./interface");

    let called = lab.run("cat called.0 called.1").stdout;
    assert_eq!(report.mpi_calls(), tally(called.lines().map(|name| (name, 1))));

    let large_counts = if lab.mpi.is_open_mpi { &[] } else { LARGE_COUNT_BYTES };
    for &(name, bytes) in BYTES.iter().chain(large_counts) {
        assert_eq!(report.region(name)["bytes"], bytes, "{name}");
    }
    assert_eq!(report.region("MPI_Barrier")["bytes"], json!(null));

    let has_partitioned_send = lab.mpi != Mpi::OPEN_MPI_4;
    assert_eq!(report.messages(), if has_partitioned_send { [19, 760] } else { [18, 632] });
    lab.dump("parlens-run");
}

on_each_mpi!(messages_are_between_world_ranks);
fn messages_are_between_world_ranks(lab: &Lab) {
    lab.build("subcommunicators");
    let report = lab.record("parlens run -- $MPIRUN -n 3 ./subcommunicators");
    let mut pairs = report.list("communication").to_vec();
    pairs.sort_by_key(|pair| pair["bytes"].as_u64());
    let expected = [(1, 0, 1), (1, 2, 10), (2, 1, 100), (0, 2, 1000)]
        .map(|(from, to, bytes)| json!({"from": from, "to": to, "count": 1, "bytes": bytes}));
    assert_eq!(pairs, expected);

    let classes = [(1, 1), (16, 10), (128, 100), (1024, 1000)]
        .map(|(limit, bytes)| json!({"up_to_bytes": limit, "count": 1, "bytes": bytes}));
    assert_eq!(report["messages"]["by_size"], json!(classes));
}

on_each_mpi!(mpi_session: OPEN_MPI_5, MPICH_4, MPICH_5, MPI_5_ABI, MVAPICH);
fn mpi_session(lab: &Lab) {
    lab.build("mpi_session");
    let report = lab.record("parlens run -- $MPIRUN -n 2 ./mpi_session");
    let names = "MPI_Session_init MPI_Group_from_session_pset MPI_Comm_create_from_group
        MPI_Group_free MPI_Comm_rank MPI_Sendrecv_replace MPI_Comm_free MPI_Session_finalize";
    assert_eq!(report.mpi_calls(), tally(names.split_whitespace().map(|name| (name, 2))));
    assert_eq!(report.of_ranks("rank"), [0, 1]);
    assert_eq!(report.messages(), [2, 8]);
}

on_each_mpi!(thread_multiple);
fn thread_multiple(lab: &Lab) {
    lab.build("thread_multiple");
    let report = lab.record("parlens run -- $MPIRUN -n 2 ./thread_multiple");
    assert_eq!(report.calls("MPI_Irecv"), 1200);
    assert_eq!(report.calls("MPI_Waitall"), 6);
    assert_eq!(report.entry("exchange > MPI_Isend")["calls"], 1200);
    assert_eq!(report.messages(), [1200, 4800]);
}

on_each_mpi!(objects_keep_their_identities_and_sizes: OPEN_MPI_4, MPICH_4);
fn objects_keep_their_identities_and_sizes(lab: &Lab) {
    lab.build("objects");
    let report = lab.record("printf 12345 >short && parlens run -- $MPIRUN -n 2 ./objects");
    assert_eq!(report.region("MPI_File_read")["bytes"], 10);
    let events = lab.dump("parlens-run");
    let keys = |name: &str| {
        let calls = events.iter().filter(|event| event.contains(&format!("enter {name} ")));
        calls.map(|event| event.split(['@', '(']).nth(1).unwrap()).collect::<Vec<_>>()
    };
    assert!(matches!(keys("MPI_Barrier")[..], [first, second] if first == second));
    assert!(matches!(keys("MPI_Bcast")[..], [first, second] if first != second));
}
