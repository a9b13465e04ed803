//! `dump`: one line for each event, process by process, with each one's threads merged by time.

mod requests;
mod values;

use crate::format::printable;
use parlens_analysis::Selection;
use parlens_model::gpu::Field;
use parlens_model::{
    Block, BlockReader, Callee, Definitions, Event, EventKind, Exit, LocationKind, Nanos, Open,
    Process, Trace,
};
use requests::Requests;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::io::{self, Write};

struct Seconds(Nanos);

impl fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{:09}", self.0.0 / 1_000_000_000, self.0.0 % 1_000_000_000)
    }
}

/// One location's place in its events.
struct Cursor<'a> {
    reader: Box<dyn BlockReader + 'a>,
    block: Block,
    next_event: usize,
}

impl Cursor<'_> {
    /// The time of the next event.
    fn advance(&mut self, out: &mut dyn Write, selection: &Selection) -> io::Result<Option<Nanos>> {
        while self.next_event >= self.block.events.len() {
            let Some(outcome) = self.reader.next(&mut self.block) else {
                self.block = Block::default();
                return Ok(None);
            };
            self.next_event = 0;
            if let Err(reason) = outcome {
                writeln!(out, "# {}: some events are missing here.", printable(&reason))?;
                self.block = Block::default();
            }
            for remark in &self.block.remarks {
                writeln!(out, "# {}", printable(remark))?;
            }
            self.block.clip(&selection.window);
        }
        Ok(Some(self.block.events[self.next_event].time))
    }
}

pub fn write(out: &mut dyn Write, trace: &dyn Trace, selection: &Selection) -> io::Result<()> {
    let definitions = trace.definitions();
    for warning in &definitions.warnings {
        writeln!(out, "# {}", printable(warning))?;
    }
    selection
        .processes(definitions)
        .into_iter()
        .try_for_each(|process| write_process(out, trace, process, selection))
}

fn write_process(
    out: &mut dyn Write,
    trace: &dyn Trace,
    process: &Process,
    selection: &Selection,
) -> io::Result<()> {
    let (rank, definitions) = (process.rank, trace.definitions());
    let (command, host) = (printable(&process.command.join(" ")), printable(&process.host));
    // Other tools' traces have neither.
    let pid = if process.pid == 0 { String::new() } else { format!("pid {} ", process.pid) };
    let library = process.job.as_ref().map(|job| &job.library).filter(|name| !name.is_empty());
    let library = library.map(|name| format!(", {}", printable(name))).unwrap_or_default();
    writeln!(out, "# rank {rank}: {command} ({pid}on {host}{library})")?;
    let (mut cursors, mut queue) = (Vec::new(), BinaryHeap::new());
    for (thread, &location) in process.locations.iter().enumerate() {
        match definitions.locations[location.index()].kind {
            LocationKind::Thread => {}
            LocationKind::Ranges => {
                writeln!(out, "# {rank}.{thread}: ranges that belong to no thread")?
            }
            LocationKind::Stream { device, number } => {
                let name = printable(&definitions.devices[device].name);
                writeln!(out, "# {rank}.{thread}: stream {number} of GPU {device} ({name})")?
            }
        }
        // A block is read only once its time has come, so that threads which have ended cost nothing.
        queue.push(Reverse((definitions.locations[location.index()].span.start, thread)));
        cursors.push(Cursor {
            reader: trace.read_with_notes(location, selection.window.clone()),
            block: Block::default(),
            next_event: 0,
        });
    }
    let mut printer = Printer { definitions, process, requests: Requests::default() };
    while let Some(Reverse((_, thread))) = queue.pop() {
        let cursor = &mut cursors[thread];
        if let Some(&event) = cursor.block.events.get(cursor.next_event) {
            printer.event(out, format_args!("{rank}.{thread}"), event, &mut cursor.block)?;
            cursor.next_event += 1;
        }
        queue.extend(cursor.advance(out, selection)?.map(|time| Reverse((time, thread))));
    }
    if let Some(from) =
        process.locations.iter().filter_map(|&location| Some(trace.totals(location)?.begin)).min()
    {
        writeln!(out, "# rank {rank}: only totals were kept from {} s on", Seconds(from))?;
    }
    Ok(())
}

