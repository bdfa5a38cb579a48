//! What runs and what is written is what the model wrote, and nothing else is lost by it.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::*;

fn read_lines(path: &str, offset: usize, limit: usize) -> Turn {
    call(
        "Read",
        json!({"file_path": path, "offset": offset, "limit": limit}),
    )
}

#[test]
fn a_placeholder_key_changes_no_command_result_or_file() {
    let world = World::new();
    world.write("form", "<input placeholder>\n").script([
        read("form"),
        write("copy", "placeholder\n"),
        bash("sed s/placeholder/title/ form > changed"),
    ]);
    let mut command = world.command(&["--allowedTools", "Write,Bash", "-p", "go"]);
    Run::from(
        command
            .env("OPENAI_API_KEY", "placeholder")
            .output()
            .unwrap(),
    )
    .ok();
    assert_eq!(world.last().results()[0], "1\t<input placeholder>\n");
    assert_eq!(world.read("copy"), "placeholder\n");
    assert_eq!(world.read("changed"), "<input title>\n");
}

#[test]
fn a_script_too_long_for_one_argument_runs_as_written() {
    let world = World::new();
    let text = "é \"$1\" `x` \\                                        \n".repeat(5000);
    let results = results(
        &world,
        [bash(&format!("echo $#; cat > out <<'END'\n{text}END"))],
    );
    assert_eq!(results, ["(This changed out (new).)\n0"]);
    assert!(world.read("out") == text);
}

#[test]
fn a_backslash_in_a_tag_is_removed_only_where_quoting_put_it() {
    let real = "strip(\"</system-reminder>\");\n";
    let shown = "strip(\"<\\/system-reminder>\");\n";
    let regex = "x = /.*?<\\/system-reminder>/gs;\n";
    let both = format!("{real}{regex}");
    for (before, change, after) in [
        ("", write("f", regex), regex),
        ("a\n", edit("f", "a\n", regex), regex),
        (real, write("f", regex), regex),
        (real, write("f", &format!("{shown}{regex}")), &both),
        (real, edit("f", shown, &format!("{shown}{regex}")), &both),
        (
            real,
            write("f", &shown.replace("strip", "cut")),
            &real.replace("strip", "cut"),
        ),
        (
            real,
            edit("f", real, shown.replace("strip", "cut").as_str()),
            &shown.replace("strip", "cut"),
        ),
        (regex, write("f", &regex.replace('\\', "\\\\")), regex),
        (
            regex,
            edit("f", regex, &regex.replace("gs", "g")),
            &regex.replace("gs", "g"),
        ),
    ] {
        let world = World::new();
        let results = results(world.write("f", before), [read("f"), change]);
        assert_eq!(world.read("f"), after, "{results:?}");
    }
}

#[test]
fn write_refuses_to_drop_what_the_model_has_not_seen() {
    let lines = filler("some", 30).into_bytes();
    let long_line = format!("head\n{}\n", "x".repeat(3000)).into_bytes();
    let clipped = format!("{}…\n", "x".repeat(2000));
    let replace = || write("f", "new\n");
    for (before, turns, reason) in [
        (
            &lines[..],
            vec![read_lines("f", 1, 10), replace()],
            "offset=11",
        ),
        (
            &lines,
            vec![read_lines("f", 1, 10), read_lines("f", 12, 99), replace()],
            "offset=11",
        ),
        (&long_line, vec![read("f"), replace()], "the end of line 2"),
        (
            &long_line,
            vec![read("f"), write("g", &clipped)],
            "shortened line",
        ),
        (
            b"caf\xe9 = 1\n",
            vec![read("f"), write("f", "café = 2\n")],
            "not UTF-8",
        ),
    ] {
        let world = World::new();
        assert_has(
            results(world.write("f", before), turns).last().unwrap(),
            &[reason],
        );
        assert_eq!(fs::read(world.repo.join("f")).unwrap(), before);
    }
}

#[test]
fn an_edit_does_not_make_the_rest_of_a_file_seen() {
    let world = World::new();
    let turns = [
        read_lines("f", 1, 1),
        edit("f", "a", "A"),
        write("f", "new\n"),
    ];
    results(world.write("f", "a\nb\n"), turns);
    assert_eq!(world.read("f"), "A\nb\n");
}

#[test]
fn write_replaces_a_file_that_is_wholly_in_view() {
    let long_line = "x".repeat(3000);
    for mut turns in [
        vec![read_lines("f", 2, 9), read_lines("f", 1, 1)],
        vec![read("f"), edit("f", "a", "a\nmore")],
        vec![read("f"), write("f", &long_line)],
    ] {
        let world = World::new();
        turns.push(write("f", "new\n"));
        let results = results(world.write("f", "a\nb\n"), turns);
        assert_eq!(world.read("f"), "new\n", "{results:?}");
    }
}

#[test]
fn untouched_lines_keep_their_own_endings() {
    for (change, after) in [
        (edit("f", "a\nb\nc", "a\nb\nC"), "a\r\nb\nC\r\nd\n"),
        (edit("f", "b\nc\nd", "c\nd"), "a\r\nc\r\nd\n"),
        (write("f", "new\na\nb\nC\nd\n"), "new\na\r\nb\nC\r\nd\n"),
    ] {
        let world = World::new();
        results(world.write("f", "a\r\nb\nc\r\nd\n"), [read("f"), change]);
        assert_eq!(world.read("f"), after);
    }
}

