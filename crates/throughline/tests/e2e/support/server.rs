//! The scripted provider: it checks each request, simulates a cache and a window, and plays a script.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::{Seen, Turn, say};

pub const MEMO: &str = "MEMO: the scripted hand-off.";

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

fn serve(mut connection: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(connection);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head.first()?.split(' ').nth(1)?;
    let headers: Vec<_> = head
        .iter()
        .filter_map(|l| l.split_once(": "))
        .map(|(k, v)| (k.to_lowercase(), v.to_owned()))
        .collect();
    let mut body = vec![
        0;
        headers
            .iter()
            .find(|(key, _)| key == "content-length")
            .map_or(0, |(_, n)| n.parse().unwrap())
    ];
    reader.read_exact(&mut body).ok()?;
    let response = if ["/v1/messages", "/v1/responses", "/v1/chat/completions"].contains(&path) {
        answer(
            Seen::new(path, headers, serde_json::from_slice(&body).unwrap()),
            state,
        )
    } else {
        let page = state
            .lock()
            .unwrap()
            .pages
            .iter()
            .find(|(known, _)| *known == path)
            .map(|(_, page)| page.clone());
        page.map_or(Turn::error(404, "not found"), |page| {
            Turn::http(200, "", &page)
        })
        .raw?
    };
    connection.write_all(response.as_bytes()).ok()
}

fn answer(mut request: Seen, shared: &Mutex<State>) -> String {
    let mut state = shared.lock().unwrap();
    request.cached = cached(
        &request,
        &state.requests[state.cache_from.min(state.requests.len())..],
    );
    state.requests.push(request.clone());
    state.malformed.extend(request.fault());
    let (number, handler, reported) = (
        state.requests.len(),
        state.handler.clone(),
        Some(request.cached).filter(|_| !state.hides_cache_counts),
    );
    let too_long = state.window.filter(|&window| request.tokens() > window);
    drop(state);
    let turn = too_long
        .map(|window| {
            Turn::error(
                400,
                &format!(
                    "prompt is too long: {} tokens > {window} maximum",
                    request.tokens()
                ),
            )
        })
        .or_else(|| handler.and_then(|handler| handler(&request)))
        .unwrap_or_else(|| match request.purpose.as_str() {
            "work" => shared
                .lock()
                .unwrap()
                .script
                .pop_front()
                .unwrap_or(say("done")),
            "summary" => say(MEMO),
            _ => say("an aside"),
        });
    turn.response(&request, number, reported)
}

/// Anthropic's format caches only at markers, each of which looks back 20 blocks; the others cache every prefix.
fn cached(request: &Seen, earlier: &[Seen]) -> usize {
    let same_key = |old: &&Seen| {
        ["model", "output_config", "reasoning"]
            .iter()
            .all(|key| old.body[key] == request.body[key])
    };
    let hits = earlier
        .iter()
        .rev()
        .take(40)
        .filter(same_key)
        .filter_map(|old| {
            let reached = |end: usize| {
                old.blocks[end - 1].marked
                    && request.blocks[end - 1..].iter().take(20).any(|b| b.marked)
            };
            (1..=request.shared(old)).rfind(|&end| request.path != "/v1/messages" || reached(end))
        });
    request.blocks[..hits.max().unwrap_or(0)]
        .iter()
        .map(|block| block.tokens())
        .sum()
}
