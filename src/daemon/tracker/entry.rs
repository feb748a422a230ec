//! What the tracker knows of one path, and how each piece of news changes it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{News, Policy};
use crate::error::{EnvError, Step};
use crate::input::{NotInput, Receipt};
use crate::outbox::Change;
use crate::pipeline::{Ending, Gate, Hold, Sign, Task, Terms};
use crate::sys::Version;

/// How long to wait for a close event, which would make looking at the file worthwhile.
const GLANCE: Duration = Duration::from_millis(20);
/// A lease can still be refused just after the close event, so the first poll comes soon.
const POLLS: Backoff =
    Backoff { first: Duration::from_micros(250), longest: Duration::from_secs(1) };
/// A quarter of a second in all, for a writer that is just closing.
const POLLS_BEFORE_LEAVING: u8 = 10;
const RETRIES: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(8) };

struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    fn after(&self, tries: u8) -> Duration {
        (self.first * (1 << tries.min(16))).min(self.longest)
    }

    /// Also counts the try.
    fn next(&self, tries: &mut u8) -> Duration {
        let delay = self.after(*tries);
        *tries = tries.saturating_add(1);
        delay
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Stays,
    Forgotten,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// New or changed, and not looked at since.
    Fresh,
    Held(Hold),
    /// Its verdict is published.
    Judged,
    Ignored(NotInput),
}

#[derive(Clone, Copy)]
struct Running {
    retires: bool,
    recovers: bool,
    /// What a scan saw meanwhile.
    sighted: Option<Version>,
}

/// What a file waits for.
pub(in crate::daemon) enum Wait<'a> {
    Worker,
    Held { hold: Hold, until: Option<Instant> },
    EnvError(&'a EnvError),
    Linger { failed: bool, until: Option<Instant> },
}

pub(super) struct Entry {
    state: State,
    running: Option<Running>,
    /// When the next task is due. Set during a task, it means that news overtook the task.
    due: Option<Instant>,
    pub arrived: Instant,
    pub last_scan: u32,
    /// It has been reported as no input.
    pub was_passed_over: bool,
    sign: Sign,
    /// `None` after an event: even with the same times, the bytes may differ.
    version: Option<Version>,
    quiet_since: Instant,
    receipt: Option<Receipt>,
    fault: Option<Arc<EnvError>>,
    polls: u8,
    retries: u8,
    rewrite: bool,
    reuse: bool,
    recover: bool,
}

impl Entry {
    pub fn new(now: Instant) -> Self {
        Self {
            state: State::Fresh,
            running: None,
            due: None,
            arrived: now,
            last_scan: 0,
            was_passed_over: false,
            sign: Sign::None,
            version: None,
            quiet_since: now,
            receipt: None,
            fault: None,
            polls: 0,
            retries: 0,
            rewrite: false,
            reuse: false,
            recover: false,
        }
    }

    pub fn heard(&mut self, news: News, policy: Policy, now: Instant) -> Fate {
        let (sign, delay) = match news {
            News::Closed => (Sign::Closed, Duration::ZERO),
            News::RenamedHere => (Sign::Renamed, Duration::ZERO),
            News::Written => (Sign::Writing, policy.settle.clamp(GLANCE, POLLS.longest)),
            News::Touched => (self.sign, GLANCE),
            News::Created | News::Removed => (Sign::None, GLANCE),
        };
        self.sign = sign;
        self.polls = 0;
        self.start_over(None, now, delay);
        Fate::Stays
    }

    pub fn removed(&mut self, now: Instant) -> Fate {
        match self.running {
            // The claim is a rename, and this is its event.
            Some(Running { retires: true, .. }) => {}
            // A failed retirement gives its claim back; forgetting would reset the back-off.
            None if self.fault.is_none() && !self.recover => return Fate::Forgotten,
            _ => self.start_over(None, now, GLANCE),
        }
        Fate::Stays
    }

    /// Returns whether an event should have told of this.
    pub fn sighted(&mut self, version: Version, is_from_before_start: bool, now: Instant) -> bool {
        if let Some(running) = &mut self.running {
            running.sighted = Some(version);
            return false;
        }
        if self.version.is_none() && self.due.is_some() {
            return false;
        }
        let is_first_sight = self.version.is_none() && self.state == State::Fresh;
        // A link made or removed elsewhere moves the ctime, and gives no event here.
        let needed_event = self.version.is_none_or(|known| known.file != version.file);
        self.distrust_sign();
        self.start_over(Some(version), now, Duration::ZERO);
        // What arrives later may be an old file in a folder moved in, older than a verdict of its
        // name.
        self.reuse = is_from_before_start && is_first_sight;
        needed_event
    }