struct Printer<'a> {
    definitions: &'a Definitions,
    process: &'a Process,
    requests: Requests,
}

impl Printer<'_> {
    /// Keeps `block.open` up to date as it goes.
    fn event(
        &mut self,
        out: &mut dyn Write,
        place: fmt::Arguments,
        event: Event,
        block: &mut Block,
    ) -> io::Result<()> {
        let (time, definitions) = (Seconds(event.time), self.definitions);
        match event.kind {
            EventKind::Enter(open) => {
                block.open.push(open);
                write!(out, "{time} {place} enter ")?;
                self.call(out, open, block)?;
                self.call_source(out, open)?;
            }
            EventKind::Leave { outputs, exit } => {
                let Some(open) = block.open.pop() else { return Ok(()) };
                let site = &definitions.sites[open.site.index()];
                write!(out, "{time} {place} leave {}", printable(definitions.name_of(site)))?;
                match (exit, &site.callee) {
                    (Exit::Abandoned, _) => write!(out, " abandoned=true")?,
                    (Exit::Idle, _) => write!(out, " idle=true")?,
                    (Exit::Returned, Callee::Mpi(function)) => {
                        let (inputs, outputs) =
                            (open.inputs.of(&block.arguments), outputs.of(&block.arguments));
                        values::write_outputs(out, function, inputs, outputs, &mut self.requests)?;
                    }
                    (Exit::Returned, _) => Field::list(outputs.of(&block.arguments))
                        .try_for_each(|(field, value)| write!(out, " {}={value}", field.name()))?,
                }
            }
            EventKind::Sample { stack, weight } => {
                let symbol = definitions.innermost(stack).unwrap_or(&definitions.frames[0][0]);
                write!(
                    out,
                    "{time} {place} sample {} weight={}",
                    printable(&symbol.function),
                    Seconds(weight)
                )?;
                if let Some(source) = &symbol.source {
                    write!(out, " at={}", printable(&format!("{source:#}")))?;
                }
            }
            EventKind::OffCpu(length) => {
                write!(out, "{time} {place} off-cpu - for={}", Seconds(length))?
            }
            EventKind::Folded { first, len } => {
                for fold in block.folds[first as usize..][..len as usize]
                    .iter()
                    .filter(|fold| fold.calls > 0)
                {
                    write!(out, "{} {place} folded ", Seconds(fold.first_entry))?;
                    self.call(out, fold.call, block)?;
                    write!(
                        out,
                        " calls={} inside={} until={}",
                        fold.calls,
                        Seconds(fold.inside),
                        Seconds(fold.last_exit)
                    )?;
                    self.call_source(out, fold.call)?;
                    writeln!(out)?;
                }
                return Ok(());
            }
            EventKind::Note(text) => {
                let text = String::from_utf8_lossy(text.of(&block.arguments));
                write!(out, "{time} {place} record {}", printable(&text))?
            }
            EventKind::Launched { by, at } => {
                let thread = self.process.locations.iter().position(|&location| location == by);
                let by = thread.map(|thread| format!(" by={}.{thread}", self.process.rank));
                write!(
                    out,
                    "{time} {place} launched -{} when={}",
                    by.unwrap_or_default(),
                    Seconds(at)
                )?
            }
            EventKind::Transfer(_) | EventKind::Interaction(_) => return Ok(()),
        }
        writeln!(out)
    }

    fn call(&mut self, out: &mut dyn Write, open: Open, block: &Block) -> io::Result<()> {
        let site = &self.definitions.sites[open.site.index()];
        write!(out, "{}", printable(self.definitions.name_of(site)))?;
        match &site.callee {
            Callee::Mpi(function) => values::write_inputs(
                out,
                function,
                open.inputs.of(&block.arguments),
                &self.requests,
            ),
            _ => Ok(()),
        }
    }

    fn call_source(&self, out: &mut dyn Write, open: Open) -> io::Result<()> {
        let site = &self.definitions.sites[open.site.index()];
        let caller = self
            .definitions
            .innermost(site.stack)
            .filter(|_| !matches!(site.callee, Callee::Function));
        match caller.and_then(|symbol| symbol.source.as_ref()) {
            Some(source) => write!(out, " at={}", printable(&format!("{source:#}"))),
            None => Ok(()),
        }
    }
}
