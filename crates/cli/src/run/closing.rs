//! What happens after the program: the last write, and the report. An allocation is being paid for
//! all the while, so this gives up after a fixed time. It touches the experiment only through other
//! processes, since one that is stuck in a file system cannot even exit.

use crate::say;
use parlens_channel::socket::Welcome;
use rustix::fd::OwnedFd;
use rustix::net::SendFlags;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Closing {
    collector: Arc<OwnedFd>,
    /// Gives the experiment's folder, if there is one, and hangs up when the collector does.
    news: Receiver<PathBuf>,
}

impl Closing {
    /// Prints the collector's notices as they come.
    pub fn listen(collector: OwnedFd, folder: Option<PathBuf>) -> Self {
        let (collector, (sender, news)) = (Arc::new(collector), channel());
        let connection = collector.clone();
        let _ = folder.map(|folder| sender.send(folder));
        std::thread::spawn(move || {
            while let Ok(message) = super::receive(&connection) {
                if message.starts_with(b"parlens: ") {
                    let _ = io::stderr().write_all(&message);
                } else if let Welcome::Ready { settings, .. } = Welcome::decode(&message) {
                    let _ = sender.send(settings.folder);
                }
            }
        });
        Self { collector, news }
    }

    pub fn finish(self, asked: &Path, wants_report: bool) {
        let deadline = Instant::now() + PATIENCE;
        if rustix::net::send(&self.collector, b".", SendFlags::NOSIGNAL).is_err() {
            say(format_args!(
                "the collector was killed, so the recording ends before the program did"
            ));
        }
        let next =
            || self.news.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        let asked = std::path::absolute(asked).unwrap_or_default();
        let folder = std::iter::from_fn(next).last().unwrap_or_else(|| asked.clone());
        let shown = as_typed(&folder);
        match closing_command(&folder, wants_report, deadline) {
            Err(error) => say(format_args!("{error}; finish with: parlens report {shown}")),
            Ok(report) if wants_report => {
                let more = format!("\nMore: parlens report --all {shown}\n");
                let _ = io::stderr().write_all(&[b"\n", &report[..], more.as_bytes()].concat());
            }
            Ok(_) if folder == asked => {}
            Ok(_) => say(format_args!(
                "the folder held an earlier experiment, so this one is in {shown}"
            )),
        }
    }
}

fn as_typed(folder: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let short = folder.strip_prefix(here).ok().filter(|short| !short.as_os_str().is_empty());
    let short = short.unwrap_or(folder).to_string_lossy();
    shlex::try_quote(&short).map_or_else(|_| short.to_string(), Into::into)
}

/// Returns what it printed.
fn closing_command(folder: &Path, wants_report: bool, deadline: Instant) -> io::Result<Vec<u8>> {
    let mut command = Command::new("/proc/self/exe");
    command.arg("close").args(wants_report.then_some("--report")).arg("--").arg(folder);
    let child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (pid, (sender, receiver)) = (rustix::process::Pid::from_child(&child), channel());
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    else {
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        return Err(io::Error::other(format!("gave up after {} s", PATIENCE.as_secs())));
    };
    output.map(|output| [output.stdout, output.stderr].concat())
}
