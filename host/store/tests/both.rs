//! The store's promises, on SQLite and on PostgreSQL, which may be behind PgBouncer.

#[path = "../../../tests/e2e/support/postgres.rs"]
mod postgres;

use std::{
    io::{Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::join_all;
use haft_data::definitions::{DefinitionStore, DefinitionTables};
use haft_keyvalue::values::{Change, Changed, ValueStore, ValueTables};
use haft_mailbox::store::{
    Blocked, ClaimRecord, DraftRecord, DraftState, DraftStore, Holder, MailTables, NoteStore,
    SendOrder, SendStore,
};
use haft_store::{
    Approval, AuditFilter, AuditLog, AuditPolicy, Binding, Layout, Record, Store, StoreError,
    Tables, Token, Transaction, Unlock, Upkeep, sqlx,
};
use haft_types::{ByteSize, Caller, Span, id};
use haft_undo::store::{Call, UndoStore, UndoTables};
use haft_workflow::store::{
    LeaseStore, RunRow, RunStore, RunTables, StepRow, StepStore, TriggerStore,
};
use postgres::Postgres;

/// Runs a test on each database. It gets four stores that were opened at once, as by four processes.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                let dir = tempfile::tempdir().unwrap();
                let path = dir.path().join("odd ?#% name.db");
                super::$test(super::four(|| haft_store::Store::open(&path)).await).await;
                assert!(path.exists());
            }

            #[tokio::test]
            async fn postgres() {
                let server = super::Postgres::start();
                super::$test(super::four(|| haft_store::Store::connect(&server.url)).await).await;
            }

            #[tokio::test]
            async fn pgbouncer() {
                let server = super::Postgres::behind_pgbouncer();
                super::$test(super::four(|| haft_store::Store::connect(&server.url)).await).await;
            }
        }
    )*};
}

on_both!(
    chains_are_written_side_by_side_filtered_and_pruned,
    kept_text_is_paged_for_its_owner,
    one_swap_wins_and_a_quota_holds,
    one_process_sends_and_a_rival_draft_is_blocked,
    labels_and_definitions_are_noted,
    an_approval_is_used_once,
    a_key_has_one_claimant,
    the_oldest_keyed_results_make_room_and_their_keys_stay,
    a_jump_of_the_clock_leaves_no_long_lease_and_is_believed_after_a_week,
    pruning_that_is_out_of_time_does_one_batch,
    turns_go_in_order,
    a_run_has_one_holder_and_a_tick_one_owner,
    earlier_contents_are_found_by_place_and_the_oldest_make_room,
    all_that_has_expired_is_pruned,
    a_copy_is_whole_and_has_nothing_left_to_happen,
    every_table_is_either_copied_or_left_out_on_purpose,
    a_build_without_an_owner_copies_its_tables_and_the_owner_disarms_them_later,
);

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

fn policy(retention: Span) -> AuditPolicy {
    AuditPolicy { config: String::new(), retention }
}

const MOMENT: Span = Span(Duration::from_millis(1));
const HOUR: Span = Span::seconds(3600);

fn record(tool: &str, outcome: &str) -> Record {
    let tool = tool.into();
    let outcome = outcome.into();
    Record {
        trace: id::new(),
        kind: "call".into(),
        tool,
        outcome,
        detail: "{}".into(),
        fuel: i64::MAX,
        ..Record::default()
    }
}

async fn verified(store: &Store) -> u64 {
    let chains = store.verify_audit().await.unwrap();
    assert!(chains.iter().all(|chain| chain.problem.is_none()), "{chains:?}");
    chains.iter().map(|chain| chain.records).sum()
}

fn approval(kind: &str, item: &str) -> Approval {
    let mut caller = Caller::new("corp", "ann", Some("north".into()));
    caller.scope.0.insert("region".into(), vec!["north".into()]);
    let [tool, plugin_digest, grant_digest, payload_digest, setup, summary, detail] =
        Default::default();
    let binding = Binding { caller, tool, plugin_digest, grant_digest, payload_digest };
    let created_at = id::now_ms();
    let expires_at = id::now_ms() + HOUR.as_ms();
    Approval {
        id: id::new(),
        kind: kind.into(),
        item: item.into(),
        binding,
        setup,
        summary,
        detail,
        created_at,
        expires_at,
        decision: None,
    }
}

