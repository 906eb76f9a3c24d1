//! A plugin's request, from the check against its grants to the response that it may see.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use haft_sandbox::{Action, CallState, Gate, Grant, Passage, Permit, SlotAccess, links};
use haft_types::{ByteSize, ToolError, lock, text::clip};
use ureq::http::{self, HeaderMap, HeaderValue, Method, header};
use url::Url;

use crate::{
    flow,
    grant::{HttpGrant, KIND, right_of},
    secrets::Revealed,
    trace,
};

const MAX_URL_BYTES: usize = 16 << 10;
const MAX_HEADER_BYTES: usize = 64 << 10;

/// The host writes these. With the last five, a request would be taken for another than the one that was checked.
const NOT_THE_PLUGIN_S: [&str; 15] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "keep-alive",
    "upgrade",
    "te",
    "expect",
    "proxy-authorization",
    "proxy-connection",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub(crate) type Response = http::Response<Vec<u8>>;

#[derive(Clone)]
pub struct Exchange {
    grants: Vec<(Arc<SlotAccess>, Arc<HttpGrant>)>,
    gate: Gate,
    /// Where links have redirected to, since through `wasi:http` it is the guest that follows them.
    redirects: Arc<Mutex<HashMap<String, Redirected>>>,
}

/// How a URL was reached.
#[derive(Clone)]
enum Redirected {
    /// From a request that held no private data, or that a person approved.
    Freely(Passage),
    /// From this link, which nobody has looked up yet.
    From(String),
}

/// In one call.
const MAX_REDIRECTS: usize = 1000;

/// A request that a grant covers.
pub(crate) struct Allowed {
    pub permit: Permit,
    writes: bool,
    pub grant: Arc<HttpGrant>,
}

/// Without its query, which may be private.
fn target(method: &Method, url: &Url) -> String {
    format!("{method} {}{}", url.origin().ascii_serialization(), url.path())
}

impl Exchange {
    pub(crate) fn new(state: &CallState, grants: Vec<(Arc<SlotAccess>, Arc<HttpGrant>)>) -> Self {
        Self { grants, gate: state.gate().clone(), redirects: Arc::default() }
    }

    pub(crate) fn parse_url(&self, text: &str) -> Result<Url, ToolError> {
        let base = self.grants.first().and_then(|(_, grant)| grant.pattern.exact());
        let url = match (Url::parse(text), base) {
            (Err(url::ParseError::RelativeUrlWithoutBase), Some(base)) => {
                let slash = if text.is_empty() || text.starts_with(['/', '?']) { "" } else { "/" };
                Url::parse(&format!("{}{slash}{text}", base.as_str().trim_end_matches('/')))
            }
            (url, _) => url,
        };
        url.ok()
            .filter(|url| {
                matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES
            })
            .ok_or_else(|| {
                ToolError::invalid(format!(
                    "`{}` is not an http:// or https:// URL of at most 16KiB.",
                    clip(text, 200)
                ))
            })
    }

    /// Finds the grant that covers a request, and takes the request through the gate.
    pub(crate) fn allow(&self, method: &Method, url: &Url) -> Result<Allowed, ToolError> {
        let target = target(method, url);
        let covering = self.grants.iter().filter_map(|(slot, grant)| {
            let right = grant.right_for(method.as_str(), url).filter(|right| slot.has(right))?;
            Some((slot, grant, right))
        });
        // The narrowest has the secrets that belong to this URL.
        let narrowest = covering.max_by_key(|(_, grant, _)| {
            (grant.pattern.exact().is_some(), grant.pattern.to_string().len())
        });
        let why = match narrowest {
            _ if !url.username().is_empty() || url.password().is_some() => {
                "a URL can't hold a name or a password. Leave them out.".into()
            }
            Some((slot, grant, right)) => {
                // It becomes a write only when it is sent.
                let action = Action::read(right, &target).previewed().marking_itself().remote();
                let permit = self.gate.admit(slot, action)?;
                permit.note_grant(&**grant);
                return Ok(Allowed { permit, writes: right != "read", grant: grant.clone() });
            }
            None => {
                let granted: Vec<_> =
                    self.grants.iter().map(|(_, grant)| grant.summary()).collect();
                let granted = if granted.is_empty() { "no URL".into() } else { granted.join("; ") };
                format!("this tool may not {}. Its grants: {granted}.", clip(&target, 200))
            }
        };
        let action = Action::read(right_of(method.as_str()), &target);
        Err(self.gate.refuse(KIND, action, ToolError::denied(why)))
    }

