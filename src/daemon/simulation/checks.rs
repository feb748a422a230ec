//! The daemon's promises: some are checked as it works, and the others when it has come to rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::programs::program;
use super::users::{STANDING, Users, number_in};
use super::{SETTLE, World, files_in};
use crate::daemon::hot_folder::HotFolder;
use crate::daemon::lanes::Lane;
use crate::history::{Record, Segments};
use crate::input::InputPath;
use crate::pipeline::ProgramRun;
use crate::spool::{JobId, SPOOL_FOLDER};
use crate::sys::{Links, Tree, Version};

/// What has been seen of the daemon's work, through all crashes.
#[derive(Default)]
pub(super) struct Observed {
    pub tasks_on_files: usize,
    /// Files that could not be read and folders that could not be listed. Later files may pass
    /// those.
    pub unreadable: BTreeSet<PathBuf>,
    /// Deliveries that a look has found before their events came, and so before those of earlier
    /// files.
    pub seen_early: BTreeSet<usize>,
    /// When each state of an empty folder has lasted long enough for the folder to count as
    /// standing.
    pub stands_at: HashMap<(u64, i64, i64), Instant>,
    /// The text that each revision of a job was run on.
    run_on: HashMap<(JobId, u32), String>,
    /// By job and text, the first attempt that is still to be made.
    next_attempts: HashMap<(JobId, String), u32>,
    /// The path and version of each kept file that has had its result, the hash of the program's
    /// settings, and how many results had been taken by then.
    kept_results: Vec<(InputPath, Version, u64, usize)>,
    /// By the job's ID, its input and its marker as they left the spool.
    retired: BTreeMap<String, (String, Option<String>)>,
    /// The jobs that were claimed while their file lay under another name.
    lost_their_file: BTreeSet<String>,
    claimed: BTreeSet<JobId>,
}

impl Observed {
    pub fn check_run(
        &mut self,
        job: Option<JobId>,
        run: &ProgramRun,
        (text, version): (&str, Version),
        users: &Users,
    ) {
        let Some(id) = job else {
            let same =
                (run.path.clone(), version, run.problem.run_hash(), users.taken_results.len());
            return assert!(!self.kept_results.contains(&same), "{} is run needlessly", run.path);
        };
        // A name that leads to another problem starts a job again.
        let was_renamed = users.deliveries[number_in(text).unwrap()].first_renamed.is_some();
        let next = self.next_attempts.get(&(id, text.into())).filter(|_| !was_renamed);
        assert!(next.is_none_or(|&next| run.attempt >= next), "a finished run is repeated: {text}");
        self.run_on.insert((id, run.revision), text.into());
    }

    pub fn note_saved(&mut self, id: JobId, run: &ProgramRun) {
        let next = if run.outcome.is_some() { u32::MAX } else { run.attempt };
        self.next_attempts.insert((id, self.run_on[&(id, run.revision)].clone()), next);
    }

    pub fn note_kept_result(
        &mut self,
        path: &InputPath,
        version: Version,
        folder: &HotFolder,
        users: &Users,
    ) {
        let problem = folder.policy.problems.iter().find(|it| it.program().is_some()).unwrap();
        self.kept_results.retain(|(earlier, ..)| earlier != path);
        self.kept_results.push((
            path.clone(),
            version,
            problem.run_hash(),
            users.taken_results.len(),
        ));
    }
}

impl World {
    /// Where a job's input is once it has been claimed.
    pub(super) fn spool_file(&self, JobId { group, number }: JobId) -> PathBuf {
        self.path(&format!("inbox/{SPOOL_FOLDER}/{group:016x}/{number}"))
    }

    pub(super) fn note_retiring(&mut self, id: JobId) {
        let read = |ending| fs::read_to_string(self.spool_file(id).with_extension(ending)).ok();
        let found = read("").map(|text| (text, read("marker").or_else(|| read("marker-snapshot"))));
        self.observed.retired.extend(found.map(|found| (id.to_string(), found)));
    }

    /// A job gives up a file that has been renamed only after the daemon has had time to hear of
    /// that.
    pub(super) fn check_claim(&mut self, id: JobId) {
        let Ok(text) = fs::read_to_string(self.spool_file(id)) else { return };
        let number = number_in(&text).unwrap();
        if self.observed.claimed.insert(id) && self.users.numbers_in_inbox().contains_key(&number) {
            let renamed = self.users.deliveries[number].first_renamed;
            assert!(renamed.is_some_and(|time| self.now >= time + SETTLE), "{text} is left behind");
            self.observed.lost_their_file.insert(id.to_string());
        }
    }

