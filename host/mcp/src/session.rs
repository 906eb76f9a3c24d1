//! What a client has asked to be told, and telling it.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use haft_dispatch::{Change, Changed, Level};
use haft_types::lock;
use rmcp::{
    ErrorData, Peer, RoleServer, model::ResourceUpdatedNotificationParam,
    service::SubscriptionContext,
};
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Server;

const MAX_SUBSCRIPTIONS: usize = 1000;

/// Only a client of the 2025 lifecycle puts anything in it.
#[derive(Default)]
pub(crate) struct Session {
    level: Mutex<Option<Level>>,
    subscriptions: Arc<Mutex<HashSet<String>>>,
    /// Ends the task that tells it of changes.
    telling: Mutex<Option<DropGuard>>,
}

impl Session {
    pub(crate) fn level(&self) -> Option<Level> {
        *lock(&self.level)
    }

    pub(crate) fn set_level(&self, level: Option<Level>) {
        *lock(&self.level) = level;
    }

    pub(crate) fn subscribe(&self, uri: String) -> Result<(), ErrorData> {
        let mut subscriptions = lock(&self.subscriptions);
        if subscriptions.len() == MAX_SUBSCRIPTIONS || uri.len() > 8192 {
            return Err(ErrorData::invalid_params(
                format!(
                    "A session has at most {MAX_SUBSCRIPTIONS} subscriptions, to URIs of at most \
                     8KiB."
                ),
                None,
            ));
        }
        subscriptions.insert(uri);
        Ok(())
    }

    pub(crate) fn unsubscribe(&self, uri: &str) {
        lock(&self.subscriptions).remove(uri);
    }
}

struct Changes {
    receiver: Receiver<Change>,
    owner: String,
}

impl Changes {
    async fn next(&mut self) -> Option<Vec<Changed>> {
        loop {
            match self.receiver.recv().await {
                Ok(change) if change.owner.as_ref().is_none_or(|owner| *owner == self.owner) => {
                    return Some(vec![change.what]);
                }
                Ok(_) => {}
                // Whatever was missed may have been any of the lists.
                Err(RecvError::Lagged(_)) => {
                    return Some(vec![Changed::Tools, Changed::Prompts, Changed::Resources]);
                }
                Err(RecvError::Closed) => return None,
            }
        }
    }
}

impl Server {
    fn changes(&self) -> Changes {
        Changes { receiver: self.dispatcher.changes(), owner: self.caller.owner() }
    }

    /// For the 2025 lifecycle, until the session ends.
    pub(crate) fn tell_of_changes(&self, peer: Peer<RoleServer>) {
        let mut changes = self.changes();
        let subscriptions = self.session.subscriptions.clone();
        let ended = CancellationToken::new();
        *lock(&self.session.telling) = Some(ended.clone().drop_guard());
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            while let Some(all) = changes.next().await {
                for changed in all {
                    let _ = match changed {
                        Changed::Tools => peer.notify_tool_list_changed().await,
                        Changed::Prompts => peer.notify_prompt_list_changed().await,
                        Changed::Resources => peer.notify_resource_list_changed().await,
                        Changed::Resource(uri) if !lock(&subscriptions).contains(&uri) => Ok(()),
                        Changed::Resource(uri) => {
                            peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri))
                                .await
                        }
                    };
                }
            }
        }));
    }

    /// For the stateless one. The sink drops what the client didn't ask for.
    pub(crate) async fn stream_changes(&self, context: SubscriptionContext) {
        let mut changes = self.changes();
        let sink = context.sink();
        while let Some(all) =
            tokio::select! { all = changes.next() => all, () = context.cancelled() => None }
        {
            for changed in all {
                let _ = match changed {
                    Changed::Tools => sink.notify_tool_list_changed().await,
                    Changed::Prompts => sink.notify_prompt_list_changed().await,
                    Changed::Resources => sink.notify_resource_list_changed().await,
                    Changed::Resource(uri) => sink.notify_resource_updated(uri).await,
                };
            }
        }
    }
}
