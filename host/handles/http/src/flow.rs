//! What the flow guard must know of a request and of its response.

use std::sync::LazyLock;

use haft_net::{Network, has_one_owner};
use haft_sandbox::{Destination, Effect, Gate, Passage, Permit, Source, links};
use haft_types::id;
use percent_encoding::percent_decode_str;
use regex::Regex;
use ureq::http::{Method, header};
use url::Url;

use crate::{
    exchange::{Request, Response},
    grant::HttpGrant,
    pattern::Pattern,
};

/// The only headers that a request may have and still be just a link. Any other could hold data.
const USUAL_HEADERS: [(header::HeaderName, &str); 4] = [
    (header::ACCEPT, "*/*"),
    (header::ACCEPT, "text/html"),
    (header::ACCEPT, "application/json"),
    (header::ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8"),
];

/// A shorter piece of a request is too likely to be in a link by chance.
const MIN_ECHO_CHARS: usize = 6;
const MAX_ECHOES: usize = 64;
const MAX_LINKS: usize = 5000;

/// Its URL, if that is all that it sends.
pub(crate) fn as_link(request: &Request) -> Option<String> {
    let is_usual = |(name, value): (&header::HeaderName, &header::HeaderValue)| {
        USUAL_HEADERS.iter().any(|(usual, text)| usual == name && value == text)
    };
    let is_bare = matches!(request.method, Method::GET | Method::HEAD)
        && request.body.is_empty()
        && request.headers.len() <= 1
        && request.headers.iter().all(is_usual);
    links::normal(request.url.clone()).filter(|_| is_bare)
}

/// What is read from a server may go back to it. All servers on this machine count as one.
fn place(url: &Url) -> String {
    match url.host().and_then(|host| Network::named_by(&host)) {
        Some(Network::Loopback) => "this machine".into(),
        _ => url.origin().ascii_serialization(),
    }
}

pub(crate) fn destination(grant: &HttpGrant, url: &Url, link: Option<String>) -> Destination {
    let is_named = match &grant.pattern {
        Pattern::Any => false,
        Pattern::Under { subdomains: false, .. } => true,
        Pattern::Under { base, .. } => {
            has_one_owner(base.host_str().unwrap_or_default(), url.host_str().unwrap_or_default())
        }
    };
    if is_named {
        return Destination::default();
    }
    Destination {
        unnamed: vec![url.origin().ascii_serialization()],
        link,
        has_seen: vec![place(url)],
    }
}

/// The request as its plugin made it, and so without the grant's secrets.
pub(crate) fn effect(request: &Request, writes: bool) -> Effect {
    let mut lines: Vec<_> = request
        .headers
        .iter()
        .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))
        .collect();
    lines.sort();
    if !request.body.is_empty() {
        lines.push(format!("\n{}", String::from_utf8_lossy(&request.body)));
    }
    let title = format!("{} {}", request.method, request.url);
    Effect::new(&title, &lines.join("\n")).bound_to(&request.body).writing(writes)
}

/// What the response to a request for `url` marks the call with, and the part of that source which it is.
pub(crate) fn source(permit: &Permit, grant: &HttpGrant, url: &Url) -> (Source, String) {
    let mut source = permit.source_of(grant).clone();
    if grant.pattern.exact().is_none() {
        source.name = haft_types::Mark::source_name(&url.origin().ascii_serialization());
    }
    // A model's reply is made from what it was sent, though its server needs a key.
    if source.trust.public.is_none() && url.path().ends_with("/chat/completions") {
        source.is_private = false;
    }
    (source, place(url))
}

/// Notes the links in a response, apart from those that may only be the request's own words coming back.
pub(crate) fn note_links(
    gate: &Gate,
    source: &Source,
    request: &Request,
    passage: Passage,
    response: &Response,
) {
    let mut found = in_page(&request.url, response.body());
    found.truncate(MAX_LINKS);
    if passage == Passage::Clean {
        found.extend(as_link(request));
    } else {
        let sent = Sent::of(request);
        found.retain(|link| !sent.is_echoed_in(link));
    }
    gate.note_links(source, id::now_ms(), found);
}

