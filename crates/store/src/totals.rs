//! A node's `.totals` file: what happened after it stopped keeping events.
//!
//! Each record is a [`Totals`], in nominal nanoseconds, and they add up. A record is appended each
//! second. When the file has grown to a few times their sum, it is replaced by that sum.

use crate::definition::ClockReading;
use crate::folder::replace;
use crate::record::{self, Header, kind};
use parlens_model::Tally;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;

const GROWTH: usize = 3;
const ALWAYS_ALLOWED_BYTES: usize = 16 * 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    pub by_thread: BTreeMap<u32, Tally>,
    /// Kept here from now on, so that the events file stops growing.
    pub clock: Option<ClockReading>,
}

impl Totals {
    pub fn add_thread(&mut self, thread: u32, tally: &Tally) {
        self.by_thread.entry(thread).or_default().merge(tally, &());
    }

    pub fn add(&mut self, other: &Self) {
        for (&thread, tally) in &other.by_thread {
            self.add_thread(thread, tally);
        }
        self.clock = other.clock.or(self.clock);
    }
}

pub struct TotalsFile {
    path: PathBuf,
    sum: Totals,
    /// Bytes that may still be appended. None may after a failure, which can leave half a record.
    room: usize,
}

impl TotalsFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, sum: Totals::default(), room: 0 }
    }

    /// After an error, the next call writes these totals too.
    pub fn add(&mut self, totals: &Totals) -> io::Result<()> {
        self.sum.add(totals);
        let record = record::pack(Header::of(kind::TOTALS), totals);
        if let Some(room) = std::mem::take(&mut self.room).checked_sub(record.len()) {
            OpenOptions::new().append(true).open(&self.path)?.write_all(&record)?;
            self.room = room;
        } else {
            let record = record::pack(Header::of(kind::TOTALS), &self.sum);
            replace(&self.path, &record)?;
            self.room = (record.len() * (GROWTH - 1)).max(ALWAYS_ALLOWED_BYTES);
        }
        Ok(())
    }
}
