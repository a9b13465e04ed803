//! Every language binding of every MPI records each of the user's calls once, and none of its own.

use crate::support::{Lab, Report, dependency, source_of, tally};

const CALLS: &str = "MPI_Init MPI_Comm_rank MPI_Comm_size MPI_Wtime MPI_Irecv MPI_Isend MPI_Waitall
    MPI_Allreduce MPI_Gatherv MPI_Alltoallv MPI_Cart_create MPI_Cart_get MPI_Cart_rank
    MPI_Cart_shift MPI_Comm_set_name MPI_Comm_create_keyval MPI_Comm_set_attr MPI_Comm_get_attr
    MPI_Comm_delete_attr MPI_Comm_free_keyval MPI_Comm_free MPI_Finalize";

fn check_traffic(report: &Report) {
    assert_eq!(report["processes"], 2);
    assert_eq!(report.messages(), [2, 8]);
    for (name, bytes) in [("MPI_Allreduce", 8), ("MPI_Alltoallv", 16)] {
        let name = if report.calls(name) > 0 { name.into() } else { format!("{name}_c") };
        assert_eq!(report.region(&name)["bytes"], bytes);
    }
}

fn check_compiled(lab: &Lab, compiler: &str, source: &str, caller: &str) {
    lab.run(&format!("{compiler} -g $PROGRAMS/{source} -o binding"));
    let report = lab.record("parlens run -- $MPIRUN -n 2 ./binding");
    assert_eq!(report.mpi_calls(), tally(CALLS.split_whitespace().map(|name| (name, 2))));
    check_traffic(&report);
    let send = report.entry(&format!("{caller} > MPI_Isend"));
    assert_eq!(send["source"], source_of(source, "MPI_Isend"));
}

on_each_mpi!(c);
fn c(lab: &Lab) {
    check_compiled(lab, "$MPICC -O2", "binding.c", "main > exchange");
}

on_each_mpi!(cpp);
fn cpp(lab: &Lab) {
    check_compiled(lab, "$MPICXX -O2 -x c++", "binding.c", "main > halo::exchange(int)");
}

fn check_fortran(lab: &Lab, interface: &str) {
    check_compiled(lab, &format!("$MPIFC -D{interface}"), "binding.F90", "halo::exchange");
}

// The MPI 5 ABI has no Fortran library.
on_each_mpi!(mpif_h: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5, MVAPICH);
fn mpif_h(lab: &Lab) {
    check_fortran(lab, "MPIF_H");
}

// conda-forge builds MPICH 5's modules with a gfortran whose format Debian's cannot read.
on_each_mpi!(use_mpi: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MVAPICH);
fn use_mpi(lab: &Lab) {
    check_fortran(lab, "USE_MPI");
}

on_each_mpi!(mpi_f08: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MVAPICH);
fn mpi_f08(lab: &Lab) {
    check_fortran(lab, "MPI_F08");
}

/// To MPI, mpi4py is a C program. Its own queries are real calls, so they are not counted here.
fn check_python(lab: &Lab, python: &str) {
    let launch = "LD_LIBRARY_PATH=$PWD parlens run -- $MPIRUN -n 2";
    let report = lab.record(&format!("{launch} {python} $PROGRAMS/binding.py"));
    let names =
        "Init_thread Irecv Isend Waitall Allreduce Alltoallv Cart_create Cart_shift Finalize";
    for name in names.split(' ') {
        // It uses the large-count form wherever the MPI has one.
        let calls = ["", "_c"].map(|suffix| report.calls(&format!("MPI_{name}{suffix}")));
        assert_eq!(calls[0] + calls[1], 2, "{name}");
    }
    check_traffic(&report);
}

// The wheel has no module for the MPI 5 ABI.
on_each_mpi!(mpi4py_wheel: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5, MVAPICH);
fn mpi4py_wheel(lab: &Lab) {
    // It asks for MPICH by this name, which neither Debian nor MVAPICH uses.
    lab.run("ln -s $MPI4PY_LIBMPI libmpi.so.12");
    check_python(lab, dependency("python/bin/python").to_str().unwrap());
}

#[test]
fn mpi4py_from_debian() {
    check_python(&Lab::new(), "/usr/bin/python3");
}
