//! What one location's own numbers and times stand for.

use crate::file::{Bodies, Pause, RecordFile};
use crate::format::Record;
use crate::format::fields::Cursor;
use crate::format::local::{ClockOffset, MappingTable};
use crate::format::references::Kind;
use crate::table::Table;

#[derive(Default)]
pub struct Local {
    tables: [Table<u64>; Kind::ALL.len()],
    pub offsets: Vec<ClockOffset>,
}

impl Local {
    pub fn read(file: RecordFile) -> (Self, Pause) {
        let mut local = Self::default();
        let pause = file.visit_all(&mut Bodies(|id, body: Cursor| local.define(id, body)));
        (local, pause)
    }

    fn define(&mut self, id: u8, body: Cursor) -> Option<()> {
        match id {
            MappingTable::ID => {
                let MappingTable { kind, pairs } = Record::read(body)?;
                if let Some(table) = self.tables.get_mut(usize::from(kind)) {
                    *table = pairs.0.into_iter().collect();
                }
            }
            ClockOffset::ID => self.offsets.push(Record::read(body)?),
            _ => {}
        }
        Some(())
    }

    /// A number that no table has is global already.
    #[inline(always)]
    pub fn global(&self, kind: Kind, number: impl Into<u64>) -> u64 {
        let number = number.into();
        self.tables[kind as usize].get(number).copied().unwrap_or(number)
    }
}
