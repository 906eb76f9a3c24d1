//! A container that lasts between calls.

use std::{
    sync::{Arc, LazyLock, OnceLock},
    time::{Duration, SystemTime},
};

use bollard::{
    exec::StartExecResults,
    models::{ContainerCreateBody, ExecConfig},
};
use futures::StreamExt;
use haft_types::{Caller, ToolError, id, text::clip};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    container::{Container, Plan},
    engine::failure,
    job::{Ending, Job},
    mounts::{Access, View},
    one_shot::ran_out_of_memory,
    profile::Profile,
    runner::{Runner, lock},
};

const MAX_STARTED: usize = 16;
const MAX_COMMANDS: usize = 16;

/// How long the reason that one ended is remembered.
const REMEMBERED: Duration = Duration::from_secs(3600);

pub(crate) struct Started {
    pub id: String,
    access: Access,
    owner: String,
    profile: Arc<Profile>,
    container: OnceLock<Container>,
    /// What was dropped of the changes that were in it when it was destroyed.
    last_notes: OnceLock<Vec<String>>,
    /// How many commands are running in it.
    busy: watch::Sender<usize>,
    /// Completes "it was destroyed because".
    reason: OnceLock<String>,
    doomed: CancellationToken,
    removed: CancellationToken,
}

/// Starts each id, so that another process can tell that the container isn't its own.
static PROCESS: LazyLock<String> = LazyLock::new(|| id::new()[24..].into());

const AGAIN: &str = "Start another, or leave out `container`.";

fn destroyed(reason: &str) -> ToolError {
    ToolError::not_found(format!("that container was destroyed because {reason}. {AGAIN}"))
}

fn not_started(id: &str, next: &str) -> ToolError {
    let elsewhere = id.len() == 32 && !id.starts_with(&*PROCESS);
    ToolError::not_found(format!(
        "you have no started container `{}`{}. {next}",
        clip(id, 64),
        if elsewhere {
            " here: it belongs to another replica, or to a Haft that has stopped"
        } else {
            ""
        }
    ))
}

impl Runner {
    pub(crate) async fn start(
        self: &Arc<Self>,
        profile: &Arc<Profile>,
        owner: &Caller,
        access: Access,
    ) -> Result<String, ToolError> {
        let started = Arc::new(Started {
            id: format!("{}{}", *PROCESS, &id::new()[PROCESS.len()..]),
            access,
            owner: owner.owner(),
            profile: profile.clone(),
            container: OnceLock::new(),
            last_notes: OnceLock::new(),
            busy: watch::Sender::new(0),
            reason: OnceLock::new(),
            doomed: self.closing.child_token(),
            removed: CancellationToken::new(),
        });
        {
            let mut all = lock(&self.started);
            if all.values().filter(|other| !other.removed.is_cancelled()).count() >= MAX_STARTED {
                return Err(ToolError::denied(format!(
                    "{MAX_STARTED} containers are already started. Stop one first."
                )));
            }
            all.insert(started.id.clone(), started.clone());
        }
        let (ready, is_ready) = oneshot::channel();
        self.tasks.spawn(started.clone().live(self.clone(), ready));
        // If the call is cancelled, nobody will ever have the id.
        let abandoned = started.doomed.drop_guard_ref();
        is_ready.await.unwrap_or_else(|_| {
            Err(ToolError::failed("the container did not start. Try again."))
        })?;
        abandoned.disarm();
        Ok(started.id.clone())
    }

    pub(crate) fn find_started(
        &self,
        id: &str,
        owner: &Caller,
        profile: &Profile,
    ) -> Option<Arc<Started>> {
        lock(&self.started)
            .get(id)
            .filter(|started| {
                started.owner == owner.owner() && started.profile.name == profile.name
            })
            .cloned()
    }

    /// The started container, if it is still there and has the mounts that the command needs.
    pub(crate) fn started_for(
        &self,
        id: &str,
        owner: &Caller,
        profile: &Profile,
        access: Access,
    ) -> Result<Arc<Started>, ToolError> {
        let started =
            self.find_started(id, owner, profile).ok_or_else(|| not_started(id, AGAIN))?;
        if let Some(reason) = started.reason.get() {
            return Err(destroyed(reason));
        }
        // Whatever a read-only command writes in scratch mounts is thrown away too.
        if started.access != access
            && (started.access, access) != (Access::Scratch, Access::ReadOnly)
        {
            return Err(ToolError::conflict(format!(
                "that container's mounts are {}, and this command runs with {} ones. Start one with \
                 `writable` {}, or leave out `container`.",
                started.access.name(),
                access.name(),
                access == Access::Writable
            )));
        }
        if *started.busy.borrow() >= MAX_COMMANDS {
            return Err(ToolError::denied(format!(
                "{MAX_COMMANDS} commands are already running in that container. Wait for one."
            )));
        }
        Ok(started)
    }
}

