//! `/pin` and `/unpin`: text of the user's that is in every request, whatever is cut.

use anyhow::{Context as _, Result, bail};
use throughline_context::{Event, Id, Kind, Note, Origin};

use crate::agent::Agent;
use crate::base::text::clip;
use crate::session::off_thread;
use crate::store::facts::Fact;
use crate::store::reader::Reader;

/// Enough of a pin to know it by. One may be a whole specification.
const SHOWN_CHARS: usize = 400;

/// `/pin` lists the pins, `/pin #N` pins the message in record N, and `/pin TEXT` pins the text.
pub async fn pin(agent: &mut Agent, arguments: &str) -> Result<String> {
    if arguments.is_empty() {
        return Ok(list(agent));
    }
    let text = match arguments.strip_prefix('#').map(str::parse) {
        Some(Ok(number)) => whole_message(agent, Id(number)).await?,
        _ => arguments.to_owned(),
    };
    check_room(agent, &text)?;
    // No number is used twice, so that the model cannot take a new pin for a withdrawn one.
    let number = agent.facts().user_pins().checked_add(1);
    let number = number.context("this conversation has used up its pins")?;
    agent.set_fact(Fact::UserPins(number))?;
    agent.pin_and_show(Note::new(Kind::Pin, Origin::User, source(number), text))?;
    Ok(format!(
        "Pinned: it will be in every request. `/unpin {number}` removes it."
    ))
}

pub fn unpin(agent: &mut Agent, arguments: &str) -> Result<String> {
    const USAGE: &str = "usage: /unpin N, where N is a number that /pin lists";
    let source = source(arguments.parse().ok().context(USAGE)?);
    let text = agent.context().pin(&source).context(USAGE)?.text.clone();
    // A pin with no text removes the one that has the same source.
    agent.record(Event::Pin(Note::new(Kind::Pin, Origin::User, &source, "")))?;
    let withdrawal = format!("The user has withdrawn \"{source}\". It no longer applies.");
    agent.note(Note::reminder("withdrawn pin", withdrawal))?;
    Ok(format!("Unpinned: {}", clip(&text, SHOWN_CHARS)))
}

fn list(agent: &Agent) -> String {
    let mut lines = Vec::new();
    for (number, text) in standing(agent) {
        lines.push(format!("{number}. {}", clip(text, SHOWN_CHARS)));
    }
    if lines.is_empty() {
        return "Nothing is pinned. `/pin TEXT` keeps TEXT in every request.".to_owned();
    }
    lines.join("\n")
}

/// The number and the text of each pin that has not been withdrawn.
fn standing(agent: &Agent) -> Vec<(u16, &str)> {
    let mut pins = Vec::new();
    for number in 1..=agent.facts().user_pins() {
        if let Some(pin) = agent.context().pin(&source(number)) {
            pins.push((number, pin.text.as_str()));
        }
    }
    pins
}

fn check_room(agent: &Agent, new_pin: &str) -> Result<()> {
    let context = agent.context();
    let size = context.estimate(new_pin);
    let room = context.user_pin_allowance(&agent.policy());
    if size <= room {
        return Ok(());
    }
    let mut ways = vec![
        "pin the part that matters with `/pin TEXT`",
        "save it as a file and pin a line that says to read that",
    ];
    if !standing(agent).is_empty() {
        ways.push("make room with `/unpin N`");
    }
    bail!(
        "that would take {size} tokens, and there is room to pin {room}, since half of the window \
         must stay free to work in. You can {}; or choose a larger window with `/model` or \
         `/autocompact`",
        ways.join("; ")
    )
}

/// The user's message as it is in the log, however little of it is left in the window.
async fn whole_message(agent: &Agent, id: Id) -> Result<String> {
    let path = agent.transcript().path();
    off_thread(move || {
        for record in Reader::open(&path)? {
            let record = record?;
            if record.id == id
                && let Event::User(message) = record.event
            {
                return Ok(message.text);
            }
        }
        bail!("#{id} is not one of your messages; `/recall WORDS` finds a message's number")
    })
    .await
}

fn source(number: u16) -> String {
    format!("pin {number}")
}
