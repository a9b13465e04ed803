//! Real programs give the same results when recorded, and our counts agree with another tool's.

use crate::support::{AROUND_LAUNCHER, Lab, Report, counting_tool, installed};

/// Runs `program` bare and recorded. After each, `results` prints what must not differ.
fn check(lab: &Lab, program: &str, results: &str) -> Report {
    lab.run(&format!("$MPIRUN -n 2 {program} >output"));
    let expected = lab.run(results).stdout;
    let report =
        counting_tool::record_and_compare(lab, &format!("{AROUND_LAUNCHER} {program} >output"));
    assert_eq!(lab.run(results).stdout, expected);
    assert_eq!(report["processes"], 2);
    report
}

#[test]
fn lammps() {
    let lab = Lab::new();
    let input = installed("/usr/share/lammps/examples/melt/in.melt");
    let program = format!("lmp -log none -in {}", input.display());
    let report = check(&lab, &program, "grep -A6 '^ *Step ' output");
    assert!(report.inclusive_s("LAMMPS_NS::PairLJCut::compute(int, int)") > 0.0);
    assert!(
        !report.entries_ending("LAMMPS_NS::CommBrick::forward_comm(int) > MPI_Send").is_empty()
    );
}

#[test]
fn hpcc() {
    let lab = Lab::new();
    let example = installed("/usr/share/doc/hpcc/examples/_hpccinf.txt");
    lab.run(&format!("sed '/ Ns$/s/^1000/400/; / Ps$/s/^2/1/' {} >hpccinf.txt", example.display()));
    // Its other residuals come from data seeded by the time. It appends to its output.
    let results = "grep -E '^(Success|HPL_[RXB]normI|MPIRandomAccess_Errors)=' hpccoutf.txt &&
                   rm hpccoutf.txt";
    assert!(check(&lab, "hpcc", results).calls("MPI_Testany") > 1000);
}

#[test]
fn quantum_espresso() {
    let lab = Lab::new();
    installed("/usr/share/espresso/pseudo/Si.pz-vbc.UPF");
    lab.run("sed 's/ecutwfc=50/ecutwfc=16/; s/^6 6 6/2 2 2/' $WORKLOADS/si8.in >si8.in");
    let report = check(&lab, "pw.x -in si8.in", "grep '^! *total energy' output");
    assert!(report.calls("MPI_Allreduce") > 100);
}
