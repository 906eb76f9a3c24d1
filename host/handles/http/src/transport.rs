//! Sending one request that has been allowed, to an address that is allowed too.

use std::{
    fmt,
    io::Read,
    net::{IpAddr, SocketAddr},
    sync::OnceLock,
    time::Duration,
};

use haft_net::{Network, Reachable, Resolver, Trust};
use haft_types::{ByteSize, Code, ToolError};
use ureq::{
    Agent, Proxy,
    config::Config,
    http::{Request, Response, Uri},
    unversioned::{
        resolver::{self, ResolvedSocketAddrs},
        transport::{DefaultConnector, NextTimeout},
    },
};

pub(crate) struct Transport {
    pub trust: Trust,
    pub proxy: Option<Proxy>,
    pub networks: Vec<Network>,
    /// Then the operator, and not the plugin, wrote the host of every request.
    pub names_its_host: bool,
    pub max_response: ByteSize,
    pub resolver: Resolver,
    /// Each grant has its own, so that none reuses a connection that another's rules allowed.
    pub agent: OnceLock<Agent>,
}

/// ureq connects only to what this returns, so a name can't lead elsewhere after its check.
#[derive(Clone)]
struct Checking(Reachable);

impl fmt::Debug for Checking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Checking")
    }
}

impl Checking {
    fn addresses(&self, uri: &Uri) -> Result<Vec<IpAddr>, ToolError> {
        self.0.addresses(uri.host().unwrap_or_default())
    }
}

impl resolver::Resolver for Checking {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let port =
            uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let mut found = self.empty();
        let addresses = self.addresses(uri).map_err(|error| ureq::Error::Other(error.into()))?;
        addresses
            .into_iter()
            .take(16)
            .for_each(|address| found.push(SocketAddr::new(address, port)));
        Ok(found)
    }
}

impl Transport {
    /// `trusts_all` is for when the only name that is connected to is the operator's proxy.
    fn checking(&self, trusts_all: bool) -> Checking {
        Checking(Reachable {
            networks: if trusts_all { Network::ALL.into() } else { self.networks.clone() },
            names_its_host: self.names_its_host,
            resolver: self.resolver.clone(),
        })
    }

    pub(crate) fn agent(&self) -> Result<&Agent, ToolError> {
        if let Some(agent) = self.agent.get() {
            return Ok(agent);
        }
        let config =
            self.trust.http_config().map_err(|why| ToolError::unavailable(format!("{why}.")))?;
        // With no proxy of its own, a grant doesn't take the environment's, which would hide where a name leads.
        let config = config.proxy(self.proxy.clone()).allow_non_standard_methods(false).build();
        Ok(self.agent.get_or_init(|| {
            Agent::with_parts(config, DefaultConnector::new(), self.checking(self.proxy.is_some()))
        }))
    }

