//! A queue that keeps threads in different folders.
//!
//! The kernel makes one file at a time in a folder. So two threads that take turns at one folder's
//! tasks are no faster than one.

use std::collections::VecDeque;
use std::thread::ThreadId;

use crate::input::InputPath;

/// A thread loses its folder once other threads have taken this many tasks without it. It may be
/// hung, and the folder's other tasks must not wait for it.
const LONGEST_ABSENCE: u64 = 256;

/// Tasks in about the order in which they came.
pub(super) struct FolderQueue<T> {
    runs: VecDeque<FolderTasks<T>>,
    taken: u64,
}

/// Tasks of one folder that came one after the other. Never empty.
struct FolderTasks<T> {
    first: InputPath,
    tasks: VecDeque<T>,
    /// The thread that last took one of these tasks, and the queue's `taken` count at that time.
    taken_by: Option<(ThreadId, u64)>,
}

impl<T> Default for FolderQueue<T> {
    fn default() -> Self {
        Self { runs: VecDeque::new(), taken: 0 }
    }
}

impl<T> FolderQueue<T> {
    pub fn push(&mut self, path: &InputPath, task: T) {
        match self.runs.back_mut().filter(|run| run.first.is_beside(path)) {
            Some(run) => run.tasks.push_back(task),
            None => self.runs.push_back(FolderTasks {
                first: path.clone(),
                tasks: [task].into(),
                taken_by: None,
            }),
        }
    }

    /// The first task of a folder that no other thread is in, or failing that, the first of all.
    pub fn pop(&mut self, thread: ThreadId) -> Option<T> {
        self.taken += 1;
        let is_free = |run: &FolderTasks<T>| {
            run.taken_by
                .is_none_or(|(by, when)| by == thread || self.taken > when + LONGEST_ABSENCE)
        };
        let index = self.runs.iter().position(is_free).unwrap_or(0);
        let run = self.runs.get_mut(index)?;
        run.taken_by = Some((thread, self.taken));
        let task = run.tasks.pop_front();
        if run.tasks.is_empty() {
            self.runs.remove(index);
        }
        task
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn queue_of(folders: &[(&'static str, usize)]) -> FolderQueue<(&'static str, usize)> {
        let mut queue = FolderQueue::default();
        for &(folder, tasks) in folders {
            let path = InputPath::new(format!("{folder}/file"));
            (0..tasks).for_each(|number| queue.push(&path, (folder, number)));
        }
        queue
    }

    fn new_thread() -> ThreadId {
        thread::spawn(|| {}).thread().id()
    }

    #[test]
    fn threads_share_a_folder_only_when_no_other_is_left() {
        let (mut queue, threads) = (queue_of(&[("a", 4), ("b", 2)]), [new_thread(), new_thread()]);
        let taken: Vec<_> = threads.iter().cycle().map_while(|&id| queue.pop(id)).collect();
        assert_eq!(taken, [("a", 0), ("b", 0), ("a", 1), ("b", 1), ("a", 2), ("a", 3)]);
    }

    #[test]
    fn the_folder_of_a_thread_that_hangs_is_taken_over() {
        let (mut queue, [hung, well]) =
            (queue_of(&[("a", 2), ("b", 1000)]), [new_thread(), new_thread()]);
        queue.pop(hung);
        let wait = std::iter::from_fn(|| queue.pop(well)).position(|task| task == ("a", 1));
        assert_eq!(wait, Some(LONGEST_ABSENCE as usize));
    }
}
