//! Folders, and what each is for.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Inbox,
    Sent,
    Drafts,
    Archive,
    Junk,
    Trash,
}

/// For servers that don't say. Each role's own name is first.
const USUAL_NAMES: [(Role, &str); 6] = [
    (Role::Inbox, "inbox"),
    (
        Role::Sent,
        "sent|sent items|sent messages|sent \
         mail|已发送|已发送邮件|已发邮件|已发件箱|寄件備份|已傳送|送信済み|送信済みアイテム|보낸 \
         편지함|보낸편지함|gesendet|gesendete elemente|gesendete objekte|envoyés|éléments \
         envoyés|enviados|elementos enviados|itens enviados|posta inviata|inviata|verzonden \
         items|отправленные",
    ),
    (
        Role::Drafts,
        "drafts|draft|草稿|草稿箱|草稿夹|下書き|임시 \
         보관함|entwürfe|brouillons|borradores|rascunhos|bozze|concepten|черновики",
    ),
    (
        Role::Archive,
        "archive|archives|all \
         mail|归档|存档|封存|アーカイブ|archiv|archivo|arquivo|archivio|archief|архив",
    ),
    (
        Role::Junk,
        "junk|spam|junk e-mail|junk email|junk mail|bulk mail|垃圾邮件|垃圾箱|迷惑メール|спам",
    ),
    (
        Role::Trash,
        "trash|bin|deleted|deleted items|deleted messages|已删除|已删除邮件|ゴミ箱|papierkorb|gelöschte \
         elemente|corbeille|papelera|корзина",
    ),
];

/// A server sends what is put there.
const OUTBOX: &str = "outbox|发件箱|寄件匣|送信トレイ|postausgang|boîte d'envoi|bandeja de salida";

impl Role {
    pub(crate) fn name(self) -> &'static str {
        let names =
            USUAL_NAMES.iter().find(|(role, _)| *role == self).map_or("", |(_, names)| names);
        names.split('|').next().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    /// As people read it.
    pub name: String,
    /// As the server spells it.
    pub raw: String,
    pub role: Option<Role>,
    /// The label that Gmail gives to the messages in this folder. Other servers have no such thing.
    pub gmail_label: String,
}

impl Folder {
    pub(crate) fn inbox() -> Self {
        Self { role: Some(Role::Inbox), gmail_label: "\\Inbox".into(), ..Self::named("INBOX") }
    }

    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.into(), raw: name.into(), role: None, gmail_label: name.into() }
    }

    /// `Sent` names the folder with that role, in any language.
    pub(crate) fn has_role_named(&self, name: &str) -> bool {
        self.role.is_some_and(|role| role.name().eq_ignore_ascii_case(name))
    }

    /// Why no message may be moved here, if none may. `all` are the mailbox's folders.
    ///
    /// A name counts as well as a role, since a mailbox often has both `Trash` and `Deleted Items`.
    pub(crate) fn why_closed(&self, all: &[Self]) -> Option<&'static str> {
        let lower = self.name.to_lowercase();
        let is_named = |names: &str| {
            lower.split(['/', '.']).any(|level| names.split('|').any(|name| name == level.trim()))
        };
        let lies_in = |other: &Self| {
            let rest = self.name.strip_prefix(&other.name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
        };
        let is_under = |role: Role| {
            all.iter().any(|other| other.role == Some(role) && lies_in(other))
                || USUAL_NAMES.iter().any(|(named, names)| *named == role && is_named(names))
        };
        if is_under(Role::Trash) || is_under(Role::Junk) {
            Some("servers empty Trash and Junk, so that would delete it")
        } else if matches!(self.role, Some(Role::Drafts | Role::Sent)) || is_named(OUTBOX) {
            Some("that folder is for the mailbox's own outgoing mail")
        } else {
            None
        }
    }

    /// Whether a thread can't be known without it.
    pub(crate) fn holds_threads(&self) -> bool {
        matches!(self.role, Some(Role::Inbox | Role::Sent | Role::Archive))
    }
}

/// Gives roles by the operator's word, or else by the server's, or else by name. For each role the best folder comes first.
pub(crate) fn assign_roles(folders: &mut [Folder], named: &[(Role, String)]) {
    for (role, name) in named {
        for folder in
            folders.iter_mut().filter(|folder| folder.role == Some(*role) || folder.name == *name)
        {
            folder.role = Some(*role).filter(|_| folder.name == *name);
        }
    }
    for (role, names) in USUAL_NAMES {
        if named.iter().any(|(named, _)| *named == role)
            || folders.iter().any(|folder| folder.role == Some(role))
        {
            continue;
        }
        for folder in folders.iter_mut().filter(|folder| folder.role.is_none()) {
            let lower = folder.name.to_lowercase();
            let leaf =
                ["inbox.", "inbox/", "[gmail]/"].iter().find_map(|top| lower.strip_prefix(top));
            if names.split('|').any(|name| name == leaf.unwrap_or(&lower)) {
                folder.role = Some(role);
            }
        }
    }
    folders.sort_by_cached_key(|folder| {
        (folder.role.map_or(u8::MAX, |role| role as u8), folder.name.clone())
    });
}
