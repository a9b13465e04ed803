//! HPC Challenge on two ranks: millions of MPI calls, nearly all of them polls.

use anyhow::{Context, Result};

use crate::installed;
use crate::mpi::Job;
use crate::process::CommandLine;
use crate::rig::Rig;
use crate::table::{Row, Unit};

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let program = CommandLine::new(installed::program("hpcc", "hpcc")?);
    rig.write("hpccinf.txt", &input()?)?;
    // hpcc prints no time for the whole of its run.
    let job = Job { program, ranks: 2, least_events: 1, time: |run| Ok(run.wall_s) };
    let [[bare_s, _], [our_s, our_bytes], [peer_s, peer_bytes]] = job.compare(rig)?;

    Ok(vec![
        Row::new("hpcc: slowdown", our_s / bare_s, Unit::Factor)
            .beside("EZTrace", peer_s / bare_s)
            .at_most(1.2),
        Row::new("hpcc: size", our_bytes / 1e6, Unit::Megabytes)
            .beside("EZTrace", peer_bytes / 1e6)
            .at_most(10.0),
    ])
}

/// The package's example, with N = 1500 on a 1 × 2 grid.
fn input() -> Result<String> {
    let example = installed::text("/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpcc")?;
    let mut lines: Vec<_> = example.lines().map(str::to_owned).collect();
    for (name, value) in [("Ns", 1500), ("Ps", 1), ("Qs", 2)] {
        let line = lines.iter_mut().find(|line| line.split_whitespace().nth(1) == Some(name));
        *line.with_context(|| format!("hpcc's example sets no {name}"))? =
            format!("{value} {name}");
    }
    Ok(lines.join("\n") + "\n")
}
