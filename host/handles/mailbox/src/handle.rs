//! An open slot, and which of its grants an operation runs under.

use std::sync::Arc;

use haft_sandbox::{Grant, Origin, Permit};
use haft_types::{
    Caller, ToolError,
    text::{clip, suggest},
};
use tokio::time::Instant;

use crate::{
    account::Account,
    grant::MailboxGrant,
    sending::{Author, holder},
    session::Lease,
    store::DraftStore,
};

pub type Handle = haft_sandbox::Handle<OpenMailboxes>;

pub struct OpenMailboxes {
    pub(crate) grants: Vec<Arc<MailboxGrant>>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) origin: Arc<Origin>,
    /// A mailbox's `wait` counts from here, so that it covers a tool that drafts and then sends.
    pub(crate) opened: Instant,
}

pub(crate) enum Wanted<'a> {
    /// The one with this name or address, or else the first.
    Account(Option<&'a str>),
    /// The same, but a mail's sender is never guessed among several.
    Sender(Option<&'a str>),
    OfClaim(&'a str),
    OfDraft(&'a str),
}

impl OpenMailboxes {
    pub(crate) async fn author(
        &self,
        rights: &[&str],
        wanted: Wanted<'_>,
        permit: Arc<Permit>,
    ) -> Result<Author, ToolError> {
        let able: Vec<_> = self
            .grants
            .iter()
            .filter(|grant| rights.iter().all(|right| grant.allows(right)))
            .collect();
        let names = || able.iter().map(|grant| &*grant.account.name);
        let store = || self.grants[0].account.store();
        let holder = holder(&self.caller, &self.origin);
        let name = match wanted {
            Wanted::Sender(None) if able.len() > 1 => {
                return Err(ToolError::invalid(format!(
                    "there are several mailboxes. Give the one to send from as `account`: {}.",
                    names().collect::<Vec<_>>().join(", ")
                )));
            }
            Wanted::Account(name) | Wanted::Sender(name) => name.map(String::from),
            // What isn't found here isn't found under the first grant either, which says so.
            Wanted::OfClaim(id) => store()?.claim(&holder, id).await?.map(|claim| claim.account),
            Wanted::OfDraft(id) => store()?
                .draft(id)
                .await?
                .filter(|draft| draft.holder == holder)
                .map(|draft| draft.account),
        };
        let is_it = |grant: &&&Arc<MailboxGrant>| {
            name.as_ref()
                .is_none_or(|name| grant.account.name == *name || grant.account.address.is(name))
        };
        let grant = able.iter().find(is_it).ok_or_else(|| {
            let name = name.as_deref().unwrap_or_default();
            ToolError::denied(format!(
                "this tool may not {} in a mailbox `{}`. {}",
                rights[0],
                clip(name, 80),
                suggest(name, names())
            ))
        })?;
        permit.note_grant(&***grant);
        Ok(Author {
            caller: self.caller.clone(),
            origin: self.origin.clone(),
            grant: (*grant).clone(),
            permit: Some(permit),
        })
    }
}

/// A call's connection, which all its handles share. It holds one at a time, so no two calls can wait for each other's.
#[derive(Default)]
pub(crate) struct Leases(Option<Lease>);

impl Leases {
    pub(crate) fn take(&mut self, account: &Arc<Account>) -> Lease {
        self.0
            .take()
            .filter(|lease| Arc::ptr_eq(&lease.account, account))
            .unwrap_or_else(|| Lease::new(account.clone()))
    }

    pub(crate) fn keep(&mut self, lease: Lease) {
        self.0 = Some(lease);
    }
}
