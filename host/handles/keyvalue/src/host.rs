//! `haft:plugin/keyvalue` for guests.

use std::sync::Arc;

use haft_sandbox::{Answer, CallState, Grant, SlotAccess, leave_event_loop};
use haft_store::Store;
use haft_types::{ToolError, id};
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

#[derive(Clone)]
pub struct Handle {
    slot: Arc<SlotAccess>,
    grant: Arc<KeyValueGrant>,
    store: Store,
    space: String,
}

impl From<Entry> for wit::Entry {
    fn from(Entry { key, value, version, expires_at }: Entry) -> Self {
        Self { key, value, version: version as u64, expires_at: expires_at.map(|at| at as u64) }
    }
}

impl Handle {
    /// Returns what the store did, unless that was to refuse it for its size.
    async fn change(
        &self,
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
        let expires_at = lifetime.map(|lifetime| id::now_ms().saturating_add_unsigned(lifetime));
        let only_at = only_at.map(|version| version.map(|version| version as i64));
        let change = Change {
            space: &self.space,
            key,
            value,
            expires_at,
            only_at,
            quota: self.grant.quota.0,
        };
        match self.store.change_value(change).await? {
            Changed::OverQuota => Err(ToolError::denied(format!(
                "this would take `{}` past its quota of {}. Delete something, or have the \
                 operator raise `quota`.",
                self.grant.namespace, self.grant.quota
            ))),
            changed => Ok(changed),
        }
    }
}

/// Checks the rights and the key, and notes the last of the rights.
async fn operate<T>(
    state: &mut CallState,
    handle: &Resource<Handle>,
    rights: &[&'static str],
    key: &str,
    work: impl AsyncFnOnce(Handle) -> Result<T, ToolError>,
) -> Answer<T> {
    let handle = state.table.get(handle)?.clone();
    let (slot, right) = (handle.slot.name.clone(), rights[rights.len() - 1]);
    let allowed = rights.iter().try_for_each(|right| match handle.slot.require(right) {
        Ok(()) if !handle.grant.allows(right) => {
            Err(ToolError::denied(format!("the grant has no `{right}` right.")))
        }
        other => other,
    });
    // Noted before the wait, during which the call may be cancelled.
    state.trail.note(&slot, right, key, &allowed);
    let result = match allowed {
        Ok(()) if key.len() > MAX_KEY_BYTES || key.contains('\0') => {
            Err(ToolError::invalid(format!("a key has at most {MAX_KEY_BYTES} bytes, and no NUL.")))
        }
        Ok(()) => work(handle).await,
        Err(error) => Err(error),
    };
    Ok(result.map_err(Into::into))
}

impl wit::Host for CallState {}

impl wit::HostKeyvalue for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        leave_event_loop().await;
        let opened = self.slot::<KeyValueGrant>(&slot).and_then(|(slot, grants)| {
            let grant = grants[0].clone();
            let store = grant
                .store
                .clone()
                .ok_or_else(|| ToolError::unavailable("Haft's state isn't open."))?;
            let owner = (!grant.shared).then(|| self.caller.owner());
            let space =
                serde_json::json!([self.origin().plugin, grant.namespace, owner]).to_string();
            Ok(Handle { slot, grant, store, space })
        });
        self.hand_over(opened.map_err(Into::into))
    }

    async fn get(&mut self, handle: Resource<Handle>, key: String) -> Answer<Option<wit::Entry>> {
        operate(self, &handle, &["read"], &key, async |handle| {
            Ok(handle.store.value(&handle.space, &key).await?.map(Into::into))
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
        operate(self, &handle, &["read"], &prefix, async |handle| {
            let found = handle
                .store
                .scan_values(&handle.space, &prefix, &after.unwrap_or_default(), limit.min(1000))
                .await?;
            Ok(found.into_iter().map(Into::into).collect())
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
        operate(self, &handle, &["write"], &key, async |handle| {
            handle.change(&key, Some(&value), lifetime, None).await.map(drop)
        })
        .await
    }

    async fn delete(&mut self, handle: Resource<Handle>, key: String) -> Answer<bool> {
        operate(self, &handle, &["write"], &key, async |handle| {
            Ok(handle.change(&key, None, None, None).await? == Changed::Existing)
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
        operate(self, &handle, &["read", "write"], &key, async |handle| {
            Ok(handle.change(&key, value.as_deref(), lifetime, Some(expected)).await?
                != Changed::OtherVersion)
        })
        .await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}
