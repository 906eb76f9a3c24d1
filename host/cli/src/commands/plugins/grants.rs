//! Grants and settings as an operator types them.

use std::path::Path;

use haft_capability::{Answer, Provider};
use haft_dispatch::{Sheet, Slot};
use haft_host::Providers;
use haft_types::text;
use toml_edit::Value;

/// Asks for the grants of one plugin, and writes each as the config will have it.
pub struct Grants<'a> {
    providers: &'a Providers,
    /// Where the config's relative paths start.
    base: &'a Path,
    is_wasi_only: bool,
    /// The kind of each grant so far.
    given: Vec<String>,
}

impl<'a> Grants<'a> {
    pub fn new(providers: &'a Providers, sheet: &Sheet, base: &'a Path) -> Self {
        Self { providers, base, is_wasi_only: sheet.shape != "plugin", given: Vec::new() }
    }

    fn provider(&self, slot: &Slot) -> Result<&'a dyn Provider, String> {
        self.providers.of_kind(&slot.kind).ok_or_else(|| {
            format!(
                "its slot `{}` is of the kind `{}`, which this Haft doesn't have. It may need a \
                 newer Haft.",
                slot.name, slot.kind
            )
        })
    }

    /// How a grant of this slot is written, for a question or an error.
    pub fn form(&self, slot: &Slot) -> Result<String, String> {
        let rights = slot.rights.iter().map(String::as_str).collect();
        Ok(self.provider(slot)?.question(&haft_capability::Slot { kind: &slot.kind, rights }))
    }

    /// The grant for what was typed, which is as [`form`](Self::form) says, or a whole table.
    pub fn grant(&mut self, slot: &Slot, typed: &str) -> Result<Value, String> {
        let earlier = self.given.iter().filter(|kind| **kind == slot.kind).count();
        self.given.push(slot.kind.clone());
        if typed.starts_with('{') {
            return parse_table(typed);
        }
        let (value, rights) = split_rights(slot, typed);
        if matches!(&*value.trim().to_lowercase(), "" | "y" | "yes") {
            return Err(format!(
                "`{typed}` doesn't say what to grant for `{}`. Give {}.",
                slot.name,
                self.form(slot)?
            ));
        }
        let Self { base, is_wasi_only, .. } = *self;
        let answer = Answer { kind: &slot.kind, value, rights, base, is_wasi_only, earlier };
        parse_table(&toml::Value::Table(self.provider(slot)?.grant_for(&answer)).to_string())
    }
}

fn parse_table(text: &str) -> Result<Value, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        format!("`{text}` is not a TOML table: {}", error.message())
    })
}

/// Takes the rights off the end of an answer, such as `./project:rw`.
fn split_rights<'a>(slot: &Slot, typed: &'a str) -> (&'a str, Vec<&'a str>) {
    let is_right = |word: &str| word == "read" || slot.rights.iter().any(|right| right == word);
    match typed.rsplit_once(':') {
        Some((value, "rw")) => (value, vec!["read", "write"]),
        Some((value, "ro")) => (value, Vec::new()),
        Some((value, named)) if named.split(',').all(is_right) => {
            (value, named.split(',').collect())
        }
        _ => (typed, Vec::new()),
    }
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

/// TOML if it is that, and otherwise text.
pub fn setting(typed: &str) -> Value {
    typed.parse().unwrap_or_else(|_| typed.into())
}
