//! Posts batches of spans, with Haft's own TLS. It runs on the exporter's thread, and so may block.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use haft_net::{Agent, Trust};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};

const MAX_ANSWER_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub(crate) struct Collector {
    agent: Agent,
    /// An outage is logged once, and not for each batch.
    is_failing: AtomicBool,
}

impl Collector {
    pub(crate) fn new(ca_file: Option<String>, timeout: Duration) -> Result<Self, String> {
        let trust = Trust::new(ca_file.map(Into::into), Path::new("."), &Default::default());
        let agent = trust
            .http(timeout)
            .map_err(|why| why.replace("`ca_file`", "OTEL_EXPORTER_OTLP_CERTIFICATE"))?;
        Ok(Self { agent, is_failing: AtomicBool::new(false) })
    }

    fn post(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, mut body) = self.agent.run(request.map(Vec::from))?.into_parts();
        let answer = body.with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?;
        Ok(Response::from_parts(head, answer.into()))
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.post(request);
        let endpoint = "Check that OTEL_EXPORTER_OTLP_ENDPOINT is its HTTP port, usually 4318";
        let trouble = match result.as_ref().map(|answer| answer.status().as_u16()) {
            Ok(200..300) => None,
            Ok(status @ (401 | 403)) => Some(format!(
                "it answered {status}. Check OTEL_EXPORTER_OTLP_HEADERS, whose form is NAME=VALUE"
            )),
            Ok(status) => Some(format!("it answered {status}. {endpoint}")),
            Err(error) => Some(format!("{error}. {endpoint}")),
        };
        let was_failing = self.is_failing.swap(trouble.is_some(), Ordering::Relaxed);
        if let Some(why) = trouble.filter(|_| !was_failing) {
            tracing::warn!("the collector takes no spans: {why}. Calls go on as usual.");
        }
        result
    }
}
