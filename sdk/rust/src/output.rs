//! What a tool returns.

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;

/// A block of content, beside a tool's result or in a prompt.
pub struct Content(pub(crate) Value);

impl<T: Into<String>> From<T> for Content {
    fn from(text: T) -> Self {
        Self::text(text)
    }
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self(json!({ "type": "text", "text": text.into() }))
    }

    pub fn image(bytes: &[u8], mime_type: &str) -> Self {
        Self(
            json!({ "type": "image", "data": BASE64_STANDARD.encode(bytes), "mimeType": mime_type }),
        )
    }

    pub fn audio(bytes: &[u8], mime_type: &str) -> Self {
        Self(
            json!({ "type": "audio", "data": BASE64_STANDARD.encode(bytes), "mimeType": mime_type }),
        )
    }

    /// Text that has an address, as an embedded resource.
    pub fn resource(uri: &str, text: &str, mime_type: &str) -> Self {
        Self(
            json!({ "type": "resource", "resource": { "uri": uri, "mimeType": mime_type, "text": text } }),
        )
    }

    /// Points to a resource, which the client may read.
    pub fn link(uri: &str, name: &str) -> Self {
        Self(json!({ "type": "resource_link", "uri": uri, "name": name }))
    }

    /// Any other bytes, as an embedded resource.
    pub fn blob(uri: &str, bytes: &[u8], mime_type: &str) -> Self {
        Self(
            json!({ "type": "resource", "resource": { "uri": uri, "mimeType": mime_type, "blob": BASE64_STANDARD.encode(bytes) } }),
        )
    }
}

/// A result with content blocks, such as an image.
pub struct Reply<T> {
    pub result: T,
    pub content: Vec<Content>,
}

/// A struct or a map is structured content. A string is text, and anything else is its JSON as text.
pub trait Output {
    /// Whether a result may have an image, audio or other bytes.
    const MEDIA: bool = true;

    fn schema() -> Option<Value>;

    /// The JSON that `haft:plugin/tools.call` returns.
    fn encode(self) -> Result<String>;
}

impl<T: Serialize + JsonSchema> Output for T {
    const MEDIA: bool = false;

    fn schema() -> Option<Value> {
        Some(crate::schema::output_schema::<T>()).filter(|schema| schema["type"] == "object")
    }

    fn encode(self) -> Result<String> {
        Reply { result: self, content: Vec::new() }.encode()
    }
}

impl<T: Serialize + JsonSchema> Output for Reply<T> {
    fn schema() -> Option<Value> {
        T::schema()
    }

    fn encode(self) -> Result<String> {
        let json = serde_json::to_string(&self.result)?;
        let mut content: Vec<Value> = self.content.into_iter().map(|block| block.0).collect();
        match json.as_bytes()[0] {
            b'{' if content.is_empty() => {
                return Ok(["{\"structuredContent\":", &json, "}"].concat());
            }
            b'{' => {
                return Ok([
                    "{\"structuredContent\":",
                    &json,
                    ",\"content\":",
                    &serde_json::to_string(&content)?,
                    "}",
                ]
                .concat());
            }
            b'"' => content.insert(0, Content::text(serde_json::from_str::<String>(&json)?).0),
            b'n' if !content.is_empty() => {}
            _ => content.insert(0, Content::text(json).0),
        }
        Ok(["{\"content\":", &serde_json::to_string(&content)?, "}"].concat())
    }
}
