//! The names of addresses, stored once for each binary.
//!
//! A file in `symbols/` is named after the build id, or after the path's CRC-32 if there is none.
//! It is one record: a map from address to its function and those inlined there.

use crate::folder::{SYMBOLS, replace};
use crate::record::{self, Header, kind};
use parlens_model::Symbol;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug, Clone)]
pub struct Module {
    pub path: Vec<u8>,
    pub build_id: Vec<u8>,
}

pub struct Names {
    /// For each address that was asked for.
    pub symbols: Vec<Vec<Symbol>>,
    pub warning: Option<String>,
    pub is_damaged: bool,
}

impl Module {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    pub fn key(&self) -> String {
        if self.build_id.is_empty() {
            return format!("path-{:08x}", crc32fast::hash(&self.path));
        }
        self.build_id
            .iter()
            .take(64)
            .flat_map(|byte| [byte >> 4, byte & 15])
            .filter_map(|digit| char::from_digit(digit.into(), 16))
            .collect()
    }

    /// Looks in the binary only for what is not stored yet, and stores that if it can.
    pub fn names(&self, folder: &Path, addresses: &[u64]) -> Names {
        let file = folder.join(SYMBOLS).join(self.key());
        let stored = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Some(BTreeMap::new()),
            bytes => {
                bytes.ok().and_then(|bytes| record::unpack::<BTreeMap<u64, Vec<Symbol>>>(&bytes, 0))
            }
        };
        let is_damaged = stored.is_none();
        let mut warning = is_damaged.then(|| format!("{SYMBOLS}/{} is damaged.", self.key()));
        let mut known = stored.unwrap_or_default();
        let missing: Vec<u64> =
            addresses.iter().copied().filter(|address| !known.contains_key(address)).collect();
        if !missing.is_empty() {
            match parlens_symbols::resolve(self.path(), &self.build_id, &missing) {
                Ok(found) => {
                    known.extend(missing.into_iter().zip(found));
                    // An experiment that is read-only, or damaged, is left as it is.
                    if !is_damaged && fs::create_dir_all(folder.join(SYMBOLS)).is_ok() {
                        let _ = replace(&file, &record::pack(Header::of(kind::SYMBOLS), &known));
                    }
                }
                Err(error) => {
                    let before = warning.map(|warning| warning + " ").unwrap_or_default();
                    warning = Some(format!("{before}Some code is shown by its offset: {error}."));
                }
            }
        }
        let by_offset = |address| {
            vec![Symbol {
                function: parlens_symbols::library_and_offset(self.path(), address),
                source: None,
            }]
        };
        let name = |address: &u64| {
            known
                .remove(address)
                .filter(|symbols| !symbols.is_empty())
                .unwrap_or_else(|| by_offset(*address))
        };
        Names { symbols: addresses.iter().map(name).collect(), warning, is_damaged }
    }
}
