//! The kernel's own events for the inbox, read without a thread, so that a move says when each
//! arrives.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::daemon::messages::FileEvent;
use crate::input::InputPath;

thread_local! {
    /// Closing an inotify descriptor takes milliseconds, so all cases of a test share one.
    static INOTIFY: OwnedFd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).unwrap();
}

#[derive(Default)]
pub(super) struct Events {
    folders: HashMap<i32, InputPath>,
    queue: VecDeque<(InputPath, FileEvent)>,
}

impl Events {
    pub fn watch(&mut self, inbox: &Path, folder: &InputPath) {
        self.read();
        let kinds = WatchFlags::ALL_EVENTS
            - (WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE);
        let added = INOTIFY.with(|it| inotify::add_watch(it, inbox.join(folder.as_path()), kinds));
        self.folders.extend(added.map(|watch| (watch, folder.clone())));
    }

    pub fn unwatch(&mut self, folder: &InputPath) {
        self.read();
        self.folders.retain(|_, watched| watched != folder);
    }

    pub fn pop(&mut self) -> Option<(InputPath, FileEvent)> {
        self.read();
        self.queue.pop_front()
    }

    pub fn has_any_for(&mut self, path: &InputPath) -> bool {
        self.read();
        self.queue.iter().any(|(changed, _)| changed == path)
    }

    pub fn lose(&mut self) {
        self.read();
        self.queue.clear();
    }

    fn read(&mut self) {
        INOTIFY.with(|inotify| {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                let name = name.filter(|name| !name.as_bytes().starts_with(b"."));
                let Some((folder, name)) = self.folders.get(&event.wd()).zip(name) else {
                    continue;
                };
                let (path, rename) = (folder.child(name), Some(event.cookie() as usize));
                let translated = match event.events() - ReadFlags::ISDIR {
                    ReadFlags::CREATE if event.events().contains(ReadFlags::ISDIR) => {
                        FileEvent::FolderCreated
                    }
                    ReadFlags::CREATE => FileEvent::Created,
                    ReadFlags::MODIFY => FileEvent::Written,
                    ReadFlags::CLOSE_WRITE => FileEvent::Closed,
                    ReadFlags::MOVED_TO => FileEvent::RenamedHere(rename),
                    ReadFlags::MOVED_FROM => FileEvent::Removed(rename),
                    ReadFlags::DELETE => FileEvent::Removed(None),
                    _ => FileEvent::Touched,
                };
                // As `notify` does, since the paths of these watches are no longer true.
                if matches!(translated, FileEvent::Removed(_)) {
                    self.folders.retain(|_, it| !it.as_path().starts_with(path.as_path()));
                }
                self.queue.push_back((path, translated));
            }
        })
    }
}
