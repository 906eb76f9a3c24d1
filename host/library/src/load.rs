//! From a config to a runtime and a registry. Nothing else in this crate makes either.

use std::sync::Arc;

use haft_dispatch::{ApprovalKinds, Broken, PluginSpec, Registry};
use haft_sandbox::{Capability, Runtime};
use haft_store::Store;
use haft_types::SharedFences;
use haft_workflow::Link;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    Error, Purpose, Result,
    config::{Config, Locations},
    own_files::own_files,
};

/// A runtime with every interface and nothing to grant, in which to look at a plugin.
pub fn bare_runtime(config: &Config) -> Result<Arc<Runtime>> {
    let locations = Locations::of(config)?;
    let capabilities = bare_capabilities(config, &locations)?;
    Ok(Arc::new(Runtime::new(&capabilities, locations.cache)))
}

/// The kinds of approval that this program can show. They need no plugin, grant or password.
pub fn approval_kinds(config: &Config) -> Result<ApprovalKinds> {
    Ok(ApprovalKinds::of(&bare_capabilities(config, &Locations::of(config)?)?))
}

/// Every capability, as an empty config has it.
fn bare_capabilities(config: &Config, locations: &Locations) -> Result<Vec<Arc<dyn Capability>>> {
    let empty = config.builder.without_config().load()?;
    let context = empty.context(locations, SharedFences::default(), None)?;
    empty.providers().build(&empty, &context)
}

/// Loads the config's plugins. Without `running`, their tools are only to be looked at.
pub async fn load_registry(
    config: &Config,
    running: Option<(&Store, Purpose)>,
) -> Result<Registry> {
    Ok(Parts::of(config, running, Link::default(), None).await?.load(config).await)
}

/// What a registry is made from: a config's capabilities, and its plugins with their grants checked.
#[derive(Clone)]
pub(crate) struct Parts {
    pub runtime: Arc<Runtime>,
    pub specs: Vec<std::result::Result<PluginSpec, Broken>>,
    capabilities: Arc<[Arc<dyn Capability>]>,
    fences: SharedFences,
}

impl Parts {
    /// `link` leads to the workflow engine that the grants will use. A reload passes the `runtime` that is serving.
    pub(crate) async fn of(
        config: &Config,
        running: Option<(&Store, Purpose)>,
        link: Link,
        runtime: Option<Arc<Runtime>>,
    ) -> Result<Self> {
        allow_many_descriptors();
        let locations = Locations::of(config)?;
        let tables = config.plugin_tables()?;
        let own = own_files(config, &locations, &tables);
        let mut context = config.context(&locations, SharedFences::new(own), running)?;
        context.services.push(Box::new(link));
        let capabilities = config.providers().build(config, &context)?;
        let mut specs = Vec::new();
        for table in &tables {
            match table.to_spec(&capabilities, &config.lock, &locations.downloads()).await? {
                // Someone who names a directory on the command line is there to correct it.
                Err(broken) if table.document.path.is_none() => {
                    return Err(Error::invalid(format!("{}.", broken.reason)));
                }
                spec => specs.push(spec),
            }
        }
        let runtime =
            runtime.unwrap_or_else(|| Runtime::new(&capabilities, locations.cache).into());
        Ok(Self {
            runtime,
            specs,
            capabilities: capabilities.into(),
            fences: context.fences.clone(),
        })
    }

    pub(crate) async fn load(self, config: &Config) -> Registry {
        let mut registry = Registry::load(
            self.runtime,
            self.capabilities,
            self.specs,
            config.options.limits,
            config.options.roles.clone(),
            config.options.rate,
        )
        .await;
        registry.memory = config.options.memory;
        registry.fences = self.fences.get();
        registry.flow = config.options.flow;
        registry.approve_in_client = config.options.approve_in_client;
        registry
    }
}

/// The usual soft limit, 256 on macOS, is less than one call's handles could take.
fn allow_many_descriptors() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    // macOS refuses more than its own maximum, whatever the hard limit says.
    let wishes = [131_072, 10_240].map(|wish| maximum.unwrap_or(wish).min(wish));
    let _ = wishes.into_iter().any(|wish| {
        wish <= current
            || setrlimit(Resource::Nofile, Rlimit { current: Some(wish), maximum }).is_ok()
    });
}
