//! Writing a message. A plugin gives text and files, and never a header.

use haft_text::header::one_line;
use haft_types::{ToolError, text::prefix};
use lettre::message::{
    Body, Mailbox, Message, MultiPart, SinglePart,
    header::{ContentTransferEncoding, ContentType},
};

use super::frozen::Envelope;
use crate::{account::Account, address::Address, header::Header};

/// Beyond this, the first and the latest are kept.
const MAX_REFERENCES: usize = 20;

pub(crate) struct Attachment {
    pub name: String,
    pub media_type: String,
    pub content: Vec<u8>,
}

pub(super) struct Letter<'a> {
    pub envelope: &'a Envelope,
    pub subject: &'a str,
    pub text: &'a str,
    pub html: Option<&'a str>,
    pub attachments: &'a [Attachment],
    pub parent: Option<&'a Header>,
}

impl Letter<'_> {
    /// Seven-bit bytes with CRLF, which every server takes as they are. Bcc is not in them.
    pub(super) fn compose(
        &self,
        account: &Account,
        message_id: &str,
    ) -> Result<Vec<u8>, ToolError> {
        let unwritable = |error: &dyn std::fmt::Display| {
            ToolError::invalid(format!("the message can't be written: {error}."))
        };
        let convert = |address: &Address| {
            address.as_str().parse::<lettre::Address>().map_err(|error| unwritable(&error))
        };
        let (from, all) =
            (convert(&self.envelope.from)?, self.envelope.recipients().into_iter().map(convert));
        let envelope =
            lettre::address::Envelope::new(Some(from.clone()), all.collect::<Result<_, _>>()?);
        let mut builder = Message::builder()
            .envelope(envelope.map_err(|error| unwritable(&error))?)
            .message_id(Some(format!("<{message_id}>")))
            .from(Mailbox::new(account.display_name.clone(), from))
            .subject(self.subject);
        for address in &self.envelope.to {
            builder = builder.to(convert(address)?.into());
        }
        for address in &self.envelope.cc {
            builder = builder.cc(convert(address)?.into());
        }
        if let Some(parent) = self.parent {
            let mut chain: Vec<_> = parent
                .references
                .iter()
                .chain(&parent.message_id)
                .map(|id| format!("<{id}>"))
                .collect();
            if chain.len() > MAX_REFERENCES {
                chain.drain(1..=chain.len() - MAX_REFERENCES);
            }
            if let Some(id) = &parent.message_id {
                builder = builder.in_reply_to(format!("<{id}>"));
            }
            if !chain.is_empty() {
                builder = builder.references(chain.join(" "));
            }
        }

        let signature = account.signature.as_deref().map(|signature| plain(signature.trim()));
        let text = signed_text(plain(self.text), signature.as_deref());
        let both = self.html.map(|html| {
            MultiPart::alternative_plain_html(
                text.clone(),
                signed_html(plain(html), signature.as_deref()),
            )
        });
        let message = match (both, self.attachments) {
            (None, []) => builder.singlepart(SinglePart::plain(text)),
            (Some(both), []) => builder.multipart(both),
            (both, attachments) => {
                let body = match both {
                    Some(both) => MultiPart::mixed().multipart(both),
                    None => MultiPart::mixed().singlepart(SinglePart::plain(text)),
                };
                builder.multipart(attachments.iter().map(attach).fold(body, MultiPart::singlepart))
            }
        };
        Ok(message.map_err(|error| unwritable(&error))?.formatted())
    }
}

/// With only line feeds and tabs for controls. A lone carriage return can end a message early on some servers.
fn plain(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

fn signed_text(text: String, signature: Option<&str>) -> String {
    match signature {
        Some(signature) => format!("{}\n\n-- \n{signature}", text.trim_end()),
        None => text,
    }
}

/// The text of a composed message, as it was given.
pub(super) fn unsigned(text: &str, account: &Account) -> String {
    let (text, signature) =
        (plain(text), account.signature.as_deref().map(|signature| plain(signature.trim())));
    text.trim_end()
        .strip_suffix(&signed_text(String::new(), signature.as_deref()))
        .unwrap_or(&text)
        .into()
}

fn signed_html(mut html: String, signature: Option<&str>) -> String {
    if let Some(signature) = signature {
        let escaped = signature
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('\n', "<br>\n");
        let end = html.to_ascii_lowercase().rfind("</body").unwrap_or(html.len());
        html.insert_str(end, &format!("\n<p>-- <br>\n{escaped}</p>\n"));
    }
    html
}

fn attach(attachment: &Attachment) -> SinglePart {
    let name =
        one_line(attachment.name.rsplit(['/', '\\']).next().unwrap_or_default()).replace('"', "'");
    let name = if name.is_empty() { "attachment" } else { prefix(&name, 200) };
    // A container type would make the bytes structure, which a reviewer wouldn't see.
    let wanted = attachment.media_type.to_ascii_lowercase();
    let is_leaf = !wanted.starts_with("multipart/") && !wanted.starts_with("message/");
    let is_plain = wanted.len() < 128
        && wanted.bytes().all(|c| c.is_ascii_alphanumeric() || b"/.+-".contains(&c));
    let media_type = ContentType::parse(&wanted).ok().filter(|_| is_leaf && is_plain);
    let media_type = media_type.unwrap_or_else(|| {
        ContentType::parse("application/octet-stream").expect("it is a media type")
    });
    let body = Body::new_with_encoding(attachment.content.clone(), ContentTransferEncoding::Base64);
    lettre::message::Attachment::new(name.into())
        .body(body.expect("base64 takes any bytes"), media_type)
}
