//! Random jobs. On every request, `Job` checks that it is valid in its format, that it fits, that
//! it extends the one before, and that it holds the task and the rules.
//!
//! The cases are seeded. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose more of them, or others.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use throughline_context::*;

use crate::format::Format;
use crate::job::{Job, Use, model, run, text};

const CASES: u32 = 100;

#[derive(Clone, Debug)]
struct Case {
    window: u64,
    bytes_per_token: f64,
    format: Format,
    actions: Vec<Action>,
}

#[derive(Clone, Debug)]
enum Action {
    Step {
        thought: usize,
        uses: Vec<Use>,
    },
    /// The user interrupts after the first call, and says something.
    InterruptCalls(Vec<Use>),
    /// The user breaks a reply off, and says something.
    InterruptReply,
    NextTask {
        pasted: usize,
        images: usize,
        last_is_finished: bool,
    },
    Note(NoteKind, usize),
    Pause(u64),
    Summarise,
    EditMemo,
    AskAside,
    /// The provider refuses the next request for this reason.
    Fault(RefusalKind),
    MemosStop(Stop),
}

#[derive(Clone, Copy, Debug)]
enum NoteKind {
    Reminder,
    Hook,
    Rule,
    Skill,
    Report,
    Pin,
}

/// Mostly short, and now and then more than a small window holds.
fn lines() -> impl Strategy<Value = usize> + Clone {
    prop_oneof![6 => 1..40_usize, 3 => 40..200_usize, 1 => 200..900_usize]
}

fn uses() -> impl Strategy<Value = Vec<Use>> {
    let one = prop_oneof![
        6 => (0..8_usize, lines()).prop_map(|(file, lines)| Use::Read { file, lines }),
        2 => (0..8_usize, lines()).prop_map(|(file, lines)| Use::Write { file, lines }),
        6 => (lines(), any::<bool>()).prop_map(|(lines, fails)| Use::Run { lines, fails }),
        1 => lines().prop_map(|lines| Use::List { lines }),
        2 => Just(Use::Screenshot),
    ];
    prop_oneof![
        18 => prop::collection::vec(one.clone(), 1..3),
        2 => prop::collection::vec(one, 3..12),
        1 => (5..25_usize).prop_map(|count| vec![Use::Screenshot; count]),
    ]
}

fn action() -> impl Strategy<Value = Action> {
    let thought = prop_oneof![4 => Just(0), 3 => 1..30_usize, 1 => lines()];
    let images = prop_oneof![4 => Just(0), 1 => 1..25_usize];
    let next_task = (lines(), images, any::<bool>());
    let notes = vec![
        NoteKind::Reminder,
        NoteKind::Hook,
        NoteKind::Rule,
        NoteKind::Skill,
        NoteKind::Report,
        NoteKind::Pin,
    ];
    let outage = RefusalKind::Transient { retry_after: None };
    let faults = vec![outage, RefusalKind::Thinking, RefusalKind::Media];
    prop_oneof![
        16 => (thought, uses()).prop_map(|(thought, uses)| Action::Step { thought, uses }),
        1 => uses().prop_map(Action::InterruptCalls),
        1 => Just(Action::InterruptReply),
        3 => next_task.prop_map(|(pasted, images, last_is_finished)| {
            Action::NextTask { pasted, images, last_is_finished }
        }),
        4 => (select(notes), lines()).prop_map(|(kind, lines)| Action::Note(kind, lines)),
        1 => (200..5000_u64).prop_map(Action::Pause),
        2 => select(vec![Action::Summarise, Action::EditMemo, Action::AskAside]),
        1 => select(faults).prop_map(Action::Fault),
        1 => select(vec![Stop::Done, Stop::CutOff]).prop_map(Action::MemosStop),
    ]
}

/// Windows are small, so that a short job is cut several times.
fn case() -> impl Strategy<Value = Case> {
    let window = select(vec![8_000, 8_000, 11_000, 16_000]);
    let format = select(vec![Format::Anthropic, Format::Responses, Format::Chat]);
    let actions = prop::collection::vec(action(), 1..32);
    (window, 3.0..4.5, format, actions).prop_map(|(window, bytes_per_token, format, actions)| {
        Case {
            window,
            bytes_per_token,
            format,
            actions,
        }
    })
}

impl Case {
    /// A job that has made one step, so that the engine has had one count from the provider.
    fn start(&self) -> Job {
        let caching = match self.format {
            Format::Anthropic => Caching::Markers,
            Format::Responses | Format::Chat => Caching::Automatic { seconds: 600 },
        };
        let mut job = Job::new(model(self.window, 0.1).with_caching(caching));
        job.format = self.format;
        job.provider.bytes_per_token = self.bytes_per_token;
        job.step(0, &[run(1)]);
        job
    }

    fn play(&self, mut job: Job) -> Job {
        for action in &self.actions {
            let had_fault = !job.faults.is_empty();
            match action.apply(&mut job) {
                Ok(()) => {}
                Err(DriverError::Refused(_)) if had_fault => {}
                Err(DriverError::NoMemo(_)) if had_fault || job.memo_stop != Stop::Done => {}
                Err(error) => panic!("{error}"),
            }
        }
        // Whatever has happened, the conversation can go on.
        job.faults.clear();
        job.step(0, &[run(1)]);
        job
    }
}

