//! A plugin's settings, whose secrets are read again as they rotate.

use std::{path::PathBuf, sync::Arc, time::Instant};

use haft_types::{SecretRef, json};
use serde_json::Value;
use tokio::sync::Mutex;

#[derive(Clone, Default)]
pub struct Settings {
    /// With each secret as it was at load.
    pub values: json::Object,
    pub secrets: Vec<(String, SecretRef)>,
    pub base: PathBuf,
}

pub(crate) struct LiveSettings {
    first: Arc<str>,
    secrets: Vec<(String, SecretRef)>,
    base: PathBuf,
    /// The values, and when each secret was read.
    latest: Mutex<(Value, Vec<Instant>)>,
}

impl LiveSettings {
    pub(crate) fn new(Settings { values, secrets, base }: &Settings) -> Self {
        let values = Value::Object(values.clone());
        Self {
            first: values.to_string().into(),
            latest: Mutex::new((values, vec![Instant::now(); secrets.len()])),
            secrets: secrets.clone(),
            base: base.clone(),
        }
    }

    /// As JSON. A secret that can't be read now keeps its last value.
    pub(crate) async fn current(&self) -> Arc<str> {
        if self.secrets.is_empty() {
            return self.first.clone();
        }
        let (values, times) = &mut *self.latest.lock().await;
        for ((name, source), read_at) in self.secrets.iter().zip(times) {
            if read_at.elapsed() >= source.fresh_for() {
                match source.read(&self.base).await {
                    Ok(secret) => values[name] = secret.into(),
                    Err(why) => tracing::warn!("the secret `{name}` can't be read again: {why}"),
                }
                *read_at = Instant::now();
            }
        }
        values.to_string().into()
    }
}
