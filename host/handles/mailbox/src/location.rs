//! Where a message is, which is also its id.

use haft_types::{ToolError, text::clip};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) struct MessageLocation {
    pub folder: String,
    /// The folder's UIDVALIDITY. It is 0 with POP3.
    pub validity: u32,
    /// With POP3, a digest of the message's UIDL.
    pub uid: u64,
}

impl MessageLocation {
    /// The message's id. The mailbox's name is part of it, as two accounts often have the same numbers.
    pub(crate) fn id(&self, mailbox: &str) -> String {
        format!("{mailbox}:{}:{}:{}", self.folder, self.validity, self.uid)
    }

    /// Splits an id into the mailbox's name and the location.
    pub(crate) fn parse(id: &str) -> Result<(&str, Self), ToolError> {
        let parts = || {
            let (mailbox, rest) = id.trim().split_once(':')?;
            let mut parts = rest.rsplitn(3, ':');
            let uid = parts.next()?.parse().ok()?;
            let validity = parts.next()?.parse().ok()?;
            Some((mailbox, Self { folder: parts.next()?.into(), validity, uid }))
        };
        parts().ok_or_else(|| {
            ToolError::invalid(format!(
                "`{}` is not a message's id. Use the whole id from a listing, such as \
                 support:INBOX:1735000000:42.",
                clip(id, 80)
            ))
        })
    }
}
