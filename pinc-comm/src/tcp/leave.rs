//! Leaving the job, so that an exit is not taken for a death and nothing sent is lost.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Endpoint;
use super::switchboard::{Switchboard, Way};
use crate::ErrorKind;
use crate::ucx::Lane;

/// How long a rank that has failed waits for its last words to arrive.
const HASTE: Duration = Duration::from_secs(1);
/// Launchers report the first rank to exit. A rank that has only lost another stays this long,
/// so that the one at fault, which said goodbye before it exited, is the first. Its door stays open
/// too, so a rank that was just about to link to it still hears the cause.
const PRECEDENCE: Duration = Duration::from_millis(250);

/// A peer on the lane that gives no receipt for this long may be gone, which only a link shows.
const RECEIPT_DELAY: Duration = Duration::from_millis(300);

static ENDPOINTS: Mutex<Vec<Weak<Endpoint>>> = Mutex::new(Vec::new());

/// Makes the process say goodbye even if it calls `exit` without dropping its `World`.
pub(super) fn leave_at_exit(endpoint: &Arc<Endpoint>) {
    static HOOK: Once = Once::new();
    // SAFETY: the handler is a plain function, and does not unwind.
    HOOK.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    let mut endpoints = ENDPOINTS.lock().unwrap_or_else(PoisonError::into_inner);
    endpoints.retain(|other| other.strong_count() > 0);
    endpoints.push(Arc::downgrade(endpoint));
}

extern "C" fn at_exit() {
    let Ok(endpoints) = ENDPOINTS.try_lock() else { return };
    for endpoint in endpoints.iter().filter_map(Weak::upgrade).filter(|it| !it.is_inherited()) {
        // `exit` from a signal handler may have interrupted the holder of the lock.
        let unlocked = || endpoint.board.try_lock().is_ok();
        if wait_until(HASTE, unlocked) {
            leave(&endpoint);
        }
    }
}

/// Says goodbye, and waits until the peers' kernels have all that was sent. Closing earlier
/// could reset a connection, and drop a message that a peer has yet to read. The lane has no such
/// signal, so there each peer gives a receipt.
pub(super) fn leave(endpoint: &Endpoint) {
    let mut board = endpoint.lock();
    if board.farewell.is_some() {
        return;
    }
    board.farewell = Some(board.ledger.farewell());
    let mut on_lane: BTreeSet<_> = board.lane.iter().flat_map(Lane::peers).collect();
    on_lane.iter().for_each(|&rank| board.say_goodbye(rank, Way::Lane));
    board.linked().into_iter().for_each(|rank| board.say_goodbye(rank, Way::Link));
    let (started, failure) = (Instant::now(), board.failure);
    let limit = if failure.is_some() || thread::panicking() { HASTE } else { endpoint.timeout };
    drop(board);

    let close = |board: &mut Switchboard| {
        (board.closed, board.chores, board.lane) = (true, true, None);
    };
    let delivered = || {
        let mut board = endpoint.lock();
        board.drain();
        on_lane.retain(|&rank| !board.has_left(rank));
        if started.elapsed() >= RECEIPT_DELAY {
            on_lane.iter().for_each(|&rank| board.want(rank));
        }
        let may_go = failure != Some(ErrorKind::RankLost) || started.elapsed() >= PRECEDENCE;
        (on_lane.is_empty() && all_delivered(&board) && may_go).then(|| close(&mut board)).is_some()
    };
    if !wait_until(limit, delivered) {
        close(&mut endpoint.lock());
    }
}

fn all_delivered(board: &Switchboard) -> bool {
    let mut delivered = board.wanted.is_empty();
    for peer in board.peers.values() {
        let Some(link) = &peer.link else { continue };
        if peer.outbox.is_empty() {
            // This wakes the peer's service thread, which reads the goodbye and hangs up.
            link.socket.stop_sending();
        }
        delivered &= peer.outbox.is_empty() && link.socket.is_delivered();
    }
    delivered
}

fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !done() {
        if started.elapsed() >= limit {
            return false;
        }
        thread::sleep((started.elapsed() / 8).min(Duration::from_millis(50)));
    }
    true
}
