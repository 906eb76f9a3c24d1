//! Requests for the operator, who chose where they go.

use std::{io::Read, time::Duration};

use ureq::http::{Request, Response, header};
use url::Url;

use crate::MAX_WASM;

const TIMEOUT: Duration = Duration::from_secs(600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;

pub(crate) fn check(url: &str) -> Result<(), String> {
    haft_net::check_url(url).map_err(|why| {
        why.replace(
            "would send secrets in the clear",
            "would let anyone on the way change the plugin",
        )
    })
}

pub(crate) fn download(url: &str) -> Result<Vec<u8>, String> {
    let response = send("GET", url, &[], Vec::new())?;
    match response.status() {
        status if status.is_success() => Ok(response.into_body()),
        status => Err(format!("the server answered {status}. Check the URL")),
    }
}

/// Follows a GET's redirects, without its credentials once they lead to another origin.
pub(crate) fn send(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: Vec<u8>,
) -> Result<Response<Vec<u8>>, String> {
    let config = haft_net::Trust::default()
        .http_config()?
        .timeout_global(Some(TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT));
    let agent = ureq::Agent::from(config.build());
    let first = Url::parse(url).map_err(|error| format!("this is not a URL: {error}"))?;
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        check(url.as_str())?;
        let kept = headers
            .iter()
            .filter(|(name, _)| *name != "authorization" || url.origin() == first.origin());
        let request = kept
            .fold(Request::builder().method(method).uri(url.as_str()), |request, (name, value)| {
                request.header(*name, *value)
            });
        let sent = match method {
            "GET" | "HEAD" => request.body(()).map(|request| agent.run(request)),
            _ => request.body(&body[..]).map(|request| agent.run(request)),
        };
        let unreachable = |error: &dyn std::fmt::Display| {
            format!("can't reach {} ({error})", url.origin().ascii_serialization())
        };
        let (parts, answer) = sent
            .map_err(|error| unreachable(&error))?
            .map_err(|error| unreachable(&error))?
            .into_parts();
        let location =
            parts.headers.get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
        if let Some(next) = location.filter(|_| parts.status.is_redirection() && method == "GET") {
            url = next;
            continue;
        }
        let mut bytes = Vec::new();
        answer
            .into_reader()
            .take(MAX_WASM.0 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| format!("the download broke off ({error}). Try again"))?;
        if bytes.len() > MAX_WASM.as_usize() {
            return Err(format!(
                "it is larger than {MAX_WASM}, so it can hardly be a plugin. Check the URL"
            ));
        }
        return Ok(Response::from_parts(parts, bytes));
    }
    Err(format!("the server redirected more than {MAX_REDIRECTS} times. Check the URL"))
}
