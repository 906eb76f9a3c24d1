//! Messages' attachments as the server describes them, which lets a search know them without fetching any.

use std::collections::BTreeMap;

use async_imap::imap_proto::{
    AttributeValue, BodyContentCommon, BodyParams, BodyStructure, Response,
};
use haft_text::header::parameter;
use haft_types::ToolError;

use super::{Command, Imap, command::set, fetch::uid_of};

impl Imap {
    /// The names of each message's attachments. One that has no name has an empty one.
    pub(crate) async fn attachment_names(
        &mut self,
        uids: &[u64],
    ) -> Result<BTreeMap<u64, Vec<String>>, ToolError> {
        let mut found = BTreeMap::new();
        let command = Command::new(format!("UID FETCH {} (UID BODYSTRUCTURE)", set(uids)));
        self.run(command, |response| {
            let Response::Fetch(_, items) = response else { return };
            for item in items {
                if let (AttributeValue::BodyStructure(root), Some(uid)) = (item, uid_of(items)) {
                    add_names(root, false, found.entry(uid).or_default());
                }
            }
        })
        .await?;
        Ok(found)
    }
}

/// `is_related` says that the node is among the parts of a page of HTML.
fn add_names(node: &BodyStructure<'_>, is_related: bool, names: &mut Vec<String>) {
    match node {
        BodyStructure::Multipart { common, bodies, .. } => {
            for child in bodies {
                add_names(child, common.ty.subtype.eq_ignore_ascii_case("related"), names);
            }
        }
        BodyStructure::Message { common, body, .. } => {
            names.push(name(common).unwrap_or_default());
            add_names(body, false, names);
        }
        BodyStructure::Basic { common, other, .. } | BodyStructure::Text { common, other, .. } => {
            let mut disposition = common.disposition.iter();
            let is_attached = disposition.any(|how| how.ty.eq_ignore_ascii_case("attachment"));
            let media_type = format!("{}/{}", common.ty.ty, common.ty.subtype).to_ascii_lowercase();
            let name = name(common);
            let is_text = matches!(&*media_type, "text/plain" | "text/html") && name.is_none();
            let is_logo = media_type.starts_with("image/") && other.id.is_some() && is_related;
            if is_attached || !(is_text || is_logo) {
                names.push(name.unwrap_or_default());
            }
        }
    }
}

fn name(part: &BodyContentCommon<'_>) -> Option<String> {
    let disposed = part.disposition.as_ref().and_then(|how| value(&how.params, "filename"));
    disposed.or_else(|| value(&part.ty.params, "name"))
}

/// Servers leave a parameter encoded, and often in pieces, so it is read as the header that it came from.
fn value(parameters: &BodyParams<'_>, name: &str) -> Option<String> {
    let written = parameters.iter().flatten().map(|(key, value)| format!("; {key}=\"{value}\""));
    parameter(written.collect::<String>().as_bytes(), name, None)
}
