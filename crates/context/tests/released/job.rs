//! A host loop around the engine. It checks the invariants on every request that it sends.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::json;
use throughline_context::*;

use crate::provider::{self, Block, Provider};

pub const RULES: &str = "Project rule: never touch the vendor directory.";
pub const MEMO: &str = "The scripted memo.";

/// One tool call and what it returns. Sizes are in lines of about twelve tokens.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    Read { file: usize, lines: usize },
    Write { file: usize, lines: usize },
    Run { lines: usize, fails: bool },
}

pub struct Job {
    pub context: Context,
    pub policy: Policy,
    pub provider: Provider,
    pub now: Timestamp,
    pub log: Vec<Record>,
    /// The last request of the conversation, and the length of the log when it was sent.
    pub sent: Vec<Block>,
    pub sent_after: Vec<(usize, u64, usize)>,
    /// Why memos stop, if not because they are done.
    pub memo_stop: Stop,
    pub refusals: u32,
    task: String,
    disk: Disk,
    cuts_when_sent: u64,
}

#[derive(Default)]
struct Disk(HashMap<String, (FileView, String)>);

impl Sources for Disk {
    fn file(&mut self, file: &FileView) -> Option<(FileView, String)> {
        self.0.get(&file.path).cloned()
    }
}

pub fn text(label: impl std::fmt::Display, lines: usize) -> String {
    (0..lines)
        .map(|n| format!("{label} line {n} holds some ordinary words\n"))
        .collect()
}

pub fn model(window: u64, read_factor: f64) -> Model {
    let mut model = Model::new("simulated", Tokens(window));
    model.prices = Some(Prices::new(3.0, 15.0, 3.0 * read_factor));
    model
}

impl Job {
    pub fn new(model: Model) -> Self {
        let mut job = Self {
            context: Context::new(),
            policy: Policy::default(),
            provider: Provider::new(model.window.0),
            now: Timestamp(0),
            log: Vec::new(),
            sent: Vec::new(),
            sent_after: Vec::new(),
            memo_stop: Stop::Done,
            refusals: 0,
            task: String::new(),
            disk: Disk::default(),
            cuts_when_sent: 0,
        };
        let tools = ["Run", "Read", "Write"]
            .map(|name| Tool::new(name, text(name, 3), json!({"type": "object"})));
        let rules = Note::new(Kind::Instructions, Origin::Project, "RULES.md", RULES);
        job.record(Event::Setup(Setup::new(
            tools.into(),
            vec![text("system", 90)],
            vec![rules],
        )));
        job.record(Event::Model(model));
        job.ask(0);
        job
    }

