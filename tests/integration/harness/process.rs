//! Other processes: their state, suspending them, and a user's program that records its runs.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{Site, wait_until};

/// Config keys: failures come soon, and a busy machine causes none.
pub const PATIENT: &str = "watch.settle = '100ms'\nproblems.own.timeout = '1h'";

pub fn pid(number: u32) -> Pid {
    Pid::from_raw(number as i32).unwrap()
}

/// The fields of `/proc/PID/stat` after the name: the state, the parent, and so on.
fn stat(process: u32) -> Option<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

/// A zombie has ended too.
pub fn has_ended(process: u32) -> bool {
    stat(process).is_none_or(|fields| fields[0] == "Z")
}

pub(super) fn is_asleep(process: u32) -> bool {
    stat(process).is_some_and(|fields| fields[0] == "S")
}

/// Zombies included.
pub fn children_of(parent: u32) -> Vec<u32> {
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    names
        .filter_map(|name| name.to_str()?.parse().ok())
        .filter(|&process| stat(process).is_some_and(|fields| fields[1] == parent.to_string()))
        .collect()
}

/// Holds a process with SIGSTOP. Declare it after whatever it blocks, so that it is dropped first.
#[must_use]
pub struct Suspended(Pid);

impl Suspended {
    pub fn new(process: u32) -> Self {
        kill_process(pid(process), Signal::STOP).unwrap();
        let suspended = Self(pid(process));
        wait_until("it is suspended", || stat(process).is_some_and(|fields| fields[0] == "T"));
        suspended
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        _ = kill_process(self.0, Signal::CONT);
    }
}

impl Site {
    /// A site whose problem `own` runs this script. See `set_program` for `config`.
    pub fn with_program(script: &str, config: &str) -> Self {
        let site = Self::new();
        // `await` also ends with the site, so that a failed test leaves no process behind.
        let prelude = "await() { while [ -e own.sh ] && [ ! -e $1 ]; do sleep 0.05; done; }";
        site.write("own.sh", format!("{prelude}\necho $$ >> runs\n{script}\n"));
        site.set_program(config);
        site
    }

    /// Writes the config: the program, then `config`, in dotted keys.
    pub fn set_program(&self, config: &str) {
        self.deliver("config.toml", format!("problems.own.command = ['sh', 'own.sh']\n{config}"));
    }

    /// Like `with_program`, but the script reads the file `$1` and writes `$2`, which is a `file`
    /// or a `folder` as `output` says.
    pub fn with_file_program(output: &str, script: &str, config: &str) -> Self {
        let site = Self::with_program(script, "");
        site.set_file_program(output, config);
        site
    }

    pub fn set_file_program(&self, output: &str, config: &str) {
        let program = format!(
            "problems.own.command = ['sh', 'own.sh', '{{input}}', '{{output}}']
             problems.own.input = 'file'
             problems.own.output = '{output}'"
        );
        self.deliver("config.toml", format!("{program}\n{config}"));
    }

    /// The process, which is also the group, of each run of that program so far.
    pub fn runs(&self) -> Vec<u32> {
        self.read("runs").unwrap_or_default().lines().map(|line| line.parse().unwrap()).collect()
    }
}
