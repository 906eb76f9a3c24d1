//! Reading from the open folder. Every fetch peeks, so nothing is marked as read.

use std::collections::BTreeMap;

use async_imap::imap_proto::{AttributeValue, BodyStructure, Response, SectionPath};
use haft_types::ToolError;

use super::{Command, Imap, command::set, folders::unescape};
use crate::{
    header::{FIELDS, Flags, Header},
    location::MessageLocation,
};

const HEADERS_TOGETHER: usize = 200;

/// A message with more is left for the plugin to take apart.
const MAX_PARTS: usize = 200;

/// One node of a message's MIME tree.
pub(crate) struct Part {
    pub section: String,
    pub depth: u32,
    pub media_type: String,
    pub size: u64,
    pub header: Vec<u8>,
}

pub(super) fn uid_of(items: &[AttributeValue<'_>]) -> Option<u64> {
    items.iter().find_map(|item| {
        if let AttributeValue::Uid(uid) = item { Some(u64::from(*uid)) } else { None }
    })
}

fn header(place: MessageLocation, items: &[AttributeValue<'_>]) -> Option<Header> {
    let mut block = None;
    let mut size = 0;
    let mut arrived = None;
    let mut flags = Flags::default();
    let mut gmail_labels = Vec::new();
    for item in items {
        match item {
            AttributeValue::BodySection { data, .. } => {
                block = Some(data.as_deref().unwrap_or_default())
            }
            AttributeValue::Rfc822Size(bytes) => size = u64::from(*bytes),
            AttributeValue::InternalDate(date) => {
                arrived = jiff::Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", date.trim()).ok()
            }
            AttributeValue::Flags(all) => {
                let has = |name: &str| all.iter().any(|flag| flag.eq_ignore_ascii_case(name));
                let labels = all.iter().filter(|flag| !flag.starts_with(['\\', '$']));
                flags = Flags {
                    unread: !has("\\Seen"),
                    answered: has("\\Answered"),
                    flagged: has("\\Flagged"),
                    draft: has("\\Draft"),
                    deleted: has("\\Deleted"),
                    labels: labels.take(100).map(|label| label.to_string()).collect(),
                    gmail_labels: Vec::new(),
                };
            }
            AttributeValue::GmailLabels(labels) => {
                gmail_labels = labels.iter().map(|label| unescape(label)).collect()
            }
            _ => {}
        }
    }
    flags.draft |= gmail_labels.iter().any(|label| label == "\\Draft");
    flags.gmail_labels = gmail_labels;
    Some(Header::parse(place, block?, size, arrived.map(|time| time.as_second()), flags))
}

fn flatten(node: &BodyStructure<'_>, section: String, depth: u32, parts: &mut Vec<Part>) {
    let (common, size, children) = match node {
        BodyStructure::Multipart { common, bodies, .. } => (common, 0, &bodies[..]),
        BodyStructure::Basic { common, other, .. }
        | BodyStructure::Text { common, other, .. }
        | BodyStructure::Message { common, other, .. } => (common, other.octets, &[][..]),
    };
    let media_type = format!("{}/{}", common.ty.ty, common.ty.subtype).to_ascii_lowercase();
    let prefix = if depth == 0 { String::new() } else { format!("{section}.") };
    parts.push(Part { section, depth, media_type, size: size.into(), header: Vec::new() });
    for (number, child) in (1..).zip(children) {
        flatten(child, format!("{prefix}{number}"), depth + 1, parts);
    }
}

impl Imap {
    /// Of those that exist, ascending.
    pub(crate) async fn headers(&mut self, uids: &[u64]) -> Result<Vec<Header>, ToolError> {
        let mut uids: Vec<u64> =
            uids.iter().copied().filter(|uid| (1..=u64::from(u32::MAX)).contains(uid)).collect();
        uids.sort_unstable();
        let (folder, validity) =
            self.current().map(|open| (open.folder.name.clone(), open.validity))?;
        // Gmail shows a message in several folders, and only its labels say which, or that it is a draft.
        let labels = if self.can("X-GM-EXT-1") && folder != "INBOX" { " X-GM-LABELS" } else { "" };
        let mut found = BTreeMap::new();
        for batch in uids.chunks(HEADERS_TOGETHER) {
            let command = format!(
                "UID FETCH {} (UID FLAGS{labels} INTERNALDATE RFC822.SIZE BODY.PEEK[HEADER.FIELDS \
                 ({FIELDS})])",
                set(batch)
            );
            self.run(Command::new(command), |response| {
                if let Response::Fetch(_, items) = response
                    && let Some(uid) = uid_of(items).filter(|uid| batch.contains(uid))
                    && let Some(header) =
                        header(MessageLocation { folder: folder.clone(), validity, uid }, items)
                {
                    found.insert(uid, header);
                }
            })
            .await?;
        }
        Ok(found.into_values().collect())
    }

    /// The messages from `low` up to but not including `high` that aren't marked for deletion, ascending.
    pub(super) async fn present(&mut self, low: u64, high: u64) -> Result<Vec<u64>, ToolError> {
        let mut uids = Vec::new();
        let is_deleted = |item: &AttributeValue<'_>| matches!(item, AttributeValue::Flags(all) if all.iter().any(|flag| flag.eq_ignore_ascii_case("\\Deleted")));
        let command = Command::new(format!("UID FETCH {low}:{} (UID FLAGS)", high - 1));
        self.run(command, |response| {
            if let Response::Fetch(_, items) = response
                && !items.iter().any(is_deleted)
            {
                uids.extend(uid_of(items).filter(|uid| (low..high).contains(uid)));
            }
        })
        .await?;
        uids.sort_unstable();
        uids.dedup();
        Ok(uids)
    }

    /// Empty when the structure is more than the host will follow.
    pub(crate) async fn parts(&mut self, uid: u64) -> Result<Vec<Part>, ToolError> {
        let mut parts = Vec::new();
        let fetched =
            self.run(Command::new(format!("UID FETCH {uid} (UID BODYSTRUCTURE)")), |response| {
                let Response::Fetch(_, items) = response else { return };
                for item in items {
                    if let AttributeValue::BodyStructure(root) = item {
                        flatten(root, "TEXT".into(), 0, &mut parts);
                    }
                }
            });
        let fetched = fetched.await;
        if parts.len() > MAX_PARTS || fetched.as_ref().is_err_and(|error| self.choked_on(error)) {
            return Ok(Vec::new());
        }
        fetched?;

        // The structure's own account of names and charsets has been through the server's decoding.
        let sections =
            parts.iter().skip(1).map(|part| format!(" BODY.PEEK[{}.MIME]", part.section));
        let command =
            format!("UID FETCH {uid} (UID BODY.PEEK[HEADER]{})", sections.collect::<String>());
        self.run(Command::new(command), |response| {
            let Response::Fetch(_, items) = response else { return };
            for item in items {
                let AttributeValue::BodySection { section: Some(path), data: Some(data), .. } =
                    item
                else {
                    continue;
                };
                let section = match path {
                    SectionPath::Part(numbers, _) => {
                        numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
                    }
                    SectionPath::Full(_) => "TEXT".into(),
                };
                parts
                    .iter_mut()
                    .filter(|part| part.section == section)
                    .for_each(|part| part.header = data.to_vec());
            }
        })
        .await?;
        Ok(parts)
    }

    /// At most `limit` bytes of a section, which the caller has checked. `None` if the message is gone.
    pub(crate) async fn read(
        &mut self,
        uid: u64,
        section: &str,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, ToolError> {
        let mut bytes = None;
        let command = format!("UID FETCH {uid} (UID BODY.PEEK[{section}]<0.{}>)", limit.max(1));
        self.run(Command::new(command), |response| {
            let Response::Fetch(_, items) = response else { return };
            for item in items.iter().filter(|_| uid_of(items) == Some(uid)) {
                if let AttributeValue::BodySection { data, .. } = item {
                    let data = data.as_deref().unwrap_or_default();
                    bytes = Some(data[..data.len().min(limit)].to_vec());
                }
            }
        })
        .await?;
        Ok(bytes)
    }
}
