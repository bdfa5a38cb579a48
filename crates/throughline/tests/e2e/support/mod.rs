//! A scratch home, a scratch repository and a provider on loopback.

pub mod http;
pub mod mcp;
mod seen;
mod server;
mod turn;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use seen::{Seen, assert_extends};
use serde_json::Value;
pub use server::{MEMO, Server};
pub use turn::{Turn, bash, call, calls, edit, read, say, signature, write};

pub const KEY: &str = "sk-scripted-0123456789abcdef";
/// One model for each wire format.
pub const WIRES: [&str; 3] = ["claude-sonnet-4-6", "openai/gpt-5.5", "chat/any"];

/// Dropping it fails the test if any request was malformed.
pub struct World {
    _dir: tempfile::TempDir,
    pub home: PathBuf,
    pub repo: PathBuf,
    /// Stands in for the directory that an administrator manages.
    pub managed: PathBuf,
    pub server: Server,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let run = Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(!run.stderr.contains("panicked at"), "{}", run.stderr);
        run
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn fails_with(self, message: &str) -> Self {
        assert!(
            self.code != 0 && self.stderr.contains(message),
            "expected a failure naming {message:?}: {self:#?}"
        );
        self
    }

    /// Each line of standard output as JSON.
    pub fn events(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl World {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let [home, repo, managed] =
            ["home", "repo", "managed"].map(|name| dir.path().canonicalize().unwrap().join(name));
        for dir in [&home, &repo.join(".git"), &managed] {
            fs::create_dir_all(dir).unwrap();
        }
        Self {
            _dir: dir,
            home,
            repo,
            managed,
            server: Server::start(),
        }
    }

    /// Writes a file; a relative path is in the repository.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.repo.join(path).exists()
    }

    /// Queues replies to the coming `work` requests. When they run out, the model says "done".
    pub fn script(&self, turns: impl IntoIterator<Item = Turn>) -> &Self {
        self.server.queue(turns);
        self
    }

    /// The binary, in the repository, with nothing of this machine's environment but `PATH`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_throughline"));
        command
            .args(args)
            .current_dir(&self.repo)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.env_clear().envs(self.environment());
        command
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let text = |path: &Path| path.to_str().unwrap().to_owned();
        vec![
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", text(&self.home)),
            ("THROUGHLINE_HOME", text(&self.data())),
            ("THROUGHLINE_MANAGED_DIR", text(&self.managed)),
            ("ANTHROPIC_BASE_URL", self.server.url.clone()),
            ("ANTHROPIC_API_KEY", KEY.to_owned()),
            ("OPENAI_BASE_URL", format!("{}/v1", self.server.url)),
            ("OPENAI_API_KEY", KEY.to_owned()),
            ("OLLAMA_HOST", self.server.url.clone()),
        ]
    }

    /// Where the product keeps its own data and user settings.
    pub fn data(&self) -> PathBuf {
        self.home.join("throughline")
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Run {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        // The product may refuse the input before it has read all of it.
        let _ = child.stdin.take().unwrap().write_all(input);
        child.wait_with_output().unwrap().into()
    }

    /// Runs a prompt with the editing tools allowed, and expects it to succeed.
    #[track_caller]
    pub fn ask(&self, prompt: &str, args: &[&str]) -> Run {
        self.run(
            &[
                &["--allowedTools", "Write,Edit,Bash"],
                args,
                &["-p", prompt],
            ]
            .concat(),
        )
        .ok()
    }

    /// Every request that was answered or refused, in order.
    pub fn requests(&self) -> Vec<Seen> {
        self.server.requests()
    }

    pub fn requests_for(&self, purpose: &str) -> Vec<Seen> {
        self.requests()
            .into_iter()
            .filter(|request| request.purpose == purpose)
            .collect()
    }

    /// The last `work` request.
    pub fn last(&self) -> Seen {
        self.requests_for("work")
            .pop()
            .expect("no request was made")
    }

    /// The transcript of the latest conversation.
    pub fn transcript(&self) -> PathBuf {
        self.run(&["sessions", "--json"]).ok().events()[0][0]["transcript"]
            .as_str()
            .unwrap()
            .into()
    }

    /// The latest conversation's records of one type.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let records = self.read(self.transcript());
        records
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|r| r["type"] == kind)
            .collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.server.malformed(), Vec::<String>::new());
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// `lines` distinct lines of about twelve tokens each.
pub fn filler(label: &str, lines: usize) -> String {
    (1..=lines)
        .map(|n| format!("{label} line {n} holds some ordinary words\n"))
        .collect()
}
