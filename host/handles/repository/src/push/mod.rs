//! Pushing one branch, forwards only, to the grant's URL.
//!
//! libgit2's own push rewrites URLs by the repository's config, and its network code needs OpenSSL.
//! Over HTTP and SSH this speaks git's receive-pack protocol instead, with a pack that libgit2 makes.

mod http;
mod protocol;
mod secrets;
mod ssh;

use std::{
    fs::File,
    io::{Seek, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use git2::{Oid, Revwalk};
use haft_sandbox::Permit;
use haft_types::{Code, SecretRef, SharedFences, ToolError, config::resolve_path, text};
use schemars::JsonSchema;
use serde::Deserialize;

use self::protocol::{Advertised, Report};
use crate::{
    repo::{Repo, Result, refuse},
    settings::Settings,
};

/// How long before the call's timeout a push gives up, so that it can say how far it got.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "push")]
pub(crate) struct Table {
    /// An https:// or ssh:// URL, user@host:path, or the path of a bare repository.
    url: String,
    /// For HTTPS: the name that goes with the token.
    #[schemars(extend("default" = "x-access-token"))]
    username: Option<String>,
    /// For HTTPS: the token or password.
    token: Option<SecretRef>,
    /// For HTTPS: trust only the certificate authorities in this file.
    ca_file: Option<PathBuf>,
}

pub(crate) struct Remote {
    pub url: String,
    destination: Destination,
}

enum Destination {
    Http(http::Server),
    Ssh(ssh::Server),
    Local(PathBuf),
}

/// A conversation with `git receive-pack`.
trait Connection {
    fn advertisement(&mut self) -> std::result::Result<Advertised, String>;

    /// Sends the command and the pack.
    fn send(&mut self, request: File, side_band: bool) -> Report;
}

impl Remote {
    pub(crate) fn check(
        table: Table,
        base: &Path,
        fences: &SharedFences,
    ) -> std::result::Result<Self, String> {
        let url = table.url.clone();
        let destination = if url.starts_with("https://") || url.starts_with("http://") {
            Destination::Http(http::Server::check(table, base, fences)?)
        } else if table.token.is_some() || table.username.is_some() || table.ca_file.is_some() {
            return Err("`token`, `username` and `ca_file` are only for an https:// URL".into());
        } else if let Some(server) = ssh::Server::parse(&url) {
            Destination::Ssh(server)
        } else if url.contains("::")
            || (url.contains(':') && !url.starts_with(['/', '.']) && !url.starts_with("file://"))
        {
            return Err("`url` must be https://…, ssh://…, user@host:path, or the path of a bare \
                        repository"
                .into());
        } else {
            let path = resolve_path(base, url.trim_start_matches("file://"));
            // Its objects hold every file, denied or not.
            fences.change(|fences| fences.own.hide(&path));
            Destination::Local(path)
        };
        Ok(Self { url, destination })
    }

    /// The `Authorization` header. It is read for each push, as tokens expire.
    pub(crate) async fn authorization(&self) -> std::result::Result<Option<String>, ToolError> {
        let Destination::Http(server) = &self.destination else { return Ok(None) };
        server.authorization().await.map_err(|why| {
            ToolError::unavailable(format!(
                "the token for pushing can't be read: {why}. Ask the operator."
            ))
        })
    }
}

impl Repo<'_> {
    pub(crate) fn push(
        &self,
        branch: Option<String>,
        authorization: Option<String>,
        permit: &Permit,
    ) -> Result<bool> {
        let (Some(remote), Some(branch)) = (&self.grant.remote, branch.or(self.current_branch()?))
        else {
            return refuse(Code::Conflict, "HEAD is not on a branch. Name the branch to push.");
        };
        self.grant.require_branch(&branch)?;
        let tip = self.local_branch(&branch)?.get().peel_to_commit()?.id();
        let reference = format!("refs/heads/{branch}");
        let deadline = Instant::now() + self.stop.time_left().saturating_sub(TIME_TO_ANSWER);
        let cause = |why: String| {
            if Instant::now() < deadline { why } else { "the time ran out".into() }
        };
        let unreachable = |why: String| {
            ToolError::unavailable(format!(
                "can't push to {}: {}. Nothing was sent. Try again, or ask the operator.",
                remote.url,
                cause(why)
            ))
        };

        // What is approved is this `tip`, and nothing else is sent, wherever the branch moves meanwhile.
        let is_rehearsed = |theirs: &[Oid]| {
            self.is_rehearsed(permit, &format!("Push {branch} to {}", remote.url), "", || {
                let commits = self
                    .commits_beyond(tip, theirs)?
                    .collect::<std::result::Result<Vec<_>, _>>()?;
                self.preview_push(tip, &commits)
            })
        };

        let mut connection: Box<dyn Connection> = match &remote.destination {
            Destination::Http(server) => {
                Box::new(server.connect(authorization, deadline).map_err(unreachable)?)
            }
            Destination::Ssh(server) => {
                Box::new(server.connect(self.stop, deadline).map_err(unreachable)?)
            }
            Destination::Local(path) => {
                return self.push_locally(path, &reference, tip, &is_rehearsed);
            }
        };
        let Advertised { refs, side_band } = connection.advertisement().map_err(unreachable)?;
        let old = refs.get(&reference).copied();
        if !self.moves_forwards(&reference, old, tip)? {
            return Ok(false);
        }
        let settings = Settings::read(&self.git)?;
        let advertised: Vec<_> = refs.into_values().collect();
        let known = [advertised.clone(), self.fetched_from(&remote.url, &settings)?].concat();
        self.require_no_new_secret(tip, &known)?;
        if is_rehearsed(&known)? {
            return Ok(true);
        }

        let mut request = tempfile::tempfile().map_err(|error| unreachable(error.to_string()))?;
        request
            .write_all(&protocol::command(old, tip, &reference, side_band))
            .map_err(|error| unreachable(error.to_string()))?;
        // A partial clone can't pack the old commits. Should the remote lack them, it refuses.
        self.pack(
            &mut request,
            tip,
            if settings.is_partial_clone() { &known } else { &advertised },
        )?;
        request.rewind().map_err(|error| unreachable(error.to_string()))?;
        let report = connection.send(request, side_band);
        if report.lines.contains(&format!("ok {reference}")) {
            return Ok(true);
        }

        let said = match text::printable(&report.messages.replace('\r', "\n")).trim() {
            "" => String::new(),
            messages => format!(" It said: {}", text::clip(messages, 1500)),
        };
        let refusal = format!("ng {reference} ");
        let reasons: Vec<_> = report
            .lines
            .iter()
            .filter(|line| *line != "unpack ok")
            .map(|line| line.trim_start_matches(&refusal))
            .collect();
        match report.broken {
            Some(why) if reasons.is_empty() => Err(ToolError::lost_answer(
                Code::Unavailable,
                &format!("the push to {} got no answer: {}.", remote.url, cause(why)),
                &format!("Pushing again is safe, and says whether the remote has it.{said}"),
            )
            .into()),
            _ => refuse(
                Code::Denied,
                format!(
                    "the remote refused `{branch}`: {}. Mend that, push another branch, or ask \
                     the operator.{said}",
                    text::clip(&reasons.join("; "), 500)
                ),
            ),
        }
    }

    /// Returns false if the remote's branch is already at `tip`, and refuses to take it backwards.
    fn moves_forwards(&self, reference: &str, old: Option<Oid>, tip: Oid) -> Result<bool> {
        match old {
            Some(old) if !self.reaches(tip, old) => refuse(
                Code::Conflict,
                format!(
                    "the remote's {reference} has commits that this one doesn't, and Haft never \
                     forces a push. Push under a new branch name."
                ),
            ),
            _ => Ok(old != Some(tip)),
        }
    }

    /// The commits that `tip` has and none of `theirs` does.
    fn commits_beyond(&self, tip: Oid, theirs: &[Oid]) -> Result<Revwalk<'_>> {
        let mut walk = self.git.revwalk()?;
        walk.push(tip)?;
        for id in theirs {
            // What isn't here, or isn't a commit, can't be left out.
            let _ = walk.hide(*id);
        }
        Ok(walk)
    }

    /// Writes what the remote lacks.
    fn pack(&self, out: &mut dyn Write, tip: Oid, theirs: &[Oid]) -> Result<()> {
        let mut builder = self.git.packbuilder()?;
        builder.insert_walk(&mut self.commits_beyond(tip, theirs)?)?;
        let mut whole = true;
        builder.foreach(|bytes| {
            whole = out.write_all(bytes).is_ok() && !self.stop.is_due();
            whole
        })?;
        if whole {
            Ok(())
        } else {
            refuse(
                Code::Failed,
                "the commits could not be packed. Check that there is disk space, and try again.",
            )
        }
    }

    /// Unlike git's own local push, this runs none of the other repository's hooks.
    fn push_locally(
        &self,
        path: &Path,
        reference: &str,
        tip: Oid,
        is_rehearsed: &dyn Fn(&[Oid]) -> Result<bool>,
    ) -> Result<bool> {
        let Some(remote) = crate::grant::open(path).ok().filter(git2::Repository::is_bare) else {
            return refuse(
                Code::Unavailable,
                format!(
                    "{} is not a bare repository. Ask the operator to check `push.url`.",
                    path.display()
                ),
            );
        };
        let old = remote.refname_to_id(reference).ok();
        if !self.moves_forwards(reference, old, tip)? {
            return Ok(false);
        }
        // Its branches may have moved on to commits that aren't here, so look for where they meet.
        let mut theirs = Vec::new();
        for other in remote.references()? {
            let Ok(commit) = other?.peel_to_commit() else { continue };
            let mut history = remote.revwalk()?;
            history.push(commit.id())?;
            theirs.extend(history.flatten().find(|id| self.git.find_commit(*id).is_ok()));
        }
        self.require_no_new_secret(tip, &theirs)?;
        if is_rehearsed(&theirs)? {
            return Ok(true);
        }
        let objects = remote.odb()?;
        let mut writer = objects.packwriter()?;
        self.pack(&mut writer, tip, &theirs)?;
        writer.commit()?;
        match old {
            Some(old) => remote.reference_matching(reference, tip, true, old, "push")?,
            None => remote.reference(reference, tip, false, "push")?,
        };
        Ok(true)
    }
}
