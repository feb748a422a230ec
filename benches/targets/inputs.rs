//! Seeded inputs, each with the answer that it was built to have.

use std::fs;
use std::path::Path;

use rayon::prelude::*;

/// Makes an input from a seed or a scale.
pub type Recipe = fn(usize) -> Input;

/// `head`, then `body` as often as `repeats` says. A huge input need not be in memory.
pub struct Input {
    extension: &'static str,
    head: Vec<u8>,
    body: Vec<u8>,
    repeats: usize,
    /// Of one body.
    counts: Vec<usize>,
}

impl Input {
    pub fn name(&self, stem: impl std::fmt::Display) -> String {
        format!("{stem}.{}", self.extension)
    }

    pub fn answer(&self) -> String {
        let counts: Vec<_> =
            self.counts.iter().map(|count| (count * self.repeats).to_string()).collect();
        counts.join(" ") + "\n"
    }

    pub fn write(&self, mut to: impl std::io::Write) {
        let pieces = [&self.head].into_iter().chain(std::iter::repeat_n(&self.body, self.repeats));
        pieces.for_each(|piece| to.write_all(piece).unwrap());
    }

    pub fn save(&self, path: &Path) {
        self.write(fs::File::create(path).unwrap());
    }

    fn with_line_end(mut self) -> Self {
        self.body.push(b'\n');
        self
    }

    pub fn with_crlf(self) -> Self {
        let convert =
            |text: Vec<u8>| String::from_utf8(text).unwrap().replace('\n', "\r\n").into_bytes();
        Self { head: convert(self.head), body: convert(self.body), ..self }
    }
}

fn random(seed: usize) -> impl FnMut(usize) -> usize {
    let mut state = seed as u64;
    move |below| {
        state = xxhash_rust::xxh3::xxh3_64(&state.to_le_bytes());
        state as usize % below
    }
}

/// `others` are characters that count for nothing.
pub fn fingers(seed: usize, length: usize, repeats: usize, others: &str) -> Input {
    const KEYS: [&str; 8] = [
        "1QAZqaz",
        "2WSXwsx",
        "3EDCedc",
        "45RTFGVBrtfgvb",
        "6YHNyhn",
        "7UJMujm",
        "8IK,ik",
        "90OPL;./opl",
    ];
    let (mut pick, mut body, mut counts) = (random(seed), String::new(), vec![0; 8]);
    while body.len() < length {
        let finger = pick(9);
        let choices = KEYS.get(finger).unwrap_or(&others);
        body.extend(choices.chars().nth(pick(choices.chars().count())));
        counts.get_mut(finger).into_iter().for_each(|count| *count += 1);
    }
    Input { extension: "fingers", head: Vec::new(), body: body.into_bytes(), repeats, counts }
}

/// A typing text of nothing but `blanks`, in `repeats` MiB.
pub fn blanks(blanks: &str, repeats: usize) -> Input {
    let body = blanks.repeat((1 << 20) / blanks.len()).into_bytes();
    Input { extension: "fingers", head: Vec::new(), body, repeats, counts: vec![0; 8] }
}

pub fn blinds(seed: usize, floors: usize, windows: usize, repeats: usize) -> Input {
    let (mut pick, mut body, mut counts) = (random(seed), String::new(), vec![0; 5]);
    let frame = "#".repeat(5 * windows + 1) + "\n";
    for _ in 0..floors {
        let lowered: Vec<_> = (0..windows).map(|_| pick(5)).collect();
        lowered.iter().for_each(|&rows| counts[rows] += 1);
        for row in 0..4 {
            body.extend(lowered.iter().map(|&rows| if row < rows { "#****" } else { "#...." }));
            body += "#\n";
        }
        body += &frame;
    }
    let head = format!("{} {windows}\n{frame}", floors * repeats).into_bytes();
    Input { extension: "blinds", head, body: body.into_bytes(), repeats, counts }
}

/// Drops random figures wherever they fit and touch none of their colour.
pub fn tetris(seed: usize, rows: usize, columns: usize, repeats: usize) -> Input {
    const SHAPES: [[(usize, usize); 4]; 5] = [
        [(0, 0), (0, 1), (1, 0), (1, 1)],
        [(0, 0), (1, 0), (2, 0), (3, 0)],
        [(0, 0), (0, 1), (0, 2), (1, 1)],
        [(0, 0), (1, 0), (2, 0), (2, 1)],
        [(0, 0), (0, 1), (1, 1), (1, 2)],
    ];
    let (mut pick, mut counts) = (random(seed), vec![0; 5]);
    let mut board = vec![vec![b'.'; columns]; rows];
    // The last row stays empty, so that repeats of the board do not touch.
    for place in (0..(rows - 1) * columns).flat_map(|place| [place; 6]) {
        let (shape, colour) = (pick(5), b'a' + pick(26) as u8);
        let turned = (0..pick(4))
            .fold(SHAPES[shape], |cells, _| cells.map(|(row, column)| (column, 3 - row)));
        let (top, left) = turned
            .iter()
            .fold((3, 3), |(top, left), &(row, column)| (row.min(top), column.min(left)));
        let cells = turned
            .map(|(row, column)| (place / columns + row - top, place % columns + column - left));
        let fits = |&(row, column): &(usize, usize)| {
            let around = |at: usize, length: usize| at.saturating_sub(1)..(at + 2).min(length);
            row < rows - 1
                && board[row].get(column) == Some(&b'.')
                && board[around(row, rows)]
                    .iter()
                    .all(|near| !near[around(column, columns)].contains(&colour))
        };
        if cells.iter().all(fits) {
            cells.iter().for_each(|&(row, column)| board[row][column] = colour);
            counts[shape] += 1;
        }
    }
    let head = format!("{} {columns}\n", rows * repeats).into_bytes();
    Input {
        extension: "tetris",
        head,
        body: [board.join(&b'\n'), vec![b'\n']].concat(),
        repeats,
        counts,
    }
}

/// A short text, a 3×4 building or a 10×10 board.
pub fn small(number: usize) -> Input {
    match number % 3 {
        0 => fingers(number, 50, 1, " !").with_line_end(),
        1 => blinds(number, 3, 4, 1),
        _ => tetris(number, 10, 10, 1),
    }
}

/// Inputs on disk: the name and answer of each.
pub struct Tree(pub Vec<(String, String)>);

impl Tree {
    /// A thousand files to a folder.
    pub fn make(root: &Path, count: usize, input: Recipe) -> Self {
        Self::make_in_folders_of(1000, root, count, input)
    }

    pub fn make_in_folders_of(size: usize, root: &Path, count: usize, input: Recipe) -> Self {
        (0..count.div_ceil(size))
            .for_each(|folder| fs::create_dir_all(root.join(folder.to_string())).unwrap());
        let save = |number| {
            let input = input(number);
            let name = input.name(format!("{}/{number}", number / size));
            input.save(&root.join(&name));
            (name, input.answer())
        };
        let tree = Self((0..count).into_par_iter().map(save).collect());
        rustix::fs::sync();
        tree
    }

    pub fn check(&self, results: &Path) {
        self.0.par_iter().for_each(|(name, answer)| {
            assert_eq!(
                &fs::read_to_string(results.join(format!("{name}.out"))).unwrap(),
                answer,
                "{name}"
            );
        });
    }
}
