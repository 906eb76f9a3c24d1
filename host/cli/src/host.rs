//! Wiring: from a config to a registry, and to a dispatcher.

use std::{sync::Arc, time::Duration};

use haft_auth::Authenticator;
use haft_dispatch::{Dispatcher, Registry};
use haft_mailbox::Mailboxes;
use haft_sandbox::{Capability, Sandbox};
use haft_store::Store;
use haft_types::{OwnFiles, SharedFences};
use haft_workflow::{Engine, Link};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;

use crate::{
    args::Client,
    config::{Config, Locations, PluginTable},
    failure::{Failure, Result},
    signals, state,
};

/// How long cancelled calls have to end and be recorded before Haft exits.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// What a registry is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Serving,
    /// The process ends with its one call.
    OneCall,
}

/// Every kind of handle.
fn capabilities(
    config: &Config,
    locations: &Locations,
    own: OwnFiles,
    running: Option<(&Store, Purpose)>,
    link: Link,
) -> Result<Vec<Arc<dyn Capability>>> {
    let (fences, file) = (SharedFences::new(own), &config.documents[0]);
    let setup = haft_container::Setup {
        base: file.base.clone(),
        leases: locations.leases(),
        home: locations.containers(),
        fences: fences.clone(),
        logs: running.map(|(store, _)| (store.clone(), config.options.retention.results)),
        patient: running.is_some_and(|(_, purpose)| purpose == Purpose::OneCall),
    };
    let roots = config
        .documents
        .iter()
        .map(|document| Ok((document.root()?, &*document.base)))
        .collect::<Result<Vec<_>>>()?;
    let data = haft_data::Setup {
        derived: locations.derived(),
        fences: fences.clone(),
        callers_may_be_restricted: config.options.auth.is_some()
            || config.options.roles.values().any(|role| !role.restrictions.is_empty()),
        store: running.map(|(store, _)| store.clone()),
        config: state::audit_policy(config).config,
        one_call: setup.patient,
    };
    let catalog = haft_data::Catalog::read(&roots, data)
        .map_err(|(index, error)| config.documents[index].blame(error))?;
    let journal = state::journal(config, running.map(|(store, _)| store));
    Ok(vec![
        Arc::new(haft_dir::Dirs::new(fences.clone(), journal.clone())),
        Arc::new(
            haft_container::Containers::new(file.root()?.get("containers"), setup)
                .map_err(|error| file.blame(error))?,
        ),
        Arc::new(mailboxes(config, &fences, running.map(|(store, _)| store))?),
        Arc::new(haft_data::Metrics(catalog.clone())),
        Arc::new(haft_data::Queries(catalog)),
        Arc::new(haft_repository::Repositories::new(fences.clone(), journal.clone())),
        Arc::new(haft_http::Web::new(fences)),
        Arc::new(haft_tcp::Sockets),
        Arc::new(haft_keyvalue::KeyValues(running.map(|(store, _)| store.clone()))),
        Arc::new(haft_client::Clients),
        Arc::new(haft_workflow::Workflows { catalog: config.workflows.clone(), link }),
    ])
}

/// With every interface, and nothing to grant.
pub fn bare_sandbox(config: &Config) -> Result<Arc<Sandbox>> {
    let (locations, empty) =
        (Locations::of(config)?, Config::from_text(std::path::PathBuf::new(), String::new())?);
    Ok(Arc::new(Sandbox::new(
        capabilities(&empty, &locations, OwnFiles::default(), None, Link::default())?,
        locations.cache,
    )))
}

pub fn mailboxes(
    config: &Config,
    fences: &SharedFences,
    store: Option<&Store>,
) -> Result<Mailboxes> {
    let mut mailboxes = Mailboxes::default();
    for document in &config.documents {
        let setup = haft_mailbox::Setup {
            base: document.base.clone(),
            fences: fences.clone(),
            store: store.cloned(),
            source: config.source(),
        };
        mailboxes
            .add(document.root()?.get("mailboxes"), setup)
            .map_err(|error| document.blame(error))?;
    }
    Ok(mailboxes)
}

