//! Markdown as rows of styled text.

use crossterm::style::{ContentStyle, Stylize};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::line::{Line, indent};

/// Deeper quotes and lists are drawn flat. Each level is a call on the stack.
const DEEPEST: usize = 12;
const NARROWEST_COLUMN: usize = 6;

pub fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(
        source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
}

/// Only code is wider than `width`: it is left for the terminal to wrap, so that it can be copied as it is.
pub fn render(source: &str, width: usize) -> Vec<Line> {
    Renderer {
        events: parser(source).peekable(),
        depth: 0,
    }
    .blocks(width, true)
}

/// A line of a unified diff, in its colour.
pub fn diff_line(line: &str) -> Line {
    match line.as_bytes().first() {
        Some(b'+') => line.dark_green().into(),
        Some(b'-') => line.dark_red().into(),
        Some(b'@') => line.dim().into(),
        _ => line.into(),
    }
}

struct Renderer<'a> {
    events: std::iter::Peekable<Parser<'a>>,
    depth: usize,
}

impl Renderer<'_> {
    /// The blocks up to the end of the one around them.
    fn blocks(&mut self, width: usize, spaced: bool) -> Vec<Line> {
        if self.depth == DEEPEST {
            return self.flat().wrap(width);
        }
        self.depth += 1;
        let mut rows = Vec::new();
        while let Some(block) = self.block(width) {
            rows.extend((spaced && !rows.is_empty()).then(Line::default));
            rows.extend(block);
        }
        self.depth -= 1;
        rows
    }

    fn block(&mut self, width: usize) -> Option<Vec<Line>> {
        if is_inline(self.events.peek()?) {
            return Some(self.inline(ContentStyle::new()).wrap(width));
        }
        Some(match self.events.next()? {
            Event::End(_) => return None,
            Event::Start(Tag::Heading {
                level: HeadingLevel::H1,
                ..
            }) => self
                .leaf(ContentStyle::new().bold().underlined())
                .wrap(width),
            Event::Start(Tag::Heading { .. }) => self.leaf(ContentStyle::new().bold()).wrap(width),
            Event::Start(Tag::BlockQuote(_)) => {
                let rows = self.blocks(width.saturating_sub(2), true);
                rows.into_iter()
                    .map(|row| Line::from("│ ".dim()) + row)
                    .collect()
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language)))
                if &*language == "diff" =>
            {
                indent("  ", self.verbatim().lines().map(diff_line).collect())
            }
            Event::Start(Tag::CodeBlock(_)) => indent(
                "  ",
                self.verbatim()
                    .lines()
                    .map(|line| line.dark_cyan().into())
                    .collect(),
            ),
            Event::Start(Tag::HtmlBlock) => Line::from(self.verbatim().trim_end()).wrap(width),
            Event::Start(Tag::List(first)) => self.list(first, width),
            Event::Start(Tag::Table(alignments)) => self.table(&alignments, width),
            Event::Start(_) => self.leaf(ContentStyle::new()).wrap(width),
            _ => vec!["─".repeat(width.min(40)).dim().into()],
        })
    }

    fn list(&mut self, first: Option<u64>, width: usize) -> Vec<Line> {
        let (mut rows, mut number) = (Vec::new(), first);
        while let Some(Event::Start(Tag::Item)) = self.events.next() {
            let mark = Line::from(
                number
                    .map_or("• ".to_owned(), |number| format!("{number}. "))
                    .dim(),
            );
            number = number.map(|number| number + 1);
            let item = self.blocks(width.saturating_sub(mark.width()), false);
            rows.extend(if item.is_empty() {
                vec![mark]
            } else {
                indent(mark, item)
            });
        }
        rows
    }

    fn table(&mut self, alignments: &[Alignment], width: usize) -> Vec<Line> {
        let mut table = Vec::new();
        while let Some(Event::Start(row)) = self.events.next() {
            let style = if row == Tag::TableHead {
                ContentStyle::new().bold()
            } else {
                ContentStyle::new()
            };
            let mut cells = Vec::new();
            while let Some(Event::Start(_)) = self.events.next() {
                cells.push(self.leaf(style));
            }
            table.push(cells);
        }
        let widest = |column| {
            table
                .iter()
                .filter_map(|row| row.get(column))
                .map(Line::width)
                .max()
                .unwrap_or(0)
        };
        let mut widths: Vec<usize> = (0..alignments.len())
            .map(|column| widest(column).min(width))
            .collect();
        while widths.iter().map(|width| width + 2).sum::<usize>() > width + 2 {
            match widths.iter_mut().max() {
                Some(widest) if *widest > NARROWEST_COLUMN => *widest -= 1,
                _ => break,
            }
        }
        let rule: Vec<Line> = widths
            .iter()
            .map(|&width| "─".repeat(width).dim().into())
            .collect();
        table.insert(table.len().min(1), rule);
        table
            .iter()
            .flat_map(|cells| table_row(cells, &widths, alignments))
            .collect()
    }

    /// A block that holds only text.
    fn leaf(&mut self, style: ContentStyle) -> Line {
        let line = self.inline(style);
        self.events.next();
        line
    }

    fn inline(&mut self, base: ContentStyle) -> Line {
        let (mut line, mut open) = (Line::default(), Vec::<(ContentStyle, String)>::new());
        while let Some(event) = self.events.next_if(is_inline) {
            let style = open.last().map_or(base, |(style, _)| *style);
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    let bare =
                        matches!(self.events.peek(), Some(Event::Text(text)) if *text == dest_url);
                    open.push((
                        style.underlined(),
                        if bare {
                            String::new()
                        } else {
                            format!(" ({dest_url})")
                        },
                    ));
                }
                Event::Start(Tag::Strong) => open.push((style.bold(), String::new())),
                Event::Start(Tag::Strikethrough) => open.push((style.crossed_out(), String::new())),
                Event::Start(_) => open.push((style.italic(), String::new())),
                Event::End(_) => line.push(base.dim(), &open.pop().unwrap_or_default().1),
                Event::Code(code) => line.push(style.dark_cyan(), &code),
                Event::Text(text) | Event::InlineHtml(text) => line.push(style, &text),
                Event::TaskListMarker(done) => line.push(style, if done { "[x] " } else { "[ ] " }),
                _ => line.push(style, "\n"),
            }
        }
        line
    }

    fn verbatim(&mut self) -> String {
        let mut source = String::new();
        while let Some(Event::Text(text) | Event::Html(text)) = self.events.next() {
            source += &text;
        }
        source
    }

    fn flat(&mut self) -> Line {
        let (mut line, mut open) = (Line::default(), 0_usize);
        for event in self.events.by_ref() {
            match event {
                Event::Start(_) => open += 1,
                Event::End(_) if open == 0 => break,
                Event::End(_) => open -= 1,
                Event::Text(text) | Event::Code(text) | Event::Html(text) => {
                    line = line + &*text + " "
                }
                _ => {}
            }
        }
        line
    }
}

