//! All that Haft ever changes in a mailbox.

use haft_types::ToolError;

use super::{Command, Criteria, Imap};
use crate::{
    folder::Folder,
    header::{Flags, Header},
    location::MessageLocation,
    reading::{Keyword, gone},
};

impl Imap {
    /// Returns whether the server keeps it.
    pub(crate) async fn add_keyword(
        &mut self,
        folder: &Folder,
        place: &MessageLocation,
        keyword: &Keyword,
    ) -> Result<bool, ToolError> {
        if !self.select(folder, true).await?.keeps_keywords {
            return Ok(false);
        }
        let keyword = keyword.as_str();
        let has_it =
            |now: Flags| now.labels.iter().any(|label| label.eq_ignore_ascii_case(keyword));
        let kept = self.set_flag(folder, place, keyword, true).await.map(has_it);
        self.unless_refused(kept, false)
    }

    /// Sets or clears a `flag`, which is a keyword or one of Haft's own words. Returns the message's
    /// flags as they then are, since a server says OK to a STORE that did nothing.
    pub(crate) async fn set_flag(
        &mut self,
        folder: &Folder,
        place: &MessageLocation,
        flag: &str,
        is_set: bool,
    ) -> Result<Flags, ToolError> {
        self.select_for_change(folder, place).await?;
        let sign = if is_set { '+' } else { '-' };
        let store = format!("UID STORE {} {sign}FLAGS.SILENT ({flag})", place.uid);
        self.run(Command::new(store), |_| {}).await?;
        Ok(self.headers(&[place.uid]).await?.pop().ok_or_else(gone)?.flags)
    }

    async fn select_for_change(
        &mut self,
        folder: &Folder,
        place: &MessageLocation,
    ) -> Result<(), ToolError> {
        let is_same = self.select(folder, true).await?.validity == place.validity;
        is_same.then_some(()).ok_or_else(gone)
    }

    /// Returns its new place, if it shows there as a new message. In Gmail's All Mail it doesn't.
    pub(crate) async fn move_to(
        &mut self,
        message: &Header,
        source: &Folder,
        destination: &Folder,
    ) -> Result<Option<MessageLocation>, ToolError> {
        let can_move = self.can("MOVE");
        if !can_move && !self.can("UIDPLUS") {
            return Err(ToolError::failed(
                "this server can't move one message without also deleting those that people have \
                 marked for deletion. Use a label instead.",
            ));
        }
        let (_, low) = self.open(destination).await?;
        self.select_for_change(source, &message.place).await?;
        let verb = if can_move { "MOVE" } else { "COPY" };
        let command = Command::new(format!("UID {verb} {}", message.place.uid));
        self.run(command.string(&destination.raw), |_| {}).await?;

        let arrived = self.arrived(destination, low).await?;
        let copy = arrived.into_iter().rfind(|header| header.key == message.key);
        if !can_move && copy.is_some() {
            self.remove(source, &message.place).await?;
        }
        self.open(source).await?;
        if copy.is_none() && !self.headers(&[message.place.uid]).await?.is_empty() {
            return Err(ToolError::unavailable("the server left the message where it was."));
        }
        Ok(copy.map(|copy| copy.place))
    }

    /// `flags` are Haft's own words.
    pub(crate) async fn append(
        &mut self,
        folder: &Folder,
        flags: &str,
        message: &[u8],
    ) -> Result<(), ToolError> {
        self.selected = None;
        self.run(
            Command::new("APPEND").string(&folder.raw).words(format!("({flags})")).literal(message),
            |_| {},
        )
        .await
    }

    /// The messages with this Message-ID and a UID from `low` on. It doesn't rest on searching headers, which some servers can't.
    pub(crate) async fn copies(
        &mut self,
        folder: &Folder,
        low: u64,
        message_id: &str,
    ) -> Result<Vec<Header>, ToolError> {
        let mut headers = self.arrived(folder, low).await?;
        headers.retain(|header| header.message_id.as_deref() == Some(message_id));
        Ok(headers)
    }

    /// The messages with a UID from `low` on.
    async fn arrived(&mut self, folder: &Folder, low: u64) -> Result<Vec<Header>, ToolError> {
        self.selected = None;
        let (_, next) = self.open(folder).await?;
        let uids = self.matching(&Criteria::default(), low, next).await?;
        self.headers(&uids).await
    }

    /// Only for Haft's own copy of a draft once it is sent, and for a message whose copy is in its new folder.
    pub(crate) async fn remove(
        &mut self,
        folder: &Folder,
        place: &MessageLocation,
    ) -> Result<(), ToolError> {
        if self.select(folder, true).await?.validity != place.validity {
            return Ok(());
        }
        self.run(
            Command::new(format!("UID STORE {} +FLAGS.SILENT (\\Deleted)", place.uid)),
            |_| {},
        )
        .await?;
        // A plain EXPUNGE would also remove whatever else someone has marked.
        if self.can("UIDPLUS") {
            self.run(Command::new(format!("UID EXPUNGE {}", place.uid)), |_| {}).await?;
        }
        Ok(())
    }
}
