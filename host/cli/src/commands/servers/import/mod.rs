//! `haft import`: moves the servers of a client's config behind Haft.
//!
//! A server leaves the client's file only once it works behind Haft. One that doesn't keeps its
//! tables, so the operator can mend those and import again.

mod container;
mod entry;
mod secrets;
mod tables;

use std::path::{Path, PathBuf};

use haft_host::{Builder, McpClient};
use haft_types::{json, text};
use serde_json::Value;

use self::{entry::Entry, secrets::Vault, tables::Draft};
use super::{login::log_in, pin, with_servers};
use crate::{
    args::Consent,
    commands::{init::client, plugins::Edit},
    config::Config,
    failure::{Failure, Result},
    print,
};

/// A client's config.
struct ClientFile {
    path: PathBuf,
    text: String,
    client: McpClient,
    servers: json::Object,
}

impl ClientFile {
    fn read(path: &Path) -> std::result::Result<Self, String> {
        let path = path.canonicalize().map_err(|error| format!("it can't be read ({error})"))?;
        let text = client::read(&path)?;
        let top = client::parse(&text)?.to_serde_value().unwrap_or_default();
        let lists = [McpClient::Claude, McpClient::Vscode].into_iter().filter_map(|client| {
            Some((client, top[client.key()].as_object().filter(|all| !all.is_empty())?.clone()))
        });
        match <[_; 1]>::try_from(lists.collect::<Vec<_>>()) {
            Ok([(client, servers)]) => Ok(Self { path, text, client, servers }),
            Err(found) if found.is_empty() => Err("it lists no server under `mcpServers` or \
                `servers`, at its top. Name a file such as .mcp.json, .cursor/mcp.json or \
                .vscode/mcp.json"
                .into()),
            Err(_) => Err("it has both `mcpServers` and `servers`. Remove the one that your \
                client doesn't read"
                .into()),
        }
    }

    /// The directory in which the client starts its servers.
    fn project(&self) -> &Path {
        let folder = self.path.parent().unwrap_or(&self.path);
        let is_editors = [".cursor", ".vscode"].iter().any(|name| folder.ends_with(name));
        folder.parent().filter(|_| is_editors).unwrap_or(folder)
    }
}

pub async fn import(config: &Config, path: &Path, file: &Path, consent: Consent) -> Result {
    let refuse = |why| Failure::usage(format!("{} was left as it is: {why}.", file.display()));
    let file = ClientFile::read(file).map_err(refuse)?;
    let path = std::path::absolute(path).map_err(Failure::usage)?;
    let mut haft = client::entry_for(file.client, &path).map_err(refuse)?;
    client::with_entry(&file.text, file.client, &haft).map_err(refuse)?;
    let vault = Vault::of(config)?;

    let mut moved = Vec::new();
    let mut stayed = 0;
    for (listed, value) in file.servers.iter().filter(|(name, _)| *name != client::NAME) {
        print::line(format!("\n== {listed}"));
        let attempt = async {
            let entry = Entry::read(value, file.project()).map_err(Failure::failed)?;
            let shown = path.parent().and_then(|base| file.path.strip_prefix(base).ok());
            let origin = format!("`{listed}` in {}", shown.unwrap_or(&file.path).display());
            let name = add_tables(&path, listed, &origin, &entry, &vault, consent)?;
            try_out(&path, &name, &entry, consent).await?;
            Ok::<_, Failure>(entry.variables)
        };
        match attempt.await {
            Ok(variables) => {
                for (name, reference) in variables {
                    haft["env"][name] = Value::String(reference);
                }
                moved.push(listed.as_str());
            }
            Err(failure) => {
                failure.report();
                print::line(format!(
                    "`{listed}` stays in the client's file, outside Haft's guards."
                ));
                stayed += 1;
            }
        }
    }
    if !moved.is_empty() {
        let rewritten = rewrite(&file, &haft, &moved).map_err(refuse)?;
        let copy = vault.keep_copy(&file.path)?;
        haft_packages::replace_file(&file.path, rewritten.as_bytes()).map_err(Failure::failed)?;
        print::line(format!(
            "\nMoved {} behind Haft, in {}. Restart the client to use it.\nThe old file may hold \
             secrets, so its copy is where no tool can read it: {}",
            print::count(moved.len(), "server"),
            path.display(),
            copy.display()
        ));
    } else if stayed == 0 {
        print::line(format!("{} has no server but Haft.", file.path.display()));
    }
    match stayed {
        0 => Ok(()),
        _ => Err(Failure::failed(format!(
            "{} could not be moved; see above. When you have mended that, run this again.",
            print::count(stayed, "server")
        ))),
    }
}

