//! A container whose one program, such as an MCP server, stays and talks on stdin and stdout.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bollard::models::ContainerCreateBody;
use haft_capability::confine::{Confiner, Control, Process, Program, Refusal};
use haft_types::ToolError;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    container::{Container, Plan},
    image,
    job::Streams,
    mounts::{Access, View},
    profile::Profile,
    relay,
    runner::Runner,
};

/// When Haft stops, for a program's owner to let it end by itself.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Residents {
    pub profiles: BTreeMap<String, Arc<Profile>>,
    pub runner: Arc<Runner>,
}

#[async_trait::async_trait]
impl Confiner for Residents {
    fn profiles(&self) -> Vec<&str> {
        self.profiles.keys().map(String::as_str).collect()
    }

    fn confirm(&self, profile: &str) -> Result<(), String> {
        self.profiles[profile].check_mounts(&self.runner.setup.fences)
    }

    async fn prepare(
        &self,
        profile: &str,
        install: Option<&[String]>,
        afresh: bool,
    ) -> Result<(), ToolError> {
        let profile = &self.profiles[profile];
        image::prepare(&self.runner, profile, false).await?;
        match install {
            Some(argv) => image::install(&self.runner, profile, argv, afresh).await,
            None => Ok(()),
        }
    }

    async fn start(&self, program: Program) -> Result<Process, ToolError> {
        let runner = self.runner.clone();
        let profile = self.profiles[&program.profile].clone();
        let (ready, is_ready) = oneshot::channel();
        // A task of its own, so that the container is removed whatever becomes of the caller.
        self.runner.tasks.spawn(async move {
            let (container, (output, stdin)) = match open(&runner, &profile, &program).await {
                Ok((container, streams)) => (Arc::new(container), streams),
                Err(error) => return drop(ready.send(Err(error))),
            };
            let doomed = CancellationToken::new();
            let removed = CancellationToken::new();
            let control = Box::new(Resident {
                runner: runner.clone(),
                container: container.clone(),
                has_mounts: !profile.mounts.is_empty(),
                doom: doomed.clone().drop_guard(),
                removed: removed.clone(),
            });
            let stdout = Box::pin(relay::stdout_of(output, program.stderr));
            drop(ready.send(Ok(Process { stdin, stdout, control })));
            let closing = async {
                runner.closing.cancelled().await;
                tokio::time::sleep(GRACE).await;
            };
            doomed.run_until_cancelled(closing).await;
            if let Ok(engine) = runner.engine().await {
                engine.remove(&container.name).await;
            }
            for note in runner.apply(&container).await {
                tracing::warn!("in the container `{}`: {note}", profile.name);
            }
            runner.close(&container).await;
            removed.cancel();
        });
        is_ready.await.unwrap_or_else(|_| Err(ToolError::own_fault()))
    }
}

async fn open(
    runner: &Runner,
    profile: &Arc<Profile>,
    program: &Program,
) -> Result<(Container, Streams), ToolError> {
    let access = Access::new(profile.mounts.iter().any(|mount| mount.writable), false);
    let mut plan = Plan {
        lasts: true,
        outlet: Some(program.outlet.clone()),
        tenant: Some(program.tenant.clone()),
        ..runner.plan(profile, access).await?
    };
    if let Some(argv) = &program.install {
        plan.image = image::find_installed(runner.engine().await?, profile, argv).await?;
    }
    runner.require_inspected(&plan).await?;
    let request = |view: &View| {
        let argv = [relay::PATH, "run"].map(String::from).into_iter().chain(program.argv.clone());
        let mut body = profile.spec(&plan, view, argv.collect());
        let env = body.env.get_or_insert_default();
        for (name, value) in &program.env {
            env.retain(|pair| pair.split('=').next() != Some(name));
            env.push(format!("{name}={value}"));
        }
        // With these, the container goes away by itself even if Haft is killed.
        body.host_config.get_or_insert_default().auto_remove = Some(true);
        ContainerCreateBody { open_stdin: Some(true), stdin_once: Some(true), ..body }
    };
    let (container, streams, _) = runner.open(&plan, request).await?;
    Ok((container, streams))
}

struct Resident {
    runner: Arc<Runner>,
    container: Arc<Container>,
    has_mounts: bool,
    doom: DropGuard,
    removed: CancellationToken,
}

#[async_trait::async_trait]
impl Control for Resident {
    async fn refresh(&self) -> Result<bool, ToolError> {
        if !self.has_mounts {
            return Ok(true);
        }
        for note in self.carry_changes().await {
            tracing::warn!("between two calls of a server: {note}");
        }
        Ok(self.runner.refresh(&self.container, true).await?.is_ok())
    }

    async fn carry_changes(&self) -> Vec<String> {
        self.runner.apply(&self.container).await
    }

    fn take_refusals(&self) -> Vec<Refusal> {
        self.container.take_refusals()
    }

    async fn stop(&self) {
        self.doom.token().cancel();
        self.removed.cancelled().await;
    }
}
