//! Text that a program has coloured. Its colours are kept, and its other escape sequences dropped.

use std::sync::LazyLock;

use crossterm::style::{Attribute, Color, ContentStyle};
use regex::Regex;

use super::line::StyledLine;

/// A control sequence, with its parameters if it sets a style, or an operating system command.
static SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[([0-9;]*)m|\x1b\[[0-?]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
        .expect("the pattern is valid")
});

pub fn styled(text: &str) -> StyledLine {
    let mut line = StyledLine::default();
    let mut style = ContentStyle::new();
    let mut done = 0;
    for found in SEQUENCE.captures_iter(text) {
        let whole = found.get_match();
        line.push(style, &text[done..whole.start()]);
        done = whole.end();
        if let Some(parameters) = found.get(1) {
            apply(parameters.as_str(), &mut style);
        }
    }
    line.push(style, &text[done..]);
    line
}

/// The numbers are those of ECMA-48's "select graphic rendition".
fn apply(parameters: &str, style: &mut ContentStyle) {
    let mut codes = parameters
        .split(';')
        .map(|code| code.parse::<u8>().unwrap_or(0));
    while let Some(code) = codes.next() {
        match code {
            0 => *style = ContentStyle::new(),
            1 => style.attributes.set(Attribute::Bold),
            2 => style.attributes.set(Attribute::Dim),
            30..=37 => style.foreground_color = Some(Color::AnsiValue(code - 30)),
            38 => style.foreground_color = extended_colour(&mut codes),
            39 => style.foreground_color = None,
            40..=47 => style.background_color = Some(Color::AnsiValue(code - 40)),
            48 => style.background_color = extended_colour(&mut codes),
            49 => style.background_color = None,
            90..=97 => style.foreground_color = Some(Color::AnsiValue(code - 90 + 8)),
            _ => {}
        }
    }
}

fn extended_colour(codes: &mut impl Iterator<Item = u8>) -> Option<Color> {
    match codes.next()? {
        5 => Some(Color::AnsiValue(codes.next()?)),
        2 => Some(Color::Rgb {
            r: codes.next()?,
            g: codes.next()?,
            b: codes.next()?,
        }),
        _ => None,
    }
}
