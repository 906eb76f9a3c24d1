//! How one capability has another run a long-lived program in confinement.
//!
//! The `server` capability starts programs, and the `container` capability confines them. Neither
//! crate knows the other.

use std::{pin::Pin, sync::Arc};

use haft_net::{Hosts, Network};
use haft_types::ToolError;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

/// Runs programs as the operator's named profiles say.
#[async_trait::async_trait]
pub trait Confiner: Send + Sync {
    fn profiles(&self) -> Vec<&str>;

    /// Checks a profile against all of the config's grants. It may block.
    fn confirm(&self, profile: &str) -> Result<(), String>;

    /// Fetches a profile's image, and runs `install` on top of it: with a network, and with no mount.
    async fn prepare(
        &self,
        profile: &str,
        install: Option<&[String]>,
        afresh: bool,
    ) -> Result<(), ToolError>;

    /// Starts a program in what was prepared. It ends when its control is dropped, or Haft does.
    async fn start(&self, program: Program) -> Result<Process, ToolError>;
}

/// The error for starting a program whose package hasn't been installed.
pub fn not_installed() -> ToolError {
    ToolError::unavailable(
        "its package is not installed, and a tool never fetches one. The operator must run `haft \
         check`.",
    )
}

pub struct Program {
    pub profile: String,
    pub install: Option<Vec<String>>,
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub outlet: Outlet,
    /// Programs share the profile's `cache` only if they have the same.
    pub tenant: String,
    pub stderr: Sink,
}

/// Takes what a program prints.
pub type Sink = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// All that a confined program may reach.
#[derive(Clone)]
pub struct Outlet {
    pub hosts: Hosts,
    /// The kinds of non-public address where those may lead.
    pub networks: Vec<Network>,
    /// The config's table that says so, such as `[servers.tracker]`.
    pub table: String,
}

pub struct Process {
    pub stdin: Pin<Box<dyn AsyncWrite + Send>>,
    pub stdout: Pin<Box<dyn AsyncRead + Send>>,
    pub control: Box<dyn Control>,
}

/// A running program. Only `stop` applies to one that isn't confined.
#[async_trait::async_trait]
pub trait Control: Send + Sync {
    /// Brings its view of its mounts up to date. `false` means that it must be started again for that.
    async fn refresh(&self) -> Result<bool, ToolError> {
        Ok(true)
    }

    /// Carries what it has written into its mounts, and says what was dropped.
    async fn carry_changes(&self) -> Vec<String> {
        Vec::new()
    }

    /// The hosts that it was refused since this was last asked.
    fn take_refusals(&self) -> Vec<Refusal> {
        Vec::new()
    }

    /// Returns once it is dead.
    async fn stop(&self);
}

/// A connection that a confined program wasn't allowed to make, or that Haft couldn't make for it.
#[derive(Clone, Deserialize, Serialize)]
pub struct Refusal {
    pub host: String,
    /// Sentences that say why, with the line to add.
    pub reason: String,
}

impl Refusal {
    /// Puts it into the trace of the call that holds `permit`.
    pub fn record(&self, permit: &haft_sandbox::Permit, slot: &str) {
        let action = haft_sandbox::Action::read("connect", &self.host);
        permit.gate().refuse(slot, action, ToolError::denied(&self.reason));
    }
}
