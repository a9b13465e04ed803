//! Finds an archive's files.

use crate::OpenError;
use crate::file::{PIECE_BYTES, RecordFile, regular_len};
use crate::format::anchor::Anchor;
use crate::format::chunks::CHUNK_BYTES;
use crate::format::references::LocationRef;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Enough of an anchor, whose properties are not needed.
const ANCHOR_BYTES: u64 = 64 << 10;

pub struct Layout {
    pub anchor: Anchor,
    folder: PathBuf,
    /// Of the global definitions without `.def`, and of the locations' folder.
    name: String,
}

fn head(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    regular_len(path)?;
    let mut head = Vec::new();
    File::open(path)?.take(bytes).read_to_end(&mut head)?;
    Ok(head)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

/// The anchor that `path` is, or those that it holds, or the one whose locations it holds.
pub fn anchors(path: &Path) -> Vec<PathBuf> {
    let is_anchor = |path: &PathBuf| head(path, 16).is_ok_and(|head| Anchor::is_one(&head));
    let mut found = if path.is_dir() { entries(path) } else { vec![path.into()] };
    if found.iter().any(|path| has_extension(path, "evt")) && path.is_dir() {
        let mut beside = path.components().as_path().as_os_str().to_owned();
        beside.push(".otf2");
        found = vec![beside.into()];
    }
    found.retain(is_anchor);
    found
}

impl Layout {
    pub fn find(path: &Path) -> Result<Self, OpenError> {
        let path = match &anchors(path)[..] {
            [] => return Err(OpenError::NotAnArchive(path.into())),
            [anchor] => anchor.clone(),
            [first, ..] => return Err(OpenError::Several(path.into(), first.clone())),
        };
        let bytes = head(&path, ANCHOR_BYTES).unwrap_or_default();
        let has_sizes = |anchor: &Anchor| {
            let sizes = [anchor.event_chunk_bytes, anchor.definition_chunk_bytes];
            sizes.iter().all(|size| CHUNK_BYTES.contains(size))
        };
        let Some(anchor) = Anchor::read(&bytes).filter(has_sizes) else {
            return Err(OpenError::DamagedAnchor(path));
        };
        if anchor.trace_format > Anchor::TRACE_FORMAT {
            return Err(OpenError::Unsupported(path, "is of a later version of OTF2"));
        } else if anchor.substrate == Anchor::SION {
            return Err(OpenError::Unsupported(path, "is stored with SIONlib"));
        } else if anchor.compression != Anchor::UNCOMPRESSED {
            return Err(OpenError::Unsupported(path, "is compressed"));
        }
        let path = if path.with_extension("def").exists() {
            path
        } else {
            path.canonicalize().unwrap_or(path)
        };
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Ok(Self { name: name_beside(&path, &folder), folder, anchor })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn global_definitions(&self) -> (String, RecordFile) {
        self.file(format!("{}.def", self.name), self.anchor.definition_chunk_bytes, PIECE_BYTES)
    }

    pub fn local_definitions(&self, location: LocationRef) -> (String, RecordFile) {
        let name = format!("{}/{}.def", self.name, location.0);
        self.file(name, self.anchor.definition_chunk_bytes, PIECE_BYTES)
    }

    pub fn events(&self, location: LocationRef, piece_bytes: u64) -> (String, RecordFile) {
        let name = format!("{}/{}.evt", self.name, location.0);
        self.file(name, self.anchor.event_chunk_bytes, piece_bytes)
    }

    /// The locations that have a file of events.
    pub fn listed_locations(&self) -> Vec<LocationRef> {
        let files = entries(&self.folder.join(&self.name));
        let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse().ok().map(LocationRef);
        let mut locations: Vec<_> =
            files.iter().filter(|path| has_extension(path, "evt")).filter_map(number).collect();
        locations.sort();
        locations
    }

    fn file(&self, name: String, chunk_bytes: u64, piece_bytes: u64) -> (String, RecordFile) {
        let file = RecordFile::new(self.folder.join(&name), chunk_bytes, piece_bytes);
        (name, file)
    }
}

/// The anchor's own name, or if it was renamed, that of the only definitions beside it.
fn name_beside(anchor: &Path, folder: &Path) -> String {
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut definitions = entries(&Path::new(".").join(folder));
    definitions.retain(|path| has_extension(path, "def") && path.with_extension("").is_dir());
    match &definitions[..] {
        [only] if !anchor.with_extension("def").exists() => stem(only),
        _ => stem(anchor),
    }
}
