//! A `hosts` list: all the servers that a container may reach.

use std::{collections::BTreeSet, fmt};

use rustls::server::Acceptor;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Host;

const HTTP: u16 = 80;
const HTTPS: u16 = 443;
const LOCALHOST: &str = "localhost";

/// For example `["api.example", "*.cdn.example", "db.example:5432"]`. The default port is 443.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Hosts(#[schemars(with = "Vec<String>")] Vec<Entry>);

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Entry {
    name: Name,
    port: Option<u16>,
}

#[derive(Clone, PartialEq)]
enum Name {
    Any,
    Under(String),
    Exact(String),
}

impl TryFrom<String> for Entry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mistake = || {
            format!(
                "`{text}` is not a host. Write one such as \"api.example\", \"*.example.com\" or \
                 \"db.example:5432\", with no scheme or path"
            )
        };
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) => {
                (name, Some(port.parse().ok().filter(|port| *port > 0).ok_or_else(mistake)?))
            }
            None => (&*text, None),
        };
        if name == "*" {
            return Ok(Self { name: Name::Any, port });
        }
        let domain = name.strip_prefix("*.");
        let name = match Host::parse(domain.unwrap_or(name).trim_end_matches('.')) {
            Ok(Host::Domain(name)) if name.contains('*') => return Err(mistake()),
            Ok(Host::Domain(name)) if domain.is_none() => Name::Exact(name),
            Ok(Host::Domain(name)) if has_one_owner(&name, &format!("a.{name}")) => {
                Name::Under(name)
            }
            Ok(Host::Domain(name)) => {
                return Err(format!(
                    "anybody can have a name under `{name}`. Name the hosts, or write \"*\" for \
                     any"
                ));
            }
            Ok(Host::Ipv4(std::net::Ipv4Addr::LOCALHOST)) => Name::Exact(LOCALHOST.into()),
            Ok(_) => {
                return Err(format!(
                    "a container reaches a host by its name, and `{name}` is an address. Use its \
                     name, or give it one in /etc/hosts"
                ));
            }
            Err(_) => return Err(mistake()),
        };
        Ok(Self { name, port })
    }
}

impl Entry {
    fn has_name(&self, name: &str) -> bool {
        match &self.name {
            Name::Any => name != LOCALHOST,
            Name::Exact(own) => own == name,
            Name::Under(domain) => {
                name.strip_suffix(domain).is_some_and(|rest| rest.len() > 1 && rest.ends_with('.'))
                    && has_one_owner(domain, name)
            }
        }
    }

    fn has_port(&self, port: u16) -> bool {
        match self.port {
            Some(own) => own == port,
            None => port == HTTPS || (port == HTTP && self.name == Name::Any),
        }
    }
}

impl Hosts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has `*`, and so doesn't say where data may go.
    pub fn is_open(&self) -> bool {
        self.0.iter().any(|entry| entry.name == Name::Any)
    }

    pub fn allows(&self, name: &str, port: u16) -> bool {
        self.0.iter().any(|entry| entry.has_name(name) && entry.has_port(port))
    }

    /// Whether the operator wrote this very name.
    pub fn names(&self, name: &str) -> bool {
        self.0.iter().any(|entry| matches!(&entry.name, Name::Exact(own) if own == name))
    }

    /// Those that it names, and the web's two.
    pub fn ports(&self) -> BTreeSet<u16> {
        self.0.iter().filter_map(|entry| entry.port).chain([HTTP, HTTPS]).collect()
    }

    /// Whether a connection must open with a TLS [`Greeting`] for its own name. One address often
    /// serves many owners' sites, and the greeting picks among them.
    pub fn needs_greeting(&self, name: &str, port: u16) -> bool {
        port == HTTPS && name != LOCALHOST && !self.is_open()
    }

    /// The entry that would allow a connection.
    pub fn entry_for(name: &str, port: Option<u16>) -> String {
        match port {
            None | Some(HTTPS) => name.into(),
            Some(port) => format!("{name}:{port}"),
        }
    }

    /// The config's line for this list with one more entry.
    pub fn line_with(&self, entry: &str) -> String {
        let own = self.0.iter().map(Entry::to_string);
        format!("hosts = {:?}", own.chain([entry.into()]).collect::<Vec<_>>())
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Name::Any => f.write_str("*"),
            Name::Under(domain) => write!(f, "*.{domain}"),
            Name::Exact(name) => f.write_str(name),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl fmt::Display for Hosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each: Vec<_> = self.0.iter().map(Entry::to_string).collect();
        f.write_str(&if each.is_empty() { "no host".into() } else { each.join(", ") })
    }
}

