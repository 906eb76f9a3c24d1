//! From a request to its page, past the checks that all of them share.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use haft_types::id;

use crate::{
    Console, layout,
    pages::{approvals, calls, monitors, plugins, runs},
    sign_in,
    visit::{Answer, Fields, Problem, Visit, go_to},
};

/// Holds an edit's 1 MiB of text, when every byte of it is escaped.
const MAX_FORM_BYTES: usize = 4 << 20;
const FORM_PATIENCE: Duration = Duration::from_secs(30);

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; frame-src 'self'; form-action 'self'; \
         frame-ancestors 'none'; base-uri 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-dns-prefetch-control", "off"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

impl Console {
    pub async fn answer(self: Arc<Self>, request: Request) -> Response {
        // As a task, so that a browser which leaves doesn't cut a decision short.
        let mut response = match tokio::spawn(self.admit(request)).await {
            Ok(answer) => answer.unwrap_or_else(|problem| layout::problem(None, &problem)),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        };
        for (name, value) in HEADERS {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        response
    }

    async fn admit(self: Arc<Self>, request: Request) -> Answer {
        let (parts, body) = request.into_parts();
        let path = parts.uri.path().trim_start_matches("/console").trim_matches('/').to_owned();
        let forged = || {
            Problem::closed(
                "This form is out of date, or from another site. Nothing was done. Open the page \
                 again.",
            )
        };
        let fields = match parts.method {
            Method::GET | Method::HEAD => {
                Fields::parse(parts.uri.query().unwrap_or_default().as_bytes())
            }
            Method::POST
                if parts
                    .headers
                    .get("sec-fetch-site")
                    .is_some_and(|site| site != "same-origin") =>
            {
                return Err(forged());
            }
            Method::POST => match tokio::time::timeout(
                FORM_PATIENCE,
                axum::body::to_bytes(body, MAX_FORM_BYTES),
            )
            .await
            {
                Ok(Ok(form)) => Fields::parse(&form),
                _ => {
                    return Err(Problem(
                        StatusCode::PAYLOAD_TOO_LARGE,
                        "The form is larger than 4MiB, or didn't arrive. Go back, and shorten it."
                            .into(),
                    ));
                }
            },
            _ => return Ok(StatusCode::METHOD_NOT_ALLOWED.into_response()),
        };
        let is_post = parts.method == Method::POST;
        match &*path {
            "style.css" => {
                return Ok(([(header::CONTENT_TYPE, "text/css")], layout::style()).into_response());
            }
            "sign-in" => return sign_in::with_link(&self, fields.text("key"), is_post).await,
            _ => {}
        }
        let registry = self.engine.dispatcher.registry();
        let person = sign_in::person(&self, &parts.headers, &registry).await?;
        // Digests are compared, so the time that it takes says nothing of the key.
        if is_post
            && id::digest([fields.text("form").as_bytes()])
                != id::digest([person.form_key.as_bytes()])
        {
            return Err(forged());
        }
        let visit = Visit { console: self, person, registry, path, fields };
        Ok(route(&visit, is_post)
            .await
            .unwrap_or_else(|problem| layout::problem(Some(&visit), &problem)))
    }
}

async fn route(visit: &Visit, is_post: bool) -> Answer {
    match (is_post, &visit.path.split('/').collect::<Vec<_>>()[..]) {
        (false, [""]) => go_to("approvals"),
        (true, ["sign-out"]) => sign_in::out(visit).await,
        (false, ["approvals"]) => approvals::list(visit).await,
        (false, ["approvals", id]) => approvals::one(visit, id).await,
        (false, ["approvals", id, "html"]) => approvals::html(visit, id).await,
        (false, ["approvals", id, file]) if file.contains('.') => {
            approvals::download(visit, id, file).await
        }
        (true, ["approvals", id, verb]) => approvals::decide(visit, id, verb).await,
        (true, ["todos", plugin]) => approvals::close_todo(visit, plugin).await,
        (true, [path, id]) => approvals::settle(visit, path, id).await,
        _ if !visit.person.may_view() => Err(Problem::closed(
            "Your role may not view this. The operator can give it console.view = true.",
        )),
        (false, ["runs"]) => runs::list(visit).await,
        (false, ["runs", id]) => runs::one(visit, id).await,
        (false, ["runs", id, "steps", step]) => runs::step(visit, id, step).await,
        (false, ["runs", id, "steps", step, "rows.csv"]) => runs::rows(visit, id, step).await,
        (false, ["runs", id, name @ ("report.html" | "report.md")]) => {
            runs::export(visit, id, name).await
        }
        (true, ["runs", id, "replay"]) => runs::replay(visit, id).await,
        (false, ["calls"]) => calls::list(visit).await,
        (false, ["calls", trace]) => calls::one(visit, trace).await,
        (false, ["plugins"]) => plugins::page(visit).await,
        (false, ["monitors"]) => monitors::page(visit).await,
        _ => Err(Problem::missing("page")),
    }
}
