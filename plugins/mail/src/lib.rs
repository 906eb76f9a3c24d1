//! Read mail and its attachments, and draft replies.
//!
//! The host holds the rules for threads, recipients and sending. This plugin does the work on
//! strangers' bytes: `mime` takes a message apart, `html` and `extract` turn its parts into text,
//! and `split` sets quotes and signatures apart.

mod extract;
mod html;
mod mime;
mod split;
mod tools;

use haft_sdk::Slot;
use tools::{attachment, compat, draft, list, organize, read};

haft_sdk::plugin! {
    name: "mail",
    slots: [
        Slot::new("mailbox", "The mailboxes that the agent reads and answers from.").many(),
        Slot::new("files", "Optional: directories to attach files from, and to save attachments in.").many(),
    ],
    tools: [
        list::list_folders,
        list::list_messages,
        read::get_message,
        read::get_thread,
        attachment::get_attachment_text,
        attachment::save_attachment,
        organize::apply_label,
        organize::remove_label,
        organize::move_message,
        organize::mark_message,
        draft::claim_thread,
        draft::create_draft,
        draft::preview_draft,
        draft::commit_draft,
        draft::queue_draft,
        compat::get_recent_emails,
        compat::get_email_content,
        compat::send_email,
        compat::list_supported_providers,
        compat::test_email_connection,
        compat::setup_email_account,
    ],
}
