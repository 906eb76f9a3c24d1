//! `haft update` for a server: shows what it offers, and pins that once it is accepted.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use haft_packages::{OfferPin, ServerPin};
use haft_server::Survey;
use haft_types::{json, text::one_line};
use serde_json::Value;

use super::with_servers;
use crate::{
    args::Consent,
    commands::plugins::Edit,
    config::Config,
    failure::{Failure, Result},
    print,
};

pub async fn pin(config: &Config, path: &Path, name: &str, consent: Consent) -> Result {
    let survey = with_servers(config, async |servers| servers.survey(name, false).await).await?;
    accept(path, name, survey, consent)?;
    let edit = Edit::open(path)?;
    for broken in edit.load().await?.broken.iter().filter(|it| is_granted(&edit, &it.name, name)) {
        print::note(&format!(
            "warning: the plugin `{}` is left out: {}",
            broken.name, broken.reason
        ));
    }
    Ok(())
}

fn is_granted(edit: &Edit, plugin: &str, server: &str) -> bool {
    let plugin = serde_json::json!(edit.table("plugins", plugin));
    plugin["grants"].as_object().into_iter().flatten().any(|(_, grant)| grant["server"] == server)
}

pub(super) fn accept(path: &Path, name: &str, survey: Survey, consent: Consent) -> Result {
    let Survey { pin: mut new, hints } = survey;
    let mut edit = Edit::open(path)?;
    let old = edit.lock.servers.get(name).cloned();
    let earlier = old.clone().unwrap_or_default();
    keep_unchanged(&earlier, &mut new);
    if show_changes(name, &earlier, &new)
        && !consent.yes
        && !print::confirm(&format!("Pin these for `{name}`? Agents will read them."))
    {
        return Err(Failure::failed(format!(
            "`{name}` stays as it was pinned. Answer y, or pass --yes."
        )));
    }

    let claiming = hints.iter().filter(|(tool, hints)| hints.only_reads && !new.tools[*tool].reads);
    let (open, proposed): (Vec<_>, Vec<_>) = claiming.partition(|(_, hints)| hints.is_open_world);
    let names = |tools: &[(&String, _)]| {
        one_line(&tools.iter().map(|(tool, _)| tool.as_str()).collect::<Vec<_>>().join(", "))
    };
    if !open.is_empty() {
        print::line(format!(
            "\nThese say that they only read, but reach the open internet, where a read can carry \
             data out: {}\nThey count as writing, unless `reads` in [servers.{name}] names them.",
            names(&open)
        ));
    }
    if !proposed.is_empty() {
        print::line(format!("\nThe server says that these only read: {}", names(&proposed)));
        let question = "Believe that? They would never wait for an approval as `sensitive`.";
        if consent.accept_hints || (!consent.yes && print::confirm(question)) {
            for (tool, _) in proposed {
                new.tools.entry(tool.clone()).and_modify(|pin| pin.reads = true);
            }
        } else {
            print::line(format!(
                "They count as writing. To change that, run `haft update {name} --accept-hints`, or \
                 name some in `reads`."
            ));
        }
    }
    if old.as_ref() == Some(&new) {
        print::line(format!("The server `{name}` is up to date."));
        return Ok(());
    }
    let counts = lists(&new).map(|(noun, offers)| print::count(offers.len(), noun));
    edit.lock.servers.insert(name.into(), new);
    edit.save(false)?;
    print::line(format!("Pinned the server `{name}`: {}.", counts.join(", ")));
    Ok(())
}

fn lists(pin: &ServerPin) -> [(&'static str, &BTreeMap<String, OfferPin>); 3] {
    [("tool", &pin.tools), ("prompt", &pin.prompts), ("resource", &pin.resources)]
}

fn fields(pin: Option<&OfferPin>) -> json::Object {
    pin.and_then(|pin| serde_json::from_str(&pin.definition).ok()).unwrap_or_default()
}

/// What was accepted of a tool holds only while the tool stays the same.
fn keep_unchanged(old: &ServerPin, new: &mut ServerPin) {
    let new_lists = [&mut new.tools, &mut new.prompts, &mut new.resources];
    for ((_, old), new) in lists(old).into_iter().zip(new_lists) {
        for (key, pin) in new {
            if let Some(earlier) = old.get(key).filter(|it| fields(Some(it)) == fields(Some(pin))) {
                *pin = earlier.clone();
            }
        }
    }
}

/// Shows every word that is new, in schemas too, as a model reads them all. Returns whether anything differs.
fn show_changes(name: &str, old: &ServerPin, new: &ServerPin) -> bool {
    let mut differs = false;
    for ((noun, old), (_, new)) in lists(old).into_iter().zip(lists(new)) {
        for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let change = match (old.get(key), new.get(key)) {
                (None, _) => "new",
                (_, None) => "gone",
                (before, after) if before == after => continue,
                _ => "changed",
            };
            if !std::mem::replace(&mut differs, true) {
                print::line(format!("The server `{name}`:"));
            }
            print::line(format!("\n{noun} {} ({change})", one_line(key)));
            if new.contains_key(key) {
                show_fields(key, &fields(old.get(key)), &fields(new.get(key)));
            }
        }
    }
    differs
}

fn show_fields(key: &str, before: &json::Object, after: &json::Object) {
    let dropped = before.keys().filter(|field| !after.contains_key(*field));
    for field in after.keys().chain(dropped).filter(|it| before.get(*it) != after.get(*it)) {
        for (sign, value) in [('-', before.get(field)), ('+', after.get(field))] {
            let text = match value {
                Some(Value::String(text)) if text != key || field == "description" => text.clone(),
                None | Some(Value::String(_)) => continue,
                Some(other) => other.to_string(),
            };
            print::line(format!("  {sign} {field}: {}", one_line(&text)));
        }
    }
}
