//! Uploaders and a consumer of results, and what they know of each delivery.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, FileTimes, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use super::moves::{Kind, Marking, Method, Settings, UserAction};
use super::{SETTLE, files_in};
use crate::spool::SPOOL_FOLDER;
use crate::sys::Stat;

pub(super) const STANDING: &str = "standing";
pub(super) const FOLDERS: [&str; 5] = [STANDING, "one", "one/deep", "two", "two/deep"];

/// One upload. Its text starts with its kind and its number, and only ever grows.
pub(super) struct Delivery {
    pub text: String,
    pub path: PathBuf,
    pub came: Instant,
    /// It came whole, by a rename, and has not been changed or renamed since.
    pub is_untouched: bool,
    /// It has had a marker of its own.
    pub is_marked: bool,
    pub first_renamed: Option<Instant>,
    /// A user has removed or replaced it before the daemon had a copy.
    pub was_withdrawn: bool,
    /// A user has removed or replaced it at any time.
    pub was_removed: bool,
}

pub(super) struct Users {
    root: PathBuf,
    inbox: PathBuf,
    marker: Option<&'static str>,
    rearranges: bool,
    /// The one file that is open, and the number of its delivery.
    writer: Option<(File, usize)>,
    markers: usize,
    pub deliveries: Vec<Delivery>,
    pub has_standing_folder: bool,
    /// The results that the consumer has taken, each with its path below the outbox.
    pub taken_results: Vec<(PathBuf, String)>,
}

/// The number of the delivery that has this text. `None` for a marker.
pub(super) fn number_in(text: &str) -> Option<usize> {
    text.get(1..4)?.parse().ok()
}

impl Users {
    pub fn new(root: &Path, settings: &Settings) -> Self {
        let Settings { marker, rearranges, .. } = *settings;
        let (writer, markers, deliveries, has_standing_folder, taken_results) = Default::default();
        let (root, inbox) = (root.to_owned(), root.join("inbox"));
        Self {
            root,
            inbox,
            marker,
            rearranges,
            writer,
            markers,
            deliveries,
            has_standing_folder,
            taken_results,
        }
    }

    pub fn act(&mut self, action: UserAction, now: Instant) {
        self.await_later_time();
        let before = self.numbers_in_inbox();
        match action {
            UserAction::Upload(name, method, kind, marking) => {
                self.upload(Path::new(name), (method, kind, marking), now)
            }
            UserAction::Close => self.close(),
            // After its marker, more bytes would be another delivery.
            UserAction::Append(name)
                if self.marker_of(&self.inbox.join(name)).is_some_and(|it| it.exists()) => {}
            UserAction::Append(name) => {
                if let Some(number) = self.change(name) {
                    let file = OpenOptions::new().append(true).open(self.inbox.join(name));
                    self.append(file.unwrap(), number);
                }
            }
            UserAction::Touch(name) => {
                if self.change(name).is_some() {
                    let time = SystemTime::now();
                    let times = FileTimes::new().set_accessed(time).set_modified(time);
                    File::open(self.inbox.join(name)).unwrap().set_times(times).unwrap();
                }
            }
            UserAction::Mark(name) => self.mark(Path::new(name)),
            UserAction::MoveFolderIn => self.move_folder_in(now),
            UserAction::TakeResults { with_folders } => self.take_results(with_folders),
            _ if !self.rearranges => {}
            UserAction::Rename(from, to) => {
                let [from, to] = [from, to].map(|name| self.inbox.join(name));
                if fs::rename(&from, &to).is_ok()
                    && let Some((from, to)) = self.marker_of(&from).zip(self.marker_of(&to))
                {
                    _ = fs::rename(from, to);
                }
            }
            UserAction::RenameFolder => {
                _ = fs::rename(self.inbox.join("one"), self.inbox.join("two"))
            }
            UserAction::Remove(name) => _ = fs::remove_file(self.inbox.join(name)),
        }
        let after = self.numbers_in_inbox();
        for (number, path) in before {
            let delivery = &mut self.deliveries[number];
            match after.get(&number) {
                Some(new_path) if *new_path == path => {}
                Some(_) => {
                    delivery.first_renamed.get_or_insert(now);
                    delivery.is_untouched = false;
                }
                None => {
                    let copies = files_in(&self.inbox.join(SPOOL_FOLDER));
                    let is_copy = |(path, text): (&PathBuf, &String)| {
                        path.extension().is_some_and(|it| it == "snapshot")
                            && number_in(text) == Some(number)
                    };
                    (delivery.was_removed, delivery.was_withdrawn) =
                        (true, !copies.iter().any(is_copy));
                }
            }
        }
    }