    /// This blocks.
    pub(crate) fn send(
        &self,
        request: Request<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Response<Vec<u8>>, ToolError> {
        // A proxy looks the name up by itself, and may know names that this machine doesn't.
        if self.proxy.is_some()
            && let Err(error) = self.checking(false).addresses(request.uri())
            && error.code == Code::Denied
        {
            return Err(error);
        }
        let agent = self.agent()?;
        let response = match request.body().is_empty()
            && !["POST", "PUT", "PATCH"].contains(&request.method().as_str())
        {
            true => agent.run(
                agent.configure_request(request.map(drop)).timeout_global(Some(timeout)).build(),
            ),
            false => {
                agent.run(agent.configure_request(request).timeout_global(Some(timeout)).build())
            }
        };
        let (parts, body) = response.map_err(failed)?.into_parts();
        let mut bytes = Vec::new();
        body.into_reader()
            .take(self.max_response.0 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| ToolError { answer_lost: true, ..failed(error.into()) })?;
        if bytes.len() > self.max_response.as_usize() {
            return Err(ToolError::lost_answer(
                Code::Failed,
                &format!("the response is larger than {}.", self.max_response),
                "Ask for less, or have the operator raise `max_response`.",
            ));
        }
        Ok(Response::from_parts(parts, bytes))
    }
}

fn failed(error: ureq::Error) -> ToolError {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    let lost_answer = |code, what: &str| ToolError::lost_answer(code, what, "");
    match error {
        ureq::Error::Other(ref inner) if let Some(own) = inner.downcast_ref::<ToolError>() => {
            own.clone()
        }
        ureq::Error::Timeout(_) => lost_answer(Code::Timeout, "the server didn't answer in time."),
        ureq::Error::Io(lost)
            if matches!(
                lost.kind(),
                UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe
            ) =>
        {
            lost_answer(Code::Unavailable, &format!("the server hung up ({lost})."))
        }
        ureq::Error::LargeResponseHeader(..) => {
            lost_answer(Code::Failed, "the response's headers are larger than 64KiB.")
        }
        ureq::Error::Protocol(why) => {
            lost_answer(Code::Unavailable, &format!("the server's answer isn't HTTP ({why})."))
        }
        other => ToolError::unavailable(format!(
            "the request failed ({other}). Try again, or check the URL."
        )),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::Write,
        net::TcpListener,
        sync::{
            Arc,
            atomic::{AtomicUsize, Ordering},
        },
    };

    use super::*;

    /// A server on loopback, and how many connections it has had.
    fn server() -> (u16, Arc<AtomicUsize>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let count = Arc::new(AtomicUsize::new(0));
        let port = listener.local_addr().unwrap().port();
        let counted = count.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                counted.fetch_add(1, Ordering::SeqCst);
                let _ = stream.read(&mut [0; 4096]).and_then(|_| {
                    stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhello")
                });
            }
        });
        (port, count)
    }

    fn get(
        url: String,
        networks: &[Network],
        names_its_host: bool,
        resolver: Resolver,
    ) -> Result<Vec<u8>, Code> {
        let transport = Transport {
            trust: Trust::default(),
            proxy: None,
            networks: networks.into(),
            names_its_host,
            max_response: ByteSize::kib(1),
            resolver,
            agent: OnceLock::new(),
        };
        let request = Request::get(url).body(Vec::new()).unwrap();
        transport
            .send(request, Duration::from_secs(60))
            .map(Response::into_body)
            .map_err(|error| error.code)
    }

    #[test]
    fn a_name_that_leads_to_loopback_is_refused_unless_that_is_granted() {
        let (port, connections) = server();
        let lookups = Arc::new(AtomicUsize::new(0));
        let counted = lookups.clone();
        let resolver: Resolver = Arc::new(move |_| {
            counted.fetch_add(1, Ordering::SeqCst);
            Ok(vec![[127, 0, 0, 1].into()])
        });
        let ask = |host, networks, exact| {
            get(format!("http://{host}:{port}/"), networks, exact, resolver.clone())
        };
        assert_eq!(ask("shop.test", &[], true), Err(Code::Denied));
        assert_eq!(
            ask("shop.test", &[Network::Private, Network::LinkLocal], true),
            Err(Code::Denied)
        );
        for host in ["localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
            assert_eq!(ask(host, &[], false), Err(Code::Denied), "{host}");
        }
        assert_eq!(connections.load(Ordering::SeqCst), 0);

        // One lookup serves both the check and the connection, so a second answer can't differ.
        lookups.store(0, Ordering::SeqCst);
        assert_eq!(ask("shop.test", &[Network::Loopback], true).unwrap(), b"hello");
        assert_eq!(lookups.load(Ordering::SeqCst), 1);
        assert_eq!(ask("localhost", &[], true).unwrap(), b"hello");
    }

    /// Only the check runs here, so nothing is sent to these addresses even if it is wrong.
    #[test]
    fn one_closed_address_among_a_name_s_refuses_it() {
        for (address, network) in [("10.0.0.1", Network::Private), ("fe80::1", Network::LinkLocal)]
        {
            let resolver: Resolver =
                Arc::new(move |_| Ok(vec![[203, 0, 113, 7].into(), address.parse().unwrap()]));
            let check = |networks| {
                Checking(Reachable { networks, names_its_host: true, resolver: resolver.clone() })
                    .addresses(&Uri::from_static("http://shop.test/"))
            };
            assert_eq!(check(vec![Network::Loopback]).unwrap_err().code, Code::Denied);
            assert_eq!(check(vec![network]).unwrap().len(), 2);
        }
    }
}