/// What the first bytes of a connection are.
#[derive(Debug, PartialEq)]
pub enum Greeting {
    Incomplete,
    /// The start of TLS, for the server of this name.
    For(String),
    /// Anything else.
    Nameless,
}

impl Greeting {
    pub fn of(mut bytes: &[u8]) -> Self {
        let mut acceptor = Acceptor::default();
        while !bytes.is_empty() {
            let read = acceptor.read_tls(&mut bytes).ok();
            match read.and_then(|_| acceptor.accept().ok()) {
                Some(None) => {}
                Some(Some(accepted)) => {
                    let hello = accepted.client_hello();
                    return hello.server_name().map_or(Self::Nameless, |it| Self::For(it.into()));
                }
                None => return Self::Nameless,
            }
        }
        Self::Incomplete
    }
}

/// Whether a wildcard for the names under `domain` names `host`, which is one of them. It doesn't if
/// anybody can register such a name, as under `com` or `github.io`.
pub fn has_one_owner(domain: &str, host: &str) -> bool {
    let suffix = psl::suffix(host.as_bytes()).filter(psl::Suffix::is_known);
    suffix.is_none_or(|suffix| suffix.as_bytes().len() < domain.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(entries: &[&str]) -> Result<Hosts, String> {
        entries.iter().map(|text| text.to_string().try_into()).collect::<Result<_, _>>().map(Hosts)
    }

    #[test]
    fn a_host_is_allowed_only_on_its_port() {
        let list = hosts(&["API.example.", "*.amazonaws.com", "127.0.0.1:8080", "bücher.test:80"]);
        let list = list.unwrap();
        for (name, port, expected) in [
            ("api.example", 443, true),
            ("api.example", 80, false),
            ("a.api.example", 443, false),
            ("sts.amazonaws.com", 443, true),
            ("amazonaws.com", 443, false),
            ("evil.s3.amazonaws.com", 443, false),
            ("localhost", 8080, true),
            ("localhost", 443, false),
            ("xn--bcher-kva.test", 80, true),
        ] {
            assert_eq!(list.allows(name, port), expected, "{name}:{port}");
        }
        let any = hosts(&["*"]).unwrap();
        assert!(any.allows("a.test", 80) && !any.allows("a.test", 22));
        assert!(!any.allows("localhost", 443));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in ["https://a.test", "a.test/v1", "a.test:0", "", "a*.test", "*.com", "10.0.0.1"]
        {
            assert!(hosts(&[text]).is_err(), "{text}");
        }
    }

    #[test]
    fn random_names_are_allowed_only_if_listed_or_under_a_wildcard() {
        let list = hosts(&["api.test", "*.cdn.test"]).unwrap();
        let mut allowed = 0;
        haft_random::cases(20_000, |random| {
            let name = random.text(&["api", "cdn", ".", ".", "x", ".test", ".cdn.test"], 4);
            let labels: Vec<_> = name.split('.').collect();
            let is_under = labels.ends_with(&["cdn", "test"]) && name.len() > ".cdn.test".len();
            assert_eq!(list.allows(&name, 443), name == "api.test" || is_under, "{name}");
            allowed += usize::from(list.allows(&name, 443));
        });
        assert!(allowed > 100, "{allowed}");
    }

    #[test]
    fn a_greeting_names_its_server_once_it_is_whole() {
        let config = rustls::ClientConfig::builder_with_provider(crate::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        let name = "api.test".try_into().unwrap();
        let mut bytes = Vec::new();
        rustls::ClientConnection::new(config.into(), name).unwrap().write_tls(&mut bytes).unwrap();
        assert_eq!(Greeting::of(&bytes), Greeting::For("api.test".into()));
        assert_eq!(Greeting::of(&bytes[..50]), Greeting::Incomplete);
        assert_eq!(Greeting::of(b"GET / HTTP/1.1\r\n"), Greeting::Nameless);
    }

    #[test]
    fn a_wildcard_names_nobody_where_anybody_can_have_a_name() {
        for (domain, host, expected) in [
            ("example.com", "a.b.example.com", true),
            ("example.co.uk", "a.example.co.uk", true),
            ("corp", "wiki.corp", true),
            ("ours.github.io", "a.ours.github.io", true),
            ("com", "evil.com", false),
            ("co.uk", "evil.co.uk", false),
            ("github.io", "evil.github.io", false),
            ("amazonaws.com", "evil.s3.amazonaws.com", false),
        ] {
            assert_eq!(has_one_owner(domain, host), expected, "{host}");
        }
    }
}
