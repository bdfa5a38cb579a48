//! Coming back to a conversation, the commands that report on one, and the command line's help.

use super::pty::*;
use crate::support::*;

#[test]
fn bare_resume_searches_all_that_was_said_and_shows_the_conversation() {
    let world = World::new();
    world
        .script([bash("echo ripe"), say("They are ripe.")])
        .ask("about pears", &[]);
    world.ask("and quinces?", &["-c"]);
    world.ask("thanks", &["-c"]);
    world.ask("/rename Orchard", &["-c"]);
    world.ask("about engines", &[]);
    let mut pty = Pty::start(&world, &["--resume"]);
    pty.shows("❯ about engines");
    pty.press("QUINCE").shows("❯ Orchard");
    insta::assert_snapshot!(conversation_on(&pty.press("\r").rests_on("› thanks")));
    world
        .run(&["-p", "go", "--resume"])
        .fails_with("needs an id");
}

#[test]
fn the_picker_tells_a_rewind_from_its_original() {
    let world = World::new();
    world.ask("first", &[]);
    world.ask("regrettable", &["-c"]);
    world.ask("/rewind 1", &["-c"]);
    let screen = Pty::start(&world, &["--resume"]).shows("Resume which");
    assert!(
        screen.contains("1 message · rewound to before “regrettable”"),
        "{screen}"
    );
    assert!(
        screen.contains("2 messages · last: “regrettable”"),
        "{screen}"
    );
}

#[test]
fn continuing_at_the_terminal_passes_over_a_scripts_conversation() {
    let world = World::new();
    let mut pty = Pty::start(&world, &["by hand"]);
    pty.rests_on("  done");
    pty.press(CTRL_D).exit_code();
    world.ask("by script", &[]);
    Pty::start(&world, &["--continue"]).shows("› by hand");
}

#[test]
fn the_model_picker_gives_prices_and_the_cost_of_switching() {
    let world = World::new();
    let mut pty = Pty::start(&world, &["go"]);
    pty.rests_on("  done");
    assert!(
        pty.enter("/model")
            .shows("❯ sonnet")
            .contains("out · in use")
    );
    let screen = pty.press("opus").shows("❯ opus");
    assert!(screen.contains("$4 in, $20 out · $0.0"), "{screen}");
    pty.press("\r").shows("Switch to claude-opus");
    pty.press("1").rests_on("Using claude-opus");
}

#[test]
fn diff_shows_changed_and_new_files() {
    let world = World::new();
    world.write("old.txt", "one\n");
    let mut pty = Pty::start(&world, &[]);
    pty.enter("!git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm t; echo $((6 * 7))").rests_on("  42");
    world
        .write("old.txt", "two\n")
        .write("new file.txt", "fresh\n");
    let screen = pty.enter("/diff").rests_on("fresh");
    assert!(
        screen.contains("old.txt +1 -1\n     1 - one\n     1 + two\n  new file.txt +1 -0"),
        "{screen}"
    );
}

#[test]
fn the_last_answer_is_copied_and_the_conversation_exported() {
    let world = World::new();
    world.script([say("The **answer**")]);
    let path = install(&world, "pbcopy", "cat > clipboard");
    let mut pty = Pty::start_with(&world, &["go"], 100, &[("PATH", &path)]);
    pty.rests_on("The answer");
    pty.enter("/copy").shows("Copied");
    assert_eq!(world.read("clipboard"), "The **answer**");
    pty.enter("/export out.md").shows("Wrote");
    assert!(world.read("out.md").contains("The **answer**"));
    pty.enter("/export clipboard")
        .shows("cannot create clipboard");
}

#[test]
fn an_added_directory_is_read_unasked_and_is_in_the_status() {
    let world = World::new();
    let file = world.home.join("other/notes");
    world
        .write(&file, "elsewhere")
        .script([read(file.to_str().unwrap())]);
    let mut pty = Pty::start(&world, &[]);
    pty.enter("/add-dir ~/other").enter("go").rests_on("  done");
    assert!(world.last().results()[0].contains("elsewhere"));
    let screen = pty.enter("/status").shows("Sandbox");
    assert!(screen.contains("Also          /"), "{screen}");
}

#[test]
fn context_fits_a_small_screen() {
    let world = World::new();
    world
        .write("CLAUDE.md", "Be brief.")
        .script([bash("echo a"), read("CLAUDE.md")]);
    let mut pty = Pty::start_with(&world, &["go"], 50, &[]);
    pty.rests_on("  done");
    let screen = pty.enter("/context").rests_on("Largest");
    let (_, report) = screen.split_once("› /context").unwrap();
    assert!(report.lines().count() <= 24, "{screen}");
}

#[test]
fn a_subcommands_help_has_only_its_own_flags() {
    let world = World::new();
    let help = |args: &[&str]| world.run(args).ok().stdout;
    assert!(!help(&["stats", "--help"]).contains("--model"));
    assert!(!help(&["sessions", "export", "-h"]).contains("--model"));
    assert!(!help(&["doctor", "--help"]).contains("--resume"));
    assert!(help(&["doctor", "--help"]).contains("--model"));
    assert!(help(&["--help"]).contains("--resume"));
}

#[test]
fn a_mistyped_subcommand_is_not_sent_as_a_prompt() {
    let world = World::new();
    world.run(&["docotr"]).fails_with("did you mean `doctor`");
    world.run(&["resume"]).fails_with("did you mean `--resume`");
    assert!(world.requests().is_empty());
    world.run(&["--", "docotr"]).ok();
    assert!(world.last().has("docotr"));
}

#[test]
fn rewinds_of_one_conversation_are_numbered_wherever_they_are_listed() {
    let world = World::new();
    world.ask("first", &[]);
    for _ in 0..2 {
        world.ask("regrettable", &["-c"]);
        world.ask("/rewind 1", &["-c"]);
    }
    let picker = Pty::start(&world, &["--resume"]).shows("Resume which");
    for list in [picker, world.run(&["conversations"]).ok().stdout] {
        for title in ["Rewind 1: first", "Rewind 2: first", "  first"] {
            assert_eq!(list.matches(title).count(), 1, "{list}");
        }
    }
}
