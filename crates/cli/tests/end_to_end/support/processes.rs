//! Finds the processes that a test started, however far they have moved from it.

use rustix::process::{Pid, Signal, kill_process};
use std::fs;

pub struct Process(Pid);

impl Process {
    /// The live processes that have `NAME=value` in their environment.
    pub fn with_variable(assignment: &str) -> Vec<Self> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let processes = pids.filter_map(Pid::from_raw).map(Self);
        processes.filter(|it| it.words("environ").iter().any(|word| word == assignment)).collect()
    }

    pub fn name(&self) -> String {
        self.words("comm").concat().trim_end().to_owned()
    }

    pub fn is_collector(&self) -> bool {
        self.name() == "parlens" && self.words("cmdline").get(1).is_some_and(|it| it == "collect")
    }

    /// It is no error if the process has ended meanwhile.
    pub fn signal(&self, signal: Signal) {
        let _ = kill_process(self.0, signal);
    }

    fn words(&self, file: &str) -> Vec<String> {
        let bytes = fs::read(format!("/proc/{}/{file}", self.0.as_raw_nonzero()));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).split('\0').map(str::to_owned).collect()
    }
}
