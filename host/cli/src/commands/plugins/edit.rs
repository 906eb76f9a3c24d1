//! Changing the config and the lock together, keeping the operator's comments.

use std::path::{Path, PathBuf};

use haft_host::Builder;
use haft_packages::{Lock, replace_file};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::{
    config::{Config, Origin},
    failure::{Failure, Result},
    host,
};

pub struct Edit {
    pub path: PathBuf,
    pub lock: Lock,
    document: DocumentMut,
    /// Tables to put at the end.
    pub appended: String,
    has_crlf: bool,
}

impl Edit {
    /// The file needn't exist.
    pub fn open(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(Failure::usage)?;
        let config = if path.exists() {
            Builder::new().config_file(&path).load()?
        } else {
            Config::default()
        };
        let document = config
            .documents
            .first()
            .map_or("", |document| &document.text)
            .parse()
            .map_err(Failure::usage)?;
        let has_crlf = std::fs::read(&path).is_ok_and(|bytes| bytes.contains(&b'\r'));
        let lock = Lock::read(&Config::lock_beside(&path)).map_err(Failure::usage)?;
        Ok(Self { path, lock, document, appended: String::new(), has_crlf })
    }

    pub fn base(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn plugins(&mut self) -> Option<&mut dyn TableLike> {
        self.document.get_mut("plugins").and_then(Item::as_table_like_mut)
    }

    /// The table `[GROUP.NAME]`.
    pub fn table(&self, group: &str, name: &str) -> Option<toml::Table> {
        let whole: toml::Table = self.document.to_string().parse().ok()?;
        whole.get(group)?.get(name)?.as_table().cloned()
    }

    /// The names of the `[servers.NAME]` tables.
    pub fn servers(&self) -> Vec<String> {
        let tables = self.document.get("servers").and_then(Item::as_table_like);
        tables.into_iter().flat_map(|tables| tables.iter()).map(|(name, _)| name.into()).collect()
    }

    /// Each plugin's name and source.
    pub fn sources(&mut self) -> Vec<(String, String)> {
        let each = self.plugins().into_iter().flat_map(|plugins| plugins.iter());
        each.filter_map(|(name, table)| Some((name.into(), table.get("source")?.as_str()?.into())))
            .collect()
    }

    pub fn require(&mut self, name: &str) -> Result<String> {
        let all = self.sources();
        all.iter().find(|(known, _)| known == name).map(|(_, source)| source.clone()).ok_or_else(
            || {
                let near =
                    haft_types::text::suggest(name, all.iter().map(|(name, _)| name.as_str()));
                Failure::usage(format!("{} has no plugin `{name}`. {near}", self.path.display()))
            },
        )
    }

    /// The comment directly above its table goes with it. Any before that is about something else, and stays.
    pub fn remove(&mut self, name: &str) {
        let Some(Item::Table(table)) = self.plugins().and_then(|plugins| plugins.remove(name))
        else {
            return;
        };
        let above = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
        let Some((kept, _)) = above.rsplit_once("\n\n").filter(|(kept, _)| kept.contains('#'))
        else {
            return;
        };
        let mut next: Option<isize> = None;
        each_header(&mut self.document, &mut |other| {
            next = next
                .into_iter()
                .chain(other.position().filter(|at| Some(*at) > table.position()))
                .min();
        });
        match next {
            Some(_) => each_header(&mut self.document, &mut |other| {
                if other.position() == next {
                    let own = other
                        .decor()
                        .prefix()
                        .and_then(|prefix| prefix.as_str())
                        .unwrap_or_default()
                        .to_owned();
                    other.decor_mut().set_prefix(format!("{kept}\n{own}"));
                }
            }),
            None => self.document.set_trailing(format!(
                "{kept}\n{}",
                self.document.trailing().as_str().unwrap_or_default()
            )),
        }
    }

    pub fn text(&self) -> String {
        let old = self.document.to_string();
        match (old.trim_end_matches('\n'), &*self.appended) {
            (_, "") => old,
            ("", new) => new.into(),
            (old, new) => format!("{old}\n\n{new}"),
        }
    }

    /// Loads the plugins as the files would have them, before they are changed.
    pub async fn load(&self) -> Result<haft_dispatch::Registry> {
        let mut config = Builder::new().config_text(&self.path, self.text()).load()?;
        config.lock = self.lock.clone();
        Ok(host::load_registry(&config, None).await?)
    }

    /// As [`load`](Self::load), and fails unless this plugin is among them.
    pub async fn try_out(&self, name: &str) -> Result<haft_dispatch::Registry> {
        let registry = self.load().await?;
        match registry.broken.iter().find(|broken| broken.name == name) {
            Some(broken) => Err(Failure::failed(format!(
                "nothing was changed, as `{name}` wouldn't load: {}.",
                broken.reason.trim_end_matches('.')
            ))),
            None => Ok(registry),
        }
    }

    /// Files each pin under the plugins that it holds for today, whatever they were called.
    fn repin(&mut self) {
        let sources = self.sources();
        let base = self.base();
        let pins = sources.iter().filter_map(|(name, source)| {
            Some((name.clone(), Origin { source, base }.pin(name, &self.lock)?.clone()))
        });
        self.lock.plugins = pins.collect();
        let servers = self.servers();
        self.lock.servers.retain(|name, _| servers.contains(name));
    }

    /// A running Haft never sees a plugin without its pin: a new one is pinned first, and a removed one is unpinned last.
    pub fn save(&mut self, is_removal: bool) -> Result {
        self.document = self.text().parse().map_err(Failure::usage)?;
        self.appended.clear();
        self.repin();
        let text = self.text().replace('\n', if self.has_crlf { "\r\n" } else { "\n" });
        let lock_path = Config::lock_beside(&self.path);
        let config = || match std::fs::read(&self.path) {
            Ok(old) if old == text.as_bytes() => Ok(()),
            _ => replace_file(&self.path, text.as_bytes()),
        };
        let lock = || {
            if self.lock.plugins.is_empty() && self.lock.servers.is_empty() && !lock_path.exists() {
                Ok(())
            } else {
                self.lock.write(&lock_path)
            }
        };
        if is_removal { config().and_then(|()| lock()) } else { lock().and_then(|()| config()) }
            .map_err(Failure::failed)
    }
}

fn each_header(table: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for inner in table.iter_mut().filter_map(|(_, item)| item.as_table_mut()) {
        if !inner.is_implicit() && !inner.is_dotted() {
            visit(inner);
        }
        each_header(inner, visit);
    }
}
