//! One `[mailboxes.NAME]` table, checked.

mod endpoint;
mod login;
mod providers;

use std::{path::PathBuf, sync::Arc};

pub use endpoint::{Endpoint, Protocol};
use haft_net::Trust;
use haft_store::Store;
use haft_types::{
    SecretRef, Span, ToolError,
    config::{ConfigError, Node},
    schema::each_required,
};
pub(crate) use login::Login;
pub(crate) use providers::is_public;
pub use providers::{PROVIDERS, Preset, Provider};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::task::TaskTracker;

use crate::{Setup, address::Address, folder::Role, session::Pool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "mailbox", extend("oneOf" = each_required(&["password", "token", "oauth"])))]
pub(crate) struct Table {
    /// What mail is sent from.
    address: String,
    /// Who signs in. The default is the address.
    username: Option<String>,
    /// The sender's name on each draft.
    display_name: Option<String>,
    /// Text that ends each draft.
    signature: Option<String>,
    /// Other addresses of this mailbox, which a reply leaves out.
    #[serde(default)]
    aliases: Vec<String>,
    /// Colleagues' domains. The default is the address's own, unless it is a public provider's.
    internal_domains: Option<Vec<String>>,
    /// Gives the servers. The default is found from the address.
    #[schemars(with = "Option<Provider>")]
    provider: Option<String>,
    /// imaps://HOST:993, or imap+starttls://HOST:143.
    imap: Option<String>,
    /// In place of `imap`: pop3s://HOST:995, or pop3+starttls://HOST:110.
    pop3: Option<String>,
    /// smtps://HOST:465, or smtp+starttls://HOST:587.
    smtp: Option<String>,
    /// Trust only the certificate authorities in this file.
    ca_file: Option<PathBuf>,
    /// The account's password.
    #[serde(rename = "password")]
    #[schemars(with = "Option<SecretRef>")]
    _password: Option<serde::de::IgnoredAny>,
    /// In place of `password`: an OAuth access token.
    token: Option<SecretRef>,
    /// In place of `password`: what Haft renews an access token with.
    oauth: Option<login::OAuth>,
    /// The folder of sent mail, if neither the server nor its name says.
    sent_folder: Option<String>,
    /// The folder of drafts, if neither the server nor its name says.
    drafts_folder: Option<String>,
    /// The archive folder, if neither the server nor its name says.
    archive_folder: Option<String>,
    /// Put a copy of sent mail in its folder. The default is true, but for Gmail and Outlook.
    file_sent: Option<bool>,
    /// How long a claim or a draft lasts.
    #[schemars(extend("default" = "3d"))]
    draft_lifetime: Option<Span>,
    /// How long a call waits for a send before it answers with what is known.
    #[schemars(extend("default" = "45s"))]
    wait: Option<Span>,
}

pub(crate) struct Account {
    /// In the config.
    pub name: String,
    pub address: Address,
    pub display_name: Option<String>,
    pub signature: Option<String>,
    pub internal_domains: Vec<String>,
    /// IMAP or POP3.
    pub incoming: Endpoint,
    pub smtp: Option<Endpoint>,
    pub trust: Trust,
    pub login: Login,
    /// The folders that the operator named for these roles.
    pub roles: Vec<(Role, String)>,
    pub file_sent: bool,
    /// Of a claim, of a draft, and of a draft from when it is queued.
    pub lifetime: Span,
    /// How long a call waits for a send. Clients give up after about a minute.
    pub wait: Span,
    pub pool: Pool,
    pub setup: Arc<Setup>,
    /// The sends under way, which Haft waits for before it exits.
    pub sends: TaskTracker,
    aliases: Vec<Address>,
}

