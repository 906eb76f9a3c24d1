//! The languages that `haft init` recognises. Each gets a container profile, with commands to test, lint and format.

mod go;
mod node;
mod python;
mod rust;
mod test_script;

use std::{io::Read, path::Path};

/// For a file such as `package.json`. One that is larger counts as empty.
const MAX_BYTES: u64 = 4 << 20;
const PATH_OR_ALL: &str = r#"params.path = { type = "path", default = "." }"#;

/// The project's top directory.
#[derive(Clone, Copy)]
pub(super) struct Project<'a>(pub &'a Path);

impl Project<'_> {
    pub(super) fn profiles(self) -> Vec<Profile> {
        let recognisers = [python::profile, node::profile, rust::profile, go::profile];
        recognisers.into_iter().filter_map(|recognise| recognise(self)).collect()
    }

    fn has(self, name: &str) -> bool {
        self.0.join(name).is_file()
    }

    fn present(self, names: &[&'static str]) -> Vec<&'static str> {
        names.iter().copied().filter(|name| self.has(name)).collect()
    }

    /// Whether a file's name starts in one of these ways.
    fn has_starting(self, starts: &[&str]) -> bool {
        let mut entries = self.0.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| {
            let name = entry.file_name();
            starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        })
    }

    /// The start of a file's text. It is empty if there is no such file.
    fn read(self, name: &str) -> String {
        let mut bytes = Vec::new();
        if self.has(name)
            && let Ok(file) = std::fs::File::open(self.0.join(name))
        {
            let _ = file.take(MAX_BYTES).read_to_end(&mut bytes);
        }
        haft_types::text::decode(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into())
    }
}

/// One `[containers.NAME]`, and the plugin that offers its commands.
pub(super) struct Profile {
    pub language: &'static str,
    pub name: &'static str,
    /// The table's first keys, as TOML.
    keys: String,
    /// The files that say what `setup` installs.
    expect: Vec<&'static str>,
    pub commands: Vec<Command>,
    /// What couldn't be read, and what follows from that.
    pub caveat: Option<String>,
}

pub(super) struct Command {
    pub name: &'static str,
    description: String,
    /// `argv`, `params` and `timeout`, as TOML.
    keys: String,
    /// Whether its changes are kept.
    pub writable: bool,
}

impl Command {
    /// One that may write as it likes, with nothing kept.
    fn scratch(name: &'static str, description: impl Into<String>, keys: &[&str]) -> Self {
        Self { name, description: description.into(), keys: keys.join("\n"), writable: false }
    }

    fn writable(name: &'static str, description: impl Into<String>, keys: &[&str]) -> Self {
        Self { writable: true, ..Self::scratch(name, description, keys) }
    }
}

impl Profile {
    /// `allow` is the mount's `allow` line, or empty.
    pub(super) fn to_toml(&self, plugin: &str, allow: &str) -> String {
        let Self { name, keys, expect, .. } = self;
        let writable = match self.commands.iter().any(|command| command.writable) {
            true => "# Only for the commands that say `writable = true` too.\nwritable = true\n",
            false => "",
        };
        let mut text = format!(
            "# Commands run in a container with no network. What a `scratch` command writes is \
             thrown away.\n[containers.{name}]\n{keys}expect = {expect:?}\n\n\
             [[containers.{name}.mounts]]\nsource = \".\"\ntarget = \"/workspace\"\n{writable}{allow}"
        );
        for command in &self.commands {
            text.push_str(&format!(
                "\n[containers.{name}.commands.{}]\ndescription = {}\n{}\n{} = true\n",
                command.name,
                toml::Value::from(command.description.as_str()),
                command.keys,
                if command.writable { "writable" } else { "scratch" },
            ));
        }
        text.push_str(&format!(
            "\n[plugins.{plugin}]\nsource = \"builtin:exec\"\ngrants.box = {{ container = \
             \"{name}\" }}\n"
        ));
        text
    }
}
