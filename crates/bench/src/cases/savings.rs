//! Applies the fix of a program's top finding, and compares the gain with the one predicted.

use std::path::Path;

use anyhow::{Context, Result};

use super::lammps;
use crate::analysis::Analysis;
use crate::process::CommandLine;
use crate::rig::Rig;
use crate::table::{Row, Unit};
use crate::{installed, mpi};

const RANKS: usize = 2;
const LAMMPS_STEPS: u64 = 2000;
/// Gives the first rank four fifths of the box.
const SKEW: &str = "balance 0.0 x 0.8";

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let lmp = CommandLine::new(installed::program("lmp", "lammps")?).args(["-log", "none", "-in"]);
    for (name, balance) in [("in.skewed", SKEW), ("in.even", "")] {
        rig.write(name, &format!("processors 2 1 1\n{}", lammps::input(balance, LAMMPS_STEPS)?))?;
    }
    let program = rig.compile(mpi::compiler()?, include_str!("../../workloads/fixable.c"))?;
    let variants = |kind| [program.clone().arg(kind), program.clone().args([kind, "fixed"])];
    Ok(vec![
        compare(rig, "skewed LAMMPS", ["in.skewed", "in.even"].map(|it| lmp.clone().arg(it)))?,
        compare(rig, "a second bottleneck", variants("capped"))?,
        compare(rig, "a serial section", variants("serial"))?,
    ])
}

fn compare(rig: &Rig, name: &str, [slow, fixed]: [CommandLine; 2]) -> Result<Row> {
    let seconds = |program: &CommandLine, folder: &Path| {
        let line = rig.parlens.run(folder, &[]).around(&mpi::launcher(RANKS)?.around(program));
        rig.run(RANKS, &line)?.number_after::<f64>("Loop time of")
    };
    let [[slow_s, predicted_s], [fixed_s, _]] = rig.compare([
        &|folder| {
            let seconds = seconds(&slow, folder)?;
            let predicted = Analysis::of(rig, folder)?.report["findings"][0]["saves_s"].as_f64();
            Ok([seconds, predicted.with_context(|| format!("{name} has no finding"))?])
        },
        &|folder| Ok([seconds(&fixed, folder)?, 0.0]),
    ])?;
    let row = Row::new(format!("savings: predicted for {name}"), predicted_s, Unit::Seconds);
    Ok(row.beside("measured", slow_s - fixed_s).within(0.10))
}