impl Account {
    pub(crate) fn parse(
        name: String,
        node: &Node<'_>,
        setup: Arc<Setup>,
        sends: TaskTracker,
    ) -> Result<Self, ConfigError> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(node.error("a mailbox's name has only letters, digits, `_` and `-`"));
        }
        let table: Table = node.parse()?;
        let parse_address =
            |key, text: &String| Address::parse(text).map_err(|why| node.error_at(key, why));
        let address = parse_address("address", &table.address)?;
        let provider = Provider::find(table.provider.as_deref(), address.domain())
            .map_err(|why| node.error_at("provider", why))?;
        let (incoming, smtp) =
            servers(node, &table, provider.map(|provider| provider.preset(address.domain())))?;
        for (key, text) in [("display_name", &table.display_name), ("username", &table.username)] {
            if text.as_ref().is_some_and(|text| text.contains(char::is_control) || text.len() > 300)
            {
                return Err(node.error_at(key, format!("`{key}` must be one short line")));
            }
        }
        let internal_domains = match &table.internal_domains {
            Some(domains) => {
                let each = domains
                    .iter()
                    .map(|domain| crate::address::domain(domain.trim_start_matches('@')));
                each.collect::<Option<_>>().ok_or_else(|| {
                    node.error_at(
                        "internal_domains",
                        "write each as a plain domain, such as \"corp.example\". It covers its \
                         subdomains",
                    )
                })?
            }
            None if is_public(address.domain()) => Vec::new(),
            None => vec![address.domain().into()],
        };
        let roles = [
            (Role::Sent, table.sent_folder),
            (Role::Drafts, table.drafts_folder),
            (Role::Archive, table.archive_folder),
        ];
        let username = table.username.unwrap_or_else(|| address.to_string());
        Ok(Self {
            aliases: table
                .aliases
                .iter()
                .map(|alias| parse_address("aliases", alias))
                .collect::<Result<_, _>>()?,
            login: Login::check(node, username, table.token, table.oauth, provider, &setup)?,
            trust: Trust::new(table.ca_file, &setup.base, &setup.fences),
            roles: roles.into_iter().filter_map(|(role, folder)| Some((role, folder?))).collect(),
            file_sent: table.file_sent.unwrap_or(!provider.is_some_and(Provider::files_sent_mail)),
            lifetime: table.draft_lifetime.unwrap_or(Span::seconds(3 * 86_400)),
            wait: table.wait.unwrap_or(Span::seconds(45)),
            display_name: table.display_name.filter(|name| !name.trim().is_empty()),
            signature: table.signature.filter(|signature| !signature.trim().is_empty()),
            pool: Pool::new(incoming.protocol),
            name,
            address,
            internal_domains,
            incoming,
            smtp,
            setup,
            sends,
        })
    }

    /// What the state knows it by, so that configs which name it differently share its history.
    pub(crate) fn key(&self) -> String {
        self.address.as_str().to_ascii_lowercase()
    }

    pub(crate) fn store(&self) -> Result<&Store, ToolError> {
        self.setup.store.as_ref().ok_or_else(|| ToolError::unavailable("Haft has no state open."))
    }

    pub(crate) fn is_pop3(&self) -> bool {
        self.incoming.protocol == Protocol::Pop3
    }

    pub(crate) fn is_own(&self, address: &str) -> bool {
        self.aliases.iter().chain([&self.address]).any(|own| own.is(address))
    }

    pub(crate) fn is_internal(&self, address: &str) -> bool {
        let domain = crate::address::domain_of(address);
        self.is_own(address)
            || self
                .internal_domains
                .iter()
                .any(|internal| crate::address::is_within(domain, internal))
    }
}

fn servers(
    node: &Node<'_>,
    table: &Table,
    preset: Option<Preset>,
) -> Result<(Endpoint, Option<Endpoint>), ConfigError> {
    let parse = |protocol: Protocol, url: &String| {
        Endpoint::parse(protocol, url).map_err(|why| node.error_at(protocol.key(), why))
    };
    let incoming = match (&table.imap, &table.pop3, &preset) {
        (Some(_), Some(_), _) => {
            return Err(node.error_at("pop3", "give `imap` or `pop3`, not both. IMAP can do more"));
        }
        (None, Some(url), _) => parse(Protocol::Pop3, url)?,
        (Some(url), ..) | (None, None, Some(Preset { imap: url, .. })) => {
            parse(Protocol::Imap, url)?
        }
        (None, None, None) => {
            let names: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
            return Err(node.error_at(
                "address",
                format!(
                    "this address's servers aren't known. Give `imap` and `smtp`, such as imap = \
                     \"imaps://HOST:993\", or a `provider`: {}",
                    names.join(", ")
                ),
            ));
        }
    };
    let smtp = table.smtp.as_ref().or(preset.as_ref().map(|preset| &preset.smtp));
    Ok((incoming, smtp.map(|url| parse(Protocol::Smtp, url)).transpose()?))
}
