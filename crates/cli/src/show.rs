//! `report` and `dump`.

use crate::input::Input;
use crate::progress::Bar;
use anyhow::Result;
use clap::Args;
use parlens_model::{Alone, Exchange};
use parlens_report::text::{self, Detail};
use parlens_report::{dump, json};
use std::io::{self, BufWriter, Write};

#[derive(Args)]
pub struct ReportOptions {
    #[command(flatten)]
    input: Input,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
    /// List every function, call, path and pair of ranks, and not only the top ones
    #[arg(long, conflicts_with = "json")]
    all: bool,
}

pub fn report(options: &ReportOptions) -> Result<()> {
    crate::exchange::together(|exchange| report_with(options, exchange))
}

fn report_with(options: &ReportOptions, exchange: &dyn Exchange) -> Result<()> {
    let (experiment, selection) = options.input.open()?;
    let bar = Bar::new(exchange.position() == 0);
    let analysis = parlens_waits::analyse(&*experiment, &selection, exchange, &|pass, done| {
        bar.show(pass, done)
    });
    drop(bar);
    let Some(analysis) = analysis else { return Ok(()) };
    let detail = if options.all { Detail::All } else { Detail::Top };
    print(|out| {
        if options.json { json::write(out, &analysis) } else { text::write(out, &analysis, detail) }
    })
}

#[derive(Args)]
pub struct CloseOptions {
    #[command(flatten)]
    input: Input,
    #[arg(long)]
    report: bool,
}

pub fn close(options: CloseOptions) -> Result<()> {
    options.input.wait_for_other_nodes();
    options.input.tidy_after_killed_collector();
    if options.report {
        report_with(&ReportOptions { input: options.input, json: false, all: false }, &Alone)
    } else {
        Ok(())
    }
}

pub fn dump(input: &Input) -> Result<()> {
    let (experiment, selection) = input.open()?;
    print(|out| dump::write(out, &*experiment, &selection))
}

fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)?;
    Ok(out.flush()?)
}
