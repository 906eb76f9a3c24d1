//! A plugin's code, loaded no sooner than it must be.
//!
//! What a [steady](Wasm::is_steady) plugin says about itself is kept in the compile cache. So a warm
//! start lists its tools without loading it, and a plugin that is never called costs next to nothing.

use std::sync::Arc;

use haft_sandbox::{Program, Sandbox, Wasm};
use haft_types::ByteSize;
use tokio::sync::OnceCell;

pub(crate) enum Code {
    Loaded(Program),
    Deferred { sandbox: Arc<Sandbox>, wasm: Arc<Wasm>, stack: ByteSize, program: OnceCell<Program> },
}

pub(crate) async fn compile(
    sandbox: &Arc<Sandbox>,
    wasm: &Arc<Wasm>,
    stack: ByteSize,
) -> Result<Program, String> {
    let (sandbox, wasm) = (sandbox.clone(), wasm.clone());
    let loaded = tokio::task::spawn_blocking(move || sandbox.load(&wasm, stack)).await;
    loaded.map_err(|_| "the compiler failed on it")?.map_err(|error| error.to_string())
}

impl Code {
    pub(crate) async fn new(
        sandbox: &Arc<Sandbox>,
        wasm: &Arc<Wasm>,
        stack: ByteSize,
    ) -> Result<Self, String> {
        if !wasm.is_steady {
            return compile(sandbox, wasm, stack).await.map(Self::Loaded);
        }
        let (sandbox, wasm) = (sandbox.clone(), wasm.clone());
        Ok(Self::Deferred { sandbox, wasm, stack, program: OnceCell::new() })
    }

    /// `None` for a steady one, which is always of Haft's own kind.
    pub(crate) fn loaded(&self) -> Option<&Program> {
        if let Self::Loaded(program) = self { Some(program) } else { None }
    }

    pub(crate) async fn program(&self) -> Result<&Program, String> {
        match self {
            Self::Loaded(program) => Ok(program),
            Self::Deferred { program, .. } if let Some(program) = program.get() => Ok(program),
            Self::Deferred { sandbox, wasm, stack, program } => {
                Box::pin(program.get_or_try_init(|| compile(sandbox, wasm, *stack))).await
            }
        }
    }

    /// `question` has all that the answer depends on. `ask` runs only if there is none in the cache.
    pub(crate) async fn answer(
        &self,
        question: &[&str],
        ask: impl Future<Output = Result<String, String>>,
    ) -> Result<String, String> {
        let Self::Deferred { sandbox, wasm, stack, .. } = self else { return ask.await };
        // With the version and the stack, so that what needs compiling again is compiled at the start.
        let key = serde_json::json!([env!("CARGO_PKG_VERSION"), wasm.digest, stack.0, question])
            .to_string();
        if let Some(answer) = sandbox.recall(&key) {
            return Ok(answer);
        }
        ask.await.inspect(|answer| sandbox.remember(&key, answer))
    }
}
