//! Styled text. All that is drawn is a [`StyledLine`], which cannot hold an escape sequence.

use std::fmt::{self, Display};
use std::ops::Add;

use crossterm::style::{ContentStyle, StyledContent};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::base::text::inert;

const TAB: &str = "    ";
/// Text is set in by this much, which leaves the first column to the marks.
pub const MARGIN: &str = "  ";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StyledLine {
    runs: Vec<StyledRun>,
}

/// A stretch of text in one style.
#[derive(Clone, Debug, PartialEq)]
struct StyledRun {
    style: ContentStyle,
    text: String,
}

/// One character as a reader sees it, which takes one column or two.
#[derive(Clone, Copy)]
struct Glyph<'a> {
    style: ContentStyle,
    text: &'a str,
}

/// The columns that `text` takes once it is in a line.
pub fn columns(text: &str) -> usize {
    StyledLine::from(text).width()
}

impl StyledLine {
    /// Newlines stay until the line is wrapped.
    pub fn push(&mut self, style: ContentStyle, text: &str) {
        self.push_inert(style, &inert(text).replace('\t', TAB));
    }

    fn push_inert(&mut self, style: ContentStyle, text: &str) {
        if text.is_empty() {
            return;
        }
        match self.runs.last_mut() {
            Some(last) if last.style == style => last.text.push_str(text),
            _ => self.runs.push(StyledRun {
                style,
                text: text.to_owned(),
            }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn width(&self) -> usize {
        self.glyphs().map(|glyph| glyph.text.width()).sum()
    }

    fn glyphs(&self) -> impl Iterator<Item = Glyph<'_>> {
        self.runs.iter().flat_map(|run| {
            let style = run.style;
            run.text
                .graphemes(true)
                .map(move |text| Glyph { style, text })
        })
    }

    fn from_glyphs(glyphs: &[Glyph]) -> Self {
        let mut line = Self::default();
        for glyph in glyphs {
            line.push_inert(glyph.style, glyph.text);
        }
        line
    }

    /// One row of at most `width` columns, with an ellipsis if there was more.
    pub fn clip(&self, width: usize) -> Self {
        let mut glyphs: Vec<Glyph> = self.glyphs().collect();
        for glyph in &mut glyphs {
            if glyph.text == "\n" {
                glyph.text = " ";
            }
        }
        if count_that_fit(&glyphs, width) < glyphs.len() {
            let kept = count_that_fit(&glyphs, width.saturating_sub(1));
            glyphs[kept].text = "…";
            glyphs.truncate(kept + 1);
        }
        Self::from_glyphs(&glyphs)
    }

    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self + " ".repeat(missing).as_str()
    }

    /// Rows of at most `width` columns, broken between words where that can be done.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        let glyphs: Vec<Glyph> = self.glyphs().collect();
        let mut rows = Vec::new();
        for mut rest in glyphs.split(|glyph| glyph.text == "\n") {
            loop {
                let (row, after) = rest.split_at(first_row_end(rest, width));
                rows.push(Self::from_glyphs(row));
                // The space at which a row breaks is on neither row.
                rest = match after {
                    [space, words @ ..] if space.text == " " => words,
                    _ => after,
                };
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
pub fn indent(mark: impl Into<StyledLine>, rows: Vec<StyledLine>) -> Vec<StyledLine> {
    let mark = mark.into();
    let margin = StyledLine::default().padded(mark.width());
    let mut indented = Vec::new();
    for row in rows {
        if indented.is_empty() {
            indented.push(mark.clone() + row);
        } else if row.is_empty() {
            indented.push(row);
        } else {
            indented.push(margin.clone() + row);
        }
    }
    indented
}

fn count_that_fit(glyphs: &[Glyph], width: usize) -> usize {
    let mut used = 0;
    for (index, glyph) in glyphs.iter().enumerate() {
        used += glyph.text.width();
        if used > width {
            return index;
        }
    }
    glyphs.len()
}

/// How many of `glyphs` go on the first row. It is at least one, unless there are none.
fn first_row_end(glyphs: &[Glyph], width: usize) -> usize {
    let most = count_that_fit(glyphs, width).max(1);
    if most >= glyphs.len() {
        return glyphs.len();
    }
    let leading_spaces = glyphs.iter().take_while(|glyph| glyph.text == " ").count();
    (leading_spaces + 1..=most)
        .rfind(|&at| may_break_between(glyphs[at - 1].text, glyphs[at].text))
        .unwrap_or(most)
}

/// Scripts with wide characters have no spaces, and may break after any character, except that
/// closing punctuation must not start a row.
fn may_break_between(before: &str, after: &str) -> bool {
    const CLOSING: &str = "、。，．：；！？）」』】,.";
    after == " " || (before.width() > 1 && !CLOSING.contains(after))
}

impl From<&str> for StyledLine {
    fn from(text: &str) -> Self {
        ContentStyle::new().apply(text).into()
    }
}

impl<D: Display> From<StyledContent<D>> for StyledLine {
    fn from(styled: StyledContent<D>) -> Self {
        let mut line = Self::default();
        line.push(*styled.style(), &styled.content().to_string());
        line
    }
}

impl<T: Into<Self>> Add<T> for StyledLine {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self.runs.extend(more.into().runs);
        self
    }
}

/// With the escape sequences for its styles. crossterm leaves out the colours under `NO_COLOR`.
impl Display for StyledLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in &self.runs {
            run.style.apply(&run.text).fmt(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    pub fn plain(rows: &[StyledLine]) -> Vec<String> {
        rows.iter()
            .map(|row| row.glyphs().map(|glyph| glyph.text).collect())
            .collect()
    }

    #[test]
    fn rows_break_between_words_and_between_wide_characters() {
        assert_eq!(
            plain(&StyledLine::from("one two three\n\nx").wrap(7)),
            ["one two", "three", "", "x"]
        );
        assert_eq!(
            plain(&StyledLine::from("日本語です。はい").wrap(10)),
            ["日本語で", "す。はい"]
        );
        assert_eq!(plain(&[StyledLine::from("日本語です").clip(6)]), ["日本…"]);
    }

    proptest! {
        #[test]
        fn wrapping_fits_the_width_and_loses_only_white_space(text in "[ab 日é\n\t\u{1b}]{0,60}", width in 2..20_usize) {
            let rows = StyledLine::from(text.as_str()).wrap(width);
            prop_assert!(rows.iter().all(|row| row.width() <= width));
            let solid = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(solid(&plain(&rows).concat()), solid(&text).replace('\u{1b}', "\u{fffd}"));
        }
    }
}
