//! A plugin's code, loaded no sooner than it must be.
//!
//! What a [built-in](Wasm::is_steady) plugin says about itself is kept in the compile cache. So a warm
//! start lists its tools without loading it, and a plugin that is never called costs next to nothing.

use std::sync::Arc;

use haft_sandbox::{Program, Runtime, Wasm};
use haft_types::ByteSize;
use tokio::sync::OnceCell;

pub(crate) enum Code {
    Loaded(Program),
    Deferred { runtime: Arc<Runtime>, wasm: Arc<Wasm>, stack: ByteSize, program: OnceCell<Program> },
}

pub(crate) async fn compile(
    runtime: &Arc<Runtime>,
    wasm: &Arc<Wasm>,
    stack: ByteSize,
) -> Result<Program, String> {
    let runtime = runtime.clone();
    let wasm = wasm.clone();
    let loaded = tokio::task::spawn_blocking(move || runtime.load(&wasm, stack)).await;
    loaded.map_err(|_| "the compiler failed on it")?.map_err(|error| error.to_string())
}

impl Code {
    pub(crate) async fn new(
        runtime: &Arc<Runtime>,
        wasm: &Arc<Wasm>,
        stack: ByteSize,
    ) -> Result<Self, String> {
        if !wasm.is_built_in {
            return compile(runtime, wasm, stack).await.map(Self::Loaded);
        }
        let runtime = runtime.clone();
        let wasm = wasm.clone();
        Ok(Self::Deferred { runtime, wasm, stack, program: OnceCell::new() })
    }

    /// `None` for a built-in one, which is always of Haft's own kind.
    pub(crate) fn loaded(&self) -> Option<&Program> {
        if let Self::Loaded(program) = self { Some(program) } else { None }
    }

    pub(crate) async fn program(&self) -> Result<&Program, String> {
        match self {
            Self::Loaded(program) => Ok(program),
            Self::Deferred { program, .. } if let Some(program) = program.get() => Ok(program),
            Self::Deferred { runtime, wasm, stack, program } => {
                Box::pin(program.get_or_try_init(|| compile(runtime, wasm, *stack))).await
            }
        }
    }

    /// `question` has all that the answer depends on. `ask` runs only if there is none in the cache.
    pub(crate) async fn answer(
        &self,
        question: &[&str],
        ask: impl Future<Output = Result<String, String>>,
    ) -> Result<String, String> {
        let Self::Deferred { runtime, wasm, stack, .. } = self else { return ask.await };
        // With the version and the stack, so that what needs compiling again is compiled at the start.
        let key = serde_json::json!([env!("CARGO_PKG_VERSION"), wasm.digest, stack.0, question])
            .to_string();
        if let Some(answer) = runtime.recall(&key) {
            return Ok(answer);
        }
        ask.await.inspect(|answer| runtime.remember(&key, answer))
    }
}
