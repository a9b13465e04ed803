//! The collector: one background process on each node, for each launch.
//!
//! It drains every recorded thread's ring, packs the events into chunks, and appends them to the
//! node's file. Being outside the program, it outlives a crash, and it alone can be held up by the
//! file system. Its threads:
//!
//! | thread | does | touches files |
//! |---|---|---|
//! | `server` | accepts processes and threads, and notices deaths | no |
//! | `worker`, one for each process | drains rings, and encodes | no |
//! | `gpu::sensors`, one for each GPU in use | reads its power, clocks and memory | no |
//! | `writer` | claims the folder, writes, and closes the experiment | yes |
//! | `guests`, one for each `parlens` command | hands out the recorder, and waits for the writer | yes |

mod actions;
mod budget;
mod catalog;
mod clock;
mod gpu;
mod guests;
mod names;
mod node;
mod polls;
mod ring_reader;
mod server;
mod staging;
mod stream;
mod tools;
mod worker;
mod writer;

pub use staging::remove_staged;

use parlens_channel::{Settings, socket};
use rustix::fd::{AsRawFd, OwnedFd};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io;
use std::sync::Arc;

/// Returns at once in the calling process, when this node has a collector. `recorder` is the
/// library that it is to hand out. The caller must have one thread.
pub fn start(settings: Settings, recorder: &'static [u8]) -> io::Result<()> {
    let listener = match socket::listen(settings.launch) {
        Err(Errno::ADDRINUSE) => return Ok(()),
        listener => listener?,
    };
    // SAFETY: there is no other thread.
    match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error()),
        1.. => return Ok(()),
        0 => {}
    }
    detach(&listener)?;
    let node = Arc::new(node::Node::new(settings, recorder));
    let for_writer = node.clone();
    std::thread::Builder::new().spawn(move || writer::run(&for_writer))?;
    server::run(&node, listener)
}

/// Lets go of all that ties us to the job: a launcher waits for whoever holds its pipes, and kills
/// or signals whoever is in its process group.
fn detach(listener: &OwnedFd) -> io::Result<()> {
    rustix::process::setsid()?;
    std::env::set_current_dir("/")?;
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let inherited: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    // SAFETY: nothing in this process uses an inherited descriptor, or has a handler.
    unsafe {
        for descriptor in
            inherited.into_iter().filter(|&number| number > 2 && number != listener.as_raw_fd())
        {
            libc::close(descriptor);
        }
        // A batch system sends these to every process of a job. We end when the job has.
        for signal in [
            libc::SIGTERM,
            libc::SIGINT,
            libc::SIGHUP,
            libc::SIGUSR1,
            libc::SIGUSR2,
            libc::SIGXCPU,
            libc::SIGXFSZ,
        ] {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
    // Each thread would otherwise clear, and hold, 2 MB pages that it hardly uses.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    Ok(())
}
