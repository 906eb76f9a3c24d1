//! A profile's image. Only `haft check` pulls or builds one.

mod buildkit;
mod context;
mod setup;

use std::{collections::HashMap, io::Write, sync::Arc};

use bollard::query_parameters::{BuildImageOptions, CreateImageOptions};
use futures::StreamExt;
use haft_capability::confine::not_installed;
use haft_types::{ToolError, text::printable};

pub(crate) use self::setup::install;
use crate::{
    engine::{Engine, cause, failure, is_missing},
    profile::Profile,
    runner::Runner,
};

impl Profile {
    /// What the profile names, or what its Dockerfile builds. A changed Dockerfile is another image.
    fn base_image(&self) -> String {
        self.options.image.clone().unwrap_or_else(|| {
            let text = self
                .options
                .dockerfile
                .as_ref()
                .and_then(|path| std::fs::read(path).ok())
                .unwrap_or_default();
            format!("haft-built:{}", self.unique_name(&[&String::from_utf8_lossy(&text)]))
        })
    }

    /// What commands run in.
    fn final_image(&self) -> String {
        let base = self.base_image();
        match &self.options.setup {
            Some(argv) => format!(
                "haft-setup:{}",
                self.unique_name(&[&base, &argv.join("\0"), &self.env().join("\0")])
            ),
            None => base,
        }
    }

    /// The final image, with what `argv` installs.
    fn installed_image(&self, argv: &[String]) -> String {
        let inputs = [self.final_image(), argv.join("\0"), self.env().join("\0")];
        format!("haft-server:{}", self.unique_name(&inputs.each_ref().map(String::as_str)))
    }
}

/// Its digest.
pub(crate) async fn find(engine: &Engine, profile: &Profile) -> Result<String, ToolError> {
    let name = profile.final_image();
    digest(engine, &name).await?.ok_or_else(|| {
        let what = if profile.options.image.as_ref() == Some(&name) {
            format!("the image `{name}` is not on this machine")
        } else {
            format!("the image for `{}` has not been built", profile.name)
        };
        ToolError::unavailable(format!(
            "{what}, and a tool never fetches one. The operator must run `haft check`."
        ))
    })
}

/// The digest of what [`install`] made.
pub(crate) async fn find_installed(
    engine: &Engine,
    profile: &Profile,
    argv: &[String],
) -> Result<String, ToolError> {
    digest(engine, &profile.installed_image(argv)).await?.ok_or_else(not_installed)
}

async fn digest(engine: &Engine, name: &str) -> Result<Option<String>, ToolError> {
    match engine.docker.inspect_image(name).await {
        Ok(image) => Ok(image.id),
        Err(error) if is_missing(&error) => Ok(None),
        Err(error) => Err(failure(error)),
    }
}

fn show(text: &str) {
    let _ = write!(std::io::stderr(), "{}", printable(&text.replace('\r', "")));
}

/// `afresh` does again what is already done.
pub(crate) async fn prepare(
    runner: &Arc<Runner>,
    profile: &Arc<Profile>,
    afresh: bool,
) -> Result<(), ToolError> {
    profile.check_mounts(&runner.setup.fences).map_err(ToolError::unavailable)?;
    let engine = runner.engine().await?;
    let base = profile.base_image();
    match &profile.options.dockerfile {
        Some(dockerfile) => build(runner, profile, dockerfile, &base, afresh).await?,
        None if afresh || digest(engine, &base).await?.is_none() => pull(engine, &base).await?,
        None => {}
    }
    match &profile.options.setup {
        Some(argv) => setup::run(runner, profile, argv, afresh).await,
        None => Ok(()),
    }
}

async fn pull(engine: &Engine, name: &str) -> Result<(), ToolError> {
    show(&format!("Pulling {name}\n"));
    // With no tag, an engine pulls every tag.
    let tagged = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let options = CreateImageOptions {
        from_image: Some(name.into()),
        tag: (!tagged).then(|| "latest".into()),
        ..Default::default()
    };
    let mut events = engine.docker.create_image(Some(options), None, None);
    let mut shown = HashMap::new();
    while let Some(event) = events.next().await {
        let event = event.map_err(|error| {
            ToolError::unavailable(format!(
                "can't pull {name}: {}. Check the name; for a private image, run `docker pull \
                 {name}` first",
                cause(&error)
            ))
        })?;
        let quarters = event
            .progress_detail
            .and_then(|progress| (progress.current? * 4).checked_div(progress.total?));
        let line = format!(
            "{}{}",
            event.status.unwrap_or_default(),
            quarters.map(|quarters| format!(" {}%", quarters * 25)).unwrap_or_default()
        );
        let layer = event.id.unwrap_or_default();
        if shown.insert(layer.clone(), line.clone()).as_ref() != Some(&line) {
            show(&format!("  {}\n", format!("{layer} {line}").trim()));
        }
    }
    Ok(())
}

async fn build(
    runner: &Runner,
    profile: &Arc<Profile>,
    dockerfile: &std::path::Path,
    tag: &str,
    afresh: bool,
) -> Result<(), ToolError> {
    show(&format!("Building {}\n", dockerfile.display()));
    let failed = |why: String| {
        ToolError::unavailable(format!("can't build {}: {why}", dockerfile.display()))
    };
    let engine = runner.engine().await?;
    let network = profile.options.network.mode_for_setup();
    let archive = {
        let path = dockerfile.to_owned();
        let profile = profile.clone();
        let fences = runner.setup.fences.clone();
        tokio::task::spawn_blocking(move || context::archive(&path, &profile, &fences))
    };
    let (archive, withheld) =
        archive.await.map_err(|error| failed(error.to_string()))?.map_err(failed)?;
    let failed = |why: String| failed(format!("{why}{}", withheld.after_failure()));
    let text = std::fs::read(dockerfile).unwrap_or_default();
    // Podman's one builder knows all of it.
    if !engine.is_podman && buildkit::is_needed(&String::from_utf8_lossy(&text)) {
        return buildkit::build(engine, archive, tag, network, afresh).await.map_err(failed);
    }
    let options = BuildImageOptions {
        dockerfile: context::DOCKERFILE.into(),
        t: Some(tag.into()),
        nocache: afresh,
        rm: true,
        forcerm: true,
        networkmode: Some(network.into()),
        ..Default::default()
    };
    let body = bollard::body_try_stream(tokio_util::io::ReaderStream::new(
        tokio::fs::File::from_std(archive),
    ));
    let mut events = engine.docker.build_image(options, None, Some(body));
    while let Some(event) = events.next().await {
        show(&event.map_err(|error| failed(cause(&error)))?.stream.unwrap_or_default());
    }
    Ok(())
}