    pub fn passed_over(&mut self, reason: NotInput, is_new: bool, now: Instant) -> Fate {
        if is_new || self.ignored_as().is_some() {
            self.state = State::Ignored(reason);
        } else if !self.is_active() {
            // The scan may be out of date.
            self.start_over(None, now, Duration::ZERO);
        }
        Fate::Stays
    }

    pub fn found_claim(&mut self, now: Instant) -> Fate {
        if !self.recover && !self.running.is_some_and(|running| running.retires) {
            self.recover = true;
            self.start_over(None, now, Duration::ZERO);
        }
        Fate::Stays
    }

    pub fn reconsider(&mut self, now: Instant) -> Fate {
        if self.ignored_as().is_none() {
            self.start_over(None, now, Duration::ZERO);
        }
        Fate::Stays
    }

    pub fn awaits_close(&self) -> bool {
        self.sign == Sign::Writing
    }

    pub fn stop_awaiting_close(&mut self, now: Instant) -> Fate {
        self.sign = Sign::None;
        self.reconsider(now)
    }

    pub fn start_task(&mut self, policy: Policy, now: Instant) -> Task {
        let task = match self.receipt {
            Some(receipt) if self.state == State::Judged => Task::Retire(receipt),
            _ => {
                let settled = self.version.filter(|_| now >= self.quiet_since + policy.settle);
                let gate = Some(Gate { sign: self.sign, settled });
                let reuse = self.reuse && !self.rewrite && policy.linger.is_none();
                Task::Solve(Terms { gate, rewrite: self.rewrite, reuse, recover: self.recover })
            }
        };
        let recovers = std::mem::take(&mut self.recover);
        self.running =
            Some(Running { retires: matches!(task, Task::Retire(_)), recovers, sighted: None });
        self.due = None;
        task
    }

    /// How long the input waited, if this ending is a verdict and not a repeat of the last one.
    pub fn wait_ended_by(&self, ending: &Ending, now: Instant) -> Option<Duration> {
        let is_news = matches!(ending, Ending::Judged(verdict) if !self.repeats(verdict.receipt) || verdict.change != Change::Unchanged);
        is_news.then(|| now - self.arrived)
    }

    pub fn ended(&mut self, ending: &Ending, policy: Policy, now: Instant) -> Fate {
        let Some(running) = self.running.take() else { return Fate::Stays };
        let was_overtaken = self.due.is_some();
        let scan_disagrees = self.scan_disagrees(running, ending);
        let linger = self.linger_after(ending, policy);
        self.remember(ending, running);
        if was_overtaken {
            return Fate::Stays;
        }
        let delay = match *ending {
            _ if scan_disagrees => Some(self.changed_unannounced(now)),
            Ending::Changed => Some(self.changed_unannounced(now)),
            Ending::Retired | Ending::Gone | Ending::Cancelled => return Fate::Forgotten,
            Ending::NotInput(reason) => {
                (self.state, self.version) = (State::Ignored(reason), None);
                None
            }
            Ending::Judged(ref verdict) => {
                (self.state, self.version, self.sign) =
                    (State::Judged, Some(verdict.receipt.version), Sign::None);
                linger
            }
            Ending::Held(hold, version) => self.hold(hold, version, policy, now),
            Ending::Blocked(_) => policy.persists.then(|| RETRIES.after(self.retries)),
        };
        self.due = delay.map(|delay| now + delay);
        Fate::Stays
    }

    /// Whether a scan during the task saw something else than the task did.
    fn scan_disagrees(&self, running: Running, ending: &Ending) -> bool {
        let seen_by_task = match ending {
            // It is tried again anyway.
            Ending::Blocked(_) => return false,
            Ending::Judged(verdict) => Some(verdict.receipt.version),
            Ending::Held(_, version) => Some(*version),
            Ending::Retired => self.version,
            _ => None,
        };
        running.sighted.is_some() && running.sighted != seen_by_task
    }

