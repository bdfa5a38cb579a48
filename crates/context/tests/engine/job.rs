//! A host for the driver, with a scripted model. It checks the invariants on every request.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::json;
use throughline_context::*;

use crate::format::{Block, Format};
use crate::provider::Provider;
use crate::tools::Disk;
pub use crate::tools::{Use, text};

pub const RULES: &str = "Project rule: never touch the vendor directory.";
pub const MEMO: &str = "The scripted memo.";
/// The blocks that no cut may change: three tools and the system prompt.
const FIXED_BLOCKS: usize = 4;

pub struct Job {
    pub context: Context,
    pub policy: Policy,
    pub provider: Provider,
    pub format: Format,
    pub now: Timestamp,
    pub log: Vec<Record>,
    /// The last request of the conversation that the provider took.
    pub sent: Vec<Block>,
    /// Every such request, in brief.
    pub receipts: Vec<Receipt>,
    /// Why memos stop, if not because they are done.
    pub memo_stop: Stop,
    /// What the provider answers to the next requests, whatever they are.
    pub faults: VecDeque<Refusal>,
    /// Requests that were too long for the provider.
    pub refusals: u32,
    pub warnings: Vec<Warning>,
    /// The first line of the user's latest message, until the model has finished with it.
    open_task: Option<String>,
    disk: Disk,
    cuts_when_sent: u64,
    /// After images are refused, the driver tries a request without them, and records the cut only
    /// if that helped.
    expects_trial: bool,
    /// Such a request, until its reply is recorded.
    trial: Option<Vec<Block>>,
}

/// A request of the conversation.
pub struct Receipt {
    /// The length of the log when it was sent.
    pub records: usize,
    pub blocks: usize,
    /// The hash of all its blocks.
    pub prefix: u64,
}

/// What the model does when it is next asked for work.
#[derive(Clone, Copy, Default)]
struct Script<'a> {
    thought: usize,
    uses: &'a [Use],
    /// The user breaks the reply off.
    is_interrupted: bool,
}

pub fn model(window: u64, read_factor: f64) -> Model {
    Model::new("simulated", Tokens(window)).with_prices(Prices::new(3.0, 15.0, 3.0 * read_factor))
}

impl Job {
    pub fn new(model: Model) -> Self {
        let mut provider = Provider::new(model.window.0);
        if let Caching::Automatic { seconds } = model.caching {
            provider.automatic_lifetime = Some(seconds);
        }
        let mut job = Self {
            context: Context::new(),
            policy: Policy::default(),
            provider,
            format: Format::Anthropic,
            now: Timestamp(0),
            log: Vec::new(),
            sent: Vec::new(),
            receipts: Vec::new(),
            memo_stop: Stop::Done,
            faults: VecDeque::new(),
            refusals: 0,
            warnings: Vec::new(),
            open_task: None,
            disk: Disk::default(),
            cuts_when_sent: 0,
            expects_trial: false,
            trial: None,
        };
        let tool = |name| Tool::new(name, text(name, 3), json!({"type": "object"}));
        let rules = Note::new(Kind::Instructions, Origin::Project, "RULES.md", RULES);
        let setup = Setup::default()
            .with_tools(["Run", "Read", "Write"].map(tool))
            .with_system(text("system", 90))
            .with_note(rules);
        job.record(setup.into());
        job.record(model.into());
        job.ask(0);
        job
    }

