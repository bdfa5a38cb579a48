//! The driver's protocol, and what it does about refusals.

use throughline_context::*;

use crate::job::{Job, MEMO, model, run};

/// A job whose next step needs a memo.
fn job_needing_a_memo() -> Job {
    let mut job = Job::new(model(16_000, 0.1));
    while job.context.plan(job.now, &job.policy).unwrap().is_none() {
        job.step(40, &[run(6)]);
    }
    job
}

fn overflow(limit: Option<u64>) -> Refusal {
    let kind = RefusalKind::Overflow {
        limit: limit.map(Tokens),
        counted: None,
    };
    Refusal::new(kind, "too long")
}

fn poll<'a>(driver: &mut Driver, job: &'a Job) -> Result<Option<Step<'a>>, DriverError> {
    driver.poll(&job.context, job.now, &mut ())
}

/// Records and ignores steps up to the next request.
fn next_request(driver: &mut Driver, job: &mut Job) -> (Sent, Purpose) {
    loop {
        match poll(driver, job).unwrap().unwrap() {
            Step::Send(request, purpose) => return (request.sent(), purpose),
            Step::Record(event) => job.record(event),
            _ => {}
        }
    }
}

fn saying(text: &str, sent: Sent) -> Reply {
    Reply::new(sent, vec![Part::Text(text.into())], Stop::Done, None)
}

fn prompt(job: &Job) -> String {
    job.context.request(job.now).anthropic().to_string()
}

#[test]
fn a_memo_request_that_leaves_out_the_latest_calls_says_so() {
    let question = |job: &Job| {
        let plan = job
            .context
            .plan_for(job.now, Demand::Summary(String::new()));
        let request = job.context.memo_request(job.now, &plan.unwrap());
        request.unwrap().anthropic().to_string()
    };
    let mut job = job_needing_a_memo();
    assert!(question(&job).contains("You have made further calls"));
    job.step(0, &[]);
    assert!(!question(&job).contains("You have made further calls"));
}

#[test]
fn a_plan_can_be_carried_out_on_a_fork_that_is_shorter_than_what_it_was_made_for() {
    let mut job = Job::new(model(200_000, 0.1));
    job.ask_with_images(0, 1);
    let sent = job.context.request(job.now).sent();
    let call = Part::Call(Call::new("", "Run", serde_json::json!({})));
    job.record(Reply::new(sent, vec![call], Stop::Done, None).into());
    let plan = job.context.plan_for(job.now, Demand::DropMedia).unwrap();

    let mut fork = job.context.fork();
    let cut = fork.cut(plan, None, &mut ());
    let _ = fork.record(job.now, cut);
    let request = fork.request(job.now).anthropic().to_string();
    assert!(!request.contains("image/png"), "{request}");
}

#[test]
fn json_nested_almost_beyond_the_parsers_limit_makes_no_record_that_cannot_be_read() {
    let text = format!("{{\"a\": {}{}}}", "[".repeat(126), "]".repeat(126));
    let deep: serde_json::Value = serde_json::from_str(&text).unwrap();
    let mut job = Job::new(model(200_000, 0.1));
    let mut call = Call::new("c1", "Run", deep.clone());
    call.opaque.insert("extra".into(), deep.clone());
    let parts = vec![Part::Thinking(deep.clone()), Part::Call(call)];
    let reply = Reply::new(job.context.request(job.now).sent(), parts, Stop::Done, None);
    let setup = Setup::default().with_tools(vec![Tool::new("Deep", "Nests.", deep)]);

    for event in [Event::from(reply), Event::from(setup)] {
        let record = job.context.record(job.now, event);
        let line = serde_json::to_string(&record).unwrap();
        assert_eq!(serde_json::from_str::<Record>(&line).unwrap(), record);
    }
}

#[test]
fn an_outage_during_a_cut_neither_gives_up_the_history_nor_switches_memos_off() {
    let mut job = job_needing_a_memo();
    let records = job.log.len();
    for _ in 0..5 {
        let outage = Refusal::transient("overloaded");
        job.faults.push_back(outage.clone());
        assert_eq!(job.try_step(0, &[]), Err(outage.into()));
    }
    assert_eq!(job.log.len(), records);
    job.step(0, &[]);
    assert!(job.showed(MEMO));
}

