//! Trying an account's servers, without reading or sending any mail.

use std::sync::Arc;

use haft_types::ToolError;
use serde::Serialize;

use crate::{
    account::{Account, Endpoint, Protocol},
    folder::{Folder, Role},
    session::{Lease, Session},
    smtp::Smtp,
};

#[derive(Serialize)]
pub(crate) struct Probe {
    pub protocol: &'static str,
    pub server: String,
    pub ok: bool,
    /// What was found, or what is wrong and how to put it right.
    pub detail: String,
}

pub(crate) async fn probe(account: &Arc<Account>, incoming: bool, outgoing: bool) -> Vec<Probe> {
    let mut probes = Vec::new();
    let servers =
        [Some(&account.incoming).filter(|_| incoming), account.smtp.as_ref().filter(|_| outgoing)];
    for server in servers.into_iter().flatten() {
        let result = try_server(account, server).await;
        probes.push(Probe {
            protocol: server.protocol.key(),
            server: server.to_string(),
            ok: result.is_ok(),
            detail: result.unwrap_or_else(|error| error.message),
        });
    }
    probes
}

async fn try_server(account: &Arc<Account>, server: &Endpoint) -> Result<String, ToolError> {
    let signed_in = format!("signed in as {}", account.login.username);
    if server.protocol == Protocol::Smtp {
        Smtp::connect(account).await?.quit().await;
        return Ok(signed_in);
    }
    let mut lease = Lease::new(account.clone());
    let session = lease.fresh().await?;
    session.open(&Folder::inbox()).await?;
    let Session::Imap(imap) = session else { return Ok(signed_in) };
    let name = |role: Role| {
        format!("{}: {}", role.name(), imap.folder_for(role).map_or("none", |folder| &folder.name))
    };
    Ok(format!("{signed_in}; {}", [Role::Sent, Role::Drafts, Role::Archive].map(name).join(", ")))
}
