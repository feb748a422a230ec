//! A user's own program: the input goes to its standard input, its standard output is the answer.

mod exchange;

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use rustix::process::Pid;
use signal_hook::consts::SIGTERM;

use self::exchange::{Exchange, Stop};
use crate::cancel::Cancel;
use crate::outcome::{Answer, InputError, InputErrorKind, SolveError};
use crate::sys::Stat;
use crate::text::{escape, escape_path};

const QUOTED_LINES: usize = 10;

pub(crate) struct Program {
    /// Never empty.
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub timeout: Duration,
    pub max_output: u64,
    /// When the config file that names this program last changed.
    pub configured: Option<SystemTime>,
}

impl Program {
    pub fn new(arguments: Vec<OsString>, folder: PathBuf) -> Self {
        let timeout = Duration::from_secs(10);
        Self { arguments, folder, timeout, max_output: 64 << 20, configured: None }
    }

    pub(super) fn run(&self, input: impl Read, cancel: &Cancel) -> Result<Answer, SolveError> {
        let mut child = self.start()?;
        let group = cancel.guard(Pid::from_child(&child));
        let exchanged = Exchange::run(&mut child, input, self, cancel);
        drop(group);
        // The program itself may have left its group.
        _ = child.kill();
        let status = child.wait()?;
        // Whoever stops a whole service may reach the program a moment before us.
        if status.signal() == Some(SIGTERM) && !cancel.is_raised() {
            std::thread::sleep(Duration::from_millis(200));
        }
        if cancel.is_raised() {
            return Err(io::Error::other("the program was stopped").into());
        }
        let (stop, exchange) = exchanged?;
        match self.complaint(stop, status) {
            None => Ok(Answer { bytes: exchange.output, counts: Vec::new() }),
            Some(failure) => {
                Err(InputError { excerpt: last_lines(&exchange.errors), ..failure }.into())
            }
        }
    }

    fn start(&self) -> io::Result<Child> {
        Command::new(self.executable())
            .args(&self.arguments[1..])
            .current_dir(&self.folder)
            .env_remove("NOTIFY_SOCKET")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .map_err(|error| {
                let name = escape_path(Path::new(&self.arguments[0]));
                io::Error::new(error.kind(), format!("{name}: {error}"))
            })
    }

    /// A bare name is left for the search along `PATH`.
    fn executable(&self) -> PathBuf {
        let name = &self.arguments[0];
        if name.as_encoded_bytes().contains(&b'/') { self.folder.join(name) } else { name.into() }
    }

    fn complaint(&self, stop: Stop, status: ExitStatus) -> Option<InputError> {
        let failure =
            |what: String| InputError::new(InputErrorKind::Command, format!("the program {what}"));
        let timeout = humantime::format_duration(self.timeout);
        Some(match (stop, status.code(), status.signal()) {
            (Stop::Exited, Some(0), _) => return None,
            (Stop::Exited, Some(code), _) => failure(format!("exited with status {code}")),
            (Stop::Exited, None, signal) => {
                let signal = signal.unwrap_or_default();
                let name = signal_hook::low_level::signal_name(signal).unwrap_or("unnamed");
                failure(format!("was killed by signal {signal} ({name})"))
            }
            (Stop::TimedOut, Some(0), _) => failure(format!(
                "exited, but a process it started kept its output open past the timeout of {timeout}"
            )),
            (Stop::TimedOut, ..) => failure(format!("ran past its timeout of {timeout}"))
                .with_hint("a problem's `timeout` in the config sets this limit"),
            (Stop::Flooded(stream), ..) => {
                let limit = ByteSize(self.max_output);
                failure(format!("wrote more than its max_output of {limit} to {stream}"))
                    .with_hint("a problem's `max_output` in the config sets this limit")
            }
        })
    }

    /// When anything that decides this program's answers last changed: the config file, or a file
    /// named in the command. `None` if the program is not from a config file.
    pub fn last_change(&self) -> Option<SystemTime> {
        let configured = self.configured?;
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let executable = self.executable();
        let on_path = std::env::split_paths(&search_path).map(|folder| folder.join(&executable));
        let named = self.arguments.iter().map(|argument| self.folder.join(argument));
        let on_path = on_path.filter_map(|path| last_change_of(&path)).take(1);
        named.filter_map(|path| last_change_of(&path)).chain(on_path).chain([configured]).max()
    }
}

/// `None` unless it is a file. A link on the way counts too: it may have been turned to an older one.
fn last_change_of(path: &Path) -> Option<SystemTime> {
    let file = Stat::at(path).ok().filter(Stat::is_file)?;
    let links = path.ancestors().filter_map(|step| Stat::of_entry(step).ok()).filter(Stat::is_link);
    links.chain([file]).map(|stat| stat.last_touched()).max()
}

/// The end of standard error, quoted.
fn last_lines(errors: &[u8]) -> Option<String> {
    let lines = errors.trim_ascii_end().rsplit(|&byte| byte == b'\n').take(QUOTED_LINES);
    let mut lines: Vec<_> = lines.map(|line| format!("  | {}", escape(line))).collect();
    lines.reverse();
    (!errors.trim_ascii().is_empty()).then(|| lines.join("\n"))
}
