//! The tables that stand for one of a client's servers.

use std::path::{Path, PathBuf};

use haft_net::Hosts;
use haft_server::Runner;
use haft_types::config::resolve_path;
use toml::{Table, Value, toml};
use url::Url;

use super::{
    container::{DATA, Needs},
    entry::{Entry, Start, Word},
    secrets::{Vault, file_name, has_password, is_plain, names_secret, names_setting},
};
use crate::{
    commands::plugins::Edit,
    failure::{Failure, Result},
    print,
};

/// The name in the config for a server's name in the client.
pub(super) fn name_for(listed: &str) -> String {
    let name = file_name(listed);
    let start = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "server-" };
    format!("{start}{name}").chars().take(32).collect()
}

pub(super) struct Draft<'a> {
    name: &'a str,
    edit: &'a Edit,
    vault: &'a Vault,
    /// The files to write, and their contents.
    pub secrets: Vec<(PathBuf, String)>,
    needs: Needs,
}

impl<'a> Draft<'a> {
    pub(super) fn new(name: &'a str, edit: &'a Edit, vault: &'a Vault, yes: bool) -> Self {
        Self { name, edit, vault, secrets: Vec::new(), needs: Needs { yes, ..Needs::default() } }
    }

    pub(super) fn tables(&mut self, entry: &Entry) -> Result<String> {
        let name = self.name;
        let mut server = Table::new();
        let mut profile = String::new();
        match &entry.start {
            Start::Url { url, headers } => {
                server.insert("url".into(), self.value("url", url));
                let each =
                    headers.iter().map(|(header, word)| (header.clone(), self.value(header, word)));
                server.insert("headers".into(), each.collect::<Table>().into());
            }
            Start::Command { words, env } => {
                let runner = self.command(words, env, &entry.project, &mut server)?;
                match runner {
                    Some(runner) => {
                        let container = format!("{name}-server");
                        let table = self.needs.profile(&runner, &entry.project, self.edit)?;
                        profile = format!("\n{}", section("containers", &container, &table));
                        server.insert("container".into(), container.into());
                        server.insert("hosts".into(), self.needs.hosts().into());
                    }
                    None => self.leave_unconfined(&words[0].text, &mut server)?,
                }
            }
        }
        server.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
        let plugin = toml! { source = "builtin:mcp" prefix = "" grants.server = { server = name } };
        Ok(format!(
            "{}{profile}\n{}",
            section("servers", name, &server),
            section("plugins", name, &plugin)
        ))
    }

    /// Adds `command` and `env`.
    fn command(
        &mut self,
        words: &[Word],
        env: &[(String, Word)],
        project: &Path,
        server: &mut Table,
    ) -> Result<Option<Runner>> {
        let known: Vec<_> = words.iter().take_while(|word| word.variable.is_none()).collect();
        let known: Vec<_> = known.iter().map(|word| &*word.text).collect();
        let runner = Runner::of(&known).map_err(|why| Failure::failed(why + "."))?;
        let own_words = runner.as_ref().map_or(1, |runner| runner.words);
        if known
            .iter()
            .take(own_words)
            .any(|word| Url::parse(word).is_ok_and(|url| url.password().is_some()))
            || known.is_empty()
        {
            return Err(Failure::failed("its program or its package has a secret in its name."));
        }
        let mut command: Vec<Value> = known[..own_words].iter().map(|&word| word.into()).collect();
        if runner.is_none() && known[0].contains('/') {
            command[0] = resolve_path(project, known[0]).to_string_lossy().into_owned().into();
        }
        for (at, word) in words.iter().enumerate().skip(own_words) {
            // The option that it is the value of, if any.
            let own = word.text.split_once('=').map(|(option, _)| option);
            let before = Some(&*words[at - 1].text).filter(|option| !option.contains('='));
            let option = own.into_iter().chain(before).find(|option| option.starts_with('-'));
            command.push(self.setting(option.unwrap_or("argument"), word, project));
        }
        let each = env
            .iter()
            .map(|(variable, word)| (variable.clone(), self.setting(variable, word, project)));
        let mut env: Table = each.collect();
        // It would keep its file beside its own code, which no container can change.
        if known.iter().any(|word| word.starts_with("@modelcontextprotocol/server-memory"))
            && !env.contains_key("MEMORY_FILE_PATH")
        {
            env.insert("MEMORY_FILE_PATH".into(), format!("{DATA}/memory.jsonl").into());
            print::line("Its memory starts empty. The old one is in npx's cache, as memory.jsonl.");
        }
        server.insert("command".into(), command.into());
        server.insert("env".into(), env.into());
        Ok(runner)
    }

