//! A transport whose notifications go to the inbox. rmcp would start a task for each, in any order.

use std::sync::Arc;

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::json;

use super::inbox::Inbox;

pub(super) struct Screened<T> {
    pub inner: T,
    pub inbox: Arc<Inbox>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Screened<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &mut message {
            let listener = sent.request.extensions_mut().remove();
            let progress_token = json!(sent.request.get_meta().get_progress_token());
            self.inbox.note_request(sent.id.clone(), progress_token, listener);
        }
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let inbox = &self.inbox;
        while let Some(Some(message)) = inbox.broken.run_until_cancelled(self.inner.receive()).await
        {
            inbox.count_message();
            let answered = match &message {
                JsonRpcMessage::Notification(sent) => {
                    inbox.deliver(&sent.notification);
                    tokio::task::coop::consume_budget().await;
                    continue;
                }
                JsonRpcMessage::Request(_) => return Some(message),
                JsonRpcMessage::Response(response) => Some(&response.id),
                JsonRpcMessage::Error(error) => error.id.as_ref(),
            };
            inbox.note_answer(answered);
            return Some(message);
        }
        inbox.break_off("ended");
        None
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.inner.close()
    }
}
