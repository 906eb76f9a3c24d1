//! `POST /chat/completions`, tried again while the server is busy.

use std::time::Duration;

use haft_sdk::{Error, Read, Result, context, fit, http::Http};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::dialect::Dialect;

const FIRST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Tokens {
    pub prompt: u64,
    pub completion: u64,
}

pub struct Endpoint {
    api: Http<Read>,
    retries: u32,
    retried: u32,
    pub tokens: Tokens,
    pub dialect: Dialect,
}

impl Endpoint {
    pub fn new(api: Http<Read>, retries: u32, dialect: Dialect) -> Self {
        Self { api, retries, retried: 0, tokens: Tokens::default(), dialect }
    }

    /// The reply's text, and whether it was cut off.
    pub fn complete(&mut self, request: &Value) -> Result<(String, bool)> {
        let response = loop {
            let request = self.dialect.apply(request);
            let response =
                self.api.post("/chat/completions").json(&request).redirects(0).send().map_err(
                    |error| match &*error.code {
                        "denied" => Error::denied(format!(
                            "{} Its grant needs read_posts = [\"/chat/completions\"].",
                            error.message
                        )),
                        _ => error,
                    },
                )?;
            match response.status {
                400 | 422 if self.dialect.adapt(&request, &response.text()) => continue,
                400 | 422 => {
                    let refusal =
                        response.ok().err().map(|error| error.message).unwrap_or_default();
                    return Err(Error::failed(refusal + &self.dialect.suspicion()));
                }
                // An account that has run out of credit works again later, with no change to the call.
                402 | 408 | 429 | 500.. => {}
                _ => break response.ok()?,
            }
            let asked = response
                .header("retry-after")
                .and_then(|seconds| Duration::try_from_secs_f64(seconds.trim().parse().ok()?).ok());
            let pause = asked.unwrap_or(FIRST_PAUSE * (1 << self.retried));
            if self.retried == self.retries || pause > context::time_left() / 2 {
                return Err(Error::unavailable(format!(
                    "the model's endpoint answered {}, at attempt {}: {}",
                    response.status,
                    self.retried + 1,
                    fit::clip(response.text().trim(), 200)
                )));
            }
            self.retried += 1;
            std::thread::sleep(pause);
        };
        let answer = response
            .json::<Value>()
            .ok()
            .filter(|answer| answer["choices"][0]["message"].is_object())
            .ok_or_else(|| {
                Error::failed(format!(
                    "{} answered {}, with no chat completion. The operator should check the base \
                     URL, which often ends in /v1.",
                    fit::clip(&response.url, 200),
                    response.status
                ))
            })?;
        let count = |name: &str| answer["usage"][name].as_u64().unwrap_or(0).min(u32::MAX.into());
        self.tokens.prompt += count("prompt_tokens");
        self.tokens.completion += count("completion_tokens");
        let choice = &answer["choices"][0];
        let text = choice["message"]["content"].as_str().or(choice["message"]["refusal"].as_str());
        Ok((text.unwrap_or_default().into(), choice["finish_reason"] == "length"))
    }
}
