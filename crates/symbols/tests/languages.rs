//! One function has one name, however it is seen.

mod support;

use support::Build;

#[test]
fn a_static_cpp_function_has_the_same_name_inlined_and_out_of_line() {
    const BOTH: &str = "both(char const*, unsigned long)";
    for flags in ["-g", "-g -O2", "-g1", "-g -gsplit-dwarf"] {
        let build = Build::new(&format!("g++ {flags} private.cpp -o app; objcopy -g app plain"));
        let caller = build.address("app", "_Z6calleri");
        let addresses = Vec::from_iter(caller..caller + 64);
        let frames = parlens_symbols::resolve(&build.path("app"), &[], &addresses).unwrap();
        let is_inlined_copy = |chain: &Vec<parlens_symbols::Symbol>| {
            chain.iter().map(|frame| &frame.function).eq(["caller(int)", BOTH])
        };
        assert!(frames.iter().any(is_inlined_copy), "{flags}: {frames:?}");
        for file in ["app", "plain"] {
            assert_eq!(build.names_at(file, "_ZL4both*")[0], BOTH);
            assert_eq!(build.names_at(file, "_Z5twice*"), ["twice<int>(int)"]);
            assert_eq!(build.names_at(file, "main")[0], "main");
        }
    }
}

#[test]
fn cpp_functions_that_are_only_inlined_get_scope_and_parameters() {
    for flags in ["-O0", "-O2", "-O2 -flto"] {
        let build = Build::new(&format!("g++ -g {flags} private.cpp -o app"));
        let innermost = |mark| build.names_at("app", mark).pop().unwrap();
        assert_eq!(
            innermost("in_method"),
            "(anonymous namespace)::Solver::only_inlined\
             (mesh::Cell<long> const&, unsigned long, Point*) const"
        );
        assert_eq!(
            innermost("in_lambda"),
            "caller(int)::{lambda at line 25}::operator()(int) const"
        );
    }
}

#[test]
fn fortran_is_named_as_written() {
    let build = Build::new("gfortran -g -fopenmp waves.f90 -o app; objcopy -g app plain");
    for (symbol, with_dwarf, without) in [
        ("__physics_MOD_advance", "physics::advance", "physics::advance"),
        ("__physics_MOD_hidden", "physics::hidden", "physics::hidden"),
        ("nested.*", "physics::advance::nested", "nested"),
        ("cegterg_", "cegterg", "cegterg"),
        ("MAIN__", "waves", "MAIN"),
        ("MAIN__._omp_fn.0", "waves._omp_fn.0", "MAIN._omp_fn.0"),
        ("main", "main", "main"),
    ] {
        assert_eq!(build.names_at("app", symbol), [with_dwarf]);
        assert_eq!(build.names_at("plain", symbol), [without]);
    }
}

#[test]
fn inlined_fortran_keeps_its_names() {
    let build = Build::new("gfortran -g -O2 waves.f90 -o app");
    let start = build.address("app", "__physics_MOD_advance");
    let names: Vec<_> = (start..start + 64).map(|address| build.names("app", address)).collect();
    assert!(
        names.iter().any(|chain| chain == &["physics::advance", "physics::hidden"]),
        "{names:?}"
    );
}

#[test]
fn dwarf_alone_is_evidence_of_fortran() {
    let build = Build::new(
        "printf 'subroutine dgemm\\nend\\n' > blas.f90
         gfortran -g -fPIC -c blas.f90; gcc -shared blas.o -o lib; objcopy -g lib plain",
    );
    assert_eq!(build.names_at("lib", "dgemm_"), ["dgemm"]);
    assert_eq!(build.names_at("plain", "dgemm_"), ["dgemm_"]);
}

#[test]
fn clones_bear_the_name_of_their_function() {
    let build = Build::new(
        "echo 'static __attribute__((noinline)) int scale(int x, int by) { return x * by; }
               int main(int n, char **) { return scale(n, 7); }' > clone.cpp
         g++ -g -O3 clone.cpp -o app; objcopy -g app plain",
    );
    for file in ["app", "plain"] {
        assert_eq!(build.names_at(file, "_ZL5scaleii.*"), ["scale(int, int)"]);
    }
}

#[inline(never)]
fn rust_function() -> u32 {
    std::hint::black_box(7)
}

#[test]
fn rust_names_have_no_hash() {
    assert_eq!(rust_function(), 7);
    let build = Build::new("");
    let this_test = std::env::current_exe().unwrap().display().to_string();
    let listing = build.run(&format!("nm '{this_test}' | grep 13rust_function"));
    let address = u64::from_str_radix(listing.split(' ').next().unwrap(), 16).unwrap();
    assert_eq!(build.names(&this_test, address)[0], "languages::rust_function");
}
