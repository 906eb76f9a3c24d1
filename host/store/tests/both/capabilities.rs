//! The tables that capabilities own.

use std::sync::Arc;

use futures::future::join_all;
use haft_data::definitions::DefinitionStore;
use haft_keyvalue::values::{Change, Changed, ValueStore};
use haft_mailbox::store::{Blocked, ClaimRecord, DraftState, DraftStore, NoteStore, SendStore};
use haft_store::Store;
use haft_types::ByteSize;
use haft_undo::store::{Call, UndoStore, UndoTables};
use haft_workflow::store::{
    LeaseStore, RunFilter, RunSearch, RunStore, StepRow, StepStore, TriggerStore,
};

use crate::samples::{approval, draft, holder, new_run, order, set};

on_both!(
    one_swap_wins_and_a_quota_holds,
    one_process_sends_and_a_rival_draft_is_blocked,
    labels_and_definitions_are_noted,
    a_run_has_one_holder_and_a_tick_one_owner,
    earlier_contents_are_found_by_place_and_the_oldest_make_room,
);

async fn one_swap_wins_and_a_quota_holds(stores: Vec<Store>) {
    let swaps = join_all(
        stores
            .iter()
            .map(|store| store.change_value(Change { only_at: Some(None), ..set("é", b"") })),
    )
    .await;
    assert_eq!(
        swaps.into_iter().map(Result::unwrap).filter(|swap| *swap == Changed::New).count(),
        1
    );
    assert!(stores[1].change_value(set("Z", &[0; 100])).await.unwrap() == Changed::OverQuota);
    stores[1].change_value(set("Z", b"z")).await.unwrap();
    let all = stores[2].scan_values("s", "", "", 9).await.unwrap();
    assert_eq!(
        all.iter().map(|entry| (&*entry.key, &entry.value[..])).collect::<Vec<_>>(),
        [("Z", &b"z"[..]), ("é", b"")]
    );
}

async fn one_process_sends_and_a_rival_draft_is_blocked(stores: Vec<Store>) {
    let store = &stores[0];
    let rivals = [draft(store, "thread").await, draft(store, "thread").await];
    assert_eq!(
        (
            store.unsent_drafts("a@t").await.unwrap(),
            store.drafts_on("a@t", "thread").await.unwrap().len()
        ),
        ((2, 4), 2)
    );
    let tries = stores
        .iter()
        .zip(rivals.iter().cycle())
        .map(|(store, draft)| store.begin_send(order(draft, 9)));
    let permits: Vec<_> = join_all(tries).await.into_iter().flat_map(Result::unwrap).collect();
    assert_eq!(permits.len(), 1);
    store.still_sending(&permits[0]).await.unwrap();
    store.end_send(&permits[0], DraftState::Unknown, "cut off").await.unwrap();
    let unknown = store.unknown_sends().await.unwrap().remove(0);
    assert!(store.settle_send(&unknown.id, true, "").await.unwrap());

    let other = draft(store, "other").await;
    assert!(matches!(store.begin_send(order(&other, 1)).await.unwrap(), Err(Blocked::Rate { .. })));
    let queued = store.queue_draft(approval("draft", &other.id)).await.unwrap().unwrap();
    assert!(store.reject(&queued, "pat", "no").await.unwrap());
    assert!(store.follows_rejection(&draft(store, "other").await).await.unwrap());
    assert!(!store.close_draft(&other.id, "").await.unwrap());
}

async fn labels_and_definitions_are_noted(stores: Vec<Store>) {
    let store = &stores[0];
    for label in ["Paid", "paid"] {
        store.add_label("a@t", "m", label).await.unwrap();
    }
    assert_eq!(
        store.labels("a@t", &["m".into(), "n".into()]).await.unwrap(),
        [("m".into(), "Paid".into())]
    );
    assert!(
        store.labels("a@t", &[]).await.unwrap().is_empty()
            && store.keeps_label("a@t", "PAID").await.unwrap()
    );
    store.keep_renewed_token("old", "new").await.unwrap();
    assert_eq!(store.renewed_token("old").await.unwrap().unwrap(), "new");
    assert_eq!(store.note_definition("c", "m", "1").await.unwrap(), None);
    assert!(store.note_definition("c", "m", "2").await.unwrap().is_some());
    let claim = ClaimRecord {
        id: "c".into(),
        account: "a@t".into(),
        expires_at: i64::MAX,
        facts: "{}".into(),
    };
    store.add_claim(&holder(), &claim).await.unwrap();
    assert!(
        store.live_claims("a@t").await.unwrap() == 1
            && store.claim(&holder(), "c").await.unwrap().is_some()
    );
}

