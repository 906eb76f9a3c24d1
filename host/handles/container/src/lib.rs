//! The `container` capability: commands that the operator named, run through Docker or Podman.
//!
//! [`Containers`] reads the `[containers.NAME]` profiles. A `profile` builds each command's argv,
//! `mounts` decides what a container may see and change, and `spec` is the request to the engine. A command
//! runs as a `job`, a task that outlives the call that began it, in a new container or a `started`
//! one. A `resident` container runs one program for another capability. A `relay` carries connections to
//! `hosts`. `lease` marks containers as this process's, so that a dead process's can be removed.
//!
//! ```no_run
//! # fn example(config: haft_types::config::Node<'_>) -> Result<(), haft_types::config::ConfigError> {
//! let setup = haft_container::Setup { base: "/project".into(), leases: "/state/leases".into(), ..Default::default() };
//! let containers = haft_container::Containers::new(config.get("containers"), setup)?;
//! # Ok(()) }
//! ```

mod container;
mod endpoint;
mod engine;
mod git_dir;
mod grant;
mod home;
mod host;
mod image;
mod inspection;
mod job;
mod lease;
mod mounts;
mod one_shot;
mod probe;
mod profile;
mod provider;
mod relay;
mod resident;
mod runner;
mod spec;
mod spool;
mod started;
mod tree;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use haft_sandbox::{Capability, Finding, Grant, GrantError, GrantSite, Interface};
use haft_store::Store;
use haft_types::{
    SharedFences, Span,
    config::{ConfigError, Node},
};
pub use provider::ContainerProvider;

use crate::{grant::ContainerGrant, profile::Profile, runner::Runner};

#[derive(Default)]
pub struct Setup {
    /// Where the config's relative paths start.
    pub base: PathBuf,
    /// A directory that the processes which share a state also share.
    pub leases: PathBuf,
    /// A hidden directory for what Haft itself mounts: covers, layers and stand-ins for `.git`.
    pub home: PathBuf,
    pub fences: SharedFences,
    /// Where finished commands' output is kept, and for how long.
    pub logs: Option<(Store, Span)>,
    /// Whether a call waits for its command however long it runs, as there won't be another call.
    pub patient: bool,
}

pub struct Containers {
    profiles: BTreeMap<String, Arc<Profile>>,
    runner: Arc<Runner>,
}

impl Containers {
    /// `profiles` is the config's `containers` table. Nothing here talks to an engine.
    pub fn new(profiles: Option<Node<'_>>, setup: Setup) -> Result<Self, ConfigError> {
        let tables = profiles.map(|profiles| profiles.entries()).unwrap_or_default();
        let parse = |(name, table): (String, Node<'_>)| {
            Ok((name.clone(), Arc::new(Profile::parse(name, &table, &setup)?)))
        };
        let profiles = tables.into_iter().map(parse).collect::<Result<_, ConfigError>>()?;
        Ok(Self { profiles, runner: Arc::new(Runner::new(setup)) })
    }
}

#[async_trait::async_trait]
impl Capability for Containers {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(ContainerGrant::check(site.table, &self.profiles, self.runner.clone())?))
    }

    async fn prepare(&self, afresh: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, profile) in &self.profiles {
            let probed = async {
                image::prepare(&self.runner, profile, afresh).await?;
                probe::probe(&self.runner, profile).await
            };
            let subject = format!("Container {name}");
            findings.push(match probed.await {
                Ok(probe) => Finding { subject, facts: probe.facts(), errors: probe.problems },
                Err(error) => Finding { subject, facts: Vec::new(), errors: vec![error.message] },
            });
        }
        findings
    }

    async fn tidy(&self) {
        if !self.profiles.is_empty() {
            self.runner.remove_orphans(&self.profiles).await;
        }
    }

    async fn shut_down(&self) {
        self.runner.shut_down().await;
    }
}
