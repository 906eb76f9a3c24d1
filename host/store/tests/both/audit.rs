//! The audit log: its chains, and its writer.

use std::{
    io::{Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::future::join_all;
use haft_store::{AuditFilter, AuditLog, Store};

use crate::{
    postgres::Postgres,
    samples::{HOUR, MOMENT, policy, record, verified},
};

on_both!(chains_are_written_side_by_side_filtered_and_pruned);

async fn chains_are_written_side_by_side_filtered_and_pruned(stores: Vec<Store>) {
    join_all(stores.iter().map(async |store| {
        let log = AuditLog::start(store.clone(), policy(HOUR));
        (0..74).for_each(|_| log.append(record("a.b_c", "ok")));
        log.append_durably(record("a.bxc", "denied")).await.unwrap();
    }))
    .await;
    let store = &stores[0];
    assert_eq!(verified(store).await, 300);
    let named =
        AuditFilter { tool: Some("*.b_c".into()), since: Some(1), ..AuditFilter::default() };
    assert_eq!(store.recent_audit(&named, 1000).await.unwrap().len(), 296);
    assert_eq!(paged(store, &named, 1000).await.len(), 296);
    let failed = store
        .tally_audit(&AuditFilter { outcome: Some("error".into()), ..AuditFilter::default() })
        .await
        .unwrap();
    assert_eq!(
        failed.iter().map(|tally| (&*tally.tool, tally.calls)).collect::<Vec<_>>(),
        [("a.bxc", 4)]
    );
    tokio::time::sleep(MOMENT.0 * 5).await;
    store.prune(&policy(MOMENT)).await.unwrap();
    assert_eq!(verified(store).await, 0);
}

pub async fn paged(store: &Store, filter: &AuditFilter, limit: u32) -> Vec<String> {
    let mut pages = store.recent_audit_pages(filter, limit).await.unwrap();
    let mut hashes = Vec::new();
    while let Some(page) = pages.next_page().await.unwrap() {
        hashes.extend(page.into_iter().map(|stored| stored.hash));
    }
    hashes
}

/// Passes everything on, but when `armed` it hangs up in place of answering one COMMIT.
fn relay(listener: UnixListener, server: String, armed: Arc<AtomicBool>) {
    for mut near in listener.incoming().flatten() {
        let mut far = UnixStream::connect(&server).unwrap();
        let armed = armed.clone();
        let mut back = far.try_clone().unwrap();
        let mut forth = near.try_clone().unwrap();
        std::thread::spawn(move || std::io::copy(&mut back, &mut forth));
        std::thread::spawn(move || {
            let mut bytes = [0; 65_536];
            while let Ok(length @ 1..) = near.read(&mut bytes) {
                if bytes[..length].windows(7).any(|word| word == b"COMMIT\0")
                    && armed.swap(false, Ordering::SeqCst)
                {
                    near.shutdown(std::net::Shutdown::Both).unwrap();
                }
                far.write_all(&bytes[..length]).unwrap();
            }
        });
    }
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_neither_doubled_nor_forgotten() {
    let mut server = Postgres::start();
    let dir = tempfile::tempdir().unwrap();
    let real = server.url.split(['=', '&']).nth(1).unwrap().to_owned();
    let listener = UnixListener::bind(dir.path().join(".s.PGSQL.5432")).unwrap();
    let armed = Arc::new(AtomicBool::new(false));
    let socket = format!("{real}/.s.PGSQL.5432");
    let trigger = armed.clone();
    std::thread::spawn(move || relay(listener, socket, trigger));
    let store =
        Store::connect(&server.url.replace(&real, dir.path().to_str().unwrap())).await.unwrap();
    let log = AuditLog::start(store.clone(), policy(HOUR));

    armed.store(true, Ordering::SeqCst);
    log.append(record("a.first", "ok"));
    assert!(log.append_durably(record("a.second", "started")).await.is_err());
    log.append_durably(record("a.third", "ok")).await.unwrap();
    server.order("crash");
    server.order("start");
    assert_eq!(verified(&store).await, 3);
}

#[test]
fn once_the_audit_writer_has_ended_nobody_waits_for_it() {
    let dir = tempfile::tempdir().unwrap();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let log = runtime().block_on(async {
        AuditLog::start(Store::open(&dir.path().join("haft.db")).await.unwrap(), policy(HOUR))
    });
    runtime().block_on(async {
        let write = haft_store::bounded(log.append_durably(record("a.b", "started")));
        assert!(write.await.unwrap_err().to_string().contains("the audit writer has stopped"));
        assert!(log.is_failing() && log.make_room().await.is_err());
    });
}
