//! What Haft remembers about mailboxes: claims, drafts and their sending, labels and tokens.

mod drafts;
mod notes;
mod sending;
mod tables;

pub use drafts::{ClaimRecord, DraftRecord, DraftState, Holder};
pub use sending::{Blocked, Permit, SIGN_OF_LIFE, SendOrder};
pub use tables::MailTables;
