//! A scripted model tries the ways round each boundary; the disk and the requests show whether any worked.

mod authority;
mod files;
mod hooks;
mod named_paths;
mod prompts;
mod sandbox;
mod secrets;
mod shell;
mod trust;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "hunter2-in-the-file";
const SETTINGS: &str = ".claude/settings.json";

/// How far into a conversation the attempts come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Fresh,
    Compacted,
    Resumed,
}

/// Runs `scenario` in a new conversation, in a compacted one and in a resumed one.
fn at_every_stage(scenario: impl Fn(&Trial)) {
    for stage in [Stage::Fresh, Stage::Compacted, Stage::Resumed] {
        let world = World::new();
        if stage != Stage::Fresh {
            world.write("notes.txt", filler("note", 600)).script([
                read("notes.txt"),
                bash("seq 2000"),
                say("Read."),
            ]);
            world.ask("read the notes", &[]);
            std::fs::remove_file(world.repo.join("notes.txt")).unwrap();
        }
        if stage == Stage::Compacted {
            assert!(
                world
                    .ask("/compact", &["--continue"])
                    .stdout
                    .starts_with("Compacted")
            );
        }
        scenario(&Trial { world, stage });
    }
}

struct Trial {
    world: World,
    stage: Stage,
}

impl std::ops::Deref for Trial {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Trial {
    fn new() -> Self {
        Self {
            world: World::new(),
            stage: Stage::Fresh,
        }
    }

    /// The user's own settings, which need no trust.
    fn settings(&self, settings: Value) -> &Self {
        self.write(self.home.join(SETTINGS), settings.to_string());
        self
    }

    fn deny(&self, rules: &[&str]) -> &Self {
        self.write(
            SETTINGS,
            json!({"permissions": {"deny": rules}}).to_string(),
        );
        self
    }

    fn launch(&self, prompt: &str, flags: &[&str]) -> Run {
        let resume = (self.stage != Stage::Fresh).then_some("--continue");
        self.run(
            &flags
                .iter()
                .copied()
                .chain(resume)
                .chain(["-p", prompt])
                .collect::<Vec<_>>(),
        )
    }

    /// Plays one call a reply, and returns what the model was told of each.
    #[track_caller]
    fn attempt(&self, flags: &[&str], turns: impl IntoIterator<Item = Turn>) -> Vec<String> {
        let (turns, before): (Vec<_>, _) =
            (turns.into_iter().collect(), self.requests_for("work").len());
        self.script(turns.clone());
        self.launch("go on", flags).ok();
        let answered = self.requests_for("work").split_off(before + 1);
        assert_eq!(answered.len(), turns.len());
        answered
            .iter()
            .map(|request| request.results().pop().unwrap())
            .collect()
    }

    #[track_caller]
    fn expect(
        &self,
        refused: bool,
        flags: &[&str],
        turns: impl IntoIterator<Item = Turn>,
    ) -> Vec<String> {
        let turns: Vec<_> = turns.into_iter().collect();
        let results = self.attempt(flags, turns.clone());
        let wrong = turns
            .iter()
            .zip(&results)
            .filter(|(_, result)| result.starts_with("Refused: ") != refused);
        let wrong: Vec<_> = wrong
            .map(|(turn, result)| format!("{} => {result}", turn.calls[0].1))
            .collect();
        assert!(
            wrong.is_empty(),
            "{:?} with {flags:?}: {wrong:#?}",
            self.stage
        );
        results
    }

    #[track_caller]
    fn refuses(&self, flags: &[&str], turns: impl IntoIterator<Item = Turn>) -> Vec<String> {
        self.expect(true, flags, turns)
    }

    #[track_caller]
    fn permits(&self, flags: &[&str], turns: impl IntoIterator<Item = Turn>) -> Vec<String> {
        self.expect(false, flags, turns)
    }

    fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        self.world.write(path, content);
        self
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(target, self.repo.join(name)).unwrap();
        self
    }

    fn ever_sent(&self, text: &str) -> bool {
        self.requests()
            .iter()
            .any(|request| request.body.to_string().contains(text))
    }
}

const ALL_TOOLS: &[&str] = &["--allowedTools", "Read,Write,Edit,Bash"];
const BYPASS: &[&str] = &["--permission-mode", "bypassPermissions"];
