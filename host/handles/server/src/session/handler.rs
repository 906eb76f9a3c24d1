//! What Haft tells a server of itself, and how it answers the server's own requests.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleClient,
    model::{
        ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation, ProtocolVersion,
        ServerNotification, ServerRequest,
    },
    service::{InboundStreamOrigin, NotificationContext, RequestContext, Service},
};
use serde_json::json;

use super::inbox::Inbox;

pub(super) struct Handler(pub Arc<Inbox>);

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let is_granted = match request.method() {
            "ping" => return Ok(ClientResult::empty(())),
            "elicitation/create" => self.0.can("elicit"),
            "sampling/createMessage" => self.0.can("sample"),
            _ => false,
        };
        if !is_granted {
            let message = format!("{} is not granted to this server", request.method());
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None));
        }
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        match self.0.ask(json!(request), origin).await {
            Ok(answer) => Ok(ClientResult::CustomResult(CustomResult(answer))),
            Err(why) => Err(ErrorData::invalid_request(why, None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let abilities = [("elicit", "elicitation"), ("sample", "sampling")].into_iter();
        let held = abilities.filter(|(right, _)| self.0.can(right));
        let capabilities = held.map(|(_, capability)| (capability, json!({}))).collect();
        let haft = Implementation::new("haft", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(serde_json::from_value(capabilities).unwrap_or_default(), haft)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
