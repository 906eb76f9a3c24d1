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
    /// The message to answer.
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

/// Step 1 of a reply: claim a message's thread, and pass the `claim` to create_draft. If the thread
/// then gets new mail, the draft is refused. Read every message listed first; get_thread has their
/// text.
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
    /// From claim_thread. Leave it out only to start a new conversation.
    claim: Option<String>,
    /// The id of a message to forward below `text`, with its attachments. It needs `to`.
    forward: Option<String>,
    /// Up to 1 MiB. The signature is added for you. Only a forward may have none.
    #[serde(default)]
    text: String,
    /// For the reviewer, and never sent: the messages and fields that you relied on.
    evidence: String,
    #[serde(default)]
    reply_all: bool,
    /// A reply's default is the sender.
    #[serde(default)]
    to: Vec<String>,
    #[serde(default)]
    cc: Vec<String>,
    #[serde(default)]
    bcc: Vec<String>,
    /// A reply's default is the thread's.
    subject: Option<String>,
    /// The same text as HTML.
    html: Option<String>,
    /// Up to 50, of 25 MiB in all.
    #[serde(default)]
    attachments: Vec<Enclosure>,
    /// Which mailbox sends a new mail.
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

/// Step 2: write a reply, a forward, or a new mail, which needs `to` and `subject`. It sends
/// nothing. Check the recipients and warnings that it returns, then call commit_draft. A draft
/// can't be changed, so write another.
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

/// Show a draft as it would be sent, with its recipients, attachments and warnings. Its `state`
/// says whether a queued draft was sent or rejected.
#[tool]
pub fn preview_draft(mailbox: Mailbox<Inspect>, args: WhichDraft) -> Result<Shown> {
    Ok(mailbox.preview(&args.draft)?.into())
}

/// Step 3: send a draft, or queue it for a person. `approval_required` means that it is queued:
/// tell the user, and stop. `conflict` means that the thread or the draft has changed: read the
/// thread and claim it again. Calling it twice never sends twice.
#[tool(task = haft_sdk::Task::long())]
pub fn commit_draft(mailbox: Mailbox<Commit>, args: WhichDraft) -> Result<Sent> {
    mailbox.commit(&args.draft)
}

/// In place of commit_draft: queue a draft for a person, even if you may send. It answers
/// `approval_required` while the draft waits, and after that what became of it.
#[tool(task = haft_sdk::Task::long())]
pub fn queue_draft(mailbox: Mailbox<Draft>, args: WhichDraft) -> Result<Sent> {
    mailbox.commit(&args.draft)
}
