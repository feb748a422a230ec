//! The file that pauses a daemon. It lies in the outbox, so it outlasts a restart, and whoever may
//! take results can make it. It is empty, so that it can be made on a full disk.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::error::Fatal;
use crate::outbox::STATE_FOLDER;
use crate::sys::{Folder, Stamp, Tree, if_found, locked};
use crate::threads::spawn;

const FILE_NAME: &str = "paused";
/// How often the file is polled, since a share gives no events.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// An ID of the current pause, or `None` if there is none. It keeps a status from an earlier pause
/// from being taken as confirming this one.
pub(crate) fn pause_id(outbox: &Tree) -> io::Result<Option<String>> {
    if_found(outbox.folder(STATE_FOLDER.as_ref()))?.map_or(Ok(None), |state| id_in(&state))
}

pub(crate) fn set_paused(outbox: &Tree, is_paused: bool) -> io::Result<()> {
    if pause_id(outbox)?.is_some() == is_paused {
        return Ok(());
    }
    let state = outbox.make_folder(STATE_FOLDER.as_ref())?;
    match is_paused {
        true => state.open_or_create(FILE_NAME.as_ref())?.sync_all()?,
        false => state.remove(FILE_NAME.as_ref())?,
    }
    state.flush()
}

fn id_in(state: &Folder) -> io::Result<Option<String>> {
    let made = state.stat(FILE_NAME.as_ref())?.map(|stat| stat.modified());
    let since_epoch = made.map(|time| time.duration_since(SystemTime::UNIX_EPOCH));
    Ok(since_epoch.map(|time| format!("{:x}", time.unwrap_or_default().as_nanos())))
}

/// Polls the pause file on a thread of its own, since the outbox may hang. The thread ends when
/// this is dropped.
pub(super) struct PauseFollower(Arc<Mutex<Option<String>>>);

impl PauseFollower {
    /// Starts polling. `is_paused` carries a pause over from the outbox before a reload.
    pub fn start(outbox: Tree, is_paused: bool) -> Result<Self, Fatal> {
        let root = outbox.root().to_owned();
        let (mut last_folder, mut was_paused) = (None, is_paused);
        let mut look = move || {
            let state = outbox.folder(STATE_FOLDER.as_ref())?;
            let folder = Some(Stamp::of(&state.open_file(".".as_ref())?.0)?.identity);
            // Whoever clears or replaces the whole outbox has not asked for work to go on.
            if was_paused && folder != last_folder {
                set_paused(&outbox, true)?;
            }
            id_in(&state).inspect(|id| (last_folder, was_paused) = (folder, id.is_some()))
        };
        let id = Arc::new(Mutex::new(look().map_err(Fatal::at("read the outbox", &root))?));
        let followed = Arc::downgrade(&id);
        spawn("pause", move || {
            loop {
                std::thread::sleep(LOOK_EVERY);
                let Some(id) = followed.upgrade() else { return };
                // After an error the last state stands. The status writer reports a lost outbox.
                if let Ok(found) = look() {
                    *locked(&id) = found;
                }
            }
        })?;
        Ok(Self(id))
    }

    /// The [`pause_id`] at the latest poll. This touches no file.
    pub fn id(&self) -> Option<String> {
        locked(&self.0).clone()
    }
}
