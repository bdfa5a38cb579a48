//! Several sessions in one process, driven through the protocol as a front end would.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use serde_json::{Map, Value, json};
use throughline_context::{Call, Message, Part, Reply, Stop};
use tokio::sync::mpsc;
use tokio::task::LocalSet;

use super::Handle;
use super::protocol::*;
use crate::base::dirs::Dirs;
use crate::host::Host;
use crate::transport::Script;

/// A front end that keeps its session's updates until the test asks for them.
struct Client {
    handle: Handle,
    updates: mpsc::UnboundedReceiver<Update>,
}

impl Client {
    fn start(place: Place, can_ask: bool) -> Self {
        let (sender, updates) = mpsc::unbounded_channel();
        let opening = Opening {
            place,
            start: Start::New,
            can_ask,
        };
        let handle = super::start(opening, move |update| {
            let _ = sender.send(update);
        });
        Self { handle, updates }
    }

    fn submit(&self, text: &str) {
        self.handle
            .send(Command::Submit(UserInput::Prompt(Message::new(text))));
    }

    /// Waits for the turn to be answered, and returns how many calls the session has had refused.
    async fn finish_turn(&mut self) -> usize {
        loop {
            match self.next().await {
                Update::Finished {
                    end: TurnEnd::Answered(_),
                    spend,
                } => return spend.denials.len(),
                Update::Finished {
                    end: TurnEnd::Failed(error),
                    ..
                } => panic!("{error}"),
                Update::Finished { .. } => panic!("the turn was not answered"),
                Update::Notice(_, Notice::Question(_)) => panic!("the session asked a question"),
                _ => {}
            }
        }
    }

    async fn question(&mut self) -> Question {
        loop {
            match self.next().await {
                Update::Notice(_, Notice::Question(question)) => return question,
                Update::Finished { .. } => panic!("the turn ended without a question"),
                _ => {}
            }
        }
    }

    async fn next(&mut self) -> Update {
        match self.updates.recv().await {
            Some(Update::Closed { error, .. }) => panic!("the session closed: {error:?}"),
            Some(update) => update,
            None => panic!("the session has gone"),
        }
    }
}

/// A model that makes each call, in order, in the conversation that holds the word beside it.
fn model(calls: Vec<(&'static str, Call)>) -> Script {
    let calls = RefCell::new(VecDeque::from(calls));
    Rc::new(move |request, _| {
        let conversation = request.anthropic()["messages"].to_string();
        let mut calls = calls.borrow_mut();
        let next = calls
            .iter()
            .position(|(word, _)| conversation.contains(word));
        let part = match next.and_then(|index| calls.remove(index)) {
            Some((_, call)) => Part::Call(call),
            None => Part::Text("done".to_owned()),
        };
        Ok(Reply::new(request.sent(), vec![part], Stop::Done, None))
    })
}

fn write(path: &str) -> Call {
    Call::new(
        "write",
        "Write",
        json!({"file_path": path, "content": "text"}),
    )
}

/// A call that keeps its turn open until the front end answers.
fn ask() -> Call {
    let question = json!({"question": "Go on?", "options": [{"label": "Yes"}]});
    Call::new("ask", "AskUserQuestion", json!({"questions": [question]}))
}

fn dirs_in(scratch: &Path, project: &str) -> Dirs {
    let scratch = scratch.canonicalize().unwrap();
    let project = scratch.join(project);
    fs::create_dir_all(&project).unwrap();
    let home = scratch.join("home");
    Dirs {
        cwd: project.clone(),
        root: project.clone(),
        project,
        data: home.join("data"),
        config: home.join("config"),
        claude: home.join(".claude"),
        managed: home.join("managed"),
        home,
    }
}

fn options(mode: &str, script: Script) -> Options {
    // A blank variable counts as unset, so nothing in this machine's environment has any effect.
    let mut blanked = Map::new();
    for (name, _) in std::env::vars_os() {
        blanked.insert(name.to_string_lossy().into_owned(), Value::from(""));
    }
    Options {
        model: Some("sonnet".to_owned()),
        permission_mode: Some(mode.to_owned()),
        extra_settings: Some(json!({"env": blanked}).to_string()),
        script: Some(script),
        ..Options::default()
    }
}

fn run(test: impl AsyncFnOnce() + Send + 'static) {
    // Sessions run on a program's main thread. Unoptimised, they need more than a test's stack.
    const MAIN_THREAD_STACK_BYTES: usize = 8 << 20;
    let thread = std::thread::Builder::new().stack_size(MAIN_THREAD_STACK_BYTES);
    let running = thread.spawn(move || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().unwrap();
        LocalSet::new().block_on(&runtime, test());
    });
    running.unwrap().join().unwrap();
}

