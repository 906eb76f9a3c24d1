//! `haft update`

use std::path::Path;

use super::{Candidate, edit::Edit, on_command_line, show};
use crate::{
    args::Consent,
    commands::servers::pin,
    config::{Config, Locations, Origin},
    failure::{Failure, Result},
    print,
};

/// Without a name, it is every server, and every plugin that is pinned or has to be.
pub async fn update(
    config: &Config,
    path: &Path,
    name: Option<&str>,
    source: Option<&str>,
    consent: Consent,
) -> Result {
    let mut edit = Edit::open(path)?;
    let mut servers = edit.servers();
    servers.retain(|server| source.is_none() && name.is_none_or(|name| name == server));
    let mut wanted = edit.sources();
    match name {
        None => {}
        // A server's plugin often has the same name.
        Some(name) if !servers.is_empty() => {
            wanted
                .retain(|(plugin, source)| plugin == name && !on_command_line(source).is_builtin());
        }
        Some(name) => wanted = vec![(name.into(), edit.require(name)?)],
    }
    let mut looked = servers.len();
    let mut failed = false;
    for server in servers {
        failed |= pin(config, path, &server, consent).await.map_err(Failure::report).is_err();
    }
    for (plugin, written) in wanted {
        let origin = Origin { source: &written, base: edit.base() };
        if name.is_some() || origin.is_remote() || origin.pin(&plugin, &edit.lock).is_some() {
            looked += 1;
            // One that fails or is refused doesn't hold up the others.
            failed |= one(config, path, &plugin, &written, source, consent.yes)
                .await
                .map_err(Failure::report)
                .is_err();
        } else if !origin.is_builtin() {
            print::line(format!(
                "`{plugin}` isn't pinned, so any bytes load. To pin it, run `haft update \
                 {plugin}`."
            ));
        }
    }
    if looked == 0 {
        print::line("No plugin is pinned, so there is nothing to update.");
    }
    if failed { Err(Failure::shown()) } else { Ok(()) }
}

async fn one(
    config: &Config,
    path: &Path,
    name: &str,
    written: &str,
    typed: Option<&str>,
    yes: bool,
) -> Result {
    let mut edit = Edit::open(path)?;
    let base = edit.base().to_owned();
    let source = typed.map_or(written.into(), |typed| {
        on_command_line(typed)
            .file()
            .map_or(typed.into(), |_| haft_capability::path_from(&base, typed))
    });
    let origin = Origin { source: &source, base: &base };
    if origin.is_builtin() {
        return Err(Failure::usage(format!(
            "`{name}` is built in, and changes only with Haft itself."
        )));
    }
    let old = Origin { source: written, base: &base }
        .pin(name, &edit.lock)
        .or(edit.lock.plugins.get(name))
        .cloned();
    let candidate = Candidate::at(config, &origin).await?;
    if origin.is_remote() {
        Locations::of(config)?.downloads().put(&candidate.wasm.bytes).map_err(Failure::failed)?;
    }
    if old.as_ref().is_some_and(|old| old.digest == candidate.wasm.digest && old.source == source) {
        print::line(format!("`{name}` is up to date."));
        return Ok(());
    }
    match old.and_then(|old| Some((serde_json::from_str(&old.manifest).ok()?, old.digest))) {
        Some((sheet, digest)) => {
            print::line(format!("`{name}` was {digest}\nand is now {}.\n", candidate.wasm.digest));
            show::difference(&sheet, &candidate.sheet);
        }
        None => show::sheet(&candidate),
    }

    edit.lock.plugins.insert(name.into(), candidate.pin(&source));
    let value =
        edit.plugins().and_then(|plugins| plugins.get_mut(name)?.get_mut("source")?.as_value_mut());
    if let Some(value) = value.filter(|_| source != written) {
        let comment = value.decor().clone();
        *value = source.as_str().into();
        *value.decor_mut() = comment;
    }
    edit.try_out(name).await?;
    if !yes && !print::confirm("Accept it? It keeps its grants, and gets no new one.") {
        return Err(Failure::failed(format!(
            "`{name}` stays pinned as it was. Answer y, or pass --yes."
        )));
    }
    edit.save(false)?;
    print::line(format!("Pinned `{name}` to {}.", candidate.wasm.digest));
    Ok(())
}
