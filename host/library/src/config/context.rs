//! A config as the providers of capabilities see it.

use haft_capability::{Context, Mistake};
use haft_store::Store;
use haft_types::SharedFences;

use super::{Config, Locations};
use crate::{Error, Purpose, Result, state};

impl Config {
    /// What a provider builds from. Without `running`, the tools are only to be looked at.
    pub fn context(
        &self,
        locations: &Locations,
        fences: SharedFences,
        running: Option<(&Store, Purpose)>,
    ) -> Result<Context<'_>> {
        let mut documents = Vec::new();
        for (index, document) in self.documents.iter().enumerate() {
            let root = document.root()?;
            documents.push(haft_capability::Document { root, base: &document.base, index });
        }
        Ok(Context {
            documents,
            fences,
            store: running.map(|(store, _)| store.clone()),
            is_one_call: running.is_some_and(|(_, purpose)| purpose == Purpose::OneCall),
            callers_may_be_restricted: self.options.auth.is_some()
                || self.options.roles.values().any(|role| !role.restrictions.is_empty()),
            retention: self.options.retention,
            config_name: state::audit_policy(self).config,
            realm: state::deployment(self)?.realm,
            source: self.source(),
            database: locations.database(),
            confiner: Default::default(),
            services: vec![Box::new(self.workflows.clone()), Box::new(self.lock.clone())],
        })
    }

    /// Gives a provider's mistake its file and line.
    pub fn blame(&self, mistake: Mistake) -> Error {
        match self.documents.get(mistake.document) {
            Some(document) => document.blame(mistake.error),
            None => Error::invalid(mistake.error),
        }
    }
}
