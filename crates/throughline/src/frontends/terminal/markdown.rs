//! Markdown as rows of styled text.

use crossterm::style::{ContentStyle, Stylize};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::diff;
use super::line::{StyledLine, indent};
use super::syntax::Highlighter;
use super::table;

/// Deeper quotes and lists are drawn flat. Each level is a call on the stack.
const DEEPEST_NESTING: usize = 12;
/// A horizontal rule across a wide terminal would look like the edge of the input line.
const WIDEST_RULE: usize = 40;

pub fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(
        source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
}

/// Only code is wider than `width`. It is left for the terminal to wrap, so that it can be copied
/// as it is.
pub fn render(source: &str, width: usize) -> Vec<StyledLine> {
    let mut renderer = Renderer {
        events: parser(source).peekable(),
        depth: 0,
    };
    renderer.blocks(width, Spacing::BlankLines)
}

/// What stands between neighbouring blocks.
#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    BlankLines,
    Tight,
}

/// Emphasis or a link whose end has not come yet.
struct OpenSpan {
    style: ContentStyle,
    /// What is written after it, which for a link is its address.
    suffix: String,
}

struct Renderer<'a> {
    events: std::iter::Peekable<Parser<'a>>,
    depth: usize,
}

impl Renderer<'_> {
    /// The blocks up to the end of the one around them.
    fn blocks(&mut self, width: usize, spacing: Spacing) -> Vec<StyledLine> {
        if self.depth == DEEPEST_NESTING {
            return self.flattened_blocks().wrap(width);
        }
        self.depth += 1;
        let mut rows = Vec::new();
        while let Some(block) = self.block(width) {
            if spacing == Spacing::BlankLines && !rows.is_empty() {
                rows.push(StyledLine::default());
            }
            rows.extend(block);
        }
        self.depth -= 1;
        rows
    }

    /// The next block, or `None` at the end of the one around it.
    fn block(&mut self, width: usize) -> Option<Vec<StyledLine>> {
        let plain = ContentStyle::new();
        if is_inline(self.events.peek()?) {
            return Some(self.inline(plain).wrap(width));
        }
        let tag = match self.events.next()? {
            Event::Start(tag) => tag,
            Event::End(_) => return None,
            _ => return Some(vec!["─".repeat(width.min(WIDEST_RULE)).dim().into()]),
        };
        let rows = match tag {
            Tag::Heading {
                level: HeadingLevel::H1,
                ..
            } => self.text_block(plain.bold().underlined()).wrap(width),
            Tag::Heading { .. } => self.text_block(plain.bold()).wrap(width),
            Tag::BlockQuote(_) => self.quote(width),
            Tag::CodeBlock(kind) => self.code(&kind),
            Tag::HtmlBlock => StyledLine::from(self.verbatim().trim_end()).wrap(width),
            Tag::List(first_number) => self.list(first_number, width),
            Tag::Table(alignments) => table::lay_out(self.table_cells(), &alignments, width),
            _ => self.text_block(plain).wrap(width),
        };
        Some(rows)
    }

    fn quote(&mut self, width: usize) -> Vec<StyledLine> {
        let bar = StyledLine::from("│ ".dim());
        let rows = self.blocks(width.saturating_sub(bar.width()), Spacing::BlankLines);
        rows.into_iter().map(|row| bar.clone() + row).collect()
    }

    fn code(&mut self, kind: &CodeBlockKind) -> Vec<StyledLine> {
        let language = match kind {
            CodeBlockKind::Fenced(label) => label.split([' ', ',']).next().unwrap_or_default(),
            CodeBlockKind::Indented => "",
        };
        let mut highlighter = Highlighter::for_language(language);
        let mut rows = Vec::new();
        for line in self.verbatim().lines() {
            if language == "diff" {
                rows.push(diff::coloured(line));
            } else {
                rows.push(highlighter.line(line, ContentStyle::new()));
            }
        }
        indent("  ", rows)
    }

    fn list(&mut self, first_number: Option<u64>, width: usize) -> Vec<StyledLine> {
        let mut rows = Vec::new();
        let mut items_before = 0;
        while let Some(Event::Start(Tag::Item)) = self.events.next() {
            let mark: StyledLine = match first_number {
                Some(first) => format!("{}. ", first + items_before).dim().into(),
                None => "• ".dim().into(),
            };
            items_before += 1;
            let item = self.blocks(width.saturating_sub(mark.width()), Spacing::Tight);
            if item.is_empty() {
                rows.push(mark);
            } else {
                rows.extend(indent(mark, item));
            }
        }
        rows
    }

    /// The cells of each of a table's rows, the heading first.
    fn table_cells(&mut self) -> Vec<Vec<StyledLine>> {
        let mut rows = Vec::new();
        while let Some(Event::Start(row)) = self.events.next() {
            let style = if row == Tag::TableHead {
                ContentStyle::new().bold()
            } else {
                ContentStyle::new()
            };
            let mut cells = Vec::new();
            while let Some(Event::Start(_)) = self.events.next() {
                cells.push(self.text_block(style));
            }
            rows.push(cells);
        }
        rows
    }

    /// A block that holds only text, up to and including its end.
    fn text_block(&mut self, style: ContentStyle) -> StyledLine {
        let line = self.inline(style);
        self.events.next();
        line
    }

    fn inline(&mut self, base: ContentStyle) -> StyledLine {
        let mut line = StyledLine::default();
        let mut spans: Vec<OpenSpan> = Vec::new();
        while let Some(event) = self.events.next_if(is_inline) {
            let style = spans.last().map_or(base, |span| span.style);
            match event {
                Event::Start(tag) => spans.push(self.open_span(&tag, style)),
                Event::End(_) => {
                    if let Some(span) = spans.pop() {
                        line.push(base.dim(), &span.suffix);
                    }
                }
                Event::Code(code) => line.push(style.dark_cyan(), &code),
                Event::Text(text) | Event::InlineHtml(text) => line.push(style, &text),
                Event::TaskListMarker(true) => line.push(style, "[x] "),
                Event::TaskListMarker(false) => line.push(style, "[ ] "),
                _ => line.push(style, "\n"),
            }
        }
        line
    }

    fn open_span(&mut self, tag: &Tag, outer: ContentStyle) -> OpenSpan {
        let mut suffix = String::new();
        let style = match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let text_is_address =
                    matches!(self.events.peek(), Some(Event::Text(text)) if text == dest_url);
                if !text_is_address {
                    suffix = format!(" ({dest_url})");
                }
                outer.underlined()
            }
            Tag::Strong => outer.bold(),
            Tag::Strikethrough => outer.crossed_out(),
            _ => outer.italic(),
        };
        OpenSpan { style, suffix }
    }

    fn verbatim(&mut self) -> String {
        let mut source = String::new();
        while let Some(Event::Text(text) | Event::Html(text)) = self.events.next() {
            source += &text;
        }
        source
    }

    /// The words of the blocks up to the end of the one around them, with no structure.
    fn flattened_blocks(&mut self) -> StyledLine {
        let mut line = StyledLine::default();
        let mut depth = 0_usize;
        for event in self.events.by_ref() {
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) if depth == 0 => break,
                Event::End(_) => depth -= 1,
                Event::Text(text) | Event::Code(text) | Event::Html(text) => {
                    line = line + &*text + " ";
                }
                _ => {}
            }
        }
        line
    }
}

fn is_inline(event: &Event) -> bool {
    let is_span = |tag| {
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
        Event::Start(tag) => is_span(tag.to_end()),
        Event::End(tag) => is_span(*tag),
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
