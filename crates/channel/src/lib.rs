//! The contract between the recorder, inside a measured process, and its node's collector.
//!
//! Each process shares one [`page::ProcessPage`] with the collector, and each thread one
//! [`ring::Ring`]. Both are anonymous memory, handed over once through a [`socket`]. So they outlive
//! a killed process for as long as the collector needs them, and leave nothing behind.
//! The two sides always come from the same build: nothing here is a stable format.

pub mod calls;
pub mod clock;
pub mod launch;
pub mod notes;
pub mod page;
pub mod ring;
pub mod sampling;
mod settings;
pub mod shared;
pub mod socket;

pub use settings::Settings;

/// A 64-bit hash that is the same in every process and release (FNV-1a, with a final mix).
pub fn stable_hash(bytes: impl IntoIterator<Item = u8>) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, step);
    hash ^ hash >> 32
}
