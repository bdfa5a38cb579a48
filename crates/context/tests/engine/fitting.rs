//! For any log the planner reaches a request that fits, and nothing learned outlives its cause.
//!
//! These logs are harsher than a real provider would allow: any one part may be larger than the
//! window, and counts may be wrong.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use throughline_context::*;

use crate::job::{Job, Use, model, run, text};

const CASES: u32 = 100;
const NOW: Timestamp = Timestamp(0);

/// One thing that happens. Sizes are in hundredths of the window.
#[derive(Clone, Debug)]
enum Happening {
    Messages {
        count: usize,
        size: usize,
    },
    Pictures(usize),
    Notes {
        kind: Kind,
        count: usize,
        size: usize,
    },
    HookOutput {
        count: usize,
        size: usize,
    },
    Objection(usize),
    Pins {
        count: usize,
        size: usize,
    },
    Thought(usize),
    Answer(usize),
    Interrupted(usize),
    Calls {
        count: usize,
        size: usize,
    },
    ManyArguments(usize),
    WrongCount(u64),
}

fn happening() -> impl Strategy<Value = Happening> {
    let size = || prop_oneof![3 => 0..5_usize, 2 => 5..60_usize, 1 => 60..130_usize];
    let batch = || prop_oneof![(1..3_usize, size()), (3..60_usize, 0..2_usize)];
    let kind = select(vec![Kind::Rule, Kind::Skill, Kind::Reminder, Kind::File]);
    prop_oneof![
        batch().prop_map(|(count, size)| Happening::Messages { count, size }),
        (1..30_usize).prop_map(Happening::Pictures),
        (kind, batch()).prop_map(|(kind, (count, size))| Happening::Notes { kind, count, size }),
        batch().prop_map(|(count, size)| Happening::HookOutput { count, size }),
        size().prop_map(Happening::Objection),
        batch().prop_map(|(count, size)| Happening::Pins { count, size }),
        size().prop_map(Happening::Thought),
        size().prop_map(Happening::Answer),
        size().prop_map(Happening::Interrupted),
        batch().prop_map(|(count, size)| Happening::Calls { count, size }),
        size().prop_map(Happening::ManyArguments),
        (0..300_000_u64).prop_map(Happening::WrongCount),
    ]
}

struct Conversation {
    context: Context,
    /// How long the model's memos are, as a share of their budget. `None` if it writes none.
    memo_share: Option<f64>,
}

impl Conversation {
    fn new(window: u64, fixed_size: usize, binds_thinking: bool) -> Self {
        let mut model = model(window, 0.1);
        model.binds_thinking = binds_thinking;
        let mut conversation = Self {
            context: Context::new(),
            memo_share: None,
        };
        conversation.record(model);
        let rules = conversation.text(fixed_size);
        let rules = Note::new(Kind::Instructions, Origin::Project, "RULES.md", rules);
        conversation.record(Setup::default().with_note(rules));
        conversation.record(Message::new("Begin."));
        conversation
    }

    fn record(&mut self, event: impl Into<Event>) {
        let _ = self.context.record(NOW, event.into());
    }

    fn text(&self, size: usize) -> String {
        let tokens = self.context.model().window.0 as usize * size / 100;
        text("some", 1 + tokens / 11)
    }

    fn reply(&mut self, parts: Vec<Part>, usage: Option<Usage>) {
        let sent = self.context.request(NOW).sent();
        self.record(Reply::new(sent, parts, Stop::Done, usage));
    }

    fn call(&mut self, inputs: Vec<Value>, output: &str) {
        let call = |input| Part::Call(Call::new("", "Run", input));
        self.reply(inputs.into_iter().map(call).collect(), None);
        for call in self.context.pending_calls() {
            self.record(Outcome::new(call.id, output));
        }
    }

    /// Records `count` events, each made from a new name and a text of `size`.
    fn batch(&mut self, count: usize, size: usize, event: impl Fn(String, String) -> Event) {
        for _ in 0..count {
            let name = format!("number {}", self.context.next_id());
            self.record(event(name, self.text(size)));
        }
    }

    fn undergo(&mut self, happening: Happening) {
        match happening {
            Happening::Messages { count, size } => {
                self.batch(count, size, |name, text| Message::new(name + &text).into());
            }
            Happening::Pictures(count) => {
                let mut message = Message::new("Look.");
                message.images = vec![Image::new("image/png", "AAAA", 1500, 1000); count];
                self.record(message);
            }
            Happening::Notes { kind, count, size } => self.batch(count, size, |name, text| {
                Event::Note(Note::new(kind, Origin::Project, name, text))
            }),
            Happening::HookOutput { count, size } => self.batch(count, size, |name, text| {
                Event::Note(Note::new(Kind::Reminder, Origin::Hook, name, text))
            }),
            Happening::Objection(size) => {
                self.record(Event::Note(Note::objection("Stop", self.text(size))))
            }
            Happening::Pins { count, size } => {
                self.batch(count, size, |name, text| Event::Pin(Note::pin(name, text)));
            }
            Happening::Thought(size) => {
                let thought = Part::Thinking(json!({"reasoning_content": self.text(size)}));
                self.reply(vec![thought, Part::Text("So.".into())], None);
            }
            Happening::Answer(size) => self.reply(vec![Part::Text(self.text(size))], None),
            Happening::Interrupted(size) => {
                let sent = self.context.request(NOW).sent();
                self.record(Reply::interrupted(sent, self.text(size)));
            }
            Happening::Calls { count, size } => {
                let text = self.text(size);
                let input = json!({"rows": text.lines().collect::<Vec<_>>()});
                self.call(vec![input; count], &text);
            }
            Happening::ManyArguments(size) => {
                let text = self.text(size);
                self.call(vec![text.lines().map(|line| (line, 1)).collect()], "ok");
            }
            Happening::WrongCount(count) => {
                let usage = Usage::new(Tokens(count), None, Tokens(0), Tokens(count));
                self.reply(vec![Part::Text("Fine.".into())], Some(usage));
            }
        }
    }

