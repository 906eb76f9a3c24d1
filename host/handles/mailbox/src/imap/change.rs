//! All that Haft ever changes in a mailbox.

use haft_types::ToolError;

use super::{Command, Imap};
use crate::{
    folder::Folder,
    header::Header,
    place::Place,
    reading::{Criteria, Keyword},
};

impl Imap {
    /// Returns whether the server keeps it.
    pub(crate) async fn add_keyword(
        &mut self,
        folder: &Folder,
        place: &Place,
        keyword: &Keyword,
    ) -> Result<bool, ToolError> {
        let selected = self.select(folder, true).await?;
        if !selected.keeps_keywords || selected.validity != place.validity {
            return Ok(false);
        }
        let store =
            Command::new(format!("UID STORE {} +FLAGS.SILENT ({})", place.uid, keyword.as_str()));
        let _ = self.attempt(store, |_| {}).await?;
        // A server says OK to a STORE that did nothing.
        let headers = self.headers(&[place.uid]).await?;
        Ok(headers
            .iter()
            .flat_map(|header| &header.flags.labels)
            .any(|label| label.eq_ignore_ascii_case(keyword.as_str())))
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
        self.selected = None;
        let (_, next) = self.open(folder).await?;
        let uids = self.matching(&Criteria::default(), low, next).await?;
        let mut headers = self.headers(&uids).await?;
        headers.retain(|header| header.message_id.as_deref() == Some(message_id));
        Ok(headers)
    }

    /// Only for Haft's own copy of a draft, once it is sent, so that nobody sends it again.
    pub(crate) async fn remove_own_draft(
        &mut self,
        folder: &Folder,
        place: &Place,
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
