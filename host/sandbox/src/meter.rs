//! One budget for all of a store's memories and tables.

use haft_types::ByteSize;

use crate::memory::Share;

const TABLE_ELEMENT_BYTES: usize = size_of::<usize>();

#[derive(Debug, thiserror::Error)]
#[error("the memory limit was reached")]
pub(crate) struct MemoryExceeded;

pub(crate) struct Meter {
    limit: usize,
    /// WebAssembly memory never shrinks, so this is also the peak.
    pub(crate) share: Share,
}

impl Meter {
    pub(crate) fn new(limit: ByteSize, share: Share) -> Self {
        Self { limit: limit.as_usize(), share }
    }

    /// Counts what the instance had before it was this call's.
    pub(crate) async fn take_over(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.grow(0, bytes, None, 1).await.map(drop)
    }

    /// Traps rather than refusing: most guests answer a refusal by aborting, which would hide the cause.
    async fn grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        let total =
            self.share.bytes().saturating_add(desired.saturating_sub(current).saturating_mul(unit));
        if total > self.limit {
            return Err(MemoryExceeded.into());
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.share.grow_to(total).await?;
        Ok(true)
    }
}

#[async_trait::async_trait]
impl wasmtime::ResourceLimiterAsync for Meter {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1).await
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, TABLE_ELEMENT_BYTES).await
    }

    fn instances(&self) -> usize {
        1000
    }

    fn memories(&self) -> usize {
        16
    }

    fn tables(&self) -> usize {
        256
    }
}
