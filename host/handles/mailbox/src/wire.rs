//! A verified TLS connection to a mail server.

use std::{
    fmt, io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use haft_types::{ToolError, text::clip};
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::TcpStream,
    time::{Sleep, sleep, timeout},
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    account::{Account, Endpoint, Protocol},
    imap::AnswerLimit,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// How long a server may stay silent when it owes an answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Wire {
    tls: TlsStream<TcpStream>,
    /// After STARTTLS a server doesn't greet again. This stands in, so that clients needn't know.
    greeting: &'static [u8],
    pub patience: Duration,
    pub guard: Option<AnswerLimit>,
    waiting: Option<Pin<Box<Sleep>>>,
}

impl Wire {
    pub(crate) async fn connect(account: &Account, endpoint: &Endpoint) -> Result<Self, ToolError> {
        let key = endpoint.protocol.key();
        let silent = |_| match endpoint.starttls {
            true => format!(
                "it said nothing within {CONNECT_TIMEOUT:?}. If that port expects TLS at once, \
                 write {key}s://"
            ),
            false => format!(
                "it didn't answer within {CONNECT_TIMEOUT:?}. Check the host, the port and any \
                 firewall"
            ),
        };
        let opened =
            timeout(CONNECT_TIMEOUT, Self::open(account, endpoint)).await.map_err(silent).flatten();
        opened.map_err(|why| ToolError::unavailable(format!("can't connect to {endpoint}: {why}.")))
    }

    async fn open(account: &Account, endpoint: &Endpoint) -> Result<Self, String> {
        let connector = TlsConnector::from(account.trust.tls()?);
        let name =
            ServerName::try_from(endpoint.host.clone()).map_err(|error| error.to_string())?;
        let tcp = TcpStream::connect((&*endpoint.host, endpoint.port)).await;
        let mut tcp = tcp.map_err(|error| {
            format!("{error}. Try again later, or have the operator check the host and the port")
        })?;
        let _ = tcp.set_nodelay(true);
        let greeting =
            if endpoint.starttls { ask_for_tls(&mut tcp, endpoint.protocol).await? } else { "" };
        let tls = connector.connect(name, tcp).await.map_err(|error| explain(&error, endpoint))?;
        Ok(Self {
            tls,
            greeting: greeting.as_bytes(),
            patience: PATIENCE,
            guard: None,
            waiting: None,
        })
    }

    /// Fails an operation that has made no progress for too long. A large message may take any time.
    fn watch<T>(
        &mut self,
        context: &mut Context<'_>,
        poll: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if poll.is_ready() {
            self.waiting = None;
            return poll;
        }
        ready!(
            self.waiting
                .get_or_insert_with(|| Box::pin(sleep(self.patience)))
                .as_mut()
                .poll(context)
        );
        Poll::Ready(Err(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("no answer for {:?}", self.patience),
        )))
    }
}

/// Returns a greeting to stand in for the server's.
async fn ask_for_tls(tcp: &mut TcpStream, protocol: Protocol) -> Result<&'static str, String> {
    // What to send, and how a good answer starts.
    let (script, greeting): (&[(&str, &str)], _) = match protocol {
        Protocol::Imap => (&[("", "* OK"), ("s STARTTLS\r\n", "s OK")], "* OK ready\r\n"),
        Protocol::Pop3 => (&[("", "+OK"), ("STLS\r\n", "+OK")], "+OK\r\n"),
        Protocol::Smtp => (
            &[("", "220"), ("EHLO [127.0.0.1]\r\n", "250"), ("STARTTLS\r\n", "220")],
            "220 ready\r\n",
        ),
    };
    for (command, good) in script {
        tcp.write_all(command.as_bytes()).await.map_err(|error| error.to_string())?;
        let mut line = read_line(tcp).await?;
        while (protocol == Protocol::Smtp && line.as_bytes().get(3) == Some(&b'-'))
            || (line.starts_with("* ") && !command.is_empty())
        {
            line = read_line(tcp).await?;
        }
        if !line.to_ascii_uppercase().starts_with(&good.to_ascii_uppercase()) {
            return Err(format!(
                "it won't start TLS ({}), and Haft never signs in without. Check the port",
                clip(line.trim(), 120)
            ));
        }
    }
    Ok(greeting)
}

/// A byte at a time, so that nothing sent in the clear is left in a buffer to pass for encrypted.
async fn read_line(tcp: &mut TcpStream) -> Result<String, String> {
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') && line.len() < 4096 {
        line.push(tcp.read_u8().await.map_err(|error| format!("it hung up before TLS ({error})"))?);
    }
    Ok(String::from_utf8_lossy(&line).into())
}

fn explain(error: &io::Error, endpoint: &Endpoint) -> String {
    use rustls::{
        AlertDescription::{HandshakeFailure, ProtocolVersion},
        CertificateError::UnknownIssuer,
        Error,
    };
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::InvalidCertificate(UnknownIssuer)) => "its certificate is not from a trusted \
                                                           authority. For a private one, the \
                                                           operator sets `ca_file`"
            .into(),
        Some(Error::InvalidCertificate(why)) => format!("its certificate is not valid: {why}"),
        Some(Error::InvalidMessage(_)) if !endpoint.starttls => format!(
            "that port doesn't start with TLS. Write {}+starttls://",
            endpoint.protocol.key()
        ),
        Some(
            Error::AlertReceived(HandshakeFailure | ProtocolVersion) | Error::PeerIncompatible(_),
        ) => {
            format!(
                "TLS failed: {error}. Haft needs TLS 1.3, or TLS 1.2 with ECDHE, which some old \
                 servers lack, reportedly Sina's too. Ask the provider for a server that has it"
            )
        }
        _ => format!("TLS failed: {error}"),
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.greeting.is_empty() {
            return Pin::new(&mut self.greeting).poll_read(context, buffer);
        }
        let before = buffer.filled().len();
        let poll = Pin::new(&mut self.tls).poll_read(context, buffer);
        ready!(self.watch(context, poll))?;
        Poll::Ready(
            self.guard.as_mut().map_or(Ok(()), |guard| guard.inspect(&buffer.filled()[before..])),
        )
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.tls).poll_write(context, bytes);
        self.watch(context, poll)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.tls).poll_flush(context);
        self.watch(context, poll)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.tls).poll_shutdown(context);
        self.watch(context, poll)
    }
}

impl lettre::transport::smtp::client::AsyncTokioStream for Wire {
    fn peer_addr(&self) -> io::Result<std::net::SocketAddr> {
        self.tls.get_ref().0.peer_addr()
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Wire")
    }
}
