//! A request's span, and the trace context that its server gets.

use haft_sandbox::Permit;
use ureq::http::{HeaderMap, HeaderValue};

use crate::{exchange::Request, flow, grant::HttpGrant};

/// Only a server that the grant names is one of the operator's backends. A caller chooses its
/// trace context freely, so sending that to any other would be a way round the flow guard.
pub(crate) fn pass_on(
    permit: &Permit,
    grant: &HttpGrant,
    request: &Request,
    headers: &mut HeaderMap,
) {
    let context = permit.with_span(|span| {
        span.rename(request.method.to_string());
        span.set("http.request.method", request.method.to_string());
        // Any other address comes from the arguments.
        if let Some(host) = grant.pattern.exact().and_then(|url| url.host_str()) {
            span.set("server.address", host.to_owned());
        }
    });
    let Some(context) = context else { return };
    if flow::destination(grant, &request.url, None).unnamed.is_empty() {
        headers.remove("tracestate");
        for (name, value) in context.fields() {
            if let Ok(value) = HeaderValue::from_str(value) {
                headers.insert(name, value);
            }
        }
    }
}

/// A `status` of 0 means that there was no answer.
pub(crate) fn note_status(permit: &Permit, status: u16) {
    if status > 0 {
        permit.with_span(|span| {
            span.set("http.response.status_code", i64::from(status));
            if status >= 400 {
                span.fail(status.to_string());
            }
        });
    }
}
