//! What the flow guard must know of mail: which messages a call has read, and the links in them.

use haft_sandbox::links;
use haft_text::{header::Fields, transfer};
use haft_types::{ToolError, id};
use serde_json::Value;

use crate::{location::MessageLocation, reading::Reader, sending::Author};

/// The shortest line that starts a run of base64.
const BASE64_LINE: usize = 16;

impl Author {
    /// A message as a [part](haft_types::Mark::part) of its mailbox.
    pub(crate) fn part(&self, id: &str) -> String {
        id::digest([self.grant.account.key().as_bytes(), b"\n", id.trim().as_bytes()])
    }

    /// Marks the call with the messages that have these ids.
    pub(crate) fn note_read<S: AsRef<str>>(&self, ids: impl IntoIterator<Item = S>) {
        let Some(permit) = &self.permit else { return };
        for id in ids {
            permit.gate().mark(permit.source_of(&*self.grant), &self.part(id.as_ref()));
        }
    }

    /// Marks the call with the mailbox as a whole.
    pub(crate) fn note_read_of_all(&self) {
        if let Some(permit) = &self.permit {
            permit.gate().mark(permit.source_of(&*self.grant), "");
        }
    }

    /// Marks the call with the `messages` of an answer, and writes that out.
    pub(crate) fn hand_over(&self, answer: Value) -> String {
        let messages = answer["messages"].as_array().into_iter().flatten();
        self.note_read(messages.map(|message| message["id"].as_str().unwrap_or_default()));
        answer.to_string()
    }

    /// `bytes` are a message or a part of one, as the server has it.
    pub(crate) async fn note_links(
        &self,
        reader: &mut Reader<'_>,
        place: &MessageLocation,
        bytes: &[u8],
    ) -> Result<(), ToolError> {
        let Some(permit) = self.permit.as_ref().filter(|it| it.gate().wants_links()) else {
            return Ok(());
        };
        let found = links_in(bytes);
        if found.is_empty() {
            return Ok(());
        }
        let (_, header) = reader.header(place).await?;
        // An agent may have written what is from this mailbox, at any time.
        if !self.grant.account.is_own(header.sender()) {
            let arrived = (header.arrived + 1) * 1000;
            permit.gate().note_links(permit.source_of(&*self.grant), arrived, found);
        }
        Ok(())
    }
}

/// The host doesn't parse a body, so it looks under each transfer encoding that a part could have.
fn links_in(bytes: &[u8]) -> Vec<String> {
    let decode = |encoding: &str, body: &[u8]| {
        let fields = Fields::parse(format!("Content-Transfer-Encoding: {encoding}").as_bytes());
        links::find(&transfer::decode(&fields, body))
    };
    let mut found = links::find(bytes);
    found.extend(decode("quoted-printable", bytes));
    let lines: Vec<_> = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect();
    let is_base64 = |line: &&[u8]| {
        !line.is_empty() && line.iter().all(|c| c.is_ascii_alphanumeric() || b"+/=".contains(c))
    };
    for run in lines.split(|line| !is_base64(line)) {
        if run.first().is_some_and(|line| line.len() >= BASE64_LINE) {
            found.extend(decode("base64", &run.concat()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_found_under_each_transfer_encoding() {
        for body in [
            "See https://a.test/?b=c now",
            "See https://a.te=\r\nst/?b=3Dc now",
            "Content-Type: text/plain\r\n\r\nU2VlIGh0dHBzOi8vYS50ZXN0\r\nLz9iPWMgbm93\r\n--end--",
        ] {
            assert!(links_in(body.as_bytes()).contains(&"https://a.test/?b=c".into()), "{body}");
        }
    }
}
