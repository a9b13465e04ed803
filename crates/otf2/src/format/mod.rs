//! The bytes of OTF2, versions 1 to 3.
//!
//! | file | holds | specified in |
//! |---|---|---|
//! | `NAME.otf2` | the anchor: versions and chunk sizes | [`anchor`] |
//! | `NAME.def` | global definitions | [`definitions`] |
//! | `NAME/ID.def` | what one location's own numbers and times stand for; optional | [`local`] |
//! | `NAME/ID.evt` | one location's events | [`events`] |
//!
//! All but the anchor are sequences of records, in [`chunks`].

pub mod anchor;
pub mod chunks;
pub mod codes;
pub mod definitions;
pub mod events;
pub mod fields;
pub mod local;
mod record;
pub mod references;

pub use record::Record;
