//! SMTP, one step at a time, since what a failure means depends on the step.

use std::time::Duration;

use haft_types::{ToolError, text::clip};
use lettre::transport::smtp::{
    Error,
    authentication::{Credentials, Mechanism},
    client::AsyncSmtpConnection,
    extension::ClientId,
};
use tokio::time::timeout;

use crate::{
    account::Account,
    address::Address,
    wire::{PATIENCE, Wire},
};

/// A server may scan a message for minutes. Giving up early would only make the outcome unknown.
const DATA_PATIENCE: Duration = Duration::from_secs(600);

/// Each send has a connection of its own. A reused one that had quietly died could lose a reply.
pub(crate) struct Smtp(AsyncSmtpConnection);

/// Why a message didn't go, or may not have.
pub(crate) enum Unsent {
    /// It certainly didn't, and may later.
    Later(String),
    /// It certainly didn't, and the server won't take it.
    Never(String),
    Unknown(String),
}

fn said(error: &Error) -> String {
    clip(&haft_text::header::one_line(&error.to_string()), 300).into()
}

impl Smtp {
    pub(crate) async fn connect(account: &Account) -> Result<Self, ToolError> {
        let retry = account.has_cached_token().await;
        match Self::sign_in(account).await {
            Err(_) if retry => Self::sign_in(account).await,
            result => result,
        }
    }

    async fn sign_in(account: &Account) -> Result<Self, ToolError> {
        let endpoint = account.smtp.as_ref().ok_or_else(|| {
            ToolError::unavailable(format!(
                "the mailbox `{}` has no `smtp` server. Ask the operator to set one.",
                account.name
            ))
        })?;
        let credential = account.credential().await?;
        let mut wire = Wire::connect(account, endpoint).await?;
        wire.patience = DATA_PATIENCE;
        let lost = |why: String| {
            ToolError::unavailable(format!("can't talk to {endpoint}: {why}. Try again later."))
        };
        let signed_in = async {
            let hello = ClientId::Ipv4([127, 0, 0, 1].into());
            let connection =
                AsyncSmtpConnection::connect_with_transport(Box::new(wire), &hello).await;
            let mut connection = connection.map_err(|error| lost(said(&error)))?;
            let mechanisms = if credential.is_token {
                &[Mechanism::Xoauth2][..]
            } else {
                &[Mechanism::Plain, Mechanism::Login]
            };
            let credentials =
                Credentials::new(account.login.username.clone(), credential.secret.clone());
            match connection.auth(mechanisms, &credentials).await {
                Ok(_) => Ok(Self(connection)),
                Err(error) => Err(account.refused(&credential, "SMTP", &said(&error)).await),
            }
        };
        timeout(PATIENCE, signed_in)
            .await
            .map_err(|_| lost(format!("no answer for {PATIENCE:?}")))?
    }

    /// Nothing has been sent after this, whatever it returns. One refused recipient ends it for all.
    pub(crate) async fn envelope(
        &mut self,
        from: &Address,
        recipients: &[&Address],
    ) -> Result<(), Unsent> {
        self.step(format!("MAIL FROM:<{from}>"), &format!("the sender {from}")).await?;
        for recipient in recipients {
            self.step(format!("RCPT TO:<{recipient}>"), &format!("the recipient {recipient}"))
                .await?;
        }
        Ok(())
    }

    /// Returns the server's answer, which usually has its id for the message.
    pub(crate) async fn data(&mut self, message: &[u8]) -> Result<String, Unsent> {
        self.step("DATA".into(), "the message").await?;
        // lettre ends the last line itself.
        match self.0.message(message.strip_suffix(b"\r\n").unwrap_or(message)).await {
            Ok(answer) if answer.has_code(250) => {
                Ok(clip(answer.first_line().unwrap_or_default(), 200).into())
            }
            Ok(answer) => Err(Unsent::Unknown(format!("the server answered {}", answer.code()))),
            Err(error) if error.status().is_some() => Err(refusal(&error, "the message")),
            Err(error) => {
                Err(Unsent::Unknown(format!("the server's answer was lost ({})", said(&error))))
            }
        }
    }

    pub(crate) async fn quit(mut self) {
        let _ = timeout(Duration::from_secs(1), self.0.quit()).await;
    }

    async fn step(&mut self, command: String, what: &str) -> Result<(), Unsent> {
        match timeout(PATIENCE, self.0.command(command + "\r\n")).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) => Err(refusal(&error, what)),
            Err(_) => {
                Err(Unsent::Later(format!("the SMTP server gave no answer for {PATIENCE:?}")))
            }
        }
    }
}

fn refusal(error: &Error, what: &str) -> Unsent {
    let why = format!("the SMTP server didn't take {what}: {}", said(error));
    if error.is_permanent() { Unsent::Never(why) } else { Unsent::Later(why) }
}
