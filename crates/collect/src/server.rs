//! Accepts processes, threads and guests, and watches for processes to die.

use crate::guests;
use crate::node::Node;
use crate::worker::{self, Departure, Watched};
use parlens_channel::shared::Shared;
use parlens_channel::socket::{self, Hello};
use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fd::OwnedFd;
use rustix::io::Errno;
use rustix::net::SocketFlags;
use rustix::process::{Pid, PidfdFlags};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// With nobody left the collector stays this long, since one process often follows another.
const LINGER: Duration = Duration::from_millis(100);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// For kernels that cannot report the death of a process that is not our child.
const POLLING_INTERVAL: Duration = Duration::from_millis(50);
/// How long a stalled file system may keep the collector after the job has gone.
const LAST_WRITE: Duration = Duration::from_secs(600);

/// A live process: one that is recorded, or a `parlens run` that is about to be.
struct Life {
    /// Readable once the process is dead.
    pidfd: Option<OwnedFd>,
    watched: Option<Arc<Watched>>,
}

struct Server<'a> {
    node: &'a Arc<Node>,
    /// Accepted, in order, and yet to say anything.
    silent: Vec<(u32, OwnedFd)>,
    lives: FxHashMap<u32, Life>,
    /// The latest entry for each process id, dead or alive.
    entries: FxHashMap<u32, u32>,
    next_entry: u32,
}

pub fn run(node: &Arc<Node>, listener: OwnedFd) -> io::Result<()> {
    let mut server = Server {
        node,
        silent: Vec::new(),
        lives: FxHashMap::default(),
        entries: FxHashMap::default(),
        next_entry: 0,
    };
    // Whoever started us is about to connect.
    let mut stay_until = Instant::now() + CHECK_INTERVAL;
    loop {
        let dead = server.wait(&listener)?;
        // A process may have died with its greeting still unread.
        let has_news = server.accept_all(&listener) || !dead.is_empty();
        dead.into_iter().for_each(|pid| server.bury(pid));
        node.notice_stall();
        if has_news || !server.lives.is_empty() || node.state.lock().present > 0 {
            stay_until = Instant::now() + LINGER;
        } else if Instant::now() >= stay_until {
            break;
        }
    }
    drop(listener);
    let deadline = Instant::now() + LAST_WRITE;
    let ticket = node.request_write();
    node.changed.wait_while_until(
        &mut node.state.lock(),
        |state| state.writes_done < ticket,
        deadline,
    );
    Ok(())
}

impl Server<'_> {
    /// Sleeps until something happens, and returns the processes that are dead.
    fn wait(&self, listener: &OwnedFd) -> io::Result<Vec<u32>> {
        let watchable =
            || self.lives.iter().filter_map(|(&pid, life)| Some((pid, life.pidfd.as_ref()?)));
        let others = self.silent.iter().map(|(_, connection)| connection).chain([listener]);
        let descriptors = watchable().map(|(_, pidfd)| pidfd).chain(others);
        let mut polled: Vec<PollFd> =
            descriptors.map(|descriptor| PollFd::new(descriptor, PollFlags::IN)).collect();
        let unwatchable =
            || self.lives.iter().filter(|(_, life)| life.pidfd.is_none()).map(|(&pid, _)| pid);
        let can_sleep = !self.lives.is_empty() && unwatchable().next().is_none();
        let timeout =
            Timespec::try_from(if can_sleep { CHECK_INTERVAL } else { POLLING_INTERVAL }).ok();
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, timeout.as_ref()))?;
        let signalled = watchable().zip(&polled).filter(|(_, polled)| !polled.revents().is_empty());
        Ok(signalled
            .map(|((pid, _), _)| pid)
            .chain(unwatchable().filter(|&pid| !is_alive(pid)))
            .collect())
    }

    /// A process greets before its threads do, so reading in order of arrival sees it first.
    fn accept_all(&mut self, listener: &OwnedFd) -> bool {
        while let Ok(connection) = rustix::net::accept_with(listener, SocketFlags::CLOEXEC) {
            // A process in another PID namespace could not be watched.
            if let Ok(pid @ 1..) = socket::peer(&connection) {
                self.silent.push((pid, connection));
            }
        }
        let has_news = !self.silent.is_empty();
        for (pid, connection) in std::mem::take(&mut self.silent) {
            match socket::receive_greeting(&connection) {
                Ok((hello, memory)) => self.greeted(pid, hello, memory, connection),
                Err(Errno::AGAIN) => self.silent.push((pid, connection)),
                Err(_) => {}
            }
        }
        has_news
    }

    fn greeted(&mut self, pid: u32, hello: Hello, memory: Option<OwnedFd>, connection: OwnedFd) {
        match (hello, memory) {
            (Hello::Process, Some(memory)) => self.add_process(pid, &memory),
            (Hello::Thread | Hello::Notes, Some(memory)) => {
                let watched = self.lives.get(&pid).and_then(|life| life.watched.as_ref());
                if let (Some(watched), Ok(ring)) = (watched, Shared::map(memory)) {
                    watched.add_ring(
                        (hello == Hello::Thread).then(|| self.node.new_thread_id()),
                        ring,
                    );
                }
            }
            (Hello::Expect, _) => {
                self.life(pid);
                guests::expect(self.node, &connection);
            }
            (Hello::Keep, _) => guests::serve(self.node, connection, guests::keep),
            (Hello::Flush, _) => guests::serve(self.node, connection, guests::flush),
            _ => {}
        }
    }

    fn life(&mut self, pid: u32) -> &mut Life {
        let pidfd =
            || rustix::process::pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok();
        self.lives.entry(pid).or_insert_with(|| Life { pidfd: pidfd(), watched: None })
    }

    fn add_process(&mut self, pid: u32, memory: &OwnedFd) {
        let Ok(page) = Shared::map(memory) else { return };
        let watched = Arc::new(Watched::new(page));
        let replaced = self.life(pid).watched.replace(watched.clone());
        let parent_pid = if replaced.is_some() { pid } else { watched.page.parent.load(Relaxed) };
        let (id, parent) = (self.next_entry, self.entries.get(&parent_pid).copied());
        self.next_entry += 1;
        self.entries.insert(pid, id);
        // The new one first, so that the node does not look idle in between.
        worker::spawn(self.node, watched, id, pid, parent);
        if let Some(replaced) = replaced {
            replaced.depart(Departure::Replaced);
        }
    }

    fn bury(&mut self, pid: u32) {
        if let Some(watched) = self.lives.remove(&pid).and_then(|life| life.watched) {
            watched.depart(Departure::Died);
        }
    }
}

/// A zombie is dead, unless it is only the first thread that has gone.
fn is_alive(pid: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"));
    status
        .is_ok_and(|status| !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n")))
}
