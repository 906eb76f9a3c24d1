//! One request by a person, and the ways in which it is answered.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use haft_dispatch::{Decisions, Dispatcher, MarksOf, Registry, Request};
use haft_store::{Store, StoreError};
use haft_types::{Caller, Code, ToolError, time};
use serde_json::Value;

use crate::{Console, person::Person};

pub(crate) type Answer = Result<Response, Problem>;

pub(crate) struct Problem(pub StatusCode, pub String);

impl Problem {
    pub(crate) fn missing(what: &str) -> Self {
        Self(
            StatusCode::NOT_FOUND,
            format!("There is no such {what} for you. Check the link; it may have expired."),
        )
    }

    pub(crate) fn closed(why: &str) -> Self {
        Self(StatusCode::FORBIDDEN, why.into())
    }
}

impl From<ToolError> for Problem {
    fn from(error: ToolError) -> Self {
        let status = match error.code {
            Code::InvalidArguments => StatusCode::BAD_REQUEST,
            Code::Denied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Unavailable | Code::Timeout => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self(status, error.message)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        ToolError::from(error).into()
    }
}

/// Those of a query, or of a form.
#[derive(Default)]
pub(crate) struct Fields(BTreeMap<String, String>);

impl Fields {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        let each = url::form_urlencoded::parse(encoded);
        Self(each.map(|(name, value)| (name.into(), value.replace('\0', ""))).collect())
    }

    pub(crate) fn all(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    pub(crate) fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name).to_owned()).filter(|value| !value.is_empty())
    }

    /// The range that `since` and `until` give. It takes in the whole day or second that `until` names.
    pub(crate) fn range(&self) -> Result<[Option<i64>; 2], String> {
        let since = self.given("since").map(|text| time::parse(&text)).transpose()?;
        let until = self.given("until").map(|text| time::parse_end(&text)).transpose()?;
        match since.zip(until) {
            Some((since, until)) if since >= until => {
                Err("Since is later than Until. Swap them.".into())
            }
            _ => Ok([since, until]),
        }
    }

    /// The same query, with one field changed.
    pub(crate) fn with(&self, name: &str, value: &str) -> String {
        let kept = self.0.iter().filter(|(known, value)| *known != name && !value.is_empty());
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(kept)
            .append_pair(name, value)
            .finish()
    }
}

pub(crate) struct Visit {
    pub console: Arc<Console>,
    pub person: Person,
    pub registry: Arc<Registry>,
    pub path: String,
    pub fields: Fields,
}

impl Visit {
    pub(crate) fn dispatcher(&self) -> &Dispatcher {
        &self.console.engine.dispatcher
    }

    pub(crate) fn store(&self) -> &Store {
        self.dispatcher().store()
    }

    pub(crate) fn realm(&self) -> &str {
        &self.dispatcher().deployment().realm
    }

    /// The config whose audit records these pages list.
    pub(crate) fn config(&self) -> Option<String> {
        self.dispatcher().deployment().audit_config()
    }

    pub(crate) fn decisions(&self) -> Decisions {
        self.dispatcher().decisions(self.person.caller.clone())
    }

    /// By the normal path of a call. An argument that is null is left out.
    pub(crate) async fn call(
        &self,
        caller: &Arc<Caller>,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, ToolError> {
        let mut arguments = arguments.as_object().cloned().unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        let request =
            Request { marks_of: MarksOf::Nobody, ..Request::new(caller, tool, arguments) };
        let response = self.dispatcher().call(request).await;
        response.result.map(|output| output.structured.unwrap_or_default())
    }
}

pub(crate) fn go_to(path: &str) -> Answer {
    Ok(Redirect::to(&format!("/console/{path}")).into_response())
}

/// The file's name is made of the `parts`, with only such characters as every system takes.
pub(crate) fn download(parts: &[&str], ending: &str, body: impl Into<Vec<u8>>) -> Answer {
    let plain = |part: &&str| part.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let name = parts.iter().map(plain).collect::<Vec<_>>().join("-");
    let disposition = format!("attachment; filename=\"{name}.{ending}\"");
    Ok(([(header::CONTENT_DISPOSITION, disposition)], body.into()).into_response())
}

/// The day of a time, for a file's name.
pub(crate) fn day(milliseconds: i64) -> String {
    time::local(milliseconds)[..10].into()
}

pub(crate) fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
