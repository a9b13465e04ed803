//! Names from symbols and unwind tables, which must never be merely nearby.

mod support;

use support::Build;

fn library(flags: &str) -> Build {
    Build::new(&format!("gcc -O1 -shared -fPIC {flags} bare.c -o full; strip full -o libbare.so.1"))
}

fn offset_name(address: u64) -> [String; 1] {
    [format!("libbare.so.1+{address:#x}")]
}

#[test]
fn a_stripped_function_is_named_by_its_start() {
    for flags in ["", "-Wl,--no-eh-frame-hdr"] {
        let build = library(flags);
        let secret = build.address("full", "secret");
        assert_eq!(build.names("full", secret + 4), ["secret"]);
        assert_eq!(build.names("libbare.so.1", secret), offset_name(secret));
        assert_eq!(build.names("libbare.so.1", secret + 4), offset_name(secret));
    }
}

#[test]
fn a_symbol_without_size_counts_only_with_unwind_information() {
    let build = library("");
    let sizeless = build.address("full", "sizeless");
    assert_eq!(build.names("libbare.so.1", sizeless + 15), ["sizeless"]);
    for inside in [16, 20, 31] {
        assert_eq!(build.names("libbare.so.1", sizeless + inside), offset_name(sizeless + 16));
    }
}

#[test]
fn code_after_a_symbol_shares_one_name_that_is_not_the_symbol() {
    let build = library("");
    let sized = build.address("full", "sized");
    assert_eq!(build.names("libbare.so.1", sized + 15), ["sized"]);
    for beyond in [16, 20, 31] {
        assert_eq!(build.names("libbare.so.1", sized + beyond), offset_name(sized + 16));
    }
}

#[test]
fn the_public_alias_wins_with_or_without_dwarf() {
    let build = library("-g");
    let address = build.address("full", "__lib_grab");
    assert_eq!(build.names("full", address), ["grab"]);
    assert_eq!(build.names("libbare.so.1", address), ["grab"]);
}

#[test]
fn libc_functions_have_their_public_names() {
    let build = Build::new("ln -s $(gcc -print-file-name=libc.so.6) libc");
    for function in ["malloc", "free", "nanosleep", "pthread_mutex_lock"] {
        let address = build.address("-D libc", &format!("{function}@@*"));
        assert_eq!(build.names("libc", address)[0], function);
    }
}

#[test]
fn c_keeps_a_trailing_underscore() {
    assert_eq!(library("-g").names_at("full", "fortran_like_"), ["fortran_like_"]);
}

#[test]
fn addresses_outside_the_code_still_get_a_frame() {
    let build = library("-g");
    assert_eq!(build.names("full", 0), ["full+0x0"]);
    assert_eq!(build.names("full", u64::MAX), ["full+0xffffffffffffffff"]);
}
