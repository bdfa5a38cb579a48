//! A conversation as Markdown.

use std::fs;
use std::io::{self, Write};

use anyhow::Result;
use throughline_context::{Event, Message, Part};

use super::reader::Reader;
use super::sessions::StoredSession;
use super::transcript::output_path;
use crate::base::text::inert;

pub fn markdown(session: &StoredSession, out: &mut impl Write) -> Result<()> {
    let mut page = Page::start(out, &session.id)?;
    let mut reader = Reader::open(&session.transcript())?;
    for record in &mut reader {
        let record = record?;
        match record.event {
            Event::User(message) => page.user(&message)?,
            Event::Reply(reply) => page.reply(&reply.parts)?,
            Event::Result(outcome) => {
                let whole = fs::read_to_string(output_path(&session.dir, record.id));
                page.result(&whole.unwrap_or(outcome.text), outcome.is_error)?;
            }
            Event::Cut(cut) => page.cut(&cut.decision().to_string(), cut.new_memo())?,
            _ => {}
        }
    }
    if let Some(damage) = reader.damage() {
        page.write(&format!("The transcript is damaged: {damage}."))?;
    }
    Ok(())
}

/// Writes the parts of a conversation as they are given.
pub struct Page<W>(W);

impl<W: Write> Page<W> {
    pub fn start(out: W, name: &str) -> io::Result<Self> {
        let mut page = Self(out);
        page.write(&format!("# Conversation {name}"))?;
        Ok(page)
    }

    pub fn user(&mut self, message: &Message) -> io::Result<()> {
        self.write(&format!("## User\n\n{}", fenced(&message.text)))
    }

    pub fn reply(&mut self, parts: &[Part]) -> io::Result<()> {
        self.write("## Assistant")?;
        for part in parts {
            match part {
                Part::Text(text) => self.write(&contained(&inert(text)))?,
                Part::Call(call) => {
                    let input = fenced(&format!("{:#}", call.input));
                    self.write(&format!("**{}**\n\n{input}", call.name))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn result(&mut self, text: &str, is_error: bool) -> io::Result<()> {
        let heading = if is_error { "Error" } else { "Result" };
        self.write(&format!("{heading}:\n\n{}", fenced(text)))
    }

    pub fn cut(&mut self, description: &str, memo: Option<&str>) -> io::Result<()> {
        self.write(&format!("## Cut\n\n{description}"))?;
        match memo {
            Some(memo) => self.write(&fenced(memo)),
            None => Ok(()),
        }
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.0, "{}\n", inert(text))
    }
}

/// The model's Markdown as a quotation, which ends whatever it leaves open. With HTML in it, it is
/// shown as text.
fn contained(text: &str) -> String {
    use pulldown_cmark::Event::{Html, InlineHtml};
    let quoted = text
        .trim_end()
        .lines()
        .map(|line| format!("> {line}"))
        .collect::<Vec<_>>()
        .join("\n");
    let has_html =
        pulldown_cmark::Parser::new(&quoted).any(|event| matches!(event, Html(_) | InlineHtml(_)));
    if has_html { fenced(text) } else { quoted }
}

/// A code block that nothing in `text` can close.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}
