use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::json;

use crate::{ByteSize, Span};

/// What one call may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Roughly, WebAssembly instructions.
    pub fuel: u64,
    /// All memories and tables together.
    pub memory: ByteSize,
    pub timeout: Span,
    pub stack: ByteSize,
    /// Resources held at once: directories, files, streams, timers.
    pub handles: u32,
    /// Bytes returned, and separately bytes printed.
    pub output: ByteSize,
    /// Characters of a result that reach the model at once.
    pub result: u32,
    /// Calls of the tool that run at once, and that may wait.
    pub concurrency: u32,
    pub queue: u32,
    /// Further attempts after its backend has failed, if it can't write.
    pub retries: u32,
    /// Such failures in a row that pause the tool, or zero for no pause.
    pub breaker: u32,
    pub breaker_pause: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 20_000_000_000,
            memory: ByteSize::mib(256),
            timeout: Span::seconds(30),
            stack: ByteSize::mib(1),
            handles: 256,
            output: ByteSize::mib(16),
            result: 20_000,
            concurrency: 32,
            queue: 1024,
            retries: 0,
            breaker: 5,
            breaker_pause: Span::seconds(30),
        }
    }
}

impl Limits {
    /// The most fuel that a tool can give itself.
    const DECLARED_FUEL: u64 = 200_000_000_000;

    /// The defaults as a tool adjusts them. It may ask for more fuel, which time still bounds,
    /// but for no more of anything else.
    pub fn declared(asked: &LimitOverrides) -> Self {
        let most = Self::default();
        let asked = most.with(asked);
        Self {
            fuel: asked.fuel.min(Self::DECLARED_FUEL),
            memory: asked.memory.min(most.memory),
            timeout: asked.timeout.min(most.timeout),
            handles: asked.handles.min(most.handles),
            output: asked.output.min(most.output),
            result: asked.result.min(most.result),
            // The rest are the operator's alone. Each stack size, for one, costs an engine.
            ..most
        }
    }

    pub fn with(self, overrides: &LimitOverrides) -> Self {
        let (timeout, retries) = match overrides.preset {
            Some(Preset::Fast) => (Span::seconds(3), 1),
            Some(Preset::Medium) => (Span::seconds(10), 2),
            Some(Preset::Slow) => (Span::seconds(30), 0),
            None => (self.timeout, self.retries),
        };
        Self {
            fuel: overrides.fuel.unwrap_or(self.fuel),
            memory: overrides.memory.unwrap_or(self.memory),
            timeout: overrides.timeout.unwrap_or(timeout),
            stack: overrides.stack.unwrap_or(self.stack),
            handles: overrides.handles.unwrap_or(self.handles),
            output: overrides.output.unwrap_or(self.output),
            result: overrides.result.unwrap_or(self.result),
            concurrency: overrides.concurrency.unwrap_or(self.concurrency),
            queue: overrides.queue.unwrap_or(self.queue),
            retries: overrides.retries.unwrap_or(retries),
            breaker: overrides.breaker.unwrap_or(self.breaker),
            breaker_pause: overrides.breaker_pause.unwrap_or(self.breaker_pause),
        }
    }
}

/// A `limits` table: whichever limits it sets.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "limits", transform = describe_ranges)]
pub struct LimitOverrides {
    /// Roughly, the WebAssembly instructions that a call may run.
    #[serde(default, deserialize_with = "fuel")]
    pub fuel: Option<u64>,
    /// All of a call's memories and tables together, from 64KiB to 4GiB.
    #[serde(default, deserialize_with = "memory")]
    pub memory: Option<ByteSize>,
    /// How long a call may run, from 1ms to 1d.
    #[serde(default, deserialize_with = "timeout")]
    pub timeout: Option<Span>,
    /// A call's stack, from 16KiB to 64MiB.
    #[serde(default, deserialize_with = "stack")]
    pub stack: Option<ByteSize>,
    /// Directories, files, streams and timers that a call holds at once.
    #[serde(default, deserialize_with = "handles")]
    pub handles: Option<u32>,
    /// Bytes returned, and bytes printed to each stream, from 1KiB to 256MiB.
    #[serde(default, deserialize_with = "output")]
    pub output: Option<ByteSize>,
    /// Characters of a result that reach the model at once. The rest is kept.
    #[serde(default, deserialize_with = "result")]
    pub result: Option<u32>,
    /// A tool's calls that run at once.
    #[serde(default, deserialize_with = "concurrency")]
    pub concurrency: Option<u32>,
    /// A tool's calls that may wait.
    #[serde(default, deserialize_with = "queue")]
    pub queue: Option<u32>,
    /// Further attempts after the backend has failed, for a call that can't write.
    #[serde(default, deserialize_with = "retries")]
    pub retries: Option<u32>,
    /// Backend failures in a row that pause the tool. 0 never pauses it.
    #[serde(default, deserialize_with = "breaker")]
    pub breaker: Option<u32>,
    /// How long that pause lasts, from 1ms to 1d.
    #[serde(default, deserialize_with = "breaker_pause")]
    pub breaker_pause: Option<Span>,
    /// A timeout and retries: fast is 3s and 1, medium 10s and 2, slow 30s and 0.
    pub preset: Option<Preset>,
}

/// A timeout and a number of retries.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Preset {
    Fast,
    Medium,
    Slow,
}

/// For each limit, makes the function that reads it and checks its range.
macro_rules! ranges {
    ($($name:ident: $type:ty = $least:expr, $most:expr;)*) => {
        $(
            fn $name<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<$type>, D::Error> {
                let value = <$type>::deserialize(from)?;
                let least = $least;
                let most = $most;
                if (least..=most).contains(&value) {
                    return Ok(Some(value));
                }
                let name = stringify!($name);
                Err(serde::de::Error::custom(format!("`{name}` must be from {least} to {most}")))
            }
        )*

        /// Gives each limit its default in the schema, and each number its range.
        fn describe_ranges(schema: &mut Schema) {
            let Some(properties) = schema.get_mut("properties") else { return };
            $(
                let limit = &mut properties[stringify!($name)];
                limit["default"] = json!(Limits::default().$name);
                if limit["default"].is_number() {
                    limit["minimum"] = json!($least);
                    limit["maximum"] = json!($most);
                }
            )*
        }
    };
}

ranges! {
    fuel: u64 = 1, i64::MAX as u64;
    memory: ByteSize = ByteSize::kib(64), ByteSize::mib(4096);
    timeout: Span = Span(std::time::Duration::from_millis(1)), Span::seconds(86_400);
    stack: ByteSize = ByteSize::kib(16), ByteSize::mib(64);
    handles: u32 = 4, 100_000;
    output: ByteSize = ByteSize::kib(1), ByteSize::mib(256);
    result: u32 = 500, 10_000_000;
    concurrency: u32 = 1, 128;
    queue: u32 = 0, 4096;
    retries: u32 = 0, 5;
    breaker: u32 = 0, 10_000;
    breaker_pause: Span = Span(std::time::Duration::from_millis(1)), Span::seconds(86_400);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_can_lower_its_limits_but_raise_only_fuel() {
        let asked = r#"{"fuel": 999000000000, "memory": "4GiB", "timeout": "10s"}"#;
        let limits = Limits::declared(&serde_json::from_str(asked).unwrap());
        assert_eq!(limits.fuel, Limits::DECLARED_FUEL);
        assert_eq!(limits.memory, Limits::default().memory);
        assert_eq!(limits.timeout, Span::seconds(10));
    }
}
