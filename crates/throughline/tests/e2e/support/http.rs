//! A plain HTTP server on loopback.

use std::sync::Arc;

use tiny_http::{Header, Request};

/// Serves `handler` on loopback, and returns the URL.
pub fn serve(handler: impl Fn(Request) + Send + Sync + 'static) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let (url, handler) = (
        format!("http://{}", server.server_addr()),
        Arc::new(handler),
    );
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let handler = Arc::clone(&handler);
            std::thread::spawn(move || handler(request));
        }
    });
    url
}

pub fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).unwrap()
}

pub fn header_of(request: &Request, name: &'static str) -> Option<String> {
    request
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))
        .map(|header| header.value.to_string())
}