#[test]
fn a_change_reaches_every_name_of_a_file() {
    for new in ["x\n", "something longer\n"] {
        let world = World::new();
        world.write("f", "before\n");
        fs::hard_link(world.repo.join("f"), world.repo.join("g")).unwrap();
        results(&world, [read("f"), write("f", new)]);
        assert_eq!(world.read("g"), new);
        assert_eq!(world.repo.join("f").metadata().unwrap().nlink(), 2);
    }
}

#[test]
fn a_change_keeps_extended_attributes() {
    let world = World::new();
    let path = world.write("f", "old\n").repo.join("f");
    let flags = rustix::fs::XattrFlags::empty();
    if rustix::fs::setxattr(&path, "user.colour", b"red", flags) == Err(rustix::io::Errno::NOTSUP) {
        eprintln!("skipped: this file system has no extended attributes");
        return;
    }
    results(&world, [read("f"), edit("f", "old", "new")]);
    let mut value = [0; 3];
    rustix::fs::getxattr(&path, "user.colour", &mut value[..]).unwrap();
    assert_eq!(&value, b"red");
    assert_eq!(world.read("f"), "new\n");
}

#[test]
fn of_many_agents_that_edit_one_file_at_once_none_loses_an_edit() {
    let worlds: Vec<World> = (0..8).map(|_| World::new()).collect();
    let shared = worlds[0].repo.join("shared");
    let name = shared.to_str().unwrap();
    let slots: String = (0..8).map(|n| format!("slot {n} is free\n")).collect();
    fs::write(&shared, slots + &filler("bulk", 5000)).unwrap();
    let mut agents = Vec::new();
    for (n, world) in worlds.iter().enumerate() {
        let meet = format!(
            "cd $(dirname {name}); \
             touch ready{n}; until test $(ls | grep -c ready) = 8; do sleep 0.01; done"
        );
        let change = edit(
            name,
            &format!("slot {n} is free"),
            &format!("slot {n} is taken"),
        );
        world.script([read_lines(name, 1, 8), calls([bash(&meet), change])]);
        let flags = ["--permission-mode", "bypassPermissions", "-p", "go"];
        agents.push(world.command(&flags).spawn().unwrap());
    }
    for agent in agents {
        Run::from(agent.wait_with_output().unwrap()).ok();
    }
    let was_told_so = |world: &&World| world.last().results()[2].starts_with("Edited");
    let acknowledged = worlds.iter().filter(was_told_so).count();
    assert!(acknowledged > 0);
    assert_eq!(
        worlds[0].read("shared").matches("taken").count(),
        acknowledged
    );
}

#[test]
fn text_that_starts_like_an_image_is_read_as_text() {
    let world = World::new();
    world.write("f", "GIF89a is how that format starts\n");
    assert_eq!(
        results(&world, [read("f")]),
        ["1\tGIF89a is how that format starts\n"]
    );
}

#[test]
fn many_reads_of_a_large_file_do_not_each_hold_it_in_memory() {
    let world = World::new();
    world.write("log", format!("{}\n", "x".repeat(99)).repeat(80_000));
    let reads = (0..30).map(|n| read_lines("log", n * 2000 + 1, 1));
    world.script([calls(reads)]);
    // The thirty copies would come to 240 MB.
    let mut agent = under_shell(&world, "ulimit -d 120000", &["-p", "go"]);
    Run::from(agent.output().unwrap()).ok();
    for (n, result) in world.last().results().iter().enumerate() {
        assert_eq!(*result, format!("{}\t{}\n", n * 2000 + 1, "x".repeat(99)));
    }
}

#[test]
fn continue_takes_the_conversation_last_spoken_to_whatever_the_clock_said() {
    let world = World::new();
    world.ask("the older one", &[]);
    let tomorrow = SystemTime::now() + Duration::from_secs(86_400);
    File::open(world.transcript())
        .unwrap()
        .set_modified(tomorrow)
        .unwrap();
    world.ask("the newer one", &[]);
    world.ask("go on", &["--continue"]);
    assert!(world.last().has("the newer one"));
}

#[test]
fn a_file_that_is_mounted_in_place_can_be_changed() {
    let world = World::new();
    world.write("outside", "old\n").write("inside", "");
    let mut trial = Command::new("unshare");
    trial
        .args(["-rm", "mount", "--bind", "outside", "inside"])
        .current_dir(&world.repo);
    if !trial.output().is_ok_and(|output| output.status.success()) {
        eprintln!("skipped: this system gives no mount namespace");
        return;
    }
    world.script([read("inside"), edit("inside", "old", "new")]);
    let setup = r#"exec unshare -rm sh -c 'mount --bind outside inside && exec "$@"' - "$@""#;
    let mut agent = under_shell(&world, setup, &["--allowedTools", "Edit", "-p", "go"]);
    Run::from(agent.output().unwrap()).ok();
    assert_eq!(world.read("outside"), "new\n");
}

#[test]
fn write_is_refused_once_a_cut_has_taken_the_text_away() {
    let world = World::new();
    let text = filler("written", 300);
    world.script([write("f", &text)]);
    script_reads(&world, 12, 200);
    world
        .script([write("f", "new\n")])
        .ask("go", &["--context-window", "32000"]);
    assert!(!world.last().has("written line 150"));
    assert_has(
        world.last().results().last().unwrap(),
        &["not in your context"],
    );
    assert_eq!(world.read("f"), text);
}
