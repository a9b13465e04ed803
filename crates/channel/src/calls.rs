//! What the recorder can see being called.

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
}

impl Callee {
    pub const fn code(self) -> u32 {
        match self {
            Self::Instrumented => 0,
            Self::Mpi(position) => 1 << 16 | position as u32,
            Self::Blocking(position) => 2 << 16 | position as u32,
        }
    }

    pub const fn from_code(code: u32) -> Self {
        match code >> 16 {
            1 => Self::Mpi(code as u16),
            2 => Self::Blocking(code as u16),
            _ => Self::Instrumented,
        }
    }
}