impl Action {
    fn apply(&self, job: &mut Job) -> Result<(), DriverError> {
        match self {
            Self::Step { thought, uses } => job.try_step(*thought, uses)?,
            Self::InterruptCalls(uses) => {
                job.step_until_interrupted(0, uses, 1)?;
                job.ask(0);
            }
            Self::InterruptReply => {
                job.interrupt_reply()?;
                job.ask(0);
            }
            Self::NextTask {
                pasted,
                images,
                last_is_finished,
            } => {
                if *last_is_finished {
                    job.try_step(0, &[])?;
                }
                job.ask_with_images(*pasted, *images);
            }
            Self::Note(kind, lines) => job.record(kind.event(job.log.len(), *lines)),
            Self::Pause(seconds) => job.wait(*seconds),
            Self::Summarise => {
                let focus = String::new();
                job.drive(Goal::Summary { focus })?;
            }
            Self::EditMemo => {
                job.drive(Goal::ReplaceMemo(Memo::new("The user's memo.")))?;
            }
            Self::AskAside => {
                let label = "aside".to_owned();
                let text = "How is it going?".to_owned();
                job.drive(Goal::Question { label, text })?;
            }
            Self::Fault(kind) => job.faults.push_back(Refusal::new(*kind, "a fault")),
            Self::MemosStop(stop) => job.memo_stop = *stop,
        }
        Ok(())
    }
}

impl NoteKind {
    fn event(self, number: usize, lines: usize) -> Event {
        let source = format!("note {number}");
        let text = text(&source, lines);
        Event::Note(match self {
            Self::Reminder => Note::reminder(source, text),
            Self::Hook => Note::new(Kind::Reminder, Origin::Hook, source, text),
            Self::Rule => Note::new(Kind::Rule, Origin::Project, source, text),
            Self::Skill => Note::new(Kind::Skill, Origin::Project, source, text),
            Self::Report => Note::report(source, text),
            Self::Pin => return Event::Pin(Note::pin(source, text)),
        })
    }
}

/// The context that the first `count` records give once they have been written and read back.
fn resumed(job: &Job, count: usize) -> Context {
    let mut context = Context::new();
    for record in &job.log[..count] {
        let line = serde_json::to_string(record).unwrap();
        context.apply(serde_json::from_str(&line).unwrap());
    }
    context
}

fn body(job: &Job, context: &Context) -> serde_json::Value {
    context.request(job.now).anthropic()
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

fn assert_log_and_snapshot_both_resume(job: &Job) {
    let from_log = resumed(job, job.log.len());
    assert_eq!(from_log.snapshot(), job.context.snapshot());
    let from_snapshot = Context::from_snapshot(&job.context.snapshot()).unwrap();
    assert_eq!(body(job, &from_snapshot), body(job, &job.context));
}

/// As after a crash that left only the first `count` records.
fn assert_prefix_resumes_and_extends_the_last_request(job: &Job, count: usize) {
    let mut context = resumed(job, count);
    let _ = context.record(job.now, Event::Note(Note::reminder("resume", "Go on.")));
    let blocks = job.format.checked_blocks(&context.request(job.now));

    let is_cut = |record: &Record| matches!(record.event, Event::Cut(_));
    let last_request = job.receipts.iter().rfind(|sent| sent.records <= count);
    if let Some(last) = last_request
        && !job.log[last.records..count].iter().any(is_cut)
    {
        assert_eq!(blocks[last.blocks - 1].prefix, last.prefix);
    }
    for call in context.pending_calls() {
        let quoted_id = format!("{:?}", call.id);
        let answer = blocks.iter().rfind(|block| block.text.contains(&quoted_id));
        assert!(
            answer
                .unwrap()
                .text
                .contains("Interrupted, outcome unknown")
        );
    }
}

fn assert_a_failed_summary_changes_no_request(job: &mut Job, is_outage: bool) {
    let before = body(job, &job.context);
    if is_outage {
        job.faults.push_back(Refusal::transient("overloaded"));
    } else {
        job.memo_stop = Stop::CutOff;
    }
    let focus = String::new();
    job.drive(Goal::Summary { focus }).unwrap_err();
    assert_eq!(body(job, &job.context), before);
}

proptest! {
    #![proptest_config(config())]

    /// Playing the job is most of the cost, so each one is put to every check.
    #[test]
    fn any_job_keeps_the_invariants(case in case(), crashes: [Index; 3], is_outage: bool) {
        let mut job = case.play(case.start());
        assert_log_and_snapshot_both_resume(&job);
        for crash in crashes {
            let count = 1 + crash.index(job.log.len());
            assert_prefix_resumes_and_extends_the_last_request(&job, count);
        }
        assert_a_failed_summary_changes_no_request(&mut job, is_outage);
        assert_eq!(job.refusals, 0, "every request fits by the provider's count too");
    }

    #[test]
    fn a_provider_that_takes_less_than_it_said_is_fitted_without_being_told(case in case()) {
        let mut job = Case { window: 24_000, ..case.clone() }.start();
        job.provider.window = 11_000;
        for action in &case.actions {
            if let Action::Step { thought, uses } = action {
                job.step(*thought, uses);
            }
        }
        prop_assert!(job.refusals <= 8, "{} refusals", job.refusals);
    }
}
