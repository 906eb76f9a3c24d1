//! Backups, and the tables that they have.

use std::sync::Arc;

use haft_mailbox::store::{Blocked, DraftStore, SendStore};
use haft_store::{AuditLog, Layout, Store, StoreError, Tables, Transaction, Unlock, Upkeep, sqlx};
use haft_types::id;
use haft_workflow::store::RunStore;

use crate::{
    samples::{HOUR, approval, draft, named, new_run, order, policy, record, token, verified},
    with_all_tables,
};

on_both!(
    a_copy_is_whole_and_has_nothing_left_to_happen,
    every_table_is_either_copied_or_left_out_on_purpose,
    a_build_without_an_owner_copies_its_tables_and_the_owner_disarms_them_later,
);

async fn a_copy_is_whole_and_has_nothing_left_to_happen(stores: Vec<Store>) {
    let dir = tempfile::tempdir().unwrap();
    let from = with_all_tables(Store::open(&dir.path().join("from.db")).await.unwrap()).await;
    let to = &stores[0];
    let log = AuditLog::start(from.clone(), policy(HOUR));
    (0..100).for_each(|_| log.append(record("a.b", "ok")));
    log.flush().await.unwrap();
    let open = draft(&from, "thread").await;
    from.queue_draft(approval("draft", &open.id)).await.unwrap();
    from.add_token(&token(i64::MAX), "digest").await.unwrap();
    from.unlock(
        "",
        &Unlock {
            issuer: "i".into(),
            subject: "s".into(),
            tool: "t".into(),
            expires_at: id::now_ms() + HOUR.as_ms(),
        },
    )
    .await
    .unwrap();
    for key in ["done", "running"] {
        from.claim_key(&named(key), "", "").await.unwrap();
    }
    from.settle_key(&named("done"), "", "result").await.unwrap();

    let run = new_run();
    from.add_run("", &run, 1, 1).await.unwrap();

    from.copy_to(to, ["", ""]).await.unwrap();
    assert_eq!(to.run("", &run.id).await.unwrap().unwrap().state, "cancelled");
    assert!(matches!(from.copy_to(to, ["", ""]).await, Err(StoreError::NotEmpty(_))));
    assert_eq!(verified(to).await, 100);
    assert_eq!(to.frozen(&open.id).await.unwrap().unwrap().1, b"\0\xff");
    assert_eq!(to.keyed_call(&named("done")).await.unwrap().unwrap().result.unwrap(), "result");
    assert!(matches!(to.begin_send(order(&open, 9)).await.unwrap(), Err(Blocked::NotOpen)));
    assert!(
        to.pending_approvals().await.unwrap().is_empty() && to.tokens().await.unwrap().is_empty()
    );
    assert!(to.unlocks("").await.unwrap().is_empty());
}

