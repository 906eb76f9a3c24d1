//! A command in a container of its own.

use std::{sync::Arc, time::SystemTime};

use bollard::{
    errors::Error,
    models::ContainerCreateBody,
    query_parameters::{AttachContainerOptions, EventsOptions},
};
use futures::StreamExt;
use haft_types::ToolError;

use crate::{
    engine::{Engine, failure},
    job::{Ending, Job, Streams},
    mounts::View,
    runner::Runner,
};

pub(crate) async fn run(runner: &Arc<Runner>, job: &Job) -> Result<Ending, ToolError> {
    let Some(Ok(_turn)) = job.kill.run_until_cancelled(runner.turns.acquire()).await else {
        return Ok(Ending::Stopped);
    };
    let order = &job.order;
    let plan = runner.plan(&order.profile, order.access).await?;
    if !order.is_probe {
        runner.require_inspected(&plan).await?;
    }
    if job.kill.is_cancelled() {
        return Ok(Ending::Stopped);
    }
    let engine = runner.engine().await?;
    let request = |view: &View| ContainerCreateBody {
        open_stdin: Some(order.stdin.is_some()),
        stdin_once: Some(true),
        ..order.profile.spec(&plan, view, order.argv.clone())
    };
    let since = SystemTime::now();
    let (container, streams, withheld) = runner.open(&plan, request).await?;
    drop(plan);
    job.begin(&container.image, withheld);
    let exit = async {
        let code = exit_code(engine, &container.name).await?;
        let oom_killed = ran_out_of_memory(engine, &container.name, since).await;
        Ok(Ending::Exited { code, oom_killed })
    };
    let ending = job.follow(streams, exit).await;
    if !matches!(ending, Ok(Ending::Exited { .. })) {
        engine.remove(&container.name).await;
    }
    job.note_refusals(container.take_refusals());
    job.note(runner.apply(&container).await);
    // Nothing runs in it any more, so the caller needn't wait for its removal.
    let remover = runner.clone();
    runner.tasks.spawn(async move { remover.close(&container).await });
    ending
}

/// Attaching first loses none of the output. There is no terminal, which would hold back a line with no end.
pub(crate) async fn attach_and_start(
    engine: &Engine,
    name: &str,
    stdin: bool,
) -> Result<Streams, ToolError> {
    let options = AttachContainerOptions {
        stream: true,
        stdin,
        stdout: true,
        stderr: true,
        ..Default::default()
    };
    let attached = engine.docker.attach_container(name, Some(options)).await.map_err(failure)?;
    engine.docker.start_container(name, None).await.map_err(failure)?;
    Ok((attached.output, attached.input))
}

pub(crate) async fn exit_code(engine: &Engine, name: &str) -> Result<i64, ToolError> {
    match engine.docker.wait_container(name, None).next().await {
        Some(Ok(exited)) => Ok(exited.status_code),
        Some(Err(Error::DockerContainerWaitError { code, .. })) => Ok(code),
        Some(Err(error)) => Err(failure(error)),
        None => Err(ToolError::unavailable(
            "the engine did not say how the command ended. Check what it did before you run it \
             again.",
        )),
    }
}

/// A container's own `OOMKilled` doesn't say which command it was, and older engines set it only at exit.
pub(crate) async fn ran_out_of_memory(engine: &Engine, name: &str, since: SystemTime) -> bool {
    let stamp = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH)
            .ok()
            .map(|time| format!("{}.{:09}", time.as_secs(), time.subsec_nanos()))
    };
    let filters = [("container", name), ("event", "oom")]
        .map(|(key, value)| (key.to_owned(), vec![value.to_owned()]));
    let options = EventsOptions {
        since: stamp(since),
        until: stamp(SystemTime::now()),
        filters: Some(filters.into()),
    };
    let first = tokio::time::timeout(
        std::time::Duration::from_secs(2),
        engine.docker.events(Some(options)).next(),
    )
    .await;
    matches!(first, Ok(Some(Ok(_))))
}
