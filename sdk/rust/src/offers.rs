//! What resources, prompts and completion take and return.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::Content;

/// What a [`#[resource]`](crate::resource) returns: a `String` is text, and a `Vec<u8>` is binary.
pub trait Contents {
    /// Without its URI and media type.
    fn encode(self) -> Value;
}

impl Contents for String {
    fn encode(self) -> Value {
        json!({ "text": self })
    }
}

impl Contents for Vec<u8> {
    fn encode(self) -> Value {
        json!({ "blob": BASE64_STANDARD.encode(self) })
    }
}

/// One message of a prompt.
pub struct Message(Value);

impl Message {
    pub fn user(content: impl Into<Content>) -> Self {
        Self(json!({ "role": "user", "content": content.into().0 }))
    }

    pub fn assistant(content: impl Into<Content>) -> Self {
        Self(json!({ "role": "assistant", "content": content.into().0 }))
    }
}

/// What a [`#[prompt]`](crate::prompt) returns: a `Vec<Message>`, or a `String` for one from the user.
pub trait Messages {
    fn encode(self) -> Value;
}

impl Messages for Vec<Message> {
    fn encode(self) -> Value {
        json!({ "messages": self.into_iter().map(|message| message.0).collect::<Value>() })
    }
}

impl Messages for String {
    fn encode(self) -> Value {
        vec![Message::user(self)].encode()
    }
}

/// What the user is typing. The function named by `complete = …` takes this, and returns suggestions.
#[non_exhaustive]
pub struct Completing {
    pub argument: String,
    pub typed: String,
    /// The arguments that are filled in already.
    pub others: BTreeMap<String, String>,
}
