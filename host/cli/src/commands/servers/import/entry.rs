//! One server of a client's config, with the client's own variables worked out.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

/// Keys that say nothing of what a server is or may do.
const IGNORED: [&str; 7] =
    ["description", "timeout", "autoApprove", "alwaysAllow", "gallery", "version", "name"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Listed {
    #[serde(rename = "type", alias = "transport")]
    transport: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<Value>,
    #[serde(default)]
    env: IndexMap<String, Value>,
    #[serde(alias = "serverUrl")]
    url: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, Value>,
    #[serde(default)]
    disabled: bool,
}

/// Some text, and then perhaps the value of one of the client's variables.
#[derive(Clone)]
pub(super) struct Word {
    pub text: String,
    pub variable: Option<String>,
}

pub(super) enum Start {
    Command { words: Vec<Word>, env: Vec<(String, Word)> },
    Url { url: Word, headers: Vec<(String, Word)> },
}

pub(super) struct Entry {
    pub start: Start,
    /// Where its relative paths start.
    pub project: PathBuf,
    /// What the client must set for Haft, each with the client's own way to write its value.
    pub variables: BTreeMap<String, String>,
}

impl Entry {
    /// The error is a sentence that says why it can't be moved.
    pub(super) fn read(value: &Value, project: &Path) -> Result<Self, String> {
        let mut value = value.clone();
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|key, value| !IGNORED.contains(&key.as_str()) && !value.is_null());
        }
        let listed: Listed = serde_json::from_value(value).map_err(|error| {
            // The message quotes a wrong value, which may be a secret.
            let message = error.to_string();
            match message.strip_prefix("unknown field ").and_then(|rest| rest.split(',').next()) {
                Some(key) => format!(
                    "Haft has nothing in the place of its key {key}. Remove that, or write its \
                     [servers] table by hand."
                ),
                None => "it should have a `command` and a list of `args`, or a `url`.".into(),
            }
        })?;
        let listed = listed.without_bridge().unwrap_or(listed);
        if listed.disabled {
            return Err("it is disabled. Enable it, or remove it.".into());
        }
        let mut reader = Reader { project, variables: BTreeMap::new() };
        let start = match (listed.command, listed.url) {
            _ if listed.transport.is_some_and(|it| it == "sse" || it == "ws") => {
                return Err(
                    "Haft speaks only stdio and Streamable HTTP. Give the server's URL for \
                    that, which often ends in /mcp, with \"type\": \"http\"."
                        .into(),
                );
            }
            (Some(command), None) => {
                // Cursor also takes a whole command line here.
                let is_line = listed.args.is_empty()
                    && ["npx ", "uvx "].iter().any(|runner| command.starts_with(runner))
                    && !command.contains(['"', '\'', '\\']);
                let first =
                    if is_line { command.split_whitespace().collect() } else { vec![&*command] };
                let words = first.into_iter().map(Value::from).chain(listed.args);
                let words = words.map(|word| reader.word(&word)).collect::<Result<_, _>>()?;
                Start::Command { words, env: reader.named(listed.env)? }
            }
            (None, Some(url)) => Start::Url {
                url: reader.word(&url.into())?,
                headers: reader.named(listed.headers)?,
            },
            _ => return Err("it should have either a `command` or a `url`.".into()),
        };
        Ok(Self { start, project: project.into(), variables: reader.variables })
    }

    pub(super) fn may_need_login(&self) -> bool {
        matches!(&self.start, Start::Url { headers, .. } if headers.is_empty())
    }
}

impl Listed {
    /// `npx mcp-remote URL` only stands in for a client that can't reach a URL, as Haft can.
    fn without_bridge(&self) -> Option<Self> {
        let words = self.args.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?;
        let mut words = words.into_iter().skip_while(|word| ["-y", "--yes"].contains(word));
        let is_bridge = self.command.as_ref()?.ends_with("npx")
            && words.next()?.split('@').next() == Some("mcp-remote");
        let url = words.next().filter(|url| is_bridge && !url.ends_with("/sse"))?;
        let mut headers = IndexMap::new();
        while let Some(option) = words.next() {
            let (name, value) = words.next().filter(|_| option == "--header")?.split_once(':')?;
            // The bridge takes `${NAME}` from its own variables.
            let value = self.env.iter().fold(value.trim().to_owned(), |value, (name, own)| {
                value.replace(&format!("${{{name}}}"), own.as_str().unwrap_or_default())
            });
            headers.insert(name.trim().into(), value.into());
        }
        Some(Self { url: Some(url.into()), headers, disabled: self.disabled, ..Self::default() })
    }
}

struct Reader<'a> {
    project: &'a Path,
    variables: BTreeMap<String, String>,
}

impl Reader<'_> {
    fn named(&mut self, all: IndexMap<String, Value>) -> Result<Vec<(String, Word)>, String> {
        let set = all.into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| Ok((name, self.word(&value)?))).collect()
    }

    /// Claude writes `${NAME}`, and Cursor and VS Code `${env:NAME}`. VS Code asks for an `${input:id}`.
    fn word(&mut self, value: &Value) -> Result<Word, String> {
        let whole = value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut text = String::new();
        let mut rest = &*whole;
        while let Some((before, after)) = rest.split_once("${")
            && let Some((inner, after)) = after.split_once('}')
        {
            text += before;
            rest = after;
            let (name, default) = match inner.strip_prefix("env:").unwrap_or(inner).split_once(":-")
            {
                Some((name, default)) => (name, Some(default)),
                None => (inner.strip_prefix("env:").unwrap_or(inner), None),
            };
            let is_unset = || std::env::var_os(name).is_none();
            match name {
                "workspaceFolder" | "workspaceRoot" => text += &self.project.to_string_lossy(),
                "userHome" | "HOME" => {
                    text += &std::env::home_dir().unwrap_or_default().to_string_lossy()
                }
                "pathSeparator" | "/" => text += "/",
                _ if let Some(default) = default.filter(|_| is_unset()) => text += default,
                _ if rest.is_empty() => {
                    let variable = match name.strip_prefix("input:") {
                        Some(id) => super::secrets::file_name(id).replace('-', "_").to_uppercase(),
                        None => name.into(),
                    };
                    self.variables.insert(variable.clone(), format!("${{{inner}}}"));
                    return Ok(Word { text, variable: Some(variable) });
                }
                _ => {
                    return Err(format!(
                        "it has the variable `{name}` in the middle of a value, and Haft takes one \
                         only at the end. Put the whole value into one variable."
                    ));
                }
            }
        }
        Ok(Word { text: text + rest, variable: None })
    }
}
