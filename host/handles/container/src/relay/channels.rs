//! Haft's end of a relay: it judges each connection, and carries those that are allowed.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use haft_capability::confine::{Outlet, Refusal};
use haft_net::{Greeting, Hosts, Reachable, system_resolver};
use haft_relay::{Header, Kind, MAX_CHANNELS, MAX_DATA, WINDOW, frame};
use haft_types::{Code, lock};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    sync::{Semaphore, mpsc},
};
use tokio_util::task::AbortOnDropHandle;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_GREETING_BYTES: usize = 64 << 10;

/// Between two looks at them.
const MAX_REFUSALS: usize = 8;

/// Decides what a container may reach, and notes what it was refused.
pub(super) struct Doorman {
    outlet: Outlet,
    refusals: Mutex<Vec<Refusal>>,
}

impl Doorman {
    pub(super) fn new(outlet: Outlet) -> Self {
        Self { outlet, refusals: Mutex::default() }
    }

    pub(super) fn take_refusals(&self) -> Vec<Refusal> {
        std::mem::take(&mut lock(&self.refusals))
    }

    fn refuse(&self, host: String, reason: String) {
        let mut refusals = lock(&self.refusals);
        if refusals.len() < MAX_REFUSALS && refusals.iter().all(|known| known.host != host) {
            refusals.push(Refusal { host, reason });
        }
    }

    fn refuse_unlisted(&self, name: &str, port: u16) {
        let host = Hosts::entry_for(name, Some(port));
        let Outlet { hosts, table, .. } = &self.outlet;
        let line = hosts.line_with(&host);
        let reason = format!("The host {host} was refused. To allow it, {table} needs: {line}");
        self.refuse(host, reason);
    }

    async fn connect(&self, name: &str, port: u16) -> Option<TcpStream> {
        let Outlet { hosts, networks, table } = &self.outlet;
        if !hosts.allows(name, port) {
            self.refuse_unlisted(name, port);
            return None;
        }
        let reachable = Reachable {
            networks: networks.clone(),
            names_its_host: hosts.names(name),
            resolver: Arc::new(system_resolver),
        };
        let connected = async {
            let addresses =
                reachable.look_up(name.into()).await.map_err(|error| match error.code {
                    Code::Denied => error.message,
                    _ => "its name can't be looked up.".into(),
                })?;
            let addresses: Vec<_> =
                addresses.into_iter().map(|ip| SocketAddr::new(ip, port)).collect();
            let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&addresses[..]));
            let stream = stream.await.unwrap_or_else(|late| Err(late.into()));
            stream
                .and_then(|it| it.set_nodelay(true).map(|()| it))
                .map_err(|error| format!("{error}."))
        };
        // The program only sees its connection closed.
        let report = |why| {
            let host = Hosts::entry_for(name, Some(port));
            self.refuse(host.clone(), format!("The host {host} of {table} wasn't reached: {why}"));
        };
        connected.await.map_err(report).ok()
    }
}

/// Reads `NAME:PORT`. A container chooses the name, and an operator may paste it into the config.
fn target(data: &[u8]) -> Option<(&str, u16)> {
    let (name, port) = str::from_utf8(data).ok()?.rsplit_once(':')?;
    let is_plain = (1..=253).contains(&name.len())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || b".-_".contains(&c));
    is_plain.then_some((name, port.parse().ok()?))
}

/// Sends frames to the relay, for one channel.
#[derive(Clone)]
struct Replies {
    channel: u32,
    frames: mpsc::UnboundedSender<Vec<u8>>,
}

impl Replies {
    fn send(&self, kind: Kind, data: &[u8]) {
        let _ = self.frames.send(frame(kind, self.channel, data));
    }
}

/// An open connection. Dropping it closes that.
struct Channel {
    /// `None` is the end of the data.
    data: mpsc::Sender<Option<Vec<u8>>>,
    credits: Arc<Semaphore>,
    task: AbortOnDropHandle<()>,
}

/// Returns when the relay ends. The credits bound what can wait in either direction.
pub(super) async fn serve(
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    doorman: Arc<Doorman>,
) {
    let (frames, mut unsent) = mpsc::unbounded_channel::<Vec<u8>>();
    let write = async {
        while let Some(frame) = unsent.recv().await {
            output.write_all(&frame).await?;
            output.flush().await?;
        }
        io::Result::Ok(())
    };
    tokio::select! {
        _ = write => {}
        _ = read(input, frames, doorman) => {}
    }
}

