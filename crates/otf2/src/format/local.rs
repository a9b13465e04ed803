//! The records that only a location's own definitions have. These files may also repeat global
//! definitions, which readers ignore.

use super::fields::{Cursor, Field, Full};
use super::record::records;
use super::references::Names;

records! {
    /// `kind` is the code of a [`super::references::Kind`].
    5 MappingTable { kind: u8, pairs: Pairs }
    /// At `time` on the location's clock, the global clock was `offset` ticks ahead.
    6 ClockOffset { time: Full, offset: i64, deviation: f64 }
}

/// Local numbers with their global ones: how many; 0 and the global ones from local 0 on, or 1 and
/// each pair.
#[derive(Debug, Clone, PartialEq)]
pub struct Pairs(pub Vec<(u64, u64)>);

impl Field for Pairs {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let count = cursor.read()?;
        Some(Self(match cursor.read::<u8>()? {
            0 => (0..).zip(cursor.list(count)?).collect(),
            _ => cursor.list(count)?,
        }))
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.0.len() as u64, 1u8).write(out);
        self.0.iter().for_each(|pair| pair.write(out));
    }

    fn show(&self, names: &dyn Names, out: &mut String) {
        self.0.iter().copied().collect::<super::fields::List<u64, _>>().show(names, out);
    }
}
