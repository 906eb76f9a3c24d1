//! How SQLite stores the calls that went well, which are nearly all.
//!
//! Such records differ in little more than their arguments and their hashes. So the rest is stored
//! once for each chain, as a *pattern*, and hashes are stored as bytes. The view `audit` puts a
//! record together again, exactly as it was hashed, and everything reads the log through that.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use sqlx::Row;

use super::{
    Kind, Record,
    insert::Inserts,
    record::{COMMAND_FAILED, Chained, DENIAL},
};
use crate::{Transaction, dialect::Dialect};

/// What stands for a record's own parts. JSON never has these as they are.
const TARGET: &str = "\"\u{1}\"";
const OWN: &str = "\u{2}";
const RESULT_HASH: &str = "\u{3}";

const COLUMNS: &str = "chain, seq, at, trace, subject, tool, duration_us, fuel, peak_memory, \
                       pattern, target, own, result_hash, hash";

/// A record in its parts.
pub(super) struct Packed<'a> {
    chained: Chained<'a>,
    trace: [u8; 16],
    pattern: String,
    /// The first thing that the call used, which is usually an argument too.
    target: &'a str,
    /// The arguments, and what the stages noted.
    own: String,
    result_hash: [u8; 32],
}

impl<'a> Packed<'a> {
    /// `None` for a record that is stored whole. A search for failures reads only those.
    ///
    /// Wherever this cuts the detail, the view puts the same text together. The places only decide how much is shared.
    pub(super) fn of(chained: Chained<'a>) -> Option<Self> {
        let Record { kind, outcome, trace, detail, .. } = chained.record;
        let has_control = detail.bytes().fold(false, |found, byte| found | (byte < b' '));
        if kind != Kind::CALL
            || outcome != "ok"
            || has_control
            || detail.contains(DENIAL)
            || detail.contains(COMMAND_FAILED)
        {
            return None;
        }
        let (before_hash, from_hash) = detail.rsplit_once(r#","result_hash":"sha256:"#)?;
        let (result_hash, end) = from_hash.split_at_checked(64)?;
        let (start, rest) = before_hash.split_once(r#""arguments":"#)?;
        let handles = rest.rfind(r#","handles":{"#).unwrap_or(rest.len());
        let (own, shared) =
            rest.split_at(rest[..handles].rfind(r#","marks":["#).unwrap_or(handles));
        let targets = shared.split_once(r#""targets":[""#).map_or("", |(_, targets)| targets);
        let target = targets.split('"').next()?;
        let less_target = |text: &str| match target {
            "" => text.to_owned(),
            _ => text.replace(&["\"", target, "\""].concat(), TARGET),
        };
        let hash_key = r#","result_hash":"sha256:"#;
        let shared = less_target(shared);
        Some(Self {
            chained,
            trace: from_hex(trace)?,
            pattern: [start, r#""arguments":"#, OWN, &shared, hash_key, RESULT_HASH, end].concat(),
            target,
            own: less_target(own),
            result_hash: from_hex(result_hash)?,
        })
    }
}

/// Only for digits that would be written the same again, and so in lower case.
fn from_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let digit = |digit: u8| match digit {
        b'0'..=b'9' => Some(digit - b'0'),
        b'a'..=b'f' => Some(digit - b'a' + 10),
        _ => None,
    };
    let mut bytes = [0; N];
    for (byte, [high, low]) in bytes.iter_mut().zip(text.as_bytes().as_chunks().0) {
        *byte = digit(*high)? << 4 | digit(*low)?;
    }
    (text.len() == 2 * N).then_some(bytes)
}

pub(super) struct Packer(Inserts);

impl Packer {
    /// `None` where nothing is packed.
    pub(super) fn new(dialect: Dialect) -> Option<Self> {
        (dialect == Dialect::Sqlite).then(|| Self(Inserts::new(dialect, "audit_packed", COLUMNS)))
    }

    pub(super) async fn insert(
        &self,
        transaction: &mut Transaction,
        chain: &str,
        records: &[Packed<'_>],
    ) -> sqlx::Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let number = sqlx::query(
            "INSERT INTO audit_chain_numbers (id) VALUES ($1)
             ON CONFLICT (id) DO UPDATE SET number = number RETURNING number",
        );
        let number: i64 = number.bind(chain).fetch_one(&mut **transaction).await?.try_get(0)?;

        // Each with its id, and the last record that has it.
        let mut patterns = HashMap::<[&str; 3], [i64; 2]>::new();
        let mut rows = Vec::with_capacity(records.len());
        for packed in records {
            let Chained { seq, record, .. } = packed.chained;
            let shared = [&*record.issuer, &record.role, &packed.pattern];
            let [id, last] = patterns.entry(shared).or_insert_with(|| [id_of(chain, shared), 0]);
            *last = seq;
            rows.push((*id, packed));
        }
        // They are written with each batch, as pruning may have removed them since the last.
        for (shared, [id, last]) in patterns {
            let insert = sqlx::query(
                "INSERT INTO audit_patterns (id, chain, last_seq, issuer, role, detail)
                 VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE SET last_seq = $3",
            );
            let insert = insert.bind(id).bind(number).bind(last);
            let insert = shared.into_iter().fold(insert, |insert, text| insert.bind(text));
            insert.execute(&mut **transaction).await?;
        }
        let inserted = self.0.run(transaction, &rows, |insert, (pattern, packed)| {
            let Chained { seq, at, record, hash } = &packed.chained;
            insert
                .bind(number)
                .bind(seq)
                .bind(at)
                .bind(&packed.trace[..])
                .bind(&record.subject)
                .bind(&record.tool)
                .bind(record.duration_us)
                .bind(record.fuel)
                .bind(record.peak_memory)
                .bind(pattern)
                .bind(packed.target)
                .bind(&packed.own)
                .bind(&packed.result_hash[..])
                .bind(&hash[..])
        });
        inserted.await
    }
}

fn id_of(chain: &str, shared: [&str; 3]) -> i64 {
    let digest = Sha256::digest(serde_json::json!([chain, shared]).to_string());
    i64::from_be_bytes(std::array::from_fn(|at| digest[at]))
}

/// Removes the patterns that only a chain's records up to `seq` had.
pub(super) async fn prune_patterns(
    transaction: &mut Transaction,
    chain: &str,
    seq: i64,
) -> sqlx::Result<()> {
    let delete = sqlx::query(
        "DELETE FROM audit_patterns
         WHERE chain = (SELECT number FROM audit_chain_numbers WHERE id = $1) AND last_seq <= $2",
    );
    delete.bind(chain).bind(seq).execute(&mut **transaction).await.map(drop)
}
