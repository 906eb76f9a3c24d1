//! An imported server's container, and the questions about what it may see and reach.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use haft_net::Hosts;
use haft_server::Runner;
use haft_types::config::resolve_path;
use toml::{Table, Value, toml};

use crate::{
    commands::plugins::Edit,
    failure::{Failure, Result},
    print,
};

/// Where a contained server has a volume that lasts.
pub(super) const DATA: &str = "/data";

/// Clients' configs, which hold the keys of any server that isn't behind Haft.
const CLIENT_FILES: [&str; 3] = [".mcp.json", "mcp.json", "claude_desktop_config.json"];

/// What a server's profile takes from the config's own `node` or `python` profile.
const INHERITED: [&str; 7] = ["image", "dockerfile", "setup", "env", "network", "user", "limits"];

/// What a server's entry suggests that it needs.
#[derive(Default)]
pub(super) struct Needs {
    /// Whether to ask nothing, and take each question's proposal.
    pub yes: bool,
    /// The paths that its words name.
    pub paths: BTreeSet<PathBuf>,
    /// The hosts of the URLs in its words.
    pub hosts: BTreeSet<String>,
}

impl Needs {
    /// `None` takes the proposal.
    fn ask(&self, question: &str) -> Option<String> {
        (!self.yes).then(|| print::ask(question)).flatten().filter(|answer| !answer.is_empty())
    }

    /// The keys of its `[containers]` table.
    pub(super) fn profile(&self, runner: &Runner, project: &Path, edit: &Edit) -> Result<Table> {
        // The full Python image has git and a compiler, which many of these servers need.
        let (language, image) =
            if runner.is_node { ("node", "node:22-slim") } else { ("python", "python:3.12") };
        let mut profile = match edit.table("containers", language) {
            Some(own) => own.into_iter().filter(|(key, _)| INHERITED.contains(&&**key)).collect(),
            None => toml! { image = image },
        };
        profile.insert("cache".into(), DATA.into());
        if let Value::Table(env) = profile.entry("env").or_insert(Table::new().into()) {
            env.insert("HOME".into(), DATA.into());
        }
        let mounts = self.mounts()?;
        let mut sources = mounts.iter().filter_map(|mount| mount["source"].as_str());
        if sources
            .any(|source| project.starts_with(source) || Path::new(source).starts_with(project))
        {
            profile.insert("workdir".into(), project.to_string_lossy().into_owned().into());
        }
        if mounts.is_empty() {
            print::line("It sees none of your files. If it needs some, give its profile `mounts`.");
        } else {
            profile.insert("mounts".into(), mounts.into());
        }
        Ok(profile)
    }

    /// Each is at its own path in the container, so the server's arguments and results stay true.
    fn mounts(&self) -> Result<Vec<Table>> {
        let mut granted = BTreeMap::new();
        for path in &self.paths {
            // A program saves a file by way of another beside it, such as a journal.
            let folder = path.parent().filter(|_| path.is_file());
            let write =
                folder.map_or("write too".into(), |it| format!("change all of {}", it.display()));
            let question = format!(
                "It names {}. May it read that, {write}, or neither? [R/w/n]",
                path.display()
            );
            match self.ask(&question).map(|answer| answer.to_lowercase()).as_deref() {
                None | Some("r" | "read" | "y") => _ = granted.entry(path.clone()).or_insert(false),
                Some("w" | "write") => drop(granted.insert(folder.unwrap_or(path).into(), true)),
                Some(_) => {}
            }
        }
        while let Some(typed) =
            self.ask("Another directory for it? Give PATH, PATH:rw, or nothing:")
        {
            let path = std::env::current_dir().map_err(Failure::failed)?;
            let path = resolve_path(&path, typed.trim_end_matches(":rw"));
            match path.exists() {
                true => drop(granted.insert(path, typed.ends_with(":rw"))),
                false => print::note(&format!("There is no {}.", path.display())),
            }
        }
        let mut mounts = Vec::new();
        for (path, &writable) in &granted {
            // Mounts can't nest.
            if let Some(outer) = path.ancestors().skip(1).find(|outer| granted.contains_key(*outer))
            {
                print::line(format!(
                    "{} goes by the answer for {}.",
                    path.display(),
                    outer.display()
                ));
                continue;
            }
            let text = path.to_string_lossy().into_owned();
            print::line(format!("It can {} {text}.", if writable { "change" } else { "read" }));
            let mut mount = toml! { source = (text.clone()) target = text writable = writable };
            // A file that was named by itself is meant, even if it is a key.
            if path.is_file() {
                mount.insert("allow".into(), vec!["**"].into());
            } else {
                mount.insert("deny".into(), CLIENT_FILES.to_vec().into());
            }
            mounts.push(mount);
        }
        Ok(mounts)
    }

    pub(super) fn hosts(&self) -> Vec<String> {
        let check = |hosts: &[String]| Value::from(hosts.to_vec()).try_into::<Hosts>();
        let valid = self.hosts.iter().filter(|host| check(std::slice::from_ref(host)).is_ok());
        let proposed: Vec<_> = valid.cloned().collect();
        let shown = if proposed.is_empty() { "none".into() } else { proposed.join(", ") };
        loop {
            let hosts = match self
                .ask(&format!("Which hosts may it reach, as in api.example? [{shown}]"))
            {
                None => proposed.clone(),
                Some(typed) if typed == "none" => Vec::new(),
                Some(typed) => {
                    typed.split([',', ' ']).filter(|it| !it.is_empty()).map(String::from).collect()
                }
            };
            match check(&hosts) {
                Ok(checked) => {
                    print::line(format!(
                        "It can reach {checked}. `haft trace` names any that it is refused."
                    ));
                    return hosts;
                }
                Err(error) => print::note(&format!("{}.", error.message())),
            }
        }
    }
}
