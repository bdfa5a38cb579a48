//! The other end of the binary's standard input and output, for both protocols.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, wait_until};

pub const SDK_FLAGS: [&str; 2] = ["--output-format=stream-json", "--input-format=stream-json"];

/// A command that writes its process id to `held`, and runs until it is stopped.
pub fn endless() -> Turn {
    bash("echo $$ > pid; mv pid held; sleep 600")
}

pub fn wait_until_held(world: &World) {
    wait_until("the command runs", || world.exists("held"));
}

pub fn wait_until_command_is_gone(world: &World) {
    let pid = world.read("held");
    wait_until("the command has ended", || {
        let mut probe = Command::new("kill");
        !probe
            .args(["-0", pid.trim()])
            .output()
            .unwrap()
            .status
            .success()
    });
}

pub struct Peer {
    pub child: Child,
    lines: Receiver<String>,
    /// Every message that has been read.
    pub seen: Vec<Value>,
    last_id: u64,
}

impl Peer {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stderr(Stdio::inherit());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                let _ = sender.send(line);
            }
        });
        Self {
            child,
            lines,
            seen: Vec::new(),
            last_id: 0,
        }
    }

    pub fn send(&mut self, line: impl ToString) {
        let input = self.child.stdin.as_mut().unwrap();
        writeln!(input, "{}", line.to_string()).unwrap();
    }

    /// The next message of which `holds` is true. Every line on the way has to be JSON.
    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(Duration::from_secs(60)) else {
                panic!("the message never came, after {:#?}", self.seen);
            };
            let message: Value = serde_json::from_str(&line).unwrap();
            self.seen.push(message.clone());
            if holds(&message) {
                return message;
            }
        }
    }

    /// Closes the binary's input, and returns its exit code.
    pub fn leave(mut self) -> Option<i32> {
        drop(self.child.stdin.take());
        wait_until("it exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// ACP.
impl Peer {
    pub fn editor(world: &World, args: &[&str], capabilities: Value) -> Self {
        let mut command = world.command(&[&["acp"], args].concat());
        // Nothing may depend on where the editor happens to start the agent.
        command.current_dir(&world.managed);
        let mut editor = Self::start(command);
        let hello = json!({"protocolVersion": 1, "clientCapabilities": capabilities});
        editor.call("initialize", hello);
        editor
    }

    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        let id = self.next_id();
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.until(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    #[track_caller]
    pub fn new_session(&mut self, cwd: &Path) -> Value {
        let opened = self.call("session/new", json!({"cwd": cwd, "mcpServers": []}));
        assert!(opened["error"].is_null(), "{opened}");
        opened["result"]["sessionId"].clone()
    }

    pub fn start_prompt(&mut self, session: &Value, text: &str) -> u64 {
        let prompt = json!([{"type": "text", "text": text}]);
        self.request(
            "session/prompt",
            json!({"sessionId": session, "prompt": prompt}),
        )
    }

    #[track_caller]
    pub fn prompt(&mut self, session: &Value, text: &str) -> Value {
        let id = self.start_prompt(session, text);
        self.response(id)
    }

    pub fn cancel(&mut self, session: &Value) {
        let params = json!({"sessionId": session});
        self.send(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}));
    }

    /// Waits for a request of the agent's, responds with `result`, and returns its parameters.
    #[track_caller]
    pub fn serve(&mut self, method: &str, result: Value) -> Value {
        let request = self.until(|message| message["method"] == method);
        self.send(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
        request["params"].clone()
    }

    /// Presses the first button of this kind in the next permission request, and returns its call.
    #[track_caller]
    pub fn press(&mut self, kind: &str) -> Value {
        let request = self.until(|message| message["method"] == "session/request_permission");
        let mut options = request["params"]["options"].as_array().unwrap().iter();
        let option = options.find(|option| option["kind"] == kind).unwrap();
        let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
        self.send(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"outcome": outcome}}));
        request["params"]["toolCall"].clone()
    }

    /// The updates of one kind that have been read.
    pub fn updates(&self, kind: &str) -> Vec<Value> {
        let updates = self.seen.iter().map(|message| &message["params"]["update"]);
        let of_kind = updates.filter(|update| update["sessionUpdate"] == kind);
        of_kind.cloned().collect()
    }

    pub fn text_of(&self, kind: &str) -> String {
        let chunks = self.updates(kind);
        let texts = chunks.iter().map(|chunk| chunk["content"]["text"].as_str());
        texts.flatten().collect()
    }
}

/// The Agent SDK's protocol.
impl Peer {
    pub fn program(world: &World, args: &[&str]) -> Self {
        Self::start(world.command(&[&SDK_FLAGS, args].concat()))
    }

    pub fn tell(&mut self, text: &str) {
        self.send(json!({"type": "user", "message": {"role": "user", "content": text}}));
    }

    #[track_caller]
    pub fn result(&mut self) -> Value {
        self.until(|message| message["type"] == "result")
    }

    #[track_caller]
    pub fn turn(&mut self, text: &str) -> Value {
        self.tell(text);
        self.result()
    }

    #[track_caller]
    pub fn control(&mut self, request: Value) -> Value {
        let id = self.next_id().to_string();
        self.send(json!({"type": "control_request", "request_id": id, "request": request}));
        self.until(|message| message["response"]["request_id"] == id)["response"].clone()
    }

    /// Waits for a control request, answers it with `response`, and returns it.
    #[track_caller]
    pub fn answer(&mut self, subtype: &str, response: Value) -> Value {
        let request = self.until(|message| message["request"]["subtype"] == subtype);
        let id = &request["request_id"];
        let response = json!({"subtype": "success", "request_id": id, "response": response});
        self.send(json!({"type": "control_response", "response": response}));
        request["request"].clone()
    }
}
