//! What a reviewer is shown. The words are read back from the frozen bytes.

use haft_text::{
    header::{Fields, parameter},
    transfer,
};
use haft_types::{ToolError, id};
use mail_parser::MessageParser;
use serde_json::{Value, json};

use super::{Attachment, Author, claim::Claim, frozen::Frozen, instant, warnings};
use crate::{
    address::Address,
    approvals::{Attached, Detail, Earlier},
    grant::MailboxGrant,
    store::{DraftState, DraftStore},
};

impl Author {
    pub(crate) async fn preview(&self, draft: &str) -> Result<Value, ToolError> {
        self.review(&self.load(draft).await?).await
    }

    pub(super) async fn load(&self, id: &str) -> Result<Frozen, ToolError> {
        let account = &self.grant.account;
        let store = self.grant.account.store()?;
        let record = store
            .draft(id)
            .await?
            .filter(|draft| draft.holder == self.holder() && draft.account == account.key());
        let record = record.ok_or_else(|| {
            ToolError::not_found(
                "you have no such draft. Pass the `draft` that creating it returned.",
            )
        })?;
        let draft = Frozen::load(store, record).await?;
        if let Some(permit) = &self.permit {
            permit.gate().carry(&draft.facts.read);
        }
        Ok(draft)
    }

    pub(super) async fn review(&self, draft: &Frozen) -> Result<Value, ToolError> {
        let record = &draft.record;
        let approval = self.grant.account.store()?.approval(&record.id).await?;
        let approval = approval.filter(|approval| approval.state() == "pending");
        let mut review = describe(draft, &self.grant);
        review["state"] = match record.state {
            DraftState::Open if record.expires_at <= id::now_ms() => "expired",
            DraftState::Open if approval.is_some() => "queued",
            state => state.as_str(),
        }
        .into();
        review["note"] = Some(&*record.note).filter(|note| !note.is_empty()).into();
        review["approval"] = approval.map(|approval| approval.id).into();
        review["expires_at"] = instant(record.expires_at).into();
        Ok(review)
    }
}

/// All that doesn't change, as the JSON of a [`Detail`].
pub(super) fn describe(draft: &Frozen, grant: &MailboxGrant) -> Value {
    let account = &grant.account;
    let facts = &draft.facts;
    let envelope = &facts.envelope;
    let contents = Contents::of(&draft.message);
    let visible = facts.claim.as_ref().map(Claim::visible).unwrap_or_default();
    let thread = visible.iter().map(|header| Earlier {
        id: header.place.id(&account.name),
        date: header.date(),
        from: header.sender().into(),
        subject: header.subject.clone(),
    });
    let attachments = contents.attachments.into_iter().map(|file| Attached {
        size: file.content.len() as u64,
        digest: id::digest([&file.content[..]]),
        name: file.name,
        media_type: file.media_type,
    });
    let mut external = envelope.recipients();
    external.retain(|address| !account.is_internal(address.as_str()));
    let texts = |addresses: &[Address]| addresses.iter().map(Address::to_string).collect();
    json!(Detail {
        draft: draft.record.id.clone(),
        account: account.name.clone(),
        from: envelope.from.to_string(),
        to: texts(&envelope.to),
        cc: texts(&envelope.cc),
        bcc: texts(&envelope.bcc),
        external: external.into_iter().map(Address::to_string).collect(),
        subject: Fields::parse(&draft.message).text("subject").unwrap_or_default(),
        message_id: draft.record.message_id.clone(),
        text: contents.text,
        html: contents.html,
        attachments: attachments.collect(),
        replies_to: facts.claim.as_ref().map(|claim| claim.parent.place.id(&account.name)),
        forwards: facts.sources.forwarded.as_ref().map(|header| header.place.id(&account.name)),
        thread: thread.collect(),
        last_message_at: visible.last().map(|header| header.date()),
        warnings: warnings::all(draft, grant),
        evidence: facts.evidence.clone(),
    })
}

#[derive(Default)]
pub(super) struct Contents {
    pub text: String,
    pub html: Option<String>,
    pub attachments: Vec<Attachment>,
}

impl Contents {
    /// `message` is one that the host wrote.
    pub(super) fn of(message: &[u8]) -> Self {
        let mut contents = Self::default();
        let parts =
            MessageParser::new().parse(message).map(|parsed| parsed.parts).unwrap_or_default();
        for part in parts.iter().filter(|part| part.sub_parts().is_none()) {
            let range = |start: u32, end: u32| {
                message.get(start as usize..end as usize).unwrap_or_default()
            };
            let fields = Fields::parse(range(part.offset_header, part.offset_body));
            let bytes = transfer::decode(&fields, range(part.offset_body, part.offset_end));
            let text =
                || String::from_utf8_lossy(&bytes).replace("\r\n", "\n").trim_end().to_owned();
            match (fields.get("content-disposition"), fields.token("content-type")) {
                (Some(disposition), media_type) => contents.attachments.push(Attachment {
                    name: parameter(disposition, "filename", None).unwrap_or_default(),
                    media_type: media_type.unwrap_or_default(),
                    charset: fields.charset(),
                    content: bytes.to_vec(),
                }),
                (None, Some(media_type)) if media_type == "text/html" => {
                    contents.html = Some(text())
                }
                (None, _) => contents.text += &text(),
            }
        }
        contents
    }
}