#[test]
fn a_memo_is_billed_whether_or_not_it_is_good() {
    let mut job = job_needing_a_memo();
    job.memo_stop = Stop::CutOff;
    let before = job.context.totals().usage.output;
    let result = job.drive(Goal::Summary {
        focus: String::new(),
    });
    assert!(matches!(result, Err(DriverError::NoMemo(_))), "{result:?}");
    job.memo_stop = Stop::Done;
    job.summarise();
    assert_eq!(job.context.totals().usage.output - before, Tokens(4 * 300));
}

#[test]
fn a_stated_limit_is_learned_from_one_refusal() {
    let mut job = Job::new(model(200_000, 0.1));
    for _ in 0..10 {
        job.step(0, &[run(150)]);
    }
    job.faults.push_back(overflow(Some(12_000)));
    job.provider.window = 12_000;
    job.step(0, &[]);
    assert_eq!(job.refusals, 0);
    assert_eq!(
        job.warnings[0].to_string(),
        "too long; working within 12k tokens from now on"
    );
}

#[test]
fn a_limit_under_which_nothing_fits_is_unlearned() {
    let mut job = Job::new(model(200_000, 0.1));
    job.faults.push_back(overflow(Some(1_000)));
    let result = job.try_step(0, &[]);
    assert!(
        matches!(result, Err(DriverError::CannotFit(_))),
        "{result:?}"
    );
    assert_eq!(job.context.window(), Tokens(200_000));
}

#[test]
fn a_refusal_that_no_cut_would_help_changes_nothing() {
    for kind in [
        RefusalKind::Fatal,
        RefusalKind::Thinking,
        RefusalKind::Media,
    ] {
        let mut job = Job::new(model(200_000, 0.1));
        let records = job.log.len();
        let refusal = Refusal::new(kind, "no");
        job.faults.push_back(refusal.clone());
        assert_eq!(job.try_step(0, &[]), Err(refusal.into()));
        assert_eq!(job.log.len(), records);
    }
}

#[test]
fn a_message_recorded_at_the_last_moment_is_made_room_for() {
    let mut job = Job::new(model(16_000, 0.1));
    while job.context.tokens() < Tokens(10_000) {
        job.step(0, &[run(60)]);
    }
    let mut driver = Driver::new(Goal::Reply);
    assert!(matches!(poll(&mut driver, &job), Ok(Some(Step::Ready))));
    job.ask(700);
    let (sent, _) = next_request(&mut driver, &mut job);
    assert!(sent.estimate <= job.context.compaction_point(&job.policy));
    assert_eq!(job.cuts().len(), 1);
}

#[test]
fn a_message_recorded_while_a_memo_is_written_survives_the_cut() {
    let mut job = job_needing_a_memo();
    let mut driver = Driver::new(Goal::Reply);
    let (sent, purpose) = next_request(&mut driver, &mut job);
    assert_eq!(purpose, Purpose::Summary);
    let task = job.ask(0);
    driver.handle(Ok(saying(MEMO, sent))).unwrap();
    assert_eq!(next_request(&mut driver, &mut job).1, Purpose::Work);
    assert!(prompt(&job).contains(MEMO));
    assert!(prompt(&job).contains(&task));
}

#[test]
fn a_vetoed_summary_is_not_made() {
    let job = job_needing_a_memo();
    let mut driver = Driver::new(Goal::Summary {
        focus: String::new(),
    });
    let step = poll(&mut driver, &job);
    assert!(matches!(step, Ok(Some(Step::Summarising(_)))), "{step:?}");
    driver.veto_summary().unwrap();
    assert!(matches!(poll(&mut driver, &job), Ok(None)));
}

#[test]
fn after_a_veto_the_work_goes_on_uncut_while_the_window_has_room() {
    let mut job = Job::new(model(200_000, 0.1));
    while job.context.tokens() < Tokens(12_000) {
        job.step(0, &[run(6), run(6), run(6), run(6)]);
    }
    job.policy = job.policy.with_auto_compact_window(Tokens(6_000));
    let mut driver = Driver::new(Goal::Reply).with_policy(job.policy);
    let step = poll(&mut driver, &job);
    assert!(matches!(step, Ok(Some(Step::Summarising(_)))), "{step:?}");
    driver.veto_summary().unwrap();
    assert_eq!(next_request(&mut driver, &mut job).1, Purpose::Work);
    assert!(job.cuts().is_empty());
}

