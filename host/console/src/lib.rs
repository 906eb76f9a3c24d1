//! The web pages where people approve, inspect and review.
//!
//! A [`Console`] answers the requests under `/console`. Each is a `Visit` by a signed-in `Person`,
//! whose role says what they may see and decide. Pages are rendered here with no script, and their
//! templates escape all text. [`Keys`] makes the links that people sign in with.
//!
//! ```no_run
//! # async fn example(engine: std::sync::Arc<haft_workflow::Engine>) -> Result<(), haft_store::StoreError> {
//! let console = haft_console::Console::new(engine, false);
//! println!("http://127.0.0.1:8080{}", console.keys.for_operator("pat").await?);
//! # Ok(()) }
//! ```

mod forms;
mod keys;
mod layout;
mod pages;
mod person;
mod routes;
mod sign_in;
mod visit;

use std::sync::Arc;

use haft_workflow::Engine;
pub use keys::{Keys, is_key};

pub struct Console {
    pub keys: Keys,
    engine: Arc<Engine>,
    /// Whether browsers reach it over HTTPS.
    is_secure: bool,
}

impl Console {
    pub fn new(engine: Arc<Engine>, is_secure: bool) -> Arc<Self> {
        let keys = Keys::new(engine.dispatcher.store(), &engine.dispatcher.deployment().realm);
        Arc::new(Self { keys, engine, is_secure })
    }
}
