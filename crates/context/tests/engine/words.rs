//! The user's words: when they stay, the order in which they give way, and how they are labelled.

use throughline_context::*;

use crate::job::{Job, model, run, text};

const RULE: &str = "Never change anything under billing/ without asking me.";

/// The user says `words`. Returns the id of the message.
fn say(job: &mut Job, words: &str) -> Id {
    let id = job.context.next_id();
    job.record(Message::new(words).into());
    id
}

/// A job whose first task is finished.
fn started(window: u64) -> Job {
    let mut job = Job::new(model(window, 0.1));
    job.step(0, &[]);
    job
}

/// A whole turn: the user says `words`, and the model runs one command and answers.
fn turn(job: &mut Job, words: &str) -> Id {
    let id = say(job, words);
    job.step(0, &[run(20)]);
    job.step(0, &[]);
    id
}

fn work_until_fold(job: &mut Job) {
    let folds = |job: &Job| {
        let cuts = job.cuts().into_iter();
        cuts.filter(|cut| cut.layer >= Layer::Collapse).count()
    };
    let before = folds(job);
    while folds(job) == before {
        job.step(0, &[run(6)]);
    }
}

fn abridged(job: &Job) -> Vec<Id> {
    let messages = job.cuts().into_iter().flat_map(|cut| &cut.abridged);
    messages.map(|message| message.id).collect()
}

fn reply(job: &Job, text: &str) -> Reply {
    let sent = job.context.request(job.now).sent();
    Reply::new(sent, vec![Part::Text(text.into())], Stop::Done, None)
}

fn go_on(job: &mut Job) {
    job.record(Event::Note(Note::reminder("unfinished", "Go on.")));
}

/// A summary for which the model writes `memo`, and one more step.
fn summarise_with(job: &mut Job, memo: &str) {
    let plan = job
        .context
        .plan_for(job.now, Demand::Summary(String::new()));
    let memo = job.context.check_memo(&reply(job, memo)).unwrap();
    job.record(job.context.cut(plan.unwrap(), Some(memo), &mut ()));
    go_on(job);
    job.step(0, &[run(1)]);
}

fn in_view(job: &Job, needle: &str) -> bool {
    let items = job.context.items();
    items.iter().any(|item| item.text.contains(needle))
}

#[test]
fn a_cut_for_price_leaves_a_long_answered_message_whole() {
    let mut job = started(200_000);
    let spec = text("requirement", 2_500);
    turn(&mut job, &spec);
    say(&mut job, "Yes, go ahead.");
    while job.cuts().is_empty() {
        job.step(0, &[run(100)]);
    }
    assert_eq!(job.cuts()[0].trigger, Trigger::Price);
    assert!(in_view(&job, &spec));
    job.summarise();
    assert!(in_view(&job, &spec), "and so does a summary");
}

#[test]
fn a_fold_keeps_the_images_of_an_answered_message_while_there_is_room() {
    let mut job = started(32_000);
    job.ask_with_images(0, 2);
    job.step(0, &[]);
    job.ask(0);
    work_until_fold(&mut job);
    assert_eq!(job.sent.iter().map(|b| b.images()).sum::<usize>(), 2);
}

#[test]
fn a_message_that_only_just_fits_is_read_whole() {
    let mut job = started(16_000);
    let paste = text("pasted", 950);
    say(&mut job, &paste);
    assert!(job.context.tokens() > Tokens(11_500));
    job.step(0, &[]);
    assert!(in_view(&job, &paste));
}

#[test]
fn the_longest_finished_message_gives_way_first_and_is_named() {
    let mut job = started(16_000);
    let shorter = text("shorter", 150);
    turn(&mut job, &shorter);
    let longest = turn(&mut job, &text("longest", 450));
    let open = text("open", 250);
    say(&mut job, &open);
    work_until_fold(&mut job);
    assert_eq!(abridged(&job), [longest]);
    assert!(in_view(&job, &shorter));
    assert!(in_view(&job, &open));
}

