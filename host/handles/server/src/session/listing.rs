//! Asking a server what it offers.

use rmcp::{
    ErrorData, Peer, RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest, ErrorCode},
};
use serde_json::json;

use crate::catalog::{Kind, Survey};

/// For one list.
const MAX_PAGES: usize = 200;
const MAX_BYTES: usize = 16 << 20;

/// A server may list a resource for each of its files. These many are pinned, and all templates.
const MAX_RESOURCES: usize = 100;

pub(super) async fn survey(
    peer: &Peer<RoleClient>,
    with_resources: bool,
) -> Result<Survey, ServiceError> {
    let info = peer.peer_info().ok_or(ServiceError::UnexpectedResponse)?;
    let has = &info.capabilities;
    let has_resources = with_resources && has.resources.is_some();
    let mut survey = Survey::default();
    survey.pin.protocol = info.protocol_version.to_string();
    for (is_offered, kind, method, key) in [
        (has.tools.is_some(), Kind::Tool, "tools/list", "tools"),
        (has.prompts.is_some(), Kind::Prompt, "prompts/list", "prompts"),
        (has_resources, Kind::Resource, "resources/list", "resources"),
        (has_resources, Kind::Resource, "resources/templates/list", "resourceTemplates"),
    ] {
        if is_offered {
            list(peer, kind, method, key, &mut survey).await?;
        }
    }
    Ok(survey)
}

async fn list(
    peer: &Peer<RoleClient>,
    kind: Kind,
    method: &str,
    key: &str,
    survey: &mut Survey,
) -> Result<(), ServiceError> {
    let mut room = if key == "resources" { MAX_RESOURCES } else { usize::MAX };
    let mut params = json!({});
    let mut bytes = 0;
    for _ in 0..MAX_PAGES {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let page = match peer.send_request(request).await {
            Ok(page) => json!(page),
            // Many servers declare resources, and have only one of the two lists.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        for entry in page[key].as_array().into_iter().flatten().take(room) {
            survey.add(kind, entry);
            room -= 1;
        }
        bytes += page.to_string().len();
        match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty() && room > 0) {
            _ if bytes > MAX_BYTES => break,
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => return Ok(()),
        }
    }
    let message = format!("its {method} has more than {MAX_PAGES} pages or 16MiB");
    Err(ServiceError::McpError(ErrorData::internal_error(message, None)))
}
