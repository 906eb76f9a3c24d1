//! `haft mail setup`

use std::path::Path;

use haft_mailbox::{Address, Mailboxes, Provider, Setup};
use haft_types::config::Node;

use crate::{
    args::MailSetup,
    config::DEFAULT_NAME,
    failure::{Failure, Result},
    print,
};

fn quote(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// Paths in a config start at the config, and those on the command line start here.
fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.into()).to_string_lossy().into()
}

/// It only appends, so the config's comments and layout stay.
pub fn run(path: Option<&Path>, args: &MailSetup) -> Result {
    let path = path.unwrap_or(DEFAULT_NAME.as_ref());
    let address = Address::parse(&args.address).map_err(|why| Failure::usage(format!("{why}.")))?;
    let provider =
        Provider::find(args.provider.as_deref(), address.domain()).map_err(Failure::usage)?;
    if provider.is_none() && args.imap.is_none() && args.pop3.is_none() {
        let names = haft_mailbox::PROVIDERS
            .iter()
            .map(|provider| provider.name)
            .collect::<Vec<_>>()
            .join(", ");
        return Err(Failure::usage(format!(
            "the servers of {} aren't known. Give --imap imaps://HOST:993 and --smtp \
             smtps://HOST:465, or --provider with one of: {names}.",
            address.domain()
        )));
    }
    let local = address.as_str().split('@').next().unwrap_or_default();
    let name = args
        .name
        .clone()
        .unwrap_or_else(|| local.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let variable = args.password_env.clone().unwrap_or_else(|| {
        let stem = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!(
            "{}{stem}_PASSWORD",
            if stem.starts_with(char::is_alphabetic) { "" } else { "MAIL_" }
        )
    });

    let existing =
        path.exists().then(|| haft_host::Builder::new().config_file(path).load()).transpose()?;
    let root = existing.as_ref().map(|config| config.documents[0].root()).transpose()?;
    let has = |table, key: &str| root.as_ref().and_then(|root| root.get(table)?.get(key)).is_some();
    let plugin = if has("plugins", "mail") { format!("mail_{name}") } else { "mail".into() };
    if has("mailboxes", &name) || has("plugins", &plugin) {
        return Err(Failure::usage(format!(
            "{} already has a mailbox or plugin for `{name}`. Edit it there, or give another \
             --name.",
            path.display()
        )));
    }
    append(
        path,
        &tables(
            args,
            &address,
            &name,
            &plugin,
            &variable,
            provider.is_some() || args.smtp.is_some(),
        ),
    )?;

    print::line(format!(
        "Added the mailbox `{name}` and the plugin `{plugin}` to {}. Next:",
        path.display()
    ));
    let secret = match (&args.password_file, args.token_command.is_empty()) {
        (_, false) => None,
        (Some(file), _) => {
            Some(format!("Put the password in {}, readable only by you.", file.display()))
        }
        (None, _) => Some(format!("Set {variable} to the password, wherever Haft runs.")),
    };
    let steps = provider
        .map(|provider| provider.sign_in.to_owned())
        .into_iter()
        .chain(secret)
        .chain([format!("Run `haft mail test {name}`.")]);
    (1..).zip(steps).for_each(|(number, step)| print::line(format!("  {number}. {step}")));
    Ok(())
}

fn tables(
    args: &MailSetup,
    address: &Address,
    name: &str,
    plugin: &str,
    variable: &str,
    can_send: bool,
) -> String {
    let bare = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c));
    let mut text = format!(
        "[mailboxes.{}]\naddress = {}\n",
        if bare { name.into() } else { quote(name) },
        quote(address.as_str())
    );
    let ca_file = args.ca_file.as_deref().map(absolute);
    let given = [
        ("username", &args.username),
        ("display_name", &args.display_name),
        ("provider", &args.provider),
        ("imap", &args.imap),
        ("pop3", &args.pop3),
        ("smtp", &args.smtp),
        ("ca_file", &ca_file),
    ];
    for (key, value) in given {
        value.iter().for_each(|value| text += &format!("{key} = {}\n", quote(value)));
    }
    text += &match (&args.password_file, &args.token_command[..]) {
        (Some(file), _) => format!("password = {{ file = {} }}\n", quote(&absolute(file))),
        (None, []) => format!("password = {{ env = {} }}\n", quote(variable)),
        (None, words) => format!("token = {{ command = {} }}\n", toml::Value::from(words.to_vec())),
    };
    let (access, hint) = match can_send {
        true => (
            r#""read", "label", "draft""#,
            "Each draft waits for `haft approve`. Add \"send\" to let those with no warning go at \
             once,\n# and recipients = [\"*@customer.example\"] to say who may be written to.",
        ),
        false => (
            r#""read", "label""#,
            "To draft replies, give the mailbox an `smtp` server and add \"draft\".",
        ),
    };
    text + &format!(
        "\n[plugins.{plugin}]\nsource = \"builtin:mail\"\n# {hint}\ngrants.mailbox = {{ mailbox = \
         {}, access = [{access}] }}\n",
        quote(name)
    )
}

fn append(path: &Path, tables: &str) -> Result {
    let refuse = |error: haft_types::config::ConfigError| Failure::usage(format!("{error}."));
    Mailboxes::default()
        .add(Node::parse_document(tables).map_err(refuse)?.get("mailboxes"), Setup::default())
        .map_err(refuse)?;

    let by_hand = |why: String| {
        Failure::failed(format!("{} {why}. Add this to it yourself:\n\n{tables}", path.display()))
    };
    let old = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
        old => old.map_err(|error| by_hand(format!("can't be added to ({error})")))?,
    };
    let gap = if old.is_empty() {
        ""
    } else if old.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let added =
        format!("{gap}{tables}").replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
    // An inline table, for one, can't be extended.
    Node::parse_document(&format!("{}{added}", old.trim_start_matches('\u{feff}')))
        .map_err(|error| by_hand(format!("can't be added to ({error})")))?;
    haft_packages::replace_file(path, (old + &added).as_bytes())
        .map_err(|why| by_hand(format!("is unchanged ({why})")))
}
