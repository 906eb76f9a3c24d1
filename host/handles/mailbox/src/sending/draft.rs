//! Making a draft: its recipients, its frozen bytes, and its copy in Drafts.

use haft_store::mail::{DraftRecord, DraftState};
use haft_text::header::one_line;
use haft_types::{ToolError, id, text::clip};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Author, check,
    claim::Claim,
    compose::{Attachment, Letter},
    from_json,
    frozen::{Envelope, Facts, Filed, Frozen},
    instant,
    marks::Marks,
    quoting, to_json,
};
use crate::{
    account::Account,
    address::Address,
    folder::Role,
    header::{Header, Person},
    imap::Imap,
    session::{Lease, Session},
};

const MAX_RECIPIENTS: usize = 100;
const MAX_SUBJECT_CHARS: usize = 500;
pub(super) const MAX_EVIDENCE_CHARS: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ATTACHMENTS: usize = 50;
const MAX_ATTACHED_BYTES: usize = 25 << 20;
const MAX_UNSENT: i64 = 2000;
const MAX_UNSENT_BYTES: i64 = 1 << 30;

/// For this long after a mail was sent, asking for the same again is taken for a retry.
const REPEAT_MS: i64 = 3_600_000;

/// As `wit/mailbox.wit` describes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Request {
    pub account: Option<String>,
    pub claim: Option<String>,
    text: String,
    html: Option<String>,
    evidence: String,
    subject: Option<String>,
    reply_all: bool,
    to: Vec<String>,
    cc: Vec<String>,
    bcc: Vec<String>,
    /// A person's edit is never a retry. No plugin can say that it is one.
    #[serde(skip)]
    pub is_edit: bool,
}

impl Request {
    pub(super) fn check(&self, attachments: &[Attachment]) -> Result<(), ToolError> {
        let attached: usize = attachments.iter().map(|attachment| attachment.content.len()).sum();
        let faults = [
            (
                self.text.trim().is_empty(),
                "`text` is empty. Give the mail's text, also when there is `html`.".into(),
            ),
            (
                self.evidence.trim().is_empty(),
                "`evidence` is empty. Name the messages and fields that the draft relies on, for \
                 the person who reviews it."
                    .into(),
            ),
            (
                self.evidence.chars().count() > MAX_EVIDENCE_CHARS,
                format!("`evidence` is longer than {MAX_EVIDENCE_CHARS} characters. Shorten it."),
            ),
            (
                self.html.iter().chain([&self.text]).any(|text| text.len() > MAX_TEXT_BYTES),
                "`text` and `html` may have 1MiB each. Attach the rest.".into(),
            ),
            (
                self.subject.iter().any(|subject| subject.chars().count() > MAX_SUBJECT_CHARS),
                format!("`subject` is longer than {MAX_SUBJECT_CHARS} characters. Shorten it."),
            ),
            (
                attachments.len() > MAX_ATTACHMENTS || attached > MAX_ATTACHED_BYTES,
                format!(
                    "a mail may have {MAX_ATTACHMENTS} attachments, of 25MiB in all. Attach less."
                ),
            ),
            (
                self.claim.is_none() && self.reply_all,
                "`reply_all` needs a `claim`. Claim the thread first.".into(),
            ),
        ];
        faults
            .into_iter()
            .find(|(found, _)| *found)
            .map_or(Ok(()), |(_, message): (_, String)| Err(ToolError::invalid(message)))
    }

    fn subject(&self, parent: Option<&Header>) -> Result<String, ToolError> {
        match (self.subject.as_deref().map(one_line).filter(|subject| !subject.is_empty()), parent)
        {
            (Some(subject), _) => Ok(subject),
            (None, Some(parent)) if quoting::has_reply_prefix(&parent.subject) => {
                Ok(parent.subject.clone())
            }
            (None, Some(parent)) => Ok(one_line(&format!("Re: {}", parent.subject))),
            (None, None) => Err(ToolError::invalid(
                "a new mail needs a `subject`. To answer a thread, claim it first.",
            )),
        }
    }