async fn a_run_has_one_holder_and_a_tick_one_owner(stores: Vec<Store>) {
    let store = &stores[0];
    let run = new_run();
    assert!(store.add_run("r", &run, 1, 1).await.unwrap());
    assert!(!store.add_run("r", &new_run(), 1, 1).await.unwrap());
    assert_eq!(store.idle_runs("r", 9).await.unwrap(), [&*run.id]);
    let taken = join_all(stores.iter().map(|store| store.take_run(&run.id))).await;
    let leases: Vec<_> = taken.into_iter().filter_map(Result::unwrap).collect();
    let [first] = &leases[..] else { panic!("{} hold it", leases.len()) };
    let step = |summary: &str| StepRow {
        step: "a".into(),
        item: -1,
        summary: summary.into(),
        ..StepRow::default()
    };
    assert!(store.save_step(first, &step("first"), 0).await.unwrap());

    store.release_run(first, "running", "", None).await.unwrap();
    let second = stores[1].take_run(&run.id).await.unwrap().unwrap();
    assert!(!store.save_step(first, &step("late"), 0).await.unwrap());
    store.release_run(first, "done", "", Some("late")).await.unwrap();
    assert!(store.cancel_run(&run.id, "").await.unwrap());
    assert!(!store.renew_run(&second).await.unwrap());
    assert_eq!(store.steps(&run.id, true).await.unwrap()[0].summary, "first");
    assert!(store.run("other", &run.id).await.unwrap().is_none());

    store.watch_trigger("r", "w", "every 1s", 1000).await.unwrap();
    let due = store.triggers("r").await.unwrap().remove(0);
    let runs = [(); 4].map(|()| new_run());
    let ticks = join_all(
        stores.iter().zip(&runs).map(|(store, run)| store.tick("r", &due, 2000, 3, Some(run))),
    )
    .await;
    assert_eq!(ticks.into_iter().map(Result::unwrap).filter(|own| *own).count(), 1);
    assert_eq!(store.triggers("r").await.unwrap()[0].missed, 3);
    let names = ["mail".to_owned()];
    let runs = [(); 4].map(|()| new_run());
    let handled =
        stores.iter().zip(&runs).map(|(store, run)| store.handle_event("r", &names, 9000, run));
    join_all(handled).await.into_iter().for_each(Result::unwrap);
    assert_eq!(store.runs("r", "running", 9).await.unwrap().len(), 2);
    for event in ["again a 2", "again a 1", "again a 1", "again b 1"] {
        store.note_event(event, 9000).await.unwrap();
    }
    store.forget_event("again a 2").await.unwrap();
    assert_eq!(store.events_starting("again a ").await.unwrap(), ["again a 1"]);
    let own = RunFilter { realm: Some("r".into()), ..RunFilter::default() };
    let before = Some(store.find_runs(&own, 1).await.unwrap().remove(0).id);
    let older = RunFilter { workflow: Some("plan".into()), before, ..own };
    assert_eq!(store.find_runs(&older, 9).await.unwrap().len(), 2);
}

async fn earlier_contents_are_found_by_place_and_the_oldest_make_room(mut stores: Vec<Store>) {
    let small = UndoTables { size: ByteSize(300), ..UndoTables::default() };
    let store = stores.remove(0).with_tables(vec![Arc::new(small)]).await.unwrap();
    let calls =
        [("a", "0", "/x/é/a"), ("b", "1", "/x/a"), ("b", "2", "/x/é/a"), ("b", "2", "/x/é/b")];
    for (config, trace, path) in calls.into_iter().chain([("b", "3", "/x/éa/c")]) {
        let call = Call {
            config: config.into(),
            trace: trace.into(),
            owner: "me".into(),
            tool: "t".into(),
        };
        store.keep_step(&call, path, "[]", vec![0; 98]).await.unwrap();
    }
    let steps = async |trace| store.undoable(trace).await.unwrap().map_or(0, |(_, all)| all.len());
    assert_eq!(join_all(["0", "1", "2", "3"].map(steps)).await, [1, 0, 2, 1]);
    let last = async |owner| store.last_undoable(owner, &["/x/é/".into()]).await.unwrap();
    assert_eq!([last("me").await, last("you").await], [Some("2".into()), None]);

    let dir = tempfile::tempdir().unwrap();
    let copy = Store::open(&dir.path().join("copy.db")).await.unwrap();
    store.copy_to(&copy, ["", ""]).await.unwrap();
    assert_eq!(copy.undoable("3").await.unwrap().unwrap().1[0].contents, [0; 98]);
    store.forget_steps("2", 0).await.unwrap();
    assert_eq!(last("me").await, Some("0".into()));
}
