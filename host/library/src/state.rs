//! Opening the state, wherever the config says that it is.

use haft_dispatch::Deployment;
use haft_store::{AuditPolicy, Store};
use haft_types::id;
use haft_undo::Journal;

use crate::{
    Error, Result,
    config::{Config, Locations, StateUrl},
};

pub async fn open(config: &Config) -> Result<Store> {
    let locations = Locations::of(config)?;
    let mut store = match &locations.url {
        Some(url) => Store::connect(&url.read().await.map_err(Error::failed)?).await?,
        None => Store::open(&locations.database()).await?,
    };
    store.retention = config.options.retention;
    let store = store.with_tables(config.state_tables()?).await?;
    if locations.url.is_none()
        && config.path().is_some()
        && let Err(error) = store.follow_move(&deployment(config)?.realm).await
    {
        tracing::warn!("can't look whether this project's folder was moved: {error}");
    }
    Ok(store)
}

/// For commands that only look, and shouldn't leave a new file behind.
pub async fn open_if_any(config: &Config) -> Result<Option<Store>> {
    let locations = Locations::of(config)?;
    match locations.url.is_some() || locations.database().exists() {
        true => open(config).await.map(Some),
        false => Ok(None),
    }
}

/// An audit log that isn't there must not pass for an empty, sound one.
pub async fn open_existing(config: &Config) -> Result<Store> {
    let place = Locations::of(config)?.describe();
    open_if_any(config).await?.ok_or_else(|| {
        Error::failed(format!(
            "there is no state at {place}. Either no tool has run yet, or it is elsewhere: set \
             HAFT_STATE or --config."
        ))
    })
}

pub fn audit_policy(config: &Config) -> AuditPolicy {
    let path = config.path().and_then(|path| path.canonicalize().ok()).unwrap_or_default();
    let path = path.to_string_lossy().into_owned();
    let project = format!("{path} {}", config.builder.describe_flags()).trim().into();
    AuditPolicy { config: path, project, retention: config.options.retention.audit }
}

/// Where this config's calls keep what `undo` needs.
pub fn journal(config: &Config, store: Option<&Store>) -> Journal {
    Journal::new(store.cloned(), audit_policy(config).config)
}

/// A user's configs share one SQLite state, and each has its own part of it. A PostgreSQL state
/// is one team's, wherever each replica has the config.
pub fn deployment(config: &Config) -> Result<Deployment> {
    let audit = audit_policy(config);
    let realm = match (Locations::of(config)?.url, config.path()) {
        (Some(_), _) => String::new(),
        (None, Some(path)) => path
            .parent()
            .and_then(|dir| dir.canonicalize().ok())
            .unwrap_or_default()
            .join(path.file_name().unwrap_or_default())
            .to_string_lossy()
            .into(),
        (None, None) => id::digest(
            config
                .documents
                .iter()
                .flat_map(|flag| [flag.base.as_os_str().as_encoded_bytes(), flag.text.as_bytes()]),
        ),
    };
    Ok(Deployment { audit, realm, source: config.source() })
}

/// What Haft's own tokens are issued for.
pub fn audience(config: &Config) -> Result<String> {
    config.options.http.url.clone().map_or_else(|| Ok(deployment(config)?.realm), Ok)
}

/// Has new connections use the URL as it is now. It returns at once if that can't change.
pub async fn follow_rotation(config: &Config, store: &Store) {
    let Ok(Some(url)) = Locations::of(config).map(|locations| locations.url) else { return };
    let StateUrl::Secret(secret, _) = &url else { return };
    let mut is_failing = false;
    loop {
        tokio::time::sleep(secret.fresh_for()).await;
        let followed = url
            .read()
            .await
            .and_then(|url| store.connect_from_now_with(&url).map_err(|error| error.to_string()));
        if let (Err(why), false) =
            (&followed, std::mem::replace(&mut is_failing, followed.is_err()))
        {
            tracing::warn!("{why}");
        }
    }
}
