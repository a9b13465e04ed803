use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn readable(symbol: &str, fortran: Fortran) -> String {
    let (stem, suffix) = suffix::split(symbol);
    demangle(stem, fortran) + &suffix
}

fn assert_readable(fortran: Fortran, cases: &[(&str, &str)]) {
    for (symbol, expected) in cases {
        assert_eq!(readable(symbol, fortran), *expected);
    }
}

#[test]
fn cpp_keeps_parameters_and_loses_the_return_type() {
    assert_readable(
        Fortran::NoEvidence,
        &[
            ("_ZN4Grid4stepEid", "Grid::step(int, double)"),
            ("_Z5twiceIdET_S0_", "twice<double>(double)"),
            ("_ZL6helperi", "helper(int)"),
            ("_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work()"),
            ("_ZN4GridC4Ei", "Grid::Grid(int)"),
            ("_ZThn16_N4Grid4stepEv", "thunk to Grid::step()"),
            ("_ZTv0_n24_N4GridD1Ev", "thunk to Grid::~Grid()"),
            ("_Znonsense", "_Znonsense"),
        ],
    );
}

#[test]
fn rust_loses_its_hashes() {
    assert_readable(
        Fortran::NoEvidence,
        &[
            ("_ZN4demo4work17h0123456789abcdefE", "demo::work"),
            ("_ZN4demo4work17h0123456789abcdefE.llvm.42", "demo::work"),
            ("_ZN19$LT$a..cold..Ab$GT$2go17h0123456789abcdefE", "<a::cold::Ab>::go"),
            ("_RNvCs1234_4demo4work.llvm.7", "demo::work"),
        ],
    );
}

#[test]
fn fortran_procedures_are_named_by_module() {
    assert_readable(
        Fortran::NoEvidence,
        &[
            ("__fft_base_MOD_forward", "fft_base::forward"),
            ("__fft.impl_MOD_forward.isra.0", "fft::impl::forward"),
            ("fft_base_mp_forward_", "fft_base::forward"),
            ("mp_mp_mp_sum_", "mp::mp_sum"),
            ("_QMfftPforward", "fft::forward"),
            ("_QMfftFforwardPinner", "fft::forward::inner"),
            ("_QPcegterg", "cegterg"),
            ("MAIN__", "MAIN"),
            ("MAIN__._omp_fn.1", "MAIN._omp_fn.1"),
        ],
    );
}

#[test]
fn a_trailing_underscore_goes_only_given_evidence_of_fortran() {
    assert_readable(Fortran::NoEvidence, &[("dgemm_", "dgemm_")]);
    assert_readable(
        Fortran::Gnu,
        &[("dgemm_", "dgemm"), ("init_mp_grid_", "init_mp_grid"), ("__internal__", "__internal__")],
    );
}

#[test]
fn clone_marks_and_versions_go_but_openmp_regions_stay() {
    assert_readable(
        Fortran::NoEvidence,
        &[
            ("solve.constprop.0.isra.12", "solve"),
            ("solve.part.3.cold", "solve"),
            ("solve.lto_priv.0", "solve"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("solve._omp_fn.2.cold", "solve._omp_fn.2"),
            ("solve.constprop.0._omp_fn.2", "solve._omp_fn.2"),
            ("_Z5solvei._omp_fn.0", "solve(int)._omp_fn.0"),
            (".omp_outlined.", ".omp_outlined."),
        ],
    );
}

#[test]
fn cpp_names_are_shortened() {
    for (name, expected) in [
        ("Grid::step(int, void (*)(int)) const &", "Grid::step"),
        ("std::vector<int, std::allocator<int> >::at(unsigned long)", "std::vector<…>::at"),
        ("label[abi:cxx11](int)", "label"),
        ("Sum::operator()(int) const", "Sum::operator()"),
        ("operator<(A const&, A const&)", "operator<"),
        ("operator<< <char>(std::ostream&, B<char>)", "operator<< <…>"),
        ("Ptr<A>::operator->() const", "Ptr<…>::operator->"),
        ("Ptr<A>::operator bool() const", "Ptr<…>::operator bool"),
        ("call<&A::operator>, ((1)>(2))>()", "call<…>"),
        ("my_operator<int>(int)", "my_operator<…>"),
        ("run(int) const::{lambda(int)#2}::operator()(int) const", "run::{lambda#2}::operator()"),
        ("(anonymous namespace)::work(int)", "(anonymous namespace)::work"),
        ("solve(int)._omp_fn.0", "solve._omp_fn.0"),
    ] {
        assert_eq!(short_name(name), expected);
    }
}

#[test]
fn other_names_are_not_shortened() {
    for name in [
        "",
        "malloc",
        "fft::forward",
        "app (copy)+0x1234",
        "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
        "demo::call::<fn(u8) -> (u8, u8)>::{closure#0}",
        "unbalanced(<",
    ] {
        assert_eq!(short_name(name), name);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn shortening_never_panics(name in r"(operator|\[abi:| const|->|[<>(){}\]:a é…]){0,24}") {
        short_name(&name);
    }

    #[test]
    fn demangling_never_panics(
        symbol in "(_Z|_ZN|_ZTv|_R|_Q|__)?(_MOD_|_mp_|17h|3foo|cold|[A-Z]|[a-z0-9_.@$é]){0,24}"
    ) {
        short_name(&readable(&symbol, Fortran::AnyCompiler));
    }
}