    /// Makes cuts until the planner is content.
    fn settle(&mut self) -> Result<(), CannotFit> {
        while let Some(plan) = self.context.plan(NOW, &Policy::default())? {
            let mut memo = None;
            if let Some(request) = self.context.memo_request(NOW, &plan) {
                assert!(request.sent().estimate < self.context.window());
                let budget = self.context.memo_allowance();
                let lines = |share| budget.times(share).0 as usize / 11;
                memo = self.memo_share.map(|s| Memo::new(text("memo", lines(s))));
            }
            self.record(self.context.cut(plan, memo, &mut ()));
        }
        Ok(())
    }
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = CASES;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn for_any_log_the_planner_reaches_a_request_that_fits(
        window in prop_oneof![3 => Just(8_000_u64), 1 => 8_000..16_000_u64],
        fixed_size in 0..55_usize,
        binds_thinking: bool,
        memo_share in prop::option::of(0.0..1.0),
        stretches in prop::collection::vec(prop::collection::vec(happening(), 1..4), 1..3),
    ) {
        let mut conversation = Conversation::new(window, fixed_size, binds_thinking);
        conversation.memo_share = memo_share;
        for stretch in stretches {
            for happening in stretch {
                conversation.undergo(happening);
            }
            prop_assert_eq!(conversation.settle(), Ok(()));
            let context = &conversation.context;
            prop_assert!(context.tokens() <= context.compaction_point(&Policy::default()));
            conversation.call(vec![json!({})], "ok");
        }
    }
}

#[test]
fn a_fixed_part_that_is_too_large_is_named() {
    let error = Conversation::new(8_000, 95, true).settle().unwrap_err();
    assert_eq!(error.obstacle(), Obstacle::FixedPart);
    assert_eq!(error.largest().0, "RULES.md");
    assert!(error.fixed() > error.room());
}

#[test]
fn a_wrong_count_is_not_believed() {
    let mut conversation = Conversation::new(200_000, 2, true);
    conversation.undergo(Happening::WrongCount(190_000));
    assert!(conversation.context.tokens() < Tokens(10_000));
}

#[test]
fn no_wrong_count_leaves_a_small_window_without_room_for_a_fold() {
    for fixed_size in [25, 35, 45] {
        for count in (3_000..9_000).step_by(250) {
            let mut conversation = Conversation::new(8_000, fixed_size, false);
            conversation.undergo(Happening::WrongCount(count));
            conversation.undergo(Happening::Messages { count: 1, size: 50 });
            assert_eq!(conversation.settle(), Ok(()), "{fixed_size}%, {count}");
        }
    }
}

#[test]
fn hooks_share_one_budget_between_two_replies() {
    let mut conversation = Conversation::new(32_000, 0, true);
    conversation.undergo(Happening::HookOutput { count: 15, size: 5 });
    assert!(conversation.context.tokens() < Tokens(6_000));
}

#[test]
fn of_too_many_images_the_newest_stay_even_if_a_note_follows_them() {
    let mut job = Job::new(model(200_000, 0.1));
    job.step(0, &[Use::Screenshot; 21]);
    job.record(Event::Note(Note::reminder("date", "It is tomorrow.")));
    job.step(0, &[]);
    let is_result = |block: &&crate::format::Block| block.text.contains("tool_result");
    let results = job.sent.iter().filter(is_result);
    let images: Vec<usize> = results.map(|block| block.images()).collect();
    assert_eq!(images, [&[0][..], &[1; 20]].concat());
}

#[test]
fn a_learned_window_is_tried_again_less_and_less_often() {
    let mut job = Job::new(model(200_000, 0.1));
    let mut tried_at = Vec::new();
    for message in 0..25 {
        if job.context.window() == Tokens(200_000) {
            tried_at.push(message);
            job.record(job.context.overflowed(Some(Tokens(20_000)), None));
        }
        job.ask(0);
    }
    assert_eq!(tried_at, [0, 1, 5, 21]);
}

#[test]
fn only_the_cut_that_answers_a_refusal_is_put_down_to_it() {
    let mut job = Job::new(model(200_000, 0.1));
    job.provider.window = 16_000;
    while job.cuts().len() < 4 {
        job.step(0, &[run(60)]);
    }
    assert_eq!(job.cuts()[0].trigger, Trigger::Refusal);
    assert_eq!(job.cuts()[3].trigger, Trigger::Pressure);
}