fn table_row(cells: &[Line], widths: &[usize], alignments: &[Alignment]) -> Vec<Line> {
    let cells: Vec<_> = cells
        .iter()
        .zip(widths)
        .map(|(cell, &width)| cell.wrap(width))
        .collect();
    let row = |n: usize| {
        let (mut row, mut start) = (Line::default(), 0);
        for ((cell, width), alignment) in cells.iter().zip(widths).zip(alignments) {
            if let Some(part) = cell.get(n) {
                let spare = if *alignment == Alignment::Right {
                    width.saturating_sub(part.width())
                } else {
                    0
                };
                row = row.padded(start + spare) + part.clone();
            }
            start += width + 2;
        }
        row
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0))
        .map(row)
        .collect()
}

fn is_inline(event: &Event) -> bool {
    let spans = |tag| {
        matches!(
            tag,
            TagEnd::Emphasis
                | TagEnd::Strong
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image
        )
    };
    match event {
        Event::Start(tag) => spans(tag.to_end()),
        Event::End(tag) => spans(*tag),
        Event::Rule | Event::Html(_) => false,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::tests::plain;
    use super::*;

    #[test]
    fn blocks_are_laid_out_within_the_width() {
        let source = "## Plan\n1. **Read** the [docs](http://d.io)\n   - then `fix`\n\n> mind Vec<T>\n\n\
                      | a | cost |\n|---|--:|\n| one two three four five | 7 |\n\n```sh\nmake  all\n```";
        let expected = "Plan\n\n1. Read the docs\n   (http://d.io)\n   • then fix\n\n│ mind Vec<T>\n\n\
                        a               cost\n──────────────  ────\none two three      7\nfour five\n\n  make  all";
        assert_eq!(plain(&render(source, 20)).join("\n"), expected);
    }

    #[test]
    fn nesting_without_end_keeps_its_text() {
        assert!(plain(&render(&format!("{} deep", ">".repeat(50_000)), 80))[0].contains("deep"));
    }
}
