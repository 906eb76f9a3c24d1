//! The tools, resources and prompts of another MCP server.
//!
//! The host keeps the connection, and decides what may be asked. This plugin reads what the server
//! says: `declare` turns its lists into Haft's, `call` passes its questions on to the client, and
//! `results` turns its answers into Haft's. What it offers is known only from its grant, so it
//! implements the exports itself.

mod call;
mod declare;
mod results;

use haft_sdk::bindings::{
    exports::haft::plugin::{completion, prompts, resources, tools},
    haft::plugin::types::Error,
};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Error>;

const SERVER: &str = "server";
const CLIENT: &str = "client";

/// The rights of the `client` slot, and the request of a server's that needs each.
const QUESTIONS: [[&str; 2]; 2] =
    [["elicit", "elicitation/create"], ["sample", "sampling/createMessage"]];

fn error(code: &str, message: impl Into<String>) -> Error {
    Error { code: code.into(), message: message.into() }
}

fn parse(json: &str) -> Result<Value> {
    serde_json::from_str(json)
        .map_err(|why| error("failed", format!("the server's answer can't be read: {why}.")))
}

struct Mcp;

impl tools::Guest for Mcp {
    fn manifest() -> String {
        json!({
            "name": "mcp",
            "version": env!("CARGO_PKG_VERSION"),
            "description": env!("CARGO_PKG_DESCRIPTION"),
            "offers": ["resources", "prompts", "completion"],
            "slots": [
                {
                    "name": SERVER,
                    "kind": "server",
                    "rights": ["read", "write"],
                    "reason": "The server whose tools to offer.",
                },
                {
                    "name": CLIENT,
                    "kind": "client",
                    "rights": QUESTIONS.map(|[right, _]| right),
                    "reason": "To pass the server's questions on, to the user or the client's model.",
                },
            ],
        })
        .to_string()
    }

    fn list_tools(grants: String) -> Result<String> {
        declare::list(&grants, "tool")
    }

    fn call(name: String, arguments: String) -> Result<String> {
        results::of_tool(call::request(&name, &arguments)?)
    }
}

impl resources::Guest for Mcp {
    fn list_resources(grants: String) -> Result<String> {
        declare::list(&grants, "resource")
    }

    fn read(name: String, uri: String, _: String) -> Result<String> {
        Ok(call::request(&name, &json!({ "uri": uri }).to_string())?.result.to_string())
    }
}

impl prompts::Guest for Mcp {
    fn list_prompts(grants: String) -> Result<String> {
        declare::list(&grants, "prompt")
    }

    fn get(name: String, arguments: String) -> Result<String> {
        Ok(call::request(&name, &arguments)?.result.to_string())
    }
}

impl completion::Guest for Mcp {
    fn complete(
        name: String,
        argument: String,
        typed: String,
        others: String,
    ) -> Result<Vec<String>> {
        let params = json!({
            "argument": { "name": argument, "value": typed },
            "context": { "arguments": parse(&others)? },
        });
        call::complete(&name, &params.to_string())
    }
}

// A native build, for unit tests, can't link a component's export names.
#[cfg(target_family = "wasm")]
haft_sdk::bindings::export!(Mcp with_types_in haft_sdk::bindings);
#[cfg(not(target_family = "wasm"))]
const _: Mcp = Mcp;
