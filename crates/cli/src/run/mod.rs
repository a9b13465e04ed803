//! `run`. Whatever goes wrong on our side, the program runs.

mod closing;
mod command;
mod hydra;
mod relay;

use crate::say;
use anyhow::{Context, Result, bail};
use clap::Args;
use command::Program;
use parlens_channel::socket::{Hello, Welcome};
use parlens_channel::{Settings, launch, stable_hash};
use rustix::fd::OwnedFd;
use rustix::io::Errno;
use rustix::net::RecvFlags;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// How long the program's start may be held up by the experiment's file system.
const START_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Options {
    /// The experiment's folder. If it holds an earlier experiment, DIR-2 is used, and so on
    #[arg(short, long, value_name = "DIR", default_value = "parlens-run")]
    output: PathBuf,
    /// Do not print the report at the end
    #[arg(long)]
    no_report: bool,
    /// Keep each failed poll and clock read, and do not fold runs of them
    #[arg(long)]
    every_call: bool,
    /// Keep exact totals per call path, and no events
    #[arg(long, conflicts_with = "max_size")]
    profile: bool,
    /// Past this size, as in 500M, keep totals in place of events [default: 2 GiB a node]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    max_size: Option<u64>,
    /// Samples per second of CPU time; 0 takes none [default: 499 at first, then up to 250]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(..=10_000))]
    sample_rate: Option<u32>,
    /// NVIDIA counters to read over each kernel, by Nsight Compute's names. Kernels then run one at a time
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    counters: Vec<String>,
    /// The launcher or the program, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Options {
    pub fn plain(output: PathBuf, command: Vec<OsString>) -> Self {
        Self {
            output,
            no_report: false,
            every_call: false,
            profile: false,
            max_size: None,
            sample_rate: None,
            counters: Vec::new(),
            command,
        }
    }

    fn settings(&self, launch: Option<u64>) -> Result<Settings> {
        // Programs of one launch that ask for different folders get different experiments.
        let with_folder = |launch: u64| {
            stable_hash(
                launch
                    .to_le_bytes()
                    .into_iter()
                    .chain(self.output.as_os_str().as_bytes().iter().copied()),
            )
        };
        Ok(Settings {
            launch: launch.map_or_else(|| fastrand::u64(..), with_folder),
            every_call: self.every_call,
            monotonic_clock: std::env::var_os("PARLENS_CLOCK")
                .is_some_and(|clock| clock == "monotonic"),
            sample_rate: self.sample_rate,
            max_size: if self.profile { Some(0) } else { self.max_size.map(|bytes| bytes.max(1)) },
            counters: self
                .counters
                .iter()
                .map(|name| name.trim().to_owned())
                .filter(|name| !name.is_empty())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            folder: std::path::absolute(&self.output).context("cannot find the current folder")?,
            program: std::env::current_exe().context("cannot find parlens itself")?,
        })
    }
}

pub fn run(options: Options) -> Result<ExitCode> {
    Ok(match launch_of_this_rank(&options) {
        Some(launch) => under_launcher(&options, launch),
        None => around_launcher(&options),
    })
}

fn launch_of_this_rank(options: &Options) -> Option<u64> {
    let name = std::path::Path::new(&options.command[0]).file_name().unwrap_or_default();
    let launch = launch::identity().filter(|_| !launch::is_launcher(&name.to_string_lossy()))?;
    Some(hydra::job_name().map_or(launch, |name| stable_hash(name.bytes())))
}

/// Becomes the program, so that the launcher's signals and the exit status need no passing on.
fn under_launcher(options: &Options, launch: u64) -> ExitCode {
    let mut program = Program::new(&options.command);
    // Inside another `parlens run`, this process is being recorded already.
    if std::env::var_os(Settings::VARIABLE).is_none()
        && let Err(error) =
            options.settings(Some(launch)).and_then(|settings| expect(&settings, &mut program))
        && launch::rank().unwrap_or(0) == 0
    {
        say(format_args!("{error:#}; the program runs unrecorded"));
    }
    program.exec()
}

fn around_launcher(options: &Options) -> ExitCode {
    let mut program = Program::new(&options.command);
    if let Some(code) = program.refuse_if_missing() {
        return code;
    }
    let (collector, folder) = match keep(options, &mut program) {
        Ok(kept) => kept,
        Err(error) => {
            say(format_args!("{error:#}; the program runs unrecorded"));
            return program.exec();
        }
    };
    let relay = relay::Relay::prepare();
    let closing = closing::Closing::listen(collector, folder);
    let status = program.spawn().map(|child| relay.wait_for(child));
    closing.finish(&options.output, !options.no_report && status.is_ok());
    status.map_or_else(|code| code, relay::end_like)
}

/// Preloads the recorder from this node's memory.
fn expect(settings: &Settings, program: &mut Program) -> Result<()> {
    let (_, welcome) = greet(settings, Hello::Expect)?;
    let (recorder, settings) = welcome.context("the collector does not answer")?;
    program.preload(&recorder, &settings);
    Ok(())
}

/// Preloads the recorder from where other nodes can see it. Returns the connection to the
/// collector, and the experiment's folder if that is known yet.
fn keep(options: &Options, program: &mut Program) -> Result<(OwnedFd, Option<PathBuf>)> {
    let asked = options.settings(None)?;
    let (collector, welcome) = greet(&asked, Hello::Keep)?;
    let Some((recorder, settings)) = welcome else {
        // The file system is slow. This node can be recorded without it, in the hope that it recovers.
        return expect(&asked, program).map(|()| (collector, None));
    };
    program.preload(&recorder, &settings);
    program.forward_to_other_nodes();
    Ok((collector, Some(settings.folder)))
}

/// Returns the connection to this node's collector and, if they come in time, the recorder's path
/// and the program's settings.
fn greet(settings: &Settings, hello: Hello) -> Result<(OwnedFd, Option<(PathBuf, Settings)>)> {
    let collector = settings.greet_collector(hello, None).context("cannot start the collector")?;
    set_socket_timeout(&collector, Timeout::Recv, Some(START_PATIENCE))?;
    let message = receive(&collector);
    set_socket_timeout(&collector, Timeout::Recv, None)?;
    match message.map(|message| Welcome::decode(&message)) {
        Ok(Welcome::Ready { recorder, settings }) => Ok((collector, Some((recorder, settings)))),
        Ok(Welcome::Refused(reason)) => bail!(reason),
        Err(Errno::AGAIN) => Ok((collector, None)),
        Err(_) => bail!("the collector ended unexpectedly"),
    }
}

fn receive(collector: &OwnedFd) -> rustix::io::Result<Vec<u8>> {
    let mut message = vec![0; 64 * 1024];
    let (len, _) = rustix::io::retry_on_intr(|| {
        rustix::net::recv(collector, &mut message[..], RecvFlags::empty())
    })?;
    message.truncate(len);
    if len == 0 { Err(Errno::PIPE) } else { Ok(message) }
}
