//! Instructions, rules, memory, skills and settings, and what a cut does to them.

mod instructions;
mod memory;
mod moving;
mod rules;
mod settings;
mod skills;
mod survival;
mod window;

use std::path::Path;

use serde_json::json;

use crate::support::*;

fn link(world: &World, path: &str, target: impl AsRef<Path>) {
    let path = world.repo.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(target, path).unwrap();
}

fn skill(name: &str, args: &str) -> Turn {
    call("Skill", json!({"skill": name, "args": args}))
}

/// The origin that the last request gives to the note that holds `needle`.
#[track_caller]
fn origin(world: &World, needle: &str) -> String {
    let note = world
        .last()
        .texts("user")
        .into_iter()
        .find(|text| text.contains(needle))
        .expect(needle);
    let label = note[..note.find(needle).unwrap()]
        .rsplit("<quoted-context origin=\"")
        .next()
        .unwrap();
    label.split('"').next().unwrap().to_owned()
}

/// Exactly one warning mentions `file`, and it gives `reason`.
#[track_caller]
fn assert_warns(run: &Run, file: &str, reason: &str) {
    let warnings: Vec<_> = run
        .stderr
        .lines()
        .filter(|l| l.starts_with("warning:") && l.contains(file))
        .collect();
    assert!(
        matches!(warnings[..], [only] if only.contains(reason)),
        "{file}, {reason}: {}",
        run.stderr
    );
}

/// How often the last request holds each of `needles`.
fn counts<const N: usize>(world: &World, needles: [&str; N]) -> [usize; N] {
    let request = world.last();
    needles.map(|needle| request.count(needle))
}
