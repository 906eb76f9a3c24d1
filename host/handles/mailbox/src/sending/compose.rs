//! Writing a message. A plugin gives text and files, and never a header.

use base64::{Engine, prelude::BASE64_STANDARD};
use haft_text::header::one_line;
use haft_types::{ToolError, text::prefix};
use lettre::message::{
    Body, Mailbox, Message, MultiPart, SinglePart,
    header::{
        self, ContentDisposition, ContentTransferEncoding, ContentType, HeaderName, HeaderValue,
    },
};

use super::{frozen::Envelope, signature::is_signed};
use crate::{account::Account, address::Address, header::Header};

/// Beyond this, the first and the latest are kept.
const MAX_REFERENCES: usize = 20;

pub(crate) struct Attachment {
    pub name: String,
    pub media_type: String,
    /// Of a text that was copied from another message.
    pub charset: Option<String>,
    pub content: Vec<u8>,
}

pub(super) struct Letter<'a> {
    pub envelope: &'a Envelope,
    pub subject: &'a str,
    pub text: &'a str,
    pub html: Option<&'a str>,
    pub attachments: &'a [Attachment],
    pub parent: Option<&'a Header>,
    /// A forwarded message, which goes below the signature.
    pub below: Option<&'a str>,
    /// Whether a person wrote it by changing a finished draft.
    pub is_edit: bool,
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
        let from = convert(&self.envelope.from)?;
        let all = self.envelope.recipients().into_iter().map(convert);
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
        let mut text = plain(self.text);
        let mut html = self.html.map(plain);
        let signature = signature.filter(|signature| !is_signed(&text, signature, self.is_edit));
        let signature = signature.map(|signature| format!("-- \n{signature}"));
        for addition in signature.into_iter().chain(self.below.map(plain)) {
            text = format!("{}\n\n{addition}", text.trim_end()).trim_start_matches('\n').into();
            if let Some(html) = &mut html {
                append_to_html(html, &addition);
            }
        }
        let both = html.map(|html| MultiPart::alternative_plain_html(text.clone(), html));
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

/// Puts `text`, as text, at the end of a page's body.
fn append_to_html(html: &mut String, text: &str) {
    let escaped = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('\n', "<br>\n");
    let end = html.to_ascii_lowercase().rfind("</body").unwrap_or(html.len());
    html.insert_str(end, &format!("\n<p>{escaped}</p>\n"));
}

/// An attachment's Content-Type, with its name once more for the programs that can't read it in
/// Content-Disposition, where RFC 2231 encodes it. They read encoded words, as Gmail and Outlook write them.
#[derive(Clone)]
struct NamedType {
    media_type: String,
    name: String,
}

impl header::Header for NamedType {
    fn name() -> HeaderName {
        HeaderName::new_from_ascii_str("Content-Type")
    }

    fn parse(_: &str) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        Err("it is only ever written".into())
    }

    fn display(&self) -> HeaderValue {
        let mut words = Vec::new();
        let mut rest = &*self.name;
        while !rest.is_empty() {
            // So that a line stays under 78 characters.
            let (word, after) = rest.split_at(rest.floor_char_boundary(42));
            words.push(format!("=?utf-8?B?{}?=", BASE64_STANDARD.encode(word)));
            rest = after;
        }
        let is_plain = self.name.is_ascii() && !self.name.contains("=?");
        let name = if is_plain { self.name.clone() } else { words.join("\r\n ") };
        let encoded = format!("{};\r\n name=\"{name}\"", self.media_type);
        HeaderValue::dangerous_new_pre_encoded(Self::name(), self.media_type.clone(), encoded)
    }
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
    let is_usable = is_leaf && is_plain && ContentType::parse(&wanted).is_ok();
    let mut media_type = if is_usable { wanted } else { "application/octet-stream".into() };
    let is_a_name = |label: &&String| {
        (1..40).contains(&label.len())
            && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
    };
    if let Some(charset) = attachment.charset.as_ref().filter(is_a_name) {
        media_type += &format!("; charset={charset}");
    }
    let body = Body::new_with_encoding(attachment.content.clone(), ContentTransferEncoding::Base64);
    SinglePart::builder()
        .header(ContentDisposition::attachment(name))
        .header(NamedType { media_type, name: name.into() })
        .body(body.expect("base64 takes any bytes"))
}