    /// `to` replaces whom a reply would go to. `cc` and `bcc` add to it.
    fn envelope(&self, account: &Account, parent: Option<&Header>) -> Result<Envelope, ToolError> {
        let others = |people: &[Person]| -> Vec<String> {
            people
                .iter()
                .map(|person| person.address.clone())
                .filter(|address| !account.is_own(address))
                .collect()
        };
        let (mut to, mut cc) = (self.to.clone(), Vec::new());
        if let Some(parent) = parent {
            if to.is_empty() {
                // Our own mail is followed up with those whom it went to.
                to = [&parent.reply_to[..], parent.from.as_slice()]
                    .into_iter()
                    .map(others)
                    .find(|found| !found.is_empty())
                    .unwrap_or_else(|| {
                        if account.is_own(parent.sender()) {
                            others(&parent.to)
                        } else {
                            Vec::new()
                        }
                    });
            }
            if self.reply_all {
                cc = [others(&parent.to), others(&parent.cc)].concat();
            }
        }
        cc.extend_from_slice(&self.cc);
        if to.is_empty() {
            return Err(ToolError::invalid("there is nobody to send this to. Give `to`."));
        }
        if to.len() + cc.len() + self.bcc.len() > MAX_RECIPIENTS {
            return Err(ToolError::invalid(format!(
                "a mail may have {MAX_RECIPIENTS} recipients. Name fewer."
            )));
        }
        let mut taken: Vec<Address> = Vec::new();
        let mut once = |texts: &[String]| -> Result<Vec<Address>, ToolError> {
            let start = taken.len();
            for text in texts {
                let address = Address::parse(text).map_err(|why| {
                    ToolError::invalid(format!(
                        "{why}. If it comes from the thread, give `to` and `cc` yourself, without \
                         `reply_all`."
                    ))
                })?;
                if !taken.iter().any(|known| known.is(address.as_str())) {
                    taken.push(address);
                }
            }
            Ok(taken[start..].to_vec())
        };
        Ok(Envelope {
            from: account.address.clone(),
            to: once(&to)?,
            cc: once(&cc)?,
            bcc: once(&self.bcc)?,
        })
    }
}

impl Author {
    /// Returns its preview.
    pub(crate) async fn draft(
        &self,
        lease: &mut Lease,
        request: &Request,
        attachments: &[Attachment],
    ) -> Result<Value, ToolError> {
        request.check(attachments)?;
        let (claim, expires_at) = match &request.claim {
            Some(id) => {
                self.live_claim(id).await.map(|(claim, expires_at)| (Some(claim), expires_at))?
            }
            None => (None, id::now_ms() + self.grant.account.lifetime.as_ms()),
        };
        self.draft_on(lease, request, attachments, claim, expires_at).await
    }

    pub(super) async fn draft_on(
        &self,
        lease: &mut Lease,
        request: &Request,
        attachments: &[Attachment],
        claim: Option<Claim>,
        expires_at: i64,
    ) -> Result<Value, ToolError> {
        let (account, store, now) =
            (&*self.grant.account, self.grant.account.store()?, id::now_ms());
        let parent = claim.as_ref().map(|claim| &claim.parent);
        let (envelope, subject) = (request.envelope(account, parent)?, request.subject(parent)?);
        envelope
            .recipients()
            .into_iter()
            .try_for_each(|address| self.grant.may_write_to(address))?;
        let html = request.html.as_deref().filter(|html| !html.trim().is_empty());
        let letter = Letter {
            envelope: &envelope,
            subject: &subject,
            text: &request.text,
            html,
            attachments,
            parent,
        };

        let mut topics = vec![content_topic(&letter)];
        // As for a reply, only a mail that has gone stands against an edit.
        match self.same_mail(&topics[0], claim.is_some() || request.is_edit).await? {
            Some(_) if request.is_edit => {
                return Err(ToolError::conflict("that same mail was sent within the last hour."));
            }
            Some(earlier) => return self.review(&Frozen::load(store, earlier).await?).await,
            None => {}
        }
        if let Some(claim) = &claim {
            topics.extend(claim.links().into_iter().map(|id| format!("id {id}")));
            topics.push(format!("message {}", claim.parent.key));
        }
        let (unsent, bytes) = store.unsent_drafts(&account.key()).await?;
        if unsent >= MAX_UNSENT || bytes >= MAX_UNSENT_BYTES {
            return Err(ToolError::denied(format!(
                "this mailbox may have {MAX_UNSENT} unsent drafts, of 1GiB in all. Each ends \
                 after {}.",
                account.lifetime
            )));
        }

        let message_id = format!("{}@{}", id::new(), account.address.domain());
        let message = letter.compose(account, &message_id)?;
        let session = lease.session().await?;
        let marks = match &claim {
            Some(claim) => claim.marks.clone(),
            None => Marks::take(session).await?,
        };
        let warnings = quoting::warnings(&letter, claim.as_ref(), account, session).await;
        let filed = match session {
            Session::Imap(imap) => Some(file(imap, account, &message, &message_id).await?),
            Session::Pop3(_) => None,
        };
        let record = DraftRecord {
            id: id::new(),
            holder: self.holder(),
            account: account.key(),
            summary: summary(&envelope, &subject),
            message_id,
            created_at: now,
            expires_at,
            state: DraftState::Open,
            note: String::new(),
            started_at: None,
        };
        let facts = Facts {
            seal: envelope.seal(&message),
            envelope,
            evidence: request.evidence.trim().into(),
            claim,
            marks,
            filed,
            warnings,
        };
        store.add_draft(&record, &to_json(&facts), &message, &topics).await?;
        self.review(&Frozen::load(store, record).await?).await
    }

