//! `claim_thread`, `create_draft`, `preview_draft` and `commit_draft`

use haft_sdk::{
    Dir, Read, Result, context, fit,
    mailbox::{Commit, Draft, DraftFromMail, Inspect, Mailbox, Preview, ReadDraft, Request, Sent},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    UNTRUSTED,
    enclose::{Enclosed, Enclosure},
    given,
    list::Entry,
    room_beside,
};

#[derive(Deserialize, JsonSchema)]
pub struct ClaimThread {
    /// The id of the message that you mean to answer.
    id: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Claimed {
    summary: String,
    untrusted: &'static str,
    claim: String,
    expires_at: String,
    /// The message that a draft will answer.
    replies_to: String,
    participants: Vec<String>,
    /// The latest, oldest first.
    messages: Vec<Entry>,
}

/// Step 1 of a reply: take up a message's thread as it stands now. Pass the returned `claim` to create_draft. If the thread gets new mail after this, the draft is refused. Check that you have read every message listed; get_thread has their text.
///
/// Example: {"id": "support:INBOX:1735000000:42"}.
#[tool]
pub fn claim_thread(mailbox: Mailbox<ReadDraft>, args: ClaimThread) -> Result<Claimed> {
    let mut claim = mailbox.claim(&args.id)?;
    let mut summary =
        format!("Claimed a thread of {}.", fit::count(claim.messages.len(), "message", "messages"));
    if let Some(later) = claim
        .messages
        .iter()
        .rev()
        .position(|message| message.id == args.id.trim())
        .filter(|later| *later > 0)
    {
        summary += &format!(
            " {} came after the one that you named, so read the thread before you draft.",
            fit::count(later, "message", "messages")
        );
    }
    claim.participants.truncate(fit::items(&claim.participants, context::result_budget() / 4));
    let mut messages: Vec<_> = claim.messages.into_iter().map(Entry::from).collect();
    let kept = fit::items(
        messages.iter().rev(),
        room_beside(&(&summary, UNTRUSTED, &claim.participants, &claim.replies_to)),
    );
    messages.drain(..messages.len() - kept);
    Ok(Claimed {
        summary,
        untrusted: UNTRUSTED,
        claim: claim.claim,
        expires_at: claim.expires_at,
        replies_to: claim.replies_to,
        participants: claim.participants,
        messages,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct CreateDraft {
    /// From claim_thread. Leave it out only for a mail that starts a new conversation.
    claim: Option<String>,
    /// The id of a message to forward, with its attachments. It goes below `text`, and needs `to`.
    forward: Option<String>,
    /// The mail's text, up to 1 MiB. The mailbox's signature is added for you. Only a forward may have none.
    #[serde(default)]
    text: String,
    /// For the person who reviews it, and never sent: the messages and fields that you relied on.
    evidence: String,
    /// Also copy everyone that the answered message went to. Default false.
    #[serde(default)]
    reply_all: bool,
    /// Addresses. A reply goes to the sender unless you give these.
    #[serde(default)]
    to: Vec<String>,
    #[serde(default)]
    cc: Vec<String>,
    #[serde(default)]
    bcc: Vec<String>,
    /// A reply keeps the thread's subject unless you give one.
    subject: Option<String>,
    /// The same text as HTML.
    html: Option<String>,
    /// Up to 50, of 25 MiB in all.
    #[serde(default)]
    attachments: Vec<Enclosure>,
    /// The mailbox to send a new mail from, when there are several.
    account: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Shown {
    summary: String,
    untrusted: &'static str,
    #[serde(flatten)]
    preview: Preview,
}

impl From<Preview> for Shown {
    fn from(mut preview: Preview) -> Self {
        let warnings = fit::count(preview.warnings.len(), "warning", "warnings");
        let summary = match preview.state.as_str() {
            "open" if preview.warnings.is_empty() => {
                "The draft is ready, with no warnings. Nothing is sent until commit_draft.".into()
            }
            "open" => format!(
                "The draft has {warnings}, so commit_draft will queue it for a person. If that \
                 isn't what you meant, write another."
            ),
            "queued" => format!("The draft waits for a person's approval, with {warnings}."),
            "unknown" => "Whether it was sent is unknown, and a person must find out. Don't write \
                          another."
                .into(),
            state => format!("The draft is {state}."),
        };
        // The caller wrote these, so they give way first.
        let share = context::result_budget() / 8;
        for text in [&mut preview.text, &mut preview.evidence].into_iter().chain(&mut preview.html)
        {
            *text = fit::clip(text, share);
        }
        let kept = fit::items(preview.thread.iter().rev(), share * 2);
        preview.thread.drain(..preview.thread.len() - kept);
        Self { summary, untrusted: UNTRUSTED, preview }
    }
}

/// Step 2: write a reply. Without `claim` it writes a new mail, which needs `to` and `subject`, or with `forward` it forwards one. It sends nothing. It returns `draft`, with the final recipients and any warnings: check them, then call commit_draft. A draft can't be changed, so write another instead.
///
/// Example: {"claim": "0193…", "text": "We have refunded invoice 1042.", "evidence": "Ann's message of 5 January names invoice 1042; its PDF shows 120.00 paid twice."}.
#[tool]
pub fn create_draft(
    mailbox: Mailbox<DraftFromMail>,
    files: Option<Dir<Read>>,
    args: CreateDraft,
) -> Result<Shown> {
    let CreateDraft {
        claim,
        forward,
        text,
        evidence,
        reply_all,
        to,
        cc,
        bcc,
        subject,
        html,
        attachments,
        account,
    } = args;
    let request = Request {
        account: given(account),
        claim: given(claim),
        text,
        html,
        evidence,
        subject,
        reply_all,
        to,
        cc,
        bcc,
    };
    let mut enclosed = Enclosed::new(request, &mailbox, files.as_ref());
    if let Some(id) = given(forward) {
        enclosed.forward(&id)?;
    }
    for attachment in attachments {
        enclosed.attach(attachment)?;
    }
    Ok(enclosed.draft()?.into())
}

#[derive(Deserialize, JsonSchema)]
pub struct WhichDraft {
    /// From create_draft.
    draft: String,
}

/// Show a draft as it would be sent: its thread and the last message's time, the final recipients, attachments and warnings. Its `state` also tells you whether a queued draft has been sent or rejected.
///
/// Example: {"draft": "0193…"}. No warnings means that Haft saw nothing unusual in who gets it.
#[tool]
pub fn preview_draft(mailbox: Mailbox<Inspect>, args: WhichDraft) -> Result<Shown> {
    Ok(mailbox.preview(&args.draft)?.into())
}

/// Step 3: send a draft, or queue it for a person. `approval_required` means that it is queued: tell the user, and stop. `conflict` means that the thread or the draft has changed: read the thread and claim it again. Calling it twice never sends twice.
///
/// Example: {"draft": "0193…"}.
#[tool]
pub fn commit_draft(mailbox: Mailbox<Commit>, args: WhichDraft) -> Result<Sent> {
    mailbox.commit(&args.draft)
}

/// In place of commit_draft: queue a draft for a person, even if you may send. It answers `approval_required` while the draft waits, and after that what became of it.
///
/// Example: {"draft": "0193…"}.
#[tool]
pub fn queue_draft(mailbox: Mailbox<Draft>, args: WhichDraft) -> Result<Sent> {
    mailbox.commit(&args.draft)
}
