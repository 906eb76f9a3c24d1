//! From a server's lists to this plugin's.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{CLIENT, QUESTIONS, Result, SERVER, error, parse};

/// What the host takes of tools, prompts and resources together.
const MAX_OFFERS: usize = 256;

/// With a title, within what the host takes.
const MAX_DESCRIPTION_BYTES: usize = 15 << 10;
const MAX_TITLE_BYTES: usize = 512;

#[derive(Deserialize)]
struct Item {
    name: String,
    kind: String,
    reads: bool,
    definition: Value,
}

/// The declarations of the granted items of one kind.
pub fn list(grants: &str, kind: &str) -> Result<String> {
    let items = Vec::<Item>::deserialize(&parse(grants)?[SERVER][0]["items"]).map_err(|_| {
        error("denied", "it needs a server, as in grants.server = { server = \"NAME\" }")
    })?;
    let others = items.iter().filter(|item| item.kind != "resource").count();
    let Some(room) = MAX_OFFERS.checked_sub(others) else {
        let message = format!(
            "the server has more than {MAX_OFFERS} tools and prompts, so name those that you need \
             in the grant's `tools`"
        );
        return Err(error("denied", message));
    };
    let mut declared: Vec<_> =
        items.iter().filter(|item| item.kind == kind).filter_map(Item::declaration).collect();
    if kind == "resource" {
        // A template stands for many resources, so those are kept first.
        declared
            .sort_by_key(|resource| !resource["uri"].as_str().unwrap_or_default().contains('{'));
        declared.truncate(room);
    }
    Ok(Value::Array(declared).to_string())
}

impl Item {
    /// `None` for a resource whose URI the host wouldn't take.
    fn declaration(&self) -> Option<Value> {
        let theirs = &self.definition;
        let text = |key: &str, most| {
            theirs[key].as_str().map(|text| &text[..text.floor_char_boundary(most)])
        };
        let right = if self.reads { "read" } else { "write" };
        let mut uses = vec![json!({ "slot": SERVER, "rights": [right], "items": [self.name] })];
        for [right, _] in QUESTIONS {
            uses.push(json!({ "slot": CLIENT, "rights": [right], "optional": true }));
        }
        let mut declared = json!({
            "name": self.name,
            "title": text("title", MAX_TITLE_BYTES),
            "description": text("description", MAX_DESCRIPTION_BYTES).unwrap_or_default(),
            "uses": uses,
        });
        match &*self.kind {
            "tool" => {
                declared["inputSchema"] = theirs["inputSchema"].clone();
                declared["foreignSchemas"] = true.into();
                // Later versions of MCP allow other types, which the host passes on as text.
                let output = theirs.get("outputSchema").filter(|schema| schema["type"] == "object");
                declared["media"] = output.is_none().into();
                declared["outputSchema"] = output.cloned().into();
            }
            "prompt" => declared["inputSchema"] = schema_of(&theirs["arguments"]),
            _ => {
                let uri = theirs["uri"].as_str().or(theirs["uriTemplate"].as_str());
                declared["uri"] = template(uri?)?.into();
                declared["mimeType"] = text("mimeType", MAX_TITLE_BYTES).into();
            }
        }
        Some(declared)
    }
}

/// The schema of a prompt's list of arguments.
fn schema_of(arguments: &Value) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for argument in arguments.as_array().into_iter().flatten() {
        let Some(name) = argument["name"].as_str() else { continue };
        let mut property = json!({ "type": "string" });
        if argument["description"].is_string() {
            property["description"] = argument["description"].clone();
        }
        if properties.insert(name.into(), property).is_none() && argument["required"] == true {
            required.push(name);
        }
    }
    json!({ "type": "object", "properties": properties, "required": required })
}

/// A URI template with only `{name}` and `{+name}`. Its optional query and fragment are left out.
fn template(theirs: &str) -> Option<String> {
    let mut pieces = theirs.split('{');
    let mut uri = pieces.next()?.to_owned();
    let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || "+.-".contains(c);
    uri.split_once(':')
        .filter(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(is_in_scheme))?;
    for piece in pieces {
        let (expression, rest) = piece.split_once('}')?;
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let name = expression.trim_matches(|c| !plain(c)).replace(|c| !plain(c), "_");
        let plus = if expression.starts_with('+') || expression.ends_with('*') { "+" } else { "" };
        match expression.chars().next().filter(|_| !name.is_empty())? {
            '?' | '&' | '#' | ';' => {}
            lead @ ('/' | '.') => uri += &format!("{lead}{{{plus}{name}}}"),
            _ => uri += &format!("{{{plus}{name}}}"),
        }
        uri += rest;
    }
    (uri.len() <= 2048).then_some(uri)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_gets_the_form_that_the_host_takes() {
        for (theirs, ours) in [
            ("demo://a/{id}.md", Some("demo://a/{id}.md")),
            ("repo://{owner}/contents{/path*}{?ref,page}", Some("repo://{owner}/contents/{+path}")),
            ("file:///{+file-name}", Some("file:///{+file_name}")),
            ("{uri}", None),
            ("a://{", None),
        ] {
            assert_eq!(template(theirs).as_deref(), ours);
        }
    }
}
