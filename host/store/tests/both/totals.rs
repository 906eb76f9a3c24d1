//! The totals of the audit log, and forms that arrive twice.

use std::collections::BTreeMap;

use futures::future::join_all;
use haft_store::{AuditFilter, AuditLog, FormClaim, Record, Store};

use crate::samples::{HOUR, MOMENT, policy, record};

on_both!(
    a_writer_sums_up_as_it_goes,
    random_writers_readers_and_pruning_keep_them_equal_to_the_log,
    one_of_a_form_s_twins_is_first
);

const TOOLS: [&str; 3] = ["a.x", "a.y", "b.x"];

async fn assert_equal_to_the_log(store: &Store) {
    while !store.sum_up_audit().await.unwrap() {}
    let mut summed = BTreeMap::new();
    for (tool, totals) in store.audit_totals(&TOOLS, None, 0).await.unwrap() {
        summed.extend(
            totals.outcomes.into_iter().map(|(outcome, calls)| ((tool.clone(), outcome), calls)),
        );
    }
    let by_agents = AuditFilter { is_by_agents: true, ..AuditFilter::default() };
    let logged = store.tally_audit(&by_agents).await.unwrap();
    assert_eq!(summed, logged.into_iter().map(|it| ((it.tool, it.outcome), it.calls)).collect());
}

async fn random_writers_readers_and_pruning_keep_them_equal_to_the_log(stores: Vec<Store>) {
    let mut plans = Vec::new();
    haft_random::cases(4, |random| {
        let burst = |random: &mut haft_random::Random| {
            let records = random.some(900, |random| Record {
                issuer: random.pick(&["local", "local", "console"]).into(),
                ..record(random.pick(&TOOLS), random.pick(&["ok", "denied"]))
            });
            (records, random.one_in(3))
        };
        plans.push([(); 6].map(|()| burst(random)));
    });
    let each = stores.iter().cycle().zip(plans).map(async |(store, bursts)| {
        let log = AuditLog::start(store.clone(), policy(HOUR));
        for (records, reads) in bursts {
            records.into_iter().for_each(|record| log.append(record));
            log.flush().await.unwrap();
            if reads {
                store.sum_up_audit().await.unwrap();
            }
        }
    });
    join_all(each).await;
    let store = &stores[0];
    assert_equal_to_the_log(store).await;

    // A round that runs out of time removes only some of the records.
    store.prune_within(&policy(MOMENT), std::time::Duration::ZERO).await.unwrap();
    assert_equal_to_the_log(store).await;
    store.prune(&policy(MOMENT)).await.unwrap();
    assert!(store.audit_totals(&TOOLS, None, 0).await.unwrap().is_empty());
}

async fn a_writer_sums_up_as_it_goes(stores: Vec<Store>) {
    let log = AuditLog::start(stores[0].clone(), policy(HOUR));
    (0..1500).for_each(|_| log.append(record("a.x", "ok")));
    log.flush().await.unwrap();
    let summed = async {
        while stores[1].unsummed_audit().await.unwrap() >= 1000 {
            tokio::time::sleep(MOMENT.0 * 10).await;
        }
    };
    tokio::time::timeout(HOUR.0 / 60, summed).await.unwrap();
    assert_equal_to_the_log(&stores[1]).await;
}

async fn one_of_a_form_s_twins_is_first(stores: Vec<Store>) {
    for location in [None, Some("/next")] {
        let claims = join_all(stores.iter().map(|store| store.claim_form("f"))).await;
        assert_eq!(claims.iter().filter(|claim| matches!(claim, Ok(FormClaim::First))).count(), 1);
        stores[0].end_form("f", location).await.unwrap();
    }
    assert!(matches!(stores[1].claim_form("f").await, Ok(FormClaim::Done(to)) if to == "/next"));
}
