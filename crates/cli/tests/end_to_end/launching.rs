//! However a job is started, its ranks join one experiment, and the next job gets another.

use crate::support::{AROUND_LAUNCHER, Lab, Report, UNDER_LAUNCHER};

fn check_ranks(report: &Report, ranks: &[u64]) {
    assert_eq!(report["processes"], ranks.len());
    assert_eq!(report.of_ranks("rank"), ranks);
    assert_eq!(report.of_ranks("ending"), vec!["exited"; ranks.len()]);
    assert_eq!(report.calls("MPI_Allreduce"), ranks.len() as u64);
}

on_each_mpi!(each_launch_gets_one_new_experiment);
fn each_launch_gets_one_new_experiment(lab: &Lab) {
    lab.build("hello");
    let folders = ["parlens-run", "parlens-run-2", "parlens-run-3"];
    for launch in [UNDER_LAUNCHER, UNDER_LAUNCHER, AROUND_LAUNCHER] {
        assert_eq!(lab.run(&format!("{launch} ./hello")).stdout, "2 ranks\n");
    }
    for folder in folders {
        check_ranks(&lab.report(folder).whole(), &[0, 1]);
        assert_eq!(lab.files(&format!("{folder}/nodes"), ".events").len(), 1);
    }
    assert!(!lab.path("parlens-run-4").exists());
}

on_each_mpi!(simultaneous_launches_do_not_mix: OPEN_MPI_4, MPICH_4);
fn simultaneous_launches_do_not_mix(lab: &Lab) {
    lab.build("hello");
    // Two of Open MPI's launchers can collide when they create the same temporary folder.
    let launch = format!("TMPDIR=$(mktemp -d -p $PWD) {UNDER_LAUNCHER} ./hello");
    lab.run(&format!("{launch} & {launch} && wait $!"));
    for folder in ["parlens-run", "parlens-run-2"] {
        check_ranks(&lab.report(folder).whole(), &[0, 1]);
    }
}

on_each_mpi!(mpmd: OPEN_MPI_4, OPEN_MPI_5, MPICH_4);
fn mpmd(lab: &Lab) {
    lab.build("hello");
    lab.run("cp hello other");
    for line in [
        "parlens run -- $MPIRUN -n 1 ./hello : -n 1 ./other",
        "$MPIRUN -n 1 parlens run -- ./hello : -n 1 parlens run -- ./other",
    ] {
        let report = lab.record(line);
        check_ranks(&report, &[0, 1]);
        for (program, name) in report.of_ranks("program").iter().zip(["hello", "other"]) {
            assert!(program.as_str().unwrap().ends_with(name), "{program}");
        }
        lab.run("rm -r parlens-run");
    }
}

on_each_mpi!(singleton);
fn singleton(lab: &Lab) {
    lab.build("hello");
    check_ranks(&lab.record("parlens run -- ./hello"), &[0]);
}

on_each_mpi!(half_the_ranks_recorded: OPEN_MPI_4, OPEN_MPI_5, MPICH_4);
fn half_the_ranks_recorded(lab: &Lab) {
    lab.build("binding");
    lab.run("$MPIRUN -n 1 ./binding : -n 1 parlens run -- ./binding");
    check_ranks(&lab.report("parlens-run"), &[1]);
}

#[test]
fn shells_between_the_launcher_and_the_ranks_are_left_out() {
    let lab = Lab::new();
    lab.build("hello");
    check_ranks(&lab.record(&format!("{AROUND_LAUNCHER} sh -c './hello; true'")), &[0, 1]);
}

#[test]
fn a_program_without_mpi_in_a_folder_with_an_odd_name() {
    let lab = Lab::new();
    lab.run("parlens run -o 'new/a b:é' -- sleep 0.1");
    let report = lab.report("'new/a b:é'").whole();
    assert_eq!(report["processes"], 1);
    assert_eq!(report.calls("nanosleep"), 1);
    assert!(lab.path("new/a b:é/experiment.json").exists());
}

#[test]
fn a_run_inside_a_run_gets_the_calls() {
    let lab = Lab::new();
    lab.build("binding");
    let report = lab.record("parlens run -o outer -- parlens run -- $MPIRUN -n 2 ./binding");
    assert_eq!(report.calls("MPI_Allreduce"), 2);
    assert_eq!(lab.report("outer").calls("MPI_Allreduce"), 0);
}

on_each_mpi!(the_users_own_variables_are_still_passed_on: OPEN_MPI_4, OPEN_MPI_5);
fn the_users_own_variables_are_still_passed_on(lab: &Lab) {
    for option in ["-x OWN=1", "--mca mca_base_env_list OWN=1", "-x OWN=1 -x LD_PRELOAD=libm.so.6"]
    {
        let report = lab.record(&format!("parlens run -- $MPIRUN {option} -n 1 printenv OWN"));
        assert_eq!(report.of_ranks("program"), ["printenv"]);
        lab.run("rm -r parlens-run");
    }
}
