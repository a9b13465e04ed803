//! `parlens dump` shows each call's arguments, requests, status and result.

use crate::support::Lab;

/// In order: how an event of rank 0 starts, and some of the text that follows.
const EXPECTED: &[(&str, &str)] = &[
    ("leave MPI_Comm_rank", "rank=0 result=0"),
    ("leave MPI_Irecv", "request=#1 result=0"),
    (
        "enter MPI_Isend",
        "count=1 datatype=MPI_INT dest=1 tag=7 comm=MPI_COMM_WORLD at=arguments.c:11",
    ),
    ("leave MPI_Isend", "request=#2 result=0"),
    ("enter MPI_Waitall", "count=3 requests=[#1,#2,MPI_REQUEST_NULL]"),
    ("leave MPI_Waitall", "{source=1,tag=7,bytes=4}"),
    ("enter MPI_Recv", "source=MPI_ANY_SOURCE tag=MPI_ANY_TAG"),
    // The program passed MPI_STATUS_IGNORE, but the message cannot be matched without this.
    ("leave MPI_Recv", "status={source=1,tag=9,bytes=12} result=0"),
    ("enter MPI_Send", "dest=MPI_PROC_NULL"),
    ("enter MPI_Allreduce", "sendbuf=MPI_IN_PLACE"),
    ("enter MPI_Rsend", "dest=77"),
];

on_each_mpi!(arguments);
fn arguments(lab: &Lab) {
    lab.build("arguments");
    lab.record("parlens run -- $MPIRUN -n 2 ./arguments");
    let events = lab.dump("parlens-run --ranks 0");
    assert!(events.iter().all(|event| event.starts_with("0.")), "{events:#?}");

    let mut remaining = events.iter();
    let mut next = |start: &str| {
        let found = remaining.find(|event| event.starts_with(&format!("0.0 {start} ")));
        found.unwrap_or_else(|| panic!("{start} is missing or out of order in {events:#?}"))
    };
    for (start, text) in EXPECTED {
        let event = next(start);
        assert!(event.contains(text), "no {text} in {event}");
    }
    let failure = next("leave MPI_Rsend");
    assert!(failure.contains("result=") && !failure.contains("result=0"), "{failure}");
}

#[test]
fn arrays_longer_than_a_record_are_kept_whole() {
    let lab = Lab::new();
    lab.build("crowds");
    lab.record("parlens run -- $MPIRUN -n 1 ./crowds requests");
    let events = lab.dump("parlens-run");
    let requests: Vec<_> = (1..=6000).map(|number| format!("#{number}")).collect();
    let statuses: Vec<_> =
        (0..3000).map(|tag| format!("{{source=0,tag={tag},bytes=4}},{{}}")).collect();
    let enter = format!("0.0 enter MPI_Waitall count=6000 requests=[{}] ", requests.join(","));
    assert!(events.iter().any(|event| event.starts_with(&enter)));
    assert!(
        events
            .contains(&format!("0.0 leave MPI_Waitall statuses=[{}] result=0", statuses.join(",")))
    );
}
