//! Builds the programs in `tests/programs` and asks about their addresses.
#![allow(dead_code, reason = "each test file uses a part")]

use std::path::{Path, PathBuf};
use std::process::Command;

use parlens_symbols::{Symbol, resolve};
use tempfile::TempDir;

pub struct Build(TempDir);

impl Build {
    /// Runs `script` in a fresh directory that holds the test programs.
    pub fn new(script: &str) -> Self {
        let build = Self(tempfile::tempdir().unwrap());
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
        for program in programs.read_dir().unwrap().map(Result::unwrap) {
            std::fs::copy(program.path(), build.0.path().join(program.file_name())).unwrap();
        }
        build.run(script);
        build
    }

    pub fn run(&self, script: &str) -> String {
        let output =
            Command::new("sh").args(["-ec", script]).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(file)
    }

    /// The address of a symbol in `file`. A final `*` stands for any ending.
    pub fn address(&self, file: &str, symbol: &str) -> u64 {
        let matches = |name: &str| match symbol.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == symbol,
        };
        let listing = self.run(&format!("nm --defined-only {file}"));
        let line = listing.lines().find(|line| matches(line.rsplit(' ').next().unwrap()));
        let line = line.unwrap_or_else(|| panic!("no {symbol} in\n{listing}"));
        u64::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap()
    }

    pub fn frames(&self, file: &str, address: u64) -> Vec<Symbol> {
        resolve(&self.path(file), &[], &[address]).unwrap().remove(0)
    }

    pub fn names(&self, file: &str, address: u64) -> Vec<String> {
        self.frames(file, address).into_iter().map(|frame| frame.function).collect()
    }

    pub fn names_at(&self, file: &str, symbol: &str) -> Vec<String> {
        self.names(file, self.address(file, symbol))
    }
}
