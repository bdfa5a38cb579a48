//! Random jobs. Validity, fit, the stable prefix, the task and "unchanged" are checked by `Job` on every request.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use throughline_context::{Context, Demand, Event, Note, Record, Stop, Timestamp};

use crate::job::{Job, Use, model};
use crate::provider::{assert_valid_anthropic, assert_valid_openai, blocks};

#[derive(Clone, Debug)]
enum Action {
    Step { thought: usize, uses: Vec<Use> },
    NextTask { pasted: usize, finished: bool },
    Pause(u64),
    Reminder,
    Demand(Demand),
    Memos(Stop),
}

fn action() -> impl Strategy<Value = Action> {
    let lines = || prop_oneof![6 => 1..40_usize, 3 => 40..300_usize, 1 => 300..3000_usize];
    let used = prop_oneof![
        3 => (0..8_usize, lines()).prop_map(|(file, lines)| Use::Read { file, lines }),
        1 => (0..8_usize, 1..60_usize).prop_map(|(file, lines)| Use::Write { file, lines }),
        3 => (lines(), any::<bool>()).prop_map(|(lines, fails)| Use::Run { lines, fails }),
    ];
    let uses = prop_oneof![9 => prop::collection::vec(used.clone(), 1..3), 1 => prop::collection::vec(used, 3..12)];
    let demands = vec![
        Demand::Summary(String::new()),
        Demand::DropThinking,
        Demand::NewMemo,
    ];
    prop_oneof![
        20 => (prop_oneof![Just(0), 1..30_usize], uses).prop_map(|(thought, uses)| Action::Step { thought, uses }),
        3 => (lines(), any::<bool>()).prop_map(|(pasted, finished)| Action::NextTask { pasted, finished }),
        1 => (200..5000_u64).prop_map(Action::Pause),
        1 => Just(Action::Reminder),
        1 => prop::sample::select(demands).prop_map(Action::Demand),
        1 => prop::sample::select(vec![Stop::Done, Stop::CutOff]).prop_map(Action::Memos),
    ]
}

fn jobs() -> impl Strategy<Value = (u64, f64, Vec<Action>)> {
    (
        prop::sample::select(vec![8_000, 16_000, 32_000]),
        3.0..4.5,
        prop::collection::vec(action(), 20..60),
    )
}

fn run(
    (window, bytes_per_token, actions): (u64, f64, Vec<Action>),
    mut after_each: impl FnMut(&Job),
) -> Job {
    let mut job = Job::new(model(window, 0.1));
    job.provider.bytes_per_token = bytes_per_token;
    job.step(
        0,
        &[Use::Run {
            lines: 1,
            fails: false,
        }],
    );
    for action in actions {
        match action {
            Action::Step { thought, uses } => job.step(thought, &uses),
            Action::NextTask { pasted, finished } => {
                finished.then(|| job.step(0, &[]));
                job.ask(pasted);
            }
            Action::Pause(seconds) => job.wait(seconds),
            Action::Reminder => job.record(Event::Note(Note::reminder("date", "It is tomorrow."))),
            Action::Demand(demand) => job
                .context
                .plan_for(job.now, demand)
                .into_iter()
                .for_each(|p| job.carry_out(p)),
            Action::Memos(stop) => job.memo_stop = stop,
        }
        after_each(&job);
    }
    job
}

fn reread(record: &Record) -> Record {
    serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap()
}

fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_request_is_valid_in_each_format_and_fits(job in jobs()) {
        let job = run(job, |job| {
            let request = job.context.request(job.now);
            assert_valid_openai(&request.openai_responses()["input"]);
            let chat = &request.openai_chat()["messages"];
            assert_valid_openai(chat);
            let roles: Vec<_> = chat.as_array().unwrap().iter().map(|message| &message["role"]).collect();
            assert!(roles.windows(2).all(|pair| pair[0] != pair[1] || pair[0] == "tool"), "roles alternate");
        });
        prop_assert_eq!(job.refusals, 0);
    }

    #[test]
    fn any_prefix_of_the_log_resumes_and_extends_the_last_request(job in jobs()) {
        let job = run(job, |_| {});
        let (mut resumed, mut last_sent) = (Context::new(), None);
        for (count, record) in (1..).zip(&job.log) {
            resumed.apply(reread(record));
            let sent_now = job.sent_after.iter().find(|(after, ..)| *after == count);
            last_sent = sent_now.or(last_sent.filter(|_| !matches!(record.event, Event::Cut(_))));
            let mut going_on = resumed.clone();
            going_on.record(record.at, Event::Note(Note::reminder("resume", "Go on.")));
            let body = going_on.request(record.at).anthropic();
            let blocks = blocks(&body);
            assert_valid_anthropic(&body, &blocks);
            if let Some(&(_, prefix, length)) = last_sent {
                prop_assert_eq!(blocks[length - 1].prefix, prefix);
            }
            let interrupted = blocks.iter().filter(|block| block.text.contains("Interrupted, outcome unknown"));
            prop_assert_eq!(interrupted.count(), resumed.pending_calls().len());
        }
        prop_assert_eq!(resumed.snapshot(), job.context.snapshot());
    }

    #[test]
    fn a_snapshot_and_an_abandoned_cut_change_no_request(job in jobs()) {
        run(job, |job| {
            let body = |context: &Context| context.request(job.now).anthropic();
            let mut copy = Context::from_snapshot(&job.context.snapshot()).unwrap();
            if let Some(plan) = copy.plan_for(job.now, Demand::Summary(String::new())) {
                drop(copy.cut(plan, None, &mut ()));
                copy.record(Timestamp(0), Event::MemoFailed { reason: "empty".into() });
            }
            assert_eq!(body(&copy), body(&job.context));
        });
    }

    #[test]
    fn a_provider_that_takes_less_than_it_said_is_fitted_without_being_told_the_limit(job in jobs()) {
        let (_, _, actions) = job;
        let mut job = Job::new(model(40_000, 0.1));
        job.provider.window = 14_000;
        for action in actions {
            if let Action::Step { thought, uses } = action {
                job.step(thought, &uses);
            }
        }
        prop_assert!(job.refusals <= 8, "{} refusals", job.refusals);
    }
}
