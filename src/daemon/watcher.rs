//! File events from `notify`. Each admitted folder has a watch of its own, which the scanner sets.

mod private_folders;
mod wake_ups;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender};
use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind, RenameMode};
use notify::{
    ErrorKind, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
};

use self::private_folders::PrivateFolders;
use self::wake_ups::WakeUps;
use super::messages::FileEvent;
use super::mount_points::{MountPoint, MountPoints};
use crate::input::InputPath;
use crate::sys::{Tree, locked};
use crate::text::escape;

const QUEUE_LENGTH: usize = 16_384;

/// The watches on one inbox. They last through reloads, so that no close is missed.
pub(super) struct Watcher {
    pub events: Receiver<(InputPath, FileEvent)>,
    handler: Handler,
    /// One `notify` watcher for each mount, since setting a watch on a share that hangs stops all
    /// of a watcher's events.
    by_mount: Mutex<BTreeMap<MountPoint, Arc<Mutex<RecommendedWatcher>>>>,
    private_folders: PrivateFolders,
}

impl Watcher {
    pub fn new(inbox: Tree) -> Self {
        let (sender, events) = crossbeam_channel::bounded(QUEUE_LENGTH);
        let handler = Handler {
            inbox: inbox.root().to_owned(),
            sender,
            has_lost_events: Arc::default(),
            wake_ups: WakeUps::default(),
        };
        let private_folders = PrivateFolders::new(inbox, handler.clone());
        Self { events, handler, by_mount: Mutex::default(), private_folders }
    }

    /// Whether events were lost. A loss is reported only after the events before it have been read.
    pub fn take_loss(&self) -> bool {
        self.events.is_empty() && self.handler.has_lost_events.swap(false, Ordering::SeqCst)
    }

    /// Watches the folder that is at this path now. The error is for the operator.
    pub fn watch(&self, mount: &MountPoint, folder: &InputPath) -> Result<(), String> {
        if self.private_folders.has(folder) {
            return self.private_folders.watch(folder).map_err(|error| describe(&error));
        }
        let watcher = self.watcher_of(mount).map_err(|error| {
            format!("{}; see the sysctl fs.inotify.max_user_instances", describe(&error))
        })?;
        let watched = locked(&watcher).watch(&self.full_path(folder), RecursiveMode::NonRecursive);
        match watched {
            // The folder has gone, which its parent's watch reports.
            Err(error) if matches!(error.kind, ErrorKind::PathNotFound) => Ok(()),
            Err(notify::Error { kind: ErrorKind::Io(error), .. })
                if error.kind() == io::ErrorKind::PermissionDenied =>
            {
                self.private_folders.watch(folder).map_err(|error| describe(&error))?;
                // It may have had a watch before it was made private.
                _ = locked(&watcher).unwatch(&self.full_path(folder));
                Ok(())
            }
            watched => watched.map_err(|error| describe(&error)),
        }
    }

    pub fn unwatch(&self, mount: &MountPoint, folder: &InputPath) {
        self.private_folders.unwatch(folder);
        let watcher = locked(&self.by_mount).get(mount).cloned();
        // It fails if the watch ended with its folder.
        watcher.inspect(|watcher| _ = locked(watcher).unwatch(&self.full_path(folder)));
    }

    /// Ends the watches of the mounts that have gone, or with `None`, all of them.
    pub fn keep_only(&self, mounts: Option<&MountPoints>) {
        if mounts.is_none() {
            self.private_folders.unwatch_all();
        }
        locked(&self.by_mount)
            .retain(|mount, _| mounts.is_some_and(|mounts| mounts.contains(mount)));
    }

    fn watcher_of(&self, mount: &MountPoint) -> notify::Result<Arc<Mutex<RecommendedWatcher>>> {
        let mut by_mount = locked(&self.by_mount);
        if let Some(watcher) = by_mount.get(mount) {
            return Ok(Arc::clone(watcher));
        }
        // The default mask includes opens, so the daemon's own reads would flood it.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default().with_event_kinds(kinds);
        let watcher = Arc::new(Mutex::new(RecommendedWatcher::new(self.handler.clone(), config)?));
        by_mount.insert(mount.clone(), Arc::clone(&watcher));
        Ok(watcher)
    }

    fn full_path(&self, folder: &InputPath) -> PathBuf {
        self.handler.inbox.iter().chain(folder.as_path()).collect()
    }
}

fn describe(error: &notify::Error) -> String {
    match error.kind {
        ErrorKind::MaxFilesWatch => {
            "the watch limit is reached; raise the sysctl fs.inotify.max_user_watches".into()
        }
        _ => escape(error.to_string().as_bytes()),
    }
}

/// Translates and forwards events. It runs on the threads that read them, and touches no file.
#[derive(Clone)]
struct Handler {
    inbox: PathBuf,
    sender: Sender<(InputPath, FileEvent)>,
    has_lost_events: Arc<AtomicBool>,
    wake_ups: WakeUps,
}

impl notify::EventHandler for Handler {
    fn handle_event(&mut self, event: notify::Result<notify::Event>) {
        match event {
            Ok(event) if !event.need_rescan() => {
                if let Some((path, event)) = self.translate(&event) {
                    self.pass_on(path, event);
                }
            }
            _ => self.note_loss(),
        }
    }
}

impl Handler {
    fn pass_on(&mut self, path: InputPath, event: FileEvent) {
        let is_hidden = path.name().as_encoded_bytes().starts_with(b".");
        // Blocking here could deadlock `watch`, and an unbounded queue would grow with a flood.
        if !is_hidden && self.sender.try_send((path, event)).is_err() {
            self.note_loss();
        }
        self.wake_ups.pause_if_many();
    }

    fn note_loss(&self) {
        self.has_lost_events.store(true, Ordering::SeqCst);
    }

    fn translate(&self, event: &notify::Event) -> Option<(InputPath, FileEvent)> {
        let path = InputPath::new(event.paths.first()?.strip_prefix(&self.inbox).ok()?);
        let translated = match event.kind {
            EventKind::Create(CreateKind::Folder) => FileEvent::FolderCreated,
            EventKind::Create(_) => FileEvent::Created,
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => FileEvent::Closed,
            EventKind::Modify(ModifyKind::Data(_)) => FileEvent::Written,
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => {
                FileEvent::RenamedHere(event.tracker())
            }
            EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
                FileEvent::Removed(event.tracker())
            }
            EventKind::Modify(ModifyKind::Name(_)) | EventKind::Access(_) => return None,
            _ => FileEvent::Touched,
        };
        Some((path, translated))
    }
}
