//! The user's command, started with the recorder in its environment and nothing else changed.

use crate::say;
use parlens_channel::Settings;
use parlens_channel::launch::{ASAN_OPTIONS, is_recorder, preloaded};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode};
use std::sync::OnceLock;

const PRELOAD: &str = "LD_PRELOAD";
/// As a shell has them.
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Whether `SIGPIPE` was ignored, and which signals were blocked, when we were started.
static INHERITED: OnceLock<(bool, libc::sigset_t)> = OnceLock::new();

/// Runs before Rust's runtime, which ignores `SIGPIPE` without remembering how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER_SIGNALS: extern "C" fn() = {
    extern "C" fn remember() {
        // SAFETY: both calls only read, into plain data.
        INHERITED.get_or_init(|| unsafe {
            let (mut action, mut mask): (libc::sigaction, _) = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
            libc::sigprocmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
            (action.sa_sigaction == libc::SIG_IGN, mask)
        });
    }
    remember
};

pub struct Program {
    words: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
}

impl Program {
    pub fn new(words: &[OsString]) -> Self {
        Self { words: words.to_vec(), variables: Vec::new() }
    }

    /// So that a mistyped command leaves no experiment behind.
    pub fn refuse_if_missing(&self) -> Option<ExitCode> {
        let name = &self.words[0];
        let has_path = std::env::var_os("PATH").is_some() || name.as_bytes().contains(&b'/');
        (has_path && which::which(name).is_err()).then(|| {
            let exists = name.as_bytes().contains(&b'/') && Path::new(name).exists();
            self.cannot_run(&io::Error::from_raw_os_error(if exists {
                libc::EACCES
            } else {
                libc::ENOENT
            }))
        })
    }

    /// The recorder goes first, so that it sees each call before other preloaded tools do.
    pub fn preload(&mut self, recorder: &Path, settings: &Settings) {
        let recorder = recorder.as_os_str();
        self.variables.push((Settings::VARIABLE, settings.encode().into()));
        // Inside another `parlens run`, ours takes the place of its recorder.
        let existing = std::env::var_os(PRELOAD).unwrap_or_default();
        let others = preloaded(existing.as_bytes());
        let is_nested = std::env::var_os(Settings::VARIABLE).is_some();
        let others = others.filter(|path| !(is_nested && is_recorder(path)));
        let all: Vec<&[u8]> = std::iter::once(recorder.as_bytes()).chain(others).collect();
        self.variables.push((PRELOAD, OsStr::from_bytes(&all.join(&b':')).into()));
        self.prepend(ASAN_OPTIONS.0, ASAN_OPTIONS.1.as_ref(), ":");
        // `mpirun -x LD_PRELOAD=tool.so` and its like would replace ours.
        for position in 1..self.words.len() {
            let word = self.words[position].as_bytes();
            let follows = |flags: &[&str], back: usize| {
                position
                    .checked_sub(back)
                    .is_some_and(|at| flags.iter().any(|flag| self.words[at] == *flag))
            };
            let value_at = if word.starts_with(b"LD_PRELOAD=")
                && follows(&["-x", "-genv", "-env", "env"], 1)
            {
                PRELOAD.len() + 1
            } else if follows(&[PRELOAD], 1) && follows(&["-genv", "-env"], 2) {
                0
            } else {
                continue;
            };
            self.words[position] = OsStr::from_bytes(
                &[&word[..value_at], recorder.as_bytes(), b":", &word[value_at..]].concat(),
            )
            .into();
        }
    }

    /// Open MPI 5 passes on only the variables that it is told to. Hydra and Slurm pass on all, and
    /// the recorder sees to Open MPI 4.
    pub fn forward_to_other_nodes(&mut self) {
        let names = [PRELOAD, Settings::VARIABLE, ASAN_OPTIONS.0];
        const PATTERNS: &str = "PMIX_MCA_pmdl_ompi_include_envars";
        let usual = if std::env::var_os(PATTERNS).is_none() { ",OMPI_*,OPAL_*" } else { "" };
        self.prepend(PATTERNS, (names.join(",") + usual).as_ref(), ",");
    }

    fn prepend(&mut self, name: &'static str, value: &OsStr, separator: &str) {
        let existing = std::env::var_os(name).filter(|existing| !existing.is_empty());
        let parts: Vec<&OsStr> = std::iter::once(value).chain(existing.as_deref()).collect();
        self.variables.push((name, parts.join(separator.as_ref())));
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .envs(self.variables.iter().map(|(name, value)| (name, value)));
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                if let Some((ignores_pipe, mask)) = INHERITED.get() {
                    libc::signal(
                        libc::SIGPIPE,
                        if *ignores_pipe { libc::SIG_IGN } else { libc::SIG_DFL },
                    );
                    libc::sigprocmask(libc::SIG_SETMASK, mask, std::ptr::null_mut());
                }
                Ok(())
            })
        };
        command
    }

    /// Returns only if the program could not be started.
    pub fn exec(&self) -> ExitCode {
        self.cannot_run(&self.command().exec())
    }

    pub fn spawn(&self) -> Result<Child, ExitCode> {
        self.command().spawn().map_err(|error| self.cannot_run(&error))
    }

    fn cannot_run(&self, error: &io::Error) -> ExitCode {
        say(format_args!("cannot run {}: {error}", self.words[0].display()));
        ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
            NOT_FOUND
        } else {
            CANNOT_EXECUTE
        })
    }
}
