//! What happens after the program: the last write, and the report. An allocation is being paid for
//! all the while, so this gives up after a fixed time. It touches the experiment only through other
//! processes, since one that is stuck in a file system cannot even exit.

use crate::say;
use rustix::fd::OwnedFd;
use rustix::net::{RecvFlags, SendFlags};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Folder {
    path: PathBuf,
    /// As the user would type it.
    shown: String,
    is_as_asked: bool,
}

impl Folder {
    pub fn new(asked: &Path, path: PathBuf) -> Self {
        let is_as_asked = std::path::absolute(asked).is_ok_and(|asked| asked == path);
        let here = std::env::current_dir().unwrap_or_default();
        let short = path
            .strip_prefix(here)
            .ok()
            .filter(|short| !short.as_os_str().is_empty())
            .unwrap_or(&path)
            .to_string_lossy();
        let shown = shlex::try_quote(&short).map_or_else(|_| short.to_string(), Into::into);
        Self { path, shown, is_as_asked }
    }
}

pub struct Closing {
    collector: Arc<OwnedFd>,
    /// Hangs up when the collector does.
    hung_up: Receiver<()>,
}

impl Closing {
    /// Prints the collector's notices as they come.
    pub fn listen(collector: OwnedFd) -> Self {
        let (collector, (sender, hung_up)) = (Arc::new(collector), channel());
        let connection = collector.clone();
        std::thread::spawn(move || {
            let mut notice = [0; 8192];
            while let Ok((len @ 1.., _)) = rustix::io::retry_on_intr(|| {
                rustix::net::recv(&connection, &mut notice, RecvFlags::empty())
            }) {
                let _ = io::stderr().write_all(&notice[..len]);
            }
            drop(sender);
        });
        Self { collector, hung_up }
    }

    pub fn finish(self, folder: &Folder, wants_report: bool) {
        let deadline = Instant::now() + PATIENCE;
        let _ = rustix::net::send(&self.collector, b".", SendFlags::NOSIGNAL);
        let _ = self.hung_up.recv_timeout(PATIENCE);
        let shown = &folder.shown;
        match closing_command(folder, wants_report, deadline) {
            None => say(format_args!(
                "gave up after {} s; finish with: parlens report {shown}",
                PATIENCE.as_secs()
            )),
            Some(report) if wants_report => {
                let _ = io::stderr().write_all(
                    &[
                        b"\n",
                        &report[..],
                        format!("\nMore: parlens report --all {shown}\n").as_bytes(),
                    ]
                    .concat(),
                );
            }
            Some(_) if folder.is_as_asked => {}
            Some(_) => say(format_args!(
                "the folder held an earlier experiment, so this one is in {shown}"
            )),
        }
    }
}

/// What it printed, or `None` if it was not done in time.
fn closing_command(folder: &Folder, wants_report: bool, deadline: Instant) -> Option<Vec<u8>> {
    let mut command = Command::new("/proc/self/exe");
    command.arg("close").args(wants_report.then_some("--report")).arg("--").arg(&folder.path);
    let child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().ok()?;
    let (pid, (sender, receiver)) = (rustix::process::Pid::from_child(&child), channel());
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    else {
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        return None;
    };
    output.ok().map(|output| [output.stdout, output.stderr].concat())
}
