//! What one function call costs to record and to report on, against uftrace.

use anyhow::Result;

use crate::figures::folder_bytes;
use crate::installed;
use crate::process::CommandLine;
use crate::rig::Rig;
use crate::table::{Row, Unit};

const ROUNDS: u64 = 2_500_000;
const CALLS: u64 = 4 * ROUNDS;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let uftrace = CommandLine::new(installed::program("uftrace", "uftrace")?);
    let compiler =
        CommandLine::new(installed::program("gcc", "gcc")?).arg("-finstrument-functions");
    let program = rig.compile(compiler, include_str!("../../workloads/calls.c"))?;
    let program = program.arg(ROUNDS.to_string());

    let ns_per_call = |line: &CommandLine| rig.run(1, line)?.number_after("ns_per_call=");
    let wall_ms = |line: &CommandLine| rig.run(1, line).map(|run| run.wall_s * 1e3);
    let [[bare_ns, ..], [our_ns, our_bytes, our_ms], [peer_ns, peer_bytes, peer_ms]] = rig
        .compare([
            &|_| Ok([ns_per_call(&program)?, 0.0, 0.0]),
            &|folder| {
                let ns = ns_per_call(&rig.parlens.run(folder, &["--every-call"]).around(&program))?;
                let figures = [ns, folder_bytes(folder)?, wall_ms(&rig.parlens.report(folder))?];
                rig.parlens.check_recorded(folder, CALLS)?;
                Ok(figures)
            },
            &|folder| {
                let record = uftrace.clone().args(["record", "--no-libcall", "--no-event", "-d"]);
                let ns = ns_per_call(&record.arg(folder).around(&program))?;
                let report = uftrace.clone().args(["report", "--no-pager", "-d"]).arg(folder);
                Ok([ns, folder_bytes(folder)?, wall_ms(&report)?])
            },
        ])?;

    Ok(vec![
        Row::new("calls: added per call", our_ns - bare_ns, Unit::Nanoseconds)
            .beside("uftrace", peer_ns - bare_ns)
            .ratio_at_most(0.30),
        Row::new("calls: size per call", our_bytes / CALLS as f64, Unit::Bytes)
            .beside("uftrace", peer_bytes / CALLS as f64)
            .at_most(1.0),
        Row::new("calls: profile of 20 M events", our_ms, Unit::Milliseconds)
            .beside("uftrace", peer_ms)
            .ratio_at_most(0.10),
    ])
}
