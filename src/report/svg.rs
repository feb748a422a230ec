//! A picture as the shapes and labels of an SVG. The page's template spells and escapes them.

use indexmap::IndexMap;
use serde::Serialize;

use super::picture::{Cell, GridRow, Ink, KeyRow, Picture, Room, Scene};

/// A picture of this many cells takes at most 40 kB.
pub(super) const ROOM: Room = Room { rows: 26, columns: 41 };
/// The side of a grid's cell. A key is four units wide.
const UNIT: usize = 10;
const KEY: usize = 4 * UNIT;

#[derive(Serialize)]
pub(super) struct Figure {
    kind: &'static str,
    svg: Svg,
    bars: Vec<Bar>,
    /// Pairs of a class and its meaning.
    legend: Vec<(String, String)>,
    crop_note: Option<String>,
}

#[derive(Default, Serialize)]
struct Svg {
    width: usize,
    height: usize,
    /// One path for each class, which keeps a large grid small and free of seams.
    paths: IndexMap<String, String>,
    labels: Vec<Label>,
    /// The middle of the invalid cell.
    error: Option<(usize, usize)>,
}

#[derive(Serialize)]
struct Label {
    x: usize,
    y: usize,
    text: String,
    is_faint: bool,
}

#[derive(Serialize)]
struct Bar {
    class: String,
    label: &'static str,
    count: u64,
    percent: f64,
}

impl From<Picture> for Figure {
    fn from(Picture { scene, bars, legend, crop_note }: Picture) -> Self {
        let (kind, svg) = match scene {
            Scene::Keyboard(rows) => ("keyboard", keyboard(&rows)),
            Scene::Grid(rows) => ("grid", grid(&rows)),
        };
        let bars = bars.into_iter().map(|bar| Bar {
            class: class(bar.ink),
            label: bar.label,
            count: bar.count,
            percent: (bar.share * 100.0).ceil(),
        });
        let legend = legend.into_iter().map(|(ink, meaning)| (class(ink), meaning));
        Self { kind, svg, bars: bars.collect(), legend: legend.collect(), crop_note }
    }
}

impl Svg {
    /// Adds a shape that fits in the square of this `side` at `x` and `y`.
    fn fill(&mut self, ink: Ink, (x, y): (usize, usize), side: usize, outline: &str) {
        *self.paths.entry(class(ink)).or_default() += &format!("M{x} {y}{outline}z");
        self.width = self.width.max(x + side);
        self.height = self.height.max(y + side);
    }
}

fn keyboard(rows: &[KeyRow]) -> Svg {
    const ROUNDED_KEY: &str = "m7 2h26q5 0 5 5v26q0 5-5 5h-26q-5 0-5-5v-26q0-5 5-5";
    let mut svg = Svg::default();
    for (row, y) in rows.iter().zip((0..).step_by(KEY)) {
        for (key, x) in row.keys.iter().zip((row.indent * UNIT..).step_by(KEY)) {
            svg.fill(key.ink, (x, y), KEY, ROUNDED_KEY);
            let (text, is_faint) = (key.cap.into(), key.ink == Ink::IdleKey);
            svg.labels.push(Label { x: x + KEY / 2, y: y + KEY / 2, text, is_faint });
        }
    }
    svg
}

fn grid(rows: &[GridRow]) -> Svg {
    let mut svg = Svg::default();
    for (row, GridRow { cells, .. }) in rows.iter().enumerate() {
        for (column, &cell) in cells.iter().enumerate() {
            let (x, y) = (column * UNIT, row * UNIT);
            let below = rows.get(row + 1).and_then(|below| below.cells.get(column));
            svg.fill(cell.ink, (x, y), UNIT, outline(cell, below));

            let (x, y) = (x + UNIT / 2, y + UNIT / 2);
            match cell.ink {
                Ink::Error => svg.error = Some((x, y)),
                Ink::Figure(shape) if cell.starts_figure => {
                    svg.labels.push(Label { x, y, text: shape.letter().into(), is_faint: false });
                }
                _ => {}
            }
        }
    }
    svg
}

/// A cell of a board leaves a gap to its right and below, except where its figure goes on.
fn outline(cell: Cell, below: Option<&Cell>) -> &'static str {
    const WHOLE: &str = "h10v10h-10";
    match (cell.ink, cell.joins_right, cell.joins_down) {
        (Ink::Frame | Ink::Glass, ..) => WHOLE,
        (Ink::Blind, ..) => "h10v9h-10",
        (_, true, true) if below.is_some_and(|below| below.joins_right) => WHOLE,
        (_, true, true) => "h10v9h-1v1h-9",
        (_, true, false) => "h10v9h-10",
        (_, false, true) => "h9v10h-9",
        (_, false, false) => "h9v9h-9",
    }
}

/// The CSS class of an ink. The style sheet gives each class its colour.
fn class(ink: Ink) -> String {
    match ink {
        Ink::Finger(finger) => format!("hue{finger}"),
        Ink::Figure(shape) => format!("hue{}", shape as usize),
        Ink::IdleKey | Ink::Empty => "empty".into(),
        Ink::Frame => "frame".into(),
        Ink::Blind => "blind".into(),
        Ink::Glass => "glass".into(),
        Ink::Misshapen => "misshapen".into(),
        Ink::Stray => "stray".into(),
        Ink::Error => "fault".into(),
    }
}
