//! OAuth, against a server that is its own authority. The test plays the browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use reqwest::Url;
use tiny_http::{Request, Response};

use super::servers::answer_statelessly;
use super::*;
use crate::support::http::{header, header_of, serve};

/// Accepts only the token of this `generation`, and gives that for a code or a refresh token.
fn answer(mut request: Request, generation: u32) {
    let origin = format!("http://{}", header_of(&request, "host").unwrap());
    let token = format!("token-{generation}");
    let body = match request.url() {
        "/mcp" if header_of(&request, "authorization") == Some(format!("Bearer {token}")) => {
            return answer_statelessly(request);
        }
        "/mcp" => {
            let challenge = format!(
                "Bearer resource_metadata=\"{origin}/.well-known/oauth-protected-resource/mcp\""
            );
            return drop(request.respond(
                Response::empty(401).with_header(header("www-authenticate", &challenge)),
            ));
        }
        "/.well-known/oauth-protected-resource/mcp" => {
            json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})
        }
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }),
        "/register" => json!({"client_id": "client", "redirect_uris": []}),
        "/token" => {
            let mut form = String::new();
            request.as_reader().read_to_string(&mut form).unwrap();
            if !form.contains("code=granted") && !form.contains("refresh_token=again") {
                return drop(request.respond(Response::empty(400)));
            }
            json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600, "refresh_token": "again"})
        }
        _ => return drop(request.respond(Response::empty(404))),
    };
    let response = Response::from_string(body.to_string());
    let _ = request.respond(response.with_header(header("content-type", "application/json")));
}

/// Goes to `callback` as a browser that is sent back there, and returns the response.
fn visit(callback: &Url, query: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", callback.port().unwrap())).unwrap();
    write!(
        stream,
        "GET {}?{query} HTTP/1.1\r\nhost: localhost\r\n\r\n",
        callback.path()
    )
    .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn sign_in(world: &World) {
    let mut child = world
        .command(&["mcp", "login", "hub"])
        .env("BROWSER", "true")
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let Some(line) = lines.next() else {
        panic!("{:?}", Run::from(child.wait_with_output().unwrap()));
    };
    let page = Url::parse(line.unwrap().trim_start_matches("Sign in at ")).unwrap();
    let parameter = |name: &str| page.query_pairs().find(|(key, _)| key == name).unwrap().1;
    let callback = Url::parse(&parameter("redirect_uri")).unwrap();
    assert!(visit(&callback, "code=forged&state=other").starts_with("HTTP/1.1 404"));
    visit(
        &callback,
        &format!("code=granted&state={}", parameter("state")),
    );
    Run::from(child.wait_with_output().unwrap()).ok();
}

#[test]
fn tokens_are_kept_privately_refreshed_and_deleted() {
    let world = World::new();
    let generation = Arc::new(AtomicU32::new(1));
    let current = Arc::clone(&generation);
    let origin = serve(move |request| answer(request, current.load(Ordering::SeqCst)));
    let url = Url::parse(&origin).unwrap().join("/mcp").unwrap();
    world.run(&["mcp", "add", "hub", url.as_str()]).ok();
    let state = || world.run(&["mcp", "list"]).ok().stdout;
    assert!(state().contains("throughline mcp login hub"));

    sign_in(&world);
    assert!(state().starts_with("hub: connected"));
    let file = world
        .data()
        .join("mcp-tokens")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    generation.store(2, Ordering::SeqCst);
    assert!(state().starts_with("hub: connected"));
    assert!(world.read(&file).contains("token-2"));

    world.run(&["mcp", "logout", "hub"]).ok();
    assert!(!file.exists());
}