impl Started {
    async fn live(
        self: Arc<Self>,
        runner: Arc<Runner>,
        ready: oneshot::Sender<Result<(), ToolError>>,
    ) {
        let opened = async {
            let plan = Plan { lasts: true, ..runner.plan(&self.profile, self.access).await? };
            runner.require_inspected(&plan).await?;
            // `cat` ends when its input does, so the container stops by itself even if Haft is killed.
            let request = |view: &View| ContainerCreateBody {
                open_stdin: Some(true),
                stdin_once: Some(true),
                ..self.profile.spec(&plan, view, vec!["cat".into()])
            };
            let (container, streams, _) = runner.open(&plan, request).await?;
            let _ = self.container.set(container);
            Ok(streams)
        };
        match opened.await {
            Ok((mut output, _input)) => {
                let _ = ready.send(Ok(()));
                let reason = tokio::select! {
                    () = self.doomed.cancelled() => "it was stopped".into(),
                    () = self.idle() => format!("it was idle for {}", self.profile.options.limits.idle),
                    () = async { while let Some(Ok(_)) = output.next().await {} } => "its main process ended; the image needs `cat`".into(),
                };
                let _ = self.reason.set(reason);
            }
            Err(error) => drop(ready.send(Err(error))),
        }
        self.doomed.cancel();
        if let Some(container) = self.container.get()
            && let Ok(engine) = runner.engine().await
        {
            engine.remove(&container.name).await;
            let _ = self.last_notes.set(runner.apply(container).await);
            runner.close(container).await;
        }
        self.removed.cancel();
        runner
            .closing
            .run_until_cancelled(tokio::time::sleep(if self.reason.get().is_some() {
                REMEMBERED
            } else {
                Duration::ZERO
            }))
            .await;
        lock(&runner.started).remove(&self.id);
    }

    async fn idle(&self) {
        let mut busy = self.busy.subscribe();
        while tokio::time::timeout(self.profile.options.limits.idle.0, busy.changed()).await.is_ok()
            || *busy.borrow() > 0
        {}
    }

    /// Returns once everything in it is dead.
    pub(crate) async fn destroy(&self, reason: &str) {
        let _ = self.reason.set(reason.into());
        self.doomed.cancel();
        self.removed.cancelled().await;
    }

    pub(crate) async fn exec(&self, runner: &Runner, job: &Job) -> Result<Ending, ToolError> {
        self.busy.send_modify(|busy| *busy += 1);
        let ending = self.run(runner, job).await;
        // An engine can't kill one command in a container, still less what that command started.
        match ending {
            Ok(Ending::TimedOut) => self.destroy("a command in it timed out").await,
            Ok(Ending::Stopped) => self.destroy("a command in it was stopped").await,
            _ => {}
        }
        if let Some(reason) = self.reason.get() {
            job.note(self.last_notes.get().cloned().unwrap_or_default());
            job.note([format!(
                "The started container was destroyed because {reason}; start another."
            )]);
        }
        self.busy.send_modify(|busy| *busy -= 1);
        ending
    }

    /// Runs the command on the project as it is now, and carries its changes back.
    async fn run(&self, runner: &Runner, job: &Job) -> Result<Ending, ToolError> {
        let container = self
            .container
            .get()
            .ok_or_else(|| ToolError::failed("the container did not start. Start another."))?;
        // What a process in the background has written since the last command comes first.
        job.note(runner.apply(container).await);
        match runner.refresh(container, false).await? {
            Ok(withheld) => job.begin(&container.image, withheld),
            Err(reason) => {
                self.destroy(&reason).await;
                return Err(destroyed(&reason));
            }
        }
        let followed = Self::exec_and_follow(runner, &container.name, job);
        let ending = self.doomed.run_until_cancelled(followed).await;
        job.note_refusals(container.take_refusals());
        if let Some(Ok(Ending::Exited { .. })) = ending {
            job.note(runner.apply(container).await);
        }
        ending.unwrap_or(Ok(Ending::Stopped))
    }

    async fn exec_and_follow(runner: &Runner, name: &str, job: &Job) -> Result<Ending, ToolError> {
        let engine = runner.engine().await?;
        let since = SystemTime::now();
        let config = ExecConfig {
            cmd: Some(job.order.argv.clone()),
            attach_stdin: Some(job.order.stdin.is_some()),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let exec = engine.docker.create_exec(name, config).await.map_err(failure)?.id;
        let StartExecResults::Attached { output, input } =
            engine.docker.start_exec(&exec, None).await.map_err(failure)?
        else {
            return Err(ToolError::failed("the engine did not attach to the command. Try again."));
        };
        job.follow((output, input), async {
            loop {
                let state = engine.docker.inspect_exec(&exec).await.map_err(failure)?;
                match state.exit_code.filter(|_| state.running != Some(true)) {
                    Some(code) => {
                        return Ok(Ending::Exited {
                            code,
                            oom_killed: ran_out_of_memory(engine, name, since).await,
                        });
                    }
                    None => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        })
        .await
    }
}
