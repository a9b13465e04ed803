//! Our table of MPI functions, against the header of the most complete implementation.

use crate::support::{Lab, Mpi};
use std::collections::BTreeMap;

fn is_recorded(name: &str) -> bool {
    const CONVERSIONS: [&str; 8] =
        ["_c2f", "_f2c", "_c2f08", "_f082c", "_f2f08", "_f082f", "_toint", "_fromint"];
    !(name == "MPI_Get_version"
        || ["MPI_T_", "MPI_Abi_"].iter().any(|prefix| name.starts_with(prefix))
        || CONVERSIONS.iter().any(|suffix| name.ends_with(suffix)))
}

/// The name and the number of fixed parameters, if this declares a function of the standard.
/// Those are told from callbacks and types by having a profiling name.
fn prototype(declaration: &str) -> Option<(String, usize)> {
    let (name, rest) = declaration.split_once(" PMPI_")?.1.split_once('(')?;
    let parameters = rest.split_once(')')?.0.split(',');
    let count = parameters.filter(|parameter| !["void", "..."].contains(&parameter.trim())).count();
    Some((format!("MPI_{name}"), count))
}

#[test]
fn has_every_function_with_all_its_parameters() {
    let header =
        Lab::with(Mpi::MPICH_5).run("echo '#include <mpi.h>' | $MPICC -E -P -x c -").stdout;
    let declared: BTreeMap<_, _> = header.split(';').filter_map(prototype).collect();
    assert!(declared.len() > 600, "only {} prototypes were found", declared.len());

    let functions = parlens_mpi::functions().iter();
    let ours: BTreeMap<_, _> = functions.map(|it| (it.name.as_str(), it.params.len())).collect();
    let wrong: Vec<_> = declared
        .iter()
        .filter(|(name, count)| ours.get(name.as_str()) != is_recorded(name).then_some(count))
        .collect();
    assert!(wrong.is_empty(), "the table disagrees with mpi.h on {wrong:?}");
}
