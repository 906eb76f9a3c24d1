//! What Haft remembers about mailboxes: claims, drafts and their sending, labels and tokens.

mod drafts;
mod notes;
mod sending;
mod tables;

pub use drafts::{ClaimRecord, DraftRecord, DraftState, DraftStore, Holder};
pub use notes::NoteStore;
pub use sending::{Blocked, Permit, SIGN_OF_LIFE, SendOrder, SendStore};
pub use tables::MailTables;
