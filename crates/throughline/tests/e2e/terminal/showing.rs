//! What is drawn.

use vt100::Color;

use super::pty::*;
use crate::support::*;

fn edit_a_file(world: &World) {
    world.write("sum.sh", "# adds\necho $((2 - 2))\n");
    world.script([
        read("sum.sh"),
        edit("sum.sh", "2 - 2", "2 + 2"),
        bash("sh sum.sh"),
        say("It is **fixed** now."),
    ]);
}

#[test]
fn a_call_is_one_line_with_its_diff_in_colour_above_the_status() {
    let world = World::new();
    edit_a_file(&world);
    let mut pty = Pty::start(&world, &[&ALLOWED[..], &["--model", WIRES[0]]].concat());
    let screen = pty.enter("fix it").rests_on("It is fixed now.");
    let calls = "● Read sum.sh · 2 lines\n● Edit sum.sh · +1 -1\n       1   # adds\n       2 - echo $((2 - 2))\n       \
                 2 + echo $((2 + 2))\n● Bash sh sum.sh · 4\n";
    assert!(screen.contains(calls), "{screen}");
    assert_eq!(
        [pty.cell("- echo").fgcolor(), pty.cell("+ echo").fgcolor()],
        [Color::Idx(1), Color::Idx(2)]
    );
    assert!(pty.cell("fixed").bold());
    let status = screen.lines().last().unwrap();
    for part in [
        WIRES[0],
        "default",
        ", cut near ",
        "% hits",
        "$0.0",
        "cache warm",
    ] {
        assert!(status.contains(part), "{status}");
    }
    pty.enter("/context").rests_on("tool results");
    assert_eq!(pty.cell("■■").fgcolor(), Color::Idx(4));
}

#[test]
fn no_color_leaves_out_every_colour() {
    let world = World::new();
    edit_a_file(&world);
    let mut pty = Pty::start_with(&world, &ALLOWED, 100, &[("NO_COLOR", "1")]);
    pty.enter("fix it").rests_on("It is fixed now.");
    let screen = pty.enter("/context").rests_on("tool results");
    assert!(
        !pty.bytes().contains("\x1b[38;") && screen.contains("CT··"),
        "{screen}"
    );
}

#[test]
fn text_from_outside_cannot_act_on_the_terminal() {
    let world = World::new();
    let hostile = "\x1b]0;title\x07\x1b[2J\u{9b}2J";
    world.write(format!("x{hostile}"), "");
    let reply = format!("{hostile} &#27;[2J `{hostile}`\n```\n{hostile}\n```\nThe end");
    world.script([
        write("a", hostile),
        bash(&format!("echo '{hostile}'; touch b; false")),
        say(&reply),
    ]);
    // The program's own title and bell would be taken for the hostile ones.
    let quiet = [
        "--settings",
        r#"{"preferredNotifChannel": "notifications_disabled"}"#,
    ];
    let mut pty = Pty::start_with(
        &world,
        &quiet,
        100,
        &[("CLAUDE_CODE_DISABLE_TERMINAL_TITLE", "1")],
    );
    pty.paste("go \x07").press("\r").shows("Allow Write?");
    pty.press("\r").shows("Allow Bash?");
    pty.press("\r").rests_on("The end");
    pty.press(CTRL_O).shows("q closes");
    pty.enter("q!cat a").press("@x").rests_on("❯ @x");
    for sequence in ["\x1b]", "\x07", "\x1b[2J", "\u{9b}"] {
        assert!(!pty.bytes().contains(sequence), "{sequence:?}");
    }
}

