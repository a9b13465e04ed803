//! Shows profiles and events to people and to scripts.

pub mod dump;
mod finding;
mod format;
mod gpu;
pub mod json;
pub mod text;
