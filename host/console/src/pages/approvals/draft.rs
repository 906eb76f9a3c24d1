//! A draft of mail, as the host read it back from its frozen bytes.

use std::time::Duration;

use axum::{
    http::header,
    response::{Html, IntoResponse},
};
use haft_store::Approval;
use haft_types::{ByteSize, time};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{detail, find};
use crate::{
    layout::{self, fact, form, listed, notice, tag, words},
    thread::read_thread,
    visit::{Answer, Problem, Visit, download, each},
};

/// A page doesn't wait longer than this for a mail server.
const PATIENCE: Duration = Duration::from_secs(8);

const RECIPIENTS: [(&str, &str); 3] = [("To", "to"), ("Cc", "cc"), ("Bcc", "bcc")];

/// It has no script, no origin, no forms and no network.
const HTML_POLICY: &str =
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'";

/// One that has gone stale is no longer pending after this. Returns why it couldn't be checked.
pub(super) async fn recheck(visit: &Visit, approval: &Approval) -> Option<String> {
    if approval.kind != Approval::DRAFT || approval.state() != "pending" {
        return None;
    }
    match tokio::time::timeout(PATIENCE, haft_dispatch::recheck(&visit.registry, approval)).await {
        Ok(checked) => checked.err().map(|error| for_a_person(&error.message)),
        Err(_) => Some(
            "The mail server is slow to answer. The draft is checked again when you approve it."
                .into(),
        ),
    }
}

/// The mailbox words its advice for an agent.
pub(super) fn for_a_person(message: &str) -> String {
    let cause = message.split(" If it comes from the thread").next().unwrap_or_default();
    cause.replace("commit it again", "approve it again")
}

pub(super) async fn review(visit: &Visit, approval: &Approval, controls: Markup) -> Markup {
    let (draft, here) = (detail(approval), format!("/console/approvals/{}", approval.id));
    let dispatcher = visit.console.engine.dispatcher.clone();
    let thread = read_thread(dispatcher, &visit.person.caller, approval, PATIENCE).await;
    html! {
        @for warning in each(&draft["warnings"]) { (notice("warn", &words(&warning["message"]))) }
        .columns {
            section {
                h2 { "The thread" }
                @for message in each(&draft["thread"]) {
                    .card {
                        h3 { (words(&message["from"])) @if message["id"] == draft["replies_to"] { " " (tag("busy", "answered here")) } }
                        .dim { (words(&message["subject"])) @if let Ok(at) = time::parse(&words(&message["date"])) { ", " (layout::time(at)) } }
                        @if let Some(read) = thread.iter().find(|read| message["id"] == read.id) {
                            .text.letter { (read.text) }
                            @for note in &read.notes { p.dim { (note) } }
                        }
                        @else if !thread.is_empty() { p.dim { "Its text couldn't be read." } }
                    }
                }
                p.dim {
                    @if draft["forwards"].is_string() { "This forwards a message, which stands below its text." }
                    @else if draft["replies_to"].is_null() { "This starts a new conversation." }
                    @else if thread.is_empty() { "The messages' text couldn't be read." }
                    @else { "Haft read the senders and subjects itself. The text is as the mail plugin reads it." }
                }
            }
            section {
                h2 { "The exact message" }
                .card {
                    dl {
                        (fact("From", &words(&draft["from"])))
                        @for (name, key) in RECIPIENTS {
                            @for address in each(&draft[key]) {
                                dt { (name) }
                                dd { (words(address)) @if each(&draft["external"]).any(|external| external == address) { " " (tag("warn", "external")) } }
                            }
                        }
                        (fact("Subject", &words(&draft["subject"])))
                        @for file in each(&draft["attachments"]) {
                            (fact("Attached", &format!("{} ({}, {})", words(&file["name"]), words(&file["media_type"]), ByteSize(file["size"].as_u64().unwrap_or(0)))))
                        }
                    }
                    .text.letter { (words(&draft["text"])) }
                }
                @if draft["html"].is_string() {
                    p.dim { "Most recipients see this HTML in place of the text. Here it runs no script and loads no image." }
                    iframe sandbox="" title="The message as HTML" src={ (here) "/html" } {}
                    details { summary { "Its source, with any hidden text" } pre { (words(&draft["html"])) } }
                }
                p { a href={ (here) "/message.eml" } { "Download it, with its attachments" } }
                h2 { "The agent's evidence, which is not sent" }
                @if visit.person.covers_data_of(&visit.registry, &approval.binding.caller) { .card.text { (words(&draft["evidence"])) } }
                @else { (notice("quiet", "It is closed to you, as the agent has a wider scope or fewer masks than your role.")) }
                (controls)
                @if approval.state() == "pending" { (editor(visit, approval, &draft)) }
            }
        }
    }
}

fn editor(visit: &Visit, approval: &Approval, draft: &Value) -> Markup {
    let is_retry = visit.path.ends_with("/edit");
    let value = |key: &str| match &draft[key] {
        _ if is_retry => visit.fields.text(key).to_owned(),
        addresses @ Value::Array(_) => listed(addresses),
        text => text.as_str().unwrap_or_default().into(),
    };
    let fields = html! {
        @for (name, key) in RECIPIENTS.into_iter().chain([("Subject", "subject")]) { label { (name) input name=(key) required[matches!(key, "to" | "subject")] value=(value(key)); } }
        label { "Text" textarea name="text" rows="10" required { (value("text")) } }
        p.dim {
            "This makes a new draft with the same attachments, which is checked again and waits for approval."
            @if draft["html"].is_string() { " If you change the text, the HTML is dropped, and it goes as plain text." }
        }
        button #save { "Save as a new draft" }
    };
    html! { details #edit open[is_retry] { summary { "Edit" } (form(visit, &format!("approvals/{}/edit", approval.id), fields)) } }
}

pub(super) fn edit(visit: &Visit) -> Value {
    let mut edit =
        json!({ "subject": visit.fields.text("subject"), "text": visit.fields.text("text") });
    for (_, key) in RECIPIENTS {
        let addresses = visit.fields.text(key).split('"').step_by(2).collect::<String>();
        // What was in quotes is a name, which may have a comma.
        let addresses = addresses.split([',', ';', '，', '；']).map(str::trim);
        edit[key] = addresses.filter(|address| !address.is_empty()).collect();
    }
    edit
}

pub(crate) async fn html(visit: &Visit, id: &str) -> Answer {
    let mut html = detail(&find(visit, id).await?)["html"].as_str().unwrap_or_default().to_owned();
    // No policy stops a `link` from opening a connection ahead of time. A frame could hold one too.
    for name in ["<link", "<iframe"] {
        let starts: Vec<_> =
            html.to_ascii_lowercase().match_indices(name).map(|(at, _)| at).collect();
        starts.into_iter().for_each(|at| html.replace_range(at + 1..at + 2, "x"));
    }
    Ok(([(header::CONTENT_SECURITY_POLICY, HTML_POLICY)], Html(html)).into_response())
}

pub(crate) async fn message(visit: &Visit, id: &str) -> Answer {
    let frozen = visit.store().frozen(&find(visit, id).await?.item).await?;
    download("message.eml", frozen.ok_or_else(|| Problem::missing("message"))?.1)
}
