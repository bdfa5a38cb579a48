//! Styled text. All that is drawn is a [`Line`], and a line cannot hold an escape sequence.

use std::fmt::{self, Display};
use std::ops::Add;

use crossterm::style::{ContentStyle, StyledContent};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::base::text::inert;

pub const TAB: &str = "    ";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(Vec<(ContentStyle, String)>);

type Cell<'a> = (ContentStyle, &'a str);

/// The columns that `text` takes once it is in a line.
pub fn columns(text: &str) -> usize {
    Line::from(text).width()
}

impl Line {
    /// Newlines stay until the line is wrapped.
    pub fn push(&mut self, style: ContentStyle, text: &str) {
        let text = inert(text).replace('\t', TAB);
        match self.0.last_mut() {
            Some((last, run)) if *last == style => run.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.0.push((style, text)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn width(&self) -> usize {
        self.cells().map(|(_, cell)| cell.width()).sum()
    }

    fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.0
            .iter()
            .flat_map(|(style, run)| run.graphemes(true).map(|cell| (*style, cell)))
    }

    fn of(cells: &[Cell]) -> Self {
        let runs = cells.chunk_by(|a, b| a.0 == b.0);
        Self(
            runs.map(|run| (run[0].0, run.iter().map(|(_, cell)| *cell).collect()))
                .collect(),
        )
    }

    /// One row of at most `width` columns, with an ellipsis if there was more.
    pub fn clip(&self, width: usize) -> Self {
        let cells: Vec<_> = self
            .cells()
            .map(|(style, cell)| (style, if cell == "\n" { " " } else { cell }))
            .collect();
        if fitting(&cells, width) == cells.len() {
            return Self::of(&cells);
        }
        let end = fitting(&cells, width.saturating_sub(1));
        Self::of(&[&cells[..end], &[(cells[end].0, "…")]].concat())
    }

    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self + " ".repeat(missing).as_str()
    }

    /// Rows of at most `width` columns, broken between words where that can be done.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        let cells: Vec<_> = self.cells().collect();
        let mut rows = Vec::new();
        for mut rest in cells.split(|(_, cell)| *cell == "\n") {
            loop {
                let most = fitting(rest, width).max(1);
                if most >= rest.len() {
                    break rows.push(Self::of(rest));
                }
                let indent = rest.iter().take_while(|(_, cell)| *cell == " ").count();
                // Scripts with wide characters have no spaces, and may break after any of them.
                let breaks = |&at: &usize| {
                    rest[at].1 == " " || (rest[at - 1].1.width() > 1 && !closes(rest[at].1))
                };
                let end = (indent + 1..=most).rfind(breaks).unwrap_or(most);
                rows.push(Self::of(&rest[..end]));
                rest = &rest[end + usize::from(rest[end].1 == " ")..];
                if rest.is_empty() {
                    break;
                }
            }
        }
        rows
    }

    /// Wrapped to the right of `mark`, which is on the first row.
    pub fn hang(&self, mark: impl Into<Self>, width: usize) -> Vec<Self> {
        let mark = mark.into();
        let rows = self.wrap(width.saturating_sub(mark.width()));
        indent(mark, rows)
    }
}

/// `rows` to the right of `mark`, which is on the first of them.
pub fn indent(mark: impl Into<Line>, rows: Vec<Line>) -> Vec<Line> {
    let mark = mark.into();
    let margin = Line::default().padded(mark.width());
    let marks = std::iter::once(mark).chain(std::iter::repeat(margin));
    marks
        .zip(rows)
        .enumerate()
        .map(|(n, (mark, row))| {
            if n > 0 && row.is_empty() {
                row
            } else {
                mark + row
            }
        })
        .collect()
}

fn fitting(cells: &[Cell], width: usize) -> usize {
    let mut used = 0;
    let fits = |(_, cell): &&Cell| {
        used += cell.width();
        used <= width
    };
    cells.iter().take_while(fits).count()
}

/// Punctuation that must not start a row.
fn closes(cell: &str) -> bool {
    "、。，．：；！？）」』】,.".contains(cell)
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        ContentStyle::new().apply(text).into()
    }
}

impl<D: Display> From<StyledContent<D>> for Line {
    fn from(styled: StyledContent<D>) -> Self {
        let mut line = Self::default();
        line.push(*styled.style(), &styled.content().to_string());
        line
    }
}

impl<T: Into<Self>> Add<T> for Line {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self.0.extend(more.into().0);
        self
    }
}

/// With the escape sequences for its styles. crossterm leaves out the colours under `NO_COLOR`.
impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(style, run)| style.apply(run).fmt(f))
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    pub fn plain(rows: &[Line]) -> Vec<String> {
        rows.iter()
            .map(|row| row.cells().map(|(_, cell)| cell).collect())
            .collect()
    }

    #[test]
    fn rows_break_between_words_and_between_wide_characters() {
        assert_eq!(
            plain(&Line::from("one two three\n\nx").wrap(7)),
            ["one two", "three", "", "x"]
        );
        assert_eq!(
            plain(&Line::from("日本語です。はい").wrap(10)),
            ["日本語で", "す。はい"]
        );
        assert_eq!(plain(&[Line::from("日本語です").clip(6)]), ["日本…"]);
    }

    proptest! {
        #[test]
        fn wrapping_fits_the_width_and_loses_only_white_space(text in "[ab 日é\n\t\u{1b}]{0,60}", width in 2..20_usize) {
            let rows = Line::from(text.as_str()).wrap(width);
            prop_assert!(rows.iter().all(|row| row.width() <= width));
            let solid = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(solid(&plain(&rows).concat()), solid(&text).replace('\u{1b}', "\u{fffd}"));
        }
    }
}