#[test]
fn an_owned_request_outlives_its_context() {
    let job = job_needing_a_memo();
    let request = job.context.request(job.now);
    let body = request.anthropic();
    let owned: Request<'static> = request.into_owned();
    drop(job);
    assert_eq!(owned.anthropic(), body);
}

#[test]
fn a_reply_from_a_server_that_cut_the_prompt_short_is_billed_and_not_recorded() {
    let mut job = Job::new(model(200_000, 0.1));
    for _ in 0..8 {
        job.step(0, &[run(150)]);
    }
    let stuck_count = job.last_reply().usage.unwrap().prompt();
    let mut driver = Driver::new(Goal::Reply).with_truncation(Truncation::Possible);
    let (sent, _) = next_request(&mut driver, &mut job);
    let mut reply = saying("Half-informed.", sent);
    reply.usage = Some(Usage::new(stuck_count, None, Tokens(0), Tokens(5)));
    driver.handle(Ok(reply)).unwrap();
    next_request(&mut driver, &mut job);
    assert_eq!(job.asides()[0].purpose, "truncated");
    assert_eq!(job.context.window(), stuck_count);
    assert!(!prompt(&job).contains("Half-informed."));
}

fn misuse(result: Result<Option<Step<'_>>, DriverError>) -> Misuse {
    match result {
        Err(DriverError::Misuse(misuse)) => misuse,
        other => panic!("expected a misuse: {other:?}"),
    }
}

#[test]
fn each_step_taken_out_of_turn_is_an_error_that_can_be_mended() {
    let mut job = Job::new(model(200_000, 0.1));
    let mut driver = Driver::new(Goal::Reply);
    let other_request = job.context.side_request(job.now, "Why?").sent();
    let stray = || Ok(saying("Hello.", other_request.clone()));
    assert_eq!(driver.handle(stray()), Err(Misuse::NothingSent));
    assert_eq!(driver.veto_summary(), Err(Misuse::NothingToVeto));

    let (sent, _) = next_request(&mut driver, &mut job);
    assert_eq!(misuse(poll(&mut driver, &job)), Misuse::ResponseMissing);
    assert_eq!(driver.handle(stray()), Err(Misuse::WrongReply));
    driver.handle(Ok(saying("Hello.", sent))).unwrap();

    let Ok(Some(Step::Record(reply))) = poll(&mut driver, &job) else {
        panic!("the reply is to be recorded");
    };
    assert_eq!(misuse(poll(&mut driver, &job)), Misuse::NotRecorded);
    job.record(reply);
    assert!(matches!(poll(&mut driver, &job), Ok(None)));
}

#[test]
fn a_reply_is_not_recorded_after_a_message_that_it_never_saw() {
    let mut job = Job::new(model(200_000, 0.1));
    let mut driver = Driver::new(Goal::Reply);
    let (sent, _) = next_request(&mut driver, &mut job);
    job.ask(0);
    driver.handle(Ok(saying("All done.", sent))).unwrap();
    let Ok(Some(Step::Record(bill @ Event::Aside(_)))) = poll(&mut driver, &job) else {
        panic!("the reply is still to be billed");
    };
    job.record(bill);
    assert_eq!(misuse(poll(&mut driver, &job)), Misuse::ChangedInFlight);
}

#[test]
fn a_conversation_that_is_not_ready_for_a_reply_says_why() {
    let first_step =
        |context: &Context| misuse(Driver::new(Goal::Reply).poll(context, Timestamp(0), &mut ()));
    assert_eq!(first_step(&Context::new()), Misuse::NoModel);

    let mut job = Job::new(model(200_000, 0.1));
    let sent = job.context.request(job.now).sent();
    let call = Part::Call(run(1).call("forgotten".into()));
    job.record(Reply::new(sent, vec![call], Stop::Done, None).into());
    let unanswered = Misuse::UnansweredCall("forgotten".into());
    assert_eq!(first_step(&job.context), unanswered);
}

#[test]
fn a_second_setup_and_a_second_result_are_refused() {
    let mut job = Job::new(model(200_000, 0.1));
    job.step(0, &[run(1)]);
    let setup = Event::from(Setup::default());
    assert_eq!(setup.check(&job.context), Err(Misuse::SecondSetup));
    let repeated = &job.log.last().unwrap().event;
    let stray = Misuse::StrayResult("c3_0".into());
    assert_eq!(repeated.check(&job.context), Err(stray));
}