    async fn live_claim(&self, id: &str) -> Result<(Claim, i64), ToolError> {
        let account = &self.grant.account;
        let record = account
            .store()?
            .claim(&self.holder(), id)
            .await?
            .filter(|claim| claim.account == account.key());
        let record = record.ok_or_else(|| {
            ToolError::not_found(
                "you have no such claim on this mailbox. Claim the thread, and pass the `claim` \
                 that it returns.",
            )
        })?;
        if record.expires_at <= id::now_ms() {
            return Err(ToolError::conflict(format!(
                "the claim expired at {}. Read the thread again, and claim it again.",
                instant(record.expires_at)
            )));
        }
        Ok((from_json(&record.facts)?, record.expires_at))
    }

    /// An agent that repeats a call, after a timeout or an approval, must not make a second mail.
    async fn same_mail(
        &self,
        topic: &str,
        is_reply: bool,
    ) -> Result<Option<DraftRecord>, ToolError> {
        let (account, holder, now) = (&self.grant.account, self.holder(), id::now_ms());
        let stands = |draft: &DraftRecord| match draft.state {
            DraftState::Sent => draft.started_at.is_some_and(|at| now - at < REPEAT_MS),
            // An unsent reply rests on its own claim, which may be older than this one.
            _ if is_reply => false,
            DraftState::Open | DraftState::Rejected => draft.expires_at > now,
            DraftState::Sending | DraftState::Unknown => true,
            DraftState::Closed => draft.replacement().is_some() && draft.expires_at > now,
        };
        let drafts = account.store()?.drafts_on(&account.key(), topic).await?;
        Ok(drafts.into_iter().find(|draft| draft.holder == holder && stands(draft)))
    }
}

fn content_topic(letter: &Letter<'_>) -> String {
    let files: Vec<_> = letter
        .attachments
        .iter()
        .map(|file| (&file.name, id::digest([&file.content[..]])))
        .collect();
    let (people, words) = (
        to_json(letter.envelope).to_ascii_lowercase(),
        letter.text.split_whitespace().collect::<Vec<_>>(),
    );
    let content = to_json(&(
        people,
        letter.subject,
        words,
        letter.html,
        files,
        letter.parent.map(Header::fingerprint),
    ));
    format!("content {}", id::digest([content.as_bytes()]))
}

fn summary(envelope: &Envelope, subject: &str) -> String {
    let recipients = envelope.recipients();
    let more =
        if recipients.len() > 1 { format!(" +{}", recipients.len() - 1) } else { String::new() };
    clip(&format!("To {}{more}: {subject}", recipients[0]), 80).into()
}

async fn file(
    imap: &mut Imap,
    account: &Account,
    message: &[u8],
    message_id: &str,
) -> Result<Filed, ToolError> {
    let folder = imap.ensure_folder(Role::Drafts, account).await?;
    let (_, low) = imap.open(&folder).await?;
    imap.append(&folder, "\\Draft \\Seen", message).await?;
    let copy = imap.copies(&folder, low, message_id).await?.pop();
    let copy = copy.ok_or_else(|| {
        ToolError::unavailable("the server didn't keep the draft in its Drafts folder. Try again.")
    })?;
    Ok(Filed { digest: check::digest_of(imap, &copy).await?, place: copy.place })
}