async fn every_table_is_either_copied_or_left_out_on_purpose(stores: Vec<Store>) {
    let names = async |sql| sqlx::query_scalar::<_, String>(sql).fetch_all(stores[0].pool()).await;
    let mut tables = match names("SELECT name FROM sqlite_master WHERE type = 'table'").await {
        Ok(tables) => tables,
        Err(_) => names("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
            .await
            .unwrap(),
    };
    for owner in stores[0].tables() {
        tables.retain(|table| !owner.layout().copied.contains(&table.as_str()));
    }
    // In SQLite, these are behind the view `audit`.
    let packing = ["audit_chain_numbers", "audit_packed", "audit_patterns"];
    tables.retain(|table| !packing.contains(&table.as_str()));
    tables.iter_mut().filter(|table| *table == "audit_whole").for_each(|it| *it = "audit".into());
    tables.sort();
    let mut expected = [
        ["audit_chains", "audit", "kept", "kept_parts", "approvals", "keyed_calls"].as_slice(),
        &["flow_marks", "tasks", "audit_totals"],
        // A copy has none of the rows of these.
        &[
            "tokens",
            "unlocks",
            "turns",
            "shared_keys",
            "write_counts",
            "triggers",
            "trigger_events",
            "forms",
            "homes",
        ],
        &["migrations", "table_sets", "clock"],
    ]
    .concat();
    expected.sort();
    assert_eq!(tables, expected);
}

/// An embedder's tables, as of its first `self.0` migrations.
struct Parcels(usize);

impl Tables for Parcels {
    fn layout(&self) -> Layout {
        const MIGRATIONS: &[&str] = &[
            "CREATE TABLE parcels (id TEXT PRIMARY KEY, realm TEXT, state TEXT, label BYTEA, note TEXT)",
            "ALTER TABLE parcels ADD COLUMN weight DOUBLE PRECISION",
        ];
        Layout { name: "parcels", migrations: &MIGRATIONS[..self.0], copied: &["parcels"] }
    }

    fn disarm<'a>(&'a self, transaction: &'a mut Transaction, _: i64) -> Upkeep<'a> {
        Box::pin(async move {
            sqlx::query("UPDATE parcels SET state = 'held'").execute(&mut **transaction).await?;
            Ok(())
        })
    }
}

#[tokio::test]
async fn every_connection_sees_a_column_that_any_process_has_just_added() {
    let dir = tempfile::tempdir().unwrap();
    let open = async || Store::open(&dir.path().join("haft.db")).await.unwrap();
    let with_parcels = async |store: Store, version| {
        store.with_tables(vec![Arc::new(Parcels(version))]).await.unwrap()
    };
    let read_on_all_connections = async |store: &Store| {
        let read = async |_| sqlx::query("SELECT * FROM parcels").fetch_one(store.pool()).await;
        let rows = futures::future::try_join_all((0..8).map(read)).await.unwrap();
        rows.iter().map(sqlx::Row::len).collect::<Vec<_>>()
    };
    let stores = [with_parcels(open().await, 1).await, with_parcels(open().await, 1).await];
    sqlx::query("INSERT INTO parcels (id) VALUES ('p')").execute(stores[0].pool()).await.unwrap();
    for store in &stores {
        assert_eq!(read_on_all_connections(store).await, [5; 8]);
    }
    for store in stores {
        assert_eq!(read_on_all_connections(&with_parcels(store, 2).await).await, [6; 8]);
    }
}

async fn a_build_without_an_owner_copies_its_tables_and_the_owner_disarms_them_later(
    stores: Vec<Store>,
) {
    let dir = tempfile::tempdir().unwrap();
    let open = async |name| Store::open(&dir.path().join(name)).await.unwrap();
    let with_parcels = async |store: &Store, version| {
        store.clone().with_tables(vec![Arc::new(Parcels(version))]).await
    };
    let first = with_all_tables(open("first.db").await).await;
    let first = with_parcels(&first, 1).await.unwrap();
    let add = "INSERT INTO parcels (id, realm, state) VALUES ('p', 'here', 'due')";
    sqlx::query(add).execute(first.pool()).await.unwrap();
    with_parcels(&first, 2).await.unwrap();
    sqlx::query("UPDATE parcels SET weight = 1.5").execute(first.pool()).await.unwrap();
    let refusal = with_parcels(&first, 1).await.err().unwrap().to_string();
    assert!(refusal.starts_with("the `parcels` part of the state has format 2"), "{refusal}");

    let middle = stores[0].clone().with_tables(Vec::new()).await.unwrap();
    open("first.db").await.copy_to(&middle, ["here", ""]).await.unwrap();
    let last = open("last.db").await;
    middle.copy_to(&last, ["", "there"]).await.unwrap();

    let parcel = async || -> (String, String, f64, Option<String>) {
        let only = sqlx::query_as("SELECT realm, state, weight, note FROM parcels");
        only.fetch_one(last.pool()).await.unwrap()
    };
    with_parcels(&last, 2).await.unwrap();
    assert_eq!(parcel().await, ("there".into(), "held".into(), 1.5, None));
    sqlx::query("UPDATE parcels SET state = 'due'").execute(last.pool()).await.unwrap();
    with_parcels(&last, 2).await.unwrap();
    assert_eq!(parcel().await.1, "due");
}
