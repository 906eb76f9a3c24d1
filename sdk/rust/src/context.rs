//! The running call.

use std::{ops::Deref, time::Duration};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    Error, Result,
    bindings::haft::plugin::context as host,
    tool::{Need, Parameter},
};

/// How many characters the result may have, as JSON, before the host cuts it.
pub fn result_budget() -> usize {
    host::result_budget() as usize
}

/// Whether a script made the call. A tool then needn't keep its first page short to save tokens.
pub fn is_for_script() -> bool {
    host::audience() == "script"
}

/// Whether a model reads the result, and not a script or a workflow.
pub fn is_for_model() -> bool {
    host::audience() == "model"
}

/// As [`result_budget`], for a table of data. A workflow keeps such a table as evidence, so it takes far more of one.
pub fn rows_budget() -> usize {
    // At four bytes to a character, this fits a step's 8MiB.
    const OF_A_STEP: usize = 2_000_000;
    if host::audience() == "workflow" { OF_A_STEP } else { result_budget() }
}

/// Until the host stops the call.
pub fn time_left() -> Duration {
    Duration::from_millis(host::time_left())
}

/// The call's trace id, by which `undo` and the audit log know it.
pub fn trace() -> String {
    host::trace()
}

/// Tells the caller how far the work is. `done` must grow. The host drops reports that come too fast.
pub fn progress(done: u64, total: Option<u64>, message: &str) {
    host::progress(
        done as f64,
        total.map(|total| total as f64),
        Some(message).filter(|message| !message.is_empty()),
    );
}

/// The description of each grant in one of the tool's slots, as its capability documents it.
pub fn grants<T: DeserializeOwned>(slot: &str) -> Result<Vec<T>> {
    Ok(serde_json::from_str(&host::grants(slot))?)
}

/// Sends the client a log message, if it asked for that level: `debug`, `info`, `warning`, `error` and so on.
pub fn log(level: &str, message: &str) {
    host::log(level, message);
}

/// Tells listening clients to fetch one of this plugin's resources again, by its URI, or the list of `tools`, `prompts` or `resources`.
pub fn changed(what: &str) {
    host::changed(what);
}

/// Marks the result's data as doubtful, so that a workflow flags the step. Say it in the result too, for the model.
pub fn caveat(note: &str) {
    host::caveat(note);
}

/// The operator's `settings` table, as a tool's parameter. `T` gives the manifest its schema.
pub struct Settings<T>(pub T);

impl<T> Deref for Settings<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: DeserializeOwned + JsonSchema> Parameter for Settings<T> {
    fn need(_: &'static str) -> Need {
        Need::Settings(crate::schema::input_schema::<T>)
    }

    fn open(_: &'static str) -> Result<Self> {
        settings().map(Self)
    }
}

#[doc(hidden)]
pub fn settings<T: DeserializeOwned>() -> Result<T> {
    serde_json::from_str(&host::settings()).map_err(|_| {
        Error::failed("the plugin's settings don't fit it. Ask the operator to check them.")
    })
}