fn named(id: &str) -> haft_store::Key {
    haft_store::Key { realm: String::new(), id: id.into() }
}

fn holder() -> Holder {
    Holder { owner: "ann".into(), plugin: "mail".into() }
}

async fn draft(store: &Store, topic: &str) -> DraftRecord {
    let draft = DraftRecord {
        id: id::new(),
        holder: holder(),
        account: "a@t".into(),
        message_id: id::new(),
        summary: "发票".into(),
        created_at: 1,
        expires_at: id::now_ms() + HOUR.as_ms(),
        state: DraftState::Open,
        note: String::new(),
        started_at: None,
    };
    store.add_draft(&draft, "{}", b"\0\xff", &[topic.into()]).await.unwrap();
    draft
}

fn order(draft: &DraftRecord, per_hour: u32) -> SendOrder<'_> {
    SendOrder { draft, seen_at: 0, seen: &[], per_hour, approval: None }
}

fn set<'a>(key: &'a str, value: &'a [u8]) -> Change<'a> {
    Change {
        space: "s",
        key,
        value: Some(value),
        expires_at: None,
        only_at: None,
        quota: 200,
        marks: "[]",
    }
}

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

async fn paged(store: &Store, filter: &AuditFilter, limit: u32) -> Vec<String> {
    let mut pages = store.recent_audit_pages(filter, limit).await.unwrap();
    let mut hashes = Vec::new();
    while let Some(page) = pages.next_page().await.unwrap() {
        hashes.extend(page.into_iter().map(|stored| stored.hash));
    }
    hashes
}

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

async fn kept_text_is_paged_for_its_owner(stores: Vec<Store>) {
    let owner = Caller::local(None);
    let text = "é\0".repeat(20_000) + "end";
    let id = stores[0].keep(&owner, &text, &Default::default(), HOUR).await.unwrap();
    assert_eq!(stores[1].read_kept(&owner, &id, 39_999, 9).await.unwrap().unwrap().text, "\0end");
    assert!(
        stores[1].read_kept(&Caller::local(Some("x".into())), &id, 0, 9).await.unwrap().is_none()
    );
}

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

async fn an_approval_is_used_once(stores: Vec<Store>) {
    let asked =
        join_all(stores.iter().map(|store| store.ask_for_call(approval("call", "item"), 1))).await;
    let pending = stores[0].pending_approvals().await.unwrap().remove(0);
    assert!(asked.into_iter().all(|asked| asked.unwrap().unwrap().id == pending.id));
    assert_eq!(pending.binding, approval("call", "item").binding);
    assert!(stores[0].ask_for_call(approval("call", "another"), 1).await.unwrap().is_none());
    assert!(!stores[0].use_approval(&pending.id).await.unwrap());
    assert!(stores[0].approve_call(&pending.id, "pat").await.unwrap());
    let uses = join_all(stores.iter().map(|store| store.use_approval(&pending.id))).await;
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

fn new_run() -> RunRow {
    let [workflow, definition, inputs, flags, sight, state, note] = Default::default();
    let caller = Caller::new("corp", "ann", None);
    RunRow {
        id: id::new(),
        workflow,
        caller,
        definition,
        inputs,
        flags,
        sight,
        state,
        note,
        result: None,
        marks: Default::default(),
        created_at: 0,
        ended_at: None,
    }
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
    let newest = store.runs_before("r", None, None, 1).await.unwrap().remove(0).id;
    assert_eq!(store.runs_before("r", Some(""), Some(&newest), 9).await.unwrap().len(), 2);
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

fn token(expires_at: i64) -> Token {
    let [audience, subject, role] = Default::default();
    Token { id: id::new(), audience, subject, role, created_at: 0, expires_at, revoked_at: None }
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
    tables.sort();
    let mut expected = [
        ["audit_chains", "audit", "kept", "kept_parts", "approvals", "keyed_calls"].as_slice(),
        &["flow_marks"],
        // A copy has none of the rows of these.
        &[
            "tokens",
            "unlocks",
            "turns",
            "shared_keys",
            "write_counts",
            "triggers",
            "trigger_events",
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
