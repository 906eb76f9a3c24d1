//! What a plugin holds once it has opened a slot.
//!
//! A capability keeps its means to act, such as an open directory, inside a [`Handle`]. It gets them
//! back only as a [`Held`], from [`Handle::act`] or [`Handle::act_async`], and so only past the gate.

use std::{any::Any, ops::Deref, sync::Arc};

use haft_types::{Code, ToolError, text::clip};
use wasmtime::component::Resource;

use crate::{Action, Answer, CallState, Gate, Grant, Permit, SlotAccess, leave_event_loop};

/// A capability's `T` for one slot. [`CallState::open_slot`] leaves the event loop before it makes
/// one, so its operations may block.
pub struct Handle<T>(Arc<Inside<T>>);

struct Inside<T> {
    value: T,
    gate: Gate,
    slot: Arc<SlotAccess>,
    /// The one grant that it is bound to, if it doesn't use all of the slot's.
    only: Option<Arc<dyn Grant>>,
}

/// A handle's value, for the length of one operation that the gate has let through.
pub struct Held<T> {
    inside: Arc<Inside<T>>,
    permit: Arc<Permit>,
}

/// What a capability makes a handle's value from.
pub struct Opening<'a, G> {
    pub state: &'a mut CallState,
    /// Never empty.
    pub grants: Vec<Arc<G>>,
    pub slot: Arc<SlotAccess>,
    only: Option<Arc<dyn Grant>>,
}

impl<G: Grant> Opening<'_, G> {
    /// Binds the handle to one of the grants, which the gate then checks each right against.
    pub fn bind(&mut self, index: usize) -> Arc<G> {
        let grant = self.grants[index].clone();
        self.only = Some(grant.clone());
        grant
    }
}

impl CallState {
    /// Opens one of the running tool's slots, if its grants are of type `G`. `target` is what the
    /// audit log shows if that is denied.
    pub async fn open_slot<G: Grant, T: Send + Sync + 'static>(
        &mut self,
        name: &str,
        target: &str,
        make: impl FnOnce(&mut Opening<'_, G>) -> Result<T, ToolError>,
    ) -> Answer<Resource<Handle<T>>> {
        leave_event_loop().await;
        self.open_slot_in_place::<G, T>(name, target, make)
    }

    /// As [`open_slot`](Self::open_slot), for a handle whose operations never block. The call may still
    /// be on the event loop.
    pub fn open_slot_in_place<G: Grant, T: Send + Sync + 'static>(
        &mut self,
        name: &str,
        target: &str,
        make: impl FnOnce(&mut Opening<'_, G>) -> Result<T, ToolError>,
    ) -> Answer<Resource<Handle<T>>> {
        let gate = self.gate().clone();
        let opened = self.slot(name).and_then(|(slot, grants)| {
            let mut opening = Opening { state: self, grants, slot: slot.clone(), only: None };
            let value = make(&mut opening)?;
            Ok(Handle(Arc::new(Inside { value, gate: gate.clone(), slot, only: opening.only })))
        });
        match opened {
            Ok(handle) => Ok(Ok(self.table.push(handle)?)),
            Err(error) if error.code == Code::Denied => {
                Ok(Err(gate.refuse(name, Action::read("open", target), error).into()))
            }
            Err(error) => Ok(Err(error.into())),
        }
    }

    /// The handle that a guest passed in.
    pub fn handle<T: 'static>(
        &self,
        resource: &Resource<Handle<T>>,
    ) -> wasmtime::Result<Handle<T>> {
        Ok(Handle(self.table.get(resource)?.0.clone()))
    }

    /// For a resource's `drop`.
    pub fn close<T: 'static>(&mut self, resource: Resource<Handle<T>>) -> wasmtime::Result<()> {
        Ok(self.table.delete(resource).map(drop)?)
    }

    fn slot<G: Grant>(&self, name: &str) -> Result<(Arc<SlotAccess>, Vec<Arc<G>>), ToolError> {
        let found = self.access.slots.iter().find(|slot| slot.name == name).and_then(|slot| {
            let grants = slot.grants.iter().map(|grant| downcast(grant.clone()));
            Some((slot.clone(), grants.collect::<Option<_>>()?))
        });
        found.ok_or_else(|| {
            ToolError::denied(format!(
                "this tool holds no slot `{}` of that kind. It must both declare the slot and be \
                 granted it.",
                clip(name, 64)
            ))
        })
    }
}

pub(crate) fn downcast<G: Grant>(grant: Arc<dyn Grant>) -> Option<Arc<G>> {
    (grant as Arc<dyn Any + Send + Sync>).downcast().ok()
}

impl<T> Handle<T> {
    /// Does `work`, which may block, if the gate lets `action` through.
    pub fn act<R>(
        self,
        action: Action<'_>,
        work: impl FnOnce(&Held<T>) -> Result<R, ToolError>,
    ) -> Answer<R> {
        let result = self.admit(action).and_then(|held| held.permit.end(work(&held)));
        Ok(result.map_err(Into::into))
    }

    /// As [`act`](Self::act), for work that waits.
    pub async fn act_async<R, F: Future<Output = Result<R, ToolError>>>(
        self,
        action: Action<'_>,
        work: impl FnOnce(Held<T>) -> F,
    ) -> Answer<R> {
        let held = match self.admit(action) {
            Ok(held) => held,
            Err(error) => return Ok(Err(error.into())),
        };
        let permit = held.permit.clone();
        Ok(permit.end(work(held).await).map_err(Into::into))
    }

    /// Reads what the handle knows about itself, such as its roots. `read` can capture nothing, so
    /// nothing that the guest said can steer it.
    pub fn describe<R>(&self, read: fn(&T) -> R) -> R {
        read(&self.0.value)
    }

    /// The tool's rights and items in its slot.
    pub fn slot(&self) -> &Arc<SlotAccess> {
        &self.0.slot
    }

    fn admit(self, action: Action<'_>) -> Result<Held<T>, ToolError> {
        let inside = self.0;
        let permit = inside.gate.admit_under(&inside.slot, inside.only.as_deref(), action)?;
        Ok(Held { inside, permit: Arc::new(permit) })
    }
}

impl<T> Held<T> {
    pub fn permit(&self) -> &Arc<Permit> {
        &self.permit
    }

    /// The tool's rights and items in the handle's slot.
    pub fn slot(&self) -> &SlotAccess {
        &self.inside.slot
    }

    /// Makes a handle for something that this operation opened, such as a file. It is in the same slot.
    pub fn handle_for<U>(&self, value: U) -> Handle<U> {
        let Inside { gate, slot, only, .. } = &*self.inside;
        Handle(Arc::new(Inside {
            value,
            gate: gate.clone(),
            slot: slot.clone(),
            only: only.clone(),
        }))
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inside.value
    }
}