    pub(super) fn check_rest(&self) {
        let (state, root) = (&self.daemon.state, InputPath::root());
        assert!(self.daemon.runs.is_empty(), "a run waits for ever");
        assert_eq!([Lane::Fresh, Lane::Backlog].map(|lane| state.lanes.count(&root, lane)), [0, 0]);
        assert_eq!((state.tasks_out(), state.read_until(self.now)), (0, self.now));
        assert_eq!(state.is_finished(), self.settings.once);
        let stands = self.users.folders().contains(STANDING);
        assert_eq!(stands, self.users.has_standing_folder, "a standing folder has been pruned");
        let spool = files_in(&self.path("inbox").join(SPOOL_FOLDER));
        let is_of_a_job =
            |path: &&PathBuf| path.iter().count() > 1 && !path.starts_with("standing");
        assert_eq!(spool.keys().find(is_of_a_job), None, "something is left in the spool");
        let inputs = self.users.numbers_in_inbox();
        let lacking = inputs.values().filter(|path| self.lacks_marker(path)).count();
        assert!(state.waiting_count(self.now) <= lacking, "something waits for ever");
    }

    fn lacks_marker(&self, input: &Path) -> bool {
        self.users.marker_of(&self.path("inbox").join(input)).is_some_and(|marker| !marker.exists())
    }

    pub(super) fn check_mirror(mut self) {
        // A result that has been taken comes back when its input is next looked at.
        if !self.users.taken_results.is_empty() {
            self.reload(false);
            self.come_to_rest();
        }
        let outbox = files_in(&self.path("outbox"));
        for (number, path) in self.users.numbers_in_inbox() {
            let (text, name) = (&self.users.deliveries[number].text, path.to_str().unwrap());
            let results =
                Vec::from_iter(outbox.iter().filter(|it| it.0.to_str().unwrap().starts_with(name)));
            let is_right = matches!(results[..], [(_, result)] if answers(result, &path, text));
            assert!(is_right || self.lacks_marker(&path), "{name} is {text}, and has {results:?}");
        }
        let records = self.records().len();
        self.crash();
        self.come_to_rest();
        assert_eq!((files_in(&self.path("outbox")), self.records().len()), (outbox, records));
    }

    pub(super) fn check_queue(self) {
        let records = self.records();
        let ids = records.iter().map(|record| record.job.as_ref().unwrap());
        let ids = BTreeSet::from_iter(ids);
        assert!(ids.len() == records.len(), "a job has two records");
        assert_eq!(ids, self.observed.retired.keys().collect(), "each job has a record");
        let text = |record: &Record| &self.observed.retired[record.job.as_ref().unwrap()].0;
        let jobs = Vec::from_iter(records.iter().map(|record| (record, text(record).as_str())));
        self.check_deliveries(&jobs);
        self.check_results(&jobs);
        self.check_archive(&jobs);
        self.check_order(&jobs);
        if !self.settings.rearranges {
            let files = files_in(&self.path("inbox"));
            let is_left = |folder: &&str| !files.keys().any(|path| path.starts_with(folder));
            let left = self.users.folders().into_iter().filter(|it| *it != STANDING).find(is_left);
            assert_eq!(left, None, "a folder that came with its files is left");
        }
    }

    /// Nothing is lost, and nothing is taken twice.
    fn check_deliveries(&self, jobs: &[(&Record, &str)]) {
        let inbox = self.users.numbers_in_inbox();
        for (number, delivery) in self.users.deliveries.iter().enumerate() {
            let own = Vec::from_iter(jobs.iter().filter(|it| number_in(it.1) == Some(number)));
            let text = &delivery.text;
            let kept_its_file = |record: &Record| {
                !self.observed.lost_their_file.contains(record.job.as_ref().unwrap())
            };
            assert!(
                own.iter().filter(|it| kept_its_file(it.0)).count() <= 1,
                "{text} has two jobs"
            );
            assert!(own.iter().all(|it| text.starts_with(it.1)), "{text} has been damaged");
            let has_its_name = |record: &Record| record.input.as_path() == delivery.path;
            let was_renamed = delivery.first_renamed.is_some();
            assert!(
                was_renamed || own.iter().all(|it| has_its_name(it.0)),
                "{text} has another's name"
            );
            if let Some(path) = inbox.get(&number) {
                assert!(self.lacks_marker(path), "{text} stays in the inbox");
                assert!(
                    !delivery.is_marked || self.settings.rearranges,
                    "{text} has lost its marker"
                );
            } else if !delivery.was_withdrawn {
                assert!(
                    own.iter().any(|it| delivery.was_removed || it.1 == text),
                    "{text} is lost"
                );
            }
        }
    }

