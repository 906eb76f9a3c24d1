//! What calls keep in the state: results, approvals, keys and turns.

use futures::future::join_all;
use haft_store::Store;
use haft_types::{ByteSize, Caller};

use crate::samples::{HOUR, approval, named};

on_both!(
    kept_text_is_paged_for_its_owner,
    an_approval_is_used_once,
    a_key_has_one_claimant,
    the_oldest_keyed_results_make_room_and_their_keys_stay,
    turns_go_in_order,
);

async fn the_oldest_keyed_results_make_room_and_their_keys_stay(mut stores: Vec<Store>) {
    let store = &mut stores[0];
    store.retention.idempotency_size = ByteSize(4000);
    let calls = [("small", 9), ("a", 2000), ("b", 2000), ("c", 2000)];
    for (key, bytes) in calls {
        store.claim_key(&named(key), "", "").await.unwrap();
        store.settle_key(&named(key), "", &"x".repeat(bytes)).await.unwrap();
    }
    for (key, bytes) in calls {
        let result = store.keyed_call(&named(key)).await.unwrap().unwrap().result.unwrap();
        assert_eq!(result.len(), if key == "a" { 0 } else { bytes }, "{key}");
        assert!(!store.claim_key(&named(key), "", "again").await.unwrap());
    }
}

async fn kept_text_is_paged_for_its_owner(stores: Vec<Store>) {
    let owner = Caller::local(None);
    let text = "é\0".repeat(20_000) + "end";
    let id = stores[0].keep(&owner, &text, &Default::default(), HOUR).await.unwrap();
    assert_eq!(stores[1].read_kept(&owner, &id, 39_999, 9).await.unwrap().unwrap().text, "\0end");
    assert!(
        stores[1].read_kept(&Caller::local(Some("x".into())), &id, 0, 9).await.unwrap().is_none()
    );
}

async fn an_approval_is_used_once(stores: Vec<Store>) {
    let asked =
        join_all(stores.iter().map(|store| store.ask_for_call(approval("call", "item"), 1))).await;
    let pending = stores[0].pending_approvals().await.unwrap().remove(0);
    assert!(asked.into_iter().all(|asked| asked.unwrap().unwrap().id == pending.id));
    assert_eq!(pending.binding, approval("call", "item").binding);
    assert!(stores[0].ask_for_call(approval("call", "another"), 1).await.unwrap().is_none());
    assert!(!stores[0].use_approval(&pending.id, "trace").await.unwrap());
    assert!(stores[0].approve_call(&pending.id, "pat").await.unwrap());
    let uses = join_all(stores.iter().map(|store| store.use_approval(&pending.id, "trace"))).await;
    assert_eq!(uses.into_iter().map(Result::unwrap).filter(|used| *used).count(), 1);
}

async fn a_key_has_one_claimant(stores: Vec<Store>) {
    let claims = join_all(
        stores.iter().map(async |store| store.claim_key(&named("k"), "request", "trace").await),
    )
    .await;
    assert_eq!(claims.into_iter().map(Result::unwrap).filter(|won| *won).count(), 1);
    stores[0].renew_key(&named("k"), "trace").await.unwrap();
    stores[0].release_key(&named("k"), "another's trace").await.unwrap();
    assert!(
        stores[1]
            .keyed_call(&named("k"))
            .await
            .unwrap()
            .is_some_and(|call| call.alive && call.result.is_none())
    );
    stores[0].settle_key(&named("k"), "trace", "result").await.unwrap();
    assert_eq!(stores[1].keyed_call(&named("k")).await.unwrap().unwrap().result.unwrap(), "result");
    assert!(!stores[1].claim_key(&named("k"), "request", "later").await.unwrap());
}

async fn turns_go_in_order(stores: Vec<Store>) {
    let store = &stores[0];
    for (queue, ticket) in [("q", "c"), ("q", "b"), ("other", "x"), ("q", "a")] {
        store.join_queue(queue, ticket).await.unwrap();
    }
    assert!(store.has_turn("other", "x").await.unwrap());
    for ticket in ["c", "b", "a"] {
        assert_eq!(stores[1].has_turn("q", "a").await.unwrap(), ticket == "a");
        assert!(
            stores[1].has_turn("q", ticket).await.unwrap()
                && store.renew_ticket(ticket).await.unwrap()
        );
        store.leave_queue(ticket).await.unwrap();
    }
    let keys = join_all(
        stores.iter().zip(1..).map(async |(store, n)| store.shared_key("k", &[n]).await.unwrap()),
    )
    .await;
    assert!(keys.iter().all(|key| *key == keys[0]));
    join_all(stores.iter().map(async |store| store.count_write("dir").await.unwrap())).await;
    assert_eq!(store.writes_to(&["dir".into(), "other".into()]).await.unwrap(), 4);
}
