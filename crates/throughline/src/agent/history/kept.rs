//! `/pin`, `/unpin` and `/summary`: the user's say in what outlasts a cut.

use anyhow::{Context as _, Result, ensure};
use throughline_context::{Event, Kind, Memo, Note, Origin, Tokens};

use crate::agent::Agent;
use crate::store::facts::Fact;

impl Agent {
    pub(in crate::agent) fn pin_command(&mut self, text: &str) -> Result<String> {
        let pins: Vec<_> = (1..=self.pins_made())
            .filter_map(|n| Some((n, &self.context().pin(&source(n))?.text)))
            .collect();
        if text.is_empty() {
            let listed = pins
                .iter()
                .map(|(n, text)| format!("{n}. {text}"))
                .reduce(|all, pin| all + "\n" + &pin);
            return Ok(listed.unwrap_or_else(|| {
                "Nothing is pinned. `/pin TEXT` keeps TEXT in every request.".to_owned()
            }));
        }
        let all: String = pins
            .iter()
            .map(|(_, text)| text.as_str())
            .chain([text])
            .collect();
        self.check_size("the pins", &all, self.context().pin_allowance())?;
        let number = self.pins_made() + 1;
        self.set_fact(Fact::UserPins(number))?;
        self.pin_and_show(Note::new(Kind::Pin, Origin::User, source(number), text))?;
        Ok(format!(
            "Pinned: it will be in every request. `/unpin {number}` removes it."
        ))
    }

    pub(in crate::agent) fn unpin_command(&mut self, number: &str) -> Result<String> {
        let pin = number
            .parse()
            .ok()
            .and_then(|number| self.context().pin(&source(number)))
            .cloned();
        let pin = pin.context("usage: /unpin N, where N is a number that /pin lists")?;
        let notice = format!(
            "The user has withdrawn \"{}\". It no longer applies.",
            pin.source
        );
        self.record(Event::Pin(Note::new(
            Kind::Pin,
            Origin::User,
            pin.source,
            "",
        )))?;
        self.note(Note::reminder("withdrawn pin", notice))?;
        Ok(format!("Unpinned: {}", pin.text))
    }

    pub(in crate::agent) async fn summary_command(&mut self, arguments: &str) -> Result<String> {
        let (verb, text) = arguments
            .split_once(char::is_whitespace)
            .unwrap_or((arguments, ""));
        ensure!(
            verb.is_empty() || verb.eq_ignore_ascii_case("edit"),
            "usage: /summary, or /summary edit TEXT"
        );
        let memo = self
            .context()
            .memo()
            .context("there is no memo yet; /compact has the model write one")?;
        let text = text.trim();
        match verb {
            "" => return Ok(memo.to_owned()),
            _ if text == memo.trim() => return Ok("The memo is unchanged.".to_owned()),
            _ => ensure!(
                !text.is_empty(),
                "give the new memo after `/summary edit`, or pipe it in"
            ),
        }
        self.check_size("the memo", text, self.context().memo_allowance())?;
        self.replace_memo(Memo::new(text)).await?;
        Ok("The memo is replaced.".to_owned())
    }

    fn pins_made(&self) -> u16 {
        self.facts().user_pins()
    }

    fn check_size(&self, what: &str, text: &str, room: Tokens) -> Result<()> {
        let size = self.context().estimate(text);
        ensure!(
            size <= room,
            "{what} would take {size} tokens, and this window has room for {room}"
        );
        Ok(())
    }
}

fn source(number: u16) -> String {
    format!("pin {number}")
}
