//! What expires, and the clock that it goes by.

use std::{sync::Arc, time::Duration};

use haft_keyvalue::values::{ValueStore, ValueTables};
use haft_mailbox::store::{MailTables, NoteStore};
use haft_store::{Approval, AuditFilter, AuditLog, Store, Tables, sqlx};
use haft_types::{Caller, id};
use haft_workflow::store::{LeaseStore, RunStore};

use crate::audit::paged;
use crate::samples::{
    HOUR, MOMENT, approval, named, new_run, policy, record, set, token, verified,
};

on_both!(
    a_jump_of_the_clock_leaves_no_long_lease_and_is_believed_after_a_week,
    pruning_that_is_out_of_time_does_one_batch,
    all_that_has_expired_is_pruned,
);

async fn pruning_that_is_out_of_time_does_one_batch(stores: Vec<Store>) {
    let store = &stores[0];
    for _ in 0..3 {
        let log = AuditLog::start(store.clone(), policy(HOUR));
        for _ in 0..1500 {
            log.append(record("a.b", "ok"));
        }
        log.flush().await.unwrap();
    }
    let newest = store.recent_audit(&AuditFilter::default(), 1700).await.unwrap();
    let newest: Vec<_> = newest.into_iter().map(|stored| stored.hash).collect();
    assert!(paged(store, &AuditFilter::default(), 1700).await == newest);

    tokio::time::sleep(MOMENT.0 * 5).await;
    store.prune_within(&policy(MOMENT), Duration::ZERO).await.unwrap();
    assert_eq!(verified(store).await, 2500);
    store.prune(&policy(MOMENT)).await.unwrap();
    assert_eq!(verified(store).await, 0);
}

async fn a_jump_of_the_clock_leaves_no_long_lease_and_is_believed_after_a_week(stores: Vec<Store>) {
    let store = &stores[0];
    let run = new_run();
    store.add_run("r", &run, 1, 1).await.unwrap();
    store.take_run(&run.id).await.unwrap();
    store.join_queue("q", "dead").await.unwrap();
    store.claim_key(&named("k"), "", "").await.unwrap();
    let sql = |text: String| sqlx::AssertSqlSafe(text);
    for table in ["runs", "turns", "keyed_calls"] {
        let ahead = format!("UPDATE {table} SET alive_until = alive_until + 86400000");
        sqlx::query(sql(ahead)).execute(store.pool()).await.unwrap();
    }
    assert!(!store.keyed_call(&named("k")).await.unwrap().unwrap().alive);
    store.join_queue("q", "next").await.unwrap();
    store.prune(&policy(HOUR)).await.unwrap();
    for table in ["runs", "turns"] {
        let latest = sqlx::query_scalar(sql(format!("SELECT MAX(alive_until) FROM {table}")));
        let latest: i64 = latest.fetch_one(store.pool()).await.unwrap();
        assert!(latest <= store.now().await.unwrap() + haft_store::lease_ms(), "{table}");
    }

    // The state was last used a year ago, or the clock has jumped by as much.
    store.add_token(&token(id::now_ms() - 30 * 24 * HOUR.as_ms()), "digest").await.unwrap();
    let a_year_ago = "UPDATE clock SET seen_at = seen_at - 31536000000";
    sqlx::query(a_year_ago).execute(store.pool()).await.unwrap();
    for _ in 0..2 {
        store.prune(&policy(HOUR)).await.unwrap();
        assert_eq!(store.tokens().await.unwrap().len(), 1);
    }
    for _ in 0..7 {
        let a_day_ago = "UPDATE clock SET seen_at = seen_at - 86400000";
        sqlx::query(a_day_ago).execute(store.pool()).await.unwrap();
        store.prune(&policy(HOUR)).await.unwrap();
    }
    assert!(store.tokens().await.unwrap().is_empty());
}

async fn all_that_has_expired_is_pruned(mut stores: Vec<Store>) {
    let brief: Vec<Arc<dyn Tables>> = vec![
        Arc::new(ValueTables { retention: Some(MOMENT) }),
        Arc::new(MailTables { labels: Some(MOMENT), ..MailTables::default() }),
    ];
    let mut store = stores.remove(0).with_tables(brief).await.unwrap();
    store.retention.idempotency = MOMENT;
    store.retention.approvals = MOMENT;
    store.change_value(set("k", b"v")).await.unwrap();
    store.add_label("a@t", "m", "Paid").await.unwrap();
    store.claim_key(&named("k"), "", "").await.unwrap();
    store.settle_key(&named("k"), "", "{}").await.unwrap();
    store.keep(&Caller::local(None), "text", &Default::default(), MOMENT).await.unwrap();
    store
        .ask_for_call(Approval { expires_at: id::now_ms(), ..approval("call", "") }, 1)
        .await
        .unwrap();
    for (digest, expires_at) in [("old", 1), ("lately expired", id::now_ms())] {
        store.add_token(&token(expires_at), digest).await.unwrap();
    }
    tokio::time::sleep(MOMENT.0 * 20).await;
    store.prune(&policy(HOUR)).await.unwrap();
    assert_eq!(store.tokens().await.unwrap().len(), 1);
    // All that is left to copy is the empty space's own row.
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(
        store
            .copy_to(&Store::open(&dir.path().join("copy.db")).await.unwrap(), ["", ""])
            .await
            .unwrap(),
        1
    );
}
