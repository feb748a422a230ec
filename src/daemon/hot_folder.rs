//! One set of settings, with its folders opened and its threads started.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::Receiver;

use super::recording;
use super::retire::Retirer;
use super::state::{Limits, Policy, SolveResult};
use super::status::{MetricsWriter, StatusWriter};
use crate::activity;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::Engine;
use crate::error::{Fatal, Step};
use crate::history::{History, Segments};
use crate::hook::Hook;
use crate::input::{After, Rules};
use crate::outbox::{Holder, Lock, Outbox, OutboxWriter, Run, Style, sweep};
use crate::pipeline::{Committer, LONGEST_GATHERING, Pool, Pools, thread_count};
use crate::program::{Program, sweep_scratch};
use crate::sys::{Links, MountGuard, Tree, make_last_part, process};
use crate::text::escape_path;
use crate::threads::spawn;

pub(super) type Prepared = Result<Arc<HotFolder>, Fatal>;

/// Prepares a [`HotFolder`] on a thread of its own, since any of its folders may hang.
#[derive(Clone)]
pub(super) struct Loader {
    pub load: Arc<dyn Fn() -> Result<Config, Fatal> + Send + Sync>,
    pub stop: Cancel,
    pub once: bool,
}

impl Loader {
    pub fn prepare(&self, current: Option<Arc<HotFolder>>) -> Loading {
        let (sender, prepared) = crossbeam_channel::bounded(1);
        let (loader, thread_sender) = (self.clone(), sender.clone());
        let started = spawn("loader", move || {
            let _activity = activity::begin(Step::OpenFolders, Path::new(""));
            let folder = (loader.load)()
                .and_then(|config| HotFolder::prepare(config, current.as_deref(), &loader));
            _ = thread_sender.send(folder.map(Arc::new));
        });
        if let Err(error) = started {
            _ = sender.send(Err(error));
        }
        Loading { prepared, started: Instant::now() }
    }
}

/// A [`HotFolder`] that is being prepared.
pub(super) struct Loading {
    pub prepared: Receiver<Prepared>,
    started: Instant,
}

impl Loading {
    pub fn is_stuck(&self) -> bool {
        self.started.elapsed() >= activity::STUCK_AFTER
    }
}

/// All that a task needs. A task keeps the one that it started with, through any reload.
pub(super) struct HotFolder {
    pub config: Config,
    pub policy: Policy,
    pub loaded: SystemTime,
    pub rules: Rules,
    pub engine: Engine,
    pub inbox: Tree,
    pub writer: Arc<OutboxWriter>,
    committer: Arc<Committer<SolveResult>>,
    backlog_committer: Arc<Committer<SolveResult>>,
    pub retirer: Retirer,
    pub history: History,
    /// Once started, it lasts for as long as the outbox is the same.
    pub hook: Option<Arc<Hook>>,
    /// For the inputs that lie on no share of their own.
    pub pools: Pools,
    /// Of the inbox, the outbox, the archive and the failed folder.
    pub guards: [Arc<MountGuard>; 4],
    pub locked_outbox: Arc<LockedOutbox>,
    pub metrics: Option<Arc<MetricsWriter>>,
}

/// What lasts for as long as the outbox is the same.
pub(super) struct LockedOutbox {
    pub run: Arc<Run>,
    /// It holds the lock.
    pub status: StatusWriter,
    /// Clears the temporary files of runs that crashed.
    pub sweeper: JoinHandle<()>,
}

