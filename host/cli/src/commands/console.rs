//! `haft console invite`, and the link that `haft console` prints.

use std::{io::IsTerminal, process::Stdio};

use haft_console::{Console, Keys};
use serde_json::json;

use super::{approvals, token};
use crate::{
    args::InviteArgs,
    config::Config,
    failure::{Failure, Result},
    print, state,
};

pub async fn invite(
    config: &Config,
    InviteArgs { name, role, ttl }: &InviteArgs,
    as_json: bool,
) -> Result {
    token::check(config, name, role, *ttl)?;
    if config.options.roles[role].console.is_empty() {
        return Err(Failure::usage(format!(
            "the role `{role}` may do nothing in the console. Give it console.view = true, or \
             console.approve = [\"mail.*\"] with console.mailboxes."
        )));
    }
    let store = state::open(config).await?;
    let keys = Keys::new(&store, &state::deployment(config)?.realm);
    let decisions = approvals::decisions(config, store);
    let arguments = json!({ "name": name, "role": role, "ttl": ttl.to_string() });
    let invited = decisions
        .recorded("haft.invite", arguments, async { Ok(keys.invite(name, role, *ttl).await?) })
        .await;
    decisions.finish().await?;
    let origin = config.options.http.origin().filter(|_| config.options.http.console);
    let link =
        format!("{}{}", origin.as_deref().unwrap_or_default(), invited.map_err(Failure::failed)?);
    if as_json {
        print::json(&json!({ "name": name, "role": role, "link": link }))
    } else {
        print::line(link)
    }
    if origin.is_none() {
        print::note(
            "Put the console's address before that. With `http.url` and `http.console = true`, \
             this prints the whole link.",
        );
    }
    print::note(&format!(
        "Send it to {name} alone. It works once, and signs one browser in for {ttl} from now, or \
         until `haft console revoke`."
    ));
    Ok(())
}

/// For whoever is at this terminal, with every right.
pub async fn greet(console: &Console, origin: &str, opens_browser: bool) -> Result {
    let link = format!("{origin}{}", console.keys.for_operator(&approvals::login_name()).await?);
    print::note("Open this link to sign in. It works once, and Ctrl-C stops the console.");
    print::line(&link);
    if opens_browser && std::io::stdout().is_terminal() {
        let mut opener = tokio::process::Command::new(if cfg!(target_os = "macos") {
            "open"
        } else {
            "xdg-open"
        });
        let _ = opener.arg(link).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
    Ok(())
}
