//! Requests that a front end has sent to its program, and that wait for their responses.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use tokio::sync::oneshot;

const GONE: &str = "the program has closed its end of the connection";

pub struct OpenRequests {
    last_id: Cell<u64>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Result<Value>>>>,
    is_closed: Cell<bool>,
    /// Tells the program that the request with this id needs no response any more.
    withdraw: fn(u64),
}

/// Withdraws a request if whoever made it stops waiting.
struct Ticket<'a> {
    id: u64,
    requests: &'a OpenRequests,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let was_waiting = self.requests.waiting.borrow_mut().remove(&self.id);
        if was_waiting.is_some() {
            (self.requests.withdraw)(self.id);
        }
    }
}

impl OpenRequests {
    pub fn new(withdraw: fn(u64)) -> Self {
        Self {
            last_id: Cell::new(0),
            waiting: RefCell::default(),
            is_closed: Cell::new(false),
            withdraw,
        }
    }

    /// Has `write` send a request with a new id, and waits for the response.
    pub async fn exchange(&self, write: impl FnOnce(u64)) -> Result<Value> {
        ensure!(!self.is_closed.get(), GONE);
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let (sender, response) = oneshot::channel();
        self.waiting.borrow_mut().insert(id, sender);
        let _ticket = Ticket { id, requests: self };
        write(id);
        response.await.unwrap_or_else(|_| Err(anyhow!(GONE)))
    }

    /// A response to a request that was withdrawn, or never made, is dropped.
    pub fn resolve(&self, id: u64, response: Result<Value>) {
        if let Some(sender) = self.waiting.borrow_mut().remove(&id) {
            let _ = sender.send(response);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// Fails every request, now and from now on, since no response can come.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.waiting.borrow_mut().clear();
    }
}

/// Answers a session's question with what `asking` comes to. If the question becomes void first,
/// `asking` is dropped.
pub fn answer_with<A: 'static>(
    mut sender: oneshot::Sender<A>,
    asking: impl Future<Output = A> + 'static,
) {
    tokio::task::spawn_local(async move {
        tokio::select! {
            biased;
            () = sender.closed() => {}
            answer = asking => {
                let _ = sender.send(answer);
            }
        }
    });
}
