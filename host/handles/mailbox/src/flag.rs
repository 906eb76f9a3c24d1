//! `--mail`, which makes a config from environment variables.

use haft_capability::{Flag, FlagArgs};
use serde_json::json;

use crate::{Address, Endpoint, Protocol, Provider};

const PLUGIN: &str = "mail";

pub(crate) struct MailFlag;

impl Flag for MailFlag {
    fn name(&self) -> &'static str {
        "mail"
    }

    fn plugin(&self) -> &'static str {
        PLUGIN
    }

    fn toml(&self, args: &FlagArgs) -> Result<String, String> {
        from_variables(args)
    }

    fn record(&self) -> Option<String> {
        from_variables(&FlagArgs::default()).ok()
    }

    fn restore(&self, recorded: String) -> Result<String, String> {
        if variable("EMAIL_PASSWORD").is_none() {
            return Err(
                "this came from `haft serve --mail`, and Haft keeps no passwords. Run the \
                        command again with EMAIL_PASSWORD set"
                    .into(),
            );
        }
        // A password that is set beside another address is that address's, and mustn't go to these servers.
        match variable("EMAIL_USER") {
            Some(_) => from_variables(&FlagArgs::default()),
            None => Ok(recorded),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Writes a config from the variables that users of mcp-email have. Files in the directories of
/// `args` may be attached.
fn from_variables(args: &FlagArgs) -> Result<String, String> {
    let user = variable("EMAIL_USER").filter(|_| variable("EMAIL_PASSWORD").is_some()).ok_or(
        "set EMAIL_USER to the mailbox's address and EMAIL_PASSWORD to its password. A desktop \
         client takes them in its `env` table",
    )?;
    let address = Address::parse(&user).map_err(|why| format!("EMAIL_USER: {why}"))?;
    let kind = variable("EMAIL_TYPE")
        .filter(|kind| !["auto", "custom"].contains(&kind.to_lowercase().as_str()));
    let provider = Provider::find(kind.as_deref(), address.domain())
        .map_err(|why| format!("EMAIL_TYPE: {why}"))?;
    let preset = provider.map(|provider| provider.preset(address.domain()));

    let only_pop3 = variable("EMAIL_POP3_HOST").is_some() && variable("EMAIL_IMAP_HOST").is_none();
    let (protocol, usual) = match truth("EMAIL_USE_POP3")?.unwrap_or(only_pop3) {
        true => (Protocol::Pop3, preset.as_ref().map(|preset| &*preset.pop3)),
        false => (Protocol::Imap, preset.as_ref().map(|preset| &*preset.imap)),
    };
    let incoming = server(protocol, usual)?.ok_or_else(|| {
        format!(
            "the servers of {} aren't known. Set EMAIL_{}_HOST and EMAIL_SMTP_HOST, or name the \
             provider in EMAIL_TYPE",
            address.domain(),
            protocol.key().to_uppercase()
        )
    })?;
    let smtp = server(Protocol::Smtp, preset.as_ref().map(|preset| &*preset.smtp))?;
    let access = &["read", "label", "draft"][..if smtp.is_some() { 3 } else { 2 }];

    let mut mailbox = json!({ "address": address, "username": user, "password": { "env": "EMAIL_PASSWORD" }, protocol.key(): incoming });
    let ca_file = variable("EMAIL_CA_FILE")
        .and_then(|path| Some(std::path::absolute(path).ok()?.to_str()?.to_owned()));
    for (key, value) in [
        ("provider", provider.map(|provider| provider.name.into())),
        ("smtp", smtp),
        ("ca_file", ca_file),
    ] {
        if let Some(value) = value {
            mailbox[key] = value.into();
        }
    }
    let files: Vec<_> = args.dirs.iter().map(|dir| args.read_only(dir)).collect();
    let grants = json!({ "mailbox": { "mailbox": "email", "access": access }, "files": files });
    let plugin =
        json!({ "source": "builtin:mail", "prefix": "", "compat": true, "grants": grants });
    let config = json!({ "mailboxes": { "email": mailbox }, "plugins": { PLUGIN: plugin } });
    toml::to_string(&config).map_err(|error| error.to_string())
}

fn truth(name: &str) -> Result<Option<bool>, String> {
    let parse = |value: String| match value.to_lowercase().as_str() {
        "true" | "1" | "yes" => Ok(true),
        "false" | "0" | "no" => Ok(false),
        _ => Err(format!("{name} is `{value}`, but must be true or false")),
    };
    variable(name).map(parse).transpose()
}

/// `usual` is the provider's.
fn server(protocol: Protocol, usual: Option<&str>) -> Result<Option<String>, String> {
    let name = |part| format!("EMAIL_{}_{part}", protocol.key().to_uppercase());
    let port = variable(&name("PORT")).map(|port| {
        port.parse().map_err(|_| format!("{} is `{port}`, but must be a port number", name("PORT")))
    });
    let port = port.transpose()?;
    let secure = truth(&name("SECURE"))?;
    let host = match (variable(&name("HOST")), usual) {
        (Some(host), _) => host,
        (None, Some(usual)) if port.is_some() => Endpoint::parse(protocol, usual)?.host,
        (None, usual) => return Ok(usual.map(String::from)),
    };
    let url = Endpoint::from_parts(protocol, &host, port, secure).to_string();
    Endpoint::parse(protocol, &url)
        .map_err(|_| format!("{} is `{host}`, but must be a host name alone", name("HOST")))?;
    Ok(Some(url))
}