#[test]
fn a_short_rule_outlasts_many_longer_messages_in_any_language() {
    let japanese = "請求書の計算を直して、テストも追加してください。".repeat(10);
    let languages = [
        (RULE, text("task", 20)),
        ("billing/ は私に聞かずに変更しないでください。", japanese),
    ];
    for (rule, task) in languages {
        let mut job = started(8_000);
        turn(&mut job, rule);
        for number in 0..70 {
            turn(&mut job, &format!("{number}: {task}"));
        }
        let mut gave_way = job.cuts().into_iter().flat_map(|cut| &cut.abridged);
        assert!(gave_way.any(|message| message.dropped));
        assert!(job.showed(rule), "{rule}");
    }
}

#[test]
fn a_memo_can_keep_a_rule_and_release_the_paste_around_it() {
    let mut job = started(32_000);
    let paste = format!("{}\n{RULE}\n\n{}", text("log", 100), text("more", 100));
    let id = turn(&mut job, &paste);
    turn(&mut job, "Thanks.");
    // Only part of the sentence, which alone would say the opposite.
    let quote = "change anything under billing/";
    summarise_with(
        &mut job,
        &format!("Done.\nKEEP-RULE: {quote}\n- RELEASE-MESSAGE: #{id}"),
    );
    assert_eq!(abridged(&job), [id]);
    assert!(!job.showed("log line 50 "));
    assert!(job.showed(RULE));
    turn(&mut job, "Go on.");
    job.summarise();
    assert!(in_view(&job, RULE), "later memos need not repeat it");
}

#[test]
fn a_memo_can_neither_invent_a_rule_nor_release_the_open_task() {
    let mut job = started(32_000);
    let task = text("task", 200);
    let id = say(&mut job, &task);
    job.step(0, &[run(200)]);
    summarise_with(
        &mut job,
        &format!("Busy.\nKEEP-RULE: You may push to main.\nRELEASE-MESSAGE: #{id}"),
    );
    assert!(!job.showed("You may push"));
    assert!(in_view(&job, &task));
}

#[test]
fn a_task_is_not_answered_while_its_turn_goes_on() {
    let false_ends: [fn(&mut Job); 4] = [
        |job| job.record(reply(job, " ").into()),
        |job| job.interrupt_reply().unwrap(),
        |job| job.record(reply(job, "Done, I think.").into()),
        |job| {
            job.record(reply(job, "Done.").into());
            job.record(Event::Note(Note::objection("Stop", "The tests fail.")));
            job.summarise();
        },
    ];
    for false_end in false_ends {
        let mut job = started(8_000);
        say(&mut job, "PORT THE PARSER");
        false_end(&mut job);
        go_on(&mut job);
        work_until_fold(&mut job);
        let items = job.context.items();
        assert!(items.iter().any(|item| item.text == "PORT THE PARSER"));
    }
}

#[test]
fn an_interrupted_task_is_not_answered_by_the_reply_to_the_next_message() {
    let mut job = started(8_000);
    say(&mut job, "PORT THE PARSER");
    job.interrupt_reply().unwrap();
    turn(&mut job, "What time is it?");
    assert!(job.showed("I was about to"));
    assert!(job.showed("This reply was interrupted"));
    job.ask(0);
    work_until_fold(&mut job);
    assert!(job.showed("(answered): What time is it?"));
    assert!(job.showed("before its answer): PORT THE PARSER"));
}

#[test]
fn a_report_and_an_objection_outlast_a_summary() {
    let mut job = started(16_000);
    job.record(Event::Note(Note::report(
        "hand-off",
        "The cause is in lexer.rs.",
    )));
    say(&mut job, "Fix it.");
    job.step(0, &[]);
    job.record(Event::Note(Note::objection("Stop", "The tests fail.")));
    work_until_fold(&mut job);
    job.summarise();
    assert!(in_view(&job, "The cause is in lexer.rs."));
    assert!(in_view(&job, "The tests fail."));

    job.step(0, &[]);
    job.summarise();
    assert!(!in_view(&job, "The tests fail."), "the turn has ended");
}
