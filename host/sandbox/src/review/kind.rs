//! How a capability shows what it queues.

use haft_store::{Approval, Store, StoreError};
use haft_types::{Asset, ToolError};
use serde_json::Value;

use super::{Review, Settling, Unsettled, Wording};

/// Shows the approvals that one capability queues.
///
/// It needs only the state, so `haft approvals` works without the config that
/// asked, or its passwords. Whatever needs a grant is in [`Approvals`](crate::Approvals).
#[async_trait::async_trait]
pub trait ApprovalKind: Send + Sync {
    /// The [`Approval::kind`] of what it queues.
    fn name(&self) -> &'static str;

    fn wording(&self) -> &'static Wording;

    /// The [`Asset::kind`] of its grants' assets, and so a key in a role's `console` table.
    fn asset_kind(&self) -> &'static str;

    /// The asset that an approval acts on. With `None`, only the operator can see or decide it.
    fn asset_of(&self, approval: &Approval) -> Option<Asset>;

    /// The asset that a to-do's field refers to, if it holds one of this capability's ids.
    fn asset_in_field(&self, _name: &str, _value: &Value) -> Option<Asset> {
        None
    }

    fn review(&self, approval: &Approval) -> Result<Review, ToolError>;

    /// The bytes for [`Review::download`], while the state has them.
    async fn download(
        &self,
        _store: &Store,
        _approval: &Approval,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(None)
    }

    /// What became of a decided approval's item, while the state has it.
    async fn outcome(
        &self,
        _store: &Store,
        _approval: &Approval,
    ) -> Result<Option<Outcome>, StoreError> {
        Ok(None)
    }

    /// `None` if the outcome of its actions is always known.
    fn settling(&self) -> Option<&'static Settling> {
        None
    }

    /// Its actions whose outcome is unknown, oldest first.
    async fn unsettled(&self, _store: &Store) -> Result<Vec<Unsettled>, StoreError> {
        Ok(Vec::new())
    }

    /// Takes a person's word on whether an unsettled action happened. Returns what was recorded.
    async fn settle(
        &self,
        _store: &Store,
        _id: &str,
        _happened: bool,
        _person: &str,
    ) -> Result<String, ToolError> {
        Err(ToolError::not_found("nothing with that id has an unknown outcome."))
    }
}

/// What became of the thing that an approval was for.
pub enum Outcome {
    /// A person's edit took its place. `item` is the edit's id.
    Replaced { person: String, item: String },
    /// `clause` completes "Kim approved it, and", and `note` may say more.
    Reached { state: OutcomeState, clause: &'static str, note: String },
}

#[derive(Clone, Copy)]
pub enum OutcomeState {
    Done,
    UnderWay,
    Unknown,
    NotDone,
}
