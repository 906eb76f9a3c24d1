//! `haft login`

use std::{
    io::IsTerminal,
    process::{Command, Stdio},
    time::Duration,
};

use haft_server::Servers;

use super::with_servers;
use crate::{config::Config, failure::Result, print};

const PATIENCE: Duration = Duration::from_secs(600);

pub async fn login(config: &Config, name: &str, forget: bool) -> Result {
    if !forget {
        return with_servers(config, async |servers| log_in(servers, name, true).await).await;
    }
    print::line(
        match with_servers(config, async |servers| servers.forget_login(name).await).await? {
            true => format!(
                "Forgot the login to `{name}`. To end it for good, revoke it at the server."
            ),
            false => format!("`{name}` has no login."),
        },
    );
    Ok(())
}

/// With `takes_pasted`, it reads stdin from then on, so nothing else can.
pub(super) async fn log_in(
    servers: &Servers,
    name: &str,
    takes_pasted: bool,
) -> std::result::Result<(), String> {
    let mut login = servers.login(name).await?;
    print::line(format!("To log in to `{name}`, open this in a browser:\n\n{}\n", login.url));
    if std::io::stdout().is_terminal() {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let mut opening = Command::new(opener);
        let _ = opening.arg(&login.url).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
    let (sender, pasted) = tokio::sync::oneshot::channel();
    if takes_pasted {
        print::note(
            "If the browser is on another machine, it ends on a page that doesn't load. Paste that \
             page's address here.",
        );
        std::thread::spawn(move || {
            let mut lines = std::io::stdin().lines().map_while(std::result::Result::ok);
            lines.find(|line| !line.trim().is_empty()).map(|line| sender.send(line))
        });
    }
    let redirect = tokio::select! {
        Some(redirect) = login.redirect() => redirect,
        Ok(redirect) = pasted => redirect,
        () = tokio::time::sleep(PATIENCE) => {
            return Err(format!("no answer came in 10 minutes. Run `haft login {name}` again."));
        }
    };
    login.finish(&redirect).await?;
    print::line(format!(
        "Logged in to `{name}`. Haft keeps the token in its state, and renews it."
    ));
    Ok(())
}