    /// Each job has a result of its own, and there are no others.
    fn check_results(&self, jobs: &[(&Record, &str)]) {
        let root = self.path("outbox");
        let mut outbox = files_in(&root);
        let mut replaced = BTreeSet::new();
        for &(record, text) in jobs.iter().rev() {
            let input = record.input.as_path();
            let path = Path::new(record.result.as_ref().unwrap()).strip_prefix(&root).unwrap();
            let is_own = |result: &String| answers(result, input, text);
            let is_there = outbox.get(path).is_some_and(is_own) && outbox.remove(path).is_some();
            let is_taken = self.users.taken_results.iter().any(|it| it.0 == path && is_own(&it.1));
            // A rename leaves it open which of two deliveries of a name is the later.
            let may_be_replaced =
                self.settings.replaces && (!replaced.insert(input) || self.settings.rearranges);
            assert!(is_there || is_taken || may_be_replaced, "{text} has no result at {path:?}");
        }
        assert_eq!(outbox, BTreeMap::new(), "these results are no job's");
    }

    /// Each input has one place, with its marker beside it, and there is nothing else.
    fn check_archive(&self, jobs: &[(&Record, &str)]) {
        let (mut expected, inbox) = (BTreeMap::new(), files_in(&self.path("inbox")));
        for &(record, text) in jobs {
            let marker = &self.observed.retired[record.job.as_ref().unwrap()].1;
            assert_eq!(marker.is_some(), self.settings.marker.is_some(), "the marker of {text}");
            let is_left = inbox.values().any(|left| Some(left) == marker.as_ref());
            assert!(!is_left || self.settings.rearranges, "the marker of {text} is left behind");
            let folder = match record.error {
                Some(_) => "failed",
                None if self.settings.after == "archive" => "archive",
                None => {
                    assert_eq!(record.moved_to, None);
                    continue;
                }
            };
            let place = PathBuf::from(record.moved_to.as_ref().expect("it has a place"));
            assert!(place.starts_with(self.path(folder)), "{text} is at {place:?}");
            expected.extend(self.users.marker_of(&place).zip(marker.clone()));
            assert_eq!(expected.insert(place, text.into()), None, "two inputs have one place");
        }
        let files = |folder: PathBuf| {
            files_in(&folder).into_iter().map(move |it| (folder.join(it.0), it.1))
        };
        let found =
            ["archive", "failed"].map(|folder| self.path(folder)).into_iter().flat_map(files);
        assert_eq!(BTreeMap::from_iter(found), expected);
    }

    fn check_order(&self, jobs: &[(&Record, &str)]) {
        let deliveries = &self.users.deliveries;
        let numbers = || jobs.iter().map(|it| number_in(it.1).unwrap());
        for path in deliveries.iter().map(|it| &it.path).filter(|_| self.settings.replaces) {
            let has_this_name = |&it: &usize| {
                deliveries[it].path == *path && deliveries[it].first_renamed.is_none()
            };
            let order = Vec::from_iter(numbers().filter(has_this_name));
            assert!(order.is_sorted(), "the results of {path:?} came as {order:?}");
        }
        // A file comes when it is finished and seen, and a run that is tried again goes to the end.
        let is_in_line = |&number: &usize| {
            let delivery = &deliveries[number];
            delivery.is_untouched
                && delivery.path.iter().count() == 1
                && !delivery.path.ancestors().any(|path| self.observed.unreadable.contains(path))
                && !self.observed.seen_early.contains(&number)
                && is_for_program(&delivery.path)
                && program(&delivery.text, 1).is_ok()
        };
        if self.settings.one_at_a_time && self.settings.marker.is_none() {
            let order = Vec::from_iter(numbers().filter(is_in_line));
            assert!(order.is_sorted(), "under jobs = 1 the results came as {order:?}");
        }
    }

    fn records(&self) -> Vec<Record> {
        let mut records = Vec::new();
        let add = |record| {
            records.push(record);
            ControlFlow::Continue(())
        };
        Segments::of(Tree::new(&self.path("outbox"), Links::Refuse)).for_each_record(add).unwrap();
        records
    }
}

fn is_for_program(input: &Path) -> bool {
    input.extension().is_some_and(|extension| extension == "cat")
}

/// The built-in solver counts each letter for one finger.
fn answers(result: &str, input: &Path, text: &str) -> bool {
    let counts = result.split_whitespace().map(|count| count.parse::<usize>().ok());
    match program(text, 2) {
        _ if !is_for_program(input) => counts.sum::<Option<usize>>() == Some(text.len()),
        Ok(answer) => result == answer,
        Err(failure) => result.contains(&failure),
    }
}