    /// A failed retirement gives its claim back, which looks like a change. The same bytes have
    /// lingered already, and wait only for their retry.
    fn linger_after(&self, ending: &Ending, policy: Policy) -> Option<Duration> {
        let is_retry = self.cannot_retire()
            && matches!(ending, Ending::Judged(verdict) if self.repeats(verdict.receipt));
        policy.linger.map(|linger| if is_retry { RETRIES.after(self.retries) } else { linger })
    }

    /// Keeps what holds even if the task was overtaken: a verdict, a fault, or a fault's end.
    fn remember(&mut self, ending: &Ending, running: Running) {
        match ending {
            Ending::Blocked(fault) => {
                self.rewrite |= fault.step == Step::Flush;
                self.recover |= running.recovers;
                (self.fault, self.retries) =
                    (Some(Arc::clone(fault)), self.retries.saturating_add(1));
                return;
            }
            Ending::Judged(verdict) => {
                (self.receipt, self.rewrite) = (Some(verdict.receipt), false)
            }
            Ending::Retired | Ending::Gone | Ending::NotInput(_) | Ending::Held(Hold::Empty, _) => {
                (self.receipt, self.fault) = (None, None)
            }
            Ending::Held(..) | Ending::Changed | Ending::Cancelled => {}
        }
        // Solving again does not show that retiring works again.
        if !self.cannot_retire() {
            (self.fault, self.retries) = (None, 0);
        }
    }

    /// Returns how soon to look again.
    fn changed_unannounced(&mut self, now: Instant) -> Duration {
        let delay = POLLS.next(&mut self.polls);
        self.distrust_sign();
        self.start_over(None, now, delay);
        delay
    }

    fn repeats(&self, receipt: Receipt) -> bool {
        self.receipt.is_some_and(|last| receipt.repeats(&last))
    }

    /// Returns how soon to look again. Without a time, an event or a scan will tell.
    fn hold(
        &mut self,
        hold: Hold,
        version: Version,
        policy: Policy,
        now: Instant,
    ) -> Option<Duration> {
        if self.version != Some(version) {
            if self.version.is_some() {
                self.distrust_sign();
                self.reuse = false;
            }
            (self.version, self.quiet_since) = (Some(version), now);
        }
        self.state = State::Held(hold);
        match hold {
            Hold::Empty | Hold::NeverClosed => None,
            Hold::OpenForWriting => (policy.persists || self.polls < POLLS_BEFORE_LEAVING)
                .then(|| POLLS.next(&mut self.polls)),
            Hold::Settling(_) => {
                Some((self.quiet_since + policy.settle).saturating_duration_since(now))
            }
        }
    }

    fn start_over(&mut self, version: Option<Version>, now: Instant, delay: Duration) {
        if matches!(self.state, State::Judged | State::Ignored(_)) && self.fault.is_none() {
            self.arrived = now;
        }
        (self.state, self.version, self.quiet_since, self.reuse) =
            (State::Fresh, version, now, false);
        self.due = Some(self.due.map_or(now + delay, |due| due.min(now + delay)));
    }

    /// The file changed with no event, so an earlier close or rename says nothing of it.
    fn distrust_sign(&mut self) {
        if self.sign != Sign::Writing {
            self.sign = Sign::None;
        }
    }

    fn cannot_retire(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.step == Step::Retire)
    }

    pub fn scheduled(&self) -> Option<Instant> {
        self.due.filter(|_| self.running.is_none())
    }

    pub fn is_active(&self) -> bool {
        self.running.is_some() || self.due.is_some()
    }

    pub fn is_resting_at(&self, version: Version) -> bool {
        self.running.is_none() && self.version == Some(version)
    }

    pub fn ignored_as(&self) -> Option<NotInput> {
        match self.state {
            State::Ignored(reason) => Some(reason),
            _ => None,
        }
    }

    pub fn wait(&self) -> Option<Wait<'_>> {
        let until = self.scheduled();
        Some(match (self.state, &self.fault) {
            (State::Ignored(_), _) => return None,
            (_, Some(fault)) => Wait::EnvError(fault),
            (State::Judged, _) if !self.is_active() => return None,
            (State::Judged, _) => Wait::Linger { failed: self.receipt?.failed, until },
            (State::Fresh, _) if self.awaits_close() => {
                Wait::Held { hold: Hold::OpenForWriting, until }
            }
            (State::Held(Hold::Settling(_)), _) if self.running.is_some() => Wait::Worker,
            (State::Held(hold), _) => Wait::Held { hold, until },
            (State::Fresh, _) => Wait::Worker,
        })
    }
}
