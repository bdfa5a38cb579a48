//! The scripted model, behind a simulated provider that counts tokens, keeps a cache and enforces a limit.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use throughline_context::{
    Call, Part, Purpose, Refusal, RefusalKind, Reply, Request, Stop, Tokens, Usage,
};

use super::story::{ACTS, Calls, LAST_WORDS, Length, MEMO, TASK};

pub const WINDOW: Tokens = Tokens(32_000);
const LOWERED_LIMIT: Tokens = Tokens(22_000);
const BYTES_PER_TOKEN: usize = 3;

#[derive(Default)]
pub struct ScriptedModel {
    act: usize,
    step: usize,
    calls: usize,
    limit: Option<Tokens>,
    /// The digests of the prefixes that a request has marked.
    cache: HashSet<u64>,
    /// The prompts that were answered, as sizes, and whether each held the user's task word for word.
    pub answered: Vec<(Tokens, bool)>,
}

impl ScriptedModel {
    /// Tells it that the engine has made a cut.
    pub fn notice_cut(&mut self) {
        if self.step > 0
            && ACTS
                .get(self.act)
                .is_some_and(|act| !matches!(act.length, Length::Steps(_)))
        {
            (self.act, self.step) = (self.act + 1, 0);
        }
    }

    pub fn answer(&mut self, request: &Request, purpose: &Purpose) -> Result<Reply, Refusal> {
        let mut body = request.anthropic();
        let has_task = body["messages"].to_string().contains(TASK);
        let (prompt, read, marked) = self.measure(&mut body);
        if let Some(limit) = self.limit.filter(|&limit| prompt > limit) {
            let message = format!(
                "prompt is too long: {} tokens > {} maximum",
                prompt.0, limit.0
            );
            let kind = RefusalKind::Overflow {
                limit: Some(limit),
                counted: Some(prompt),
            };
            return Err(Refusal::new(kind, message));
        }
        let written = marked.last().map_or(Tokens(0), |&(_, end)| end - read);
        self.cache
            .extend(marked.into_iter().map(|(digest, _)| digest));
        self.answered.push((prompt, has_task));

        let (words, calls) = if *purpose == Purpose::Summary {
            (MEMO, Vec::new())
        } else {
            self.next_step()
        };
        let mut parts = vec![Part::Text(words.to_owned())];
        for (tool, input) in calls {
            self.calls += 1;
            parts.push(Part::Call(Call::new(
                format!("c{}", self.calls),
                tool,
                input,
            )));
        }
        let output = count(&serde_json::json!(parts).to_string());
        Ok(Reply::new(
            request.sent(),
            parts,
            Stop::Done,
            Some(Usage::inclusive(prompt, Some(read), written, output)),
        ))
    }

    fn next_step(&mut self) -> (&'static str, Calls) {
        let Some(act) = ACTS.get(self.act) else {
            return (LAST_WORDS, Vec::new());
        };
        let step = (
            if self.step == 0 { act.words } else { "" },
            (act.step)(self.step),
        );
        self.step += 1;
        match act.length {
            Length::Steps(steps) if self.step == steps => (self.act, self.step) = (self.act + 1, 0),
            Length::UntilRefused => self.limit = Some(LOWERED_LIMIT),
            _ => {}
        }
        step
    }

    /// The size of the prompt, how much of it is cached, and the digest and size of each prefix that it marks.
    fn measure(&self, body: &mut Value) -> (Tokens, Tokens, Vec<(u64, Tokens)>) {
        let list = |value: &mut Value| value.as_array_mut().map(std::mem::take).unwrap_or_default();
        let messages = list(&mut body["messages"])
            .into_iter()
            .flat_map(|mut message| list(&mut message["content"]));
        let (mut hasher, mut size, mut read, mut marked) =
            (DefaultHasher::new(), Tokens(0), Tokens(0), Vec::new());
        for mut block in list(&mut body["tools"])
            .into_iter()
            .chain(list(&mut body["system"]))
            .chain(messages)
        {
            let marker = block
                .as_object_mut()
                .and_then(|fields| fields.shift_remove("cache_control"));
            let text = block.to_string();
            text.hash(&mut hasher);
            size += count(&text);
            if self.cache.contains(&hasher.finish()) {
                read = size;
            }
            marked.extend(marker.map(|_| (hasher.finish(), size)));
        }
        (size, read, marked)
    }
}

fn count(text: &str) -> Tokens {
    Tokens((text.len() / BYTES_PER_TOKEN) as u64)
}
