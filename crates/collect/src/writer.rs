//! The one thread that writes the experiment. However long it is held up, nothing waits for it.

use crate::budget::{self, Reason};
use crate::node::{LARGE_WRITE_BYTES, Node, Topic};
use parlens_channel::clock::nanoseconds;
use parlens_store::definition::Definition;
use parlens_store::folder::{self, NODES};
use parlens_store::log::Log;
use parlens_store::record::{self, Header, kind};
use parlens_store::totals::{Totals, TotalsFile};
use rustix::time::ClockId;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long after a tick the workers have handed in their chunks.
const AFTER_TICK: Duration = Duration::from_millis(50);

struct Files {
    folder: PathBuf,
    name: String,
    log: Log,
    totals: TotalsFile,
    is_marked_running: bool,
    /// Something has been written since the experiment was last closed.
    is_changed: bool,
}

struct Batch {
    chunks: Vec<Vec<u8>>,
    totals: Totals,
    totals_only: bool,
    is_idle: bool,
    ticket: u64,
}

pub fn run(node: &Node) {
    node.state.lock().writing_since = Some(Instant::now());
    let mut files = Files::create(node).map_err(|error| cannot_write(node, &error));
    let _ =
        node.folder.set(files.as_ref().map(|files| files.folder.clone()).map_err(String::clone));
    node.update(|state| state.writing_since = None);
    if let Err(reason) = &files {
        node.notify(Topic::Storage, &format!("{reason}; the program runs unrecorded"));
        node.keep_totals_only(Reason::Failed);
    }
    node.define(Definition::Clock(node.clock().reading()));
    node.define(Definition::Node { host: host_name(), clock_read_ns: node.clock().read_ns });

    loop {
        let batch = next_batch(node);
        let (ticket, is_idle) = (batch.ticket, batch.is_idle);
        let written = files.as_mut().map(|files| files.write(node, batch));
        node.state.lock().writing_since = None;
        match written {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                node.notify(
                    Topic::Storage,
                    &format!(
                        "{}; the program goes on, and what was written stays readable",
                        cannot_write(node, &error)
                    ),
                );
                node.keep_totals_only(Reason::Failed);
            }
            Err(_) => drop(node.catalog.lock().take_unwritten()),
        }
        if is_idle && let Ok(files) = &mut files {
            files.leave();
        }
        node.update(|state| state.writes_done = ticket);
    }
}

fn cannot_write(node: &Node, error: &io::Error) -> String {
    format!("cannot write to {}: {error}", node.settings.folder.display())
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

fn next_batch(node: &Node) -> Batch {
    let deadline = node.next_tick() + AFTER_TICK;
    let mut state = node.state.lock();
    node.changed.wait_while_until(
        &mut state,
        |state| {
            state.writes_requested == state.writes_done && state.waiting_bytes < LARGE_WRITE_BYTES
        },
        deadline,
    );
    (state.waiting_bytes, state.writing_since) = (0, Some(Instant::now()));
    Batch {
        chunks: std::mem::take(&mut state.chunks),
        totals: std::mem::take(&mut state.totals),
        totals_only: state.totals_only.is_some(),
        // Between starting and the first greeting, nobody is active either.
        is_idle: state.active == 0 && state.writes_requested > 0,
        ticket: state.writes_requested,
    }
}

impl Files {
    fn create(node: &Node) -> io::Result<Self> {
        let folder = folder::claim(&node.settings.folder, node.settings.launch)?;
        node.state.lock().space = budget::free_space(&folder);
        let host = host_name()
            .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
        // Containers may share a host name and even a process id, but hardly a nanosecond as well.
        let unique = nanoseconds(ClockId::Realtime) as u32 ^ std::process::id().rotate_left(16);
        let name = format!("{host}-{unique:08x}");
        let path = |extension| folder.join(NODES).join(format!("{name}.{extension}"));
        let (log, totals) = (Log::new(path("events")), TotalsFile::new(path("totals")));
        folder::mark_running(&folder, &name)?;
        Ok(Self { folder, name, log, totals, is_marked_running: true, is_changed: true })
    }

    fn write(&mut self, node: &Node, mut batch: Batch) -> io::Result<()> {
        // Taken after the chunks, so that all they refer to is written before them.
        let mut definitions = node.catalog.lock().take_unwritten();
        let is_empty =
            definitions.is_empty() && batch.chunks.is_empty() && batch.totals.by_thread.is_empty();
        if batch.is_idle && is_empty {
            return self.log.finish();
        }
        self.is_changed = true;
        let reading = node.clock().reading();
        if batch.totals_only {
            batch.totals.clock = Some(reading);
        } else {
            definitions.push(Definition::Clock(reading));
        }
        if batch.is_idle {
            definitions.push(Definition::Cost { nanoseconds: node.state.lock().workers_cpu_ns });
        }
        if !definitions.is_empty() {
            let record = record::pack(Header::of(kind::DEFINITIONS), &definitions);
            node.state.lock().stored_bytes += record.len() as u64;
            self.log.append(&record);
        }
        batch.chunks.iter().for_each(|chunk| self.log.append(chunk));

        let totals = if batch.totals_only { self.totals.add(&batch.totals) } else { Ok(()) };
        if batch.is_idle {
            self.log.finish()?
        } else {
            self.log.flush()?
        }
        let space = budget::free_space(&self.folder).map(|free| free + self.log.size() as u64);
        node.state.lock().space = space;
        if !batch.is_idle && !self.is_marked_running {
            folder::mark_running(&self.folder, &self.name)?;
            self.is_marked_running = true;
        }
        totals
    }

    /// The last node to leave closes the experiment. Should that fail, `report` does it again.
    fn leave(&mut self) {
        if std::mem::take(&mut self.is_changed) {
            self.is_marked_running = false;
            if folder::mark_finished(&self.folder, &self.name) {
                let _ = folder::close(&self.folder);
            }
        }
    }
}
