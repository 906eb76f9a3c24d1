//! The three kinds of program, and how each is entered.

use haft_types::{Code, ToolError, redact, text::clip};
use serde_json::json;
use wasmtime::{
    Store,
    component::{Instance, InstancePre, Val},
};
use wasmtime_wasi::{I32Exit, p2::bindings::CommandIndices};

use crate::{
    CallState, LoadError, Plain,
    bindings::{GuestIndices, types::Error},
    engine::brief,
};

const CONTRACT: &str = "1.0.0";

pub enum Shape {
    /// It exports `haft:plugin/tools`.
    Plugin(GuestIndices),
    Plain(Plain),
    /// It exports `wasi:cli/run`, and no function of its own.
    Command(CommandIndices),
}

/// What to run.
pub enum Entry {
    Manifest,
    ListTools {
        grants: String,
    },
    Call {
        tool: String,
        arguments: String,
    },
    /// A function of another of the contract's interfaces. They take only strings.
    Offered {
        interface: &'static str,
        function: &'static str,
        arguments: Vec<String>,
    },
    Command {
        argv: Vec<String>,
    },
}

/// The version of the contract that these imports and exports name, if it isn't this Haft's.
pub(crate) fn other_contract(names: &[String]) -> Option<String> {
    let mut versions =
        names.iter().filter_map(|name| name.strip_prefix("haft:plugin/")?.split_once('@'));
    versions.find(|(_, version)| *version != CONTRACT).map(|(_, version)| clip(version, 40).into())
}

impl Shape {
    pub(crate) fn of(
        pre: &InstancePre<CallState>,
        exports: &[String],
        bytes: &[u8],
    ) -> Result<Self, LoadError> {
        if exports.iter().any(|name| name.starts_with("haft:plugin/")) {
            return GuestIndices::new(pre)
                .map(Self::Plugin)
                .map_err(|error| LoadError::Export(brief(error)));
        }
        let plain = Plain::of(pre.component(), bytes);
        match CommandIndices::new(pre) {
            _ if !plain.functions.is_empty() => Ok(Self::Plain(plain)),
            Ok(command) => Ok(Self::Command(command)),
            Err(_) => {
                let skipped = plain
                    .skipped
                    .first()
                    .map(|[name, why]| format!(" (`{}`: {why})", clip(name, 80)));
                Err(LoadError::NoTools(skipped.unwrap_or_default()))
            }
        }
    }

    pub(crate) async fn enter(
        &self,
        store: &mut Store<CallState>,
        instance: Instance,
        entry: Entry,
    ) -> wasmtime::Result<Result<String, ToolError>> {
        let result = match (self, entry) {
            (Self::Plugin(indices), entry) => {
                let guest = indices.load(&mut *store, &instance)?;
                let tools = guest.haft_plugin_tools();
                match entry {
                    Entry::ListTools { grants } => {
                        tools.call_list_tools(&mut *store, &grants).await?
                    }
                    Entry::Call { tool, arguments } => {
                        tools.call_call(&mut *store, &tool, &arguments).await?
                    }
                    Entry::Offered { interface, function, arguments } => {
                        Box::pin(offered(store, instance, interface, function, arguments)).await?
                    }
                    Entry::Manifest | Entry::Command { .. } => {
                        Ok(tools.call_manifest(&mut *store).await?)
                    }
                }
            }
            (Self::Plain(plain), Entry::Call { tool, arguments })
                if let Some(function) =
                    plain.functions.iter().find(|function| function.name == tool) =>
            {
                return Box::pin(function.call(store, instance, &arguments)).await;
            }
            (Self::Command(indices), Entry::Command { .. }) => {
                return Box::pin(command(store, instance, indices)).await;
            }
            _ => wasmtime::bail!("it has no such export"),
        };
        // A plugin can say that it waits for a person only if the gate saw something being queued.
        Ok(result.map_err(|error| match store.data().gate().trail.approval() {
            Some(id) if error.code == Code::ApprovalRequired.as_str() => {
                ToolError::awaiting(&id, error.message)
            }
            _ => error.into(),
        }))
    }
}

/// A list of strings comes back as its JSON.
async fn offered(
    store: &mut Store<CallState>,
    instance: Instance,
    interface: &str,
    function: &str,
    arguments: Vec<String>,
) -> wasmtime::Result<Result<String, Error>> {
    let name = format!("haft:plugin/{interface}@{CONTRACT}");
    let outer = instance.get_export_index(&mut *store, None, &name);
    let index =
        outer.and_then(|outer| instance.get_export_index(&mut *store, Some(&outer), function));
    let Some(function) = index.and_then(|index| instance.get_func(&mut *store, index)) else {
        return Ok(Err(ToolError::failed(format!(
            "its manifest offers {interface}, but it doesn't export `{name}`"
        ))
        .into()));
    };
    let arguments = arguments.into_iter().map(Val::String).collect::<Vec<_>>();
    let mut results = [Val::Bool(false)];
    function.call_async(store, &arguments, &mut results).await?;
    let text = |value: Val| match value {
        Val::String(text) => Ok(text),
        _ => Err(wasmtime::format_err!("`{name}` has the wrong type")),
    };
    let [result] = results;
    Ok(match result {
        Val::Result(Ok(Some(value))) => Ok(match *value {
            Val::List(items) => {
                serde_json::to_string(&items.into_iter().map(text).collect::<Result<Vec<_>, _>>()?)?
            }
            other => text(other)?,
        }),
        Val::Result(Err(Some(ref error)))
            if let Val::Record(fields) = &**error
                && let [(_, code), (_, message)] = &fields[..] =>
        {
            Err(Error { code: text(code.clone())?, message: text(message.clone())? })
        }
        _ => wasmtime::bail!("`{name}` has the wrong type"),
    })
}

async fn command(
    store: &mut Store<CallState>,
    instance: Instance,
    indices: &CommandIndices,
) -> wasmtime::Result<Result<String, ToolError>> {
    let succeeded =
        match indices.load(&mut *store, &instance)?.wasi_cli_run().call_run(&mut *store).await {
            Ok(result) => result.is_ok(),
            Err(trap) => trap.downcast_ref::<I32Exit>().map(|exit| exit.0 == 0).ok_or(trap)?,
        };
    // WASI passes on only whether the code was 0, and what it printed is in the result.
    store.data().gate().trail.note_command(crate::CommandEnd {
        failed: !succeeded,
        exit_code: succeeded.then_some(0),
        ..Default::default()
    });
    let stdout = store.data().stdout.take();
    let stderr = store.data().stderr.text();
    if succeeded {
        let text = if stdout.is_empty() { "The command printed nothing." } else { &stdout };
        return Ok(Ok(json!({ "content": [{ "type": "text", "text": text }] }).to_string()));
    }
    // A secret that the cut went through would no longer be known for one.
    let printed =
        [stderr, stdout].map(|text| clip(&redact::text(text.trim()), 1800).into_owned()).join("\n");
    Ok(Err(ToolError::failed(format!(
        "the command ended with an error. It printed:\n{}",
        printed.trim()
    ))))
}
