//! What holds for every form: it is carried out once however often it arrives, and no text in it is lost.

use std::time::{Duration, Instant};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use haft_store::FormClaim;
use haft_types::id;
use maud::{Markup, html};

use crate::visit::{Answer, Fields, Problem, Visit};

/// The fields that a page fills in by itself. A person typed all others.
const NOT_TYPED: [&str; 7] = ["form", "once", "id", "outcome", "step", "key", "page"];

/// How long a second click waits for the first. Sending a mail can take most of that.
const PATIENCE: Duration = Duration::from_secs(90);
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(crate) fn form(visit: &Visit, action: &str, content: Markup) -> Markup {
    html! {
        form method="post" action={ "/console/" (action) } {
            input type="hidden" name="form" value=(visit.person.form_key);
            // The same form on a page that was loaded again is a new one.
            input type="hidden" name="once" value=(id::new());
            (content)
        }
    }
}

/// Lets `carry_out` answer a form, unless its twin came first. It then gets the twin's answer.
///
/// A form that has changed something answers with a redirect. Any other may be sent again.
pub(crate) async fn once(visit: &Visit, carry_out: impl Future<Output = Response>) -> Answer {
    let whole = serde_json::json!([visit.person.session, visit.path, visit.fields.all()]);
    let form = id::digest([whole.to_string().as_bytes()]);
    let arrived = Instant::now();
    loop {
        match visit.store().claim_form(&form).await? {
            FormClaim::First => break,
            FormClaim::Done(location) => return Ok(Redirect::to(&location).into_response()),
            FormClaim::UnderWay if arrived.elapsed() < PATIENCE => {
                tokio::time::sleep(LOOK_EVERY).await
            }
            FormClaim::UnderWay => {
                let why = "This form was sent before, and has no outcome yet. Open its page again.";
                return Err(Problem(StatusCode::CONFLICT, why.into()));
            }
        }
    }
    let response = carry_out.await;
    let location = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok());
    // The form has had its effect, so its answer counts for more than this note of it.
    let _ = visit.store().end_form(&form, location).await;
    Ok(response)
}

fn typed(fields: &Fields) -> impl Iterator<Item = (&String, &String)> {
    let all = fields.all().iter();
    all.filter(|(name, value)| !NOT_TYPED.contains(&name.as_str()) && !value.trim().is_empty())
}

/// A browser drops a line break that follows the opening tag, so one is added.
pub(crate) fn text_area(name: &str, text: &str, rows: usize) -> Markup {
    html! { textarea name=(name) rows=(rows) { "\n" (text) } }
}

fn boxes<'a>(fields: impl Iterator<Item = (&'a String, &'a String)>) -> Markup {
    html! {
        @for (name, value) in fields {
            label { (name) (text_area(name, value, value.lines().count().clamp(1, 12))) }
        }
    }
}

/// What was typed into a form that couldn't be carried out, for its author to copy.
pub(crate) fn to_copy(fields: &Fields) -> Markup {
    html! { @if typed(fields).next().is_some() { h2 { "What you typed" } (boxes(typed(fields))) } }
}

/// The same for someone whose sign-in has ended. The form has no key, so it only brings the text back to its page.
pub(crate) fn to_bring_back(path: &str, fields: &Fields) -> Markup {
    html! {
        @if typed(fields).next().is_some() {
            h2 { "What you typed" }
            p { "Nothing was done with it. Keep this page, sign in again in another tab, and then go on here." }
            form method="post" action={ "/console/" (path) } {
                (boxes(typed(fields)))
                @for (name, _) in fields.all().iter().filter(|(_, value)| value.trim().is_empty()) {
                    input type="hidden" name=(name) value="";
                }
                button.primary #bring-back { "I have signed in again" }
            }
        }
    }
}
