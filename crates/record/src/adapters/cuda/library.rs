//! Finds the CUPTI that belongs with the program's CUDA.
//!
//! The program may load CUPTI itself later on, and would then get the one that we chose. So one that
//! came with the program's own libraries is preferred to the system's.

use crate::core::next::{self, Library};
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const NAMES: [&str; 3] = ["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8"];
/// From a CUDA library's folder: in a toolkit or conda, in older toolkits, and in Python's packages.
const NEIGHBOURS: [&str; 4] =
    [".", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64", "../../cuda_cupti/lib"];
/// From Python's folder of packages, with conda's libraries last.
const IN_PACKAGES: [&str; 4] = ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib", "torch/lib", "../.."];

pub fn find() -> Option<Library> {
    let loaded: Vec<PathBuf> = next::loaded_libraries()
        .iter()
        .map(|path| OsStr::from_bytes(path.as_bytes()).into())
        .collect();
    let named = |prefix: &'static str| {
        let name = |path: &Path| path.file_name().unwrap_or_default().as_bytes().to_owned();
        loaded.iter().filter(move |path| name(path).starts_with(prefix.as_bytes()))
    };
    let own = ["libcudart", "libnvrtc", "libcublas"].into_iter().flat_map(named);
    let own = own.filter_map(|path| Some(path.parent()?.to_owned()));
    // Python may start CUDA first, and import a package that needs its own CUPTI afterwards.
    let is_packages =
        |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    let packages: BTreeSet<_> =
        loaded.iter().filter_map(|path| path.ancestors().find(is_packages)).collect();
    let packaged =
        packages.into_iter().flat_map(|folder| IN_PACKAGES.map(|near| folder.join(near)));
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(std::env::var_os);
    let toolkits =
        toolkits.chain(["/usr/local/cuda".into()]).map(|root| Path::new(&root).join("lib64"));
    let within = |folder: PathBuf| {
        NEIGHBOURS.map(|near| NAMES.map(|name| folder.join(near).join(name))).into_iter().flatten()
    };
    let mut candidates = named("libcupti")
        .cloned()
        .chain(packaged.chain(own).flat_map(within))
        .chain(NAMES.map(PathBuf::from))
        .chain(toolkits.flat_map(within));
    let found = candidates
        .find_map(|path| Library::open(&CString::new(path.into_os_string().into_vec()).ok()?));
    next::clear_error();
    found
}

/// `name` in a CUPTI that the program has loaded besides the one that has it at `ours`.
pub fn other_than(ours: usize, name: &CStr) -> Option<usize> {
    let mut libraries = next::loaded_libraries().into_iter();
    let found = libraries
        .find_map(|path| Library::loaded(&path)?.find(name).filter(|&address| address != ours));
    next::clear_error();
    found
}
