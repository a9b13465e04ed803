//! LAMMPS's melt example on two ranks: an ordinary application, which mostly computes.

use anyhow::Result;

use crate::installed;
use crate::mpi::Job;
use crate::process::CommandLine;
use crate::rig::Rig;
use crate::table::{Row, Unit};

const STEPS: u64 = 6000;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let lmp = CommandLine::new(installed::program("lmp", "lammps")?);
    rig.write("in.melt", &input("", STEPS)?)?;
    let job = Job {
        program: lmp.args(["-in", "in.melt", "-log", "none"]),
        ranks: 2,
        least_events: STEPS,
        time: |run| run.number_after("Loop time of"),
    };
    let [[bare_s, _], [our_s, our_bytes], [peer_s, peer_bytes]] = job.compare(rig)?;

    Ok(vec![
        Row::new("lammps: slowdown", our_s / bare_s, Unit::Factor)
            .beside("EZTrace", peer_s / bare_s)
            .at_most(1.01),
        Row::new("lammps: size", our_bytes / 1e6, Unit::Megabytes)
            .beside("EZTrace", peer_bytes / 1e6)
            .at_most(0.79),
    ])
}

/// The package's example, with one more command before it runs.
pub fn input(command: &str, steps: u64) -> Result<String> {
    let example = installed::text("/usr/share/lammps/examples/melt/in.melt", "lammps-examples")?;
    let setup: Vec<_> = example.lines().filter(|line| !line.starts_with("run")).collect();
    Ok(format!("{}\n{command}\nrun {steps}\n", setup.join("\n")))
}
