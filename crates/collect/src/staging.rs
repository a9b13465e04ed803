//! Puts the recorder, and a `parlens` to collect with, where a job's processes can load them.

use crate::budget::{allowance, free_space};
use crate::node::Node;
use rustix::fd::AsRawFd;
use rustix::fs::{MemfdFlags, StatVfsMountFlags};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const NOWHERE: &str = "there is nowhere to put the recorder";

pub struct Staged {
    pub recorder: PathBuf,
    pub program: PathBuf,
    folder: Option<PathBuf>,
}

impl Staged {
    /// The experiment's folder is the one place that all nodes are sure to share. If code cannot be
    /// loaded from there, the home folder is the next best, and memory serves this node alone.
    pub fn create(node: &Node, experiment: &Path) -> Option<Self> {
        let name = folder_name(node.settings.launch);

        let on_disk = places(experiment).find_map(|place| Self::on_disk(node, &place, &name));
        on_disk.or_else(|| {
            Some(Self {
                recorder: in_memory(node)?,
                program: node.settings.program.clone(),
                folder: None,
            })
        })
    }

    fn on_disk(node: &Node, place: &Path, name: &str) -> Option<Self> {
        // `LD_PRELOAD` is split at spaces and colons, and launchers quote paths badly.
        let is_plain = |byte: &u8| {
            byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte) || !byte.is_ascii()
        };
        let can_execute =
            !rustix::fs::statvfs(place).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        let room = free_space(place).map_or(u64::MAX, allowance);
        if !place.as_os_str().as_bytes().iter().all(is_plain)
            || !can_execute
            || room < node.recorder.len() as u64
        {
            return None;
        }
        let folder = place.join(name);
        fs::create_dir(&folder).ok()?;
        let mut staged = Self {
            recorder: folder.join("libparlens.so"),
            program: folder.join("parlens"),
            folder: Some(folder),
        };
        if fs::write(&staged.recorder, node.recorder).is_err() {
            staged.remove();
            return None;
        }
        let original = &node.settings.program;
        let fits = || fs::metadata(original).is_ok_and(|file| file.len() < room);
        if fs::hard_link(original, &staged.program).is_err()
            && !(fits() && fs::copy(original, &staged.program).is_ok())
        {
            let _ = fs::remove_file(&staged.program);
            staged.program.clone_from(original);
        }
        Some(staged)
    }

    pub fn remove(&self) {
        if let Some(folder) = &self.folder {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn folder_name(launch: u64) -> String {
    format!(".parlens-{launch:016x}")
}

/// For a launch whose collector did not live to do it.
pub fn remove_staged(experiment: &Path, launch: u64) {
    for place in places(experiment) {
        let _ = fs::remove_dir_all(place.join(folder_name(launch)));
    }
}

fn places(experiment: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::once(experiment.to_owned()).chain(std::env::home_dir())
}

/// A path that works on this node for as long as the collector runs, whatever is mounted `noexec`.
pub fn in_memory(node: &Node) -> Option<PathBuf> {
    let file = node.recorder_file.get_or_init(|| {
        let mut file =
            File::from(rustix::fs::memfd_create(c"libparlens.so", MemfdFlags::CLOEXEC).ok()?);
        file.write_all(node.recorder).ok()?;
        Some(file.into())
    });
    Some(format!("/proc/{}/fd/{}", std::process::id(), file.as_ref()?.as_raw_fd()).into())
}
