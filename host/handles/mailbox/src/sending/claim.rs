//! A claim: a thread as it stood when an agent took it up.

use std::collections::BTreeSet;

use haft_types::{ToolError, id};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Author, instant, marks::Marks, to_json};
use crate::{
    account::Account,
    header::Header,
    location::MessageLocation,
    reading::{Reader, Thread},
    store::{ClaimRecord, DraftStore},
};

const MAX_LIVE: i64 = 10_000;
const MAX_BYTES: usize = 4 << 20;

/// This is stored. A new field needs a default.
#[derive(Deserialize, Serialize)]
pub(super) struct Claim {
    /// Oldest first, with every copy, and from folders that aren't granted too.
    pub thread: Vec<Header>,
    /// The folders whose messages may be shown.
    pub granted: Vec<String>,
    /// The message that a draft answers.
    pub parent: Header,
    pub marks: Marks,
}

impl Claim {
    pub(super) fn visible(&self) -> Vec<&Header> {
        Thread::visible(&self.thread, &self.granted)
    }

    pub(super) fn links(&self) -> BTreeSet<&String> {
        self.thread.iter().flat_map(Header::links).collect()
    }

    pub(super) fn participants(&self) -> impl Iterator<Item = &str> {
        self.thread.iter().flat_map(Header::participants)
    }
}

/// The newest message that the person who wrote the claimed one wrote themselves. So a reply goes to the person
/// whom the agent meant, and never to a customer because a colleague's note was claimed.
fn parent(thread: &Thread, account: &Account) -> Header {
    let start = &thread.start;
    let counterparts: Vec<&str> = match account.is_own(start.sender()) {
        true => start
            .to
            .iter()
            .map(|person| &*person.address)
            .filter(|address| !account.is_own(address))
            .collect(),
        false => vec![start.sender()],
    };
    let from_them = |header: &&Header| {
        counterparts.iter().any(|address| address.eq_ignore_ascii_case(header.sender()))
    };
    let mut later = Thread::visible(&thread.all, &thread.granted)
        .into_iter()
        .rev()
        .take_while(|header| header.key != start.key);
    later.find(|header| from_them(header) && header.automatic.is_none()).unwrap_or(start).clone()
}

impl Author {
    pub(crate) async fn claim(
        &self,
        reader: &mut Reader<'_>,
        place: &MessageLocation,
    ) -> Result<Value, ToolError> {
        let account = &self.grant.account;
        let store = self.grant.account.store()?;
        if store.live_claims(&account.key()).await? >= MAX_LIVE {
            return Err(ToolError::denied(format!(
                "this mailbox has {MAX_LIVE} claims, which is the most. Each ends after {}.",
                account.lifetime
            )));
        }
        // Before the thread is read, so that no message can fall between the two.
        let marks = Marks::take(reader.session).await?;
        let thread = reader.thread(place).await?;
        let claim = Claim {
            parent: parent(&thread, account),
            thread: thread.all,
            granted: thread.granted,
            marks,
        };
        let record = ClaimRecord {
            id: id::new(),
            account: account.key(),
            expires_at: id::now_ms() + account.lifetime.as_ms(),
            facts: to_json(&claim),
        };
        if record.facts.len() > MAX_BYTES {
            return Err(ToolError::denied(
                "this thread's headers are larger than 4MiB. A person must answer it.",
            ));
        }
        store.add_claim(&self.holder(), &record).await?;

        let visible = claim.visible();
        let participants: BTreeSet<_> =
            visible.iter().flat_map(|header| header.participants()).collect();
        Ok(json!({
            "claim": record.id,
            "expires_at": instant(record.expires_at),
            "replies_to": claim.parent.place.id(&account.name),
            "participants": participants,
            "messages": reader.summaries(visible.iter().copied().cloned().collect()).await?,
        }))
    }
}
