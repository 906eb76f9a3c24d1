//! Listing, counting and opening folders.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use async_imap::imap_proto::{
    AttributeValue, MailboxDatum, MailboxListData, NameAttribute, Response, ResponseCode,
    StatusAttribute,
};
use haft_types::ToolError;

use super::{Command, Imap, utf7};
use crate::{
    account::Account,
    folder::{Folder, Role, assign_roles},
};

/// Commands in flight at once. More could fill both sides' buffers.
const TOGETHER: usize = 100;

/// Opening a folder takes a server time that grows with the folder. From this many messages, it is
/// left open between calls, for so long.
const LARGE: u32 = 1000;
const HELD_FOR: Duration = Duration::from_secs(120);

pub(super) struct Selected {
    pub folder: Folder,
    pub validity: u32,
    /// No message that was there on opening has this UID or a higher one.
    pub next: u64,
    pub messages: u32,
    pub writable: bool,
    pub keeps_keywords: bool,
    /// The flags and keywords that the server said the folder has.
    pub flags: Vec<String>,
    opened: Instant,
    /// Left open by an earlier call, and not yet found to be unchanged.
    held: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub messages: Option<u32>,
    pub unread: Option<u32>,
    pub validity: Option<u32>,
    pub next: Option<u32>,
}

/// The parser leaves a quoted string's backslashes in.
pub(super) fn unescape(name: &str) -> String {
    name.split("\\\\").map(|piece| piece.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\")
}

fn folder(listed: &MailboxListData<'_>) -> Option<Folder> {
    let raw = unescape(&listed.name);
    let mut role = None;
    for attribute in &listed.name_attributes {
        role = role.or(match attribute {
            NameAttribute::Sent => Some(Role::Sent),
            NameAttribute::Drafts => Some(Role::Drafts),
            NameAttribute::Archive | NameAttribute::All => Some(Role::Archive),
            NameAttribute::Junk => Some(Role::Junk),
            NameAttribute::Trash => Some(Role::Trash),
            _ => None,
        });
        if matches!(attribute, NameAttribute::NoSelect)
            || matches!(attribute, NameAttribute::Extension(name) if name.eq_ignore_ascii_case("\\NonExistent"))
        {
            return None;
        }
    }
    let name = utf7::decode(&raw).unwrap_or_else(|| raw.clone());
    let gmail_label = listed.name_attributes.iter().find_map(gmail_label).unwrap_or(&raw).into();
    Some(Folder { name, raw, role, gmail_label })
}

/// Gmail's own folders have these labels in every language. Any other folder's label is its name.
fn gmail_label(attribute: &NameAttribute<'_>) -> Option<&'static str> {
    match attribute {
        NameAttribute::Sent => Some("\\Sent"),
        NameAttribute::Drafts => Some("\\Draft"),
        NameAttribute::Flagged => Some("\\Starred"),
        NameAttribute::Extension(name) if name == "\\Important" => Some("\\Important"),
        _ => None,
    }
}

impl Imap {
    /// Forgets what may have changed since the last call. It also shows whether the connection is alive.
    pub(crate) async fn refresh(&mut self, account: &Account) -> Result<(), ToolError> {
        let mut folders = Vec::new();
        self.run(Command::new("LIST \"\" \"*\""), |response| {
            if let Response::MailboxData(MailboxDatum::List(listed)) = response {
                folders.extend(folder(listed));
            }
        })
        .await?;
        folders.retain(|folder| folder.raw != "INBOX");
        folders.push(Folder::inbox());
        assign_roles(&mut folders, &account.roles);
        self.folders = folders;
        let worth_holding =
            |open: &Selected| open.messages >= LARGE && open.opened.elapsed() < HELD_FOR;
        self.selected =
            self.selected.take().filter(worth_holding).map(|open| Selected { held: true, ..open });
        Ok(())
    }

    /// For each folder, as much as the server will say. `items` are STATUS's.
    pub(crate) async fn counts(
        &mut self,
        folders: &[Folder],
        items: &str,
    ) -> Result<Vec<Counts>, ToolError> {
        let mut found = HashMap::<String, Counts>::new();
        let mut note = |response: &Response<'_>| {
            let Response::MailboxData(MailboxDatum::Status { mailbox, status }) = response else {
                return;
            };
            let counts = found.entry(unescape(mailbox)).or_default();
            for item in status {
                match *item {
                    StatusAttribute::Messages(count) => counts.messages = Some(count),
                    StatusAttribute::Unseen(count) => counts.unread = Some(count),
                    StatusAttribute::UidValidity(validity) => counts.validity = Some(validity),
                    StatusAttribute::UidNext(next) => counts.next = Some(next),
                    _ => {}
                }
            }
        };
        for batch in folders.chunks(TOGETHER) {
            let ask = |folder: &Folder| {
                Command::new("STATUS").string(&folder.raw).words(format!("({items})"))
            };
            let (simple, others): (Vec<_>, Vec<_>) =
                batch.iter().map(ask).partition(|command| command.pieces.len() == 1);
            if !simple.is_empty() {
                self.run_together(simple, &mut note).await?;
            }
            for command in others {
                let _ = self.attempt(command, &mut note).await?;
            }
        }
        Ok(folders
            .iter()
            .map(|folder| found.get(&folder.raw).copied().unwrap_or_default())
            .collect())
    }

    /// Opens a folder so that nothing in it can change. Returns its UIDVALIDITY, and a UID above all of its messages'.
    pub(crate) async fn open(&mut self, folder: &Folder) -> Result<(u32, u64), ToolError> {
        self.select(folder, false).await.map(|selected| (selected.validity, selected.next))
    }

    pub(super) async fn select(
        &mut self,
        folder: &Folder,
        writable: bool,
    ) -> Result<&Selected, ToolError> {
        let kept = self
            .selected
            .take()
            .filter(|open| open.folder.raw == folder.raw && open.writable == writable);
        let selected = match kept {
            Some(open) if !open.held || self.is_unchanged(&open).await? => {
                Selected { held: false, ..open }
            }
            _ => self.select_afresh(folder, writable).await?,
        };
        Ok(self.selected.insert(selected))
    }

    async fn is_unchanged(&mut self, open: &Selected) -> Result<bool, ToolError> {
        self.run(Command::new("NOOP"), |_| {}).await?;
        let counts =
            self.counts(std::slice::from_ref(&open.folder), "UIDVALIDITY UIDNEXT MESSAGES").await?;
        let now = counts.first().map(|now| (now.validity, now.next.map(u64::from), now.messages));
        Ok(now == Some((Some(open.validity), Some(open.next), Some(open.messages))))
    }

    /// How many messages the open folder has.
    pub(crate) fn message_count(&self) -> usize {
        self.selected.as_ref().map_or(0, |open| open.messages as usize)
    }

    /// The large folder that it has open, if any.
    pub(crate) fn holds(&self) -> Option<&Folder> {
        self.selected.as_ref().filter(|open| open.messages >= LARGE).map(|open| &open.folder)
    }

    async fn select_afresh(
        &mut self,
        folder: &Folder,
        writable: bool,
    ) -> Result<Selected, ToolError> {
        let mut selected = Selected {
            folder: folder.clone(),
            validity: 0,
            next: 0,
            messages: 0,
            writable,
            keeps_keywords: false,
            flags: Vec::new(),
            opened: Instant::now(),
            held: false,
        };
        let command = Command::new(if writable { "SELECT" } else { "EXAMINE" }).string(&folder.raw);
        self.run(command, |response| match response {
            Response::MailboxData(MailboxDatum::Exists(count)) => selected.messages = *count,
            Response::MailboxData(MailboxDatum::Flags(flags)) => {
                selected.flags = flags.iter().map(|flag| flag.to_string()).collect()
            }
            Response::Data { outcome, .. } => match &outcome.code {
                Some(ResponseCode::UidValidity(validity)) => selected.validity = *validity,
                Some(ResponseCode::UidNext(next)) => selected.next = u64::from(*next),
                Some(ResponseCode::PermanentFlags(flags)) => {
                    selected.keeps_keywords = flags.iter().any(|flag| flag == "\\*")
                }
                _ => {}
            },
            _ => {}
        })
        .await?;
        if selected.next == 0 && selected.messages > 0 {
            self.run(Command::new("FETCH * (UID)"), |response| {
                let Response::Fetch(_, items) = response else { return };
                for item in items {
                    if let AttributeValue::Uid(uid) = item {
                        selected.next = selected.next.max(u64::from(*uid) + 1);
                    }
                }
            })
            .await?;
        }
        selected.next = selected.next.max(1);
        Ok(selected)
    }

    pub(super) fn current(&self) -> Result<&Selected, ToolError> {
        self.selected.as_ref().ok_or_else(|| ToolError::failed("no folder is open."))
    }

    pub(crate) fn folder_for(&self, role: Role) -> Option<&Folder> {
        self.folders.iter().find(|folder| folder.role == Some(role))
    }

    /// Makes the folder if the mailbox has none for that role.
    pub(crate) async fn ensure_folder(
        &mut self,
        role: Role,
        account: &Account,
    ) -> Result<Folder, ToolError> {
        if self.folder_for(role).is_none() {
            let usual = if role == Role::Sent { "Sent" } else { "Drafts" };
            let name = account
                .roles
                .iter()
                .find(|(named, _)| *named == role)
                .map_or(usual, |(_, name)| name);
            let _ =
                self.attempt(Command::new("CREATE").string(&utf7::encode(name)), |_| {}).await?;
            self.refresh(account).await?;
        }
        self.folder_for(role).cloned().ok_or_else(|| {
            ToolError::unavailable(format!(
                "the mailbox has no {0} folder, and none can be made. The operator can name one \
                 with `{0}_folder`.",
                role.name()
            ))
        })
    }
}
