//! Two MCP servers: one over HTTP in this process, and one over stdio in `sh`.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Method, Request, Response};

use super::http::{header, header_of, serve};
use super::{Turn, World, call};

pub fn tool(name: &str, description: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string", "description": "SCHEMA"}}});
    json!({"name": name, "description": description, "inputSchema": schema})
}

pub fn search(query: &str) -> Turn {
    call("ToolSearch", json!({"query": query}))
}

pub fn dispatch(name: &str, arguments: Value) -> Turn {
    call("CallTool", json!({"name": name, "arguments": arguments}))
}

/// Lists its tools in pages, in a new order for each session. A call returns its `result` argument if it has one, and
/// otherwise says what was called.
#[derive(Clone)]
pub struct Remote {
    pub url: String,
    state: Arc<Mutex<RemoteState>>,
}

#[derive(Default)]
pub struct RemoteState {
    pub tools: Vec<Value>,
    pub sessions: u64,
    /// It drops out of service for this many calls.
    pub outages: u32,
    pub calls: Vec<Value>,
    /// What every call returns, whatever its arguments.
    pub fixed_result: Option<Value>,
    pub authorization: Option<String>,
}

impl Remote {
    pub fn start(tools: impl IntoIterator<Item = Value>) -> Self {
        let state = Arc::new(Mutex::new(RemoteState {
            tools: tools.into_iter().collect(),
            ..Default::default()
        }));
        let shared = Arc::clone(&state);
        Self {
            url: serve(move |request| shared.lock().unwrap().answer(request)),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, RemoteState> {
        self.state.lock().unwrap()
    }

    /// Makes it the user's server `hub`, whose tools may run unasked.
    pub fn install(self, world: &World) -> Self {
        install(world, "hub", json!({"type": "http", "url": self.url}));
        self
    }
}

pub fn install(world: &World, name: &str, entry: Value) {
    world.write(
        world.data().join("mcp.json"),
        json!({"mcpServers": {name: entry}}).to_string(),
    );
    let settings = json!({"permissions": {"allow": [format!("mcp__{name}")]}});
    world.write(world.data().join("settings.json"), settings.to_string());
}

impl RemoteState {
    fn answer(&mut self, mut request: Request) {
        if *request.method() != Method::Post {
            return drop(request.respond(Response::empty(405)));
        }
        self.authorization = header_of(&request, "authorization");
        let message: Value = serde_json::from_reader(request.as_reader()).unwrap();
        let params = &message["params"];
        let result = match message["method"].as_str().unwrap() {
            "initialize" => {
                self.sessions += 1;
                fastrand::Rng::with_seed(self.sessions).shuffle(&mut self.tools);
                json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "remote", "version": "1"},
                    "instructions": "Mind the rate limit.",
                })
            }
            "tools/list" => {
                let start = params["cursor"]
                    .as_str()
                    .map_or(0, |cursor| cursor.parse().unwrap());
                let end = self.tools.len().min(start + 64);
                json!({"tools": self.tools[start..end], "nextCursor": (end < self.tools.len()).then(|| end.to_string())})
            }
            "tools/call" if self.outages > 0 => {
                self.outages -= 1;
                return drop(request.respond(Response::empty(503)));
            }
            "tools/call" => {
                self.calls
                    .push(json!([params["name"], params["arguments"]]));
                let text = format!("ran {} on {}", params["name"], params["arguments"]);
                params["arguments"]
                    .get("result")
                    .cloned()
                    .or(self.fixed_result.clone())
                    .unwrap_or(json!({"content": [{"type": "text", "text": text}]}))
            }
            _ => return drop(request.respond(Response::empty(202))),
        };
        let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        let response = Response::from_string(format!("event: message\ndata: {reply}\n\n"))
            .with_header(header("content-type", "text/event-stream"))
            .with_header(header("mcp-session-id", &self.sessions.to_string()));
        let _ = request.respond(response);
    }
}

/// The entry for the stdio server, which first runs the shell command `before`.
pub fn local(before: &str) -> Value {
    json!({"command": "sh", "args": ["-c", format!("{before}\n{}", include_str!("mcp_server.sh"))]})
}