/// Adds the server's tables to the config, unless an earlier import has. Returns its name there.
fn add_tables(
    path: &Path,
    listed: &str,
    origin: &str,
    entry: &Entry,
    vault: &Vault,
    consent: Consent,
) -> Result<String> {
    let mut edit = Edit::open(path)?;
    let name = tables::name_for(listed);
    // By this, a later import knows that the tables are this entry's.
    let comment = format!("# Imported from {}\n[servers.{name}]", text::one_line(origin));
    if edit.text().contains(&comment) {
        print::line(format!(
            "It is already in {} as `{name}`, so that table is used.",
            path.display()
        ));
        return Ok(name);
    }
    if let Some(group) =
        ["servers", "plugins"].into_iter().find(|it| edit.table(it, &name).is_some())
    {
        return Err(Failure::failed(format!(
            "the config already has a [{group}.{name}]. Give the server another name in the \
             client's file."
        )));
    }
    let mut draft = Draft::new(&name, &edit, vault, consent.yes);
    let tables = draft.tables(entry)?;
    let Draft { secrets, .. } = draft;
    edit.appended = tables.replacen(&format!("[servers.{name}]"), &comment, 1);
    if let Err(error) = Builder::new().config_text(path, edit.text()).load() {
        return Err(Failure::failed(format!("its tables wouldn't be valid: {error}")));
    }
    for (file, secret) in secrets {
        vault.write(&file, secret.as_bytes())?;
    }
    edit.save(false)?;
    Ok(name)
}

/// Installs and pins the server, and sees that its plugin loads.
async fn try_out(path: &Path, name: &str, entry: &Entry, consent: Consent) -> Result {
    let config = Builder::new().config_file(path).load()?;
    let survey = with_servers(&config, async |servers| match servers.survey(name, false).await {
        Err(why) if entry.may_need_login() && !consent.yes => {
            log_in(servers, name, false).await.map_err(|also| format!("{why} Also, {also}"))?;
            servers.survey(name, false).await
        }
        survey => survey,
    });
    pin::accept(path, name, survey.await?, consent)?;
    make_room(path, name).await
}

/// Sees that the plugin loads, giving way where another has the same tool's name or resource's URI.
async fn make_room(path: &Path, name: &str) -> Result {
    let Err(failure) = Edit::open(path)?.try_out(name).await else { return Ok(()) };
    for [has_prefix, has_resources] in [[true, true], [false, false], [true, false]] {
        let mut edit = Edit::open(path)?;
        let Some(plugin) = edit.plugins().and_then(|all| all.get_mut(name)?.as_table_mut()) else {
            break;
        };
        if has_prefix {
            plugin.remove("prefix");
        }
        if !has_resources {
            for list in ["tools", "prompts"] {
                plugin["grants"]["server"][list] =
                    toml_edit::value(toml_edit::Array::from_iter(["*"]));
            }
        }
        if edit.try_out(name).await.is_ok() {
            if has_prefix {
                print::line(format!(
                    "Another plugin has a tool of the same name, so these start with `{name}_`."
                ));
            }
            if !has_resources {
                print::line(
                    "Another plugin has a resource with the same URI, so these are left out.",
                );
            }
            return edit.save(false);
        }
    }
    Err(failure)
}

/// The client's file with Haft in the place of the servers that were moved.
fn rewrite(file: &ClientFile, haft: &Value, moved: &[&str]) -> std::result::Result<String, String> {
    // The client may have written to it meanwhile.
    let text = client::read(&file.path)?;
    let root = client::parse(&client::with_entry(&text, file.client, haft)?.unwrap_or(text))?;
    let servers = root.object_value().and_then(|top| top.object_value(file.client.key()));
    for name in moved {
        while let Some(listed) = servers.as_ref().and_then(|servers| servers.get(name)) {
            listed.remove();
        }
    }
    Ok(root.to_string())
}
