//! Ids, digests and timestamps.

use std::{
    io::{self, BufRead, BufReader, Read},
    time::{SystemTime, UNIX_EPOCH},
};

use sha2::{Digest, Sha256};

/// Milliseconds since 1970.
pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// A new id of 32 hex digits, the shape of a W3C trace id.
///
/// 48 bits of time keep an index append-only, and 80 random bits make it unguessable.
pub fn new() -> String {
    let random = rand::random::<u128>() >> 48;
    hex(&((now_ms() as u128) << 80 | random).to_be_bytes())
}

pub fn hex(bytes: &[u8]) -> String {
    let digit = |value: u8| value + if value < 10 { b'0' } else { b'a' - 10 };
    let pairs: Vec<_> = bytes.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect();
    String::from_utf8(pairs.into_flattened()).expect("the digits are ASCII")
}

/// `sha256:` and the hash of the parts, one after the other.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    parts.into_iter().for_each(|part| hasher.update(part));
    ["sha256:", &hex(&hasher.finalize())].concat()
}

/// The same for all that a reader gives, without holding it in memory.
pub fn digest_of(reader: impl Read) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(format!("sha256:{}", hex(&hasher.finalize())))
}