#[test]
fn wide_characters_fit_a_narrow_terminal_that_is_then_resized() {
    let world = World::new();
    world.script([say("日本語のテキストを折り返します")]);
    let mut pty = Pty::start_with(&world, &[], 21, &[]);
    pty.enter("go")
        .shows("  日本語のテキストを\n  折り返します\n\n› \n");
    pty.press("你好世界你好世界你好")
        .shows("› 你好世界你好世界你\n  好\n");
    assert_eq!(pty.look(|screen| screen.cursor_position().1), 4);
    pty.resize(60);
    let screen = pty.shows("› 你好世界你好世界你好\n");
    assert!(
        screen.matches("› 你").count() == 1 && screen.contains("折り返します"),
        "{screen}"
    );
}

#[test]
fn a_failed_request_is_reported_and_the_next_one_works() {
    let world = World::new();
    world.script([Turn::error(401, "bad key")]);
    let mut pty = Pty::start(&world, &[]);
    pty.enter("one").rests_on("bad key");
    pty.enter("/nonesuch")
        .rests_on("there is no command /nonesuch");
    pty.enter("two").rests_on("  done");
}

#[test]
fn a_resumed_conversation_shows_the_diffs_of_its_edits() {
    let world = World::new();
    edit_a_file(&world);
    world.ask("fix it", &[]);
    world.script([edit("sum.sh", "2 + 2", "3 + 1")]);
    world.ask("again", &["-c"]);
    let screen = Pty::start(&world, &["-c"]).rests_on("  done");
    for (old, new) in [("2 - 2", "2 + 2"), ("2 + 2", "3 + 1")] {
        let diff = format!("2 - echo $(({old}))\n       2 + echo $(({new}))");
        assert!(screen.contains(&diff), "{screen}");
    }
}

#[test]
fn a_failure_is_shown_in_words_for_people_and_the_model_keeps_its_own() {
    let world = World::new();
    world.write("a.txt", "one\none\ntwo\n");
    world.write("b.txt", filler("b", 50));
    let part_of_b = serde_json::json!({"file_path": "b.txt", "limit": 2});
    let cases = [
        (
            edit("a.txt", "twoo", "x"),
            "old_string is not in",
            "The text to replace is not in a.txt",
        ),
        (
            edit("a.txt", "one", "x"),
            "replace_all",
            "The text to replace occurs 2 times in a.txt",
        ),
        (
            edit("a.txt", "", "x"),
            "old_string is empty",
            "The edit gave no text to replace",
        ),
        (
            edit("a.txt", "one", "one"),
            "new_string",
            "The edit would change nothing",
        ),
        (
            write("a.txt", "x"),
            "before you change it",
            "the model has not read a.txt",
        ),
        (call("Read", part_of_b), "b line 2", "lines 1-2 of 50"),
        (
            write("b.txt", "x"),
            "in your context",
            "the model has not seen all of b.txt",
        ),
        (
            call("Bash", serde_json::json!({})),
            "invalid input",
            "the call was malformed",
        ),
        (bash("mkdir d; cd d"), "Only Bash follows", "(Now in "),
    ];
    world.script(cases.iter().map(|(turn, ..)| turn.clone()));
    let mut pty = Pty::start(&world, &ALLOWED);
    let live = pty.enter("go").rests_on("  done");
    pty.press(CTRL_D).exit_code();
    let resumed = Pty::start(&world, &["-c"]).rests_on("  done");
    for ((_, for_model, for_people), result) in cases.iter().zip(world.last().results()) {
        assert!(result.contains(for_model), "{result}");
        for screen in [&live, &resumed] {
            assert!(
                screen.contains(for_people) && !screen.contains(for_model),
                "{screen}"
            );
        }
    }
}

#[test]
fn a_refusal_of_the_users_is_shown_as_theirs() {
    let world = World::new();
    world.script([bash("touch a"), bash("touch b")]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("Allow Bash?");
    pty.enter("no").wait("the second question", |screen| {
        screen.contains("You said no")
            && screen.contains("touch b")
            && screen.contains("Allow Bash?")
    });
    let screen = pty.press(ESC).rests_on("Not run: you stopped the turn");
    assert!(!screen.contains("the user"), "{screen}");
}
