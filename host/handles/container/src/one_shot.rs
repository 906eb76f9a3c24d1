//! A command in a container of its own.

use std::{sync::Arc, time::SystemTime};

use bollard::{
    errors::Error,
    query_parameters::{AttachContainerOptions, EventsOptions},
};
use futures::StreamExt;
use haft_types::ToolError;

use crate::{
    engine::{Engine, failure},
    job::{Ending, Job, Streams},
    runner::Runner,
};

pub(crate) async fn run(runner: &Arc<Runner>, job: &Job) -> Result<Ending, ToolError> {
    let Some(Ok(_turn)) = job.kill.run_until_cancelled(runner.turns.acquire()).await else {
        return Ok(Ending::Stopped);
    };
    let order = &job.order;
    let mut plan = runner.plan(&order.profile, order.writable, order.argv.clone()).await?;
    (plan.body.open_stdin, plan.body.stdin_once) = (Some(order.stdin.is_some()), Some(true));
    let (engine, name) = (runner.engine().await?, runner.create(plan.body).await?);
    let ending = async {
        if job.kill.is_cancelled() {
            return Ok(Ending::Stopped);
        }
        let since = SystemTime::now();
        let streams = attach_and_start(engine, &name, order.stdin.is_some()).await?;
        job.begin(&plan.image);
        job.follow(streams, async {
            let code = exit_code(engine, &name).await?;
            Ok(Ending::Exited { code, oom_killed: ran_out_of_memory(engine, &name, since).await })
        })
        .await
    };
    let ending = ending.await;
    if matches!(ending, Ok(Ending::Exited { .. })) {
        // Nothing runs in it any more, so the caller needn't wait for its removal.
        let remover = runner.clone();
        runner.tasks.spawn(async move {
            if let Ok(engine) = remover.engine().await {
                engine.remove(&name).await;
            }
        });
    } else {
        engine.remove(&name).await;
    }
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
