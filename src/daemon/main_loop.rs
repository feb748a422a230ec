//! The loop that ties the tracker to events, scans and the pipeline. It does no file I/O itself.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, select};

use super::desk::Desk;
use super::events::{Events, Watch};
use super::handover::Handover;
use super::keeper::Keeper;
use super::premises::Premises;
use super::scanner::Scanner;
use super::status::Status;
use super::systemd::Heartbeat;
use crate::cancel::Cancel;
use crate::error::{Fatal, spawn};
use crate::input::InputPath;
use crate::outbox::{Outbox, sweep};
use crate::pipeline::{Care, Ending, Patience, Pipeline, Setup};
use crate::sys::{Links, Tree};
use crate::text::escape_path;

/// How often the status is refreshed.
const TICK: Duration = Duration::from_millis(500);

pub(super) struct MainLoop {
    desk: Desk,
    once: bool,
    pipeline: Pipeline,
    endings: Receiver<(InputPath, Ending)>,
    events: Events,
    scanner: Scanner,
    keeper: Keeper,
    sweeper: JoinHandle<()>,
    cancel: Cancel,
    heartbeat: Heartbeat,
    next_tick: Instant,
}

impl MainLoop {
    pub fn start(premises: Premises, once: bool) -> Result<Self, Fatal> {
        let Premises { config, outbox, lock, run } = premises;
        log::info!("inbox {}, outbox {}", escape_path(&config.inbox), escape_path(&config.outbox));
        let cancel = Cancel::default();
        let keeper = Keeper::start(outbox.clone(), lock, config.watch.metrics.clone())?;
        let sweeper = spawn("sweeper", {
            let (root, cancel) = (config.outbox.clone(), cancel.clone());
            move || sweep(&root, &cancel)
        })?;

        let rules = config.rules(&config.inbox, &[]);
        let (watch, events) = Watch::new(&config.inbox, rules.clone());
        let scanner = Scanner::start(
            &config.inbox,
            rules.clone(),
            (config.watch.events && !once).then_some(watch),
        )?;

        let patience = Patience { eager: config.watch.eager, settle: config.watch.settle };
        let setup = Setup {
            threads: config.threads,
            engine: config.engine(&cancel),
            inputs: Tree::new(&config.inbox, Links::Refuse),
            outbox: Some(Outbox {
                tree: outbox,
                style: config.output,
                run: Some(run),
                spares_existing: false,
            }),
            care: Some(Care { rules, patience, retirement: config.retirement() }),
        };
        let (sender, endings) = crossbeam_channel::unbounded();
        let pipeline = Pipeline::start(setup, move |path, ending| _ = sender.send((path, ending)))?;
        Ok(Self {
            desk: Desk::new(config, once),
            once,
            pipeline,
            endings,
            events,
            scanner,
            keeper,
            sweeper,
            cancel,
            heartbeat: Heartbeat::new(),
            next_tick: Instant::now(),
        })
    }

    pub fn take_over(&mut self, handover: Handover) {
        handover.pass_to(&mut self.desk);
    }

    /// Returns the signal that ended it; `None` when `--once` has done all it can, or the outbox
    /// was lost to another daemon.
    pub fn run(&mut self, signals: &Receiver<i32>) -> Option<i32> {
        let mut events = self.events.queue.clone();
        loop {
            let now = Instant::now();
            self.act(now);
            if self.keeper.has_given_up() || (self.once && self.desk.is_done()) {
                return None;
            }
            let scan = self.desk.schedule.deadline().filter(|_| !self.once);
            let wake = [self.desk.tracker.deadline(), scan]
                .into_iter()
                .flatten()
                .fold(self.next_tick, Instant::min);
            select! {
                recv(signals) -> signal => return signal.ok(),
                recv(events) -> event => match event {
                    Ok(event) => self.desk.on_event(event),
                    Err(_) => events = crossbeam_channel::never(),
                },
                recv(self.endings) -> ended => {
                    let (path, ending) = ended.expect("the pipeline outlives the loop");
                    self.desk.on_ending(&path, ending);
                }
                recv(self.scanner.progress) -> progress => {
                    self.desk.on_progress(progress.expect("the scanner outlives the loop"));
                }
                default(wake.saturating_duration_since(now)) => {}
            }
        }
    }

    /// Does whatever is due.
    fn act(&mut self, now: Instant) {
        let desk = &mut self.desk;
        while let Some((path, task)) = desk.tracker.next_task(now) {
            self.pipeline.submit(path, task);
        }
        if self.events.take_loss() {
            desk.on_loss(now);
        }
        if !(self.once && desk.schedule.has_scanned())
            && let Some(scan) = desk.next_scan(now)
        {
            self.scanner.request(scan);
        }
        if now >= self.next_tick {
            self.next_tick = now + TICK.min(self.heartbeat.longest_pause());
            let snapshot = desk.snapshot();
            self.heartbeat.beat(&snapshot.status);
            self.keeper.offer(snapshot);
        }
    }

    /// Takes no new work, and finishes or abandons what is under way. Returns the last status.
    pub fn stop(mut self, is_done: bool) -> Result<(Status, Handover), Fatal> {
        if is_done {
            self.desk.name_what_is_left();
            _ = self.sweeper.join();
        }
        self.cancel.raise();
        self.pipeline.finish();
        for (path, ending) in self.endings.try_iter() {
            self.desk.on_ending(&path, ending);
        }
        let snapshot = self.desk.snapshot();
        let status = snapshot.status.clone();
        self.keeper.finish(snapshot)?;
        Ok((status, Handover { desk: self.desk, events: self.events, _scanner: self.scanner }))
    }
}
