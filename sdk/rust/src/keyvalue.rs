//! Values that outlast a call. `wit/keyvalue.wit` has the errors and limits.

use std::{marker::PhantomData, time::Duration};

pub use host::Entry;

use crate::{
    Error, ReadWrite, Result,
    bindings::haft::plugin::keyvalue as host,
    dir::{CanRead, CanWrite},
    tool::handle,
};

/// This plugin's values for this caller, or for all callers if the operator shares them.
pub struct KeyValue<R> {
    handle: host::Keyvalue,
    rights: PhantomData<R>,
}

handle!(KeyValue as Keyvalue, "keyvalue");

fn milliseconds(lifetime: Option<Duration>) -> Option<u64> {
    lifetime.map(|lifetime| lifetime.as_millis().try_into().unwrap_or(u64::MAX))
}

impl<R: CanRead> KeyValue<R> {
    pub fn get(&self, key: &str) -> Result<Option<Entry>> {
        self.handle.get(key).map_err(Error::from_host)
    }

    /// Every entry whose key starts with `prefix`, in order.
    pub fn scan(&self, prefix: &str) -> Result<Vec<Entry>> {
        let mut all = Vec::<Entry>::new();
        loop {
            let page = self
                .handle
                .scan(prefix, all.last().map(|last| &*last.key), 1000)
                .map_err(Error::from_host)?;
            if page.is_empty() {
                return Ok(all);
            }
            all.extend(page);
        }
    }
}

impl<R: CanWrite> KeyValue<R> {
    pub fn set(
        &self,
        key: &str,
        value: impl AsRef<[u8]>,
        lifetime: Option<Duration>,
    ) -> Result<()> {
        self.handle.set(key, value.as_ref(), milliseconds(lifetime)).map_err(Error::from_host)
    }

    /// Returns whether it was there.
    pub fn delete(&self, key: &str) -> Result<bool> {
        self.handle.delete(key).map_err(Error::from_host)
    }
}

impl KeyValue<ReadWrite> {
    /// Sets or deletes the entry if it still has the version `expected`, or is still absent. Returns whether it did.
    pub fn swap(
        &self,
        key: &str,
        expected: Option<u64>,
        value: Option<&[u8]>,
        lifetime: Option<Duration>,
    ) -> Result<bool> {
        self.handle.swap(key, expected, value, milliseconds(lifetime)).map_err(Error::from_host)
    }
}
