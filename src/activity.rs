//! What each thread is doing right now, so that the status can name what runs and what is stuck.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use crate::error::Step;
use crate::sys::locked;

pub(crate) const STUCK_AFTER: Duration = Duration::from_secs(5);
/// The reason that is reported for a stuck step. It spells out [`STUCK_AFTER`].
pub(crate) const STUCK: &str = "it has been stuck for over 5 s";

type Current = Mutex<Option<Activity>>;

static THREADS: Mutex<Vec<Weak<Current>>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Arc<Current> = {
        let current = Arc::default();
        let mut threads = locked(&THREADS);
        threads.retain(|thread| thread.strong_count() > 0);
        threads.push(Arc::downgrade(&current));
        current
    };
}

/// A step that a thread is in.
#[derive(Clone)]
pub(crate) struct Activity {
    pub step: Step,
    /// Relative to the inbox for an input, and absolute for anything else.
    pub path: Box<Path>,
    last_progress: Instant,
}

impl Activity {
    pub fn is_stuck(&self) -> bool {
        self.last_progress.elapsed() >= STUCK_AFTER
    }
}

/// Ends an activity when dropped, and resumes the enclosing activity.
#[must_use]
pub(crate) struct Guard(Option<Activity>);

impl Drop for Guard {
    fn drop(&mut self) {
        CURRENT.with(|current| *locked(current) = self.0.take());
        note_progress();
    }
}

pub(crate) fn begin(step: Step, path: &Path) -> Guard {
    let activity = Activity { step, path: path.into(), last_progress: Instant::now() };
    Guard(CURRENT.with(|current| locked(current).replace(activity)))
}

/// Long work calls this as it goes, so that it does not count as stuck.
pub(crate) fn note_progress() {
    CURRENT.with(|current| {
        if let Some(activity) = &mut *locked(current) {
            activity.last_progress = Instant::now();
        }
    });
}

pub(crate) fn of_all_threads() -> Vec<Activity> {
    locked(&THREADS).iter().filter_map(|thread| locked(&*thread.upgrade()?).clone()).collect()
}
