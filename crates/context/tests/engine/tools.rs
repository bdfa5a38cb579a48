//! The tools of a simulated job, and the disk that they work on.

use std::collections::HashMap;

use serde_json::json;
use throughline_context::{Call, Context, Effect, FileView, Image, Outcome, Sources};

use crate::provider::IMAGE_SIDE;

/// One tool call and what it returns. Sizes are in lines of about twelve tokens.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    Read {
        file: usize,
        lines: usize,
    },
    Write {
        file: usize,
        lines: usize,
    },
    Run {
        lines: usize,
        fails: bool,
    },
    /// A call whose argument is a long list of short strings.
    List {
        lines: usize,
    },
    Screenshot,
}

pub fn text(label: impl std::fmt::Display, lines: usize) -> String {
    (0..lines)
        .map(|n| format!("{label} line {n} holds some ordinary words\n"))
        .collect()
}

/// A picture whose data is `name`, so that it can be found in a request.
pub fn image(name: &str) -> Image {
    Image::new("image/png", name, IMAGE_SIDE, IMAGE_SIDE)
}

impl Use {
    pub fn call(self, id: String) -> Call {
        match self {
            Self::Read { file, .. } => Call::new(id, "Read", json!({"path": path_of(file)})),
            Self::Write { file, lines } => {
                let input = json!({"path": path_of(file), "text": text("new", lines)});
                Call::new(id, "Write", input)
            }
            Self::List { lines } => {
                let items = text("item", lines);
                Call::new(
                    id,
                    "Run",
                    json!({"items": items.lines().collect::<Vec<_>>()}),
                )
            }
            Self::Run { .. } | Self::Screenshot => {
                let input = json!({"command": format!("check {id}")});
                Call::new(id, "Run", input)
            }
        }
    }
}

fn path_of(file: usize) -> String {
    format!("src/f{file}")
}

/// Each file's lines and text, by its path.
#[derive(Default)]
pub struct Disk(HashMap<String, (FileView, String)>);

impl Sources for Disk {
    fn file(&mut self, file: &FileView) -> Option<(FileView, String)> {
        self.0.get(&file.path).cloned()
    }
}

impl Disk {
    pub fn run(&mut self, call: &Call, used: Use, context: &Context) -> Outcome {
        let done = Outcome::new(&call.id, "Done.");
        match used {
            Use::Read { file, lines } => self.read(call, &path_of(file), lines, context),
            Use::Write { file, lines } => {
                self.save(&path_of(file), &call.id, lines);
                done.with_effect(Effect::wrote(path_of(file), &call.id))
            }
            Use::Run { lines, fails } => {
                let output = text(&call.id, lines);
                let outcome = if fails {
                    Outcome::error(&call.id, output + "error: it broke")
                } else {
                    Outcome::new(&call.id, output + "ok")
                };
                outcome.with_effect(Effect::ran(format!("check {}", call.id)))
            }
            Use::List { .. } => done,
            Use::Screenshot => done.with_image(image(&format!("picture-of-{}", call.id))),
        }
    }

    /// A file that does not exist yet is made, no longer than a read may return.
    fn read(&mut self, call: &Call, path: &str, lines: usize, context: &Context) -> Outcome {
        if !self.0.contains_key(path) {
            let most_lines = context.read_allowance().0 as usize / 16;
            self.save(path, &call.id, lines.min(most_lines));
        }
        let (file, content) = self.0[path].clone();
        if !context.holds(&file) {
            return Outcome::new(&call.id, content).with_effect(Effect::Read(file));
        }
        let items = context.items();
        assert!(
            items
                .iter()
                .any(|item| item.text.contains(content.trim_end())),
            "`unchanged` is said only of what is shown"
        );
        Outcome::new(&call.id, "Unchanged.").with_effect(Effect::Unchanged(file))
    }

    fn save(&mut self, path: &str, version: &str, lines: usize) {
        let file = FileView::new(path, version, 1..=lines as u64, lines as u64);
        self.0.insert(path.to_owned(), (file, text(version, lines)));
    }
}
