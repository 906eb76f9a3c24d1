//! The tools of the npm package mcp-email, under the same rules as the others.

use haft_sdk::{
    Dir, Error, Read, Result, fit,
    mailbox::{Commit, Filter, Mailbox, Probe, Provider, Request, Sent, providers},
    tool,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    enclose::{File, load},
    given,
    list::{Entry, Messages, search},
    read::{Message, Which, get_message},
};

#[derive(Deserialize, JsonSchema)]
pub struct Recent {
    /// Default 20.
    #[schemars(range(min = 1, max = 200))]
    limit: Option<u32>,
    /// Default 3.
    #[schemars(range(min = 0, max = 36500))]
    days: Option<f64>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct WithUid {
    /// The same as `id`.
    uid: String,
    #[serde(flatten)]
    entry: Entry,
}

/// List the inbox's recent mail, newest first. To search, or for other folders, use list_messages.
#[tool(compat)]
pub fn get_recent_emails(mailbox: Mailbox<Read>, args: Recent) -> Result<Messages<WithUid>> {
    let since = Timestamp::now().as_second()
        - (args.days.filter(|days| *days > 0.0).unwrap_or(3.0) * 86_400.0) as i64;
    let filter = Filter {
        since: Some(since),
        limit: args.limit,
        before: given(args.cursor),
        ..Filter::default()
    };
    search(&mailbox, &filter.into(), |message| WithUid {
        uid: message.id.clone(),
        entry: message.into(),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Uid {
    /// The whole `uid` from get_recent_emails, not a bare number.
    uid: String,
    cursor: Option<String>,
}

/// Read one message. It is the same as get_message.
#[tool(compat)]
pub fn get_email_content(mailbox: Mailbox<Read>, args: Uid) -> Result<Message> {
    get_message(mailbox, Which { id: args.uid, cursor: args.cursor })
}

#[derive(Deserialize, JsonSchema)]
pub struct SendEmail {
    to: Vec<String>,
    subject: String,
    text: String,
    #[serde(default)]
    cc: Vec<String>,
    #[serde(default)]
    bcc: Vec<String>,
    /// The same text as HTML.
    html: Option<String>,
    /// Up to 50, of 25 MiB in all.
    #[serde(default)]
    attachments: Vec<File>,
    /// Which mailbox to send from.
    account: Option<String>,
}

/// Send a new mail, or queue it for a person. `approval_required` means that it is queued: tell the
/// user, and stop. Repeating the same call never sends twice. To answer a message, use claim_thread
/// and create_draft, which keep the reply in its thread.
#[tool(compat, task = haft_sdk::Task::long())]
pub fn send_email(
    mailbox: Mailbox<Commit>,
    files: Option<Dir<Read>>,
    args: SendEmail,
) -> Result<Sent> {
    let SendEmail { to, subject, text, cc, bcc, html, attachments, account } = args;
    let evidence = "None: send_email doesn't ask for any.".into();
    let request = Request {
        account: given(account),
        text,
        html,
        evidence,
        subject: Some(subject),
        to,
        cc,
        bcc,
        ..Request::default()
    };
    mailbox.commit(&mailbox.draft(&request, &load(attachments, files)?)?.draft)
}

#[derive(Serialize, JsonSchema)]
pub struct Providers {
    summary: String,
    providers: Vec<Provider>,
}

/// List the mail providers whose servers Haft knows. For one address's steps, use
/// setup_email_account.
#[tool(compat)]
pub fn list_supported_providers() -> Result<Providers> {
    let providers = providers("")?;
    Ok(Providers {
        summary: format!(
            "{}. Any other IMAP, POP3 or SMTP server with TLS works too.",
            fit::count(providers.len(), "provider", "providers")
        ),
        providers,
    })
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum TestType {
    Smtp,
    Imap,
    #[default]
    Both,
}

#[derive(Deserialize, JsonSchema)]
pub struct TestConnection {
    /// smtp is for sending, and imap for reading.
    #[serde(default, rename = "testType")]
    test_type: TestType,
    /// Which mailbox. Default: the first.
    account: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tested {
    summary: String,
    ok: bool,
    servers: Vec<Probe>,
}

/// Sign in to the mail servers, and say what is wrong if that fails. It reads and sends nothing.
#[tool(compat)]
pub fn test_email_connection(mailbox: Mailbox<Read>, args: TestConnection) -> Result<Tested> {
    let servers = mailbox.probe(
        given(args.account).as_deref(),
        args.test_type != TestType::Smtp,
        args.test_type != TestType::Imap,
    )?;
    let verdicts: Vec<_> = servers
        .iter()
        .map(|probe| {
            format!(
                "{} {}.",
                probe.protocol.to_uppercase(),
                if probe.ok { "works" } else { "failed" }
            )
        })
        .collect();
    let summary = if servers.is_empty() {
        "The mailbox has no such server.".into()
    } else {
        verdicts.join(" ")
    };
    Ok(Tested { summary, ok: !servers.is_empty() && servers.iter().all(|probe| probe.ok), servers })
}

#[derive(Deserialize, JsonSchema)]
pub struct SetUp {
    email: String,
    /// For a company's own domain: a name from list_supported_providers, such as exmail.
    provider: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Steps {
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Provider")]
    servers: Option<Provider>,
    steps: Vec<String>,
}

/// Get an address's mail servers, and the steps by which the user connects it. It changes nothing.
/// Never ask for a password or pass one: the user gives it to Haft directly.
#[tool(compat)]
pub fn setup_email_account(args: SetUp) -> Result<Steps> {
    // It goes into a command that the user is told to run.
    let plain = |c: char| c.is_alphanumeric() || "@.+-_".contains(c);
    let email = Some(args.email.trim()).filter(|email| {
        email.len() < 255 && email.chars().all(plain) && email.starts_with(char::is_alphanumeric)
    });
    let (email, (_, domain)) =
        email.zip(email.and_then(|email| email.split_once('@'))).ok_or_else(|| {
            Error::invalid_arguments("`email` is not a plain address, such as ann@example.com.")
        })?;
    let all = providers(domain)?;
    let domain = domain.to_lowercase();
    let servers = match given(args.provider) {
        None => all.iter().find(|known| known.domains.contains(&domain)),
        Some(name) => {
            Some(all.iter().find(|known| known.provider.eq_ignore_ascii_case(&name)).ok_or_else(
                || {
                    Error::invalid_arguments(format!(
                        "there is no such provider. Use one of: {}.",
                        all.iter().map(|known| &*known.provider).collect::<Vec<_>>().join(", ")
                    ))
                },
            )?)
        }
    };
    let (first, flags, variables) = match servers {
        Some(known) => (
            known.sign_in.clone(),
            format!("--provider {}", known.provider),
            format!("EMAIL_TYPE={}", known.provider),
        ),
        None => (
            "Ask the mail provider for the names of its IMAP and SMTP servers.".into(),
            "--imap imaps://HOST:993 --smtp smtps://HOST:465".into(),
            "EMAIL_IMAP_HOST, EMAIL_SMTP_HOST".into(),
        ),
    };
    let steps = vec![
        first,
        format!(
            "In a terminal, run `haft mail setup {email} {flags}`. It says where the password \
             goes."
        ),
        "Check it with `haft mail test`, and restart Haft with that config.".into(),
        format!(
            "Or, with no config: start `haft serve --mail` with EMAIL_USER={email}, {variables} \
             and EMAIL_PASSWORD in its environment."
        ),
    ];
    Ok(Steps {
        summary: "Nothing was changed. Give the user these steps; the password must not pass \
                  through this chat."
            .into(),
        servers: servers.cloned(),
        steps,
    })
}
