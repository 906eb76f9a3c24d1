//! Records that SQLite packs come back exactly as they were written.

use haft_random::Random;
use haft_store::{AuditFilter, AuditLog, Record, Store, sqlx};
use haft_types::id;
use serde_json::json;

use crate::samples::{HOUR, MOMENT, policy, record, verified};

/// Among them is each text at which a record is cut.
const PIECES: [&str; 14] = [
    "a.txt",
    "read",
    "\"",
    "\\",
    "é日",
    "\u{1}",
    "\u{2}",
    "\u{3}",
    "\0",
    "%",
    r#""arguments":"#,
    r#""targets":[""#,
    r#","handles":{"#,
    r#","result_hash":"sha256:"#,
];

fn any_record(random: &mut Random) -> Record {
    let target = random.text(&PIECES, 3);
    let key = random.pick(&["path", "handles", "marks", "result_hash", "targets", "arguments"]);
    let hash = id::digest([target.as_bytes()]);
    let mut detail = json!({
        "plugin_digest": "sha256:0",
        "arguments": { "a": target, key: random.json(6), "b": random.text(&PIECES, 4) },
        "marks": ["private"],
        "handles": { "used": [{ "right": "read", "targets": [target] }], "denied": [] },
        "result_hash": if random.one_in(10) { hash.to_uppercase() } else { hash },
    });
    for key in ["marks", "handles"] {
        if random.one_in(3) {
            detail.as_object_mut().unwrap().shift_remove(key);
        }
    }
    let mut made = Record {
        role: random.pick(&["", "reader"]).into(),
        detail: detail.to_string(),
        ..record("a.b", random.pick(&["ok", "ok", "ok", "denied"]))
    };
    match random.below(12) {
        0 => made.trace.make_ascii_uppercase(),
        1 => made.trace.push('0'),
        2 => made.detail = made.detail.replace(r"\u0001", "\u{1}"),
        _ => {}
    }
    made
}

async fn rows(store: &Store, table: &str) -> i64 {
    let count = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")));
    count.fetch_one(store.pool()).await.unwrap()
}

#[tokio::test]
async fn random_records_come_back_whole_and_leave_nothing_when_pruned() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir.path().join("haft.db")).await.unwrap();
    let log = AuditLog::start(store.clone(), policy(HOUR));
    let mut written = Vec::new();
    haft_random::cases(600, |random| written.push(any_record(random)));
    let count = written.len() as u64;

    // The second round has the patterns of the first, which pruning has removed by then.
    for _ in 0..2 {
        written.iter().for_each(|record| log.append(record.clone()));
        log.flush().await.unwrap();
        assert!(rows(&store, "audit_packed").await as u64 > count / 3);
        assert_eq!(verified(&store).await, count);
        let stored = store.recent_audit(&AuditFilter::default(), u32::MAX).await.unwrap();
        for (stored, written) in stored.iter().zip(&written) {
            assert_eq!(format!("{:?}", stored.record), format!("{written:?}"));
        }
        for written in written.iter().take(50) {
            assert_eq!(store.trace(&written.trace).await.unwrap()[0].record.detail, written.detail);
        }

        tokio::time::sleep(MOMENT.0 * 5).await;
        store.prune(&policy(MOMENT)).await.unwrap();
        for table in ["audit_whole", "audit_packed", "audit_patterns"] {
            assert_eq!(rows(&store, table).await, 0, "{table}");
        }
    }
}
