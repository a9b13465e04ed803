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
        assert_within(number(&report["clock_error_s"]), 0.0..0.1);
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
    const ROUNDS: f64 = 10.0;
    lab.run("cp $PROGRAMS/cluster/* . && $MPICC -g -O2 $WORKLOADS/planted.c -o planted");
    for (kind, call, sign) in [
        ("late_sender", "MPI_Recv", 1),
        ("late_receiver", "MPI_Ssend", -1),
        ("wait_at_nxn", "MPI_Allreduce", -1),
        ("late_broadcast", "MPI_Bcast", 1),
    ] {
        let skew =
            format!("PARLENS_CLOCK_SKEW='alpha={0},{0} beta={1},{1}'", 50 * sign, -50 * sign);
        let launch = format!("{} env {skew} parlens run -o {kind} --", launcher(lab.mpi));
        let line = format!("{AS_ROOT} ./two_hosts.sh {launch} ./planted {kind} {ROUNDS}");
        let printed = lab.run(&line).stdout;
        let expected: f64 = printed.split_once("expected_s=").unwrap().1.trim().parse().unwrap();

        let report = lab.report(kind).whole();
        // A busy machine delays messages, and so loosens the bound on each round's wait.
        let error = 0.03 * expected + ROUNDS * number(&report["clock_error_s"]).min(0.01);
        assert_within(
            number(&report.entry(call)["waits"][kind]),
            expected - error..expected + error,
        );
        assert!(
            report["causes"][0]["path"].to_string().contains("culprit"),
            "{}",
            report["causes"]
        );
        assert_eq!(report["messages"]["unmatched"], 0);

        // `dump` shows the clocks as they were stored.
        let last_exit = |rank| {
            let dump = lab.run(&format!("parlens dump {kind} --ranks {rank}")).stdout;
            let line = dump.lines().rfind(|line| line.contains("leave MPI_Allgather")).unwrap();
            line.split(' ').next().unwrap().parse::<f64>().unwrap()
        };
        assert_within((last_exit(0) - last_exit(1)) * f64::from(sign), 0.05..0.15);
    }
}
