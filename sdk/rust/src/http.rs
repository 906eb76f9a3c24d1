//! HTTP to granted URLs. `wit/http.wit` has the errors and limits.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Result, bindings::haft::plugin::http as host, dir::CanWrite, fit, tool::handle,
};

/// The URLs in one slot. A URL with no scheme goes on from the first of them.
///
/// `Http<Read>` may GET and HEAD, and POST where the operator says that it only reads.
pub struct Http<R> {
    handle: host::Http,
    rights: PhantomData<R>,
}

handle!(Http, "http");

impl<R> Http<R> {
    pub fn get(&self, url: &str) -> Request<'_> {
        self.request("GET", url)
    }

    pub fn post(&self, url: &str) -> Request<'_> {
        self.request("POST", url)
    }

    pub fn request(&self, method: &str, url: &str) -> Request<'_> {
        Request {
            handle: &self.handle,
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Ok(Vec::new()),
            redirects: 10,
        }
    }
}

impl<R: CanWrite> Http<R> {
    pub fn put(&self, url: &str) -> Request<'_> {
        self.request("PUT", url)
    }

    pub fn delete(&self, url: &str) -> Request<'_> {
        self.request("DELETE", url)
    }
}

#[must_use = "nothing is sent until `send`"]
pub struct Request<'a> {
    handle: &'a host::Http,
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Result<Vec<u8>>,
    redirects: u8,
}

/// Text as one segment of a path, or as a name or value in a query.
pub fn escape(text: &str) -> String {
    let each =
        text.bytes().map(|byte| match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        });
    each.collect()
}

impl Request<'_> {
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url += &format!(
            "{}{}={}",
            if self.url.contains('?') { '&' } else { '?' },
            escape(name),
            escape(value)
        );
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Ok(body.into()), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self {
            body: serde_json::to_vec(body).map_err(Error::from),
            ..self.header("content-type", "application/json")
        }
    }

    /// How many to follow. The default is 10.
    pub fn redirects(self, redirects: u8) -> Self {
        Self { redirects, ..self }
    }

    /// A response with any status is a success. See [`Response::ok`].
    pub fn send(self) -> Result<Response> {
        let sent =
            self.handle.send(&self.method, &self.url, &self.headers, &self.body?, self.redirects);
        let host::Response { url, status, headers, body } = sent.map_err(Error::from_host)?;
        Ok(Response { url, status, headers, body })
    }
}

#[non_exhaustive]
pub struct Response {
    /// After any redirects.
    pub url: String,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Makes a status of 400 or more the error that fits it.
    pub fn ok(self) -> Result<Self> {
        let error: fn(String) -> Error = match self.status {
            ..=399 => return Ok(self),
            401 | 403 => Error::denied,
            404 | 410 => Error::not_found,
            409 | 412 => Error::conflict,
            429 | 502..=504 => Error::unavailable,
            _ => Error::failed,
        };
        let said = Some(self.text())
            .filter(|text| !text.trim_start().starts_with('<'))
            .unwrap_or_default();
        Err(error(
            format!(
                "{} answered {}. {}",
                fit::clip(&self.url, 200),
                self.status,
                fit::clip(said.trim(), 300)
            )
            .trim_end()
            .into(),
        ))
    }

    /// As UTF-8.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}
