//! Finds the CUPTI that belongs with the program's CUDA.
//!
//! The program may load CUPTI itself later on, and would then get the one that we chose. So one that
//! came with the program's own libraries is preferred to the system's.

use crate::core::next::{self, Library};
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const NAMES: [&str; 3] = ["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8"];
/// From a CUDA library's folder: in a toolkit or conda, in older toolkits, and in Python's packages.
const NEIGHBOURS: [&str; 4] =
    [".", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64", "../../cuda_cupti/lib"];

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
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(std::env::var_os);
    let toolkits =
        toolkits.chain(["/usr/local/cuda".into()]).map(|root| Path::new(&root).join("lib64"));
    let within = |folder: PathBuf| {
        NEIGHBOURS.map(|near| NAMES.map(|name| folder.join(near).join(name))).into_iter().flatten()
    };
    let mut candidates = named("libcupti")
        .cloned()
        .chain(own.flat_map(within))
        .chain(NAMES.map(PathBuf::from))
        .chain(toolkits.flat_map(within));
    let found = candidates
        .find_map(|path| Library::open(&CString::new(path.into_os_string().into_vec()).ok()?));
    next::clear_error();
    found
}
