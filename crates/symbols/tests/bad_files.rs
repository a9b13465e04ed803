//! Files that are missing, replaced or damaged.

mod support;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, panic};

use parlens_symbols::resolve;
use support::Build;

#[test]
fn each_refusal_names_the_file() {
    let build = Build::new("mkfifo fifo; mkdir folder; touch empty");
    for (file, expected) in [
        ("missing", "cannot read PATH: No such file or directory (os error 2)"),
        ("fifo", "cannot read PATH: not a regular file"),
        ("folder", "cannot read PATH: not a regular file"),
        ("empty", "PATH is not an ELF file, or is damaged"),
        ("bare.c", "PATH is not an ELF file, or is damaged"),
    ] {
        let path = build.path(file);
        let message = resolve(&path, &[], &[0]).unwrap_err().to_string();
        assert_eq!(message.replace(path.to_str().unwrap(), "PATH"), expected);
    }
}

#[test]
fn a_rebuilt_file_is_refused() {
    let build = Build::new(
        "gcc inlined.c -Wl,--build-id=0x01020304 -o app; gcc inlined.c -Wl,--build-id=none -o no_id",
    );
    assert!(resolve(&build.path("app"), &[1, 2, 3, 4], &[0]).is_ok());
    for path in [build.path("app"), build.path("no_id")] {
        assert_eq!(
            resolve(&path, &[1, 2, 3, 5], &[0]).unwrap_err().to_string(),
            format!(
                "{} was rebuilt after the program loaded it (its build id differs)",
                path.display()
            )
        );
    }
}

#[test]
fn damage_never_panics() {
    // Counted in the hook, so that panics which `resolve` contains fail the test too.
    static PANICS: AtomicUsize = AtomicUsize::new(0);
    let (report, this_thread) = (panic::take_hook(), std::thread::current().id());
    panic::set_hook(Box::new(move |info| {
        PANICS
            .fetch_add(usize::from(std::thread::current().id() == this_thread), Ordering::Relaxed);
        report(info);
    }));

    // Small pages keep padding out of the file, so that most of its bytes matter.
    let build = Build::new(
        "g++ -g -O1 -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096 private.cpp -o app",
    );
    let intact = fs::read(build.path("app")).unwrap();
    let start = build.address("app", "_start");
    let addresses: Vec<u64> = (start - 64..start + 448).step_by(3).collect();
    let path = build.path("damaged");
    let check = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        if let Ok(frames) = resolve(&path, &[], &addresses) {
            assert_eq!(frames.len(), addresses.len());
            assert!(frames.iter().all(|chain| !chain.is_empty()));
        }
    };
    for position in (0..intact.len()).step_by(5) {
        let mut bytes = intact.clone();
        bytes[position] ^= [0xff, 0x01, 0x80, 0x10][position % 4];
        check(&bytes);
    }
    for length in (0..intact.len()).step_by(499) {
        check(&intact[..length]);
    }
    assert_eq!(PANICS.load(Ordering::Relaxed), 0);
}
