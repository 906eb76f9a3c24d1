//! A checked grant: what every one must say, and the parts that only some have.

use std::{any::Any, path::PathBuf, sync::Arc, time::Duration};

use haft_types::{Restrictions, ToolError};
use wasmtime_wasi::WasiCtxBuilder;

use crate::{Approvals, CallState, OtherTools, SlotAccess};

/// One grant table of the config, checked. The first five methods are all that a simple one needs.
pub trait Grant: Any + Send + Sync {
    fn kind(&self) -> &'static str;

    fn allows(&self, right: &str) -> bool;

    /// What a call can do when it holds this grant through `access`.
    fn reach(&self, access: &SlotAccess) -> Reach;

    /// What the plugin is told when it lists its tools. It holds no secret.
    fn describe(&self) -> serde_json::Value;

    /// One line for the operator.
    fn summary(&self) -> String;

    /// What a person is told was read, such as "the mailbox support".
    fn source(&self) -> String {
        self.summary()
    }

    /// Whether it has a named part, such as a command.
    fn has_item(&self, _item: &str) -> bool {
        false
    }

    /// Whether a named part has turned out, since the config was loaded, not to be what was accepted.
    /// The tools that need it are then not listed.
    fn withholds(&self, _item: &str) -> bool {
        false
    }

    /// Whether a tool that [calls other tools](OtherTools::Calls) may call the one with this id.
    fn lets_call(&self, _tool_id: &str) -> bool {
        false
    }

    fn checks(self: Arc<Self>) -> Option<Arc<dyn Checks>> {
        None
    }

    fn wasi(self: Arc<Self>) -> Option<Arc<dyn WasiGrant>> {
        None
    }

    fn approvals(self: Arc<Self>) -> Option<Arc<dyn Approvals>> {
        None
    }
}

/// For a grant that has more to check than its own table.
#[async_trait::async_trait]
pub trait Checks: Send + Sync {
    /// Makes the checks that depend on other grants, once all are known. It may block.
    fn confirm(&self) -> Result<(), String> {
        Ok(())
    }

    /// What this grant gives away that `other` withholds, for `haft check` to warn about.
    fn undercuts(&self, _other: &dyn Grant) -> Option<String> {
        None
    }

    /// Its own scope and masks on the data that it serves.
    fn restrictions(&self) -> Option<&Restrictions> {
        None
    }

    /// For `haft check`: what it would deny to a role with this scope and these masks, and why.
    async fn refusals(self: Arc<Self>, _role: &Restrictions) -> Vec<String> {
        Vec::new()
    }
}

/// For a grant that must be put into a call's WASI context.
pub trait WasiGrant: Send + Sync {
    /// Runs before the guest starts, off the event loop.
    fn set_up(
        self: Arc<Self>,
        slot: &Arc<SlotAccess>,
        state: &mut CallState,
        wasi: &mut WasiCtxBuilder,
    ) -> Result<(), ToolError>;

    /// The path at which the guest sees it, if it is a directory.
    fn mount(&self) -> Option<&str> {
        None
    }
}

/// What a call can do with one grant. The default is to read the operator's own data, on this machine.
#[derive(Clone, Debug)]
pub struct Reach {
    pub effects: Effects,
    pub exposure: Exposure,
    /// What it reads and writes. `None` is whatever any grant of its kind does.
    pub subject: Option<Subject>,
    /// How long the call may have to wait on it. This is added to the call's timeout.
    pub wait: Duration,
    /// Whether the caller picks the server, so that one which is down says nothing about the next.
    pub has_many_backends: bool,
    /// Whether the call may end with a question for the MCP client.
    pub asks_client: bool,
    /// Whether even its reads are [previewed](crate::Permit::preview), as a request or a command is.
    pub previews_reads: bool,
    /// Whether the caller can [send](crate::Permit::send) through it to a destination that no grant names.
    pub sends_anywhere: bool,
    /// Whether a link from a result could be followed through it to a server that no grant names.
    pub follows_links: bool,
    /// Whether the host can't tell what its writes do, so that its tool is `sensitive` by default.
    pub is_sensitive: bool,
    pub other_tools: OtherTools,
}

impl Default for Reach {
    fn default() -> Self {
        Self {
            effects: Effects::default(),
            exposure: Exposure { private: true, ..Exposure::default() },
            subject: None,
            wait: Duration::ZERO,
            has_many_backends: false,
            asks_client: false,
            previews_reads: false,
            sends_anywhere: false,
            follows_links: false,
            is_sensitive: false,
            other_tools: OtherTools::Nothing,
        }
    }
}

/// What a grant is of. A write to a subject clears the cached results that were read from it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub enum Subject {
    /// The files under an absolute path with no links.
    Files(PathBuf),
    /// Anything else, by a name that is the same in every plugin that is granted it.
    Named(String),
}

impl Subject {
    /// Whether a write to one of the two could change what is read from the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Files(one), Self::Files(other)) => {
                one.starts_with(other) || other.starts_with(one)
            }
            _ => self == other,
        }
    }
}

/// A grant's defaults for the flow guard. The operator's `public` and `untrusted` replace the first two.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exposure {
    /// It reads data that isn't public, so each use marks the caller `private`.
    pub private: bool,
    /// It reads what strangers wrote, so each use marks the caller `untrusted`.
    pub untrusted: bool,
    /// It can send data to others, with no person's say.
    pub outward: bool,
}

/// What a call can change or contact. MCP's hints, the audit's durability and caching rest on these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub writes: bool,
    pub reaches_outside: bool,
}

impl std::ops::BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            writes: self.writes | other.writes,
            reaches_outside: self.reaches_outside | other.reaches_outside,
        }
    }
}
