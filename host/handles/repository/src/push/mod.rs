//! Pushing one branch, forwards only, to the grant's URL.
//!
//! libgit2's own push rewrites URLs by the repository's config, and its network code needs OpenSSL.
//! Over HTTP and SSH this speaks git's receive-pack protocol instead, with a pack that libgit2 makes.

mod http;
mod protocol;
mod ssh;

use std::{
    fs::File,
    io::{Seek, Write},
    path::{Path, PathBuf},
};

use git2::Oid;
use haft_types::{Code, SecretRef, SharedFences, ToolError, config::resolve_path};
use serde::Deserialize;

use self::protocol::Advertised;
use crate::repo::{Repo, Result, refuse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    url: String,
    username: Option<String>,
    token: Option<SecretRef>,
    ca_file: Option<PathBuf>,
}

pub(crate) struct Remote {
    pub url: String,
    place: Place,
}

enum Place {
    Http(http::Server),
    Ssh(ssh::Server),
    Local(PathBuf),
}

/// A conversation with `git receive-pack`.
trait Connection {
    fn advertisement(&mut self) -> std::result::Result<Advertised, String>;

    /// Sends the command and the pack, and returns the lines of the report.
    fn send(&mut self, request: File) -> std::result::Result<Vec<String>, String>;
}

impl Remote {
    pub(crate) fn check(
        table: Table,
        base: &Path,
        fences: &SharedFences,
    ) -> std::result::Result<Self, String> {
        let url = table.url.clone();
        let place = if url.starts_with("https://") || url.starts_with("http://") {
            Place::Http(http::Server::check(table, base, fences)?)
        } else if table.token.is_some() || table.username.is_some() || table.ca_file.is_some() {
            return Err("`token`, `username` and `ca_file` are only for an https:// URL".into());
        } else if let Some(server) = ssh::Server::parse(&url) {
            Place::Ssh(server)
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
            Place::Local(path)
        };
        Ok(Self { url, place })
    }

    /// The `Authorization` header. It is read for each push, as tokens expire.
    pub(crate) async fn authorization(&self) -> std::result::Result<Option<String>, ToolError> {
        let Place::Http(server) = &self.place else { return Ok(None) };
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
    ) -> Result<bool> {
        let (Some(remote), Some(branch)) = (&self.grant.remote, branch.or(self.current_branch()?))
        else {
            return refuse(Code::Conflict, "HEAD is not on a branch. Name the branch to push.");
        };
        self.grant.require_branch(&branch)?;
        let (tip, reference) = (
            self.local_branch(&branch)?.get().peel_to_commit()?.id(),
            format!("refs/heads/{branch}"),
        );
        let unreachable = |why: String| {
            ToolError::unavailable(format!(
                "can't push to {}: {why}. Try again, or ask the operator.",
                remote.url
            ))
        };

        let mut connection: Box<dyn Connection> = match &remote.place {
            Place::Http(server) => {
                Box::new(server.connect(authorization, self.stop.time_left()).map_err(unreachable)?)
            }
            Place::Ssh(server) => Box::new(server.connect(self.stop).map_err(unreachable)?),
            Place::Local(path) => return self.push_locally(path, &reference, tip),
        };
        let advertised = connection.advertisement().map_err(unreachable)?;
        let old = advertised.refs.get(&reference).copied();
        let mut request = tempfile::tempfile().map_err(|error| unreachable(error.to_string()))?;
        request
            .write_all(&protocol::command(old, tip, &reference))
            .map_err(|error| unreachable(error.to_string()))?;
        if !self.pack(&mut request, &reference, old, tip, advertised.refs.into_values())? {
            return Ok(false);
        }
        request.rewind().map_err(|error| unreachable(error.to_string()))?;
        let report = connection.send(request).map_err(|why| {
            ToolError::unavailable(format!(
                "the push to {} got no answer: {why}. {} Pushing again is safe.",
                remote.url,
                ToolError::MAY_HAVE_ACTED
            ))
        })?;
        if report.contains(&format!("ok {reference}")) {
            return Ok(true);
        }
        let reason = report
            .iter()
            .filter(|line| *line != "unpack ok")
            .map(|line| line.trim_start_matches(&format!("ng {reference} ")))
            .collect::<Vec<_>>()
            .join("; ");
        refuse(
            Code::Denied,
            format!(
                "the remote refused `{branch}`: {}. Push another branch, or ask the operator.",
                haft_types::text::clip(&reason, 500)
            ),
        )
    }

    /// Writes what the remote lacks. Returns false if it is already at `tip`.
    fn pack(
        &self,
        out: &mut dyn Write,
        reference: &str,
        old: Option<Oid>,
        tip: Oid,
        theirs: impl Iterator<Item = Oid>,
    ) -> Result<bool> {
        match old {
            Some(old) if old == tip => return Ok(false),
            Some(old) if !self.reaches(tip, old) => {
                return refuse(
                    Code::Conflict,
                    format!(
                        "the remote's {reference} has commits that this one doesn't, and Haft \
                         never forces a push. Push under a new branch name."
                    ),
                );
            }
            _ => {}
        }
        let (mut walk, mut builder) = (self.git.revwalk()?, self.git.packbuilder()?);
        walk.push(tip)?;
        // What isn't here, or isn't a commit, can't be left out.
        theirs.for_each(|id| drop(walk.hide(id)));
        builder.insert_walk(&mut walk)?;
        let mut whole = true;
        builder.foreach(|bytes| {
            whole = out.write_all(bytes).is_ok() && !self.stop.is_due();
            whole
        })?;
        if whole {
            Ok(true)
        } else {
            refuse(
                Code::Failed,
                "the commits could not be packed. Check that there is disk space, and try again.",
            )
        }
    }

    /// Unlike git's own local push, this runs none of the other repository's hooks.
    fn push_locally(&self, path: &Path, reference: &str, tip: Oid) -> Result<bool> {
        let Some(remote) = crate::grant::open(path).ok().filter(git2::Repository::is_bare) else {
            return refuse(
                Code::Unavailable,
                format!(
                    "{} is not a bare repository. Ask the operator to check `push.url`.",
                    path.display()
                ),
            );
        };
        let (old, objects) = (remote.refname_to_id(reference).ok(), remote.odb()?);
        let theirs: Vec<_> =
            remote.references()?.flatten().filter_map(|reference| reference.target()).collect();
        let mut writer = objects.packwriter()?;
        if !self.pack(&mut writer, reference, old, tip, theirs.into_iter())? {
            return Ok(false);
        }
        writer.commit()?;
        match old {
            Some(old) => remote.reference_matching(reference, tip, true, old, "push")?,
            None => remote.reference(reference, tip, false, "push")?,
        };
        Ok(true)
    }
}