    pub fn record(&mut self, event: Event) {
        event.check(&self.context).unwrap();
        self.log.push(self.context.record(self.now, event));
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    /// The user sets a task, and pastes `lines` after it. Returns the task.
    pub fn ask(&mut self, lines: usize) -> String {
        self.ask_with_images(lines, 0)
    }

    pub fn ask_with_images(&mut self, lines: usize, images: usize) -> String {
        let number = self.log.len();
        let task = format!("Do task number {number}.");
        let mut message = Message::new(format!("{task}\n{}", text("pasted", lines)));
        for index in 0..images {
            message = message.with_image(crate::tools::image(&format!("paste-{number}-{index}.")));
        }
        self.record(message.into());
        self.open_task = Some(task.clone());
        task
    }

    /// The model thinks for `thought` lines and makes the calls. With none, it has finished.
    pub fn step(&mut self, thought: usize, uses: &[Use]) {
        self.try_step(thought, uses).unwrap();
    }

    pub fn try_step(&mut self, thought: usize, uses: &[Use]) -> Result<(), DriverError> {
        self.step_until_interrupted(thought, uses, uses.len())
    }

    /// A step in which only the first `finished` calls return before the user interrupts.
    pub fn step_until_interrupted(
        &mut self,
        thought: usize,
        uses: &[Use],
        finished: usize,
    ) -> Result<(), DriverError> {
        let script = Script {
            thought,
            uses,
            is_interrupted: false,
        };
        self.play(Goal::Reply, script)?;
        for (index, call) in self.context.pending_calls().iter().enumerate() {
            let outcome = if index < finished {
                self.disk.run(call, uses[index], &self.context)
            } else {
                Outcome::interrupted(&call.id)
            };
            self.record(outcome.into());
        }
        if uses.is_empty() {
            self.open_task = None;
        }
        self.wait(5);
        Ok(())
    }

    /// A step whose reply the user breaks off.
    pub fn interrupt_reply(&mut self) -> Result<(), DriverError> {
        let script = Script {
            is_interrupted: true,
            ..Script::default()
        };
        self.play(Goal::Reply, script).map(drop)
    }

    /// Has a memo replace the history.
    pub fn summarise(&mut self) {
        let focus = String::new();
        self.drive(Goal::Summary { focus }).unwrap();
    }

    /// Runs a driver to its end. Returns the answer, if the goal is a question.
    pub fn drive(&mut self, goal: Goal) -> Result<Option<String>, DriverError> {
        self.play(goal, Script::default())
    }

    fn play(&mut self, goal: Goal, script: Script<'_>) -> Result<Option<String>, DriverError> {
        let mut driver = Driver::new(goal).with_policy(self.policy);
        let mut answer = None;
        while let Some(step) = driver.poll(&self.context, self.now, &mut self.disk)? {
            match step {
                Step::Record(event) => {
                    if matches!(event, Event::Reply(_))
                        && let Some(blocks) = self.trial.take()
                    {
                        self.check_extends_last_request(&blocks);
                        self.remember(blocks);
                    }
                    self.record(event);
                }
                Step::Send(request, purpose) => {
                    let blocks = self.format.checked_blocks(&request);
                    let sent = request.sent();
                    let most_output = request.max_output();
                    assert!(sent.estimate + most_output <= self.context.window());
                    let response = self.respond(&purpose, blocks, sent, most_output, script);
                    if script.is_interrupted
                        && purpose == Purpose::Work
                        && let Ok(reply) = response
                    {
                        self.record(Reply::interrupted(reply.sent, "I was about to").into());
                        return Ok(None);
                    }
                    driver.handle(response)?;
                }
                Step::Wait(until) => self.now = until,
                Step::Answer(text) => answer = Some(text),
                Step::Warn(warning) => self.warnings.push(warning),
                _ => {}
            }
        }
        Ok(answer)
    }

    fn respond(
        &mut self,
        purpose: &Purpose,
        blocks: Vec<Block>,
        sent: Sent,
        most_output: Tokens,
        script: Script<'_>,
    ) -> Result<Reply, Refusal> {
        self.trial = None;
        let is_trial = self.expects_trial;
        self.expects_trial = false;
        if let Some(fault) = self.faults.pop_front() {
            self.expects_trial = fault.kind == RefusalKind::Media;
            return Err(fault);
        }
        let output = match purpose {
            Purpose::Work => Tokens(60 + 12 * script.thought as u64),
            Purpose::KeepAlive => Tokens(0),
            _ => Tokens(300),
        };
        if *purpose == Purpose::Work {
            self.check_work_request(&blocks);
            if !is_trial {
                self.check_extends_last_request(&blocks);
            }
        }
        let bill = self
            .provider
            .accept(self.now, &blocks, output.min(most_output));
        self.refusals += u32::from(bill.is_err());
        let usage = Some(bill?);
        let say = |text: &str| vec![Part::Text(text.into())];
        Ok(match purpose {
            Purpose::Work => {
                let parts = self.parts(script, &blocks);
                if is_trial {
                    self.trial = Some(blocks);
                } else {
                    self.remember(blocks);
                }
                Reply::new(sent, parts, Stop::Done, usage)
            }
            Purpose::Summary => Reply::new(sent, say(MEMO), self.memo_stop, usage),
            _ => Reply::new(sent, say("The answer."), Stop::Done, usage),
        })
    }

    fn check_work_request(&self, blocks: &[Block]) {
        let shows = |needle: &str| blocks.iter().any(|block| block.text.contains(needle));
        assert!(shows(RULES), "the rules are in every request");
        if let Some(task) = &self.open_task {
            assert!(shows(task), "the task is in every request");
            let closed = format!("(answered): {task}");
            assert!(!shows(&closed), "an unfinished task is not called answered");
        }
    }

    fn check_extends_last_request(&self, blocks: &[Block]) {
        if self.sent.is_empty() {
            return;
        }
        let stable = if self.context.totals().cuts == self.cuts_when_sent {
            self.sent.len()
        } else {
            FIXED_BLOCKS
        };
        assert_eq!(
            blocks[stable - 1].prefix,
            self.sent[stable - 1].prefix,
            "only a cut rewrites, and never the tools or the system prompt"
        );
    }

    fn parts(&self, script: Script<'_>, request: &[Block]) -> Vec<Part> {
        let mut parts = Vec::new();
        if script.thought > 0 {
            parts.push(
                self.format
                    .thinking(&text("thought", script.thought), request),
            );
        }
        parts.push(Part::Text("Going on.".into()));
        for (index, used) in script.uses.iter().enumerate() {
            parts.push(Part::Call(
                used.call(format!("c{}_{index}", self.log.len())),
            ));
        }
        parts
    }

    fn remember(&mut self, request: Vec<Block>) {
        self.receipts.push(Receipt {
            records: self.log.len(),
            blocks: request.len(),
            prefix: request.last().unwrap().prefix,
        });
        self.sent = request;
        self.cuts_when_sent = self.context.totals().cuts;
    }

    pub fn cuts(&self) -> Vec<&Decision> {
        let decisions = self.log.iter().filter_map(|record| match &record.event {
            Event::Cut(cut) => Some(cut.decision()),
            _ => None,
        });
        decisions.collect()
    }

    pub fn asides(&self) -> Vec<&Aside> {
        let asides = self.log.iter().filter_map(|record| match &record.event {
            Event::Aside(aside) => Some(aside),
            _ => None,
        });
        asides.collect()
    }

    pub fn last_reply(&self) -> &Reply {
        let mut newest_first = self.log.iter().rev();
        let reply = newest_first.find_map(|record| match &record.event {
            Event::Reply(reply) => Some(reply),
            _ => None,
        });
        reply.unwrap()
    }

    /// Whether the last request had `needle` in it.
    pub fn showed(&self, needle: &str) -> bool {
        self.sent.iter().any(|block| block.text.contains(needle))
    }

    /// What `Recall` gives for the first marker in the block of the last request that has `needle`.
    pub fn recall_marker_beside(&self, needle: &str) -> Outcome {
        let block = self.sent.iter().find(|block| block.text.contains(needle));
        let (_, rest) = block.unwrap().text.split_once("Recall id=").unwrap();
        let id: String = rest.chars().take_while(char::is_ascii_digit).collect();
        self.recall(json!({"id": id}))
    }

    pub fn recall(&self, input: serde_json::Value) -> Outcome {
        let call = Call::new("recall", Recall::NAME, input);
        Recall::answer(&call, &self.context, &self.log)
    }
}

/// A command that passes, with this much output.
pub fn run(lines: usize) -> Use {
    Use::Run {
        lines,
        fails: false,
    }
}