    pub fn record(&mut self, event: Event) {
        self.log.push(self.context.record(self.now, event));
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    /// The user sets a task, and pastes `lines` after it.
    pub fn ask(&mut self, lines: usize) -> String {
        self.task = format!("Do task number {}.", self.log.len());
        self.record(Event::User(Message::new(format!(
            "{}\n{}",
            self.task,
            text("pasted", lines)
        ))));
        self.task.clone()
    }

    /// The model thinks for `thought` lines and makes the calls. With none, it has finished.
    pub fn step(&mut self, thought: usize, uses: &[Use]) {
        let output = Tokens(60 + 12 * thought as u64);
        let (sent, usage) = self.send(output);
        let calls: Vec<Call> = uses
            .iter()
            .enumerate()
            .map(|(index, used)| self.call(index, *used))
            .collect();
        let thinking =
            (thought > 0).then(|| provider::thinking(&text("thought", thought), &self.sent));
        let parts = thinking
            .into_iter()
            .chain([Part::Text("Going on.".into())])
            .chain(calls.iter().cloned().map(Part::Call));
        self.record(Event::Reply(Reply::new(
            sent,
            parts.collect(),
            Stop::Done,
            Some(usage),
        )));
        for (call, used) in calls.iter().zip(uses) {
            let outcome = self.run(call, *used);
            self.record(Event::Result(outcome));
        }
        self.wait(5);
    }

    fn send(&mut self, output: Tokens) -> (Sent, Usage) {
        loop {
            while let Some(plan) = self.context.plan(self.now, &self.policy).unwrap() {
                self.carry_out(plan);
            }
            let request = self.context.request(self.now);
            let blocks = self.checked(&request);
            let shown = |needle: &str| blocks.iter().any(|block| block.text.contains(needle));
            assert!(
                shown(&self.task) && shown(RULES),
                "the task and the rules are in every request"
            );
            let stable = if self.context.totals().cuts == self.cuts_when_sent {
                self.sent.len()
            } else {
                4
            };
            if let Some(last) = self.sent.get(stable.wrapping_sub(1)) {
                assert_eq!(
                    blocks[stable - 1].prefix,
                    last.prefix,
                    "only a cut rewrites, and never tools or system"
                );
            }
            if let Some(usage) =
                self.provider
                    .accept(self.now, &blocks, output.min(request.max_output()))
            {
                self.sent_after
                    .push((self.log.len(), blocks.last().unwrap().prefix, blocks.len()));
                (self.sent, self.cuts_when_sent) = (blocks, self.context.totals().cuts);
                return (request.sent(), usage);
            }
            self.refusals += 1;
            assert!(self.refusals < 20, "shrinking ends a run of refusals");
            self.record(self.context.overflowed(None, None));
        }
    }

    fn checked(&self, request: &Request<'_>) -> Vec<Block> {
        let body = request.anthropic();
        let blocks = provider::blocks(&body);
        provider::assert_valid_anthropic(&body, &blocks);
        assert!(request.sent().estimate + request.max_output() <= self.context.window());
        blocks
    }

    pub fn carry_out(&mut self, plan: Plan) {
        let mut memo = None;
        if let Some(request) = self.context.memo_request(self.now, &plan) {
            let usage = self
                .provider
                .accept(self.now, &self.checked(&request), Tokens(300));
            let stop = if usage.is_some() {
                self.memo_stop
            } else {
                Stop::CutOff
            };
            let reply = Reply::new(request.sent(), vec![Part::Text(MEMO.into())], stop, usage);
            self.record(Event::Aside(Aside::new("summary", &reply)));
            match self.context.check_memo(&reply) {
                Ok(written) => memo = Some(written),
                Err(error) => {
                    return self.record(Event::MemoFailed {
                        reason: error.to_string(),
                    });
                }
            }
        }
        let cut = self.context.cut(plan, memo, &mut self.disk);
        self.record(cut);
    }

    fn call(&self, index: usize, used: Use) -> Call {
        let (name, input) = match used {
            Use::Read { file, .. } => ("Read", json!({"path": format!("src/f{file}")})),
            Use::Write { file, lines } => (
                "Write",
                json!({"path": format!("src/f{file}"), "text": text("new", lines)}),
            ),
            Use::Run { .. } => (
                "Run",
                json!({"command": format!("check {}", self.log.len())}),
            ),
        };
        Call::new(format!("c{}_{index}", self.log.len()), name, input)
    }

    fn run(&mut self, call: &Call, used: Use) -> Outcome {
        let argument = |key| call.input[key].as_str().unwrap().to_owned();
        let mut outcome = Outcome::new(&call.id, "Done.");
        match used {
            Use::Read { lines, .. } => {
                let (file, content) =
                    self.disk
                        .0
                        .get(&argument("path"))
                        .cloned()
                        .unwrap_or_else(|| {
                            self.save(
                                argument("path"),
                                &call.id,
                                lines.min(self.context.read_allowance().0 as usize / 16),
                            )
                        });
                (outcome.text, outcome.effect) = match self.context.holds(&file) {
                    true => ("Unchanged.".into(), Effect::Unchanged(file)),
                    false => (content.clone(), Effect::Read(file)),
                };
                let shown = || {
                    self.context
                        .items()
                        .iter()
                        .any(|item| item.text.contains(content.trim_end()))
                };
                assert!(
                    outcome.text != "Unchanged." || shown(),
                    "`unchanged` is said only of what is shown"
                );
            }
            Use::Write { lines, .. } => {
                let (file, _) = self.save(argument("path"), &call.id, lines);
                outcome.effect = Effect::Wrote {
                    path: file.path,
                    digest: file.digest,
                };
            }
            Use::Run { lines, fails } => {
                outcome.text = text(&call.id, lines) + if fails { "error: it broke" } else { "ok" };
                (outcome.is_error, outcome.effect) = (
                    fails,
                    Effect::Ran {
                        command: argument("command"),
                        uncaptured: 0,
                    },
                );
            }
        }
        outcome
    }

    fn save(&mut self, path: String, version: &str, lines: usize) -> (FileView, String) {
        let file = (
            FileView::new(&path, version, 1..=lines as u64, lines as u64),
            text(version, lines),
        );
        self.disk.0.insert(path, file.clone());
        file
    }

    pub fn cuts(&self) -> Vec<&Decision> {
        let cuts = self.log.iter().filter_map(|r| {
            if let Event::Cut(cut) = &r.event {
                Some(cut)
            } else {
                None
            }
        });
        cuts.map(|cut| cut.decision()).collect()
    }

    /// Whether the last request had `needle` in it.
    pub fn showed(&self, needle: &str) -> bool {
        self.sent.iter().any(|block| block.text.contains(needle))
    }
}
