//! `dropsolve solve`

use std::fs::File;
use std::io::{self, Read, Seek};
use std::mem;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::settings::Settings;
use super::{Exit, args, logging, service, signals, stdout};
use crate::cancel::Cancel;
use crate::config::{Config, Overrides};
use crate::engine::{Engine, SolveOptions, Solved};
use crate::error::{EnvError, Fatal, Step};
use crate::input::{Input, InputPath};
use crate::outbox::{Body, Format};
use crate::outcome::{InputError, InputErrorKind};
use crate::pipeline::{Abort, Pool, ProgramRun};
use crate::pipeline::{build_pool, thread_count};
use crate::program::sweep_scratch;
use crate::report::{Picture, Rewindable, terminal};
use crate::solvers::LargeFile;
use crate::sys::{Folder, Links};
use crate::sys::{Stat, real_path};
use crate::text::escape_path;

/// Answers wait in memory for their turn, so only this many per thread are solved ahead.
const AHEAD_PER_THREAD: usize = 8;

pub(super) fn run(arguments: &args::Solve, settings: &Settings) -> Result<Exit, Fatal> {
    let overrides = Overrides {
        problem: arguments.problem.clone(),
        encoding: arguments.encoding,
        // A picture is for people, whatever format the config asks for.
        format: if arguments.explain { Some(Format::Text) } else { arguments.format },
        ..Overrides::default()
    };
    let config = settings.adopt_in_passing(overrides)?;
    service::note_if_unused(settings.source.as_deref());
    let cancel = Cancel::default();
    if config.catalogue.has_programs() {
        signals::exit_on_interrupt(&cancel)?;
        sweep_scratch();
    }
    let solver = OperandSolver {
        engine: config.engine(),
        cancel: cancel.clone(),
        inbox: real_path(&config.inbox),
        explains: arguments.explain,
        threads: config.threads,
    };
    let mut inputs: Vec<_> = arguments.files.iter().map(|file| Operand::named(file)).collect();
    match inputs.iter().filter(|input| matches!(input, Operand::Stdin)).count() {
        0 if inputs.is_empty() => inputs.push(Operand::Stdin),
        0 | 1 => {}
        _ => return Err(Fatal::Refused("standard input (`-`) can be read only once".into())),
    }

    let mut printer = Printer {
        config: &config,
        cancel,
        names_inputs: inputs.len() > 1,
        has_drawn: false,
        exit: Exit::Success,
    };
    if let [input] = &inputs[..] {
        return printer.print(input, solver.solve(input)).map(|_| printer.exit);
    }
    let pool = build_pool("solver", thread_count(config.threads))?;
    for some in inputs.chunks(pool.current_num_threads() * AHEAD_PER_THREAD) {
        let replies: Vec<_> =
            pool.install(|| some.par_iter().map(|input| solver.solve(input)).collect());
        for (input, reply) in some.iter().zip(replies) {
            if !printer.print(input, reply)? {
                return Ok(printer.exit);
            }
        }
    }
    Ok(printer.exit)
}

enum Operand<'a> {
    Stdin,
    File(&'a Path),
}

impl<'a> Operand<'a> {
    fn named(path: &'a Path) -> Self {
        if path == Path::new("-") { Self::Stdin } else { Self::File(path) }
    }

    fn name(&self) -> &Path {
        match self {
            Self::Stdin => Path::new("<stdin>"),
            Self::File(path) => path,
        }
    }
}

#[derive(Clone)]
struct OperandSolver {
    engine: Engine,
    cancel: Cancel,
    inbox: PathBuf,
    explains: bool,
    threads: usize,
}

/// What there is to print for one input.
struct Reply {
    solved: Solved,
    drawing: Option<String>,
}

