//! One set of settings, with its folders opened and its threads started.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::Receiver;

use super::messages::Looked;
use super::pause::PauseFollower;
use super::policy::{Limits, Policy};
use super::retention_thread::RetentionThread;
use super::status::{MetricsWriter, StatusWriter};
use super::{systemd, tasks};
use crate::activity;
use crate::archive::ArchiveDir;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::Engine;
use crate::error::{Fatal, Step};
use crate::history::{History, Segments};
use crate::hook::Hook;
use crate::input::{After, Rules};
use crate::migrate::EarlierResults;
use crate::outbox::{Existing, Holder, Lock, Outbox, OutboxWriter, Run, sweep};
use crate::pipeline::{Committer, Pools, thread_count};
use crate::program::sweep_scratch;
use crate::retention::{Lists, Retention};
use crate::spool::{JobSteps, MOUNTS_FILE, SPOOL_FOLDER, Spools};
use crate::sys::{Links, MountGuard, Tree, Version, make_last_part};
use crate::text::escape_path;
use crate::threads::spawn;

pub(super) type Prepared = Result<Arc<HotFolder>, Fatal>;

/// Prepares a [`HotFolder`] on a thread of its own, since any of its folders may hang.
#[derive(Clone)]
pub(super) struct Loader {
    pub load: Arc<dyn Fn() -> Result<Config, Fatal> + Send + Sync>,
    pub stop: Cancel,
    pub once: bool,
    /// Ends the programs that an earlier daemon left running on an outbox that has just been
    /// locked. It affects the whole process, so tests replace it.
    pub end_earlier_runs: fn(&Path),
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

/// All that a task needs. A task keeps the `HotFolder` that it started with, through any reload.
pub(super) struct HotFolder {
    pub config: Arc<Config>,
    pub policy: Policy,
    pub loaded: SystemTime,
    /// The size of each pool, and how many programs run at once.
    pub threads: usize,
    pub rules: Rules,
    pub engine: Engine,
    pub inbox: Tree,
    pub writer: Arc<OutboxWriter>,
    pub committer: Arc<Committer<(Version, Looked)>>,
    pub jobs: Arc<JobSteps>,
    pub history: History,
    /// Once started, the hook lasts for as long as the outbox is the same.
    pub hook: Option<Arc<Hook>>,
    /// The pools for inputs that are not on a separate mount.
    pub pools: Pools,
    /// The mount guards of the inbox, the outbox, the archive and the failed folder.
    pub guards: [Arc<MountGuard>; 4],
    pub locked_outbox: Arc<LockedOutbox>,
    pub metrics: Option<Arc<MetricsWriter>>,
    pub retention: RetentionThread,
}

/// The part that survives a reload, as long as the outbox stays the same.
pub(super) struct LockedOutbox {
    pub run: Arc<Run>,
    /// The status writer, which also holds the outbox's lock.
    pub status: StatusWriter,
    pub pause: PauseFollower,
    retention_lists: Arc<Lists>,
    /// Clears the temporary files of runs that crashed.
    pub sweeper: JoinHandle<()>,
}

impl HotFolder {
    /// Does every step that can fail. A folder that `current` already has is not touched, so a
    /// reload works even if that folder hangs or has lost its mount.
    fn prepare(config: Config, current: Option<&Self>, loader: &Loader) -> Result<Self, Fatal> {
        config.check_for_daemon()?;
        let guards = std::array::from_fn(|index| match current {
            Some(current) if current.config.folders()[index] == config.folders()[index] => {
                Arc::clone(&current.guards[index])
            }
            _ => MountGuard::new(config.real_folders()[index]),
        });
        let [inbox_guard, outbox_guard, archive_guard, failed_guard] = guards.clone();
        let on_same_inbox = current.filter(|current| current.config.inbox == config.inbox);
        if on_same_inbox.is_none() {
            make_last_part(&config.inbox).map_err(Fatal::at("make the inbox", &config.inbox))?;
        }
        let inbox =
            Tree::new(&config.inbox, Links::Refuse).guarded_by(inbox_guard).overriding_modes();
        let (spools, stop) = match on_same_inbox {
            Some(current) => (Arc::clone(&current.jobs.spools), current.policy.stop.clone()),
            None => (Arc::default(), loader.stop.for_task()),
        };
        let is_queue = config.after != After::Keep;
        if is_queue && on_same_inbox.is_none_or(|current| !current.policy.is_queue) {
            open_queue(
                &config,
                (&inbox, &spools),
                &guards,
                current.is_none() && !loader.once,
                &stop,
            )?;
        }
        let threads = thread_count(config.threads);
        let pools = Pools::new(threads)?;
        let metrics = match (&config.watch.metrics, current) {
            (wanted, Some(current)) if *wanted == current.config.watch.metrics => {
                current.metrics.clone()
            }
            (wanted, _) => wanted.clone().map(MetricsWriter::start).transpose()?.map(Arc::new),
        };

        let tree = Tree::new(&config.outbox, Links::Refuse).guarded_by(outbox_guard);
        let rules = config.rules(&config.inbox, &[]);
        let mut outbox = Outbox::of_inbox(tree, &config, rules.clone());
        // The hook is told only of results that are on disk.
        outbox.style.sync |= config.hook.is_some();
        let on_same_outbox = current.filter(|current| current.config.outbox == config.outbox);
        let history = |earlier| {
            History::open(Segments::of(outbox.tree.clone()), earlier, config.watch.history_size.0)
        };
        let (locked_outbox, history) = match on_same_outbox {
            Some(current) => (Arc::clone(&current.locked_outbox), history(Some(&current.history))),
            None => {
                let is_paused = current.is_some_and(|it| it.locked_outbox.pause.id().is_some());
                LockedOutbox::open(&outbox, loader, is_paused, || history(None))?
            }
        };
        let hook = match on_same_outbox.and_then(|current| current.hook.clone()) {
            None if config.hook.is_some() => {
                Some(Arc::new(Hook::start(history.clone(), loader.stop.clone())?))
            }
            hook => hook,
        };
        let before = on_same_outbox.map(|current| &current.jobs.earlier);
        let earlier = EarlierResults::for_daemon(&config, &outbox, before);
        let writer = OutboxWriter::new(outbox, Arc::clone(&locked_outbox.run));
        if on_same_outbox.is_none() {
            writer.outbox.note_origin();
        }
        let [archive, failed] = [(&config.archive, archive_guard), (&config.failed, failed_guard)]
            .map(|(path, guard)| {
                ArchiveDir::new(&inbox, path, || Tree::new(path, Links::Refuse).guarded_by(guard))
            });
        let (policy, config) = (policy_for(&config, loader.once, stop.clone()), Arc::new(config));
        let retention = Arc::new(Retention {
            config: Arc::clone(&config),
            lists: Arc::clone(&locked_outbox.retention_lists),
            inbox: inbox.clone(),
            outbox: writer.outbox.tree.clone(),
            archive: archive.clone(),
            failed: failed.clone(),
        });
        let committer = {
            let (history, retention) = (history.clone(), Arc::clone(&retention));
            Committer::observed(move |moment, results| {
                tasks::record_kept_results((&history, &retention), moment, results)
            })
        };

        let jobs = Arc::new(JobSteps {
            spools,
            config: Arc::clone(&config),
            engine: config.engine(),
            rules: rules.clone(),
            inbox: inbox.clone(),
            archive,
            failed,
            writer: Arc::clone(&writer),
            history: history.clone(),
            earlier,
            retention: Arc::clone(&retention),
            stop,
        });
        let retention =
            RetentionThread::start(retention, &locked_outbox, (&policy.stop, loader.once))?;
        let folder = Self {
            loaded: SystemTime::now(),
            engine: config.engine(),
            policy,
            threads,
            rules,
            committer,
            jobs,
            history,
            hook,
            config,
            inbox,
            writer,
            pools,
            guards,
            locked_outbox,
            metrics,
            retention,
        };
        if on_same_inbox.is_none() {
            folder.remember_mounts();
        }
        Ok(folder)
    }

