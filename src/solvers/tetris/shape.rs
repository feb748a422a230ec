//! The seven shapes of four cells, and a problem's choice among them.

use std::fmt;

use crate::text::escape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    O,
    I,
    T,
    L,
    Z,
    J,
    S,
}

impl Shape {
    pub const ALL: [Self; 7] = [Self::O, Self::I, Self::T, Self::L, Self::Z, Self::J, Self::S];

    /// The shape of a figure, given its cells as `(row, column)` in any order.
    pub fn of(cells: &[(usize, usize)]) -> Option<Self> {
        let cells: [_; 4] = cells.try_into().ok()?;
        let mut cells = cells.map(|(row, column)| (row as isize, column as isize));
        (0..4).find_map(|_| {
            cells = cells.map(|(row, column)| (column, -row));
            cells.sort_unstable();
            let (top, left) = cells[0];
            let from_first = cells.map(|(row, column)| (row - top, column - left));
            Self::ALL.into_iter().find(|shape| shape.cells() == from_first)
        })
    }

    pub fn letter(self) -> &'static str {
        ["O", "I", "T", "L", "Z", "J", "S"][self as usize]
    }

    pub fn mirrored(self) -> Self {
        match self {
            Self::L => Self::J,
            Self::J => Self::L,
            Self::Z => Self::S,
            Self::S => Self::Z,
            symmetric => symmetric,
        }
    }

    /// The cells of one rotation, in reading order and relative to the first cell.
    fn cells(self) -> [(isize, isize); 4] {
        match self {
            Self::O => [(0, 0), (0, 1), (1, 0), (1, 1)],
            Self::I => [(0, 0), (1, 0), (2, 0), (3, 0)],
            Self::T => [(0, 0), (0, 1), (0, 2), (1, 1)],
            Self::L => [(0, 0), (1, 0), (2, 0), (2, 1)],
            Self::Z => [(0, 0), (0, 1), (1, 1), (1, 2)],
            Self::J => [(0, 0), (1, 0), (2, -1), (2, 0)],
            Self::S => [(0, 0), (0, 1), (1, -1), (1, 0)],
        }
    }
}

/// The shapes that a board may hold, in answer order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shapes {
    list: Vec<Shape>,
    /// Whether the error for an S may point to the problem `tetris-coci`.
    pub suggests_coci: bool,
}

impl Shapes {
    pub fn new(letters: &[String]) -> Result<Self, String> {
        const CHOICES: &str = "I, J, L, O, S, T and Z";
        let mut shapes = Vec::new();
        for letter in letters {
            let named = |shape: &Shape| shape.letter().eq_ignore_ascii_case(letter);
            let Some(shape) = Shape::ALL.into_iter().find(named) else {
                let letter = escape(letter.as_bytes());
                return Err(format!("`{letter}` is not a shape; the shapes are {CHOICES}"));
            };
            if shapes.contains(&shape) {
                return Err(format!("the shape `{}` is listed twice", shape.letter()));
            }
            shapes.push(shape);
        }
        if shapes.is_empty() {
            return Err(format!("expected at least one of {CHOICES}, found none"));
        }
        Ok(Self::listing(shapes))
    }

    pub fn standard() -> Self {
        Self::listing(vec![Shape::O, Shape::I, Shape::T, Shape::L, Shape::Z])
    }

    pub fn coci() -> Self {
        Self::listing(vec![Shape::O, Shape::I, Shape::S, Shape::Z, Shape::T])
    }

    fn listing(list: Vec<Shape>) -> Self {
        Self { list, suggests_coci: true }
    }

    pub fn to_strings(&self) -> Vec<String> {
        self.iter().map(|shape| shape.letter().to_owned()).collect()
    }

    pub fn contains(&self, shape: Shape) -> bool {
        self.list.contains(&shape)
    }

    pub fn iter(&self) -> impl Iterator<Item = Shape> {
        self.list.iter().copied()
    }
}

impl fmt::Display for Shapes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.to_strings().join(" "))
    }
}
