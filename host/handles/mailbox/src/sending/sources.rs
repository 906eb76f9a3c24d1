//! Other messages that a draft forwards or takes attachments from, and who may not have seen them.

use std::collections::{BTreeMap, BTreeSet};

use haft_text::{header::Fields, transfer};
use haft_types::{ToolError, text::clip};
use serde::{Deserialize, Serialize};

use super::{Attachment, Request, request::MAX_ATTACHED_BYTES, warnings::Warning};
use crate::{
    account::Account,
    address::Address,
    folder::Role,
    header::{Header, Person},
    imap::Part,
    location::MessageLocation,
    reading::Reader,
};

/// As `wit/mailbox.wit` describes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Forward {
    pub id: String,
    pub text: String,
}

/// As `wit/mailbox.wit` describes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Copied {
    pub id: String,
    section: String,
    name: String,
}

/// This is stored. A new field needs a default.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Sources {
    pub forwarded: Option<Header>,
    /// The others, which attachments came from.
    others: Vec<Header>,
    /// Those that are drafts, and so never reached the people whom they name.
    #[serde(default)]
    unsent: Vec<MessageLocation>,
}

impl Forward {
    /// The forwarded message as it goes below a draft's text.
    pub(super) fn block(&self, original: &Header) -> String {
        let list = |people: &[Person]| {
            let each = people.iter().map(|person| format!("{} <{}>", person.name, person.address));
            each.map(|both| both.trim_start().to_owned()).collect::<Vec<_>>().join(", ")
        };
        let mut block = String::from("---------- Forwarded message ----------\n");
        for (name, value) in [
            ("From", list(original.from.as_slice())),
            ("Date", original.date()),
            ("Subject", original.subject.clone()),
            ("To", list(&original.to)),
            ("Cc", list(&original.cc)),
        ] {
            if !value.is_empty() {
                block += &format!("{name}: {value}\n");
            }
        }
        format!("{block}\n{}", self.text)
    }
}

/// Reads the headers of a request's sources under the grant, and adds its copies to `attachments`.
pub(super) async fn fetch(
    reader: &mut Reader<'_>,
    request: &Request,
    attachments: &mut Vec<Attachment>,
) -> Result<Sources, ToolError> {
    let mut headers = BTreeMap::new();
    let mut unsent = Vec::new();
    for id in request.source_ids().collect::<BTreeSet<_>>() {
        let (account, place) = MessageLocation::parse(id)?;
        if account != reader.grant.account.name {
            return Err(ToolError::denied(format!(
                "a draft can take only from its own mailbox, `{}`, and `{}` is in another.",
                reader.grant.account.name,
                clip(id, 100)
            )));
        }
        let (folder, header) = reader.header(&place).await?;
        if header.flags.draft || folder.role == Some(Role::Drafts) {
            unsent.push(header.place.clone());
        }
        headers.insert(id, header);
    }

    let mut parts = BTreeMap::new();
    for copy in &request.copies {
        let place = &headers[&*copy.id].place;
        if !copy.section.is_empty() && !parts.contains_key(&copy.id) {
            parts.insert(&copy.id, reader.parts(place).await?);
        }
        let used: usize = attachments.iter().map(|attachment| attachment.content.len()).sum();
        let parts = parts.get(&copy.id).map_or(&[][..], Vec::as_slice);
        attachments.push(fetch_copy(reader, place, parts, copy, MAX_ATTACHED_BYTES - used).await?);
    }
    let forwarded = request.forward.as_ref().and_then(|forward| headers.remove(&*forward.id));
    Ok(Sources { forwarded, others: headers.into_values().collect(), unsent })
}

/// `room` is how many bytes it may have.
async fn fetch_copy(
    reader: &mut Reader<'_>,
    place: &MessageLocation,
    parts: &[Part],
    copy: &Copied,
    room: usize,
) -> Result<Attachment, ToolError> {
    let too_large = || {
        ToolError::invalid(format!(
            "with `{}`, the attachments would have more than 25MiB. Attach fewer.",
            clip(&copy.name, 100)
        ))
    };
    let name = copy.name.clone();
    let attachment = if copy.section.is_empty() {
        let whole = reader.read(place, "", room + 1).await?;
        if whole.len() > room {
            return Err(too_large());
        }
        let content = without_bcc(&whole);
        Attachment { name, media_type: "message/rfc822".into(), charset: None, content }
    } else {
        let is_it = |part: &&Part| {
            part.section == copy.section && !part.media_type.starts_with("multipart/")
        };
        let part = parts.iter().find(is_it).ok_or_else(|| {
            ToolError::not_found("that message has no such part. Use a section that `parts` gave.")
        })?;
        // Base64 takes 137 bytes for each 100.
        let most = room * 2 + 100;
        let encoded = reader.read(place, &part.section, most).await?;
        if encoded.len() >= most {
            return Err(too_large());
        }
        let fields = Fields::parse(&part.header);
        let content = transfer::decode(&fields, &encoded);
        Attachment { name, media_type: part.media_type.clone(), charset: fields.charset(), content }
    };
    if attachment.content.len() > room { Err(too_large()) } else { Ok(attachment) }
}

/// A message's copy in Sent names its blind recipients, whom the others must not learn of.
fn without_bcc(message: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(message.len());
    let mut lines = message.split_inclusive(|byte| *byte == b'\n');
    let mut is_bcc = false;
    for line in lines.by_ref() {
        if !line.starts_with(b" ") && !line.starts_with(b"\t") {
            let name = line.split(|byte| *byte == b':').next().unwrap_or_default();
            let name = name.trim_ascii().to_ascii_lowercase();
            // Also `Resent-Bcc`, and what Exchange writes as `X-MS-Exchange-Organization-BCC`.
            is_bcc = name == b"bcc" || name.ends_with(b"-bcc");
        }
        if !is_bcc {
            kept.extend(line);
        }
        if matches!(line, b"\r\n" | b"\n") {
            break;
        }
    }
    kept.extend(lines.flatten());
    kept
}

impl Sources {
    pub(super) fn all(&self) -> impl Iterator<Item = &Header> {
        self.forwarded.iter().chain(&self.others)
    }

    /// One for each source that a recipient never received, and one more if that brings internal mail to an outsider.
    pub(super) fn warnings(&self, recipients: &[&Address], account: &Account) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for address in recipients {
            let is_new =
                |header: &&Header| !header.reached(address) || self.unsent.contains(&header.place);
            if self.forwarded.iter().any(|header| is_new(&header)) {
                let message = format!("It forwards mail that {address} never received.");
                warnings.push(Warning::new("new_recipient", message));
            }
            for source in self.others.iter().filter(is_new) {
                let message = format!(
                    "It has an attachment from {}'s mail \"{}\", which {address} never received.",
                    source.sender(),
                    clip(&source.subject, 80)
                );
                warnings.push(Warning::new("copied_attachment", message));
            }
            let is_internal = |header: &Header| account.is_internal(header.sender());
            if !account.is_internal(address.as_str()) && self.all().filter(is_new).any(is_internal)
            {
                let message = format!(
                    "It passes on a colleague's mail, which the outsider {address} was not on."
                );
                warnings.push(Warning::new("outsider", message));
            }
        }
        warnings
    }
}
