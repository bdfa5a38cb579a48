//! A server that runs inside the program that drives the agent.

use std::rc::Rc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::JoinSet;

use crate::base::client::Callbacks;

/// JSON-RPC's code for an internal error.
const INTERNAL_ERROR: i32 = -32603;
/// A message that is longer passes in several pieces.
const PIPE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct ProgramServer {
    /// The name that the program knows it by.
    pub name: String,
    pub program: Rc<dyn Callbacks>,
}

impl ProgramServer {
    /// A stream on which the server behaves as one on standard input and output does.
    pub fn connect(&self) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        tokio::task::spawn_local(self.clone().relay(theirs));
        ours
    }

    /// Runs until the other end closes, which drops the messages that are still under way.
    async fn relay(self, stream: DuplexStream) {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut lines = BufReader::new(reader).lines();
        let mut under_way = JoinSet::new();
        loop {
            tokio::select! {
                line = lines.next_line() => {
                    let Ok(Some(line)) = line else { return };
                    let message = serde_json::from_str(&line).unwrap_or_default();
                    under_way.spawn_local(self.clone().exchange(message));
                }
                Some(done) = under_way.join_next() => {
                    if let Ok(Some(response)) = done {
                        let _ = writer.write_all(format!("{response}\n").as_bytes()).await;
                    }
                }
            }
        }
    }

    /// The program answers a notification too, but MCP has no place for that answer.
    async fn exchange(self, message: Value) -> Option<Value> {
        let id = message.get("id").cloned();
        let outcome = self.program.send_to_server(&self.name, message).await;
        let id = id?;
        let problem = match outcome {
            Ok(response) if response["id"] == id => return Some(response),
            Ok(_) => "the program's answer is not a response to the request".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        let error = json!({"code": INTERNAL_ERROR, "message": problem});
        Some(json!({"jsonrpc": "2.0", "id": id, "error": error}))
    }
}
