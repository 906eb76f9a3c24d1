//! Rows for the tests to store.

use std::time::Duration;

use haft_keyvalue::values::Change;
use haft_mailbox::store::{DraftRecord, DraftState, DraftStore, Holder, SendOrder};
use haft_store::{Approval, AuditPolicy, Binding, Record, Store, Token};
use haft_types::{Caller, Span, id};
use haft_workflow::store::RunRow;

pub fn policy(retention: Span) -> AuditPolicy {
    AuditPolicy { config: String::new(), project: String::new(), retention }
}

pub const MOMENT: Span = Span(Duration::from_millis(1));

pub const HOUR: Span = Span::seconds(3600);

pub fn record(tool: &str, outcome: &str) -> Record {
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

pub async fn verified(store: &Store) -> u64 {
    let chains = store.verify_audit().await.unwrap();
    assert!(chains.iter().all(|chain| chain.problem.is_none()), "{chains:?}");
    chains.iter().map(|chain| chain.records).sum()
}

pub fn approval(kind: &str, item: &str) -> Approval {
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

pub fn named(id: &str) -> haft_store::Key {
    haft_store::Key { realm: String::new(), id: id.into() }
}

pub fn holder() -> Holder {
    Holder { owner: "ann".into(), plugin: "mail".into() }
}

pub async fn draft(store: &Store, topic: &str) -> DraftRecord {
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

pub fn order(draft: &DraftRecord, per_hour: u32) -> SendOrder<'_> {
    SendOrder { draft, seen_at: 0, seen: &[], per_hour, approval: None }
}

pub fn set<'a>(key: &'a str, value: &'a [u8]) -> Change<'a> {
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

pub fn new_run() -> RunRow {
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
        parent_span: String::new(),
        realm: String::new(),
        created_at: 0,
        ended_at: None,
    }
}

pub fn token(expires_at: i64) -> Token {
    let [audience, subject, role] = Default::default();
    Token { id: id::new(), audience, subject, role, created_at: 0, expires_at, revoked_at: None }
}
