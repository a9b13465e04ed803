//! Lines and inlined calls, wherever and however the DWARF is stored.

mod support;

use parlens_symbols::{Source, Symbol};
use support::Build;

fn assert_inlined_chain(build: &Build, file: &str, address: u64) {
    let expected = [("outer", 14), ("middle", 9), ("inner", 4)].map(|(function, line)| Symbol {
        function: function.into(),
        source: Some(Source { file: build.path("inlined.c").display().to_string(), line }),
    });
    assert_eq!(build.frames(file, address), expected);
}

/// Leaves `app` stripped, with a link to `app.debug`.
fn split_build(flags: &str) -> (Build, u64) {
    let build = Build::new(&format!(
        "gcc -g -O2 {flags} inlined.c -o app
         objcopy --only-keep-debug --compress-debug-sections app app.debug
         objcopy --strip-all --add-gnu-debuglink=app.debug app"
    ));
    let address = build.address("app.debug", "in_inner");
    (build, address)
}

#[test]
fn outer_frames_have_the_line_of_the_inlined_call() {
    for flags in [
        "-O0",
        "-O2",
        "-O2 -no-pie",
        "-O2 -gdwarf-4",
        "-O2 -flto",
        "-O2 -gz=zlib",
        "-O2 -Wl,--compress-debug-sections=zstd",
        "-O2 -gsplit-dwarf",
        "-O2 -gsplit-dwarf -gdwarf-4",
    ] {
        println!("{flags}");
        let build = Build::new(&format!("gcc -g {flags} inlined.c -o app"));
        assert_inlined_chain(&build, "app", build.address("app", "in_inner"));
    }
}

#[test]
fn a_debug_link_is_followed_by_build_id_or_checksum() {
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let (build, address) = split_build(flags);
        assert_inlined_chain(&build, "app", address);
        build.run("mkdir .debug; mv app.debug .debug");
        assert_inlined_chain(&build, "app", address);
    }
}

#[test]
fn the_debug_file_of_another_build_is_ignored() {
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let (build, address) = split_build(flags);
        build.run(&format!("gcc -g -O2 {flags} -Douter=other inlined.c -o app.debug"));
        let start = build.address("app.debug", "other");
        assert_eq!(build.names("app", address), [format!("app+{start:#x}")]);
    }
}

#[test]
fn without_its_dwo_file_a_function_keeps_its_symbol() {
    let build = Build::new("gcc -g -O2 -gsplit-dwarf inlined.c -o app; rm *.dwo");
    assert_eq!(build.names_at("app", "in_inner"), ["outer"]);
}

#[test]
fn dwz_supplements_are_read() {
    let build = Build::new(
        "gcc -g -O2 inlined.c -o c; cp c c2; g++ -g -O1 private.cpp -o cpp; cp cpp cpp2
         dwz -m shared.debug c c2 cpp cpp2",
    );
    assert_inlined_chain(&build, "c", build.address("c", "in_inner"));
    assert_eq!(
        build.names_at("cpp", "in_both").last().unwrap(),
        "both(char const*, unsigned long)"
    );
    assert_eq!(
        build.names_at("cpp", "in_awkward"),
        ["caller(int)", "(anonymous namespace)::awkward(void (*)(int), double (*) [3])"]
    );
    build.run("rm shared.debug");
    assert_eq!(build.names_at("c", "in_inner"), ["outer"]);
}

#[test]
fn a_function_that_the_linker_dropped_names_nothing() {
    let build = Build::new(
        r#"echo 'void dropped(void) { __asm__(".skip 65536"); }' >> inlined.c
           gcc -g -O2 -fPIE -pie -ffunction-sections -Wl,--gc-sections inlined.c -o app"#,
    );
    for function in ["_start", "main", "outer"] {
        assert_eq!(build.names_at("app", function)[0], function);
    }
}
