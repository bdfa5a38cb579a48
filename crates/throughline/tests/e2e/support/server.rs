//! The scripted provider: it checks each request, simulates a cache and a window, and plays a
//! script.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::{Seen, Turn, say};

pub const MEMO: &str = "MEMO: the scripted hand-off.";
const MODEL_PATHS: [&str; 3] = ["/v1/messages", "/v1/responses", "/v1/chat/completions"];
/// How many blocks Anthropic looks back from a marker for a cached prefix.
const LOOK_BACK_BLOCKS: usize = 20;
/// Only this many of the latest requests are in the cache, which keeps long jobs quick.
const CACHED_REQUESTS: usize = 40;

type Handler = Arc<dyn Fn(&Seen) -> Option<Turn> + Send + Sync>;

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Longer prompts are refused as too long.
    pub window: Option<usize>,
    /// Requests before this one have left the cache.
    pub cache_from: usize,
    pub hides_cache_counts: bool,
    /// Answers to requests other than for a reply, by path.
    pub pages: Vec<(&'static str, String)>,
    script: VecDeque<Turn>,
    handler: Option<Handler>,
    requests: Vec<Seen>,
    malformed: Vec<String>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = Arc::clone(&server.state);
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                std::thread::spawn(move || serve(&connection, &state));
            }
        });
        server
    }

    pub fn configure(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
    }

    pub fn queue(&self, turns: impl IntoIterator<Item = Turn>) {
        self.configure(|state| state.script.extend(turns));
    }

    /// Has the first say on every request, and may block. `None` leaves the request to the script.
    pub fn on(&self, handler: impl Fn(&Seen) -> Option<Turn> + Send + Sync + 'static) {
        self.configure(|state| state.handler = Some(Arc::new(handler)));
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn malformed(&self) -> Vec<String> {
        self.state.lock().unwrap().malformed.clone()
    }
}

struct HttpRequest {
    path: String,
    /// The names are in lower case.
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// `None` if the client went away first, as a killed one does.
fn read_request(connection: &TcpStream) -> Option<HttpRequest> {
    let mut reader = BufReader::new(connection);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let mut headers = Vec::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        if let Some((name, value)) = line.split_once(": ") {
            headers.push((name.to_lowercase(), value.to_owned()));
        }
    }
    let length = match headers.iter().find(|(name, _)| name == "content-length") {
        Some((_, value)) => value.parse().unwrap(),
        None => 0,
    };
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    Some(HttpRequest {
        path,
        headers,
        body,
    })
}

fn serve(mut connection: &TcpStream, state: &Mutex<State>) {
    let Some(request) = read_request(connection) else {
        return;
    };
    let response = if MODEL_PATHS.contains(&request.path.as_str()) {
        let body = serde_json::from_slice(&request.body).unwrap();
        answer(Seen::new(&request.path, request.headers, body), state)
    } else {
        page(&request.path, &state.lock().unwrap())
    };
    let _ = connection.write_all(response.as_bytes());
}

fn page(path: &str, state: &State) -> String {
    let turn = match state.pages.iter().find(|(known, _)| *known == path) {
        Some((_, page)) => Turn::http(200, "", page),
        None => Turn::error(404, "not found"),
    };
    turn.raw.unwrap()
}

fn answer(mut request: Seen, shared: &Mutex<State>) -> String {
    let mut state = shared.lock().unwrap();
    let still_cached = state.requests.get(state.cache_from..).unwrap_or_default();
    request.cached = cached_tokens(&request, still_cached);
    state.requests.push(request.clone());
    state.malformed.extend(request.fault());
    let number = state.requests.len();
    let reported = (!state.hides_cache_counts).then_some(request.cached);
    drop(state);
    choose_turn(&request, shared).response(&request, number, reported)
}

fn choose_turn(request: &Seen, shared: &Mutex<State>) -> Turn {
    let window = shared.lock().unwrap().window;
    let tokens = request.tokens();
    if let Some(window) = window
        && tokens > window
    {
        let message = format!("prompt is too long: {tokens} tokens > {window} maximum");
        return Turn::error(400, &message);
    }
    // The handler may block, so it runs without the lock.
    let handler = shared.lock().unwrap().handler.clone();
    if let Some(handler) = handler
        && let Some(turn) = handler(request)
    {
        return turn;
    }
    match request.purpose.as_str() {
        "work" => shared
            .lock()
            .unwrap()
            .script
            .pop_front()
            .unwrap_or(say("done")),
        "summary" => say(MEMO),
        _ => say("an aside"),
    }
}

fn cached_tokens(request: &Seen, earlier: &[Seen]) -> usize {
    let mut blocks = 0;
    for old in earlier.iter().rev().take(CACHED_REQUESTS) {
        blocks = blocks.max(cached_blocks(request, old));
    }
    request.blocks[..blocks]
        .iter()
        .map(|block| block.tokens())
        .sum()
}

/// How many blocks of `request` can be read from what `old` left in the cache. Anthropic's format
/// caches only at markers, and the others cache every prefix.
fn cached_blocks(request: &Seen, old: &Seen) -> usize {
    let cache_key = ["model", "output_config", "reasoning"];
    if cache_key
        .iter()
        .any(|key| old.body[key] != request.body[key])
    {
        return 0;
    }
    let shared = request.shared(old);
    if request.path != "/v1/messages" {
        return shared;
    }
    for last in (0..shared).rev() {
        let mut within_reach = request.blocks[last..].iter().take(LOOK_BACK_BLOCKS);
        if old.blocks[last].marked && within_reach.any(|block| block.marked) {
            return last + 1;
        }
    }
    0
}
