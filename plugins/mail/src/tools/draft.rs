//! `claim_thread`, `create_draft`, `preview_draft` and `commit_draft`

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use haft_sdk::{
    Dir, Error, Read, Result, context, fit,
    mailbox::{Attachment, Commit, Draft, Inspect, Mailbox, Preview, ReadDraft, Request, Sent},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{UNTRUSTED, given, list::Entry, room_beside};

const MAX_ATTACHED_BYTES: u64 = 25 << 20;

const MEDIA_TYPES: [(&str, &str); 12] = [
    ("pdf", "application/pdf"),
    ("txt", "text/plain"),
    ("csv", "text/csv"),
    ("html", "text/html"),
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("zip", "application/zip"),
    ("xls", "application/vnd.ms-excel"),
    ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
];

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
pub struct File {
    /// The name that the recipient sees. Default: the path's.
    filename: Option<String>,
    /// A file in a granted directory.
    path: Option<String>,
    /// The file's bytes in base64, in place of `path`.
    content: Option<String>,
    /// The file's text, in place of `path`.
    text: Option<String>,
}

impl File {
    fn load(self, files: Option<&Dir<Read>>, room: &mut u64) -> Result<Attachment> {
        let name = given(self.filename).or(given(self.path.clone()));
        let name = name.ok_or_else(|| {
            Error::invalid_arguments("an attachment that has no `path` needs a `filename`.")
        })?;
        let content = match (given(self.path), given(self.content), self.text) {
            (Some(path), None, None) => {
                let files = files.ok_or_else(|| {
                    Error::denied(
                        "attaching by `path` needs a directory, and none was granted. Give \
                         `content` or `text`, or ask the operator to grant `files`.",
                    )
                })?;
                let file = files.open(&path)?;
                *room = room.checked_sub(file.size()).ok_or_else(|| {
                    Error::invalid_arguments("attachments may have 25MiB in all. Attach less.")
                })?;
                file.read_at(0, file.size() as usize)?
            }
            (None, Some(content), None) => {
                let digits: String = content.split_whitespace().collect();
                BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).map_err(|_| {
                    Error::invalid_arguments(
                        "an attachment's `content` is not base64. For plain text, use `text`.",
                    )
                })?
            }
            (None, None, Some(text)) => text.into(),
            _ => {
                return Err(Error::invalid_arguments(
                    "an attachment has exactly one of `path`, `content` and `text`.",
                ));
            }
        };
        let ending = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let media_type = MEDIA_TYPES
            .iter()
            .find(|(known, _)| *known == ending)
            .map_or("application/octet-stream", |(_, media_type)| media_type);
        Ok(Attachment { name, media_type: media_type.into(), content })
    }
}

pub fn load(attachments: Vec<File>, files: Option<Dir<Read>>) -> Result<Vec<Attachment>> {
    let mut room = MAX_ATTACHED_BYTES;
    attachments.into_iter().map(|file| file.load(files.as_ref(), &mut room)).collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct CreateDraft {
    /// From claim_thread. Leave it out only for a mail that starts a new conversation.
    claim: Option<String>,
    /// The mail's text, up to 1 MiB. The mailbox's signature is added for you.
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
    attachments: Vec<File>,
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

/// Step 2: write a reply, or without `claim` a new mail, which needs `to` and `subject`. It sends nothing. It returns `draft`, with the final recipients and any warnings: check them, then call commit_draft. A draft can't be changed, so write another instead.
///
/// Example: {"claim": "0193…", "text": "We have refunded invoice 1042.", "evidence": "Ann's message of 5 January names invoice 1042; its PDF shows 120.00 paid twice."}.
#[tool]
pub fn create_draft(
    mailbox: Mailbox<Draft>,
    files: Option<Dir<Read>>,
    args: CreateDraft,
) -> Result<Shown> {
    let CreateDraft {
        claim,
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
    Ok(mailbox.draft(&request, &load(attachments, files)?)?.into())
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
