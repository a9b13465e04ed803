//! The records that are too rare or too varied for a layout of their own.
//!
//! Any ring can hold a [`Note::Name`]. The others go through one more ring, which all threads of a
//! process share.

use crate::calls::Name;
use serde::{Deserialize, Serialize};

/// For work whose stream is not known, or is one of too many.
pub const UNNUMBERED_STREAM: u32 = u32::MAX;

#[derive(Debug, Serialize, Deserialize)]
pub enum Note<'a> {
    /// Comes before the name's first use.
    Name {
        name: Name,
        text: &'a [u8],
    },
    /// An NVIDIA GPU, by this process's number for it.
    Device {
        number: u32,
        uuid: [u8; 16],
        name: &'a [u8],
    },
    /// Something that is over, and that no thread ran. `launch` is the value of a `LAUNCH` record,
    /// and `fields` are as `parlens_model::gpu::Field` specifies.
    Work {
        name: Name,
        track: Track,
        ticks: (u64, u64),
        launch: Option<u32>,
        fields: &'a [u8],
    },
    /// What a counter read over one launch.
    Counter {
        kernel: Name,
        counter: &'a str,
        value: f64,
    },
    /// Events that a GPU's runtime has dropped.
    Lost(u64),
    Warning(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Track {
    Stream { device: u32, number: u32 },
    Ranges,
}

impl<'a> Note<'a> {
    /// Replaces what `bytes` held.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.clear();
        *bytes = postcard::to_extend(self, std::mem::take(bytes)).unwrap_or_default();
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
