//! POP3, for reading. It never sends RETR, which marks mail as read, nor DELE.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use haft_types::{ToolError, id, text::clip};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::{
    account::Account,
    header::{Flags, Header},
    location::MessageLocation,
    wire::Wire,
};

const MAX_BYTES: usize = 96 << 20;
const MAX_CACHED: usize = 20_000;

/// Headers by UID. POP3 can't search, so threads and filters read many of them.
pub(crate) type Cache = Arc<Mutex<HashMap<u64, Header>>>;

pub(crate) struct Pop3<W = Wire> {
    wire: BufReader<W>,
    /// Oldest first.
    pub uids: Vec<u64>,
    /// Each UID's number in this session, and its size.
    listed: HashMap<u64, (u64, u64)>,
    cache: Cache,
    pub in_step: bool,
}

fn lost(why: impl std::fmt::Display) -> ToolError {
    ToolError::unavailable(format!("the connection to the POP3 server was lost: {why}. Try again."))
}

impl Pop3 {
    pub(crate) async fn connect(account: &Account, cache: Cache) -> Result<Self, ToolError> {
        let mut pop3 = Self::over(Wire::connect(account, &account.incoming).await?, cache);
        pop3.line().await?;
        let credential = account.credential().await?;
        let username = &account.login.username;
        let (first, second) = match credential.is_token {
            true => ("AUTH XOAUTH2".into(), credential.sasl(username).1),
            false => (format!("USER {username}"), format!("PASS {}", credential.secret)),
        };
        let mut said = pop3.ask(&first).await?;
        if said.starts_with('+') {
            said = pop3.ask(&second).await?;
        }
        if !said.starts_with("+OK") {
            return Err(account.refused(&credential, "POP3", &said).await);
        }
        pop3.list().await?;
        Ok(pop3)
    }
}

impl<W: AsyncRead + AsyncWrite + Unpin> Pop3<W> {
    fn over(wire: W, cache: Cache) -> Self {
        let wire = BufReader::new(wire);
        Self { wire, uids: Vec::new(), listed: HashMap::new(), cache, in_step: true }
    }

    async fn list(&mut self) -> Result<(), ToolError> {
        let sizes: HashMap<_, _> = self.listing("LIST").await?.into_iter().collect();
        for (number, name) in self.listing("UIDL").await? {
            let uid =
                u64::from_str_radix(&id::digest([name.as_bytes()])[7..22], 16).unwrap_or_default();
            let size = sizes.get(&number).and_then(|size| size.parse().ok()).unwrap_or(0);
            if self.listed.insert(uid, (number, size)).is_none() {
                self.uids.push(uid);
            }
        }
        Ok(())
    }

    /// Of those that exist, in the order given.
    pub(crate) async fn headers(&mut self, uids: &[u64]) -> Result<Vec<Header>, ToolError> {
        let mut headers = Vec::new();
        for &uid in uids {
            let Some(&(number, size)) = self.listed.get(&uid) else { continue };
            let cached = haft_types::lock(&self.cache).get(&uid).cloned();
            if let Some(header) = cached.filter(|header| header.size == size) {
                headers.push(header);
                continue;
            }
            let block = self.block(&format!("TOP {number} 0")).await?;
            let place = MessageLocation { folder: "INBOX".into(), validity: 0, uid };
            let header = Header::parse(place, &block, size, None, Flags::default());
            let mut cache = haft_types::lock(&self.cache);
            if cache.len() >= MAX_CACHED {
                cache.clear();
            }
            headers.push(cache.entry(uid).insert_entry(header).get().clone());
        }
        Ok(headers)
    }