async fn read(
    mut input: impl AsyncRead + Unpin,
    frames: mpsc::UnboundedSender<Vec<u8>>,
    doorman: Arc<Doorman>,
) -> io::Result<()> {
    let mut channels = HashMap::<u32, Channel>::new();
    loop {
        let mut start = [0; Header::BYTES];
        input.read_exact(&mut start).await?;
        let header = Header::parse(start).ok_or(io::ErrorKind::InvalidData)?;
        let mut data = vec![0; header.length];
        input.read_exact(&mut data).await?;
        let replies = Replies { channel: header.channel, frames: frames.clone() };
        let is_open = match (header.kind, channels.get(&header.channel)) {
            (Kind::Missed, _) => {
                if let Some((name, port)) = target(&data) {
                    doorman.refuse_unlisted(name, port);
                }
                continue;
            }
            (Kind::Open, _) => {
                channels.retain(|_, channel| !channel.task.is_finished());
                let opened = (channels.len() < MAX_CHANNELS)
                    .then(|| open(&data, doorman.clone(), replies.clone()));
                opened.flatten().map(|channel| channels.insert(header.channel, channel)).is_some()
            }
            (Kind::Data, Some(channel)) => channel.data.try_send(Some(data)).is_ok(),
            (Kind::End, Some(channel)) => channel.data.try_send(None).is_ok(),
            (Kind::Credit, Some(channel)) => {
                channel.credits.add_permits(1);
                true
            }
            _ => false,
        };
        if !is_open {
            channels.remove(&header.channel);
            replies.send(Kind::Close, &[]);
        }
    }
}

fn open(asked: &[u8], doorman: Arc<Doorman>, replies: Replies) -> Option<Channel> {
    let (name, port) = target(asked)?;
    let name = name.to_owned();
    let (data, received) = mpsc::channel(WINDOW + 1);
    let credits = Arc::new(Semaphore::new(WINDOW));
    let allowance = credits.clone();
    let task = tokio::spawn(async move {
        if let Some(mut stream) = doorman.connect(&name, port).await {
            let (from_server, to_server) = stream.split();
            let greeted = doorman.outlet.hosts.needs_greeting(&name, port).then_some(&*name);
            let _ = tokio::try_join!(
                send_up(received, to_server, &replies, greeted, &doorman),
                send_down(from_server, &allowance, &replies),
            );
        }
        replies.send(Kind::Close, &[]);
    });
    Some(Channel { data, credits, task: AbortOnDropHandle::new(task) })
}

/// With `greeted`, nothing is sent until it is known to be a TLS greeting for that name.
async fn send_up(
    mut received: mpsc::Receiver<Option<Vec<u8>>>,
    mut server: impl AsyncWrite + Unpin,
    replies: &Replies,
    mut greeted: Option<&str>,
    doorman: &Doorman,
) -> io::Result<()> {
    for _ in 0..WINDOW {
        replies.send(Kind::Credit, &[]);
    }
    let mut held = Vec::new();
    while let Some(Some(data)) = received.recv().await {
        held.extend(data);
        if let Some(name) = greeted {
            match Greeting::of(&held) {
                Greeting::Incomplete if held.len() <= MAX_GREETING_BYTES => {}
                Greeting::For(asked) if asked == name => greeted = None,
                _ => {
                    let reason = format!(
                        "A connection to {name} was refused, as it didn't begin TLS for that name."
                    );
                    doorman.refuse(name.into(), reason);
                    return Err(io::ErrorKind::PermissionDenied.into());
                }
            }
        }
        if greeted.is_none() {
            server.write_all(&std::mem::take(&mut held)).await?;
        }
        replies.send(Kind::Credit, &[]);
    }
    server.shutdown().await
}

async fn send_down(
    mut server: impl AsyncRead + Unpin,
    credits: &Semaphore,
    replies: &Replies,
) -> io::Result<()> {
    let mut buffer = vec![0; MAX_DATA];
    loop {
        credits.acquire().await.map_err(io::Error::other)?.forget();
        match server.read(&mut buffer).await? {
            0 => break,
            length => replies.send(Kind::Data, &buffer[..length]),
        }
    }
    replies.send(Kind::End, &[]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the server gets of `sent`, on a connection that must greet `api.test`.
    async fn passed(sent: &[u8]) -> (Vec<u8>, usize) {
        let table = "[containers.box]".into();
        let doorman = Doorman::new(Outlet { hosts: Hosts::default(), networks: Vec::new(), table });
        let (frames, _unsent) = mpsc::unbounded_channel();
        let (data, received) = mpsc::channel(sent.len());
        for piece in sent.chunks(20) {
            data.try_send(Some(piece.into())).unwrap();
        }
        drop(data);
        let mut server = Vec::new();
        let replies = Replies { channel: 0, frames };
        let _ = send_up(received, &mut server, &replies, Some("api.test"), &doorman).await;
        (server, doorman.take_refusals().len())
    }

    fn greeting(name: &'static str) -> Vec<u8> {
        let config = haft_net::Trust::default().tls().unwrap();
        let mut client = rustls::ClientConnection::new(config, name.try_into().unwrap()).unwrap();
        let mut bytes = Vec::new();
        client.write_tls(&mut bytes).unwrap();
        bytes
    }

    #[tokio::test]
    async fn a_server_gets_nothing_of_a_connection_that_greets_another_site() {
        let own = [greeting("api.test"), b"more".to_vec()].concat();
        assert_eq!(passed(&own).await, (own, 0));
        for other in [greeting("evil.test"), b"GET / HTTP/1.1\r\nHost: evil.test\r\n\r\n".to_vec()]
        {
            assert_eq!(passed(&other).await, (Vec::new(), 1));
        }
    }
}
