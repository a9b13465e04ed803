//! What is particular to GPUs, whoever made them.

use crate::Nanos;
use parlens_varint::{push, take};
use serde::{Deserialize, Serialize};

/// Whether a file of this name is part of a GPU's runtime.
pub fn is_gpu_runtime(file_name: &[u8]) -> bool {
    let prefixes = ["libcuda.so", "libcudart", "libcupti", "libnccl"];
    prefixes.iter().any(|prefix| file_name.starts_with(prefix.as_bytes()))
}

#[derive(Debug, Clone, Default)]
pub struct Device {
    pub host: String,
    pub name: String,
    /// The input does not tell its copies from its kernels.
    pub hides_copies: bool,
    /// In order of time.
    pub readings: Vec<(Nanos, Sensors)>,
}

/// The whole device's state, which other jobs on it affect too. `None` is what it does not tell.
/// Stored in experiments.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sensors {
    pub milliwatts: Option<u32>,
    pub core_mhz: Option<u32>,
    pub memory_mhz: Option<u32>,
    pub celsius: Option<u32>,
    pub used_bytes: Option<u64>,
}

/// What one hardware counter read over some launches of one kernel.
#[derive(Debug, Clone)]
pub struct KernelCounter {
    pub kernel: String,
    pub counter: String,
    pub launches: u64,
    pub sum: f64,
}

macro_rules! fields {
    ($($(#[$doc:meta])* $field:ident $name:literal,)*) => {
        /// The arguments of a [`crate::Named`] site are pairs of LEB128 integers: a field's position
        /// in this list, and its value. Stored in experiments: add fields at the end.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Field {
            $($(#[$doc])* $field,)*
        }

        impl Field {
            const ALL: &[Self] = &[$(Self::$field,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$field => $name,)*
                }
            }
        }
    };
}

fields! {
    /// What it moves or fills.
    Bytes "bytes",
    /// What it allocates.
    Size "size",
    /// The runtime's code, if the call failed.
    Error "error",
    Stream "stream",
    /// A marker in a stream, by its handle.
    Event "event",
    Graph "graph",
    GridX "grid_x",
    GridY "grid_y",
    GridZ "grid_z",
    BlockX "block_x",
    BlockY "block_y",
    BlockZ "block_z",
    /// For each thread.
    Registers "registers",
    /// For each block, static and dynamic together.
    SharedBytes "shared_bytes",
    /// For each thread.
    LocalBytes "local_bytes",
    Communicator "communicator",
    Root "root",
    Peer "peer",
}

impl Field {
    pub fn push(self, value: u64, arguments: &mut Vec<u8>) {
        push(arguments, self as u64);
        push(arguments, value);
    }

    /// Fields of later versions are skipped.
    pub fn list(mut arguments: &[u8]) -> impl Iterator<Item = (Self, u64)> {
        let pairs = std::iter::from_fn(move || take(&mut arguments).zip(take(&mut arguments)));
        pairs.filter_map(|(field, value)| Some((*Self::ALL.get(field as usize)?, value)))
    }

    pub fn find(self, arguments: &[u8]) -> Option<u64> {
        Self::list(arguments).find(|&(field, _)| field == self).map(|(_, value)| value)
    }
}