    /// A word of a command or its environment, which may name a path or a host.
    fn setting(&mut self, label: &str, word: &Word, project: &Path) -> Value {
        let at = word.text.find('=').filter(|_| word.text.starts_with('-')).map_or(0, |at| at + 1);
        let (option, value) = word.text.split_at(at);
        if let Ok(url) = Url::parse(value)
            && let Some(host) = url.host_str()
        {
            let usual = [("postgres", 5432), ("mysql", 3306), ("redis", 6379), ("mongodb", 27017)];
            let usual = usual.into_iter().find(|(scheme, _)| url.scheme().starts_with(scheme));
            let port = url.port_or_known_default().or(usual.map(|(_, port)| port));
            self.needs.hosts.insert(Hosts::entry_for(host, port));
        }
        let path = resolve_path(project, value);
        let is_spelled =
            value.starts_with(['/', '~', '.']) || (value.contains('/') && path.exists());
        // A bare word such as `notes` may or may not mean that folder, so it is left as it is.
        if !is_spelled && !value.is_empty() && path.exists() {
            self.needs.paths.insert(path.clone());
        }
        let folder = path.parent().filter(|folder| folder.parent().is_some());
        let found = [Some(&*path), folder].into_iter().flatten().find(|path| path.exists());
        match found.filter(|_| is_spelled && word.variable.is_none()) {
            Some(found) => {
                self.needs.paths.insert(found.into());
                format!("{option}{}", path.display()).into()
            }
            None => self.value(label, word),
        }
    }

    fn value(&mut self, label: &str, word: &Word) -> Value {
        let is_setting = (names_setting(label) && !has_password(&word.text))
            || (!names_secret(label) && is_plain(&word.text));
        let scheme = ["Bearer ", "Basic "].into_iter().find(|it| word.text.starts_with(it));
        let (mut secret, prefix) = match &word.variable {
            Some(variable) => (toml! { env = (variable.clone()) }, &*word.text),
            None if word.text.is_empty() || is_setting => {
                return word.text.clone().into();
            }
            None => {
                let prefix = scheme.unwrap_or_default();
                print::line(format!(
                    "Its {label} may be a secret, so it goes into a file, and is struck from results."
                ));
                let number = self.secrets.len();
                let path = self.vault.path(&format!("{}.{number}.{}", self.name, file_name(label)));
                let file = path.to_string_lossy().into_owned();
                self.secrets.push((path, word.text[prefix.len()..].into()));
                (toml! { file = file }, prefix)
            }
        };
        if !prefix.is_empty() {
            secret.insert("prefix".into(), prefix.into());
        }
        secret.into()
    }

    fn leave_unconfined(&self, program: &str, server: &mut Table) -> Result {
        let question = format!(
            "Haft has no container for `{program}`. Run it unconfined, with all of your rights, as \
             the client does now?"
        );
        if self.needs.yes || !print::confirm(&question) {
            return Err(Failure::failed(format!(
                "Haft has a container only for npx and uvx, and runs `{program}` unconfined only \
                 if you answer y to that."
            )));
        }
        server.insert("unconfined".into(), true.into());
        Ok(())
    }
}

/// A table as a person would write it: one line for each key, and for each key of a table in it.
fn section(group: &str, name: &str, table: &Table) -> String {
    let mut text = format!("[{group}.{name}]\n");
    for (key, value) in table {
        match value.as_table().filter(|_| key != "url") {
            Some(inner) => {
                for (inner, value) in inner {
                    text += &format!("{key}.{} = {value}\n", toml_edit::Key::new(inner));
                }
            }
            None => text += &format!("{key} = {value}\n"),
        }
    }
    text
}
