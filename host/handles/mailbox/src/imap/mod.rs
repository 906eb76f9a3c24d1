//! IMAP: the connection, and signing in.
//!
//! async-imap frames and parses the answers. The commands are built here, as its own helpers
//! escape nothing and report a refused search as an empty one.

mod ability;
mod change;
mod command;
mod fetch;
mod folders;
mod guard;
mod search;
mod structure;
mod utf7;

pub(crate) use ability::{Ability, TextKey};
use async_imap::{
    Client,
    imap_proto::{Capability, Response, Status},
};
use command::Command;
pub(crate) use fetch::Part;
pub(crate) use folders::Counts;
pub(crate) use guard::AnswerLimit;
use haft_types::{ToolError, text::clip};
pub(crate) use search::Criteria;
use tokio::io::AsyncWriteExt;

use crate::{account::Account, folder::Folder, wire::Wire};

pub(crate) struct Imap {
    client: Client<Wire>,
    commands: u64,
    capabilities: Vec<String>,
    pub folders: Vec<Folder>,
    selected: Option<folders::Selected>,
    /// False from when a command is sent until its answer has ended.
    pub in_step: bool,
}

/// The inner error is what a server said when it refused.
type Attempt = Result<Result<(), String>, ToolError>;

fn lost(why: impl std::fmt::Display) -> ToolError {
    // The parser's message quotes all that it couldn't read, which may be from a folder that isn't granted.
    let why = why.to_string();
    let why = if why.contains("during parsing") { "its answer can't be understood" } else { &why };
    ToolError::unavailable(format!(
        "the connection to the IMAP server was lost: {}. Try again.",
        clip(why, 200)
    ))
}

impl Imap {
    pub(crate) async fn connect(account: &Account) -> Result<Self, ToolError> {
        let mut wire = Wire::connect(account, &account.incoming).await?;
        wire.guard = Some(AnswerLimit::default());
        let mut imap = Self {
            client: Client::new(wire),
            commands: 0,
            capabilities: Vec::new(),
            folders: Vec::new(),
            selected: None,
            in_step: true,
        };
        imap.learn_capabilities().await?;
        imap.sign_in(account).await?;
        imap.learn_capabilities().await?;
        if imap.can("ID") {
            // NetEase opens no folder for a client that hasn't named itself.
            let id =
                concat!("ID (\"name\" \"haft\" \"version\" \"", env!("CARGO_PKG_VERSION"), "\")");
            let _ = imap.attempt(Command::new(id), |_| {}).await?;
        }
        imap.refresh(account).await?;
        Ok(imap)
    }

    async fn sign_in(&mut self, account: &Account) -> Result<(), ToolError> {
        let credential = account.credential().await?;
        let username = &account.login.username;
        let ascii = credential.secret.is_ascii() && username.is_ascii();
        let command = if credential.is_token
            || (self.can("AUTH=PLAIN") && (!ascii || self.can("LOGINDISABLED")))
        {
            let (mechanism, response) = credential.sasl(username);
            Command::new("AUTHENTICATE").words(mechanism).then(response.as_bytes())
        } else {
            Command::new("LOGIN").string(username).string(&credential.secret)
        };
        match self.attempt(command, |_| {}).await? {
            Ok(()) => Ok(()),
            Err(said) => Err(account.refused(&credential, "IMAP", &said).await),
        }
    }

    async fn learn_capabilities(&mut self) -> Result<(), ToolError> {
        let mut names = Vec::new();
        self.run(Command::new("CAPABILITY"), |response| {
            let Response::Capabilities(all) = response else { return };
            names.extend(all.iter().filter_map(|capability| match capability {
                Capability::Auth(name) => Some(format!("AUTH={name}")),
                Capability::Atom(name) => Some(name.to_string()),
                _ => None,
            }));
        })
        .await?;
        self.capabilities = names;
        Ok(())
    }

    fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|known| known.eq_ignore_ascii_case(capability))
    }

    /// Whether `error` came from an answer that is too deep or malformed, which a message's sender can bring about.
    pub(crate) fn choked_on(&self, error: &ToolError) -> bool {
        self.client.get_ref().guard.as_ref().is_some_and(|guard| guard.too_deep)
            || error.message.contains("understood")
    }

    /// `otherwise` if the server refused. A lost connection stays an error.
    fn unless_refused<T>(
        &self,
        result: Result<T, ToolError>,
        otherwise: T,
    ) -> Result<T, ToolError> {
        if self.in_step { Ok(result.unwrap_or(otherwise)) } else { result }
    }

    /// A refusal is an error, never an empty answer.
    async fn run(
        &mut self,
        command: Command,
        each: impl FnMut(&Response<'_>),
    ) -> Result<(), ToolError> {
        self.attempt(command, each).await?.map_err(refusal)
    }

    async fn attempt(&mut self, command: Command, mut each: impl FnMut(&Response<'_>)) -> Attempt {
        let mut pieces = command.pieces.into_iter();
        self.begin(pieces.next()).await?;
        loop {
            let response = self
                .client
                .read_response()
                .await
                .map_err(lost)?
                .ok_or_else(|| lost("it hung up"))?;
            each(response.parsed());
            match response.parsed() {
                // With nothing left to send, it is a failed XOAUTH2 that wants an empty line.
                Response::Continue(_) => self.send(pieces.next().unwrap_or_default()).await?,
                Response::Done { tag, status, outcome }
                    if tag.0 == format!("h{}", self.commands) =>
                {
                    self.in_step = true;
                    let said =
                        || outcome.information.as_deref().unwrap_or("no reason given").to_owned();
                    return Ok(if *status == Status::Ok { Ok(()) } else { Err(said()) });
                }
                _ => {}
            }
        }
    }

    /// Sends one-piece commands together, and waits for all. The caller sees from the answers which were refused.
    async fn run_together(
        &mut self,
        commands: Vec<Command>,
        mut each: impl FnMut(&Response<'_>),
    ) -> Result<(), ToolError> {
        let mut owed = commands.len();
        self.begin(commands.into_iter().flat_map(|command| command.pieces)).await?;
        while owed > 0 {
            let response = self
                .client
                .read_response()
                .await
                .map_err(lost)?
                .ok_or_else(|| lost("it hung up"))?;
            each(response.parsed());
            owed -= usize::from(matches!(response.parsed(), Response::Done { .. }));
        }
        self.in_step = true;
        Ok(())
    }

    async fn begin(
        &mut self,
        commands: impl IntoIterator<Item = Vec<u8>>,
    ) -> Result<(), ToolError> {
        if !std::mem::replace(&mut self.in_step, false) {
            return Err(lost("an earlier command didn't end"));
        }
        self.client.get_mut().guard.iter_mut().for_each(AnswerLimit::begin_command);
        let mut lines = Vec::new();
        for command in commands {
            self.commands += 1;
            lines.push([format!("h{} ", self.commands).into_bytes(), command].concat());
        }
        self.send(lines.join(&b"\r\n"[..])).await
    }

    async fn send(&mut self, mut line: Vec<u8>) -> Result<(), ToolError> {
        line.extend(b"\r\n");
        let wire = self.client.get_mut();
        wire.write_all(&line).await.map_err(lost)?;
        wire.flush().await.map_err(lost)
    }
}

fn refusal(said: String) -> ToolError {
    ToolError::unavailable(format!(
        "the IMAP server refused: {}. Try again later.",
        clip(said.trim_end_matches('.'), 200)
    ))
}
