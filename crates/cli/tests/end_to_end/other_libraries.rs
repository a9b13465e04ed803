//! Other PMPI tools keep working, and an MPI that we do not know passes through untouched.

use crate::support::{AROUND_LAUNCHER, Lab, UNDER_LAUNCHER, counting_tool};

fn check_stub(build: &str) -> Vec<String> {
    let lab = Lab::new();
    lab.run(build);
    let outcome = lab.run("parlens run --no-report -- ./hello");
    assert_eq!(outcome.stdout, "1 ranks\n");
    assert_eq!(lab.report("parlens-run").whole().calls("MPI_Allreduce"), 0);
    outcome.messages().into_iter().map(str::to_owned).collect()
}

#[test]
fn a_shared_serial_stub_gets_one_warning() {
    let messages = check_stub(
        "gcc -shared -fPIC $PROGRAMS/stub/mpi.c -o libstub.so &&
         gcc -I$PROGRAMS/stub $PROGRAMS/hello.c ./libstub.so -o hello",
    );
    assert!(matches!(&messages[..], [message] if message.contains("not recognised")));
}

#[test]
fn a_stub_inside_the_program_runs() {
    check_stub("gcc -I$PROGRAMS/stub $PROGRAMS/hello.c $PROGRAMS/stub/mpi.c -o hello");
}

#[test]
fn a_preloaded_tool_sees_the_same_calls() {
    for launch in [AROUND_LAUNCHER, UNDER_LAUNCHER] {
        for build in ["$MPICC $PROGRAMS/binding.c", "$MPIFC -DUSE_MPI $PROGRAMS/binding.F90"] {
            let lab = Lab::new();
            lab.run(&format!("{build} -o binding"));
            let report = counting_tool::record_and_compare(&lab, &format!("{launch} ./binding"));
            assert_eq!(report.messages(), [2, 8]);
        }
    }
}

/// Its wrappers come before ours, so that we see only its calls of the profiling names.
#[test]
fn a_tool_linked_into_the_program_sees_the_same_calls() {
    let lab = Lab::new();
    lab.compile("$MPICC $PROGRAMS/counting_tool.c", "binding");
    counting_tool::compare(&lab, &lab.record("parlens run -- $MPIRUN -n 2 ./binding"));
}
