//! The made-up servers of `catalog.txt`, which only list their tools.

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool},
    service::RequestContext,
};
use serde_json::{Map, Value, json};

pub const FLAG: &str = "--catalog-server";

const CATALOG: &str = include_str!("catalog.txt");

/// The lines that are neither empty nor comments.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub fn servers() -> impl Iterator<Item = &'static str> {
    lines(CATALOG).filter_map(|line| line.strip_prefix('[')?.strip_suffix(']'))
}

/// Reads `name(argument, optional?) description`.
fn tool(line: &'static str) -> Tool {
    let (name, rest) = line.split_once('(').unwrap();
    let (arguments, description) = rest.split_once(") ").unwrap();
    let arguments = || arguments.split(", ").filter(|argument| !argument.is_empty());
    let properties: Map<_, _> = arguments()
        .map(|argument| (argument.trim_end_matches('?').into(), json!({ "type": "string" })))
        .collect();
    let required: Value = arguments().filter(|argument| !argument.ends_with('?')).collect();
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    Tool::new(name, description, schema.as_object().unwrap().clone())
}

struct Listing(Vec<Tool>);

impl ServerHandler for Listing {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.clone()))
    }
}

pub fn serve(server: &str) {
    let heading = format!("[{server}]");
    let own = lines(CATALOG).skip_while(|line| *line != heading).skip(1);
    let listing = Listing(own.take_while(|line| !line.starts_with('[')).map(tool).collect());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        listing.serve(rmcp::transport::io::stdio()).await.unwrap().waiting().await.unwrap();
    });
}
