//! An experiment's folder: claiming it, and knowing when the last node has finished with it.
//!
//! The nodes of a launch cannot talk to each other, so both rest on steps that every file system
//! makes atomic: creating a file that must not exist, and removing a folder that must be empty.

use serde::{Deserialize, Serialize};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const MANIFEST: &str = "experiment.json";
pub const NODES: &str = "nodes";
pub const SYMBOLS: &str = "symbols";
pub const CLOSED: &str = "closed.json";
const RUNNING: &str = "running";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: String,
    pub version: u16,
    /// In hexadecimal.
    pub launch: String,
}

impl Manifest {
    pub const FORMAT: &str = "parlens experiment";

    pub fn read(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(MANIFEST))?)?)
    }

    pub fn launch(&self) -> Option<u64> {
        u64::from_str_radix(&self.launch, 16).ok()
    }
}

/// The first of `wanted`, `wanted-2`, `wanted-3` and so on that is free or is this launch's already.
pub fn claim(wanted: &Path, launch: u64) -> io::Result<PathBuf> {
    let mut folder = wanted.to_owned();
    for number in 2.. {
        fs::create_dir_all(&folder)?;
        if try_claim(&folder, launch)? {
            break;
        }
        let mut name = wanted.components().as_path().as_os_str().to_owned();
        name.push(format!("-{number}"));
        folder = name.into();
    }
    fs::create_dir_all(folder.join(NODES))?;
    Ok(folder)
}

fn try_claim(folder: &Path, launch: u64) -> io::Result<bool> {
    // Whoever claims it writes the manifest first, so files without one are someone else's.
    let is_occupied =
        [NODES, SYMBOLS, RUNNING, CLOSED].iter().any(|name| folder.join(name).exists());
    if !is_occupied {
        let manifest = Manifest {
            format: Manifest::FORMAT.into(),
            version: crate::VERSION,
            launch: format!("{launch:016x}"),
        };
        match File::create_new(folder.join(MANIFEST)) {
            Ok(mut file) => {
                let written = file.write_all(&serde_json::to_vec_pretty(&manifest)?);
                return written
                    .map(|()| true)
                    .inspect_err(|_| drop(fs::remove_file(folder.join(MANIFEST))));
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    // Another node may have created it a moment ago, and be about to fill it.
    for _ in 0..100 {
        match Manifest::read(folder) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && !is_occupied => {
                std::thread::sleep(Duration::from_millis(20))
            }
            manifest => return Ok(manifest.is_ok_and(|manifest| manifest.launch() == Some(launch))),
        }
    }
    Ok(false)
}

pub fn mark_running(folder: &Path, node: &str) -> io::Result<()> {
    loop {
        match fs::create_dir(folder.join(RUNNING)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        match File::create(folder.join(RUNNING).join(node)) {
            // A node that was finishing took the folder away.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            result => return result.map(drop),
        }
    }
}

/// Returns whether no other node is still running.
pub fn mark_finished(folder: &Path, node: &str) -> bool {
    let _ = fs::remove_file(folder.join(RUNNING).join(node));
    fs::remove_dir(folder.join(RUNNING)).is_ok() || !is_running(folder)
}

pub fn is_running(folder: &Path) -> bool {
    folder.join(RUNNING).exists()
}

/// Lists the nodes' files, so that a missing one is noticed, and stores the names of all addresses,
/// so that the experiment no longer needs the binaries.
pub fn close(folder: &Path) -> io::Result<()> {
    replace(&folder.join(CLOSED), &serde_json::to_vec_pretty(&node_files(folder)?)?)?;
    crate::Experiment::open(folder).map(drop).map_err(io::Error::other)
}

/// In order of name.
pub(crate) fn node_files(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder.join(NODES))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // Copies made on a Mac gain a hidden twin of each file.
        if !name.starts_with('.') && (name.ends_with(".events") || name.ends_with(".totals")) {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// Writes a file so that a reader sees all of the old one or all of the new.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(content)?;
    Ok(file.persist(path).map(drop)?)
}
