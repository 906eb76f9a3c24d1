//! Renders a [`Review`]: exactly what waits, beside what led up to it.

use std::time::Duration;

use axum::{
    http::header,
    response::{Html, IntoResponse},
};
use haft_dispatch::{
    read_context,
    review::{Block, Context, Excerpt, Field, Format, Review},
};
use haft_store::Approval;
use haft_types::{text::printable, time};
use maud::{Markup, html};

use super::find;
use crate::{
    layout::{self, notice, tag},
    visit::{self, Answer, Problem, Visit},
};

/// A page doesn't wait longer than this for another server.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);

/// Gives a frame no script, no origin, no forms and no network.
const HTML_POLICY: &str =
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'";

/// `controls` are the forms that decide it.
pub(super) async fn render(
    visit: &Visit,
    approval: &Approval,
    review: &Review,
    controls: Markup,
) -> Markup {
    let here = format!("/console/approvals/{}", approval.id);
    let dispatcher = visit.console.engine.dispatcher.clone();
    let excerpts = read_context(dispatcher, &visit.person.caller, approval, review, PATIENCE).await;
    let prose = || review.body.iter().filter(|block| matches!(block.format, Format::Prose));
    let fields = || review.parties.iter().chain(&review.fields);
    let item = html! {
        h2 { (review.wording.heading) }
        @if fields().next().is_some() || prose().next().is_some() {
            .card {
                (field_list(fields()))
                @for block in prose() { .text.letter { (printable(&block.text)) } }
            }
        }
        @for block in &review.body { (below_the_card(block, &here)) }
        @if let Some(download) = &review.download { p { a href={ (here) "/" (download.name) } { (download.label) } } }
        @if let Some(evidence) = &review.evidence {
            h2 { (evidence.title) }
            @if visit.person.covers_data_of(&visit.registry, &approval.binding.caller) { .card.text { (printable(&evidence.text)) } }
            @else { (notice("quiet", "It is closed to you, as the agent has a wider scope or fewer masks than your role.")) }
        }
        (controls)
    };
    html! {
        @for warning in &review.warnings { (notice("warn", &warning.message)) }
        @match &review.context {
            Some(context) => .columns { section { (context_cards(context, &excerpts)) } section.main { (item) } },
            None => (item),
        }
    }
}

/// A field with no value is left out.
pub(super) fn field_list<'a>(fields: impl Iterator<Item = &'a Field>) -> Markup {
    html! {
        dl {
            @for field in fields.filter(|field| !field.value.is_empty()) {
                dt { (field.name) }
                dd { (printable(&field.value)) @if let Some(words) = field.tag { " " (tag("warn", words)) } }
            }
        }
    }
}

fn below_the_card(block: &Block, here: &str) -> Markup {
    match block.format {
        Format::Prose => html! {},
        Format::Code => html! {
            h3.text { (printable(&block.title)) }
            @if !block.text.is_empty() { pre.whole { (printable(&block.text)) } }
        },
        Format::Html { note } => html! {
            p.dim { (note) " Here it runs no script and loads no image." }
            iframe sandbox="" title=(block.title) src={ (here) "/html" } {}
            details { summary { "Its source, with any hidden text" } pre { (printable(&block.text)) } }
        },
    }
}

fn context_cards(context: &Context, excerpts: &[Excerpt]) -> Markup {
    let reader = context.reader.as_ref().filter(|_| !excerpts.is_empty());
    html! {
        h2 { (context.title) }
        @for (entry, excerpt) in context.with(excerpts) {
            .card {
                h3 { (printable(&entry.author)) @if let Some(mark) = entry.mark { " " (tag("busy", mark)) } }
                .dim { (printable(&entry.title)) @if let Ok(at) = time::parse(&entry.time) { ", " (layout::time(at)) } }
                @if let Some(excerpt) = excerpt {
                    (field_list(excerpt.fields.iter()))
                    .text.letter { (printable(&excerpt.text)) }
                    @if !excerpt.quoted.is_empty() {
                        details { summary { "The earlier mail that it quotes" } .text { (printable(&excerpt.quoted)) } }
                    }
                    @for note in &excerpt.notes { p.dim { (printable(note)) } }
                }
                @else if !excerpts.is_empty() { p.dim { "Its text couldn't be read." } }
            }
        }
        p.dim { (reader.map_or(context.note, |reader| reader.note)) }
    }
}

/// The content of the frame that shows a review's HTML.
pub(crate) async fn html(visit: &Visit, id: &str) -> Answer {
    let review = visit.registry.approval_kinds().review(&find(visit, id).await?)?;
    let block = review.body.into_iter().find(|block| matches!(block.format, Format::Html { .. }));
    let mut html = block.map(|block| block.text).unwrap_or_default();
    // No policy stops a `link` from opening a connection ahead of time. A frame could hold one too.
    for name in ["<link", "<iframe"] {
        for (at, _) in html.to_ascii_lowercase().match_indices(name) {
            html.replace_range(at + 1..at + 2, "x");
        }
    }
    Ok(([(header::CONTENT_SECURITY_POLICY, HTML_POLICY)], Html(html)).into_response())
}

pub(crate) async fn download(visit: &Visit, id: &str, name: &str) -> Answer {
    let approval = find(visit, id).await?;
    let missing = || Problem::missing("file");
    let kind = visit.registry.approval_kinds().find(&approval)?.ok_or_else(missing)?;
    let offered = kind.review(&approval)?.download.filter(|download| download.name == name);
    let offered = offered.ok_or_else(missing)?;
    let bytes = kind.download(visit.store(), &approval).await?.ok_or_else(missing)?;
    let (stem, ending) = offered.name.rsplit_once('.').unwrap_or_default();
    let short_id = &approval.id[approval.id.len().saturating_sub(8)..];
    visit::download(&[stem, &visit::day(approval.created_at), short_id], ending, bytes)
}