impl OperandSolver {
    fn solve(&self, input: &Operand) -> Result<Reply, EnvError> {
        let Operand::File(path) = input else {
            let options = SolveOptions::new(None, &self.cancel);
            let file = io::stdin().as_fd().try_clone_to_owned().map(File::from).ok();
            let large = file.as_ref().and_then(|file| self.as_large(file, &Stat::of(file).ok()?));
            return match large {
                Some(large) => self.solve_large(&large, 0, options),
                None => self.solve_stream(io::stdin().lock(), 0, options),
            };
        };
        let folder = real_path(
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref()),
        );
        let mut solver = self.clone();
        solver.engine.catalogue.locator = self.engine.catalogue.locator.right_in(&folder);
        solver.solve_file(path, &folder)
    }

    /// Solves one file. `folder` is the real path of its folder.
    fn solve_file(&self, path: &Path, folder: &Path) -> Result<Reply, EnvError> {
        let unreadable = |error| Step::Read.failed(error);
        let file = File::open(path).map_err(unreadable)?;
        let stat = Stat::of(&file).map_err(unreadable)?;
        let path = self.path_for_programs(path, folder);
        let modified = stat.is_file().then(|| stat.modified());
        let options = SolveOptions { modified, ..SolveOptions::new(Some(&path), &self.cancel) };
        if let Some(solved) = self.solve_with_companions(&InputPath::new(&path), folder) {
            return Ok(Reply { solved: solved?, drawing: None });
        } else if let Some(large) = self.as_large(&file, &stat) {
            return self.solve_large(&large, stat.size(), options);
        }
        if self.explains && stat.is_file() {
            self.explain(file, stat.size(), options)
        } else {
            self.solve_stream(file, stat.size(), options)
        }
    }

    /// Solves a file with its companions, which lie in `folder`. Returns `None` if its problem
    /// takes no companions.
    fn solve_with_companions(
        &self,
        path: &InputPath,
        folder: &Path,
    ) -> Option<Result<Solved, EnvError>> {
        let problem =
            self.engine.catalogue.assigned_to(path.as_path()).filter(|it| !it.with.is_empty())?;
        let folder = Arc::new(Folder::open(folder, Links::Follow).ok()?);
        let input = Input::open(&folder, path, Pool::Large).ok()?;
        let missing = input.find_companions(problem, |_| Ok(false)).ok()?;
        if missing != 0 {
            let message = format!(
                "it lacks its companions: {}",
                problem.name_companions(path.name(), missing)
            );
            let error = InputError::new(InputErrorKind::Malformed, message);
            return Some(Ok(Solved::new(Some(Arc::clone(problem)), Err(error.into()))));
        }
        let run = ProgramRun::new(
            path.clone(),
            Arc::clone(problem),
            input.stat.version(),
            input.stat.changed(),
        );
        Some(match input.run_program(&self.engine, &run, None, &self.cancel) {
            Ok(solved) => Ok(Arc::into_inner(solved)?),
            Err(Abort::Env(error)) => Err(error),
            Err(_) => Err(Step::RunProgram.failed(io::ErrorKind::Interrupted.into())),
        })
    }

    /// The file, if it is worth solving on several threads.
    fn as_large<'a>(&'a self, file: &'a File, stat: &Stat) -> Option<LargeFile<'a>> {
        let size = (stat.is_file() && !self.explains).then(|| stat.size())?;
        LargeFile::new(file, size, || thread_count(self.threads), &self.cancel)
    }

    fn solve_large(
        &self,
        file: &LargeFile,
        size: u64,
        options: SolveOptions,
    ) -> Result<Reply, EnvError> {
        Ok(Reply { solved: self.engine.solve_large(file, size, options)?, drawing: None })
    }

    /// Solves an input that can be read only once.
    fn solve_stream(
        &self,
        stream: impl Read,
        size: u64,
        options: SolveOptions,
    ) -> Result<Reply, EnvError> {
        if !self.explains {
            return Ok(Reply { solved: self.engine.solve(stream, size, options)?, drawing: None });
        }
        let stream = Rewindable::new(stream, self.engine.max_size);
        self.explain(stream.map_err(|error| Step::Read.failed(error))?, size, options)
    }

    fn explain(
        &self,
        mut input: impl Read + Seek,
        size: u64,
        options: SolveOptions,
    ) -> Result<Reply, EnvError> {
        let solved = self.engine.solve(&mut input, size, options)?;
        let drawing = match Picture::of(&solved, &self.engine.catalogue, input, terminal::room()) {
            Ok(picture) => terminal::draw(&picture),
            Err(reason) => format!("{reason}\n"),
        };
        Ok(Reply { solved, drawing: Some(drawing) })
    }

    /// A program is told the path below the inbox, as in the daemon, or else the path as given.
    fn path_for_programs(&self, path: &Path, folder: &Path) -> PathBuf {
        match folder.strip_prefix(&self.inbox) {
            Ok(below) => below.join(path.file_name().unwrap_or_default()),
            Err(_) => path.strip_prefix(".").unwrap_or(path).to_owned(),
        }
    }
}

struct Printer<'a> {
    config: &'a Config,
    cancel: Cancel,
    names_inputs: bool,
    has_drawn: bool,
    exit: Exit,
}

impl Printer<'_> {
    /// Prints one input's outcome. Returns whether to go on, which is pointless once the pipe has
    /// closed.
    fn print(&mut self, input: &Operand, reply: Result<Reply, EnvError>) -> Result<bool, Fatal> {
        // The signal's thread is about to end the process, and a cancelled run is no error.
        while self.cancel.is_raised() {
            std::thread::park();
        }
        let name = escape_path(input.name());
        let Reply { solved, drawing } = match reply {
            Ok(reply) => reply,
            Err(error) => {
                self.exit = Exit::Trouble;
                logging::last_words(&Fatal::Refused(format!("{name}: {error}")));
                return Ok(error.step != Step::TrustProgram);
            }
        };
        if solved.outcome.is_err() {
            self.exit = self.exit.max(Exit::Failure);
        }
        if let Some(drawing) = drawing {
            let gap = if mem::replace(&mut self.has_drawn, true) { "\n" } else { "" };
            let heading = terminal::heading(&name, solved.problem_name());
            // The failure still goes to standard error if the pipe has closed.
            if !stdout::write(format!("{gap}{heading}\n\n{drawing}\n"))? && solved.outcome.is_ok() {
                return Ok(false);
            }
        }
        let format = self.config.output.format;
        let body = Body::of(format, input.name(), &solved);
        let unprintable = || Fatal::to(format!("print the answer of {name}"));
        let body = body.map_err(unprintable())?;
        let mut bytes = body.reader().map_err(unprintable())?;
        match (format, &solved.outcome) {
            (Format::Text, Err(_)) => Ok(io::copy(&mut bytes, &mut io::stderr())).map(|_| true),
            (Format::Text, Ok(_)) if self.names_inputs => {
                stdout::copy_as_line(format!("{name}: ").as_bytes().chain(bytes))
            }
            _ => stdout::copy(bytes),
        }
    }
}
