//! Grants and settings as an operator types them.

use std::path::Path;

use haft_dispatch::{Sheet, Slot};
use haft_types::text;
use toml_edit::{Array, InlineTable, Value};

/// How a grant of this slot is written, for a question or an error.
pub fn form(slot: &Slot) -> String {
    let value = match &*slot.kind {
        "dir" | "repository" => "PATH",
        "http" => "URL",
        "tcp" => return "HOST:PORT".into(),
        "client" => return slot.rights.join(","),
        "metrics" | "queries" => return "NAME,NAME or *".into(),
        "container" => return "the name of a [containers.NAME] table".into(),
        _ => "NAME",
    };
    match rights(slot)[..] {
        [] | ["read"] => value.into(),
        ref all => format!("{value} to read, or {value}:{}", all.join(",")),
    }
}

/// `preview` comes with `draft`.
fn rights(slot: &Slot) -> Vec<&str> {
    slot.rights.iter().map(String::as_str).filter(|right| *right != "preview").collect()
}

pub fn slot<'a>(sheet: &'a Sheet, name: &str) -> Result<&'a Slot, String> {
    let slots = &sheet.manifest.slots;
    let found = slots.iter().find(|slot| slot.name == name);
    found.ok_or_else(|| {
        format!(
            "it has no slot `{name}`. {}",
            text::suggest(name, slots.iter().map(|slot| &*slot.name))
        )
    })
}

/// A path that was typed here, as the config at `base` must have it.
pub fn path_from(base: &Path, typed: &str) -> String {
    let absolute =
        haft_types::config::resolve_path(&std::env::current_dir().unwrap_or_default(), typed);
    match absolute.strip_prefix(base) {
        Ok(inside) => Path::new(".")
            .join(inside)
            .components()
            .collect::<std::path::PathBuf>()
            .to_string_lossy()
            .into(),
        Err(_) => absolute.to_string_lossy().into(),
    }
}

/// `typed` is as [`form`] says, or a whole table. `mount` is where a program that knows only WASI sees a directory.
pub fn grant(slot: &Slot, typed: &str, base: &Path, mount: Option<&str>) -> Result<Value, String> {
    if typed.starts_with('{') {
        return typed.parse().map_err(|error: toml_edit::TomlError| {
            format!("`{typed}` is not a TOML table: {}", error.message())
        });
    }
    let listed = |text: &str| Value::from(text.split(',').map(str::trim).collect::<Array>());
    let (value, access) = match typed.rsplit_once(':') {
        Some((value, "rw")) => (value, Some("read,write")),
        Some((value, "ro")) => (value, None),
        Some((value, named))
            if named.split(',').all(|right| right == "read" || rights(slot).contains(&right)) =>
        {
            (value, Some(named))
        }
        _ => (typed, None),
    };
    if matches!(&*value.trim().to_lowercase(), "" | "y" | "yes") {
        return Err(format!(
            "`{typed}` doesn't say what to grant for `{}`. Give {}.",
            slot.name,
            form(slot)
        ));
    }
    let mut table = InlineTable::new();
    let kind = slot.kind.as_str();
    table.insert(
        kind,
        match kind {
            "dir" | "repository" => path_from(base, value).into(),
            "client" | "metrics" | "queries" | "workflows" => listed(value),
            _ => value.into(),
        },
    );
    match access {
        Some(access) if kind == "http" && access.contains("write") => {
            table.insert("methods", listed("GET,HEAD,POST,PUT,PATCH,DELETE"))
        }
        Some(access) if kind != "http" => table.insert("access", listed(access)),
        _ => None,
    };
    mount.filter(|_| kind == "dir").map(|mount| table.insert("mount", mount.into()));
    Ok(table.into())
}

/// TOML if it is that, and otherwise text.
pub fn setting(typed: &str) -> Value {
    typed.parse().unwrap_or_else(|_| typed.into())
}
