//! Tell people, through a webhook or by mail. The operator fixes every destination, and a caller picks only among them.

mod webhook;

use std::collections::BTreeMap;

use haft_sdk::{
    Error, ReadWrite, Result, Settings, Slot, Write, context, fit,
    http::Http,
    keyvalue::KeyValue,
    mailbox::{Commit, Mailbox, Request},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use webhook::Format;

haft_sdk::plugin! {
    name: "notify",
    slots: [
        Slot::new("hooks", "Webhooks. Each grant's `name` is a channel.").many(),
        Slot::new("mailbox", "Optional: the mailbox that mail channels send from."),
        Slot::new("store", "Optional: where on_change keeps what it last said."),
    ],
    validate: validate,
    tools: [send, on_change],
}

#[derive(Deserialize, JsonSchema)]
struct Options {
    /// The form of each webhook that doesn't take plain JSON.
    #[serde(default)]
    formats: BTreeMap<String, Format>,
    /// Channels that are lists of addresses.
    #[serde(default)]
    mail: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Hook {
    name: Option<String>,
    url: String,
}

impl Hook {
    fn channel(&self) -> &str {
        self.name.as_deref().unwrap_or("default")
    }
}

fn validate(options: Options, grants: &Value) -> Result<()> {
    let hooks: Vec<Hook> = serde_json::from_value(grants["hooks"].clone()).unwrap_or_default();
    let problem = match options
        .formats
        .keys()
        .find(|name| hooks.iter().all(|hook| hook.channel() != *name))
    {
        Some(name) => format!("`formats` has `{name}`, and no grant in `hooks` has that `name`"),
        None if !options.mail.is_empty() && grants["mailbox"].is_null() => {
            "its `mail` channels need a `mailbox` grant".into()
        }
        None if hooks.iter().enumerate().any(|(at, hook)| {
            hooks[..at]
                .iter()
                .any(|other| other.url == hook.url || other.channel() == hook.channel())
        }) =>
        {
            "each grant in `hooks` needs its own `name`, and its own `http`".into()
        }
        None => return Ok(()),
    };
    Err(Error::invalid_arguments(problem))
}

#[derive(Deserialize, JsonSchema)]
struct Notice {
    /// One of the operator's channels. Default: the first.
    channel: Option<String>,
    /// One line.
    #[schemars(length(min = 1, max = 200))]
    title: String,
    /// Plain text. What is too long for the channel is cut.
    #[serde(default)]
    text: String,
    /// Passed on as it is to a plain JSON webhook, and left out of the others.
    #[serde(default)]
    data: Value,
}

#[derive(Serialize, JsonSchema)]
struct Notified {
    summary: String,
    sent: bool,
}

fn deliver(
    hooks: Option<Http<Write>>,
    mailbox: Option<Mailbox<Commit>>,
    options: &Options,
    notice: &Notice,
) -> Result<Notified> {
    let all: Vec<Hook> = context::grants("hooks")?;
    let channels = || all.iter().map(Hook::channel).chain(options.mail.keys().map(String::as_str));
    let channel = notice.channel.as_deref().or(channels().next()).unwrap_or_default();
    match (
        hooks.zip(all.iter().find(|hook| hook.channel() == channel)),
        mailbox.zip(options.mail.get(channel)),
    ) {
        (Some((http, hook)), _) => webhook::post(
            &http,
            &hook.url,
            options.formats.get(channel).copied().unwrap_or_default(),
            notice,
        )?,
        (None, Some((mailbox, to))) => {
            let subject = Some(notice.title.split_whitespace().collect::<Vec<_>>().join(" "));
            let text = format!("{}\n\n{}", notice.title, notice.text);
            let evidence = format!("A notification for the channel `{channel}`.");
            mailbox.commit(
                &mailbox
                    .draft(
                        &Request { to: to.clone(), subject, text, evidence, ..Request::default() },
                        &[],
                    )?
                    .draft,
            )?;
        }
        (None, None) => {
            return Err(Error::not_found(match channels().collect::<Vec<_>>().join(", ") {
                none if none.is_empty() => "there is no channel. The operator must grant `hooks` \
                                            with methods = [\"POST\"], or set `mail`."
                    .into(),
                known => {
                    format!("there is no channel `{}`. There are: {known}.", fit::clip(channel, 60))
                }
            }));
        }
    }
    Ok(Notified { summary: format!("Sent to {channel}: {}", notice.title), sent: true })
}

/// Send a short message to people, through one of the operator's channels: a chat's webhook, or a
/// list of addresses. It can't be taken back. For something that lasts, such as an incident, use
/// on_change.
#[tool]
fn send(
    hooks: Option<Http<Write>>,
    mailbox: Option<Mailbox<Commit>>,
    settings: Settings<Options>,
    args: Notice,
) -> Result<Notified> {
    deliver(hooks, mailbox, &settings, &args)
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    /// What the state is of.
    #[schemars(length(min = 1, max = 20_000))]
    key: String,
    /// Any word. Each key starts as "ok".
    #[schemars(length(min = 1, max = 100))]
    state: String,
    #[serde(flatten)]
    notice: Notice,
}

/// As send, but only if `state` is not what it was last time for this `key`. So people hear once of
/// an incident, and once of its end. If `sent` is false, they already know.
#[tool]
fn on_change(
    hooks: Option<Http<Write>>,
    mailbox: Option<Mailbox<Commit>>,
    store: KeyValue<ReadWrite>,
    settings: Settings<Options>,
    args: Change,
) -> Result<Notified> {
    let key: String = Sha256::digest(&args.key).iter().map(|byte| format!("{byte:02x}")).collect();
    if store.get(&key)?.map_or_else(|| b"ok".into(), |known| known.value) == args.state.as_bytes() {
        return Ok(Notified {
            summary: format!("Nothing was sent, as it is still `{}`.", args.state),
            sent: false,
        });
    }
    // Noted afterwards: hearing twice after a crash is better than never hearing.
    let notified = deliver(hooks, mailbox, &settings, &args.notice)?;
    store.set(&key, &args.state, None).map(|()| notified)
}
