//! One `{ mailbox = … }` table, checked.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use haft_sandbox::{Approvals, Checks, Effects, Exposure, Grant, Reach, SlotAccess, Subject};
use haft_types::{
    ToolError,
    config::{ConfigError, Node},
    id,
    text::{clip, suggest, wildcard},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    account::Account,
    address::{Address, Pattern},
    folder::Folder,
};

pub(crate) const KIND: &str = "mailbox";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Right {
    Read,
    Label,
    Draft,
    Send,
    Organize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "mailbox_grant")]
pub(crate) struct Table {
    /// The name of a `[mailboxes.NAME]` account.
    mailbox: String,
    /// What the plugin may do. Without send, which needs draft, every draft waits for a person.
    #[schemars(extend("default" = ["read"]))]
    access: Option<Vec<Right>>,
    /// Folders that can be read, labelled and moved between: names, with * as a wildcard, or roles
    /// such as inbox. The default is all.
    folders: Option<Vec<String>>,
    /// Who may be written to: ann@a.example, *@a.example or *@*.a.example. The default is anyone.
    recipients: Option<Vec<String>>,
    /// The most mails sent in an hour, approved ones included.
    #[schemars(range(min = 1), extend("default" = 60))]
    sends_per_hour: Option<u32>,
}

pub(crate) struct MailboxGrant {
    pub account: Arc<Account>,
    /// `None` is anyone.
    pub recipients: Option<Vec<Pattern>>,
    pub sends_per_hour: u32,
    pub digest: String,
    rights: Vec<Right>,
    /// `None` is all.
    folders: Option<Vec<String>>,
}

impl MailboxGrant {
    pub(crate) fn check(
        node: &Node<'_>,
        accounts: &BTreeMap<String, Arc<Account>>,
    ) -> Result<Self, ConfigError> {
        let table: Table = node.parse()?;
        let account = accounts.get(&table.mailbox).cloned().ok_or_else(|| {
            let names = accounts.keys().map(String::as_str);
            node.error_at(
                KIND,
                format!(
                    "there is no [mailboxes.{}] table. {} `haft mail setup` writes one",
                    table.mailbox,
                    suggest(&table.mailbox, names)
                ),
            )
        })?;
        let mut rights = table.access.unwrap_or(vec![Right::Read]);
        rights.sort_unstable();
        rights.dedup();
        if rights.contains(&Right::Send) && !rights.contains(&Right::Draft) {
            return Err(node
                .error_at("access", "every mail begins as a draft, so `send` needs `draft` too"));
        }
        if let Some(key) = ["recipients", "sends_per_hour"]
            .into_iter()
            .find(|key| node.get(key).is_some() && !rights.contains(&Right::Draft))
        {
            return Err(
                node.error_at(key, format!("`{key}` has no effect without `draft` in `access`"))
            );
        }
        if table.sends_per_hour == Some(0) {
            return Err(node.error_at(
                "sends_per_hour",
                "this must be at least 1. To allow none, leave `draft` out of `access`",
            ));
        }
        let recipients = table
            .recipients
            .map(|patterns| patterns.iter().map(|pattern| Pattern::parse(pattern)).collect());
        let recipients: Option<Vec<_>> =
            recipients.transpose().map_err(|why| node.error_at("recipients", why))?;
        let folders = table.folders;
        let sends_per_hour = table.sends_per_hour.unwrap_or(60);
        let servers = [Some(&account.incoming), account.smtp.as_ref()]
            .map(|server| server.map(ToString::to_string));
        let meaning = json!([
            account.address,
            servers,
            account.internal_domains,
            rights,
            folders,
            recipients
        ]);
        Ok(Self {
            digest: id::digest([meaning.to_string().as_bytes()]),
            account,
            recipients,
            sends_per_hour,
            rights,
            folders,
        })
    }

    pub(crate) fn sees(&self, folder: &Folder) -> bool {
        self.folders.as_ref().is_none_or(|patterns| {
            patterns
                .iter()
                .any(|pattern| wildcard(pattern, &folder.name) || folder.has_role_named(pattern))
        })
    }

