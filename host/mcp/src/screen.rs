//! Refusals for messages that never reach the server.

use std::fmt;

use haft_types::{json, text::clip};
use rmcp::{
    ErrorData,
    model::{
        CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, RequestId,
        ServerJsonRpcMessage,
    },
};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(crate) type Refusal = Box<ServerJsonRpcMessage>;

fn refuse(error: ErrorData, id: Option<RequestId>) -> Refusal {
    Box::new(ServerJsonRpcMessage::error(error, id))
}

/// `start` and `end` are as much of the message's two ends as was kept.
pub(crate) fn too_large(start: &[u8], end: &[u8]) -> Refusal {
    let message = "The request is too large: the limit is 16MiB. Send less at once.";
    refuse(
        ErrorData::invalid_request(message, None),
        leading_id(start).or_else(|| trailing_id(end)),
    )
}

pub(crate) fn check_shape(bytes: &[u8]) -> Result<(), Refusal> {
    json::check_shape(bytes).map_err(|error| {
        refuse(
            ErrorData::invalid_request(
                format!("The request {error}. Send something simpler."),
                None,
            ),
            leading_id(bytes),
        )
    })
}

pub(crate) fn parse(bytes: &[u8]) -> Result<ClientJsonRpcMessage, Refusal> {
    check_shape(bytes)?;
    if let Some(call) = parse_call(bytes) {
        return Ok(call);
    }
    serde_json::from_slice(bytes).map_err(|error| {
        let error = if !error.is_data() {
            ErrorData::parse_error(
                format!(
                    "The message is not JSON: {}. Send one JSON object on each line.",
                    clip(&error.to_string(), 200)
                ),
                None,
            )
        } else if bytes.trim_ascii_start().starts_with(b"[") {
            ErrorData::invalid_request(
                "Batches are not supported. Send each request as its own message.",
                None,
            )
        } else {
            let needed = "A request needs `jsonrpc` (\"2.0\"), `id` (a string or an integer), \
                          `method` and, if it has `params`, an object there.";
            ErrorData::invalid_request(format!("The message is not valid JSON-RPC. {needed}"), None)
        };
        refuse(error, leading_id(bytes))
    })
}

/// rmcp's parser buffers a message and tries each kind of request in turn. Nearly all are calls.
fn parse_call(bytes: &[u8]) -> Option<ClientJsonRpcMessage> {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Call<'a> {
        jsonrpc: &'a str,
        id: RequestId,
        method: &'a str,
        params: CallToolRequestParams,
    }
    let mut call = serde_json::from_slice::<Call<'_>>(bytes)
        .ok()
        .filter(|call| call.jsonrpc == "2.0" && call.method == "tools/call")?;
    let meta = call.params.meta.take();
    let mut request = CallToolRequest::new(call.params);
    if let Some(meta) = meta {
        request.extensions.insert(meta);
    }
    Some(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), call.id))
}

/// The id of a message that may be broken or cut short after it, so that its sender isn't left waiting.
fn leading_id(bytes: &[u8]) -> Option<RequestId> {
    struct Finder<'a>(&'a mut Option<RequestId>);

    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                if key == "id" {
                    *self.0 = Some(map.next_value()?);
                    break;
                }
                map.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde_json::Deserializer::from_slice(bytes).deserialize_map(Finder(&mut id));
    id
}

/// The TypeScript SDK writes the id last.
fn trailing_id(end: &[u8]) -> Option<RequestId> {
    let at = end.windows(4).rposition(|window| window == b"\"id\"")?;
    let mut rest: json::Object = serde_json::from_slice(&[b"{", &end[at..]].concat()).ok()?;
    serde_json::from_value(rest.remove("id")?).ok()
}
