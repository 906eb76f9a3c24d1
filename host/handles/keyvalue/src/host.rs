//! `haft:plugin/keyvalue` for guests.

use std::sync::Arc;

use haft_sandbox::{Action, Answer, CallState, Held, Passage};
use haft_store::{Store, StoreError, sqlx};
use haft_types::{Marks, ToolError, id};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::keyvalue as wit;
use crate::{
    KeyValueGrant,
    values::{Change, Changed, Entry, ValueStore},
};

const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 1 << 20;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/keyvalue@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/keyvalue.keyvalue": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<Space>;

/// The values of one plugin, namespace and caller.
pub struct Space {
    grant: Arc<KeyValueGrant>,
    store: Store,
    name: String,
}

/// Gives the call an entry, and with it the marks of the grant and of the entry's writer.
fn hand_over(space: &Held<Space>, entry: Entry) -> wit::Entry {
    let Entry { key, value, version, expires_at, marks } = entry;
    let permit = space.permit();
    permit.gate().mark(permit.source_of(&*space.grant), "");
    permit.gate().carry(&Marks::stored(marks.as_deref(), "an earlier stored value"));
    wit::Entry { key, value, version: version as u64, expires_at: expires_at.map(|at| at as u64) }
}

/// Returns what the store did, unless that was to refuse it for its size.
async fn change(
    space: &Held<Space>,
    key: &str,
    value: Option<&[u8]>,
    lifetime: Option<u64>,
    only_at: Option<Option<u64>>,
) -> Result<Changed, ToolError> {
    if key.is_empty() || value.is_some_and(|value| value.len() > MAX_VALUE_BYTES) {
        return Err(ToolError::invalid(
            "a key can't be empty, and a value can't be larger than 1MiB.",
        ));
    }
    if space.permit().preview_loosely()? == Passage::Pretend {
        return Ok(Changed::Existing);
    }
    let marks = match value {
        Some(_) => space.permit().gate().marks().await?.brief().to_json(),
        None => String::new(),
    };
    let expires_at = lifetime.map(|lifetime| id::now_ms().saturating_add_unsigned(lifetime));
    let only_at = only_at.map(|version| version.map(|version| version as i64));
    let change = Change {
        space: &space.name,
        key,
        value,
        expires_at,
        only_at,
        quota: space.grant.quota.0,
        marks: &marks,
    };
    // Only a broken connection leaves it open whether the change was committed.
    let lost = |error: StoreError| ToolError {
        answer_lost: matches!(error, StoreError::Database(sqlx::Error::Io(_))),
        ..error.into()
    };
    match space.store.change_value(change).await.map_err(lost)? {
        Changed::OverQuota => Err(ToolError::denied(format!(
            "this would take `{}` past its quota of {}. Delete something, or have the \
                 operator raise `quota`.",
            space.grant.namespace, space.grant.quota
        ))),
        changed => Ok(changed),
    }
}

fn check_key(key: &str) -> Result<&str, ToolError> {
    if key.len() > MAX_KEY_BYTES || key.contains('\0') {
        return Err(ToolError::invalid(format!(
            "a key has at most {MAX_KEY_BYTES} bytes, and no NUL."
        )));
    }
    Ok(key)
}

impl wit::Host for CallState {}

impl wit::HostKeyvalue for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot::<KeyValueGrant, _>(&slot, "", |opening| {
            let grant = opening.bind(0);
            let store = grant
                .store
                .clone()
                .ok_or_else(|| ToolError::unavailable("Haft's state isn't open."))?;
            let owner = (!grant.shared).then(|| opening.state.caller.owner());
            let space = serde_json::json!([opening.state.origin().plugin, grant.namespace, owner])
                .to_string();
            Ok(Space { grant, store, name: space })
        })
        .await
    }

    async fn get(&mut self, handle: Resource<Handle>, key: String) -> Answer<Option<wit::Entry>> {
        self.handle(&handle)?
            .act_async(Action::read("read", &key).marking_itself(), async |space| {
                Ok(space
                    .store
                    .value(&space.name, check_key(&key)?)
                    .await?
                    .map(|entry| hand_over(&space, entry)))
            })
            .await
    }

    async fn scan(
        &mut self,
        handle: Resource<Handle>,
        prefix: String,
        after: Option<String>,
        limit: u32,
    ) -> Answer<Vec<wit::Entry>> {
        self.handle(&handle)?
            .act_async(Action::read("read", &prefix).marking_itself(), async |space| {
                let found = space
                    .store
                    .scan_values(
                        &space.name,
                        check_key(&prefix)?,
                        &after.unwrap_or_default(),
                        limit.min(1000),
                    )
                    .await?;
                Ok(found.into_iter().map(|entry| hand_over(&space, entry)).collect())
            })
            .await
    }

    async fn set(
        &mut self,
        handle: Resource<Handle>,
        key: String,
        value: Vec<u8>,
        lifetime: Option<u64>,
    ) -> Answer<()> {
        self.handle(&handle)?
            .act_async(Action::prepare("write", &key).previewed().marking_itself(), async |space| {
                change(&space, check_key(&key)?, Some(&value), lifetime, None).await.map(drop)
            })
            .await
    }

    async fn delete(&mut self, handle: Resource<Handle>, key: String) -> Answer<bool> {
        self.handle(&handle)?
            .act_async(Action::prepare("write", &key).previewed().marking_itself(), async |space| {
                Ok(change(&space, check_key(&key)?, None, None, None).await? == Changed::Existing)
            })
            .await
    }

    async fn swap(
        &mut self,
        handle: Resource<Handle>,
        key: String,
        expected: Option<u64>,
        value: Option<Vec<u8>>,
        lifetime: Option<u64>,
    ) -> Answer<bool> {
        self.handle(&handle)?
            .act_async(
                Action::prepare("write", &key).previewed().marking_itself().and("read"),
                async |space| {
                    Ok(change(&space, check_key(&key)?, value.as_deref(), lifetime, Some(expected))
                        .await?
                        != Changed::OtherVersion)
                },
            )
            .await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