    pub(crate) async fn send(
        &self,
        allowed: Allowed,
        request: Request,
    ) -> Result<Response, ToolError> {
        Ok(self.send_after(None, allowed, request).await?.1)
    }

    /// `earlier` is the passage of the request whose redirect this is, if the host is following it.
    async fn send_after(
        &self,
        earlier: Option<Passage>,
        Allowed { permit, writes, grant }: Allowed,
        request: Request,
    ) -> Result<(Passage, Response), ToolError> {
        let cleared = async {
            let prepared = prepare(request.clone(), &grant).await?;
            let passage = match earlier {
                // Its server has all of it already, and could pass it on itself.
                Some(passage @ (Passage::Clean | Passage::Approved)) => passage,
                _ => self.clear(&permit, &grant, &request, writes).await?,
            };
            if matches!(passage, Passage::Allowed | Passage::Approved) && self.gate.wants_links() {
                self.gate.note_mentions(flow::mentioned_hosts(&request)).await?;
            }
            Ok((prepared, passage))
        };
        let ((mut outgoing, secrets), passage) = match cleared.await {
            Ok((_, Passage::Pretend)) => {
                return permit.end(Ok((Passage::Pretend, Response::new(b"{}".into()))));
            }
            Ok(cleared) => cleared,
            Err(error) => return permit.end(Err(error)),
        };
        trace::pass_on(&permit, &grant, &request, outgoing.headers_mut());
        let (source, part) = flow::source(&permit, &grant, &request.url);
        // Even a failure may quote the server.
        self.gate.mark(&source, &part);
        let secrets = Arc::new(secrets);
        let timeout = self.gate.stop().time_left().mul_f32(0.95);
        let sender = grant.clone();
        let scrubber = secrets.clone();
        // The thread has the permit, as it goes on even if the call is cancelled.
        let sent = tokio::task::spawn_blocking(move || {
            let begun = if writes { permit.begin_write() } else { Ok(()) };
            let sent = begun.and_then(|()| sender.transport.send(outgoing, timeout));
            let status = sent.as_ref().map_or(0, |response| response.status().as_u16());
            trace::note_status(&permit, status);
            if status >= 500 {
                permit.note_outage();
            }
            // A proxy says with these that the server behind it gave no answer.
            if writes && matches!(status, 502 | 504) {
                permit.note_lost_answer();
            }
            permit.end(sent.map_err(|error| error.reworded(scrubber.scrub_text(&error.message))))
        });
        let mut response = sent.await.unwrap_or_else(|_| Err(ToolError::own_fault()))?;

        let headers = response.headers_mut();
        if let Some((real, location)) = secrets.url.as_ref().zip(headers.get_mut(header::LOCATION))
            && let Some(to) = location.to_str().ok().and_then(|to| real.join(to).ok())
            && let Some(rest) = to
                .path()
                .strip_prefix(real.path().trim_end_matches('/'))
                .filter(|_| to.origin() == real.origin())
            && let Ok(aliased) = format!("{}{rest}", grant.pattern).parse()
        {
            *location = aliased;
        }
        for (name, value) in headers.iter_mut() {
            *value = HeaderValue::from_bytes(&secrets.scrub_header(name, value.as_bytes()))
                .unwrap_or(HeaderValue::from_static(""));
        }
        headers.remove(header::TRANSFER_ENCODING);
        if secrets.has_secrets() {
            // The body's length may change, and a session is as good as the key that opened it.
            [header::CONTENT_LENGTH, header::SET_COOKIE]
                .iter()
                .for_each(|name| _ = headers.remove(name));
        }
        let is_refusal = matches!(response.status().as_u16(), 401 | 403 | 407);
        let response = response.map(|body| secrets.scrub(body, is_refusal));
        self.note_redirect(&request, passage, &response);
        if self.gate.wants_links() {
            let gate = self.gate.clone();
            let noting = tokio::task::spawn_blocking(move || {
                flow::note_links(&gate, &source, &request, passage, &response);
                (passage, response)
            });
            return noting.await.map_err(|_| ToolError::own_fault());
        }
        Ok((passage, response))
    }

    /// Takes a request past the gate, now that all that it sends is known. No name has been looked up yet.
    async fn clear(
        &self,
        permit: &Permit,
        grant: &HttpGrant,
        request: &Request,
        writes: bool,
    ) -> Result<Passage, ToolError> {
        let effect = || flow::effect(request, writes);
        match self.way_to(request) {
            Some(Redirected::Freely(passage)) => permit.preview(effect).map(|_| passage),
            Some(Redirected::From(link)) => {
                permit.send(&flow::destination(grant, &request.url, Some(link)), effect).await
            }
            None => permit.send(&flow::destination(grant, &request.url, None), effect).await,
        }
    }