impl HotFolder {
    /// Does all that can fail. A folder that `current` has already is not touched, so one that
    /// hangs or has lost its mount does not stand in the way.
    fn prepare(config: Config, current: Option<&Self>, loader: &Loader) -> Result<Self, Fatal> {
        let guards = std::array::from_fn(|index| match current {
            Some(current) if current.config.folders()[index] == config.folders()[index] => {
                Arc::clone(&current.guards[index])
            }
            _ => MountGuard::new(config.real_folders()[index]),
        });
        let [inbox_guard, outbox_guard, archive_guard, failed_guard] = guards.clone();
        if current.is_none_or(|current| current.config.inbox != config.inbox) {
            make_last_part(&config.inbox).map_err(Fatal::at("make the inbox", &config.inbox))?;
        }
        let programs = config.catalogue.in_force().iter().filter_map(|problem| problem.program());
        programs.for_each(Program::note_files);
        let threads = thread_count(config.threads);
        let pools = Pools::new(threads)?;
        let metrics = match (&config.watch.metrics, current) {
            (wanted, Some(current)) if *wanted == current.config.watch.metrics => {
                current.metrics.clone()
            }
            (wanted, _) => wanted.clone().map(MetricsWriter::start).transpose()?.map(Arc::new),
        };

        let inbox =
            Tree::new(&config.inbox, Links::Refuse).guarded_by(inbox_guard).overriding_modes();
        let tree = Tree::new(&config.outbox, Links::Refuse).guarded_by(outbox_guard);
        // The hook is told only of results that are on disk.
        let style = Style { sync: config.output.sync || config.hook.is_some(), ..config.output };
        let outbox = Outbox::new(tree, style, config.after, &config.catalogue);
        let on_same_outbox = current.filter(|current| current.config.outbox == config.outbox);
        let history = |earlier| {
            let (size, inputs_leave) = (config.watch.history_size.0, config.after != After::Keep);
            History::open(Segments::of(outbox.tree.clone()), earlier, size, inputs_leave)
        };
        let (locked_outbox, history) = match on_same_outbox {
            Some(current) => (Arc::clone(&current.locked_outbox), history(Some(&current.history))),
            None => LockedOutbox::open(&outbox, &loader.stop, || history(None))?,
        };
        let hook = match on_same_outbox.and_then(|current| current.hook.clone()) {
            None if config.hook.is_some() => {
                Some(Arc::new(Hook::start(history.clone(), loader.stop.clone())?))
            }
            hook => hook,
        };
        let writer = OutboxWriter::new(outbox, Arc::clone(&locked_outbox.run));
        let kept = [(&*config.archive, archive_guard), (&*config.failed, failed_guard)];
        let new_committer = |longest_gathering| {
            let history = history.clone();
            Committer::observed(longest_gathering, move |moment, results| {
                recording::observe(&history, moment, results)
            })
        };
        let committer = new_committer(Duration::ZERO);
        // Where inputs compete for their results' names, one thread has to give them out.
        let backlog_committer = match writer.outbox.labels_owners {
            true => Arc::clone(&committer),
            false => new_committer(LONGEST_GATHERING),
        };
        let problems = config.catalogue.in_force().iter();
        let keeps_order =
            problems.filter_map(|problem| problem.program()).any(|program| program.jobs == Some(1));
        Ok(Self {
            loaded: SystemTime::now(),
            policy: Policy {
                eager: config.watch.eager,
                settle: config.watch.settle,
                linger: config.watch.linger,
                rescan: config.watch.rescan,
                events: config.watch.events && !loader.once,
                after: config.after,
                marker: config.marker.clone(),
                prune: config.prune,
                naming: config.output.naming,
                threads,
                keeps_order,
                limits: Limits::default(),
                once: loader.once,
                stop: loader.stop.clone(),
            },
            rules: config.rules(&config.inbox, &[]),
            engine: config.engine(),
            committer,
            backlog_committer,
            retirer: Retirer::new(
                inbox.clone(),
                kept,
                Arc::clone(&writer),
                history.clone(),
                config.hook.is_some(),
                loader.stop.clone(),
            ),
            history,
            hook,
            config,
            inbox,
            writer,
            pools,
            guards,
            locked_outbox,
            metrics,
        })
    }

    /// Brings these settings into force. It cannot fail.
    pub fn activate(&self) {
        let Config { inbox, outbox, .. } = &self.config;
        log::info!("inbox {}, outbox {}", escape_path(inbox), escape_path(outbox));
        self.hook.iter().for_each(|hook| hook.set_program(self.config.hook.clone()));
        // A reload is how an operator says that a folder is to do without its mount. That holds
        // only where no input could leave for a place that the mount would hide when it returns.
        if self.config.after == After::Keep {
            self.outbox_guard().forget_missing(|_| true);
        }
        let [inbox, _, kept @ ..] = self.config.real_folders();
        let holds_kept_inputs = |point: &Path| {
            kept.iter().any(|kept| kept.starts_with(point) || point.starts_with(kept))
        };
        self.guards[0]
            .forget_missing(|point| !inbox.starts_with(point) && !holds_kept_inputs(point));
    }

    /// The hook, if these settings have one.
    pub fn active_hook(&self) -> Option<&Hook> {
        self.hook.as_deref().filter(|_| self.config.hook.is_some())
    }

    /// A fresh arrival's result does not wait for the large groups of the backlog.
    pub fn committer_for(&self, pool: Pool) -> &Committer<SolveResult> {
        if pool == Pool::Backlog { &self.backlog_committer } else { &self.committer }
    }

    pub fn outbox_guard(&self) -> &MountGuard {
        &self.guards[1]
    }

    pub fn panicked() -> Fatal {
        Fatal::Refused("dropsolve panicked while loading the settings; this is a bug".into())
    }
}

impl LockedOutbox {
    /// The history may be read only under the lock.
    fn open(
        outbox: &Outbox,
        stop: &Cancel,
        open_history: impl FnOnce() -> History,
    ) -> Result<(Arc<Self>, History), Fatal> {
        let root = outbox.tree.root().to_owned();
        make_last_part(&root).map_err(Fatal::at("make the outbox", &root))?;
        let lock = Lock::take(&outbox.tree, Holder::Daemon)?;
        process::end_earlier_runs(&root);
        outbox.note_first_use();
        let run = Arc::new(Run::start(&root).map_err(Fatal::at("write to the outbox", &root))?);
        let history = open_history();
        let status =
            StatusWriter::start(outbox.tree.clone(), lock, Arc::clone(&run), history.clone())?;
        let stop = stop.clone();
        let sweeper = spawn("sweeper", move || {
            sweep_scratch();
            sweep(&root, &stop);
        })?;
        Ok((Arc::new(Self { run, status, sweeper }), history))
    }
}
