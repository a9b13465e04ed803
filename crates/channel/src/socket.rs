//! The collector's socket. Its name is abstract, so it needs no folder and vanishes with its owner,
//! and binding it elects the one collector of a node. Both ends check that the other is the same user.
//!
//! Connecting and greeting allocate nothing, since a forked child does both.

use crate::Settings;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::io::{Errno, IoSlice, IoSliceMut, Result};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use std::ffi::OsStr;
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

/// The one message that opens a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hello {
    /// Comes with a process page.
    Process,
    /// Comes with a ring, for the sender's latest process page.
    Thread,
    /// From `parlens run` around a launcher. The collector answers with a [`Welcome`] and then
    /// with notices. Once this side sends anything more, it writes all that it has and hangs up.
    Keep,
    /// From `parlens run` under a launcher, which is about to become the program. The collector
    /// answers with a [`Welcome`].
    Expect,
    /// From a reader. The collector writes all that it has and hangs up.
    Flush,
    /// Comes with the ring that the sender's threads share for their notes.
    Notes,
}

/// What `parlens run` needs to start the program, or why it cannot be recorded.
pub enum Welcome {
    Ready { recorder: PathBuf, settings: Settings },
    Refused(String),
}

impl Welcome {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Ready { recorder, settings } => {
                [settings.encode().as_bytes(), b"\0", recorder.as_os_str().as_bytes()].concat()
            }
            Self::Refused(reason) => reason.clone().into_bytes(),
        }
    }

    pub fn decode(message: &[u8]) -> Self {
        let ready = || {
            let (settings, recorder) =
                message.split_at(message.iter().position(|&byte| byte == 0)?);
            let settings = Settings::decode(str::from_utf8(settings).ok()?)?;
            Some(Self::Ready { recorder: OsStr::from_bytes(&recorder[1..]).into(), settings })
        };
        ready().unwrap_or_else(|| Self::Refused(String::from_utf8_lossy(message).into_owned()))
    }
}

fn address(launch: u64) -> Result<SocketAddrUnix> {
    let mut name = [0; 64];
    let mut rest = &mut name[..];
    let _ = write!(rest, "parlens-{}-{launch:016x}", rustix::process::geteuid().as_raw());
    let unused = rest.len();
    SocketAddrUnix::new_abstract_name(&name[..name.len() - unused])
}

fn socket(flags: SocketFlags) -> Result<OwnedFd> {
    let flags = flags | SocketFlags::CLOEXEC;
    rustix::net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)
}

/// Fails with `ADDRINUSE` if this node has a collector already.
pub fn listen(launch: u64) -> Result<OwnedFd> {
    let listener = socket(SocketFlags::NONBLOCK)?;
    rustix::net::bind(&listener, &address(launch)?)?;
    rustix::net::listen(&listener, i32::MAX)?;
    Ok(listener)
}

/// Fails with `CONNREFUSED` if this node has no collector.
pub fn connect(launch: u64) -> Result<OwnedFd> {
    let connection = socket(SocketFlags::empty())?;
    set_socket_timeout(&connection, Timeout::Send, Some(Duration::from_millis(200)))?;
    let address = address(launch)?;
    rustix::io::retry_on_intr(|| rustix::net::connect(&connection, &address))?;
    peer(&connection)?;
    Ok(connection)
}

pub fn greet(launch: u64, hello: Hello, memory: Option<BorrowedFd>) -> Result<OwnedFd> {
    let connection = connect(launch)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if memory.is_some() {
        control.push(SendAncillaryMessage::ScmRights(memory.as_slice()));
    }
    let message = [hello as u8];
    rustix::net::sendmsg(
        &connection,
        &[IoSlice::new(&message)],
        &mut control,
        SendFlags::NOSIGNAL,
    )?;
    Ok(connection)
}

/// Fails with `AGAIN` if the message has not arrived yet.
pub fn receive_greeting(connection: impl AsFd) -> Result<(Hello, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut message = [u8::MAX];
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    rustix::net::recvmsg(connection, &mut [IoSliceMut::new(&mut message)], &mut control, flags)?;
    let memory = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let hellos =
        [Hello::Process, Hello::Thread, Hello::Keep, Hello::Expect, Hello::Flush, Hello::Notes];
    Ok((*hellos.get(usize::from(message[0])).ok_or(Errno::PROTO)?, memory))
}

/// The process at the other end, if it runs as this user. Zero if it is in another PID namespace.
pub fn peer(connection: impl AsFd) -> Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    let (descriptor, out) = (connection.as_fd().as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `out` has room for `len` bytes. rustix's own call cannot represent a zero pid.
    unsafe { libc::getsockopt(descriptor, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut len) };
    if peer.uid == rustix::process::geteuid().as_raw() {
        Ok(peer.pid as u32)
    } else {
        Err(Errno::ACCESS)
    }
}
