//! The page of a run: one HTML file that fetches nothing.
//!
//! It stays under 5 MB because each part has a bound. A run has at most five statuses, so the table
//! and the cells take 2.25 MB; the cards repeat at most 1.1 MB of text; their 34 pictures, or the
//! texts in their place, take 1.4 MB.

mod file_row;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::time::SystemTime;

use minijinja::value::Serde;
use minijinja::{Environment, HtmlEscape, UndefinedBehavior, Value, context};
use serde::Serialize;

use self::file_row::FileRow;
use super::picture::{NoPicture, Picture};
use super::svg::{self, Figure};
use super::{Excerpt, NaturalOrder, Row, RowStatus};
use crate::engine::Catalogue;
use crate::input::InputPath;
use crate::shortlist::Shortlist;
use crate::sys::Tree;

/// Each status has its own share of the table, so that many rows of one cannot hide another.
const ROWS_PER_STATUS: usize = 2000;
const BYTES_PER_STATUS: usize = 450_000;
/// The most cards for failures. Differences get as many again.
const CARDS_PER_STATUS: usize = 12;
const EXAMPLES_PER_PROBLEM: usize = 2;
const EXAMPLE_BYTES_PER_PROBLEM: usize = 20_000;
const MOST_EXAMPLES: usize = 10;

/// The template engine escapes values only in a template whose name ends in `.html`.
const TEMPLATES: [(&str, &str); 4] = [
    ("page.html", include_str!("page.html")),
    ("card.html", include_str!("card.html")),
    ("style.css", include_str!("style.css")),
    ("filter.js", include_str!("filter.js")),
];

/// The title and totals that the command gives for the whole run.
#[derive(Serialize)]
pub(crate) struct Overview<'a> {
    pub title: &'a str,
    /// The program after `--`, and the flags that say how answers are judged.
    pub program: Option<String>,
    pub judged_by: Option<&'a str>,
    pub last_line: String,
    pub total: u64,
    pub counts: Vec<(&'static str, u64)>,
    pub remarks: Remarks,
    pub is_interrupted: bool,
}

/// The one-line remarks that a command prints besides its rows.
#[derive(Default, Serialize)]
pub(crate) struct Remarks {
    pub left_out: Vec<String>,
    /// Backticks enclose flags and keys.
    pub hints: Vec<String>,
}

/// Gathers a bounded choice of rows, the same whatever order they come in.
pub(crate) struct Page {
    inputs: Tree,
    catalogue: Catalogue,
    started: SystemTime,
    groups: BTreeMap<RowStatus, StatusGroup>,
    /// Inputs of no problem are under the empty name.
    problems: BTreeMap<String, ProblemGroup>,
    changed: u64,
}

struct StatusGroup {
    count: u64,
    rows: Shortlist<(Rank, NaturalOrder), FileRow, ROWS_PER_STATUS, BYTES_PER_STATUS>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// A changed result, or an environment error.
    Notable,
    Ordinary,
}

struct ProblemGroup {
    counts: BTreeMap<RowStatus, u64>,
    examples: Shortlist<NaturalOrder, FileRow, EXAMPLES_PER_PROBLEM, EXAMPLE_BYTES_PER_PROBLEM>,
}

#[derive(Serialize)]
struct Card<'a> {
    id: Option<String>,
    row: &'a FileRow,
    /// Only the first card with this hint shows it.
    hint: Option<&'a str>,
    figure: Option<Figure>,
    no_picture: Option<String>,
    /// In place of a picture: the input, the expected answer and the actual one.
    texts: Vec<(&'static str, Excerpt)>,
}

/// One file in the grid that opens the page.
#[derive(Serialize)]
struct FileCell<'a> {
    name: &'a str,
    status: &'static str,
    /// The id of its card, or else of its row in the table.
    target: String,
}

#[derive(Serialize)]
struct TablePart<'a> {
    status: &'static str,
    count: u64,
    rows: Vec<&'a FileRow>,
}

#[derive(Serialize)]
struct ChartBar<'a> {
    problem: &'a str,
    total: u64,
    counts: Vec<(&'static str, u64)>,
}

impl Page {
    /// How the page of every release starts.
    pub const SIGNATURE: &str =
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta http-equiv";

    /// Create the page before the run, since it notes the time. A few of the `inputs` are read
    /// again afterwards, to be drawn.
    pub fn new(inputs: Tree, catalogue: Catalogue) -> Self {
        let (groups, problems) = Default::default();
        Self { inputs, catalogue, started: SystemTime::now(), groups, problems, changed: 0 }
    }

    pub fn add(&mut self, row: &Row) {
        let is_blocked = row.status == RowStatus::Blocked;
        let status = row.status.shown_as();
        let rank = if is_blocked || row.was().is_some() { Rank::Notable } else { Rank::Ordinary };
        self.changed += u64::from(row.was().is_some());

        let group = self
            .groups
            .entry(status)
            .or_insert_with(|| StatusGroup { count: 0, rows: Shortlist::default() });
        group.count += 1;
        group.rows.offer_weighed((rank, NaturalOrder(row.path.clone())), || FileRow::weighed(row));

        let problem = row.solved().and_then(|solved| solved.problem.as_ref());
        let name = problem.map(|problem| problem.name.clone()).unwrap_or_default();
        let record = self.problems.entry(name).or_insert_with(|| ProblemGroup {
            counts: BTreeMap::new(),
            examples: Shortlist::default(),
        });
        *record.counts.entry(status).or_default() += 1;
        let is_built_in = problem.is_some_and(|problem| problem.solver().is_some());
        if is_built_in && !has_cards(status) {
            record.examples.offer_weighed(NaturalOrder(row.path.clone()), || FileRow::weighed(row));
        }
    }

