//! Remembers what the arguments of recent calls were decoded as.

use parlens_model::SiteId;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

/// When it holds this much it starts afresh.
const MOST_BYTES: usize = 1 << 20;

struct Known<T> {
    site: SiteId,
    bytes: Box<[u8]>,
    value: T,
}

pub struct Memo<T> {
    by_hash: FxHashMap<u64, Known<T>>,
    bytes: usize,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { by_hash: FxHashMap::default(), bytes: 0 }
    }
}

impl<T> Memo<T> {
    #[inline(always)]
    pub fn get(&mut self, site: SiteId, bytes: &[u8], decode: impl FnOnce() -> T) -> &T {
        if self.bytes > MOST_BYTES {
            self.by_hash.clear();
            self.bytes = 0;
        }
        let known = match self.by_hash.entry(FxBuildHasher.hash_one((site, bytes))) {
            Entry::Occupied(known) if (known.get().site, &*known.get().bytes) == (site, bytes) => {
                known
            }
            entry => {
                self.bytes += size_of::<Known<T>>() + bytes.len();
                entry.insert_entry(Known { site, bytes: bytes.into(), value: decode() })
            }
        };
        &known.into_mut().value
    }
}