#[test]
fn sessions_in_different_directories_and_modes_run_at_once() {
    run(async || {
        let scratch = tempfile::tempdir().unwrap();
        let start = |project, mode, calls, can_ask| {
            let dirs = dirs_in(scratch.path(), project);
            let options = options(mode, model(calls));
            Client::start(Place::Directory(Box::new(dirs), Box::new(options)), can_ask)
        };
        let calls = vec![("ALPHA", ask()), ("ALPHA", write("made.txt"))];
        let mut editing = start("one", "acceptEdits", calls, true);
        let mut planning = start("two", "plan", vec![("BETA", write("made.txt"))], false);

        editing.submit("ALPHA");
        let question = editing.question().await;
        planning.submit("BETA");
        assert_eq!(planning.finish_turn().await, 1);
        drop(question);
        assert_eq!(editing.finish_turn().await, 0);

        assert!(scratch.path().join("one/made.txt").exists());
        assert!(!scratch.path().join("two/made.txt").exists());
    });
}

#[test]
fn sessions_on_one_host_do_not_share_plan_mode() {
    run(async || {
        let scratch = tempfile::tempdir().unwrap();
        let dirs = dirs_in(scratch.path(), "project");
        let script = model(vec![
            ("ALPHA", write("alpha.txt")),
            ("BETA", write("beta.txt")),
        ]);
        let host = Host::load(dirs, options("acceptEdits", script), false)
            .await
            .unwrap();
        let mut planning = Client::start(Place::Host(Rc::clone(&host)), false);
        let mut editing = Client::start(Place::Host(Rc::clone(&host)), false);

        planning.handle.send(Command::SetMode(Mode::Plan));
        planning.submit("ALPHA");
        assert_eq!(planning.finish_turn().await, 1);
        editing.submit("BETA");
        assert_eq!(editing.finish_turn().await, 0);

        assert!(!host.dirs.cwd.join("alpha.txt").exists());
        assert!(host.dirs.cwd.join("beta.txt").exists());
    });
}

#[test]
fn a_grant_is_neither_lent_to_another_session_nor_revoked_by_it() {
    run(async || {
        let scratch = tempfile::tempdir().unwrap();
        let dirs = dirs_in(scratch.path(), "project");
        let skill = dirs.claude.join("skills/writer");
        fs::create_dir_all(&skill).unwrap();
        let text = "---\ndescription: Writes\nallowed-tools: Write\n---\nWrite the file.";
        fs::write(skill.join("SKILL.md"), text).unwrap();
        let script = model(vec![
            ("ALPHA", ask()),
            ("ALPHA", write("alpha.txt")),
            ("BETA", write("beta.txt")),
        ]);
        let host = Host::load(dirs, options("default", script), false)
            .await
            .unwrap();
        let mut granted = Client::start(Place::Host(Rc::clone(&host)), true);
        let mut other = Client::start(Place::Host(Rc::clone(&host)), false);

        granted.submit("/writer ALPHA");
        let question = granted.question().await;
        other.submit("BETA");
        assert_eq!(other.finish_turn().await, 1);
        drop(question);
        assert_eq!(granted.finish_turn().await, 0);

        assert!(host.dirs.cwd.join("alpha.txt").exists());
        assert!(!host.dirs.cwd.join("beta.txt").exists());
    });
}
