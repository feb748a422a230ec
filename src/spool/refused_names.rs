//! Names that the outbox or the archive cannot hold, such as one with `:` on exFAT.
//!
//! Nobody can rename a file in the spool, so the step is done again under a plainer name.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Progress;
use super::job::Job;
use crate::error::Step;
use crate::pipeline::{Abort, Reply};
use crate::sys::with_plain_characters;

impl Job {
    /// Wraps the reply of a step, so that the first refusal of a name leads to another try.
    pub(super) fn retrying_refused_name(
        self: &Arc<Self>,
        step: Step,
        reply: Reply<Progress>,
    ) -> Reply<Progress> {
        let job = Arc::clone(self);
        Reply::new(step, move |result| match result {
            Err(Abort::Env(error))
                if error.kind() == ErrorKind::InvalidFilename
                    && job.state().unsaved.name_refused_in.replace(step) != Some(step) =>
            {
                reply.send(Err(Abort::NameTaken));
            }
            result => reply.send(result),
        })
    }

    /// The path that this step is to use.
    pub(super) fn usable_path(&self, step: Step, path: &Path) -> PathBuf {
        match self.has_refused_name(step) {
            true => with_plain_characters(path.as_os_str()).into(),
            false => path.into(),
        }
    }

    pub(super) fn has_refused_name(&self, step: Step) -> bool {
        self.state().unsaved.name_refused_in == Some(step)
    }
}
