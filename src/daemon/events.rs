//! File events from `notify`, put into the tracker's terms.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender};
use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind, RenameMode};
use notify::{ErrorKind, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::tracker::News;
use crate::input::{InputPath, NotInput, Rules};
use crate::sys::REPORTS_CLOSE;
use crate::text::escape;

pub(super) const QUEUE_LENGTH: usize = 16_384;

pub(super) enum Event {
    /// The two halves of a rename have the same cookie.
    File {
        path: InputPath,
        news: News,
        cookie: Option<usize>,
    },
    NotInput(InputPath, NotInput),
    /// It may hold files already, and those give no event.
    Folder(InputPath),
    WatchFailed(String),
}

/// The loop's end of the events.
pub(super) struct Events {
    pub queue: Receiver<Event>,
    lost: Arc<AtomicBool>,
}

impl Events {
    /// Whether events were lost. Told only after those that came before the loss.
    pub fn take_loss(&self) -> bool {
        self.queue.is_empty() && self.lost.swap(false, Ordering::SeqCst)
    }
}

/// The watch on the inbox. Nothing is watched until `renew` is called.
pub(super) struct Watch {
    translator: Translator,
    watcher: Option<RecommendedWatcher>,
}

impl Watch {
    pub fn new(inbox: &Path, rules: Rules) -> (Self, Events) {
        let (sender, queue) = crossbeam_channel::bounded(QUEUE_LENGTH);
        let lost = Arc::default();
        let translator = Translator {
            inbox: inbox.to_owned(),
            rules,
            sender,
            trouble: Arc::default(),
            lost: Arc::clone(&lost),
        };
        (Self { translator, watcher: None }, Events { queue, lost })
    }

    /// Watches every folder that is not watched yet. The error is for the operator.
    pub fn renew(&mut self) -> Result<(), String> {
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            unset => {
                // The default mask includes opens, so the daemon's own reads would flood it.
                let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
                let config =
                    notify::Config::default().with_event_kinds(kinds).with_follow_symlinks(false);
                let watcher = RecommendedWatcher::new(self.translator.clone(), config);
                unset.insert(watcher.map_err(|error| {
                    format!("{error}; see the sysctl fs.inotify.max_user_instances")
                })?)
            }
        };
        self.translator.take_trouble();
        watcher
            .watch(&self.translator.inbox, RecursiveMode::Recursive)
            .map_err(|error| describe(&error))?;
        self.translator.take_trouble().map_or(Ok(()), Err)
    }

    /// Returns once the folders of all events so far are watched. A folder's event comes before
    /// its watch exists, but notify's thread answers a question only after adding the watch.
    pub fn catch_up(&self) {
        _ = self.watcher.as_ref().map(Watcher::watched_paths);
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

#[derive(Clone)]
struct Translator {
    inbox: PathBuf,
    rules: Rules,
    sender: Sender<Event>,
    /// The latest error on a folder below the inbox: `watch` succeeds in spite of those.
    trouble: Arc<Mutex<Option<String>>>,
    lost: Arc<AtomicBool>,
}

impl notify::EventHandler for Translator {
    fn handle_event(&mut self, event: notify::Result<notify::Event>) {
        let translated = match event {
            Ok(event) if event.need_rescan() || self.ends_the_watch(&event) => {
                self.lost.store(true, Ordering::SeqCst);
                None
            }
            Ok(event) => self.translate(&event),
            // The scan reports an unreadable folder, if it is one that matters.
            Err(notify::Error { kind: ErrorKind::Io(error), .. })
                if error.kind() == io::ErrorKind::PermissionDenied =>
            {
                None
            }
            Err(error) => {
                _ = self.trouble.lock().map(|mut trouble| *trouble = Some(describe(&error)));
                Some(Event::WatchFailed(describe(&error)))
            }
        };
        // Blocking here could deadlock `watch`, and an unbounded queue would grow with a flood.
        if translated.is_some_and(|event| self.sender.try_send(event).is_err()) {
            self.lost.store(true, Ordering::SeqCst);
        }
    }
}

impl Translator {
    fn take_trouble(&self) -> Option<String> {
        self.trouble.lock().ok()?.take()
    }

    /// Whether the inbox itself was moved, deleted or unmounted.
    fn ends_the_watch(&self, event: &notify::Event) -> bool {
        matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)))
            && event.paths.contains(&self.inbox)
    }

    fn translate(&self, event: &notify::Event) -> Option<Event> {
        let (kind, cookie) = (event.kind, event.tracker());
        let full_path = event.paths.first().filter(|path| **path != self.inbox)?;
        let path =
            full_path.strip_prefix(&self.inbox).ok().filter(|path| self.rules.reaches(path))?;
        let news = match kind {
            EventKind::Create(_) => News::Created,
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => News::Closed,
            EventKind::Modify(ModifyKind::Data(_)) if REPORTS_CLOSE => News::Written,
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => News::RenamedHere,
            EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
                News::Removed
            }
            EventKind::Modify(ModifyKind::Name(RenameMode::Both)) | EventKind::Access(_) => {
                return None;
            }
            _ => News::Touched,
        };
        let is_folder = match news {
            News::Created => kind == EventKind::Create(CreateKind::Folder),
            News::RenamedHere | News::Touched => {
                full_path.symlink_metadata().is_ok_and(|found| found.is_dir())
            }
            News::Written | News::Closed => false,
            News::Removed => return Some(Event::File { path: InputPath::new(path), news, cookie }),
        };
        if is_folder {
            return self.rules.admits_folder(path).then(|| Event::Folder(InputPath::new(path)));
        }
        match self.rules.excludes_file(path) {
            None => Some(Event::File { path: InputPath::new(path), news, cookie }),
            Some(_) if matches!(news, News::Written | News::Closed) => None,
            Some(reason) => Some(Event::NotInput(InputPath::new(path), reason)),
        }
    }
}
