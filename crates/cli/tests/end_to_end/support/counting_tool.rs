//! An independent count of calls and bytes, taken in the same run by `counting_tool.c`.

use super::{Lab, Report, tally};

#[track_caller]
pub fn record_and_compare(lab: &Lab, line: &str) -> Report {
    lab.run("$MPICC -O2 -shared -fPIC $PROGRAMS/counting_tool.c -o counting_tool.so");
    let report = lab.record(&format!("LD_PRELOAD=$PWD/counting_tool.so {line}"));
    compare(lab, &report);
    report
}

#[track_caller]
pub fn compare(lab: &Lab, report: &Report) {
    let text = lab.run("cat counted.*").stdout;
    let lines = text.lines().map(|line| line.split_once(' ').unwrap());
    let mut counted = tally(lines.map(|(name, count)| (name, count.parse().unwrap())));
    assert_eq!(report.messages(), ["messages", "bytes"].map(|key| counted.remove(key).unwrap()));
    assert_eq!(report.region("MPI_Allreduce")["bytes"], counted.remove("reduced").unwrap());
    assert_eq!(tally(counted.keys().map(|name| (name.as_str(), report.calls(name)))), counted);
}
