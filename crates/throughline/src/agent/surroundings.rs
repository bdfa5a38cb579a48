//! What the model is told of where and when it works, at the start and whenever that changes.

use throughline_context::{Context, Event, Kind, Note, Origin};

use crate::base::dirs::Dirs;
use crate::base::text::one_line;
use crate::store::facts::{Fact, Facts};

const DIRECTORY_LABEL: &str = "Working directory: ";
/// A branch's name comes from the repository, which may be anyone's.
const MOST_BRANCH_CHARS: usize = 100;

/// The last note before the conversation.
pub fn session_facts(dirs: &Dirs) -> Note {
    let text = format!(
        "{DIRECTORY_LABEL}{}\nGit repository: {}\nPlatform: {}\nDate: {}",
        dirs.cwd.display(),
        git_state(dirs),
        std::env::consts::OS,
        today()
    );
    Note::new(Kind::Facts, Origin::Engine, "session facts", text)
}

/// What to record if the date or the directory is not what the model was last told.
pub fn changes(context: &Context, dirs: &Dirs) -> Vec<Event> {
    let facts = Facts::of(context);
    let mut events = Vec::new();

    let date = today();
    if facts.date() != Some(&date) {
        if facts.date().is_some() {
            let text = format!("The date is now {date}.");
            events.push(Event::Note(Note::reminder("date", text)));
        }
        events.push(Fact::Date(date).into());
    }

    let directory = dirs.cwd.display().to_string();
    if let Some(told) = facts.directory().or_else(|| first_directory(context))
        && told != directory
    {
        let text = format!(
            "The conversation has moved from {told}. Commands run in the new directory and \
             relative paths start from it; do not use paths under the old one.\n\
             {DIRECTORY_LABEL}{directory}\n"
        );
        let note = Note::reminder("working directory", text);
        // The start of the prompt still names the old one, so this has to outlast every cut.
        events.push(Event::Pin(note.clone()));
        events.push(Event::Note(note));
        events.push(Fact::Directory(directory).into());
    }
    events
}

/// The directory that the start of the prompt names.
fn first_directory(context: &Context) -> Option<&str> {
    let facts = context.notes(Kind::Facts).next()?;
    let rest = facts.text.strip_prefix(DIRECTORY_LABEL)?;
    let (directory, _) = rest.rsplit_once("\nGit repository: ")?;
    Some(directory)
}

fn git_state(dirs: &Dirs) -> String {
    let git = dirs.root.join(".git");
    let head = std::fs::read_to_string(git.join("HEAD")).unwrap_or_default();
    match head.trim().strip_prefix("ref: refs/heads/") {
        Some(branch) => format!("yes, on branch {}", one_line(branch, MOST_BRANCH_CHARS)),
        None if git.exists() => "yes".to_owned(),
        None => "no".to_owned(),
    }
}

fn today() -> String {
    chrono::Local::now().format("%Y-%m-%d").to_string()
}
