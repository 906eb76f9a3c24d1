//! One run of a command. It is a task of its own, so it can outlast the call that began it.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use bollard::container::LogOutput;
use futures::{Stream, StreamExt};
use haft_capability::confine::Refusal;
use haft_types::{Caller, Span, ToolError, id, text::clip};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use crate::{
    engine::failure,
    mounts::{Access, Withheld},
    one_shot,
    profile::Profile,
    runner::{Runner, lock},
    spool::{Output, Spool},
    started::Started,
};

/// Running or waiting their turn.
const MAX_JOBS: usize = 512;

pub(crate) type Frames =
    Pin<Box<dyn Stream<Item = Result<LogOutput, bollard::errors::Error>> + Send>>;

pub(crate) type Streams = (Frames, Pin<Box<dyn AsyncWrite + Send>>);

pub(crate) struct Order {
    pub profile: Arc<Profile>,
    pub argv: Vec<String>,
    pub stdin: Option<Vec<u8>>,
    pub access: Access,
    /// The probe runs even where the inspection of the mounts has failed.
    pub is_probe: bool,
    pub timeout: Span,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Report {
    pub id: String,
    pub running: bool,
    pub exit_code: Option<i64>,
    pub timed_out: bool,
    pub oom_killed: bool,
    pub duration_ms: u64,
    pub cwd: String,
    pub image: String,
    pub notes: Vec<String>,
    pub stdout: Output,
    pub stderr: Output,
    #[serde(default)]
    pub refusals: Vec<Refusal>,
}

/// How a command ended.
pub(crate) enum Ending {
    Exited { code: i64, oom_killed: bool },
    TimedOut,
    Stopped,
}

pub(crate) struct Job {
    pub id: String,
    pub order: Order,
    pub kill: CancellationToken,
    owner: String,
    progress: Mutex<Progress>,
    done: CancellationToken,
}

struct Progress {
    /// When it started, and its image.
    began: Option<(Instant, String)>,
    stdout: Spool,
    stderr: Spool,
    notes: Vec<String>,
    refusals: Vec<Refusal>,
    withheld: Withheld,
    result: Option<Result<Report, ToolError>>,
}

impl Job {
    pub(crate) fn begin(&self, image: &str, withheld: Withheld) {
        let mut progress = lock(&self.progress);
        progress.began = Some((Instant::now(), image.into()));
        progress.withheld = withheld;
    }

    pub(crate) fn note(&self, notes: impl IntoIterator<Item = String>) {
        lock(&self.progress).notes.extend(notes);
    }

    pub(crate) fn note_refusals(&self, refusals: Vec<Refusal>) {
        self.note(refusals.iter().map(|refusal| refusal.reason.clone()));
        lock(&self.progress).refusals.extend(refusals);
    }

    /// Feeds the command and keeps its output, then asks `exit` how it ended, all within its timeout.
    pub(crate) async fn follow(
        &self,
        (mut output, mut input): Streams,
        exit: impl Future<Output = Result<Ending, ToolError>>,
    ) -> Result<Ending, ToolError> {
        let feed = async {
            // A command needn't read its input.
            if let Some(stdin) = &self.order.stdin
                && input.write_all(stdin).await.is_ok()
            {
                let _ = input.shutdown().await;
            }
            std::future::pending().await
        };
        let read = async {
            while let Some(frame) = output.next().await {
                match frame.map_err(failure)? {
                    LogOutput::StdErr { message } => lock(&self.progress).stderr.push(&message),
                    frame => lock(&self.progress).stdout.push(&frame.into_bytes()),
                }
            }
            exit.await
        };
        tokio::select! {
            ending = read => ending,
            never = feed => never,
            () = tokio::time::sleep(self.order.timeout.0) => Ok(Ending::TimedOut),
            () = self.kill.cancelled() => Ok(Ending::Stopped),
        }
    }

    pub(crate) fn report(&self) -> Result<Report, ToolError> {
        let progress = lock(&self.progress);
        if let Some(result) = &progress.result {
            return result.clone();
        }
        let (stdout, bad_stdout) = progress.stdout.output();
        let (stderr, bad_stderr) = progress.stderr.output();
        let invalid = (bad_stdout || bad_stderr)
            .then(|| "Bytes that aren't UTF-8 are shown as \u{fffd}.".into());
        let (duration_ms, image) = progress
            .began
            .as_ref()
            .map(|(at, image)| (at.elapsed().as_millis() as u64, image.clone()))
            .unwrap_or_default();
        let notes = progress.notes.iter().cloned().chain(invalid).collect();
        Ok(Report {
            id: self.id.clone(),
            running: true,
            duration_ms,
            cwd: self.order.profile.workdir.clone(),
            image,
            notes,
            stdout,
            stderr,
            refusals: progress.refusals.clone(),
            ..Report::default()
        })
    }

