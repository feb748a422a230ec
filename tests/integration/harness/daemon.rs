//! A program that runs while the test acts. It is killed when dropped.

use std::path::Path;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Site, holds_in_time};

pub struct Daemon<'a> {
    site: &'a Site,
    child: Child,
    log: NamedTempFile,
}

impl<'a> Daemon<'a> {
    pub fn start(site: &'a Site, mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let stream = || log.as_file().try_clone().unwrap();
        let child = command.stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { site, child, log }
    }

    /// The status appears only once the watch is set.
    #[track_caller]
    pub fn ready(self) -> Self {
        self.until("it runs", || {
            self.site.run("status --json").stdout.contains(&format!("\"pid\":{},", self.pid()))
        });
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8(std::fs::read(self.log.path()).unwrap()).unwrap()
    }

    pub fn status(&self) -> Value {
        self.site.run("status --json").json()
    }

    #[track_caller]
    pub fn until(&self, what: &str, condition: impl FnMut() -> bool) {
        if !holds_in_time(condition) {
            let log = self.log();
            let last_lines: Vec<_> = log.lines().rev().take(30).collect();
            panic!(
                "gave up waiting until {what}\nlog, newest first: {last_lines:#?}\n{}",
                self.site.run("status").stdout
            );
        }
    }

    /// Waits until a file in the outbox has this content.
    #[track_caller]
    pub fn gives(&self, result: impl AsRef<Path>, content: &str) {
        let path = Path::new("outbox").join(result);
        self.until(&format!("{path:?} holds {content:?}"), || {
            self.site.read(&path).as_deref() == Some(content)
        });
    }

    #[track_caller]
    pub fn makes(&self, path: &str) {
        self.until(&format!("{path} exists"), || self.site.exists(path));
    }

    #[track_caller]
    pub fn removes(&self, path: &str) {
        self.until(&format!("{path} is gone"), || !self.site.exists(path));
    }

    #[track_caller]
    pub fn logs(&self, text: &str) {
        self.until(&format!("the log has {text:?}"), || self.log().contains(text));
    }

    /// Waits until the status gives this reason for a file.
    #[track_caller]
    pub fn holds(&self, path: &str, reason: &str) {
        let is_it = |file: &Value| {
            file["path"] == path && file["reason"].as_str().unwrap().contains(reason)
        };
        self.until(&format!("{path} waits as {reason:?}"), || {
            self.status()["waiting"].as_array().unwrap().iter().any(is_it)
        });
    }

    /// Waits until the status has an environment error with this text.
    #[track_caller]
    pub fn reports(&self, text: &str) {
        self.until(&format!("an environment error has {text:?}"), || {
            let status = self.status();
            let faults = status["faults"].as_array().unwrap();
            faults.iter().any(|fault| fault.as_str().unwrap().contains(text))
        });
    }

    /// Waits until the status is that of a running daemon with no environment error.
    #[track_caller]
    pub fn recovers(&self) {
        self.until("no environment error is left", || {
            let status = self.status();
            status["running"] == true && status["faults"] == serde_json::json!([])
        });
    }

    /// Waits until the spools have no job, and the inbox has only these files.
    #[track_caller]
    pub fn leaves_in_inbox(&self, files: &[&str]) {
        self.until(&format!("the inbox has only {files:?}"), || self.site.files("inbox") == files);
    }

    /// Sends SIGHUP, and waits until the new config is in force.
    #[track_caller]
    pub fn reload(&self) {
        let reloads = || self.log().matches("reloaded").count();
        let before = reloads();
        self.signal(Signal::HUP);
        self.until("it has reloaded", || reloads() > before);
    }

    /// Returns once the daemon has dealt with all before now: a failure takes a whole `settle`.
    #[track_caller]
    pub fn settles(&self) {
        self.site.write("inbox/marker.tetris", "not a board\n");
        self.makes("outbox/marker.tetris.err");
        _ = std::fs::remove_file(self.site.path("inbox/marker.tetris"));
        std::fs::remove_file(self.site.path("outbox/marker.tetris.err")).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the end, and gives the exit status.
    #[track_caller]
    pub fn ends(&mut self) -> Option<i32> {
        let ended = holds_in_time(|| self.child.try_wait().unwrap().is_some());
        assert!(ended, "it did not end:\n{}", self.log());
        self.child.wait().unwrap().code()
    }

    /// Stops it cleanly, and gives its log.
    #[track_caller]
    pub fn stop(mut self) -> String {
        self.signal(Signal::TERM);
        assert_eq!(self.ends(), Some(0), "{}", self.log());
        self.log()
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
