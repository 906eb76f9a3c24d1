//! The tokens that Haft issues itself.

use std::time::Duration;

use haft_store::{Store, StoreError, Token};
use haft_types::{Caller, id};

use crate::{Refusal, Verified};

/// It also lets a scanner for leaked secrets know one.
pub(crate) const PREFIX: &str = "haft_";

pub(crate) const LOOKUP_PATIENCE: Duration = Duration::from_secs(5);

/// A subject goes into the audit log and before people's eyes.
pub fn check_subject(subject: &str) -> Result<(), &'static str> {
    let is_plain = haft_types::text::one_line(subject) == subject && subject.trim() == subject;
    if is_plain && (1..=255).contains(&subject.len()) {
        return Ok(());
    }
    Err("a subject is one line of 1 to 255 bytes, with no space around it")
}

/// Stores `token`, and returns its text, which is kept nowhere.
pub async fn issue(store: &Store, token: &Token) -> Result<String, StoreError> {
    let text = format!("{PREFIX}{}", id::hex(&rand::random::<[u8; 32]>()));
    store.add_token(token, &id::digest([text.as_bytes()])).await.map(|()| text)
}

pub(crate) fn verify(found: Option<Token>, audience: &str) -> Result<Verified, Refusal> {
    let why = match found {
        None => "the token is not one of this server's",
        Some(token) if token.audience != audience => {
            "the token was issued for another server or config"
        }
        Some(token) if token.revoked_at.is_some() => "the token was revoked",
        Some(token) if token.expires_at <= id::now_ms() => "the token has expired",
        Some(token) if token.is_postdated() => {
            "the token is dated in the future, so a clock is or was wrong"
        }
        Some(token) => {
            return Ok((
                Caller::new(Caller::HAFT, &token.subject, Some(token.role)),
                token.expires_at,
            ));
        }
    };
    Err(Refusal::Invalid(format!("{why}. Get another with `haft token`")))
}
