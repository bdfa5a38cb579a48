//! Read, Write and Edit.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

#[test]
fn read_numbers_lines_and_says_why_when_it_cannot() {
    let world = World::new();
    world
        .write("a.txt", "\u{feff}one\r\ntwo\r\n")
        .write("empty", "")
        .write("a.bin", b"\0\x01")
        .write("dir/x", "");
    let past_the_end = call("Read", json!({"file_path": "a.txt", "offset": 9}));
    let turns = [
        read("a.txt"),
        read("empty"),
        read("a.bin"),
        read("dir"),
        read("nope"),
        past_the_end,
    ];
    let results = results(
        &world,
        [bash("mkfifo pipe"), read("pipe")].into_iter().chain(turns),
    );
    let expected = [
        "not a regular file",
        "1\tone\n2\ttwo\n",
        "is empty",
        "is binary",
        "is a directory",
        "does not exist",
        "only 2 lines",
    ];
    results[1..]
        .iter()
        .zip(expected)
        .for_each(|(result, part)| assert_has(result, &[part]));
}

#[test]
fn an_image_is_sent_as_one_on_every_wire_format() {
    for model in WIRES {
        let world = World::new();
        world
            .write("shot", png(30, 20))
            .script([calls([read("shot"), read("missing")])])
            .ask("look", &["--model", model]);
        assert!(images(&world.last()) == 1 && world.last().has("30x20 pixels"));
        assert_has(&world.last().body.to_string(), &["iVBORw0KGgo"]);
    }
}

#[test]
fn edits_and_writes_keep_line_endings_and_the_byte_order_mark() {
    for (before, change, after) in [
        (
            "\u{feff}a\r\nb\r\nc\r\n",
            edit("f", "a\nb", "a\nx\ny"),
            "\u{feff}a\r\nx\r\ny\r\nc\r\n",
        ),
        ("a\r\nb\nc\r\n", edit("f", "b", "b\nb"), "a\r\nb\nb\nc\r\n"),
        ("a\r\nb", edit("f", "b", "b\nc"), "a\r\nb\r\nc"),
        ("a\r\nb\r\n", edit("f", "\nb\n", "\n"), "a\r\n"),
        ("\u{feff}a\r\n", write("f", "x\ny\n"), "\u{feff}x\r\ny\r\n"),
    ] {
        let world = World::new();
        results(world.write("f", before), [read("f"), change]);
        assert_eq!(world.read("f"), after);
    }
}

#[test]
fn an_edit_keeps_the_mode_goes_through_a_link_and_leaves_no_other_file() {
    let world = World::new();
    let script = world.write("bin/run", "old\n").repo.join("bin/run");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("bin/run", world.repo.join("link")).unwrap();
    results(
        &world,
        [
            read("bin/run"),
            edit("link", "old", "newer"),
            edit("bin/run", "newer", "newest"),
        ],
    );
    assert_eq!(
        (
            world.read("link").as_str(),
            script.metadata().unwrap().permissions().mode() & 0o777
        ),
        ("newest\n", 0o750)
    );
    assert!(
        world.repo.join("link").is_symlink()
            && fs::read_dir(world.repo.join("bin")).unwrap().count() == 1
    );
}

#[test]
fn a_change_that_could_lose_something_is_refused() {
    for (turns, reason) in [
        (vec![write("f", "new")], "Read f before"),
        (
            vec![
                read("f"),
                calls([
                    bash("touch -r f old; echo 'a b b' > f; touch -r old f"),
                    write("f", "c"),
                ]),
            ],
            "has changed since",
        ),
        (vec![read("f"), edit("f", "a", "c")], "occurs 2 times"),
        (vec![read("f"), edit("f", "z", "c")], "is not in f"),
        (
            vec![read("f"), edit("f", "b", "[elided: 90 bytes; Recall id=7]")],
            "placeholder",
        ),
        (
            vec![read("f"), bash("chmod a-w f"), edit("f", "b", "c")],
            "read-only",
        ),
        (vec![read("latin"), edit("latin", "caf", "c")], "not UTF-8"),
        (
            vec![read("latin"), write("latin", "caf\u{fffd}!")],
            "not UTF-8",
        ),
    ] {
        let world = World::new();
        world.write("f", "a b a\n").write("latin", b"caf\xe9");
        assert_has(results(&world, turns).last().unwrap(), &[reason]);
        assert!(
            world.read("f").starts_with("a b ")
                && fs::read(world.repo.join("latin")).unwrap() == b"caf\xe9"
        );
    }
}

#[test]
fn replace_all_changes_every_place_even_in_one_long_line() {
    let world = World::new();
    let everywhere = call(
        "Edit",
        json!({"file_path": "f", "old_string": "old", "new_string": "new", "replace_all": true}),
    );
    let results = results(
        world.write("f", "old;".repeat(100_000)),
        [read("f"), everywhere, write("new/dir/g", "g")],
    );
    assert_eq!(results[1], "Edited f at line 1 and in 99999 more places");
    assert!(world.read("f") == "new;".repeat(100_000) && world.read("new/dir/g") == "g");
}