    /// `None` if the request sends more than its URL.
    fn way_to(&self, request: &Request) -> Option<Redirected> {
        let link = flow::as_link(request)?;
        let earlier = lock(&self.redirects).get(&link).cloned();
        Some(earlier.unwrap_or(Redirected::From(link)))
    }

    fn note_redirect(&self, request: &Request, passage: Passage, response: &Response) {
        let Some(next) = redirect_of(request, response).and_then(links::normal) else { return };
        let way = match passage {
            Passage::Clean | Passage::Approved => Some(Redirected::Freely(passage)),
            _ => self.way_to(request),
        };
        let mut redirects = lock(&self.redirects);
        if let Some(way) = way.filter(|_| redirects.len() < MAX_REDIRECTS) {
            redirects.insert(next, way);
        }
    }

    /// Each redirect goes through `allow` again. Returns the last URL too.
    pub(crate) async fn follow(
        &self,
        mut request: Request,
        redirects: u8,
    ) -> Result<(Url, Response), ToolError> {
        let mut earlier = None;
        for _ in 0..=redirects.min(10) {
            let allowed = self.allow(&request.method, &request.url)?;
            let (passage, response) = self.send_after(earlier, allowed, request.clone()).await?;
            earlier = Some(passage);
            let status = response.status().as_u16();
            let Some(next) = redirect_of(&request, &response).filter(|_| redirects > 0) else {
                return Ok((request.url, response));
            };
            if next.origin() != request.url.origin() {
                [header::AUTHORIZATION, header::COOKIE]
                    .iter()
                    .for_each(|name| _ = request.headers.remove(name));
            }
            if (status == 303 && request.method != Method::HEAD)
                || (status < 303 && request.method == Method::POST)
            {
                request.method = Method::GET;
                request.body = Vec::new();
                request.headers.remove(header::CONTENT_TYPE);
            }
            request.url = self.parse_url(next.as_str())?;
        }
        Err(ToolError::failed("the server redirected too many times. Check the URL."))
    }
}

fn redirect_of(request: &Request, response: &Response) -> Option<Url> {
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(header::LOCATION).filter(|_| is_redirect)?;
    request.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
}

pub(crate) fn too_large(limit: ByteSize) -> ToolError {
    ToolError::invalid(format!(
        "the request's body is larger than {limit}, or its headers than 64KiB. Send less, or have \
         the operator raise `max_request`."
    ))
}

/// Checks a request's size, and adds the grant's secrets to it.
async fn prepare(
    request: Request,
    grant: &HttpGrant,
) -> Result<(http::Request<Vec<u8>>, Revealed), ToolError> {
    let header_bytes: usize =
        request.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if request.body.len() > grant.max_request.as_usize() || header_bytes > MAX_HEADER_BYTES {
        return Err(too_large(grant.max_request));
    }
    let secrets = grant.secrets.read().await?;
    Ok((outgoing(request, grant, &secrets)?, secrets))
}

/// The request as the server gets it.
fn outgoing(
    request: Request,
    grant: &HttpGrant,
    secrets: &Revealed,
) -> Result<http::Request<Vec<u8>>, ToolError> {
    let Request { method, mut url, mut headers, body } = request;
    if let Some(real) = &secrets.url {
        let rest = grant.pattern.rest(&url).filter(|rest| !crate::pattern::may_climb(rest));
        let rest = rest.ok_or_else(|| ToolError::denied("that path leads out of the alias."))?;
        let query = real.query().into_iter().chain(url.query()).collect::<Vec<_>>().join("&");
        let mut real = real.clone();
        if rest.len() > 1 {
            real.set_path(&format!("{}{rest}", real.path().trim_end_matches('/')));
        }
        real.set_query(Some(&*query).filter(|query| !query.is_empty()));
        url = real;
    }
    url.set_fragment(None);
    NOT_THE_PLUGIN_S.iter().for_each(|name| _ = headers.remove(*name));
    if secrets.has_secrets() {
        // A secret couldn't be found in a body that is compressed, or that comes in pieces.
        [header::ACCEPT_ENCODING, header::RANGE].iter().for_each(|name| _ = headers.remove(name));
    }
    secrets.headers.iter().for_each(|(name, value)| _ = headers.insert(name, value.clone()));
    let built = http::Request::builder().method(method).uri(url.as_str()).body(body);
    let mut built = built
        .map_err(|_| ToolError::invalid("the URL has a character that needs a percent escape."))?;
    *built.headers_mut() = headers;
    Ok(built)
}
