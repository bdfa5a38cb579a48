//! A conversation as Markdown.

use std::fs;
use std::io::Write;

use anyhow::Result;
use throughline_context::{Event, Part};

use super::reader::Reader;
use super::sessions::StoredSession;
use super::transcript::output_path;
use crate::base::text::inert;

pub fn markdown(session: &StoredSession, out: &mut impl Write) -> Result<()> {
    let mut write = |text: String| writeln!(out, "{}\n", inert(&text));
    write(format!("# Conversation {}", session.id))?;
    let mut reader = Reader::open(&session.transcript())?;
    for record in &mut reader {
        let record = record?;
        match record.event {
            Event::User(message) => write(format!("## User\n\n{}", fenced(&message.text)))?,
            Event::Reply(reply) => {
                write("## Assistant".to_owned())?;
                for part in reply.parts {
                    match part {
                        Part::Text(text) => write(contained(&inert(&text)))?,
                        Part::Call(call) => write(format!(
                            "**{}**\n\n{}",
                            call.name,
                            fenced(&format!("{:#}", call.input))
                        ))?,
                        _ => {}
                    }
                }
            }
            Event::Result(outcome) => {
                let text = fs::read_to_string(output_path(&session.dir, record.id))
                    .unwrap_or(outcome.text);
                write(format!(
                    "{}:\n\n{}",
                    if outcome.is_error { "Error" } else { "Result" },
                    fenced(&text)
                ))?;
            }
            Event::Cut(cut) => {
                write(format!("## Cut\n\n{}", cut.decision()))?;
                if let Some(memo) = cut.new_memo() {
                    write(fenced(memo))?;
                }
            }
            _ => {}
        }
    }
    if let Some(damage) = reader.damage() {
        write(format!("The transcript is damaged: {damage}."))?;
    }
    Ok(())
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
