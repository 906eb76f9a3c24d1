//! A made-up mailbox on this machine: one message over POP3, and an SMTP server that delivers nothing.

use std::{fs, io, path::Path, sync::Arc};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::TlsAcceptor;

const CONFIG: &str = r#"
[mailboxes.support]
address = "support@shop.example"
password = { file = "mail/password" }
pop3 = "pop3s://127.0.0.1:POP3_PORT"
smtp = "smtps://127.0.0.1:SMTP_PORT"
ca_file = "mail/certificate.pem"

[plugins.mail]
source = "builtin:mail"
grants.mailbox = { mailbox = "support", access = ["read", "draft"], recipients = ["*@customer.example"] }
"#;

const MESSAGE: &str = "\
From: Purchasing <buyer@customer.example>\r
To: support@shop.example\r
Cc: accounts@customer.example\r
Subject: Where is order 1042?\r
Date: Mon, 30 Mar 2026 09:12:00 +0000\r
Message-ID: <order-1042@customer.example>\r
\r
We ordered 40 chairs on 12 March, and they haven't come. When will they ship?\r
";

/// Answers one line of a client's. `in_message` is whether SMTP's DATA has begun.
type Protocol = fn(line: &str, in_message: &mut bool) -> String;

/// Starts both servers, and returns the tables that the config needs for them.
pub(super) async fn open(dir: &Path) -> io::Result<String> {
    let folder = dir.join("mail");
    let made =
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).map_err(io::Error::other)?;
    fs::create_dir(&folder)?;
    fs::write(folder.join("certificate.pem"), made.cert.pem())?;
    fs::write(folder.join("key.pem"), made.signing_key.serialize_pem())?;
    fs::write(folder.join("password"), haft_types::id::new())?;
    let tls = haft_net::server(&folder.join("certificate.pem"), &folder.join("key.pem"), None);
    let tls = TlsAcceptor::from(Arc::new(tls.map_err(io::Error::other)?));
    let pop3 = listen(tls.clone(), "+OK\r\n", pop3).await?;
    let smtp = listen(tls, "220 demo\r\n", smtp).await?;
    Ok(CONFIG.replace("POP3_PORT", &pop3.to_string()).replace("SMTP_PORT", &smtp.to_string()))
}

async fn listen(tls: TlsAcceptor, greeting: &'static str, protocol: Protocol) -> io::Result<u16> {
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let port = socket.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = socket.accept().await {
            tokio::spawn(converse(tls.clone(), stream, greeting, protocol));
        }
    });
    Ok(port)
}

async fn converse(
    tls: TlsAcceptor,
    stream: TcpStream,
    greeting: &str,
    protocol: Protocol,
) -> io::Result<()> {
    let mut stream = BufReader::new(tls.accept(stream).await?);
    let mut answer = greeting.to_owned();
    let mut in_message = false;
    loop {
        stream.write_all(answer.as_bytes()).await?;
        stream.flush().await?;
        let mut line = Vec::new();
        if stream.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        answer = protocol(String::from_utf8_lossy(&line).trim_end(), &mut in_message);
    }
}

fn pop3(line: &str, _: &mut bool) -> String {
    match line.split(' ').next() {
        Some("LIST") => format!("+OK\r\n1 {}\r\n.\r\n", MESSAGE.len()),
        Some("UIDL") => "+OK\r\n1 order-1042\r\n.\r\n".into(),
        Some("TOP") => format!("+OK\r\n{MESSAGE}.\r\n"),
        _ => "+OK\r\n".into(),
    }
}

fn smtp(line: &str, in_message: &mut bool) -> String {
    let answer = match (*in_message, line.split(' ').next()) {
        (true, _) if line == "." => "250 The demo delivers nothing\r\n",
        (true, _) => return String::new(),
        (false, Some("EHLO")) => "250-demo\r\n250 AUTH PLAIN\r\n",
        (false, Some("AUTH")) => "235 Welcome\r\n",
        (false, Some("DATA")) => "354 Go on\r\n",
        (false, Some("QUIT")) => "221 Bye\r\n",
        (false, _) => "250 OK\r\n",
    };
    *in_message = answer.starts_with("354");
    answer.into()
}
