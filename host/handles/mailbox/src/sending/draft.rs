//! Making a draft: its recipients, its frozen bytes, and its copy in Drafts.

use haft_types::{ToolError, id, text::clip};
use serde_json::Value;

use super::{
    Author, Request, check,
    claim::Claim,
    compose::{Attachment, Letter},
    from_json,
    frozen::{Envelope, Facts, Filed, Frozen},
    instant,
    marks::Marks,
    mentions, quoting,
    sources::{self, Sources},
    to_json,
    warnings::Warning,
};
use crate::{
    account::Account,
    folder::Role,
    header::Header,
    imap::Imap,
    reading::Reader,
    session::{Lease, Session},
    store::{DraftRecord, DraftState, DraftStore},
};

const MAX_UNSENT: i64 = 2000;
const MAX_UNSENT_BYTES: i64 = 1 << 30;

/// For this long after a mail was sent, asking for the same again is taken for a retry.
const REPEAT_MS: i64 = 3_600_000;

/// What a draft rests on, beside its request.
pub(super) struct Basis {
    pub claim: Option<Claim>,
    pub sources: Sources,
    pub expires_at: i64,
    /// Those that only the caller can know of.
    pub warnings: Vec<Warning>,
    /// What its author had read, for the flow guard.
    pub read: haft_types::Marks,
}

impl Author {
    /// Returns its preview.
    pub(crate) async fn draft(
        &self,
        lease: &mut Lease,
        request: &Request,
        mut attachments: Vec<Attachment>,
    ) -> Result<Value, ToolError> {
        request.check(&attachments)?;
        let (claim, expires_at) = match &request.claim {
            Some(id) => {
                self.live_claim(id).await.map(|(claim, expires_at)| (Some(claim), expires_at))?
            }
            None => (None, id::now_ms() + self.grant.account.lifetime.as_ms()),
        };
        let mut sources = Sources::default();
        if request.source_ids().next().is_some() {
            let mut reader = Reader { grant: &self.grant, session: lease.session().await? };
            sources = sources::fetch(&mut reader, request, &mut attachments).await?;
        }
        let thread = claim.iter().flat_map(Claim::visible);
        let name = &self.grant.account.name;
        self.note_read(sources.all().chain(thread).map(|header| header.place.id(name)));
        let read = self.gate_permit()?.gate().marks().await?;
        let basis = Basis { claim, sources, expires_at, warnings: Vec::new(), read };
        self.draft_on(lease, request, &attachments, basis).await
    }

    pub(super) async fn draft_on(
        &self,
        lease: &mut Lease,
        request: &Request,
        attachments: &[Attachment],
        basis: Basis,
    ) -> Result<Value, ToolError> {
        let Basis { claim, sources, expires_at, mut warnings, read } = basis;
        let account = &*self.grant.account;
        let store = self.grant.account.store()?;
        let now = id::now_ms();
        let parent = claim.as_ref().map(|claim| &claim.parent);
        let envelope = request.envelope(account, parent)?;
        let subject = request.subject(parent, sources.forwarded.as_ref())?;
        envelope
            .recipients()
            .into_iter()
            .try_for_each(|address| self.grant.may_write_to(address))?;
        let html = request.html.as_deref().filter(|html| !html.trim().is_empty());
        let forward = request.forward.as_ref().zip(sources.forwarded.as_ref());
        let below = forward.map(|(forward, original)| forward.block(original));
        let letter = Letter {
            envelope: &envelope,
            subject: &subject,
            text: &request.text,
            html,
            attachments,
            parent,
            below: below.as_deref(),
            is_edit: request.is_edit,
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
        // A forward quotes by its nature, and has warnings of its own for that.
        if sources.forwarded.is_none() {
            warnings.extend(quoting::warnings(&letter, claim.as_ref(), account, session).await);
        }
        warnings.extend(mentions::missing_attachment(&letter));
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
            sources,
            marks,
            filed,
            warnings,
            read,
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
        let account = &self.grant.account;
        let holder = self.holder();
        let now = id::now_ms();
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
    let people = to_json(letter.envelope).to_ascii_lowercase();
    let words = [letter.text]
        .into_iter()
        .chain(letter.below)
        .flat_map(str::split_whitespace)
        .collect::<Vec<_>>();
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
