//! Runs twice. The outer run builds this same crate again as a shared library, to embed it; the
//! inner run, with the `preload` feature, writes the exported entry points from the tables.

use parlens_channel::calls::BLOCKING;
use parlens_mpi::{Function, Kind, Role};
use std::env::{var, var_os};
use std::fmt::{Result, Write};
use std::process::Command;

/// Programs make these by the million, so each gets a wrapper compiled for its own parameters.
const HOT: &[&str] = &[
    "Send",
    "Recv",
    "Isend",
    "Irecv",
    "Sendrecv",
    "Wait",
    "Waitall",
    "Waitany",
    "Test",
    "Testall",
    "Testany",
    "Testsome",
    "Iprobe",
    "Allreduce",
    "Barrier",
    "Bcast",
    "Comm_rank",
    "Comm_size",
    "Wtime",
    "Probe",
    "Issend",
    "Ssend",
    "Reduce",
    "Waitsome",
];

fn main() -> Result {
    println!("cargo::rerun-if-changed=src");
    let out = var("OUT_DIR").expect("cargo sets OUT_DIR");
    if var_os("CARGO_FEATURE_PRELOAD").is_none() {
        build_library(&out);
        return Ok(());
    }
    for (name, code) in [("mpi.rs", mpi_entries()?), ("blocking.rs", blocking_entries()?)] {
        std::fs::write(format!("{out}/{name}"), code).expect("OUT_DIR is writable");
    }
    Ok(())
}

fn build_library(out: &str) {
    let target = var("TARGET").expect("cargo sets TARGET");
    let status = Command::new(var("CARGO").expect("cargo sets CARGO"))
        .args(["rustc", "--lib", "--release", "--crate-type=cdylib", "--features=preload"])
        .args(["--target", &target, "--target-dir", out])
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("CARGO_PROFILE_RELEASE_STRIP", "debuginfo")
        // Exceptions and thread cancellation must be able to pass through a wrapper.
        .env("CARGO_PROFILE_RELEASE_PANIC", "unwind")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the recorder did not build");
    println!("cargo::rustc-env=PARLENS_RECORDER={out}/{target}/release/libparlens_record.so");
}

fn blocking_entries() -> std::result::Result<String, std::fmt::Error> {
    let mut code = format!("static NEXT: [Next; {}] = [\n", BLOCKING.len());
    for name in BLOCKING {
        writeln!(code, "Next::new(c\"{name}\"),")?;
    }
    code += "];\n";
    for (position, name) in BLOCKING.iter().enumerate() {
        writeln!(code, "entry!({name}, {position}, intercept);")?;
    }
    Ok(code)
}

fn mpi_entries() -> std::result::Result<String, std::fmt::Error> {
    let (mut plans, mut symbols, mut entries) = (String::new(), Vec::new(), String::new());
    for (position, function) in parlens_mpi::functions().iter().enumerate() {
        writeln!(plans, "{},", plan(position, function))?;
        let is_hot = HOT.contains(&&function.name["MPI_".len()..]);
        let handler = if is_hot { format!("from_c_hot::<{position}>") } else { "from_c".into() };
        let c_names = ["", "P"].map(|prefix| (format!("{prefix}{}", function.name), &*handler));
        let fortran_names = fortran_names(function).into_iter().map(|name| (name, "from_fortran"));
        for (name, handler) in c_names.into_iter().chain(fortran_names) {
            writeln!(entries, "entry!({name}, {}, {handler});", symbols.len())?;
            symbols.push(format!("Symbol::new(c\"{name}\", {position})"));
        }
    }
    let (count, symbols) = (symbols.len(), symbols.join(",\n"));
    Ok(format!(
        "pub const PLANS: &[Plan] = &[{plans}];\n\
         pub static SYMBOLS: [Symbol; {count}] = [{symbols}];\n{entries}"
    ))
}

/// Names without a trailing underscore are left alone: big-number libraries export `mpi_init` too.
fn fortran_names(function: &Function) -> Vec<String> {
    let name = function.name.to_lowercase();
    let (stem, suffixes): (_, &[&str]) = match name.strip_suffix("_c") {
        Some(stem) => (stem, &["_f08_large_", "_f08ts_large_"]),
        None if function.position("baseptr").is_some() => (&name, &["_", "_cptr_", "_f08_"]),
        None => (&name, &["_", "_f08_", "_f08ts_"]),
    };
    suffixes.iter().map(|suffix| format!("{stem}{suffix}")).collect()
}

fn plan(position: usize, function: &Function) -> String {
    let params = function.params.iter().map(|param| {
        format!(
            "Param {{ kind: Kind::{:?}, access: Access::{:?}, length: Length::{:?}, \
             condition: Condition::{:?} }}",
            param.kind, param.access, param.length, param.condition
        )
    });
    let is_status = |kind| matches!(kind, Kind::Status | Kind::IoStatus);
    let status = function.params.iter().position(|p| is_status(p.kind) && p.access.reads_after());
    let stem = function.name.trim_end_matches("_c");
    let is_handle = |kind| matches!(kind, Kind::Datatype | Kind::Group) || Kind::is_scope(kind);
    let makes_handle = function.params.iter().any(|p| is_handle(p.kind) && p.access.reads_after());
    format!(
        "Plan {{ function: {position}, family: {}, role: Role::{:?}, params: &[{}], scope: {:?}, \
         root: {:?}, flag: {:?}, status: {status:?}, tracks: {} }}",
        parlens_mpi::functions().iter().position(|other| other.name == stem).unwrap_or(position),
        function.role,
        params.collect::<Vec<_>>().join(", "),
        function.scope(),
        function.position("root"),
        function.position("flag").or(function.position("outcount")),
        makes_handle || function.role == Role::Init || function.name == "MPI_Session_init",
    )
}