    /// At most `limit` bytes of the whole message.
    pub(crate) async fn read(
        &mut self,
        uid: u64,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, ToolError> {
        let Some(&(number, _)) = self.listed.get(&uid) else { return Ok(None) };
        // A line has at least its two closing bytes.
        let mut bytes = self.block(&format!("TOP {number} {}", limit / 2 + 1)).await?;
        bytes.truncate(limit);
        Ok(Some(bytes))
    }

    async fn listing(&mut self, command: &str) -> Result<Vec<(u64, String)>, ToolError> {
        let block = self.block(command).await?;
        let pair = |line: &str| {
            let mut words = line.split_whitespace();
            Some((words.next()?.parse().ok()?, words.next()?.to_owned()))
        };
        Ok(String::from_utf8_lossy(&block).lines().filter_map(pair).collect())
    }

    /// A command whose answer ends with a lone dot.
    async fn block(&mut self, command: &str) -> Result<Vec<u8>, ToolError> {
        self.in_step = false;
        let said = self.ask(command).await?;
        if !said.starts_with("+OK") {
            let name = command.split(' ').next().unwrap_or_default();
            return Err(ToolError::unavailable(format!(
                "the POP3 server refused {name} ({}). Try again, or have the operator use IMAP.",
                clip(&said, 200)
            )));
        }
        let mut block = Vec::new();
        loop {
            let line = self.line().await?;
            match line.strip_prefix(b".") {
                Some(b"\r\n" | b"\n") => break,
                stuffed => block.extend(stuffed.unwrap_or(&line)),
            }
            if block.len() > MAX_BYTES {
                return Err(lost("its answer is larger than 96MiB"));
            }
        }
        self.in_step = true;
        Ok(block)
    }

    async fn ask(&mut self, command: &str) -> Result<String, ToolError> {
        self.wire.write_all(format!("{command}\r\n").as_bytes()).await.map_err(lost)?;
        self.wire.flush().await.map_err(lost)?;
        Ok(String::from_utf8_lossy(&self.line().await?).trim().into())
    }

    async fn line(&mut self) -> Result<Vec<u8>, ToolError> {
        let mut line = Vec::new();
        (&mut self.wire).take(MAX_BYTES as u64).read_until(b'\n', &mut line).await.map_err(lost)?;
        if line.ends_with(b"\n") { Ok(line) } else { Err(lost("it hung up")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWERS: &[u8] = b"+OK\r\n1 120\r\n2 80\r\n.\r\n+OK 2\r\n1 abc\r\n2 d-e\r\n.\r\n\
        +OK\r\nSubject: one\r\n\r\n.\r\n+OK\nSubject: two\n.\n+OK\r\nSubject: one\r\n\r\n..dot\r\n...\r\n.\r\n";

    /// Lists, reads each header and the first message. Also returns what was sent.
    async fn converse(answers: &[u8]) -> (Result<Option<Vec<u8>>, ToolError>, String) {
        let mut sent = Vec::new();
        let mut pop3 = Pop3::over(tokio::io::join(answers, &mut sent), Cache::default());
        let message = async {
            pop3.list().await?;
            let uids = pop3.uids.clone();
            assert_eq!(pop3.headers(&uids).await?.len(), uids.len());
            pop3.read(uids.first().copied().unwrap_or_default(), 64).await
        };
        let message = message.await;
        assert_eq!(pop3.in_step, message.is_ok());
        (message, String::from_utf8(sent).unwrap())
    }

    #[test]
    fn mutated_answers_never_lead_to_a_command_that_changes_mail() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let whole = runtime.block_on(converse(ANSWERS)).0.unwrap().unwrap();
        assert_eq!(whole, b"Subject: one\r\n\r\n.dot\r\n..\r\n");
        haft_random::fuzz(3000, &[ANSWERS], |answers| {
            let (message, sent) = runtime.block_on(converse(answers));
            assert!(message.ok().flatten().is_none_or(|message| message.len() <= 64));
            for command in sent.lines() {
                let numbers = command.strip_prefix("TOP ");
                let only_looks = numbers.is_some_and(|numbers| {
                    numbers.split(' ').all(|number| number.parse::<u64>().is_ok())
                });
                assert!(only_looks || ["LIST", "UIDL"].contains(&command), "{command}");
            }
        });
    }
}
