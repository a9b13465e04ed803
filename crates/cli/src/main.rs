//! The `parlens` command.

mod demo;
mod doctor;
mod exchange;
mod input;
mod installed_mpi;
mod loaded_mpi;
mod progress;
mod run;
mod show;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use parlens_channel::Settings;
use std::io;
use std::process::ExitCode;

const USAGE_ERROR: u8 = 2;

/// Find out why a parallel program is slow, with one command on the binary you already have.
#[derive(Parser)]
#[command(version, after_help = "Start with: parlens run -- mpirun -n 4 ./app")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Record a program, around its launcher or under it
    Run(run::Options),
    /// Show where a recorded program's time went
    Report(show::ReportOptions),
    /// List every recorded event, with its arguments
    Dump(input::Input),
    /// Show what can be recorded on this machine
    Doctor,
    /// Record a built-in imbalanced program, and report on it
    Demo,
    /// Become this node's collector
    #[command(hide = true)]
    Collect,
    /// Wait for the other nodes of a job that has ended
    #[command(hide = true)]
    Close(show::CloseOptions),
    /// Be the program that `demo` records
    #[command(hide = true)]
    DemoProgram(demo::ProgramOptions),
}

fn main() -> ExitCode {
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(error) => return usage(&error),
    };
    match execute(command) {
        Ok(code) => code,
        // Whoever was reading has seen enough.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            say(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(options) => return run::run(options),
        Command::Demo => return demo::run(),
        Command::Report(options) => show::report(&options)?,
        Command::Dump(input) => show::dump(&input)?,
        Command::Close(options) => show::close(options)?,
        Command::Doctor => doctor::run()?,
        Command::DemoProgram(options) => demo::program(&options)?,
        Command::Collect => {
            let settings =
                std::env::var(Settings::VARIABLE).ok().and_then(|text| Settings::decode(&text));
            parlens_collect::start(
                settings.context("`collect` is started by `parlens run`")?,
                parlens_record::IMAGE,
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Under a launcher every rank prints its own, so a mistake takes one line.
fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let parts = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let line = parts.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    say(format_args!("{} (see --help)", line.trim_start_matches("error: ")));
    ExitCode::from(USAGE_ERROR)
}

/// One line on standard error, in one write, and no failure if nobody is listening.
fn say(message: std::fmt::Arguments) {
    let _ = io::Write::write_all(&mut io::stderr(), format!("parlens: {message}\n").as_bytes());
}
