//! Asking the MCP client. `wit/client.wit` has the errors and limits.
//!
//! A question ends the call. With its answer, the tool runs again from its start, and the same
//! method returns. So ask before you write, and give each question a key of its own.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Error, Result, Rights, bindings::haft::plugin::client as host, error::decode, rights,
    tool::handle,
};

rights! {
    /// The right to ask the user.
    Elicit = ["elicit"];
    /// The right to ask the client's model.
    Sample = ["sample"];
    Roots = ["roots"];
}

/// Whichever of the three were granted. [`Client::can`] says which.
pub struct Any;

impl Rights for Any {
    const NAMES: &[&str] = &[];
    const IF_GRANTED: &[&str] = &["elicit", "sample", "roots"];
}

pub struct Client<R> {
    handle: host::Client,
    rights: PhantomData<R>,
}

handle!(Client, "client");

/// One question, for [`Client::ask_all`].
pub struct Question(Value);

impl Question {
    /// `schema` is an object of strings, numbers, booleans and choices.
    pub fn form(message: &str, schema: Value) -> Self {
        Self(
            json!({ "method": "elicitation/create", "params": { "message": message, "requestedSchema": schema } }),
        )
    }

    pub fn model(prompt: &str, max_tokens: u32) -> Self {
        let message = json!({ "role": "user", "content": { "type": "text", "text": prompt } });
        Self(
            json!({ "method": "sampling/createMessage", "params": { "messages": [message], "maxTokens": max_tokens } }),
        )
    }

    pub fn roots() -> Self {
        Self(json!({ "method": "roots/list", "params": {} }))
    }
}

impl<R> Client<R> {
    /// Whether `elicit`, `sample` or `roots` was granted, and this client supports it.
    pub fn can(&self, right: &str) -> bool {
        self.handle.can(right)
    }

    /// Several in one round. The result maps their keys to MCP's results.
    pub fn ask_all<'a>(
        &self,
        questions: impl IntoIterator<Item = (&'a str, Question)>,
    ) -> Result<Value> {
        decode(
            self.handle.ask(
                &questions
                    .into_iter()
                    .map(|(key, question)| (key, question.0))
                    .collect::<Value>()
                    .to_string(),
            ),
        )
    }

    fn ask(&self, key: &str, question: Question) -> Result<Value> {
        Ok(self.ask_all([(key, question)])?[key].take())
    }

    /// Shows the user a form with the fields of `T`. It is `None` if they decline.
    pub fn elicit<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: &str,
    ) -> Result<Option<T>> {
        let mut answer =
            self.ask(key, Question::form(message, crate::schema::form_schema::<T>()))?;
        let accepted = (answer["action"] == "accept")
            .then(|| answer.get_mut("content").map_or(json!({}), Value::take));
        accepted.map(|content| crate::tool::parse_arguments(&content.to_string())).transpose()
    }

    /// The text of the model's reply.
    pub fn sample(&self, key: &str, prompt: &str, max_tokens: u32) -> Result<String> {
        let content = self.ask(key, Question::model(prompt, max_tokens))?["content"].take();
        let text = content["text"].as_str().or(content[0]["text"].as_str());
        text.map(String::from)
            .ok_or_else(|| Error::failed("the client's model answered with no text."))
    }

    /// The URIs of the client's directories. They grant nothing.
    pub fn roots(&self, key: &str) -> Result<Vec<String>> {
        let answer = self.ask(key, Question::roots())?;
        Ok(answer["roots"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|root| root["uri"].as_str().map(String::from))
            .collect())
    }
}
