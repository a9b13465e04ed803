//! Finds debug information that is kept outside the binary, and checks that it belongs to it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use crate::elf::Elf;

pub const SYSTEM_ROOT: &str = "/usr/lib/debug";

/// The file that holds what was stripped from `binary`.
pub fn separate<'data>(binary: &Elf<'data>, root: &Path) -> Option<Elf<'data>> {
    let link = binary.object.gnu_debuglink().ok().flatten();
    let mut candidates = Vec::from_iter(binary.build_id().and_then(|id| by_build_id(root, id)));
    if let Some((name, _)) = link {
        for directory in directories_of(&binary.path) {
            let mirrored = root.join(directory.strip_prefix("/").unwrap_or(&directory));
            let places = [directory.clone(), directory.join(".debug"), mirrored];
            candidates.extend(places.map(|place| place.join(OsStr::from_bytes(name))));
        }
    }
    let belongs = |debug: &Elf| match (binary.build_id(), debug.build_id()) {
        (Some(wanted), Some(found)) => wanted == found,
        _ => link.is_some_and(|(_, crc)| crc32fast::hash(debug.bytes) == crc),
    };
    // A link often bears the binary's own name, so the stripped file is itself a candidate.
    let is_another = |debug: &Elf| debug.bytes != binary.bytes;
    candidates
        .iter()
        .filter_map(|path| Elf::open(path, binary.storage).ok())
        .find(|debug| is_another(debug) && belongs(debug))
}

/// The file into which `dwz` moved the DWARF that `debug` shares with other files.
pub fn supplementary<'data>(debug: &Elf<'data>, root: &Path) -> Option<Elf<'data>> {
    let (name, build_id) = debug.object.gnu_debugaltlink().ok()??;
    directories_of(&debug.path)
        .iter()
        .map(|directory| directory.join(OsStr::from_bytes(name)))
        .chain(by_build_id(root, build_id))
        .filter_map(|path| Elf::open(&path, debug.storage).ok())
        .find(|shared| shared.build_id() == Some(build_id))
}

fn by_build_id(root: &Path, build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(root.join(format!(".build-id/{first:02x}/{rest}.debug")))
}

/// The directory of a file with symbolic links followed and, if that is another, as given.
fn directories_of(file: &Path) -> Vec<PathBuf> {
    let mut directories: Vec<PathBuf> = [file.canonicalize(), std::path::absolute(file)]
        .into_iter()
        .filter_map(|path| Some(path.ok()?.parent()?.into()))
        .collect();
    directories.dedup();
    directories
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;
    use crate::elf::Storage;

    #[test]
    fn the_debug_root_is_searched_by_build_id_and_by_directory() {
        let temporary = tempfile::tempdir().unwrap();
        let directory = temporary.path().canonicalize().unwrap();
        let script = "echo 'int main(){}' | gcc -g -xc - -Wl,--build-id=0xab01cdef -o app
            objcopy --only-keep-debug app app.dbg
            objcopy --strip-all --add-gnu-debuglink=app.dbg app
            mv app.dbg aside";
        let status = Command::new("sh").args(["-ec", script]).current_dir(&directory).status();
        assert!(status.unwrap().success());

        let storage = Storage::default();
        let binary = Elf::open(&directory.join("app"), &storage).unwrap();
        let root = directory.join("root");
        assert!(separate(&binary, &root).is_none());
        for place in [
            root.join(directory.strip_prefix("/").unwrap()).join("app.dbg"),
            root.join(".build-id/ab/01cdef.debug"),
        ] {
            fs::create_dir_all(place.parent().unwrap()).unwrap();
            fs::copy(directory.join("aside"), &place).unwrap();
            assert_eq!(separate(&binary, &root).unwrap().path, place);
        }
    }
}