    fn conclude(&self, ending: Ending) -> Result<Report, ToolError> {
        let mut report = Report { running: false, ..self.report()? };
        match ending {
            Ending::Exited { code, oom_killed } => {
                report.exit_code = Some(code);
                report.oom_killed = oom_killed;
            }
            Ending::TimedOut => report.timed_out = true,
            Ending::Stopped => {}
        }
        if report.timed_out || report.exit_code.is_some_and(|code| code != 0) {
            let Report { stdout, stderr, .. } = &report;
            let output = [&*stdout.head, &stdout.tail, &stderr.head, &stderr.tail];
            let sentences = lock(&self.progress).withheld.sentences(&output);
            report.notes.extend(sentences);
        }
        if report.oom_killed {
            report.notes.push(format!(
                "The container's memory limit is {}.",
                self.order.profile.options.limits.memory
            ));
        }
        Ok(report)
    }

    /// Waits for the end, or for `patience`. If this is dropped before then, the command is killed.
    pub(crate) async fn wait(&self, patience: Option<Duration>) -> Result<Report, ToolError> {
        let killer = self.kill.clone().drop_guard();
        let _ =
            tokio::time::timeout(patience.unwrap_or(Duration::MAX), self.done.cancelled()).await;
        killer.disarm();
        self.report()
    }
}

/// What the store has of a finished command.
#[derive(Deserialize, Serialize)]
struct Kept {
    profile: String,
    result: Result<Report, String>,
}

impl Runner {
    /// With no `owner`, the command is Haft's own and its output isn't kept.
    pub(crate) fn launch(
        self: &Arc<Self>,
        order: Order,
        owner: Option<Arc<Caller>>,
        started: Option<Arc<Started>>,
    ) -> Result<Arc<Job>, ToolError> {
        let mut jobs = lock(&self.jobs);
        if jobs.len() >= MAX_JOBS {
            return Err(ToolError::unavailable(format!(
                "{MAX_JOBS} commands are already running or waiting. Try again when some have \
                 finished."
            )));
        }
        let spool = || Spool::new(order.profile.options.limits.log.as_usize());
        let job = Arc::new(Job {
            id: id::new(),
            owner: owner.as_deref().map(Caller::owner).unwrap_or_default(),
            progress: Mutex::new(Progress {
                began: None,
                stdout: spool(),
                stderr: spool(),
                notes: Vec::new(),
                refusals: Vec::new(),
                withheld: Withheld::default(),
                result: None,
            }),
            kill: self.closing.child_token(),
            done: CancellationToken::new(),
            order,
        });
        jobs.insert(job.id.clone(), job.clone());
        let runner = self.clone();
        let task_job = job.clone();
        self.tasks.spawn(async move {
            let job = &task_job;
            let _done = task_job.done.drop_guard_ref();
            let ending = match started {
                Some(started) => started.exec(&runner, job).await,
                None => one_shot::run(&runner, job).await,
            };
            let result = ending.and_then(|ending| job.conclude(ending));
            if let Some(owner) = owner {
                runner.keep(job, &owner, result.clone()).await;
            }
            lock(&job.progress).result = Some(result);
            lock(&runner.jobs).remove(&job.id);
        });
        Ok(job)
    }

    async fn keep(&self, job: &Job, owner: &Caller, result: Result<Report, ToolError>) {
        let Some((store, lifetime)) = &self.setup.logs else { return };
        let kept = Kept {
            profile: job.order.profile.name.clone(),
            result: result.map_err(|error| error.message),
        };
        if let Err(error) = store
            .keep_as(
                &job.id,
                owner,
                &serde_json::to_string(&kept).unwrap_or_default(),
                None,
                *lifetime,
            )
            .await
        {
            tracing::warn!("can't keep a command's output: {error}");
        }
    }

    pub(crate) fn running_job(
        &self,
        id: &str,
        owner: &Caller,
        profile: &Profile,
    ) -> Option<Arc<Job>> {
        lock(&self.jobs)
            .get(id)
            .filter(|job| job.owner == owner.owner() && job.order.profile.name == profile.name)
            .cloned()
    }

    pub(crate) async fn finished_job(
        &self,
        id: &str,
        owner: &Caller,
        profile: &Profile,
    ) -> Result<Report, ToolError> {
        let page = match &self.setup.logs {
            Some((store, _)) => {
                store.read_kept(owner, id, 0, u32::MAX as usize).await.map_err(|error| {
                    ToolError::unavailable(format!(
                        "the output can't be read ({error}). Try again."
                    ))
                })?
            }
            None => None,
        };
        match page
            .and_then(|page| serde_json::from_str::<Kept>(&page.text).ok())
            .filter(|kept| kept.profile == profile.name)
        {
            Some(kept) => kept.result.map_err(ToolError::unavailable),
            None => Err(ToolError::not_found(format!(
                "you have no command `{}`. Its output may have expired, it may still be running \
                 on another replica, or Haft restarted while it ran.",
                clip(id, 64)
            ))),
        }
    }
}
