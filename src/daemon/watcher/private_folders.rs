//! Watches on the folders that only the service's capability opens.
//!
//! `notify` sets a watch by its path, on a thread of its own. That thread would need the capability
//! for good, and a link could lead it out of the inbox. These watches are set on a descriptor.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use notify::ErrorKind;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::daemon::messages::FileEvent;
use crate::input::InputPath;
use crate::sys::{Tree, locked};

/// The events for a folder's entries. The parent's watch reports what happens to the folder itself.
const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE);

/// The watches on private folders. Their thread starts with the first watch.
pub(super) struct PrivateFolders {
    inbox: Tree,
    handler: super::Handler,
    /// The thread ends when the pipe closes.
    running: Mutex<Option<(Arc<Watches>, PipeWriter)>>,
}

struct Watches {
    inotify: OwnedFd,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    folders: BTreeMap<i32, InputPath>,
    numbers: BTreeMap<InputPath, i32>,
}

impl PrivateFolders {
    pub fn new(inbox: Tree, handler: super::Handler) -> Self {
        Self { inbox, handler, running: Mutex::default() }
    }

    /// Whether the folder is watched here. It stays here even once it is no longer private, so that
    /// its events stay in order.
    pub fn has(&self, folder: &InputPath) -> bool {
        self.watches().is_some_and(|watches| locked(&watches.table).numbers.contains_key(folder))
    }

    /// Watches the folder that is at this path now.
    pub fn watch(&self, folder: &InputPath) -> notify::Result<()> {
        let watches = self.start()?;
        let opened = self.inbox.folder(folder.as_path());
        match opened.and_then(|opened| opened.watch(&watches.inotify, EVENTS)) {
            Ok(number) => watches.set(folder, Some(number)),
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => watches.set(folder, None),
                io::ErrorKind::StorageFull => {
                    return Err(notify::Error::new(ErrorKind::MaxFilesWatch));
                }
                _ => return Err(error.into()),
            },
        }
        Ok(())
    }

    pub fn unwatch(&self, folder: &InputPath) {
        self.watches().inspect(|watches| watches.set(folder, None));
    }

    pub fn unwatch_all(&self) {
        *locked(&self.running) = None;
    }

    fn watches(&self) -> Option<Arc<Watches>> {
        locked(&self.running).as_ref().map(|(watches, _)| Arc::clone(watches))
    }

    fn start(&self) -> io::Result<Arc<Watches>> {
        let mut running = locked(&self.running);
        if let Some((watches, _)) = &*running {
            return Ok(Arc::clone(watches));
        }
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let watches = Arc::new(Watches { inotify, table: Mutex::default() });
        let ((stop, stopper), handler, read) = (io::pipe()?, self.handler.clone(), watches.clone());
        crate::threads::spawn("watcher", move || read.pass_on(handler, &stop))
            .map_err(io::Error::other)?;
        *running = Some((Arc::clone(&watches), stopper));
        Ok(watches)
    }
}

impl Watches {
    /// Records which watch a path has now, and ends the one that it had.
    fn set(&self, folder: &InputPath, number: Option<i32>) {
        let Table { folders, numbers } = &mut *locked(&self.table);
        if let Some(old) = numbers.remove(folder) {
            folders.remove(&old);
            if number != Some(old) {
                // It fails if the watch ended with its folder.
                _ = inotify::remove_watch(&self.inotify, old);
            }
        }
        if let Some(number) = number {
            // A folder keeps its watch through a rename.
            folders.insert(number, folder.clone()).and_then(|old_path| numbers.remove(&old_path));
            numbers.insert(folder.clone(), number);
        }
    }

    fn pass_on(&self, mut handler: super::Handler, stop: &PipeReader) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match reader.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    handler.note_loss();
                }
                Ok(event) => {
                    let folder = locked(&self.table).folders.get(&event.wd()).cloned();
                    let Some((folder, name)) = folder.zip(event.file_name()) else { continue };
                    let path = folder.child(OsStr::from_bytes(name.to_bytes()));
                    handler.pass_on(path, translate(&event));
                }
                Err(Errno::AGAIN | Errno::INTR) => {
                    let mut files = [
                        PollFd::new(stop, PollFlags::IN),
                        PollFd::new(&self.inotify, PollFlags::IN),
                    ];
                    if poll(&mut files, None).is_ok() && !files[0].revents().is_empty() {
                        return;
                    }
                }
                Err(_) => return handler.note_loss(),
            }
        }
    }
}

fn translate(event: &inotify::Event) -> FileEvent {
    let (flags, rename) = (event.events(), Some(event.cookie() as usize));
    match flags - ReadFlags::ISDIR {
        ReadFlags::CREATE if flags.contains(ReadFlags::ISDIR) => FileEvent::FolderCreated,
        ReadFlags::CREATE => FileEvent::Created,
        ReadFlags::MODIFY => FileEvent::Written,
        ReadFlags::CLOSE_WRITE => FileEvent::Closed,
        ReadFlags::MOVED_FROM => FileEvent::Removed(rename),
        ReadFlags::MOVED_TO => FileEvent::RenamedHere(rename),
        ReadFlags::DELETE => FileEvent::Removed(None),
        _ => FileEvent::Touched,
    }
}