    pub fn render(&self, overview: &Overview) -> String {
        let troubled = self.groups.iter().filter(|(status, _)| has_cards(**status));
        let troubles = troubled.clone().flat_map(|(&status, group)| {
            let rows = group.rows.iter().take(CARDS_PER_STATUS).enumerate();
            rows.map(move |(index, row)| (Some(anchor(status, index)), row))
        });
        let examples = self.problems.values().flat_map(|record| record.examples.iter());
        let examples = examples.take(MOST_EXAMPLES).map(|row| (None, row));
        let values = context! {
            run => Serde(overview),
            changed => self.changed,
            cells => Serde(self.cells()),
            chart => Serde(self.chart()),
            trouble_count => troubled.map(|(_, group)| group.count).sum::<u64>(),
            troubles => Serde(self.cards(troubles)),
            examples => Serde(self.cards(examples)),
            table => Serde(self.table()),
        };
        templates()
            .get_template("page.html")
            .and_then(|page| page.render(values))
            .expect("the templates fit their values")
    }

    fn cells(&self) -> Vec<FileCell<'_>> {
        let mut cells = Vec::new();
        for (&status, group) in &self.groups {
            for (index, ((_, order), row)) in group.rows.keys().zip(group.rows.iter()).enumerate() {
                let target = anchor(status, index);
                cells.push((order, FileCell { name: &row.name, status: status.label(), target }));
            }
        }
        cells.sort_by_key(|&(order, _)| order);
        cells.into_iter().map(|(_, cell)| cell).collect()
    }

    fn chart(&self) -> Vec<ChartBar<'_>> {
        let bars = self.problems.iter().map(|(problem, ProblemGroup { counts, .. })| ChartBar {
            problem,
            total: counts.values().sum(),
            counts: counts.iter().map(|(&status, &count)| (status.label(), count)).collect(),
        });
        bars.collect()
    }

    fn table(&self) -> Vec<TablePart<'_>> {
        let parts = self.groups.iter().map(|(&status, group)| TablePart {
            status: status.label(),
            count: group.count,
            rows: group.rows.iter().collect(),
        });
        parts.collect()
    }

    fn cards<'a>(
        &self,
        rows: impl Iterator<Item = (Option<String>, &'a FileRow)>,
    ) -> Vec<Card<'a>> {
        let mut given = BTreeSet::new();
        let cards = rows.map(|(id, row)| {
            let hint = row.hint.as_deref().filter(|hint| given.insert(*hint));
            Card { id, hint, ..self.card(row) }
        });
        cards.collect()
    }

    fn card<'a>(&self, row: &'a FileRow) -> Card<'a> {
        let mut card =
            Card { id: None, row, hint: None, figure: None, no_picture: None, texts: Vec::new() };
        let reason = match self.picture(row) {
            Ok(picture) => return Card { figure: Some(picture.into()), ..card },
            Err(reason) => reason,
        };
        let input = self.open(&row.path).ok().and_then(|file| Excerpt::read(file, None).ok());
        // Nobody expects a picture of a program's input, so its absence needs no explanation.
        if !matches!(reason, NoPicture::Program) || input.is_none() {
            card.no_picture = Some(reason.to_string());
        }
        let [expected, actual] = row.sides.clone();
        let texts = [("input", input), ("expected", expected), ("actual", actual)];
        card.texts.extend(texts.into_iter().filter_map(|(name, text)| Some((name, text?))));
        card
    }

    fn picture(&self, FileRow { path, solved, .. }: &FileRow) -> Result<Picture, NoPicture> {
        let solved = solved.as_ref().ok_or(NoPicture::NothingToDraw)?;
        Picture::of(solved, &self.catalogue, self.open(path)?, svg::ROOM)
    }

    fn open(&self, path: &InputPath) -> Result<File, NoPicture> {
        let (file, stat) = self.inputs.folder(path.folder())?.open_file(path.name())?;
        // Newer content might not fit the counts or the error.
        if !stat.is_file() || stat.changed() > self.started {
            return Err(NoPicture::Changed);
        }
        Ok(file)
    }
}

fn has_cards(status: RowStatus) -> bool {
    matches!(status, RowStatus::Failed | RowStatus::Differed)
}

/// The HTML id of a file's card or, if it has no card, of its row in the table.
fn anchor(status: RowStatus, index: usize) -> String {
    let card = if has_cards(status) && index < CARDS_PER_STATUS { "card-" } else { "" };
    format!("{card}{}-{index}", status.label())
}

fn templates() -> Environment<'static> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("grouped", grouped);
    templates.add_filter("with_code", with_code);
    for (name, source) in TEMPLATES {
        templates.add_template(name, source).expect("the templates are valid");
    }
    templates
}

/// Escapes the text, and sets what is between backticks as code. That may be a backtick itself.
fn with_code(mut text: &str) -> Value {
    let mut html = String::new();
    while let Some((before, rest)) = text.split_once('`')
        && let Some((end, _)) = rest.match_indices('`').find(|&(end, _)| end > 0)
    {
        html += &format!("{}<code>{}</code>", HtmlEscape(before), HtmlEscape(&rest[..end]));
        text = &rest[end + 1..];
    }
    Value::from_safe_string(format!("{html}{}", HtmlEscape(text)))
}

/// Groups the digits by thousands: `1,234,567`.
fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