pub fn plugin_tables(config: &Config) -> Result<Vec<PluginTable<'_>>> {
    Ok(config
        .documents
        .iter()
        .map(PluginTable::all_in)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

/// Without `running`, its tools are only to be looked at.
pub async fn load_registry(
    config: &Config,
    running: Option<(&Store, Purpose)>,
) -> Result<Registry> {
    load_linked(config, running, Link::default()).await
}

/// `link` is to the engine that its `workflows` grants use.
pub async fn load_linked(
    config: &Config,
    running: Option<(&Store, Purpose)>,
    link: Link,
) -> Result<Registry> {
    allow_many_descriptors();
    let (locations, tables) = (Locations::of(config)?, plugin_tables(config)?);

    let mut own = OwnFiles::default();
    locations.protect(&mut own);
    // It shows this process's environment and memory, and so its secrets.
    own.hide("/proc".as_ref());
    let started_as = std::env::args_os()
        .next()
        .map(std::path::PathBuf::from)
        .filter(|path| path.components().count() > 1);
    std::env::current_exe()
        .into_iter()
        .chain(started_as)
        .chain(config.files())
        .for_each(|path| own.freeze(&path));
    tables.iter().for_each(|table| table.protect(&mut own));
    Client::protect_all(&config.documents[0].base, &mut own);
    config.options.http.protect(&mut own);
    let issuers = config.options.auth.iter().flat_map(|auth| auth.issuers.values());
    for ca_file in issuers.filter_map(|issuer| issuer.ca_file.as_ref()) {
        own.freeze(&haft_types::config::resolve_path(&config.options.http.base, ca_file));
    }

    let capabilities = capabilities(config, &locations, own, running, link)?;
    let mut specs = Vec::new();
    for table in &tables {
        match table.to_spec(&capabilities, &config.lock, &locations.shelf()).await? {
            // Someone who names a directory on the command line is there to correct it.
            Err(broken) if table.document.path.is_none() => {
                return Err(Failure::usage(format!("{}.", broken.reason)));
            }
            spec => specs.push(spec),
        }
    }
    let sandbox = Arc::new(Sandbox::new(capabilities, locations.cache));
    Ok(Registry::load(
        sandbox,
        specs,
        config.options.limits,
        config.options.roles.clone(),
        config.options.rate,
    )
    .await)
}

/// A slip in a role's `approval`, `arguments` or `masks` leaves open what it was meant to guard.
pub async fn idle_guards(registry: &Registry) -> Vec<String> {
    let ids: Vec<_> = registry.tools().iter().map(|tool| tool.id.as_str()).collect();
    // The tools of a plugin that didn't load aren't known, and can't be called.
    let is_moot = |glob: &str| {
        registry
            .broken
            .iter()
            .any(|broken| glob.starts_with('*') || glob.split('.').next() == Some(&broken.name))
    };
    let each = registry
        .roles
        .iter()
        .flat_map(|(name, role)| role.idle_guards(&ids).map(move |glob| (name, glob)));
    let mut slips: Vec<_> = each
        .filter(|(_, glob)| !is_moot(glob))
        .map(|(name, glob)| {
            format!(
                "in the role `{name}`, `{glob}` matches no tool, so it guards nothing. Correct it"
            )
        })
        .collect();
    let of_roles =
        registry.roles.iter().map(|(name, role)| (format!("role `{name}`"), &*role.restrictions));
    let of_grants = registry.plugins.iter().flat_map(|plugin| {
        let restrictions =
            plugin.grants.values().flatten().filter_map(|grant| grant.restrictions());
        restrictions.map(|each| (format!("plugin `{}`", plugin.name), each))
    });
    for (owner, restrictions) in of_roles.chain(of_grants).collect::<Vec<_>>() {
        for key in restrictions.masks.keys() {
            for capability in &registry.capabilities {
                let why = capability.idle_mask(key).await;
                slips.extend(why.map(|why| format!("in the {owner}, {why}")));
            }
        }
    }
    slips
}

pub async fn refuse_idle_guards(registry: &Registry) -> Result {
    idle_guards(registry).await.first().map_or(Ok(()), |slip| {
        Err(Failure::usage(format!("{slip}{}", if slip.ends_with(['.', '?']) { "" } else { "." })))
    })
}

pub fn warn_of_plugins(registry: &Registry) {
    for plugin in &registry.plugins {
        plugin.warnings.iter().for_each(|warning| {
            tracing::warn!(
                "in the plugin `{}`, {}",
                plugin.name,
                haft_types::text::one_line(warning)
            )
        });
    }
    for broken in &registry.broken {
        tracing::warn!(
            "the plugin `{}` is left out: {}",
            broken.name,
            haft_types::text::one_line(&broken.reason)
        );
    }
}

pub async fn start_dispatcher(config: &Config, purpose: Purpose, link: Link) -> Result<Dispatcher> {
    let store = state::open(config).await?;
    let registry = load_linked(config, Some((&store, purpose)), link).await?;
    refuse_idle_guards(&registry).await?;
    warn_of_plugins(&registry);
    Ok(Dispatcher::new(registry, store, state::place(config)?))
}

/// It is halted by the first token, and stopped by the second.
pub async fn start_engine(
    config: &Config,
    purpose: Purpose,
) -> Result<(Arc<Engine>, CancellationToken, CancellationToken)> {
    let link = Link::default();
    let dispatcher = start_dispatcher(config, purpose, link.clone()).await?.into();
    let (drain, stop) = signals::drain_and_stop();
    Ok((
        Engine::new(dispatcher, config.workflows.clone(), link, drain.clone(), stop.clone()),
        drain,
        stop,
    ))
}

/// For a command that ends with its run. The token is cancelled by a signal.
pub async fn start_engine_for_one(config: &Config) -> Result<(Arc<Engine>, CancellationToken)> {
    start_engine(config, Purpose::OneCall).await.map(|(engine, drain, _)| (engine, drain))
}

pub fn authenticator(config: &Config, store: &Store) -> Result<Option<Authenticator>> {
    let Some(table) = &config.options.auth else { return Ok(None) };
    let (http, audience) = (&config.options.http, state::audience(config)?);
    Ok(Some(Authenticator::new(table, &http.base, http.url.as_deref(), audience, store.clone())))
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
