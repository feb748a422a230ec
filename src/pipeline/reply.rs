//! How a task ends.

use std::io;

use crate::error::{EnvError, Step};
use crate::input::NotInput;

/// Why a task ended without doing its work.
#[derive(Clone, Debug)]
pub(crate) enum Abort {
    /// The task has to start again in the pool for large files. It has read nothing yet.
    TooLargeForPool,
    /// The file is not the one that the task was about, or changed under it.
    Changed,
    /// Between staging and publishing, another input took the result's name, or a consumer its
    /// folder.
    NameTaken,
    Gone,
    IsFolder,
    NotInput(NotInput),
    /// Companions are missing; the text names them. Only a batch gives this, since the daemon
    /// waits.
    LacksCompanions(String),
    Cancelled,
    Env(EnvError),
}

impl Abort {
    /// For an error in reaching or reading an input.
    pub fn unreadable(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Gone,
            _ => Step::Read.failed(error).into(),
        }
    }
}

impl From<EnvError> for Abort {
    fn from(error: EnvError) -> Self {
        Self::Env(error)
    }
}

type Deliver<T> = Box<dyn FnOnce(Result<T, Abort>) + Send>;

/// Takes a task's result to the loop that started it. Dropped unsent, it sends an error, so no
/// panic and no lack of threads leaves the loop waiting.
pub(crate) struct Reply<T> {
    step: Step,
    deliver: Option<Deliver<T>>,
}

impl<T> Reply<T> {
    pub fn new(step: Step, deliver: impl FnOnce(Result<T, Abort>) + Send + 'static) -> Self {
        Self { step, deliver: Some(Box::new(deliver)) }
    }

    pub fn send(mut self, result: Result<T, Abort>) {
        if let Some(deliver) = self.deliver.take() {
            deliver(result);
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if let Some(deliver) = self.deliver.take() {
            deliver(Err(self.step.abandoned().into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::group_queue::GroupQueue;
    use crate::pipeline::{Pool, Pools};

    #[test]
    fn a_panic_on_any_thread_is_an_error_and_later_work_goes_on() {
        let (sender, results) = crossbeam_channel::unbounded();
        let work = |(panics, reply): (bool, Reply<()>)| {
            assert!(!panics, "as a bug would");
            reply.send(Ok(()));
        };
        let pools = Pools::new(1).unwrap();
        let queue = GroupQueue::new(move |group| group.into_iter().for_each(work));
        let starters: [&dyn Fn(_); 2] =
            [&|task| pools.spawn(Pool::Small, move || work(task)), &|task| queue.submit((), task)];
        for start in starters {
            for panics in [true, false] {
                let sender = sender.clone();
                start((
                    panics,
                    Reply::new(Step::Write, move |result| sender.send(result).unwrap()),
                ));
                let result = results.recv().unwrap();
                let is_bug = matches!(&result, Err(Abort::Env(error)) if error.to_string().contains("a bug"));
                assert_eq!((is_bug, result.is_ok()), (panics, !panics));
            }
        }
    }
}
