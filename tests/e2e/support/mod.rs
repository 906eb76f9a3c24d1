//! A scratch directory to run Haft in, and a client that speaks raw JSON-RPC to it.

mod client;
pub mod fixtures;
mod postgres;
pub mod schema;
mod world;

pub use client::{Client, Outcome};
pub use fixtures::{fixture, target_dir};
pub use postgres::Postgres;
pub use world::{Ran, World};

/// A server that a test started, which ends with the test.
pub struct Background(pub std::process::Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Polls for something that another process will do.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed() < client::PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "expected {part:?} in:\n{}", text.as_ref());
}
