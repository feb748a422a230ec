//! The group commit: flush the staged results, rename them into place, flush their names.

use std::iter;
use std::sync::Arc;

use super::{Abort, Reply};
use crate::activity;
use crate::error::Step;
use crate::group_queue::GroupQueue;
use crate::outbox::Staged;
use crate::sys::{Flusher, Tree};

/// Publishes staged results. `T` is what it replies once a result is in place.
pub(crate) struct Committer<T> {
    /// Keyed by mount, so that a hung share in the outbox holds up only its own results, and by
    /// whether the results can wait for a larger group.
    queue: GroupQueue<(u64, bool), Commit<T>>,
    observe: Observer<T>,
}

/// When a committer shows the values of a group to its observer.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    BeforePublishing,
    BeforeReplying,
}

type Observer<T> = Arc<dyn Fn(Moment, &mut dyn Iterator<Item = &mut T>) + Send + Sync>;

struct Commit<T> {
    staged: Staged,
    value: T,
    reply: Reply<T>,
}

impl<T: Send + 'static> Committer<T> {
    /// A committer with no observer, as a batch uses.
    pub fn new() -> Arc<Self> {
        Self::observed(|_, _| {})
    }

    /// `observe` sees the results that are about to appear, and then those that are in place.
    pub fn observed(
        observe: impl Fn(Moment, &mut dyn Iterator<Item = &mut T>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let observe: Observer<T> = Arc::new(observe);
        let observer = Arc::clone(&observe);
        let queue = GroupQueue::new(move |group| commit_and_reply(group, &observer));
        Arc::new(Self { queue: queue.gathering_if(|&(_, can_wait)| can_wait), observe })
    }

    /// Replies with `value` when the result is visible, and on disk if it was staged to be.
    pub fn submit(&self, mut staged: Staged, mut value: T, can_wait: bool, reply: Reply<T>) {
        match staged.unflushed() {
            Some(write) => {
                self.queue.submit((write.mount_id(), can_wait), Commit { staged, value, reply })
            }
            None => {
                let mut observe = |moment| (self.observe)(moment, &mut iter::once(&mut value));
                observe(Moment::BeforePublishing);
                let published =
                    publish(&mut staged, None).map(|()| observe(Moment::BeforeReplying));
                reply.send(published.map(|()| value));
            }
        }
    }
}

fn publish(staged: &mut Staged, tree: Option<&Tree>) -> Result<(), Abort> {
    if staged.publish(tree)? { Ok(()) } else { Err(Abort::NameTaken) }
}

fn commit_and_reply<T>(group: Vec<Commit<T>>, observe: &Observer<T>) {
    let (staged, mut waiting): (Vec<_>, Vec<_>) =
        group.into_iter().map(|Commit { staged, value, reply }| (staged, (value, reply))).unzip();
    observe(Moment::BeforePublishing, &mut waiting.iter_mut().map(|(value, _)| value));
    let results = commit(staged);
    let published = waiting.iter_mut().zip(&results).filter(|(_, result)| result.is_ok());
    observe(Moment::BeforeReplying, &mut published.map(|((value, _), _)| value));
    for ((value, reply), result) in waiting.into_iter().zip(results) {
        reply.send(result.map(|()| value));
    }
}

/// Publishes results that are all in one outbox, and each have a write to flush. Gives each one's
/// own outcome, in order.
pub(crate) fn commit(mut group: Vec<Staged>) -> Vec<Result<(), Abort>> {
    let Some(tree) = group.first().map(|first| first.tree().clone()) else { return Vec::new() };
    let _activity = activity::begin(Step::Flush, tree.root());
    let unflushed = |error| Abort::from(Step::Flush.failed(error));
    let flushed = Flusher::flush_files(&Vec::from_iter(group.iter().filter_map(Staged::unflushed)));
    let open_folders = tree.clone().cached();
    let rename = |(staged, flushed): (&mut Staged, std::io::Result<()>)| {
        activity::note_progress();
        flushed.map_err(unflushed).and_then(|()| publish(staged, Some(&open_folders)))
    };
    let results: Vec<_> = group.iter_mut().zip(flushed).map(rename).collect();
    drop(open_folders);
    let published = group.iter().zip(&results).filter(|(_, result)| result.is_ok());
    let folders = published.filter_map(|(staged, _)| Some((staged.folder(), staged.unflushed()?)));
    let flushed = Flusher::flush_folders(&tree, folders).map_err(unflushed);
    results.into_iter().map(|result| result.and(flushed.clone())).collect()
}
