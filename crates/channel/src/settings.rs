//! What `parlens run` tells the processes that it records, through one environment variable.

use crate::socket::{Hello, greet};
use rustix::fd::{BorrowedFd, OwnedFd};
use rustix::io::Errno;
use std::ffi::OsString;
use std::fmt::Write;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// The same for all ranks of one launch, and for no other launch.
    pub launch: u64,
    pub every_call: bool,
    /// Stamp events with `CLOCK_MONOTONIC` even where the cycle counter seems usable.
    pub monotonic_clock: bool,
    /// Samples per second of CPU time; zero turns sampling off, and `None` leaves it to the recorder.
    pub sample_rate: Option<u32>,
    /// Bytes for the whole experiment. Zero keeps totals only; `None` is the default for each node.
    pub max_size: Option<u64>,
    /// The names of those to read over each GPU kernel.
    pub counters: Vec<String>,
    /// The experiment's folder, or the one to try first if no process has claimed one yet.
    pub folder: PathBuf,
    /// A `parlens` that a node can start as its collector.
    pub program: PathBuf,
}

impl Settings {
    pub const VARIABLE: &str = "PARLENS_SETTINGS";

    /// One word of letters, digits and commas, which every launcher and shell passes on unchanged.
    pub fn encode(&self) -> String {
        let max_size = self.max_size.map(|bytes| bytes.to_string()).unwrap_or_default();
        let (launch, rate) =
            (self.launch, self.sample_rate.map(|rate| rate.to_string()).unwrap_or_default());
        let (folder, program) = (to_hex(&self.folder), to_hex(&self.program));
        let (every_call, monotonic) = (self.every_call, self.monotonic_clock);
        let counters = to_hex(self.counters.join(",").as_ref());
        format!("{launch},{every_call},{monotonic},{rate},{max_size},{counters},{folder},{program}")
    }

    pub fn decode(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        Some(Self {
            launch: fields.next()?.parse().ok()?,
            every_call: fields.next()?.parse().ok()?,
            monotonic_clock: fields.next()?.parse().ok()?,
            sample_rate: fields.next()?.parse().ok(),
            max_size: fields.next()?.parse().ok(),
            counters: from_hex(fields.next()?)?
                .to_str()?
                .split_terminator(',')
                .map(str::to_owned)
                .collect(),
            folder: from_hex(fields.next()?)?,
            program: from_hex(fields.next()?)?,
        })
    }

    /// Greets this node's collector, starting it if there is none.
    pub fn greet_collector(&self, hello: Hello, memory: Option<BorrowedFd>) -> io::Result<OwnedFd> {
        match greet(self.launch, hello, memory) {
            Err(Errno::CONNREFUSED) => {}
            result => return Ok(result?),
        }
        // The command returns once the socket is bound, by itself or by a rival.
        let mut collector = Command::new(&self.program);
        collector.arg("collect").env(Self::VARIABLE, self.encode()).env_remove("LD_PRELOAD");
        collector.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // The wait fails where SIGCHLD is ignored, but only once the command has ended.
        let _ = collector.spawn()?.wait();
        Ok(greet(self.launch, hello, memory)?)
    }
}

fn to_hex(path: &Path) -> String {
    path.as_os_str().as_bytes().iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn from_hex(text: &str) -> Option<PathBuf> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    let bytes = (0..text.len()).step_by(2).map(byte).collect::<Option<_>>()?;
    Some(OsString::from_vec(bytes).into())
}
