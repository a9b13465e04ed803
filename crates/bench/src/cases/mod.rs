//! The cases. A new one is a module here and a line in [`CASES`].

mod analysis;
mod calls;
mod hpcc;
mod lammps;
mod savings;
pub mod scale;
mod start;
mod storm;

use anyhow::Result;

use crate::rig::Rig;
use crate::table::Row;

type Measure = fn(&Rig) -> Result<Vec<Row>>;

pub const CASES: &[(&str, Measure)] = &[
    ("calls", calls::measure),
    ("storm", storm::measure),
    ("hpcc", hpcc::measure),
    ("lammps", lammps::measure),
    ("start", start::measure),
    ("analysis", analysis::measure),
    ("scale", scale::measure),
    ("savings", savings::measure),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|&(name, _)| name)
}
