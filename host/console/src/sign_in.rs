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
    visit::{Answer, Fields, Problem, Visit},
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

const SECRET_BYTES: usize = 32;

fn spent() -> Problem {
    unknown("This link was used, revoked or has expired.")
}

fn secret() -> String {
    id::hex(&rand::random::<[u8; SECRET_BYTES]>())
}

/// Opening a link doesn't use it up, as chat and mail programs open links by themselves.
pub(crate) async fn show(console: &Console, key: &str) -> Answer {
    let link = console.keys.find(Kind::Link, key).await?.ok_or_else(spent)?;
    let form = html! {
        form method="post" action="/console/sign-in" {
            input type="hidden" name="key" value=(key);
            input type="hidden" name="page" value=(secret());
            p { "This link works once. It keeps this browser signed in until " (layout::time(link.expires_at)) "." }
            button.primary autofocus { "Sign in as " (link.subject) }
        }
    };
    Ok(layout::document(None, "Sign in", false, form).into_response())
}

pub(crate) async fn confirm(console: &Console, fields: &Fields) -> Answer {
    let page = fields.given("page").filter(|page| page.len() == SECRET_BYTES * 2);
    let redeemed = console.keys.redeem(fields.text("key"), &page.unwrap_or_else(secret)).await?;
    let (session, key) = redeemed.ok_or_else(spent)?;
    set_cookie(console, &key, (session.expires_at - id::now_ms()) / 1000)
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
