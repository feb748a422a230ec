//! `dropsolve history`

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, ValueHint};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::history_args::{Period, only_glob};
use super::hot_folder::check_exists;
use super::settings::Settings;
use super::{Exit, stdout};
use crate::config::Overrides;
use crate::error::Fatal;
use crate::history::{CsvWriter, Record, RecordOutcome, Segments};
use crate::outbox::has_state_folder;
use crate::sys::{Links, Tree};
use crate::text::{escape, escape_path};

#[derive(Args)]
#[command(after_help = "\
Examples:
  dropsolve history --failed --since 2d        What has failed lately
  dropsolve history orders.2.csv               Which input was archived under this name
  dropsolve history --format csv > all.csv     For a spreadsheet")]
pub(super) struct Arguments {
    /// Only inputs that match, by their own name, their result's or the one they were moved to
    #[arg(value_name = "GLOB")]
    glob: Option<String>,
    #[command(flatten)]
    period: Period,
    /// Only failures
    #[arg(long)]
    failed: bool,
    /// The form of the rows; json is one object on each line
    #[arg(long, default_value = "text")]
    format: RowFormat,
    /// The outbox of the daemon to ask about
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    outbox: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RowFormat {
    Text,
    Json,
    Csv,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Result<Exit, Fatal> {
    let selector = only_glob(&arguments.glob)?;
    arguments.period.check()?;
    let is_wanted = |record: &Record| {
        let names = [&record.result, &record.moved_to].into_iter().flatten();
        let mut paths = names.map(Path::new);
        // A path also matches literally, so that one can be pasted from this command's output.
        let is_chosen = |path: &Path| {
            arguments.glob.as_ref().is_some_and(|glob| path.ends_with(glob))
                || path
                    .file_name()
                    .is_some_and(|name| selector.take(record.input.sibling(name).as_path()))
        };
        (!arguments.failed || record.outcome == RecordOutcome::Failed)
            && arguments.period.contains(record.time)
            && (selector.take(record.input.as_path()) || paths.any(is_chosen))
    };
    let outbox = match &arguments.outbox {
        Some(outbox) => check_exists(outbox).map(|()| outbox.clone())?,
        None => settings.of_daemon(Overrides::default(), has_state_folder)?.outbox,
    };
    let segments = Segments::of(Tree::new(&outbox, Links::Refuse));

    let (mut printer, mut has_any, mut has_wanted) =
        (Printer::start(arguments.format), false, false);
    let read = segments.for_each_record(|record| {
        let is_wanted = is_wanted(&record);
        (has_any, has_wanted) = (true, has_wanted || is_wanted);
        if let Ok(open) = &mut printer
            && is_wanted
            && let Err(error) = open.print(&record)
        {
            printer = Err(error);
        }
        if printer.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    stdout::is_read(printer.and_then(Printer::finish))?;
    read.map_err(Fatal::at("read the history", &segments.path()))?;
    if !has_any {
        log::info!("the outbox {} has no records; the daemon writes them", escape_path(&outbox));
    } else if !has_wanted {
        log::info!("no record in {} matches", escape_path(&outbox));
    }
    Ok(Exit::Success)
}

type Stdout = BufWriter<io::Stdout>;

enum Printer {
    Text { out: Stdout, zone: TimeZone, here: Option<PathBuf> },
    Json(Stdout),
    Csv(Box<CsvWriter<Stdout>>),
}

impl Printer {
    fn start(format: RowFormat) -> io::Result<Self> {
        let out = BufWriter::new(io::stdout());
        Ok(match format {
            RowFormat::Text => {
                Self::Text { out, zone: TimeZone::system(), here: std::env::current_dir().ok() }
            }
            RowFormat::Json => Self::Json(out),
            RowFormat::Csv => Self::Csv(CsvWriter::new(out, &[])?.into()),
        })
    }

    fn print(&mut self, record: &Record) -> io::Result<()> {
        match self {
            // Escape the row, since whoever can write to the outbox can edit the history.
            Self::Text { out, zone, here } => {
                writeln!(out, "{}", escape(text_row(record, zone, here.as_deref()).as_bytes()))
            }
            Self::Json(out) => out.write_all(&record.json_line()),
            Self::Csv(csv) => csv.write(&record.input, &[], &[], Some(record)),
        }
    }

    fn finish(self) -> io::Result<()> {
        match self {
            Self::Text { mut out, .. } | Self::Json(mut out) => out.flush(),
            Self::Csv(csv) => csv.finish()?.flush(),
        }
    }
}

fn text_row(record: &Record, zone: &TimeZone, here: Option<&Path>) -> String {
    let time = zone.to_datetime(record.time.try_into().unwrap_or(Timestamp::MAX));
    let time = time.strftime("%Y-%m-%d %H:%M:%S");
    let mut row = format!("{time}  {}  {}", record.outcome.label(), record.log_line());
    for (label, path) in [("result", &record.result), ("moved to", &record.moved_to)] {
        if let Some(path) = path.as_deref().map(Path::new) {
            let below_here = here.filter(|here| here.parent().is_some());
            let short = below_here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
            row += &format!("; {label} {}", short.display());
        }
    }
    row
}
