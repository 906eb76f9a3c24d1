//! The list of capabilities, and what the rest of this crate asks of it.

use std::sync::Arc;

use haft_capability::{ConfigTable, Context, Flag, Provider};
use haft_sandbox::Capability;

use crate::{Config, Error, Result, absent};

/// A provider if its cargo feature is on, and otherwise its stand-in.
macro_rules! optional {
    ($feature:literal, $provider:path, $absent:path) => {{
        #[cfg(feature = $feature)]
        let provider = $provider;
        #[cfg(not(feature = $feature))]
        let provider = $absent;
        Arc::new(provider)
    }};
}

/// Haft's own providers, in the order in which their capabilities are built and listed.
fn built_in() -> Vec<Arc<dyn Provider>> {
    vec![
        Arc::new(haft_dir::DirProvider),
        optional!("containers", haft_container::ContainerProvider, absent::CONTAINERS),
        optional!("mail", haft_mailbox::MailboxProvider, absent::MAIL),
        optional!("data", haft_data::DataProvider, absent::DATA),
        optional!("git", haft_repository::RepositoryProvider, absent::GIT),
        Arc::new(haft_http::HttpProvider),
        Arc::new(haft_tcp::TcpProvider),
        Arc::new(haft_keyvalue::KeyValueProvider),
        Arc::new(haft_client::ClientProvider),
        Arc::new(haft_server::ServerProvider),
        Arc::new(haft_workflow::WorkflowProvider),
        Arc::new(haft_toolbox::ToolboxProvider),
    ]
}

/// The providers of one program: Haft's own, and then any that the program added.
#[derive(Clone)]
pub struct Providers(Vec<Arc<dyn Provider>>);

impl Default for Providers {
    fn default() -> Self {
        Self(built_in())
    }
}

impl Providers {
    pub(crate) fn push(&mut self, provider: Arc<dyn Provider>) {
        self.0.push(provider);
    }

    /// Puts a stand-in in the place of a feature's provider. It panics if there is no such feature.
    pub(crate) fn turn_off(&mut self, feature: &str) {
        let Some(absent) = absent::ALL.into_iter().find(|absent| absent.feature == feature) else {
            panic!("Haft has no feature `{feature}`");
        };
        for provider in &mut self.0 {
            if provider.kinds() == absent.kinds() {
                *provider = Arc::new(absent);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Provider> {
        self.0.iter().map(|provider| &**provider)
    }

    /// The provider of a kind of grant.
    pub fn of_kind(&self, kind: &str) -> Option<&dyn Provider> {
        self.iter().find(|provider| provider.kinds().contains(&kind))
    }

    /// Every top-level table of the config that belongs to a provider.
    pub fn config_tables(&self) -> impl Iterator<Item = &'static ConfigTable> {
        self.iter().flat_map(Provider::config_tables)
    }

    pub(crate) fn flag(&self, name: &str) -> Result<&dyn Flag> {
        let found = self.iter().filter_map(Provider::flag).find(|flag| flag.name() == name);
        found.ok_or_else(|| Error::invalid(format!("no capability has the flag --{name}.")))
    }

    /// Refuses two providers with the same kind or table, as one would read what is the other's.
    pub(crate) fn check(&self) -> Result {
        let kinds: Vec<_> = self.iter().flat_map(Provider::kinds).copied().collect();
        let tables: Vec<_> = self.config_tables().map(|table| table.name).collect();
        for (noun, names) in [("kind", kinds), ("config table", tables)] {
            for (index, name) in names.iter().enumerate() {
                if names[..index].contains(name) {
                    return Err(Error::invalid(format!(
                        "two providers have the {noun} `{name}`. Rename the one that was added."
                    )));
                }
            }
        }
        Ok(())
    }

    /// Builds every capability. `context` is from `config`.
    pub(crate) fn build(
        &self,
        config: &Config,
        context: &Context<'_>,
    ) -> Result<Vec<Arc<dyn Capability>>> {
        let mut capabilities = Vec::new();
        for provider in self.iter() {
            capabilities.extend(provider.build(context).map_err(|mistake| config.blame(mistake))?);
        }
        Ok(capabilities)
    }
}
