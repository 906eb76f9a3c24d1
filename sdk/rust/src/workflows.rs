//! Runs of workflows. `wit/workflows.wit` has the errors, and each document's fields.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Read, Result, bindings::haft::plugin::workflows as host, error::decode, rights,
    tool::handle,
};

rights! {
    /// The right to start and cancel runs.
    Start = ["start"];
}

/// The workflows in one slot, and the caller's own runs of them.
pub struct Workflows<R> {
    handle: host::Workflows,
    rights: PhantomData<R>,
}

handle!(Workflows, "workflows");

impl Workflows<Read> {
    pub fn available<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        decode(self.handle.available())
    }

    pub fn progress<T: DeserializeOwned>(&self, run: &str) -> Result<T> {
        decode(self.handle.progress(run))
    }

    /// `item` is a place in the step's `for_each`.
    pub fn evidence<T: DeserializeOwned>(
        &self,
        run: &str,
        step: &str,
        item: Option<u32>,
    ) -> Result<T> {
        decode(self.handle.evidence(run, step, item))
    }
}

impl Workflows<Start> {
    /// `request` has `inputs`, and a `workflow` or a `plan`. Returns the run's id at once.
    pub fn start(&self, request: &impl Serialize) -> Result<String> {
        self.handle.start(&serde_json::to_string(request)?).map_err(Error::from_host)
    }

    /// Returns whether it had not yet ended.
    pub fn cancel(&self, run: &str) -> Result<bool> {
        self.handle.cancel(run).map_err(Error::from_host)
    }
}
