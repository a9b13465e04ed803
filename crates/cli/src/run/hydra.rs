//! Asks MPICH's launcher for the job's name. Its port may be the same for a later launch, but
//! the name is not.

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fd::BorrowedFd;
use rustix::net::{RecvFlags, SendFlags};

const PATIENCE: Timespec = Timespec { tv_sec: 20, tv_nsec: 0 };

/// The question needs no `init` before it, and leaves the connection as the program expects it.
pub fn job_name() -> Option<String> {
    // Other launchers speak this protocol too, but insist on the proper order.
    parlens_channel::launch::hydra()?;
    let descriptor = std::env::var("PMI_FD").ok()?.parse().ok().filter(|&number| number >= 0)?;
    // SAFETY: inherited, and not closed while we use it. If it is no socket, the calls only fail.
    let proxy = unsafe { BorrowedFd::borrow_raw(descriptor) };
    rustix::net::send(proxy, b"cmd=get_my_kvsname\n", SendFlags::NOSIGNAL).ok()?;
    let mut answer = Vec::new();
    while !answer.ends_with(b"\n") {
        let mut part = [0; 512];
        rustix::event::poll(&mut [PollFd::new(&proxy, PollFlags::IN)], Some(&PATIENCE))
            .ok()
            .filter(|&ready| ready > 0)?;
        let (len, _) = rustix::net::recv(proxy, &mut part, RecvFlags::empty())
            .ok()
            .filter(|&(len, _)| len > 0)?;
        answer.extend(&part[..len]);
    }
    let answer = String::from_utf8(answer).ok()?;
    answer.split_whitespace().find_map(|word| word.strip_prefix("kvsname=")).map(str::to_owned)
}
