//! How many bytes of events this node may keep.

use std::path::Path;

const DEFAULT_PER_NODE: u64 = 2 << 30;
/// An experiment takes at most one part in this many of the space that it found free.
const FREE_SPACE_PARTS: u64 = 20;
/// What events leave of a budget is for definitions, totals and symbols.
const EVENT_SHARE: f64 = 0.7;
const RESERVED_BYTES: u64 = 32 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Asked,
    Size,
    Space,
    Stalled,
    Failed,
}

impl Reason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Asked => "Events were not kept, as --profile asks.",
            Self::Size => "The experiment reached its size limit (--max-size).",
            Self::Space => "The disk was running low on space.",
            Self::Stalled => "The file system could not keep up.",
            Self::Failed => "The experiment could not be written for a time.",
        }
    }
}

/// The limit, and the reason to give on reaching it. `share` is this node's part of the job's ranks.
pub fn event_limit(max_size: Option<u64>, share: f64, space: Option<u64>) -> (u64, Reason) {
    let shared = |bytes: u64| (bytes as f64 * share) as u64;
    let by_size = (max_size.map_or(DEFAULT_PER_NODE, shared), Reason::Size);
    let by_space = (space.map_or(u64::MAX, |space| shared(allowance(space))), Reason::Space);
    let (bytes, reason) = if by_space.0 < by_size.0 { by_space } else { by_size };
    (((bytes as f64 * EVENT_SHARE) as u64).saturating_sub(shared(RESERVED_BYTES)), reason)
}

pub fn allowance(space: u64) -> u64 {
    space / FREE_SPACE_PARTS
}

/// `None` where the file system does not say.
pub fn free_space(folder: &Path) -> Option<u64> {
    let system = rustix::fs::statvfs(folder).ok().filter(|system| system.f_blocks > 0)?;
    Some(system.f_bavail.saturating_mul(system.f_frsize))
}