    fn upload(
        &mut self,
        name: &Path,
        (method, kind, marking): (Method, Kind, Marking),
        now: Instant,
    ) {
        let path = self.inbox.join(name);
        if name.starts_with(STANDING) && !self.inbox.join(STANDING).exists() {
            return;
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if marking == Marking::Before {
            self.mark(name);
        }
        // A file that is overwritten while it settles becomes a job late, from its copy in memory.
        if let Some(earlier) = self.number_at(name).filter(|_| method != Method::Rename) {
            self.deliveries[earlier].is_untouched = false;
        }
        let (number, text) = self.add_delivery(name, kind, now);
        if method == Method::Rename {
            fs::write(self.root.join("upload"), text).unwrap();
            fs::rename(self.root.join("upload"), path).unwrap();
        } else {
            self.close();
            fs::write(&path, text).unwrap();
            let open = || (OpenOptions::new().append(true).open(path).unwrap(), number);
            self.writer = (method == Method::LeaveOpen).then(open);
        }
        self.deliveries[number].is_untouched = method == Method::Rename;
        self.deliveries[number].is_marked = marking != Marking::Later;
        if marking == Marking::After {
            self.mark(name);
        }
    }

    fn add_delivery(&mut self, path: &Path, kind: Kind, now: Instant) -> (usize, String) {
        let number = self.deliveries.len();
        // The built-in solver tells texts apart only by their lengths.
        let text = format!("{}{number:03}{}", kind as u8 as char, "A".repeat(5 * number));
        self.deliveries.push(Delivery {
            text: text.clone(),
            path: path.into(),
            came: now,
            is_untouched: false,
            is_marked: true,
            first_renamed: None,
            was_withdrawn: false,
            was_removed: false,
        });
        (number, text)
    }

    fn move_folder_in(&mut self, now: Instant) {
        if self.inbox.join("one").exists() {
            return;
        }
        let outside = self.root.join("outside");
        fs::create_dir_all(outside.join("one/deep")).unwrap();
        for name in ["one/a.cat", "one/deep/b.key"].map(Path::new) {
            let (path, (_, text)) = (outside.join(name), self.add_delivery(name, Kind::Plain, now));
            fs::write(&path, text).unwrap();
            self.write_marker(&path);
        }
        fs::rename(outside.join("one"), self.inbox.join("one")).unwrap();
    }

    /// Returns false if it has been made before.
    pub fn make_standing_folder(&mut self) -> bool {
        !std::mem::replace(&mut self.has_standing_folder, true)
            && fs::create_dir(self.inbox.join(STANDING)).is_ok()
    }

    pub fn close(&mut self) {
        if let Some((file, number)) = self.writer.take() {
            self.append(file, number);
        }
    }

    fn append(&mut self, mut file: File, number: usize) {
        // Another delivery may have the file by now, or none.
        if !self.deliveries[number].was_removed {
            file.write_all(b"X").unwrap();
            self.deliveries[number].text.push('X');
        }
    }

    /// The number of the delivery with this name, which is about to be changed.
    fn change(&mut self, name: &str) -> Option<usize> {
        let number = self.number_at(Path::new(name))?;
        self.deliveries[number].is_untouched = false;
        Some(number)
    }

    fn mark(&mut self, name: &Path) {
        self.write_marker(&self.inbox.join(name));
        self.number_at(name).inspect(|&number| self.deliveries[number].is_marked = true);
    }

    fn write_marker(&mut self, input: &Path) {
        self.markers += 1;
        self.await_later_time();
        self.marker_of(input)
            .inspect(|path| _ = fs::write(path, format!("marker {}", self.markers)));
    }

    pub fn marker_of(&self, input: &Path) -> Option<PathBuf> {
        let by_stem = self.marker?.starts_with("{stem}");
        Some(if by_stem {
            input.with_extension("done")
        } else {
            input.with_added_extension("done")
        })
    }

    fn take_results(&mut self, with_folders: bool) {
        let outbox = self.root.join("outbox");
        for (path, text) in files_in(&outbox) {
            fs::remove_file(outbox.join(&path)).unwrap();
            self.taken_results.push((path, text));
        }
        for folder in FOLDERS.iter().rev().filter(|_| with_folders) {
            _ = fs::remove_dir(outbox.join(folder));
        }
    }

    /// Most kernels give files the same time for some milliseconds, and arrivals would then have no
    /// order.
    fn await_later_time(&self) {
        let probe = File::create(self.root.join("clock")).unwrap();
        let time = || {
            probe.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            Stat::of(&probe).unwrap().changed()
        };
        let start = time();
        while time() == start {}
    }

    pub fn number_at(&self, name: &Path) -> Option<usize> {
        number_in(&fs::read_to_string(self.inbox.join(name)).ok()?)
    }

    pub fn numbers_in_inbox(&self) -> BTreeMap<usize, PathBuf> {
        let files = files_in(&self.inbox).into_iter();
        files.filter_map(|(path, text)| Some((number_in(&text)?, path))).collect()
    }

    pub fn is_recent(&self, name: &Path, now: Instant) -> bool {
        self.number_at(name).is_some_and(|number| now < self.deliveries[number].came + SETTLE)
    }

    pub fn folders(&self) -> BTreeSet<&'static str> {
        FOLDERS.into_iter().filter(|folder| self.inbox.join(folder).exists()).collect()
    }
}
