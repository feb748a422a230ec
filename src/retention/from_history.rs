//! Listing what was put into a folder while retention was off, as far as the history tells of it.

use std::ffi::OsStr;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use super::list::{Item, contents_of};
use super::{Destination, Retention};
use crate::archive::name_beside;
use crate::cancel::Cancel;
use crate::history::{Record, RecordOutcome, Segments};
use crate::input::InputPath;
use crate::sys::{Folder, if_found};
use crate::text::unspell_path;

const ITEMS_AT_ONCE: usize = 1000;
/// How much later than its record a file may have changed. A result is written just after the time
/// of its record, and a share has a clock of its own.
const LEEWAY: Duration = Duration::from_secs(60);

impl Retention {
    pub(super) fn list_from_history(
        &self,
        destination: Destination,
        cancel: &Cancel,
    ) -> io::Result<()> {
        // A folder that is out of reach for now must not count as empty.
        if_found(self.open(destination, Path::new("")))?;
        let (mut items, mut added) = (Vec::new(), Ok(()));
        Segments::of(self.outbox.clone()).for_each_record(|record| {
            // What cannot be opened has gone, or is someone else's.
            items.extend(self.items_of(destination, &record).unwrap_or_default());
            added = cancel.check();
            if added.is_ok() && items.len() >= ITEMS_AT_ONCE {
                added = self.add(destination, &std::mem::take(&mut items));
            }
            if added.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        added.and_then(|()| self.add(destination, &items))
    }

    /// The files that a record put into a destination, if they are still there. A record has only a
    /// name, a size and a time, so all three have to match.
    fn items_of(&self, destination: Destination, record: &Record) -> io::Result<Vec<Item>> {
        let (spelled, size) = match (destination, record.outcome) {
            (Destination::Outbox, _) => (record.result_below(), record.result_bytes),
            (Destination::Archive, RecordOutcome::Solved)
            | (Destination::Failed, RecordOutcome::Failed) => {
                (record.moved_below(), Some(record.bytes))
            }
            _ => return Ok(Vec::new()),
        };
        let path =
            spelled.map(|it| InputPath::new(unspell_path(it.as_os_str().as_encoded_bytes())));
        let Some(path) = path.filter(InputPath::is_visible) else { return Ok(Vec::new()) };
        let folder = self.open(destination, path.folder())?;
        let item = |name: &OsStr, size| {
            item_if_older((&folder, destination), path.sibling(name), size, record)
        };
        let Some(main) = item(path.name(), size)? else { return Ok(Vec::new()) };
        let input = InputPath::new(unspell_path(record.input.as_bytes()));
        if destination == Destination::Outbox {
            return Ok(vec![if record.job.is_some() { main } else { main.result_of_kept(input) }]);
        }
        let problem = record.problem.as_ref().and_then(|name| self.config.catalogue.find(name));
        let companions =
            problem.iter().flat_map(|problem| &problem.with).flat_map(|it| it.spellings());
        let others = (companions.chain(self.config.marker.clone()))
            .map(|template| name_beside(&folder, &template, (path.name(), input.name())));
        others.filter_map(|name| item(&name, None).transpose()).chain([Ok(main)]).collect()
    }
}

fn item_if_older(
    (folder, destination): (&Folder, Destination),
    path: InputPath,
    size: Option<u64>,
    record: &Record,
) -> io::Result<Option<Item>> {
    let name = path.name().to_owned();
    if !folder.stat(&name)?.is_some_and(|stat| stat.is_file() || stat.is_folder()) {
        return Ok(None);
    }
    let (file, stat) = folder.open_file(&name)?;
    let contents = contents_of(folder, (&file, &stat))?;
    let found = contents.as_ref().map_or(stat.size(), |contents| contents.bytes);
    // Only the ctime shows a file that came with an old mtime. But an input's file gets a new ctime
    // when it is archived, which may be long after its record.
    let changed = match &contents {
        Some(contents) => contents.changed.max(stat.modified()),
        None if destination == Destination::Outbox => stat.changed(),
        None => stat.modified(),
    };
    let fits = size.is_none_or(|size| size == found) && changed <= record.time + LEEWAY;
    fits.then(|| Item::of_open((&file, contents), path, record.time)).transpose()
}