/// The servers of the links inside a request, as [`links::server_of`] names them.
pub(crate) fn mentioned_hosts(request: &Request) -> Vec<String> {
    let headers = request.headers.values().map(|value| value.as_bytes());
    let in_url = &request.url[url::Position::BeforePath..];
    let mut found = Vec::new();
    for part in [in_url.as_bytes(), &request.body].into_iter().chain(headers) {
        found.extend(links::servers_in(&decoded(&String::from_utf8_lossy(part))));
    }
    found
}

/// With the relative links of HTML.
fn in_page(url: &Url, body: &[u8]) -> Vec<String> {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u:(<base\s+)?\b(?:href|src)\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^\s>]+))"#)
            .expect("it is a valid regex")
    });
    let mut found = Vec::new();
    let mut base = url.clone();
    for attribute in ATTRIBUTE.captures_iter(&String::from_utf8_lossy(body)).take(MAX_LINKS) {
        let value = attribute.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
        let Ok(link) = base.join(&links::unescape(value)) else { continue };
        match attribute.get(1) {
            Some(_) => base = link,
            None => found.extend(links::normal(link)),
        }
    }
    found.extend(links::find(body));
    found
}

/// What a request said, with nothing but its letters and digits, so that no escape hides it.
struct Sent {
    whole: String,
    pieces: Vec<String>,
}

/// Some servers undo percent escapes twice.
fn decoded(text: &str) -> String {
    let once = percent_decode_str(text).decode_utf8_lossy();
    percent_decode_str(&once).decode_utf8_lossy().into()
}

fn letters(text: &str) -> String {
    decoded(text).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Sent {
    fn of(request: &Request) -> Self {
        let url = &request.url;
        let body = String::from_utf8_lossy(&request.body);
        let mut pieces = vec![letters(url.path())];
        pieces.extend(
            url.query_pairs()
                .map(|(name, value)| letters(if value.is_empty() { &name } else { &value })),
        );
        pieces.extend(
            request
                .headers
                .values()
                .map(|value| letters(&String::from_utf8_lossy(value.as_bytes()))),
        );
        // A form's values, or the strings of JSON.
        pieces.extend(body.split(['"', '&', '=']).map(letters));
        let whole = pieces.concat() + &letters(url.query().unwrap_or_default());
        pieces.retain(|piece| piece.chars().count() >= MIN_ECHO_CHARS);
        Self { whole, pieces }
    }

    fn is_echoed_in(&self, link: &str) -> bool {
        let Ok(url) = Url::parse(link) else { return true };
        let text = letters(link);
        self.pieces.len() > MAX_ECHOES
            || self.pieces.iter().any(|piece| text.contains(piece))
            || self.whole.contains(&letters(url.host_str().unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(url: &str) -> Request {
        let url = Url::parse(url).unwrap();
        Request { method: Method::GET, url, headers: Default::default(), body: Vec::new() }
    }

    #[test]
    fn a_page_s_relative_links_start_at_its_base() {
        let page = "<a HREF='b?x=1&amp;y=2#top'><base href=\"/docs/\"><img src=c.png>";
        assert_eq!(
            in_page(&Url::parse("https://a.test/one/a").unwrap(), page.as_bytes()),
            ["https://a.test/one/b?x=1&y=2", "https://a.test/docs/c.png"]
        );
    }

    #[test]
    fn a_search_gives_its_results_but_not_its_own_query_back() {
        let sent = Sent::of(&get("https://find.test/s?q=Pay%20roll%202026"));
        assert!(!sent.is_echoed_in("https://news.test/wages"));
        assert!(sent.is_echoed_in("https://ads.test/?for=pay+roll+2026"));
        let sent = Sent::of(&get("https://find.test/s?q=see+%2565vil.test/K9+now"));
        assert!(sent.is_echoed_in("https://evil.test/K9"));
    }
}
