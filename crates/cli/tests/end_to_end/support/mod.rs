//! What the tests share.

pub mod counting_tool;
mod job;
mod lab;
mod mpi;
mod processes;
mod report;

pub use job::{Outcome, wait_until};
pub use lab::Lab;
pub use mpi::{Mpi, dependency, installed};
pub use processes::Process;
pub use report::{Report, number};

use std::collections::BTreeMap;
use std::ops::Range;

pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

/// Starts a command as root of its own namespaces, so that its mounts vanish with it.
pub const AS_ROOT: &str = "unshare --user --map-root-user --net --mount --uts";

/// The two ways to record a job. Each is followed by the program.
pub const AROUND_LAUNCHER: &str = "parlens run -- $MPIRUN -n 2";
pub const UNDER_LAUNCHER: &str = "$MPIRUN -n 2 parlens run --";

/// Makes a test of `check` for each of the named MPIs, or for all of them.
macro_rules! on_each_mpi {
    ($check:ident) => {
        on_each_mpi!($check: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5, MPI_5_ABI, MVAPICH);
    };
    ($check:ident: $($mpi:ident),+) => {
        mod $check {
            $(
                #[test]
                #[allow(non_snake_case)]
                fn $mpi() {
                    super::$check(&crate::support::Lab::with(crate::support::Mpi::$mpi));
                }
            )+
        }
    };
}

#[track_caller]
pub fn assert_within(value: f64, range: Range<f64>) {
    assert!(range.contains(&value), "{value} is outside {range:?}");
}

/// The file and line, as a report gives them, of the first line of `program` that has `text`.
pub fn source_of(program: &str, text: &str) -> String {
    let path = format!("{PROGRAMS}/{program}");
    let code = std::fs::read_to_string(&path).unwrap();
    let index = code.lines().position(|line| line.contains(text)).expect("the text in the program");
    format!("{path}:{}", index + 1)
}

/// Adds up the numbers of each name.
pub fn tally<'a>(items: impl IntoIterator<Item = (&'a str, u64)>) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    for (name, count) in items {
        *totals.entry(name.to_owned()).or_default() += count;
    }
    totals
}
