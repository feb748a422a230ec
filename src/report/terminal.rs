//! A picture in characters. Every ink has a mark of its own, so colour only adds to it.

use console::{Style, Term, style};

use super::picture::{Bar, Cell, GridRow, Ink, KeyRow, Picture, Room, Scene};

const ROWS: usize = 41;
const MOST_COLUMNS: usize = 101;
/// The width that is assumed if standard output is not a terminal.
const USUAL_WIDTH: usize = 100;
/// Two characters make a cell about square.
const CELL_WIDTH: usize = 2;
/// The columns that are left free for the line numbers and the pointer.
const GUTTER: usize = 10;
const LONGEST_BAR: f64 = 30.0;

const FINGER_MARKS: [char; 8] = ['¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸'];
/// Entries of the 256-colour palette that are light enough for black letters. Red is for errors.
const HUES: [u8; 8] = [221, 80, 177, 215, 114, 75, 218, 149];

pub(crate) fn room() -> Room {
    let width = Term::stdout().size_checked().map_or(USUAL_WIDTH, |(_, width)| width.into());
    Room { rows: ROWS, columns: (width.saturating_sub(GUTTER) / CELL_WIDTH).min(MOST_COLUMNS) }
}

pub(crate) fn heading(name: &str, problem: Option<&str>) -> String {
    let problem = problem.map(|problem| format!(" ({problem})")).unwrap_or_default();
    format!("{}{problem}", style(name).bold())
}

pub(crate) fn draw(picture: &Picture) -> String {
    let mut scene = match &picture.scene {
        Scene::Keyboard(rows) => rows.iter().map(key_row).collect(),
        Scene::Grid(rows) => grid(rows),
    };
    scene.extend(picture.crop_note.iter().map(|note| format!("  {note}")));
    let legend =
        picture.legend.iter().map(|(ink, meaning)| format!("  {} {meaning}", swatch(*ink)));
    let paragraphs = [scene, legend.collect(), bars(&picture.bars)];
    let paragraphs = paragraphs.iter().filter(|lines| !lines.is_empty());
    let text =
        |lines: &Vec<String>| lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect();
    paragraphs.map(text).collect::<Vec<String>>().join("\n")
}

fn key_row(row: &KeyRow) -> String {
    let keys = row.keys.iter().map(|key| {
        let mark = if let Ink::Finger(finger) = key.ink { FINGER_MARKS[finger] } else { '·' };
        format!("{} ", look(key.ink).apply_to(format!(" {}{mark}", key.cap)))
    });
    format!(" {}{}", " ".repeat(row.indent), keys.collect::<String>())
}

/// Each row after its line number, with a pointer at the error's row and one below its column.
fn grid(rows: &[GridRow]) -> Vec<String> {
    let number = |row: &GridRow| row.line.map(|line| line.to_string()).unwrap_or_default();
    let digits = rows.iter().map(|row| number(row).len()).max().unwrap_or(0);
    let error_in = |row: &GridRow| row.cells.iter().position(|cell| cell.ink == Ink::Error);
    let pointer = Style::new().red().bold();

    let lines = rows.iter().map(|row| {
        let arrow = pointer.apply_to(if error_in(row).is_some() { '>' } else { ' ' });
        let cells: String = row.cells.iter().copied().map(cell).collect();
        format!("{arrow} {:>digits$} {cells}", style(number(row)).dim())
    });
    let below = rows.iter().find_map(error_in).map(|column| {
        format!("  {} {}", " ".repeat(digits + column * CELL_WIDTH), pointer.apply_to("^^"))
    });
    lines.chain(below).collect()
}

fn bars(bars: &[Bar]) -> Vec<String> {
    let label_width = bars.iter().map(|bar| bar.label.len()).max().unwrap_or(0);
    let digits = bars.iter().map(|bar| bar.count.to_string().len()).max().unwrap_or(0);
    let line = |&Bar { ink, label, count, share }: &Bar| {
        let key = match ink {
            Ink::Finger(_) => swatch(ink) + " ",
            _ => String::new(),
        };
        let bar = "■".repeat((share * LONGEST_BAR).ceil() as usize);
        let bar = style(bar).color256(colour(ink));
        format!("  {key}{label:label_width$}  {count:>digits$}  {bar}")
    };
    bars.iter().map(line).collect()
}

fn swatch(ink: Ink) -> String {
    cell(ink.into())
}

fn cell(Cell { ink, joins_right, .. }: Cell) -> String {
    let link = if joins_right { '─' } else { ' ' };
    let marks = match ink {
        Ink::Finger(finger) => format!(" {}", FINGER_MARKS[finger]),
        Ink::IdleKey => " ·".into(),
        Ink::Frame => "██".into(),
        Ink::Blind => "▒▒".into(),
        Ink::Glass | Ink::Empty => "· ".into(),
        Ink::Figure(shape) => format!("{}{link}", shape.letter()),
        Ink::Misshapen => format!("x{link}"),
        Ink::Stray => "??".into(),
        Ink::Error => "!!".into(),
    };
    look(ink).apply_to(marks).to_string()
}

fn look(ink: Ink) -> Style {
    match ink {
        Ink::Finger(_) | Ink::Figure(_) => Style::new().color256(16).on_color256(colour(ink)),
        Ink::Error => Style::new().color256(231).on_color256(colour(ink)).bold(),
        _ => Style::new().color256(colour(ink)),
    }
}

fn colour(ink: Ink) -> u8 {
    match ink {
        Ink::Finger(finger) => HUES[finger],
        Ink::Figure(shape) => HUES[shape as usize],
        Ink::IdleKey | Ink::Frame | Ink::Empty => 244,
        Ink::Blind => 214,
        Ink::Glass => 74,
        Ink::Misshapen | Ink::Stray | Ink::Error => 160,
    }
}
