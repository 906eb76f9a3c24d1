//! `haft init --client`: adds Haft to a client's config, and leaves the rest of the file as it is.

use std::{io::ErrorKind, path::Path};

use haft_types::text;
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstRootNode},
};
use serde_json::{Value, json};

use crate::{
    args::Client,
    failure::{Failure, Result},
    print,
};

const NAME: &str = "haft";
const MAX_BYTES: u64 = 4 << 20;

/// With absolute paths, as clients start servers from any directory.
fn entry(client: Client, config: &Path) -> Value {
    let command =
        std::env::current_exe().map_or("haft".into(), |exe| exe.to_string_lossy().into_owned());
    let args = ["serve", "--config", &config.to_string_lossy()];
    match client {
        Client::Vscode => json!({ "type": "stdio", "command": command, "args": args }),
        _ => json!({ "command": command, "args": args }),
    }
}

pub(super) fn print(client: Client, config: &Path) {
    print::json(&json!({ client.key(): { NAME: entry(client, config) } }));
}

pub(super) fn merge(client: Client, config: &Path) -> Result {
    let file = client.file(config.parent().unwrap_or(config));
    let refuse = |why: String| {
        print(client, config);
        Failure::usage(format!("{} was left as it is: {why}.", file.display()))
    };
    let Some(merged) =
        read(&file).and_then(|old| with_entry(&old, client, config)).map_err(refuse)?
    else {
        print::line(format!("{} already starts this Haft.", file.display()));
        return Ok(());
    };
    // If this fails, so does the write, which says why.
    let _ = file.parent().map(std::fs::create_dir_all);
    haft_packages::replace_file(&file, merged.as_bytes()).map_err(Failure::failed)?;
    print::line(format!("Added Haft to {}. Restart the client to use it.", file.display()));
    Ok(())
}

fn read(file: &Path) -> std::result::Result<String, String> {
    let bytes = match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        Ok(found) if !found.is_file() || found.len() > MAX_BYTES => {
            return Err("it is not a file of at most 4MiB. Add the entry above by hand".into());
        }
        _ => std::fs::read(file).map_err(|error| format!("it can't be read ({error})"))?,
    };
    text::decode(&bytes).ok_or("it is not UTF-8 text. Save it as UTF-8".into())
}

/// `None` if it has the entry already.
fn with_entry(
    old: &str,
    client: Client,
    config: &Path,
) -> std::result::Result<Option<String>, String> {
    // Editors allow comments and trailing commas. The rest is more likely a slip.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(old, &options)
        .map_err(|error| format!("it is not JSON ({error}). Correct it, and run this again"))?;
    let (key, entry) = (client.key(), entry(client, config));
    let servers = root.object_value_or_create().and_then(|top| top.object_value_or_create(key));
    let servers =
        servers.ok_or_else(|| format!("it should be an object, with an object in `{key}`"))?;
    match servers.get(NAME).and_then(|found| found.value()?.to_serde_value()) {
        Some(found) if ["command", "args"].iter().all(|key| found[key] == entry[key]) => Ok(None),
        // Its arguments may be what narrows it, as a --role does.
        Some(_) => Err(format!(
            "it has another server named `{NAME}`. Remove that and run this again, or add the \
             entry above under another name"
        )),
        None => {
            servers.append(NAME, input(&entry));
            Ok(Some(root.to_string()))
        }
    }
}

/// An entry has only strings in it.
fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, field)| (key.clone(), input(field))).collect(),
        ),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        text => text.as_str().unwrap_or_default().into(),
    }
}
