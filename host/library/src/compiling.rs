//! A server starts without the plugins that it has yet to compile, and adds each when it is ready.

use haft_dispatch::{Broken, Dispatcher, PluginSpec};
use haft_types::{ByteSize, Limits};

use crate::{Config, Result, guards::refuse_idle_guards, load::Parts, warn_of_plugins};

/// A config's parts, with the plugins that are still left out.
pub(crate) struct Compiling {
    parts: Parts,
    /// The largest is first, and is compiled last, so that it holds up none of the others.
    left: Vec<PluginSpec>,
}

fn stack(config: &Config, spec: &PluginSpec) -> ByteSize {
    Limits::default().with(&config.options.limits).with(&spec.limits).stack
}

impl Compiling {
    /// `None` if nothing needs compiling.
    pub(crate) fn of(config: &Config, parts: &Parts) -> Option<Self> {
        let is_left =
            |spec: &&PluginSpec| parts.runtime.is_yet_to_compile(&spec.wasm, stack(config, spec));
        let mut left: Vec<_> = parts.specs.iter().flatten().filter(is_left).cloned().collect();
        left.sort_by_key(|spec| std::cmp::Reverse(spec.wasm.bytes.len()));
        (!left.is_empty()).then(|| Self { parts: parts.clone(), left })
    }

    /// The parts that can be loaded without waiting.
    pub(crate) fn ready(&self) -> Parts {
        let mut parts = self.parts.clone();
        for spec in &mut parts.specs {
            if let Ok(PluginSpec { name, prefix, .. }) = spec
                && self.left.iter().any(|left| left.name == *name)
            {
                let reason = "it is still being compiled, which happens only once".into();
                let broken = Broken::new(name.clone(), prefix.clone(), reason);
                *spec = Err(Broken { is_compiling: true, ..broken });
            }
        }
        parts
    }

    /// Compiles the rest. It fails for what would have kept the server from starting.
    pub(crate) async fn finish(mut self, config: &Config, dispatcher: &Dispatcher) -> Result {
        while let Some(spec) = self.left.pop() {
            let runtime = self.parts.runtime.clone();
            let stack = stack(config, &spec);
            // This fills the cache. If it fails, so will the load below, which says why.
            let _ = tokio::task::spawn_blocking(move || runtime.load(&spec.wasm, stack)).await;
            let registry = self.ready().load(config).await;
            refuse_idle_guards(&registry).await?;
            if self.left.is_empty() {
                warn_of_plugins(&registry);
            }
            dispatcher.replace(registry);
        }
        Ok(())
    }
}
