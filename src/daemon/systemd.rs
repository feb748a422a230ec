//! The service manager's protocol, `sd_notify(3)`. Without a manager every call does nothing.
//!
//! The `sd-notify` crate knows no abstract sockets, and blocks while the manager does not read.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::status::Status;

pub(super) fn ready() {
    notify("READY=1");
}

pub(super) fn reloading() {
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    notify(&format!("RELOADING=1\nMONOTONIC_USEC={}", now.as_micros()));
}

/// Reports a start that is waiting for something. It counts as ready, so that other units do not
/// wait too.
pub(super) fn waiting(reason: &str) {
    notify(&format!("READY=1\nWATCHDOG=1\nSTATUS={reason}"));
}

pub(super) fn stopping() {
    notify("STOPPING=1");
}

/// The watchdog's ping and the status line. The event loop sends them, so that a stuck loop gets
/// the service restarted and a long solve does not.
pub(super) struct Heartbeat {
    watchdog: Option<Duration>,
    last_line: String,
}

impl Heartbeat {
    pub fn new() -> Self {
        let number = |name| std::env::var(name).ok()?.parse::<u64>().ok();
        let is_for_us =
            number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
        let watchdog = number("WATCHDOG_USEC").filter(|&time| is_for_us && time > 0);
        Self { watchdog: watchdog.map(Duration::from_micros), last_line: String::new() }
    }

    /// The longest pause between beats that is safe.
    pub fn longest_pause(&self) -> Duration {
        self.watchdog.map_or(Duration::MAX, |timeout| timeout / 3)
    }

    pub fn beat(&mut self, status: &Status) {
        if self.watchdog.is_some() {
            notify("WATCHDOG=1");
        }
        let line = format!("STATUS={}", status.summary());
        if line != self.last_line {
            notify(&line);
            self.last_line = line;
        }
    }
}

fn notify(message: &str) {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let send = || -> io::Result<usize> {
        let address = match name.as_encoded_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name)?,
            None => SocketAddr::from_pathname(&name)?,
        };
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(Duration::from_millis(20)))?;
        socket.send_to_addr(format!("{message}\n").as_bytes(), &address)
    };
    if let Err(error) = send() {
        log::debug!("cannot notify the service manager: {error}");
    }
}
