//! What the recorder can see being called.

use crate::stable_hash;
use parlens_model::Class;
use serde::{Deserialize, Serialize};

/// The C library's sleeps and blocking calls. None takes more than six arguments.
pub const BLOCKING: &[&str] = &[
    "sleep",
    "usleep",
    "nanosleep",
    "clock_nanosleep",
    "thrd_sleep",
    "pause",
    "sigsuspend",
    "sigwait",
    "sigwaitinfo",
    "sigtimedwait",
    "poll",
    "ppoll",
    "select",
    "pselect",
    "epoll_wait",
    "epoll_pwait",
    "read",
    "readv",
    "recv",
    "recvfrom",
    "recvmsg",
    "accept",
    "accept4",
    "connect",
    "fsync",
    "fdatasync",
    "flock",
    "system",
    "pclose",
    "wait",
    "waitpid",
    "waitid",
    "wait4",
    "sem_wait",
    "sem_timedwait",
    "sem_clockwait",
    "pthread_join",
    "pthread_barrier_wait",
    "pthread_cond_wait",
    "pthread_cond_timedwait",
    "pthread_cond_clockwait",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A position in `parlens_mpi::functions()`.
    Mpi(u16),
    /// A position in [`BLOCKING`].
    Blocking(u16),
    /// A function built with `-finstrument-functions`: the innermost frame of its site.
    Instrumented,
    Named(Name),
}

impl Callee {
    /// No function lies at such an address, unless it is that of `Instrumented`, which is zero.
    pub const fn code(self) -> u64 {
        match self {
            Self::Instrumented => 0,
            Self::Mpi(position) => 1 << 16 | position as u64,
            Self::Blocking(position) => 2 << 16 | position as u64,
            Self::Named(name) => name.0,
        }
    }

    /// A function's address gives `Instrumented`.
    #[inline(always)]
    pub const fn from_code(code: u64) -> Self {
        match code >> 16 {
            1 => Self::Mpi(code as u16),
            2 => Self::Blocking(code as u16),
            _ if code & Name::MARK != 0 => Self::Named(Name(code)),
            _ => Self::Instrumented,
        }
    }

    /// Whether the thread is outside the program's own code while this is the innermost thing open.
    pub fn is_call(self) -> bool {
        match self {
            Self::Instrumented => false,
            Self::Mpi(_) | Self::Blocking(_) => true,
            Self::Named(name) => name.class().is_call(),
        }
    }
}

/// Stands for a text that is known only at run time. From the highest bit: a mark (1), the class (7)
/// and the text's hash (56).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(u64);

impl Name {
    const MARK: u64 = 1 << 63;

    pub fn of(class: Class, text: &[u8]) -> Self {
        Self(Self::MARK | (class as u64) << 56 | stable_hash(text.iter().copied()) >> 8)
    }

    pub fn class(self) -> Class {
        let mut classes = [Class::Blocking, Class::GpuCall, Class::Kernel, Class::Copy].into_iter();
        classes.find(|&class| class as u64 == self.0 >> 56 & 0x7f).unwrap_or(Class::Annotation)
    }
}
