//! What one MPI call costs to record, with its arguments and call path, against EZTrace.

use anyhow::Result;

use crate::mpi::{self, Job};
use crate::rig::Rig;
use crate::table::{Row, Unit};

const ROUNDS: u64 = 500_000;
const CALLS: u64 = 4 * ROUNDS;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let program = rig.compile(mpi::compiler()?, include_str!("../../workloads/mpi_storm.c"))?;
    let job = Job {
        program: program.arg(ROUNDS.to_string()),
        ranks: 1,
        least_events: CALLS,
        time: |run| run.number_after("ns_per_call="),
    };
    let [[bare_ns, _], [our_ns, our_bytes], [peer_ns, peer_bytes]] = job.compare(rig)?;

    Ok(vec![
        Row::new("storm: added per MPI call", our_ns - bare_ns, Unit::Nanoseconds)
            .beside("EZTrace", peer_ns - bare_ns)
            .ratio_at_most(0.20),
        Row::new("storm: size per MPI call", our_bytes / CALLS as f64, Unit::Bytes)
            .beside("EZTrace", peer_bytes / CALLS as f64)
            .at_most(2.0),
    ])
}
