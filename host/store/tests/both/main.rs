//! The store's promises, on SQLite and on PostgreSQL, which may be behind PgBouncer.

#[path = "../../../../tests/e2e/support/postgres.rs"]
mod postgres;

use std::sync::Arc;

use futures::future::join_all;
use haft_data::definitions::DefinitionTables;
use haft_keyvalue::values::ValueTables;
use haft_mailbox::store::MailTables;
use haft_store::{Store, StoreError, Tables};
use haft_undo::store::UndoTables;
use haft_workflow::store::RunTables;

/// Runs a test on each database. It gets four stores that were opened at once, as by four processes.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                let dir = tempfile::tempdir().unwrap();
                let path = dir.path().join("odd ?#% name.db");
                super::$test(crate::four(|| haft_store::Store::open(&path)).await).await;
                assert!(path.exists());
            }

            #[tokio::test]
            async fn postgres() {
                let server = crate::postgres::Postgres::start();
                super::$test(crate::four(|| haft_store::Store::connect(&server.url)).await).await;
            }

            #[tokio::test]
            async fn pgbouncer() {
                let server = crate::postgres::Postgres::behind_pgbouncer();
                super::$test(crate::four(|| haft_store::Store::connect(&server.url)).await).await;
            }
        }
    )*};
}

mod audit;
mod calls;
mod capabilities;
mod copies;
mod packing;
mod pruning;
mod samples;
mod totals;

async fn four<F: Future<Output = Result<Store, StoreError>>>(open: impl Fn() -> F) -> Vec<Store> {
    let whole = async |_| with_all_tables(open().await.unwrap()).await;
    join_all((0..4).map(whole)).await
}

async fn with_all_tables(store: Store) -> Store {
    let all: Vec<Arc<dyn Tables>> = vec![
        Arc::new(DefinitionTables),
        Arc::new(MailTables::default()),
        Arc::new(RunTables::default()),
        Arc::new(UndoTables::default()),
        Arc::new(ValueTables::default()),
    ];
    store.with_tables(all).await.unwrap()
}