    /// The folder with this name or role. One that isn't granted is denied whether or not it exists.
    pub(crate) fn folder(&self, all: Vec<Folder>, name: &str) -> Result<Folder, ToolError> {
        let granted: Vec<_> = all.iter().filter(|folder| self.sees(folder)).collect();
        let exact = all.iter().find(|folder| folder.name == name);
        let loose = || {
            granted.iter().copied().find(|folder| {
                folder.has_role_named(name) || folder.name.to_lowercase() == name.to_lowercase()
            })
        };
        if let Some(folder) = exact.or_else(loose).filter(|folder| self.sees(folder)) {
            return Ok(folder.clone());
        }
        let shown = clip(name, 100);
        let next = suggest(name, granted.iter().map(|folder| &*folder.name));
        Err(match self.sees(&Folder::named(name)) {
            true => ToolError::not_found(format!("there is no folder `{shown}`. {next}")),
            false => ToolError::denied(format!("the folder `{shown}` was not granted. {next}")),
        })
    }

    pub(crate) fn may_write_to(&self, address: &Address) -> Result<(), ToolError> {
        match &self.recipients {
            Some(patterns) if !patterns.iter().any(|pattern| pattern.matches(address)) => {
                Err(ToolError::denied(format!(
                    "{address} is not a granted recipient, and no approval can change that. Write \
                     only to: {}.",
                    clip(&self.recipients_in_words(), 400)
                )))
            }
            _ => Ok(()),
        }
    }

    fn recipients_in_words(&self) -> String {
        match self.recipients.as_deref() {
            None => "anyone".into(),
            Some([]) => "nobody".into(),
            Some(patterns) => {
                patterns.iter().map(Pattern::to_string).collect::<Vec<_>>().join(", ")
            }
        }
    }
}

impl Grant for MailboxGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        let right = match right {
            "read" => Right::Read,
            "label" => Right::Label,
            "draft" | "preview" => Right::Draft,
            "send" => Right::Send,
            "organize" => Right::Organize,
            _ => return false,
        };
        self.rights.contains(&right)
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let held = |right: &str| access.has(right) && self.allows(right);
        let writes = ["label", "organize", "draft", "send"].into_iter().any(held);
        Reach {
            effects: Effects { writes, reaches_outside: true },
            exposure: Exposure { private: true, untrusted: true, outward: held("send") },
            subject: Some(Subject::Named(format!("{KIND} {}", self.account.name))),
            sends_anywhere: held("send"),
            wait: match access.has("draft") {
                true => self.account.wait.0.max(Duration::from_secs(120)),
                false => Duration::from_secs(30),
            },
            ..Reach::default()
        }
    }

    fn source(&self) -> String {
        format!("the mailbox {}", self.account.name)
    }

    fn checks(self: Arc<Self>) -> Option<Arc<dyn Checks>> {
        Some(self)
    }

    fn approvals(self: Arc<Self>) -> Option<Arc<dyn Approvals>> {
        Some(self)
    }

    fn describe(&self) -> serde_json::Value {
        let recipients = self
            .recipients
            .as_ref()
            .map(|patterns| patterns.iter().map(Pattern::to_string).collect::<Vec<_>>());
        json!({ "account": self.account.name, "address": self.account.address, "access": self.rights, "folders": self.folders, "recipients": recipients })
    }

    fn summary(&self) -> String {
        let folders =
            self.folders.as_ref().map_or("every folder".into(), |folders| folders.join(", "));
        let mut can: Vec<_> = ["read", "label", "organize"]
            .into_iter()
            .filter(|right| self.allows(right))
            .map(|right| format!("{right} {folders}"))
            .collect();
        if self.allows("draft") {
            let how = if self.allows("send") {
                "send, with approval after a warning,"
            } else {
                "draft, for a person to approve,"
            };
            can.push(format!(
                "{how} to {}, {} an hour",
                self.recipients_in_words(),
                self.sends_per_hour
            ));
        }
        format!("mailbox {} ({}): {}", self.account.name, self.account.address, can.join("; "))
    }
}

impl Checks for MailboxGrant {
    fn confirm(&self) -> Result<(), String> {
        if self.allows("draft") && self.account.smtp.is_none() {
            return Err(format!(
                "it may draft, but the mailbox `{}` has no `smtp` server. Set one, or leave \
                 `draft` out of `access`",
                self.account.name
            ));
        }
        Ok(())
    }

    fn undercuts(&self, other: &dyn Grant) -> Option<String> {
        let other = (other as &dyn std::any::Any)
            .downcast_ref::<Self>()
            .filter(|other| other.account.key() == self.account.key())?;
        let wider = self.allows("read") && self.folders.is_none() && other.folders.is_some();
        wider.then(|| format!("every folder of {}", self.account.address))
    }
}
