//! Serves the `parlens` commands that connect to the collector.

use crate::node::Node;
use crate::staging::{self, Staged};
use parlens_channel::Settings;
use parlens_channel::socket::Welcome;
use rustix::fd::OwnedFd;
use rustix::net::{RecvFlags, SendFlags};
use std::sync::Arc;
use std::time::Duration;

/// How long processes that are on their way out are waited for.
const STRAGGLERS: Duration = Duration::from_millis(300);
/// A guest has a limit of its own, and hangs up first.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn serve(node: &Arc<Node>, connection: OwnedFd, talk: fn(&Node, &Arc<OwnedFd>)) {
    node.update(|state| state.present += 1);
    let leave = |node: &Node| node.update(|state| state.present -= 1);
    let own = node.clone();
    let spawned = std::thread::Builder::new().spawn(move || {
        talk(&own, &Arc::new(connection));
        leave(&own);
    });
    if spawned.is_err() {
        leave(node);
    }
}

fn answer(connection: &OwnedFd, welcome: &Welcome) {
    let _ =
        rustix::net::send(connection, &welcome.encode(), SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
}

/// The program starts on this node, so it need not wait for the file system.
pub fn expect(node: &Node, connection: &OwnedFd) {
    let ready = |recorder| Welcome::Ready { recorder, settings: node.settings.clone() };
    answer(
        connection,
        &staging::in_memory(node).map_or_else(|| Welcome::Refused(staging::NOWHERE.into()), ready),
    );
}

/// The launcher may start ranks on other nodes, so the recorder must be put where they can see it.
pub fn keep(node: &Node, connection: &Arc<OwnedFd>) {
    node.update(|state| state.active += 1);
    let staged = node.folder.wait().clone().and_then(|folder| {
        let staged = Staged::create(node, &folder).ok_or(staging::NOWHERE)?;
        Ok((Settings { folder, program: staged.program.clone(), ..node.settings.clone() }, staged))
    });
    match &staged {
        Ok((settings, staged)) => answer(
            connection,
            &Welcome::Ready { recorder: staged.recorder.clone(), settings: settings.clone() },
        ),
        Err(reason) => answer(connection, &Welcome::Refused(reason.clone())),
    }
    node.update(|state| {
        state.keeper = Some(connection.clone());
        state.deliver();
    });

    // A machine's first perf event takes some 10 ms to open. Here that passes while the launcher starts.
    let _warm = parlens_channel::sampling::open_cpu_clock(u32::MAX);

    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recv(connection, &mut [0; 1], RecvFlags::empty())
    });
    wait_for_stragglers(node);
    // If `parlens run` was killed, or left a daemon, processes may yet start that need the recorder.
    let is_over = received.is_ok_and(|(len, _)| len > 0) && node.state.lock().workers == 0;
    if is_over && let Ok((_, staged)) = &staged {
        staged.remove();
    }
    node.update(|state| state.active -= 1);
    node.write_now(PATIENCE);
    node.update(|state| state.keeper = None);
    if !is_over && let Ok((_, staged)) = &staged {
        let _ = rustix::net::shutdown(connection, rustix::net::Shutdown::Both);
        node.changed.wait_while(&mut node.state.lock(), |state| state.workers > 0);
        staged.remove();
    }
}

pub fn flush(node: &Node, _: &Arc<OwnedFd>) {
    wait_for_stragglers(node);
    node.write_now(PATIENCE);
}

fn wait_for_stragglers(node: &Node) {
    node.changed.wait_while_for(&mut node.state.lock(), |state| state.workers > 0, STRAGGLERS);
}
