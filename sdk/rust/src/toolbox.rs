//! The caller's other tools. `wit/toolbox.wit` has the errors, and each document's fields.

use std::{marker::PhantomData, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

pub use crate::bindings::haft::plugin::toolbox::Ended;
use crate::{
    Error, Result, bindings::haft::plugin::toolbox as host, error::decode, rights, tool::handle,
};

/// How many calls may have been started whose ends [`Toolbox::next`] hasn't given yet.
pub const AT_ONCE: usize = 16;

rights! {
    /// The right to see which tools the caller has.
    Find = ["find"];
    /// The right to see them, and to call those that the grant names.
    Call = ["find", "call"];
}

/// The caller's tools. A call of one is the caller's own, with its rights and no more.
pub struct Toolbox<R> {
    handle: host::Toolbox,
    rights: PhantomData<R>,
}

handle!(Toolbox, "tools");

impl<R> Toolbox<R> {
    /// Each tool's `name`, `title` and `description`, and whether it is `callable`.
    pub fn available<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        decode(self.handle.available())
    }

    /// A tool's `input` and `output` schemas.
    pub fn schemas<T: DeserializeOwned>(&self, tool: &str) -> Result<T> {
        decode(self.handle.schemas(tool))
    }
}

impl Toolbox<Call> {
    /// Begins a call, and returns its number at once.
    pub fn start(&self, tool: &str, arguments: &impl Serialize) -> Result<u32> {
        self.handle.start(tool, &serde_json::to_string(arguments)?).map_err(Error::from_host)
    }

    /// Waits for any started call to end. It gives `None` if there is none, or once `wait` has passed.
    pub fn next(&self, wait: Option<Duration>) -> Result<Option<Ended>> {
        let wait = wait.map(|wait| u32::try_from(wait.as_millis()).unwrap_or(u32::MAX));
        self.handle.next(wait).map_err(Error::from_host)
    }

    /// Says what the calls that have ended wrote. It is empty if they wrote nothing.
    pub fn writes(&self) -> Result<String> {
        self.handle.writes().map_err(Error::from_host)
    }
}
