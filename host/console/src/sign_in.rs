//! From a link to a session's cookie, and from that to a person.

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect},
};
use haft_dispatch::Registry;
use haft_types::id;
use maud::html;

use crate::{
    Console,
    keys::Kind,
    layout,
    person::Person,
    visit::{Answer, Problem, Visit},
};

fn unknown(why: &str) -> Problem {
    Problem(
        StatusCode::UNAUTHORIZED,
        format!("{why} Get a new link from `haft console`, or ask the operator for an invitation."),
    )
}

pub(crate) async fn person(
    console: &Console,
    headers: &HeaderMap,
    registry: &Registry,
) -> Result<Person, Problem> {
    let name = format!("{}=", console.keys.cookie());
    let cookies = headers
        .get_all(header::COOKIE)
        .iter()
        .flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    let key = cookies.filter_map(|cookie| cookie.trim().strip_prefix(&name)).next();
    let key = key.ok_or_else(|| unknown("You aren't signed in."))?;
    let session = console.keys.find(Kind::Session, key).await?;
    session
        .and_then(|session| Person::of(session, key, registry))
        .ok_or_else(|| unknown("Your sign-in has ended."))
}

/// Opening a link doesn't use it up, as chat and mail programs open links by themselves.
pub(crate) async fn with_link(console: &Console, key: &str, is_confirmed: bool) -> Answer {
    let spent = || unknown("This link was used, revoked or has expired.");
    let link = console.keys.find(Kind::Link, key).await?.ok_or_else(spent)?;
    if !is_confirmed {
        let form = html! {
            form method="post" action="/console/sign-in" {
                input type="hidden" name="key" value=(key);
                p { "This link works once. It keeps this browser signed in until " (layout::time(link.expires_at)) "." }
                button.primary autofocus { "Sign in as " (link.subject) }
            }
        };
        return Ok(layout::document(None, "Sign in", false, form).into_response());
    }
    let session = console.keys.redeem(&link).await?.ok_or_else(spent)?;
    set_cookie(console, &session, (link.expires_at - id::now_ms()) / 1000)
}

pub(crate) async fn out(visit: &Visit) -> Answer {
    visit.store().revoke_token(&visit.person.session).await?;
    set_cookie(&visit.console, "", 0)
}

fn set_cookie(console: &Console, key: &str, seconds: i64) -> Answer {
    let name = console.keys.cookie();
    let secure = if console.is_secure { "; Secure" } else { "" };
    let cookie =
        format!("{name}={key}; Path=/console; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/console/approvals")).into_response())
}
