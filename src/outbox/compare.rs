//! Comparing an outcome with what the outbox holds, to see what publishing it would do.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};

use super::label::RUN;
use super::{Body, Claimant, Format, Outbox, Target, preview};
use crate::engine::Solved;
use crate::error::{EnvError, Step};
use crate::input::Input;
use crate::outcome::{InputError, InputErrorKind};
use crate::sys::{Folder, if_found};
use crate::text::escape_path;

/// How many bytes of a result are read for a preview.
pub(super) const PREVIEW_BYTES: usize = 256;

/// What an outcome does to the input's earlier result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    New,
    Replaced { was: String },
    Unchanged,
}

/// An outcome as it stands in the outbox.
pub(crate) struct Effect {
    /// The outcome, with a long answer shortened. It is a conflict if the result's name is taken.
    pub solved: Solved,
    pub change: Change,
    /// The result's name and size, if there is one.
    pub result: Option<(OsString, u64)>,
}

impl Effect {
    pub(super) fn without_result(solved: &Solved) -> Self {
        Self { solved: solved.shortened(), change: Change::New, result: None }
    }
}

/// The files that publishing an outcome writes and removes.
pub(super) struct Plan<'a> {
    pub target: Target,
    pub body: Body<'a>,
    /// The existing result, if it already has the right content.
    pub equal: Option<File>,
    /// The result of the opposite outcome, which must be removed: the failure, if this is an
    /// answer.
    pub opposite: Option<OsString>,
    pub is_answer: bool,
    change: Change,
}

impl Outbox {
    /// What publishing this outcome would do. Writes nothing.
    pub fn preview(&self, input: &Input, solved: &Solved) -> Result<Effect, EnvError> {
        let effect =
            if_found(self.tree.folder(input.path.folder())).and_then(|folder| match folder {
                Some(folder) if !solved.has_no_result() => Ok(self.plan(&folder, input, solved)?.0),
                _ => Ok(Effect::without_result(solved)),
            });
        effect.map_err(|error| Step::Write.failed(error))
    }

    /// The effect of publishing an outcome, and the plan for it. There is no plan if nothing may be
    /// written.
    pub(super) fn plan<'a>(
        &self,
        folder: &Folder,
        input: &Input,
        solved: &'a Solved,
    ) -> io::Result<(Effect, Option<Plan<'a>>)> {
        let (solved, plan) = match self.try_plan(folder, input, solved)? {
            Ok(plan) => (solved.shortened(), plan),
            Err(conflict) => {
                let conflict = Solved::new(solved.problem.clone(), Err(conflict.into()));
                let conflict = Solved { work: solved.work, ..conflict };
                // A failure file beside the user's own answer would itself be in the way later. And
                // the failure's name may be another input's too.
                let plan = (!self.spares_existing).then(|| self.try_plan(folder, input, &conflict));
                let Some(Ok(Plan { target, body, equal, opposite, is_answer, change })) =
                    plan.transpose()?
                else {
                    let solved = conflict.shortened();
                    return Ok((Effect { solved, change: Change::Unchanged, result: None }, None));
                };
                let plan =
                    Plan { target, body: body.into_owned(), equal, opposite, is_answer, change };
                (conflict, plan)
            }
        };
        let result = Some((plan.target.name.clone(), plan.body.size()));
        Ok((Effect { solved, change: plan.change.clone(), result }, Some(plan)))
    }

    /// Plans one outcome's result. The inner error is a conflict.
    fn try_plan<'a>(
        &self,
        folder: &Folder,
        input: &Input,
        solved: &'a Solved,
    ) -> io::Result<Result<Plan<'a>, InputError>> {
        let place = (folder, input.path.folder());
        let [wanted, opposite] = self.style.result_names(input.naming(), solved);

        let target = match self.resolve_name(place, &wanted, Claimant::Kept(input))? {
            Ok(target) => target,
            Err(conflict) => return Ok(Err(conflict)),
        };
        let opposite = self.removable_result(place, &opposite, input)?;
        let format = self.style.format_for(&wanted);
        let body = Body::of(format, input.path.as_path(), solved)?;
        let mut plan = Plan {
            target,
            body,
            equal: None,
            opposite,
            is_answer: solved.outcome.is_ok(),
            change: Change::New,
        };
        let (Target { name, occupant }, mut old_counts) = (&plan.target, None);
        // A rename replaces a link, or a file that we may not read, without opening it.
        if let Some(opened) = occupant.and_then(|_| folder.open_file(name).ok()) {
            if plan.body.equals(folder, name, &opened)? {
                plan.equal = Some(opened.0);
            } else if opened.1.is_file()
                && format == Format::Text
                && !solved.is_by_program()
                && self.read_label(&RUN, &opened.0, input.path.as_path()).is_none()
            {
                // Only a built-in solver's counts are shown. A program's bytes may be anyone's
                // secret.
                old_counts = Some(read_start(&opened.0, PREVIEW_BYTES)?).filter(|start| {
                    start.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic())
                });
            }
        }
        let differs = occupant.is_some() && plan.equal.is_none();
        let in_the_way = if differs { Some(name) } else { plan.opposite.as_ref() };
        if let Some(name) = in_the_way.filter(|_| self.spares_existing) {
            return Ok(Err(users_own_file(name, solved)));
        }
        plan.change = change(&plan, solved, old_counts.as_deref());
        Ok(Ok(plan))
    }
}

fn users_own_file(name: &OsStr, solved: &Solved) -> InputError {
    let verdict = match &solved.outcome {
        Ok(_) if solved.is_by_program() => "the program answers".into(),
        Ok(answer) => format!("the answer is {}", preview(answer.as_bytes())),
        Err(error) => format!("the input fails ({})", error.message),
    };
    let name = escape_path(name.as_ref());
    let message = format!(
        "{verdict}, but {name} holds other bytes and may be your own; `--force` replaces it"
    );
    InputError::new(InputErrorKind::Conflict, message)
}

fn change(plan: &Plan, solved: &Solved, old_counts: Option<&[u8]>) -> Change {
    let was = match (&plan.opposite, plan.target.occupant, &solved.outcome) {
        (Some(_), _, Ok(_)) => "a failure".into(),
        (Some(_), _, Err(_)) => "an answer".into(),
        _ if plan.equal.is_some() => return Change::Unchanged,
        (_, None, _) => return Change::New,
        (_, _, Err(_)) => "another failure".into(),
        _ => old_counts.map_or_else(|| "another answer".into(), preview),
    };
    Change::Replaced { was }
}

pub(super) fn read_start(mut file: &File, length: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(length);
    file.rewind()?;
    file.take(length as u64).read_to_end(&mut start)?;
    Ok(start)
}
