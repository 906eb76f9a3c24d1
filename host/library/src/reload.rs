//! Loading the config and its plugins again when their files change.

use std::{os::unix::fs::MetadataExt, path::PathBuf, sync::Arc, time::Duration};

use haft_mcp::Authentication;
use haft_workflow::Engine;

use crate::{
    Error, Purpose, Result,
    config::{Config, Options},
    guards::refuse_idle_guards,
    host,
    load::Parts,
};

/// Looking is cheap, works on every file system, and sees a file that an editor has replaced.
const EVERY: Duration = Duration::from_millis(400);

/// A file must stay the same for this long, as it may still be being written.
const SETTLING: Duration = Duration::from_millis(150);

/// Files, and how each was at one moment.
#[derive(PartialEq)]
pub struct Snapshot(Vec<(PathBuf, Option<[i64; 4]>)>);

impl Snapshot {
    pub fn of(config: &Config) -> Self {
        Self::take(config.files())
    }

    fn take(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamp = |path: &PathBuf| {
            path.metadata()
                .ok()
                .map(|file| [file.ino() as i64, file.len() as i64, file.mtime(), file.mtime_nsec()])
        };
        Self(
            paths
                .into_iter()
                .map(|path| (stamp(&path), path))
                .map(|(stamp, path)| (path, stamp))
                .collect(),
        )
    }

    fn again(&self) -> Self {
        Self::take(self.0.iter().map(|(path, _)| path.clone()))
    }

    /// Containers leave an empty lock where there was none, and that changes nothing.
    fn differs_from(&self, other: &Self) -> bool {
        let content = |stamp: &Option<[i64; 4]>| stamp.filter(|[_, size, ..]| *size > 0);
        self.0.iter().zip(&other.0).any(|((_, one), (_, other))| content(one) != content(other))
    }
}

/// `seen` is from before the dispatcher's registry was loaded. There is a `authentication` on HTTP.
pub async fn watch(
    engine: &Engine,
    authentication: Option<&Authentication>,
    first: &Config,
    mut seen: Snapshot,
) {
    loop {
        tokio::time::sleep(EVERY).await;
        let now = seen.again();
        if !now.differs_from(&seen) {
            continue;
        }
        tokio::time::sleep(SETTLING).await;
        if now != now.again() {
            continue;
        }
        seen = now;
        let reloaded = async {
            let builder = first.builder.clone();
            let config = Arc::new(off_event_loop(async move || builder.load()).await?);
            // A file that was known keeps its stamp from before the reading, so no change is missed.
            let known = std::mem::replace(&mut seen, Snapshot::of(&config));
            for (path, stamp) in &mut seen.0 {
                if let Some((_, old)) = known.0.iter().rfind(|(old, _)| old == path) {
                    *stamp = *old;
                }
            }
            reload(engine, authentication, first, &config).await
        };
        match reloaded.await {
            Ok(()) => tracing::info!("reloaded the config and its plugins"),
            Err(error) => {
                tracing::warn!(
                    "none of the change is applied, and the earlier version is still serving. \
                     Save the config again to retry"
                );
                let text = error.to_string();
                tracing::warn!(
                    "error: {}{}",
                    haft_types::text::printable(&text),
                    error.excerpt(false)
                );
            }
        }
    }
}

/// Loading reads files, walks directories and expands schemas, which would hold up every call.
async fn off_event_loop<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let handle = tokio::runtime::Handle::current();
    let done = tokio::task::spawn_blocking(move || handle.block_on(work())).await;
    done.unwrap_or_else(|_| Err(Error::failed("Haft itself failed while loading the config.")))
}

async fn reload(
    engine: &Engine,
    authentication: Option<&Authentication>,
    first: &Config,
    config: &Arc<Config>,
) -> Result {
    let dispatcher = &engine.dispatcher;
    let old = &first.options;
    let new = &config.options;
    if authentication.is_some()
        && (old.auth.is_some() != new.auth.is_some() || old.http != new.http)
    {
        return Err(Error::failed(
            "[http] has changed, or [auth] was added or removed. Restart Haft for that.",
        ));
    }
    let serving = dispatcher.registry();
    let store = dispatcher.store().clone();
    let link = engine.link.clone();
    let runtime = Some(serving.runtime.clone());
    let next = config.clone();
    let registry = off_event_loop(async move || {
        let parts = Parts::of(&next, Some((&store, Purpose::Serving)), link, runtime).await?;
        let registry = parts.load(&next).await;
        refuse_idle_guards(&registry).await.map(|()| registry)
    })
    .await?;
    for broken in &registry.broken {
        let before = serving.plugins.iter().find(|plugin| plugin.name == broken.name);
        // One whose grants are no longer safe as they are isn't worth holding the rest back for.
        if let Some(before) = before
            && before.is_sound().await
        {
            return Err(Error::failed(format!(
                "the plugin `{}` would be left out: {}",
                broken.name, broken.reason
            )));
        }
    }
    let fixed =
        |options: &Options| (options.state.clone(), options.debug, options.log, options.drain);
    if fixed(new) != fixed(old) || !config.retains_as(first) {
        tracing::warn!(
            "`state`, `debug`, `log`, `drain` and `retention` change only at the next start"
        );
    }
    if let Some((authentication, auth)) =
        authentication.zip(host::authenticator(config, dispatcher.store())?)
    {
        authentication.replace(auth);
    }
    host::warn_of_plugins(&registry);
    engine.replace(config.workflows.clone());
    dispatcher.replace(registry);
    Ok(())
}
