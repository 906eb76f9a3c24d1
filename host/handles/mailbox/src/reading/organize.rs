//! What the `organize` right allows: moving a message, and marking it. Nothing here can lose one.

use haft_types::{Code, ToolError};
use serde_json::{Value, json};

use super::Reader;
use crate::{folder::Role, imap::Imap, location::MessageLocation, session::Session};

impl Reader<'_> {
    /// `name` is a folder's name or role. The result is as `wit/mailbox.wit` describes it.
    pub(crate) async fn move_to(
        &mut self,
        place: &MessageLocation,
        name: &str,
    ) -> Result<Value, ToolError> {
        self.imap()?;
        let (source, header) = self.header(place).await?;
        let folders = self.session.folders();
        let destination = self.grant.folder(folders.clone(), name.trim())?;
        if let Some(why) = destination.why_closed(&folders) {
            return Err(ToolError::denied(format!(
                "nothing can be moved to `{}`: {why}. Archive it or label it instead.",
                destination.name
            )));
        }
        if source.role == Some(Role::Drafts) {
            return Err(ToolError::denied("a draft stays in Drafts until it is sent."));
        }
        let mut new_place = Some(place.clone());
        if destination.name != source.name {
            let imap = self.imap()?;
            new_place = match imap.move_to(&header, &source, &destination).await {
                Err(_) if !imap.in_step => {
                    return Err(ToolError::lost_answer(
                        Code::Failed,
                        "the connection was lost during the move.",
                        "List both folders to see where the message is.",
                    ));
                }
                moved => moved?,
            };
        }
        let id = new_place.map(|place| place.id(&self.grant.account.name));
        Ok(json!({ "folder": destination.name, "id": id }))
    }

    pub(crate) async fn mark(
        &mut self,
        place: &MessageLocation,
        read: Option<bool>,
        flagged: Option<bool>,
    ) -> Result<(), ToolError> {
        if read.or(flagged).is_none() {
            return Err(ToolError::invalid(
                "there is nothing to change. Give `read` or `flagged`.",
            ));
        }
        self.imap()?;
        let (folder, header) = self.header(place).await?;
        let mut now = header.flags;
        for (flag, wanted) in [("\\Seen", read), ("\\Flagged", flagged)] {
            if let Some(is_set) = wanted {
                now = self.imap()?.set_flag(&folder, place, flag, is_set).await?;
            }
        }
        if read == Some(now.unread) || flagged == Some(!now.flagged) {
            return Err(ToolError::unavailable(
                "the server didn't keep the mark. The folder may be read-only.",
            ));
        }
        Ok(())
    }

    fn imap(&mut self) -> Result<&mut Imap, ToolError> {
        match self.session {
            Session::Imap(imap) => Ok(imap),
            Session::Pop3(_) => Err(ToolError::invalid(
                "this mailbox is read over POP3, which has no folders and no marks. Use a label.",
            )),
        }
    }
}
