//! From a request to its page, past the checks that all of them share.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use haft_types::id;
use maud::html;

use crate::{
    Console, forms, layout,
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
            Ok(answer) => {
                answer.unwrap_or_else(|problem| layout::problem(None, &problem, html! {}))
            }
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
        let forged =
            || Problem::closed("This form is out of date, or from another site. Nothing was done.");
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
        match (is_post, &*path) {
            (_, "style.css") => {
                return Ok(([(header::CONTENT_TYPE, "text/css")], layout::style()).into_response());
            }
            (false, "sign-in") => return sign_in::show(&self, fields.text("key")).await,
            (true, "sign-in") => return sign_in::confirm(&self, &fields).await,
            _ => {}
        }
        let registry = self.engine.dispatcher.registry();
        let person = match sign_in::person(&self, &parts.headers, &registry).await {
            Ok(person) => person,
            Err(problem) if !is_post => return Err(problem),
            // The first of two clicks has signed them out.
            Err(Problem(StatusCode::UNAUTHORIZED, _)) if path == "sign-out" => {
                return go_to("approvals");
            }
            Err(problem) => {
                return Ok(layout::problem(None, &problem, forms::to_bring_back(&path, &fields)));
            }
        };
        // Digests are compared, so the time that it takes says nothing of the key.
        let has_key = id::digest([fields.text("form").as_bytes()])
            == id::digest([person.form_key.as_bytes()]);
        let visit = Visit { console: self, person, registry, path, fields };
        let explain = |problem| {
            let typed = if is_post {
                forms::to_copy(&visit.fields)
            } else {
                html! {}
            };
            layout::problem(Some(&visit), &problem, typed)
        };
        let routed = async { route(&visit, is_post).await.unwrap_or_else(explain) };
        let answer = match (is_post, has_key, &visit.path.split('/').collect::<Vec<_>>()[..]) {
            (false, ..) => Ok(routed.await),
            (true, true, _) => forms::once(&visit, routed).await,
            (true, false, ["approvals", id, _]) => {
                approvals::bring_back(&visit, id, forged()).await
            }
            (true, false, _) => Err(forged()),
        };
        Ok(answer.unwrap_or_else(explain))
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
        (true, ["runs", id, "settle"]) => runs::settle(visit, id).await,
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
        (false, ["monitors", name, watch]) => monitors::history(visit, name, watch).await,
        _ => Err(Problem::missing("page")),
    }
}
