//! Runs a profile's `setup` command or a package's install, as root and with the network on, and saves the result as an image.

use std::sync::Arc;

use bollard::{
    models::{ContainerConfig, ContainerCreateBody, HostConfig},
    query_parameters::CommitContainerOptions,
};
use futures::StreamExt;
use haft_types::{ToolError, id};

use super::{digest, show};
use crate::{
    container::Plan,
    engine::failure,
    lease::{HOME_LABEL, PROCESS_LABEL},
    mounts::{Access, View},
    one_shot::exit_code,
    profile::{Profile, normalize},
    runner::Runner,
    spec::base_host_config,
};

/// A digest of what the image was made from.
const INPUTS_LABEL: &str = "haft.inputs";

/// A command that makes one image from another.
struct Step<'a> {
    argv: &'a [String],
    from: String,
    to: String,
    /// Whether it is the profile's `setup`. A package's install scripts get no mounts.
    is_setup: bool,
}

pub(super) async fn run(
    runner: &Runner,
    profile: &Arc<Profile>,
    argv: &[String],
    afresh: bool,
) -> Result<(), ToolError> {
    let step = Step { argv, from: profile.base_image(), to: profile.final_image(), is_setup: true };
    take(runner, profile, step, afresh).await
}

/// Installs a server's package on top of the profile's own image.
pub(crate) async fn install(
    runner: &Runner,
    profile: &Arc<Profile>,
    argv: &[String],
    afresh: bool,
) -> Result<(), ToolError> {
    let to = profile.installed_image(argv);
    take(runner, profile, Step { argv, from: profile.final_image(), to, is_setup: false }, afresh)
        .await
}

async fn take(
    runner: &Runner,
    profile: &Arc<Profile>,
    Step { argv, from, to: image, is_setup }: Step<'_>,
    afresh: bool,
) -> Result<(), ToolError> {
    let engine = runner.engine().await?;
    let base = digest(engine, &from).await?.unwrap_or_default();
    let expected = if is_setup { expected_files(profile) } else { Vec::new() };
    let inputs = id::digest([base.as_bytes(), &expected]);
    let made_from = engine
        .docker
        .inspect_image(&image)
        .await
        .ok()
        .and_then(|image| image.config?.labels?.remove(INPUTS_LABEL));
    if made_from.as_ref() == Some(&inputs) && !afresh {
        return Ok(());
    }

    let doing = if is_setup { "Setting up" } else { "Installing a package in" };
    show(&format!("{doing} the container `{}`\n", profile.name));
    let plan = Plan {
        profile: profile.clone(),
        access: Access::ReadOnly,
        image: base,
        user: "0:0".into(),
        surveys: if is_setup { runner.survey(profile).await? } else { Arc::default() },
        lasts: false,
        outlet: None,
        tenant: None,
    };
    let request = |view: &View| ContainerCreateBody {
        image: Some(plan.image.clone()),
        entrypoint: Some(argv.to_vec()),
        cmd: Some(Vec::new()),
        user: Some(plan.user.clone()),
        working_dir: Some(if is_setup { profile.workdir.clone() } else { "/".into() }),
        env: Some(profile.env()),
        host_config: Some(HostConfig {
            mounts: Some(view.mounts.clone()),
            network_mode: Some(profile.options.network.mode_for_setup().into()),
            ..base_host_config()
        }),
        ..Default::default()
    };
    runner.require_inspected(&plan).await?;
    let (container, (mut output, _), withheld) = runner.open(&plan, request).await?;
    let name = &container.name;
    let result = async {
        while let Some(frame) = output.next().await {
            show(&String::from_utf8_lossy(&frame.map_err(failure)?.into_bytes()));
        }
        match exit_code(engine, name).await? {
            0 => {}
            code if !is_setup => {
                return Err(ToolError::unavailable(format!(
                    "installing its package ended with exit code {code}; the output is above. Check \
                     the package's name, and that the image of `{}` has npm or Python",
                    profile.name
                )));
            }
            code => {
                return Err(ToolError::unavailable(format!(
                    "`setup` ended with exit code {code}; its output is above. Mounts are \
                     read-only there, so install into the image{}",
                    withheld.after_failure()
                )));
            }
        }
        // With these labels, someone's own container from this image would be taken for an orphan.
        let labels = [(HOME_LABEL, ""), (PROCESS_LABEL, ""), (INPUTS_LABEL, &inputs)]
            .map(|(label, value)| (label.to_owned(), value.to_owned()));
        let (repo, tag) = image.split_once(':').unwrap_or_default();
        let options = CommitContainerOptions {
            container: Some(name.clone()),
            repo: Some(repo.into()),
            tag: Some(tag.into()),
            ..Default::default()
        };
        engine
            .docker
            .commit_container(
                options,
                ContainerConfig { labels: Some(labels.into()), ..Default::default() },
            )
            .await
            .map_err(failure)
    };
    let result = result.await;
    runner.close(&container).await;
    result.map(drop)
}

/// These are the files that list a project's dependencies, so a change in one calls for a new setup.
fn expected_files(profile: &Profile) -> Vec<u8> {
    let on_host = |file: &String| {
        let path = normalize(&if file.starts_with('/') {
            file.clone()
        } else {
            format!("{}/{file}", profile.workdir)
        });
        profile.mounts.iter().find_map(|mount| {
            Some(mount.source.join(std::path::Path::new(&path).strip_prefix(&mount.target).ok()?))
        })
    };
    let files = profile.options.expect.iter().filter_map(on_host).filter(|path| {
        path.metadata().is_ok_and(|found| found.is_file() && found.len() < 64 << 20)
    });
    files
        .flat_map(|path| id::digest([&std::fs::read(path).unwrap_or_default()[..]]).into_bytes())
        .collect()
}
