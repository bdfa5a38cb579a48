//! `WebFetch`: a page as Markdown, a part at a time.

mod address;

use std::iter::successors;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};
use serde::Deserialize;
use serde_json::json;
use throughline_context::{Context, Pager, Tool};

use super::{Output, Scope, define, read};
use crate::base::text::one_line;
use crate::guard::{Guard, Verdict};

/// More than any page of text, and than any image that a provider takes.
const MOST_BYTES: usize = 5_000_000;
const MOST_REDIRECTS: usize = 10;
/// The converter recurses, so a page could otherwise overflow the stack.
const DEEPEST_ELEMENT: usize = 200;
/// Text is weighed in pieces this long, so that a page can end inside a very long line.
const PIECE_CHARS: usize = 200;
/// Enough of an error page to hold its reason.
const ERROR_CHARS: usize = 300;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub struct Input {
    pub url: String,
    /// In characters.
    offset: Option<usize>,
}

pub fn tool() -> Tool {
    let properties = json!({"url": {"type": "string"}, "prompt": {"type": "string"}, "offset": {"type": "integer"}});
    define(
        "WebFetch",
        include_str!("../../prompts/tools/web_fetch.md"),
        &["url"],
        properties,
    )
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    match tokio::time::timeout(TIMEOUT, fetch(input, scope)).await {
        Ok(fetched) => fetched,
        Err(_) => bail!(
            "the page did not arrive within {} seconds",
            TIMEOUT.as_secs()
        ),
    }
}

async fn fetch(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let url =
        Url::parse(input.url.trim()).with_context(|| format!("{:?} is not a URL", input.url))?;
    let mut response = follow(url, scope.guard).await?;
    let url = response.url().to_string();
    let status = response.status();
    let media_type = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let media_type = media_type.unwrap_or("text/plain").to_ascii_lowercase();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.context("the download broke off")? {
        body.extend(chunk);
        ensure!(
            body.len() <= MOST_BYTES,
            "{url} is over the limit of {MOST_BYTES} bytes"
        );
    }
    if status.is_success()
        && let Some(picture) = read::image(&url, &body)?
    {
        return Ok(Output::picture(&url, picture));
    }
    // reqwest decodes the declared charset, but only of a whole response, whose size it does not
    // limit.
    let whole = http::Response::builder()
        .header(CONTENT_TYPE, &media_type)
        .body(body)?;
    let mut text = Response::from(whole).text().await?;
    ensure!(!text.contains('\0'), "{url} is not text ({media_type})");
    if media_type.contains("html") {
        text = tokio::task::spawn_blocking(move || markdown(&text)).await??;
    }
    ensure!(
        status.is_success(),
        "{url} answered {status}: {}",
        one_line(&text, ERROR_CHARS)
    );
    let page = page(&url, &text, input.offset.unwrap_or(0), scope.context())?;
    Ok(Output::text(format!("{url}\n\n{page}")))
}

/// Follows redirects by hand, since each one needs the checks that the first URL had.
async fn follow(mut url: Url, guard: &Guard) -> Result<Response> {
    for _ in 0..=MOST_REDIRECTS {
        let response = get(&url, guard).await?;
        let Some(location) = response
            .headers()
            .get(LOCATION)
            .filter(|_| response.status().is_redirection())
        else {
            return Ok(response);
        };
        let next = url
            .join(&String::from_utf8_lossy(location.as_bytes()))
            .context("the redirect is not to a URL")?;
        match guard.check_url(&next) {
            Verdict::Deny(reason) => bail!("{url} redirects to {next}. Refused: {reason}."),
            // Whatever let the first request go to this host and port holds for the next.
            Verdict::Ask { .. } | Verdict::AskEachTime(_)
                if (next.host(), next.port()) != (url.host(), url.port()) =>
            {
                bail!(
                    "{url} redirects to {next}, which needs permission of its own. Fetch that if you want it."
                )
            }
            _ => url = next,
        }
    }
    bail!("there were more than {MOST_REDIRECTS} redirects")
}

async fn get(url: &Url, guard: &Guard) -> Result<Response> {
    let host = url
        .host_str()
        .filter(|_| matches!(url.scheme(), "http" | "https"));
    let host = host.with_context(|| format!("{url} is not an http or https URL"))?;
    let mut client = crate::base::http_client(url).redirect(reqwest::redirect::Policy::none());
    if !guard.names_host(url) {
        let target = url.clone();
        let found = tokio::task::spawn_blocking(move || target.socket_addrs(|| None)).await?;
        let found = found.with_context(|| format!("cannot find {host}"))?;
        ensure!(
            found.iter().all(|found| address::is_public(found.ip())),
            "Refused: {host} is a private address. Only the allow rule WebFetch(domain:{host}) opens it."
        );
        // A second look-up could give another answer.
        client = client.resolve_to_addrs(host, &found);
    }
    let request = client
        .build()?
        .get(url.clone())
        .header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8");
    request.send().await.map_err(|error| {
        anyhow!(
            "cannot fetch {url}{}: {}",
            crate::base::network::route_to(url),
            anyhow::Error::from(error).root_cause()
        )
    })
}

fn markdown(html: &str) -> Result<String> {
    let unseen = vec!["script", "style", "noscript", "template", "svg"];
    let converter = htmd::HtmlToMarkdown::builder().skip_tags(unseen).build();
    let tree = converter.html_to_tree(html)?;
    let mut level = vec![tree.root()];
    for _ in 0..DEEPEST_ELEMENT {
        level = level
            .iter()
            .flat_map(|node| successors(node.first_child(), |child| child.next_sibling()))
            .collect();
    }
    ensure!(
        level.is_empty(),
        "the page's elements are nested too deeply to convert"
    );
    Ok(converter.convert(&tree)?)
}

/// As much of `text` from `offset` as this round has room for beside `url`.
fn page(url: &str, text: &str, offset: usize, context: &Context) -> Result<String> {
    let characters: Vec<char> = text.chars().collect();
    let total = characters.len();
    ensure!(
        offset < total.max(1),
        "the page has only {total} characters"
    );
    let mut pager = Pager::for_result(context);
    pager.reserve(url);
    let mut end = offset;
    let lines = characters[offset..].split_inclusive(|&c| c == '\n');
    for piece in lines.flat_map(|line| line.chunks(PIECE_CHARS)) {
        if !pager.push(&String::from_iter(piece)) {
            let shown = pager.into_text();
            return Ok(format!(
                "{shown}\n(Characters {offset}-{end} of {total}. Continue with offset={end}.)"
            ));
        }
        end += piece.len();
    }
    Ok(pager.into_text())
}
