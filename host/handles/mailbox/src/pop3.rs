//! POP3, for reading. It never sends RETR, which marks mail as read, nor DELE.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use haft_types::{ToolError, id, text::clip};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::{
    account::Account,
    header::{Flags, Header},
    place::Place,
    wire::Wire,
};

const MAX_BYTES: usize = 96 << 20;
const MAX_CACHED: usize = 20_000;

/// Headers by UID. POP3 can't search, so threads and filters read many of them.
pub(crate) type Cache = Arc<Mutex<HashMap<u64, Header>>>;

pub(crate) struct Pop3 {
    wire: BufReader<Wire>,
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
        let wire = BufReader::new(Wire::connect(account, &account.incoming).await?);
        let mut pop3 =
            Self { wire, uids: Vec::new(), listed: HashMap::new(), cache, in_step: true };
        pop3.line().await?;
        let (credential, username) = (account.credential().await?, &account.login.username);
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

        let sizes: HashMap<_, _> = pop3.listing("LIST").await?.into_iter().collect();
        for (number, name) in pop3.listing("UIDL").await? {
            let uid =
                u64::from_str_radix(&id::digest([name.as_bytes()])[7..22], 16).unwrap_or_default();
            let size = sizes.get(&number).and_then(|size| size.parse().ok()).unwrap_or(0);
            if pop3.listed.insert(uid, (number, size)).is_none() {
                pop3.uids.push(uid);
            }
        }
        Ok(pop3)
    }

    /// Of those that exist, in the order given.
    pub(crate) async fn headers(&mut self, uids: &[u64]) -> Result<Vec<Header>, ToolError> {
        let mut headers = Vec::new();
        for &uid in uids {
            let Some(&(number, size)) = self.listed.get(&uid) else { continue };
            let cached =
                self.cache.lock().unwrap_or_else(PoisonError::into_inner).get(&uid).cloned();
            if let Some(header) = cached.filter(|header| header.size == size) {
                headers.push(header);
                continue;
            }
            let block = self.block(&format!("TOP {number} 0")).await?;
            let place = Place { folder: "INBOX".into(), validity: 0, uid };
            let header = Header::parse(place, &block, size, None, Flags::default());
            let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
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