    /// Saves a queue's mounts for its next start. Other tasks report an inbox that is not writable.
    pub fn remember_mounts(&self) {
        if self.policy.is_queue {
            _ = self
                .jobs
                .remember_mounts()
                .inspect_err(|error| log::debug!("cannot note the mounts: {error}"));
        }
    }

    /// Brings these settings into force. It cannot fail.
    pub fn activate(&self) {
        let Config { inbox, outbox, .. } = &*self.config;
        log::info!("inbox {}, outbox {}", escape_path(inbox), escape_path(outbox));
        self.retention.begin();
        self.hook.iter().for_each(|hook| hook.set_program(self.config.hook.clone()));
        // A reload is how an operator tells the daemon to go on without a missing mount. That is
        // allowed only where no input could leave for a place that the mount would hide on its
        // return.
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

    pub fn outbox_guard(&self) -> &MountGuard {
        &self.guards[1]
    }

    pub fn panicked() -> Fatal {
        Fatal::Refused("dropsolve panicked while loading the settings; this is a bug".into())
    }
}

fn policy_for(config: &Config, once: bool, stop: Cancel) -> Policy {
    Policy {
        eager: config.watch.eager,
        settle: config.watch.settle,
        linger: config.watch.linger,
        rescan: config.watch.rescan,
        events: config.watch.events && !once,
        is_queue: config.after != After::Keep,
        marker: config.marker.clone(),
        prune: config.prune,
        replaces: config.output.existing == Some(Existing::Replace),
        problems: config.catalogue.in_force().to_vec(),
        limits: Limits::default(),
        once,
        is_paused: false,
        stop,
    }
}

/// Refuses a second daemon on the queue, and has the guards expect the mounts that its spool
/// remembers. Nothing can be done without the outbox's mount, so with `waits` this waits for it.
fn open_queue(
    config: &Config,
    (inbox, spools): (&Tree, &Spools),
    guards: &[Arc<MountGuard>; 4],
    waits: bool,
    stop: &Cancel,
) -> Result<(), Fatal> {
    let mut has_warned = false;
    loop {
        let mounts = match spools.remembered_mounts(inbox) {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                let inbox = escape_path(&config.inbox);
                return Err(Fatal::Refused(format!(
                    "another daemon is already running on the inbox {inbox}; a queue has one daemon"
                )));
            }
            // The first listing reports any other error, and tries again.
            mounts => mounts.unwrap_or_default(),
        };
        let outbox = MountGuard::new(config.real_folders()[1]);
        outbox.expect(&mounts);
        let Err(error) = outbox.check(Path::new("")) else {
            guards.iter().for_each(|guard| guard.expect(&mounts));
            return Ok(());
        };
        let remembered = config.inbox.join(SPOOL_FOLDER).join(MOUNTS_FILE);
        let message = format!(
            "the outbox waits for its share: {error}; mount it, or to go on without it, delete {}",
            escape_path(&remembered)
        );
        if !waits || stop.is_raised() {
            return Err(Fatal::Refused(message));
        } else if !std::mem::replace(&mut has_warned, true) {
            log::warn!("{message}");
        }
        systemd::waiting(&message);
        std::thread::sleep(Duration::from_millis(200));
    }
}

impl LockedOutbox {
    /// Locks the outbox and starts its threads. The history is opened here, since it may be read
    /// only under the lock.
    fn open(
        outbox: &Outbox,
        loader: &Loader,
        is_paused: bool,
        open_history: impl FnOnce() -> History,
    ) -> Result<(Arc<Self>, History), Fatal> {
        let root = outbox.tree.root().to_owned();
        make_last_part(&root).map_err(Fatal::at("make the outbox", &root))?;
        let lock = Lock::take(&outbox.tree, Holder::Daemon)?;

        (loader.end_earlier_runs)(&root);
        let run = Arc::new(Run::start(&root).map_err(Fatal::at("write to the outbox", &root))?);
        let history = open_history();
        let status =
            StatusWriter::start(outbox.tree.clone(), lock, Arc::clone(&run), history.clone())?;
        let pause = PauseFollower::start(outbox.tree.clone(), is_paused)?;
        let stop = loader.stop.clone();
        let sweeper = spawn("sweeper", move || {
            sweep_scratch();
            sweep(&root, &stop);
        })?;
        Ok((
            Arc::new(Self { run, status, pause, retention_lists: Arc::default(), sweeper }),
            history,
        ))
    }
}
