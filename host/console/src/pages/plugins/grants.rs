//! One plugin's grants, with the use of each of their rights.

use haft_dispatch::{GrantUse, Plugin, Registry, Slot, Usage};
use haft_types::text;
use maud::{Markup, html};

use crate::layout::{self, notice, plain, table, tag};

/// With no `usage`, nothing is said of use.
pub(super) fn card(registry: &Registry, plugin: &Plugin, usage: Option<&Usage>) -> Markup {
    let mut rows = Vec::new();
    for slot in &plugin.manifest.slots {
        let grants = plugin.grants.get(&slot.name).map_or(&[][..], Vec::as_slice);
        if grants.is_empty() {
            rows.push([asked_for(slot), html! { span.dim { "Nothing" } }, html! {}]);
        }
        let uses = usage.map(|usage| (usage, usage.of_slot(registry, plugin, slot)));
        for (index, grant) in grants.iter().enumerate() {
            let used = uses.as_ref().map(|(usage, all)| use_of(&all[index], usage));
            rows.push([asked_for(slot), plain(grant.summary()), used.unwrap_or_default()]);
        }
    }
    html! {
        .card.grants {
            h3 { (plugin.name) " " span.dim { (text::one_line(&plugin.manifest.version)) } }
            p.dim { (text::one_line(&plugin.manifest.description)) }
            @for warning in &plugin.warnings { (notice("warn", warning)) }
            @if rows.is_empty() { p { "It asks for no handle." } }
            @else { (table(["Asked for", "Granted", "Use"], 0, rows)) }
        }
    }
}

fn asked_for(slot: &Slot) -> Markup {
    html! {
        code { (slot.name) } " (" (text::one_line(&slot.rights.join(", "))) ")"
        br; span.dim { (text::one_line(&slot.reason)) }
    }
}

fn use_of(grant: &GrantUse, usage: &Usage) -> Markup {
    let unused = match usage.is_complete {
        true => tag("warn", "unused: consider removing it"),
        false => tag("quiet", "unused so far"),
    };
    html! {
        @if !grant.is_needed { (unused) } @else {
            @for right in &grant.rights {
                div {
                    (text::one_line(&right.right)) " "
                    @match (right.used_at, &right.held_by) {
                        (Some(at), _) => span.dim { (layout::time(at)) },
                        (None, Some(tool)) => span.dim { "needed by " (tool) },
                        (None, None) => (unused),
                    }
                }
            }
        }
    }
}
