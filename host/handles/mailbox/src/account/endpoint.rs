//! A server's address, as the config writes it.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Imap,
    Pop3,
    Smtp,
}

impl Protocol {
    /// The config's key, and the start of a scheme.
    pub fn key(self) -> &'static str {
        match self {
            Self::Imap => "imap",
            Self::Pop3 => "pop3",
            Self::Smtp => "smtp",
        }
    }

    /// The usual ports: with TLS from the start, and with STARTTLS.
    fn ports(self) -> (u16, u16) {
        match self {
            Self::Imap => (993, 143),
            Self::Pop3 => (995, 110),
            Self::Smtp => (465, 587),
        }
    }
}

#[derive(Clone)]
pub struct Endpoint {
    pub protocol: Protocol,
    pub host: String,
    pub port: u16,
    /// Otherwise TLS starts with the connection. There is no third way.
    pub starttls: bool,
}

impl Endpoint {
    pub fn parse(protocol: Protocol, url: &str) -> Result<Self, String> {
        let key = protocol.key();
        let (implicit, upgraded) = protocol.ports();
        let wrong = || {
            format!(
                "write \"{key}s://HOST:{implicit}\" for TLS, or \
                 \"{key}+starttls://HOST:{upgraded}\". Mail is never sent or read in the clear"
            )
        };
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(wrong)?;
        let starttls = match scheme.to_ascii_lowercase().strip_prefix(key) {
            Some("s") => false,
            Some("+starttls") => true,
            _ => return Err(wrong()),
        };
        let rest = rest.trim_end_matches('/');
        if rest.contains('@') {
            return Err("a server's address can't hold a name or a password. Use `username` and \
                        `password`"
                .into());
        }
        let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| wrong())?),
            None => (rest, if starttls { upgraded } else { implicit }),
        };
        let host = host.trim_matches(['[', ']']);
        rustls::pki_types::ServerName::try_from(host)
            .map_err(|_| format!("`{host}` is not a host name"))?;
        Ok(Self { protocol, host: host.into(), port, starttls })
    }

    /// From separate settings. A well-known port decides between the two kinds of TLS, as
    /// `secure` is often wrong for it.
    pub fn from_parts(
        protocol: Protocol,
        host: &str,
        port: Option<u16>,
        secure: Option<bool>,
    ) -> Self {
        let (implicit, upgraded) = protocol.ports();
        let starttls = match port {
            Some(port) if port == implicit => false,
            Some(port) if port == upgraded || port == 25 => true,
            Some(_) => secure == Some(false),
            None => secure.map_or(protocol == Protocol::Smtp, |secure| !secure),
        };
        let port = port.unwrap_or(if starttls { upgraded } else { implicit });
        Self { protocol, host: host.into(), port, starttls }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.protocol.key();
        let tls = if self.starttls { "+starttls" } else { "s" };
        match self.host.contains(':') {
            true => write!(f, "{key}{tls}://[{}]:{}", self.host, self.port),
            false => write!(f, "{key}{tls}://{}:{}", self.host, self.port),
        }
    }
}
