//! Stands in for the program towards whoever started us: passes signals on, and ends as it did.
//!
//! A signal for the whole process group, such as Ctrl-C or a batch system's, has reached the program
//! already, and a second would make `mpirun` abort or a code write two checkpoints. The kernel does
//! not say whom else a signal went to. So a *witness*, an idle process in the same group, keeps all
//! signals blocked: one that is pending there too is not passed on.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::ptr::null_mut;
use std::time::Duration;

const PASSED_ON: [i32; 12] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGXCPU,
    libc::SIGWINCH,
    libc::SIGURG,
    libc::SIGPWR,
];
/// For a sender that goes through the processes one by one to reach the witness.
const SENDER_TIME: Duration = Duration::from_millis(20);

pub struct Relay {
    signals: libc::sigset_t,
    witness: Option<Child>,
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn change_mask(how: i32, set: &libc::sigset_t) {
    // SAFETY: a valid set.
    unsafe { libc::pthread_sigmask(how, set, null_mut()) };
}

impl Relay {
    /// Must come before any thread is started, so that all of them block the signals.
    pub fn prepare() -> Self {
        let signals = set_of(
            PASSED_ON.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX()).chain([libc::SIGCHLD]),
        );
        change_mask(libc::SIG_BLOCK, &signals);
        Self { signals, witness: None }
    }

    pub fn wait_for(mut self, mut program: Child) -> ExitStatus {
        // SAFETY: were it ignored, the kernel would discard the program's exit status.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        self.replace_witness();
        let status = loop {
            if let Some(status) = program.try_wait().unwrap_or(Some(ExitStatus::default())) {
                break status;
            }
            // SAFETY: a valid set.
            let signal = unsafe { libc::sigwaitinfo(&self.signals, null_mut()) };
            if signal < 0 || signal == libc::SIGCHLD {
                continue;
            }
            std::thread::sleep(SENDER_TIME);
            // SAFETY: plain calls on a child that has not been waited for.
            unsafe {
                let shares_group = libc::getpgid(program.id() as i32) == libc::getpgrp();
                let was_witnessed = self.take_from_witness(signal);
                if !(shares_group && was_witnessed) {
                    libc::kill(program.id() as i32, signal);
                }
            }
        };
        self.dismiss_witness();
        // What came for the program is spent. From here on, Ctrl-C stops the closing report.
        while self.take_pending(&self.signals) {}
        change_mask(libc::SIG_UNBLOCK, &set_of([libc::SIGINT, libc::SIGTERM]));
        status
    }

    fn take_from_witness(&mut self, signal: i32) -> bool {
        let status = self.witness.as_ref().and_then(|witness| {
            std::fs::read_to_string(format!("/proc/{}/status", witness.id())).ok()
        });
        let mask = status
            .as_ref()
            .and_then(|status| status.lines().find_map(|line| line.strip_prefix("ShdPnd:")));
        let is_pending = mask
            .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
            .is_some_and(|mask| mask >> (signal - 1) & 1 == 1);
        if is_pending {
            // `timeout` signals its child and then the group, so we may have been sent it twice.
            self.take_pending(&set_of([signal]));
            self.replace_witness();
        }
        is_pending
    }

    fn take_pending(&self, signals: &libc::sigset_t) -> bool {
        // SAFETY: a valid set and time.
        unsafe {
            libc::sigtimedwait(signals, null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 }) > 0
        }
    }

    /// `cat` reads a pipe of ours, so it ends when we do. Its name keeps `pkill parlens` off it.
    fn replace_witness(&mut self) {
        self.dismiss_witness();
        let (mut witness, signals) = (Command::new("/bin/cat"), self.signals);
        witness.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: changing the mask is async-signal-safe.
        unsafe {
            witness.pre_exec(move || {
                change_mask(libc::SIG_BLOCK, &signals);
                Ok(())
            })
        };
        self.witness = witness.spawn().ok();
    }

    fn dismiss_witness(&mut self) {
        if let Some(mut witness) = self.witness.take() {
            let _ = witness.kill().and_then(|()| witness.wait());
        }
    }
}

pub fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // SAFETY: plain calls. Our core dump would replace the program's.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
            libc::raise(signal);
        }
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
