//! Two hosts that share nothing but the working folder, each with its own noexec `/tmp`.

use crate::support::{AS_ROOT, Lab, Mpi, assert_within, number};

/// What makes `$MPIRUN` put one rank on each host, and connect them by TCP.
fn launcher(mpi: Mpi) -> &'static str {
    if mpi.is_open_mpi {
        "$MPIRUN --mca plm_rsh_agent $PWD/agent.sh --mca pml ob1 --mca btl tcp,self \
         --host alpha,beta -n 2"
    } else {
        "$MPIRUN -launcher rsh -launcher-exec $PWD/agent.sh -genv UCX_TLS tcp,self \
         -hosts alpha,beta -n 2"
    }
}

fn check_two_launches(lab: &Lab, launch: &str) {
    lab.build("binding");
    lab.run("cp $PROGRAMS/cluster/* .");
    for folder in ["parlens-run", "parlens-run-2"] {
        let outcome = lab.run(&format!("{AS_ROOT} ./two_hosts.sh {launch} ./binding"));
        assert_eq!(outcome.messages(), [""; 0]);
        let report = lab.report(folder).whole();
        assert_eq!(report.of_ranks("host"), ["alpha", "beta"]);
        assert_eq!(report.calls("MPI_Allreduce"), 2);
        assert_eq!(report.messages(), [2, 8]);
        assert!(report["clock_error_s"].is_null(), "nothing bounds the error of system clocks");
        assert_eq!(lab.files(&format!("{folder}/nodes"), ".events").len(), 2);
    }
}

on_each_mpi!(around_the_launcher: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5);
fn around_the_launcher(lab: &Lab) {
    check_two_launches(lab, &format!("parlens run -- {}", launcher(lab.mpi)));
}

on_each_mpi!(under_the_launcher: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5);
fn under_the_launcher(lab: &Lab) {
    check_two_launches(lab, &format!("{} parlens run --", launcher(lab.mpi)));
}

on_each_mpi!(waits_are_found_though_the_clocks_are_wrong: OPEN_MPI_4, MPICH_4);
fn waits_are_found_though_the_clocks_are_wrong(lab: &Lab) {
    lab.run("cp $PROGRAMS/cluster/* . && $MPICC -g -O2 $WORKLOADS/planted.c -o planted");
    for (kind, sign) in
        [("late_sender", 1), ("late_receiver", -1), ("wait_at_nxn", -1), ("late_broadcast", 1)]
    {
        let skew =
            format!("PARLENS_CLOCK_SKEW='alpha={0},{0} beta={1},{1}'", 50 * sign, -50 * sign);
        let launch = format!("{} env {skew} parlens run -o {kind} --", launcher(lab.mpi));
        let printed =
            lab.run(&format!("{AS_ROOT} ./two_hosts.sh {launch} ./planted {kind}")).stdout;
        let expected: f64 = printed.split_once("expected_s=").unwrap().1.trim().parse().unwrap();

        let experiment = lab.run(&format!("parlens dump {kind}")).stdout;
        let finished = experiment.lines().filter(|line| line.contains("leave MPI_Allgather"));
        let times: Vec<f64> =
            finished.map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
        let apart = times[times.len() / 2 - 1] - times[times.len() - 1];
        assert_within(apart * f64::from(sign), 0.05..0.15);

        let report = lab.report(kind).whole();
        assert_within(number(&report["waits"][kind]) / expected, 0.97..1.03);
        assert!(
            report["causes"][0]["path"].to_string().contains("culprit"),
            "{}",
            report["causes"]
        );
        assert_eq!(report["messages"]["unmatched"], 0);
    }
}
