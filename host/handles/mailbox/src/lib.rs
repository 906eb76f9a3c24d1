//! The `mailbox` capability: reading mail over IMAP or POP3, and sending it over SMTP.
//!
//! [`Mailboxes`] reads the `[mailboxes.NAME]` tables, each an `account`. `imap`, `pop3` and `smtp`
//! speak the protocols over a verified `wire`, and `session` keeps connections between calls.
//! `reading` and `sending` hold the rules. They rest on each message's `header`, which the host
//! fetches itself; bodies go to the plugin unparsed.
//!
//! ```no_run
//! # fn example(config: haft_types::config::Node<'_>) -> Result<(), haft_types::config::ConfigError> {
//! let mut mailboxes = haft_mailbox::Mailboxes::default();
//! mailboxes.add(config.get("mailboxes"), haft_mailbox::Setup { base: "/project".into(), ..Default::default() })?;
//! # Ok(()) }
//! ```

mod account;
mod address;
mod approvals;
mod flag;
mod flow;
mod folder;
mod grant;
mod handle;
mod header;
mod host;
mod imap;
mod location;
mod pop3;
mod probe;
mod provider;
mod reading;
mod sending;
mod session;
mod smtp;
pub mod store;
mod wire;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

pub use account::{Endpoint, PROVIDERS, Preset, Protocol, Provider};
pub use address::Address;
pub use approvals::DraftApprovals;
use haft_sandbox::{Capability, Finding, Grant, GrantError, GrantSite, Interface};
use haft_store::Store;
use haft_types::{
    SharedFences,
    config::{ConfigError, Node},
};
pub use provider::MailboxProvider;
use tokio_util::task::TaskTracker;

use crate::{account::Account, grant::MailboxGrant};

#[derive(Default)]
pub struct Setup {
    /// Where the config's relative paths start.
    pub base: PathBuf,
    pub fences: SharedFences,
    /// Without it, accounts can only be checked.
    pub store: Option<Store>,
    /// Goes into each approval, so that the approving process can load the same config.
    pub source: String,
}

#[derive(Default)]
pub struct Mailboxes {
    accounts: BTreeMap<String, Arc<Account>>,
    sends: TaskTracker,
}

impl Mailboxes {
    /// `tables` is a config's `mailboxes`. Nothing here talks to a server or reads a secret.
    pub fn add(&mut self, tables: Option<Node<'_>>, setup: Setup) -> Result<(), ConfigError> {
        let setup = Arc::new(setup);
        for (name, table) in tables.map(|tables| tables.entries()).unwrap_or_default() {
            let account = Account::parse(name.clone(), &table, setup.clone(), self.sends.clone())?;
            if self.accounts.insert(name.clone(), account.into()).is_some() {
                return Err(table.error(format!("there is already a mailbox named `{name}`")));
            }
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.accounts.keys().map(String::as_str)
    }

    /// Signs in to the servers of one account, or of all.
    pub async fn test(&self, only: Option<&str>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for account in
            self.accounts.values().filter(|account| only.is_none_or(|name| account.name == name))
        {
            let (good, mut bad): (Vec<_>, Vec<_>) =
                probe::probe(account, true, true).await.into_iter().partition(|probe| probe.ok);
            bad.dedup_by(|a, b| a.detail == b.detail);
            findings.push(Finding {
                subject: format!("Mailbox {} ({})", account.name, account.address),
                facts: good.into_iter().map(|probe| [probe.server, probe.detail]).collect(),
                errors: bad.into_iter().map(|probe| probe.detail).collect(),
            });
        }
        findings
    }
}

#[async_trait::async_trait]
impl Capability for Mailboxes {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(MailboxGrant::check(site.table, &self.accounts)?))
    }

    fn approval_kind(&self) -> Option<&'static dyn haft_sandbox::review::ApprovalKind> {
        Some(&DraftApprovals)
    }

    async fn prepare(&self, _afresh: bool) -> Vec<Finding> {
        self.test(None).await
    }

    /// A send that is cut off has an unknown outcome, so it is given time to end.
    async fn shut_down(&self) {
        self.sends.close();
        self.sends.wait().await;
    }
}
