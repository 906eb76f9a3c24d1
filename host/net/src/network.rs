//! Where a name may lead. The addresses that are checked are the ones that are connected to.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, ToSocketAddrs},
    sync::Arc,
};

use haft_types::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Host;

/// Looks a name up. It may block.
pub type Resolver = Arc<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

pub fn system_resolver(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

/// The addresses that one grant may connect to.
#[derive(Clone)]
pub struct Reachable {
    /// Beside the public internet.
    pub networks: Vec<Network>,
    /// Whether the operator wrote the host. An address or `localhost` then grants itself.
    pub names_its_host: bool,
    pub resolver: Resolver,
}

impl Reachable {
    /// Where `host` leads, if all of that is allowed. This blocks.
    pub fn addresses(&self, host: &str) -> Result<Vec<IpAddr>, ToolError> {
        let unknown =
            || ToolError::unavailable("the server's name can't be looked up. Check the URL.");
        let host = Host::parse(host).map_err(|_| unknown())?;
        let (addresses, host) = match &host {
            Host::Domain(name) => {
                ((self.resolver)(name).unwrap_or_default(), Host::Domain(name.as_str()))
            }
            Host::Ipv4(address) => (vec![(*address).into()], Host::Ipv4(*address)),
            Host::Ipv6(address) => (vec![(*address).into()], Host::Ipv6(*address)),
        };
        let named = Network::named_by(&host).filter(|_| self.names_its_host);
        let is_closed =
            |network: &Network| !self.networks.contains(network) && named != Some(*network);
        match addresses.iter().filter_map(|address| Network::of(*address)).find(is_closed) {
            Some(network) => Err(ToolError::denied(format!(
                "the URL leads to a {network} address, which wasn't granted. If that is meant, \
                 the operator can add networks = [\"{network}\"]."
            ))),
            None if addresses.is_empty() => Err(unknown()),
            None => Ok(addresses),
        }
    }

    /// As [`addresses`](Self::addresses), on a thread that may block.
    pub async fn look_up(self, host: String) -> Result<Vec<IpAddr>, ToolError> {
        let found = tokio::task::spawn_blocking(move || self.addresses(&host)).await;
        found.unwrap_or_else(|_| Err(ToolError::own_fault()))
    }
}

/// The kinds of address that aren't on the public internet.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Network {
    Loopback,
    Private,
    LinkLocal,
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["loopback", "private", "link-local"][*self as usize])
    }
}

impl Network {
    pub const ALL: [Self; 3] = [Self::Loopback, Self::Private, Self::LinkLocal];

    /// What the operator has granted by writing this host.
    pub fn named_by(host: &Host<&str>) -> Option<Self> {
        match *host {
            Host::Domain(name) => (name == "localhost").then_some(Self::Loopback),
            Host::Ipv4(address) => Self::of(address.into()),
            Host::Ipv6(address) => Self::of(address.into()),
        }
    }

    /// `None` is public. Whatever is reserved counts as private.
    pub fn of(address: IpAddr) -> Option<Self> {
        let embedded = |high: u16, low: u16| {
            Self::of(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
        };
        match address {
            IpAddr::V4(address) => match address.octets() {
                [0 | 127, ..] => Some(Self::Loopback),
                [169, 254, ..] => Some(Self::LinkLocal),
                [10 | 224.., ..]
                | [100, 64..=127, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18 | 19, ..] => Some(Self::Private),
                _ => None,
            },
            IpAddr::V6(address) => match address.segments() {
                // Mapped, compatible (which takes in :: and ::1), NAT64 and 6to4 addresses stand for an IPv4 one.
                [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
                | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
                | [0x2002, high, low, ..] => embedded(high, low),
                [0xfe80..=0xfebf, ..] => Some(Self::LinkLocal),
                // Teredo hides an IPv4 address too.
                [0x2001, 0, ..] => Some(Self::Private),
                [0x2000..=0x3fff, ..] => None,
                _ => Some(Self::Private),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Network::*, *};

    #[test]
    fn each_spelling_of_an_address_has_its_kind() {
        for (kind, addresses) in [
            (Some(Loopback), "127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 2002:7f00:1::"),
            (
                Some(Private),
                "10.1.1.1 172.31.0.1 192.168.0.1 100.64.0.1 224.0.0.1 fd00::1 64:ff9b::a00:1",
            ),
            (Some(LinkLocal), "169.254.1.1 fe80::1 ::ffff:169.254.1.1"),
            (None, "203.0.113.7 172.32.0.1 2001:db8::1 64:ff9b::cb00:7107"),
        ] {
            addresses.split(' ').for_each(|address| {
                assert_eq!(Network::of(address.parse().unwrap()), kind, "{address}")
            });
        }
    }

    #[test]
    fn random_inner_addresses_are_never_public_however_they_are_wrapped() {
        haft_random::cases(5000, |random| {
            let first = random.pick(&[0, 10, 127, 169, 172, 192, 203, 224, 255]);
            let [b, c, d] = [(); 3].map(|()| random.below(256) as u8);
            let address = Ipv4Addr::new(first, random.pick(&[b, b, 16, 31, 168, 254]), c, d);
            let is_inner = address.is_loopback()
                || address.is_private()
                || address.is_link_local()
                || address.is_multicast();
            let kind = Network::of(address.into());
            assert!(kind.is_some() || !is_inner, "{address}");
            let bits = u128::from(address.to_bits());
            for wrapped in
                [bits, 0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80]
            {
                assert_eq!(
                    Network::of(std::net::Ipv6Addr::from(wrapped).into()),
                    kind,
                    "{address}"
                );
            }
        });
    }
}
