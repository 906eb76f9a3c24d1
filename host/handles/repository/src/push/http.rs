//! git's smart HTTP.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::Instant,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use haft_net::Trust;
use haft_types::{SecretRef, SharedFences};
use ureq::{Agent, Body, RequestBuilder, http::Response};

use super::{
    Connection, Table,
    protocol::{self, Report},
};

pub(super) struct Server {
    url: String,
    username: String,
    token: Option<SecretRef>,
    trust: Trust,
    base: PathBuf,
}

impl Server {
    pub(super) fn check(table: Table, base: &Path, fences: &SharedFences) -> Result<Self, String> {
        haft_net::check_url(&table.url)?;
        let trust = Trust::new(table.ca_file, base, fences);
        fences.change(|fences| {
            if let Some(token) = &table.token {
                token.protect(base, &mut fences.own);
            }
        });
        let username = table.username.unwrap_or_else(|| "x-access-token".into());
        Ok(Self {
            url: table.url.trim_end_matches('/').into(),
            username,
            token: table.token,
            trust,
            base: base.into(),
        })
    }

    pub(super) async fn authorization(&self) -> Result<Option<String>, String> {
        let Some(token) = &self.token else { return Ok(None) };
        Ok(Some(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{}:{}", self.username, token.read(&self.base).await?))
        )))
    }

    pub(super) fn connect(
        &self,
        authorization: Option<String>,
        deadline: Instant,
    ) -> Result<Session, String> {
        let agent = self.trust.http_config()?.build().into();
        Ok(Session { agent, url: self.url.clone(), authorization, deadline })
    }
}

pub(super) struct Session {
    agent: Agent,
    url: String,
    authorization: Option<String>,
    /// For all of its requests together.
    deadline: Instant,
}

impl Session {
    fn prepare<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let time = self.deadline.saturating_duration_since(Instant::now());
        let request = request.config().timeout_global(Some(time)).build();
        // Some servers speak this protocol only to a client whose name starts so.
        let request = request.header("User-Agent", "git/haft");
        self.authorization
            .iter()
            .fold(request, |request, value| request.header("Authorization", value))
    }
}

fn body(response: Result<Response<Body>, ureq::Error>) -> Result<impl std::io::Read, String> {
    let response = response.map_err(|error| error.to_string())?;
    match response.status().as_u16() {
        200 => Ok(response.into_body().into_reader()),
        status @ (401 | 403) => Err(format!("it refused the token (HTTP {status})")),
        status @ 300..=399 => Err(format!(
            "it redirects elsewhere (HTTP {status}), so `push.url` needs its final address, which \
             may end in .git"
        )),
        status => Err(format!("it answered with HTTP {status}")),
    }
}

impl Connection for Session {
    fn advertisement(&mut self) -> Result<protocol::Advertised, String> {
        let request = self.agent.get(format!("{}/info/refs?service=git-receive-pack", self.url));
        protocol::read_advertisement(&mut body(self.prepare(request).call())?)
    }

    fn send(&mut self, request: File, side_band: bool) -> Report {
        let post = self
            .agent
            .post(format!("{}/git-receive-pack", self.url))
            .content_type("application/x-git-receive-pack-request");
        let post = self.prepare(post).header("Accept", "application/x-git-receive-pack-result");
        match body(post.send(request)) {
            Ok(mut answer) => protocol::read_report(&mut answer, side_band),
            Err(why) => Report { broken: Some(why), ..Report::default() },
        }
    }
}
