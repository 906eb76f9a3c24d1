//! From a plugin's spec to its tools.

use std::sync::Arc;

use haft_sandbox::{Access, Entry, Invocation, Origin, Program, Sandbox, SlotAccess};
use haft_types::{ByteSize, LimitOverrides, Limits, Span, text};
use serde_json::Value;

use crate::{
    Manifest, Plugin, PluginSpec, Tool, Withheld, is_valid_name,
    manifest::Declared,
    schema::Schema,
    spec::MAX_NAME,
    tool::{Body, PluginCall},
};

/// For reading the manifest, and again for listing tools. One slow plugin holds up the start no longer.
const LOAD_TIMEOUT: Span = Span::seconds(5);

pub(crate) async fn load(
    sandbox: Arc<Sandbox>,
    spec: PluginSpec,
    defaults: LimitOverrides,
) -> Result<(Plugin, Vec<Tool>), String> {
    spec.grants.values().flatten().try_for_each(|grant| grant.confirm())?;
    let spec = Arc::new(spec);
    let limits = Limits::default().with(&defaults).with(&spec.limits);
    let mut programs = Programs { sandbox, spec: spec.clone(), loaded: Vec::new() };
    let program = programs.with_stack(limits.stack).await?;

    // The operator's limits are for calls, and a tight one shouldn't keep the plugin from loading.
    let memory = limits.memory.max(Limits::default().memory);
    let loading =
        Limits { timeout: LOAD_TIMEOUT, memory, stack: limits.stack, ..Limits::default() };
    let manifest = Manifest::parse(
        &ask(&program, "manifest", Entry::Manifest, Invocation::new(loading)).await?,
    )?;
    check_grants(&spec, &manifest)?;
    let settings = check_settings(&spec, &manifest)?;

    let described = spec.grants.iter().map(|(slot, grants)| {
        (slot.clone(), grants.iter().map(|grant| grant.describe()).collect())
    });
    let entry = Entry::ListTools { grants: Value::Object(described.collect()).to_string() };
    let invocation = Invocation { settings: settings.clone(), ..Invocation::new(loading) };
    let declared = manifest.parse_tools(&ask(&program, "tool list", entry, invocation).await?)?;
    if let Some(unknown) =
        spec.tools.keys().find(|name| declared.iter().all(|tool| tool.name != **name))
    {
        return Err(format!(
            "it has no tool `{unknown}`. {}",
            text::suggest(unknown, declared.iter().map(|tool| &*tool.name))
        ));
    }

    let (mut tools, digest) = (Vec::new(), Arc::<str>::from(&*spec.wasm.digest));
    for tool in declared {
        let own = spec.tools.get(&tool.name).cloned().unwrap_or_default();
        let mut limits =
            Limits::declared(&tool.limits).with(&defaults).with(&spec.limits).with(&own.limits);
        let name = format!("{}{}", spec.prefix, tool.name);
        if !is_valid_name(&name) {
            return Err(format!(
                "the tool name `{name}` is longer than {MAX_NAME} characters. Set a shorter \
                 `prefix`"
            ));
        }
        let schema = |what, schema| {
            Schema::new(schema)
                .map(Arc::new)
                .map_err(|why| format!("the {what} schema of its tool `{}` {why}", tool.name))
        };
        let (access, ungranted) = match access(&spec, &tool) {
            Ok(access) => (access, None),
            Err(needed) => (Access::default(), Some(Withheld::Ungranted(needed))),
        };
        limits.timeout.0 += access.waiting_time();
        tools.push(Tool {
            name,
            id: format!("{}.{}", spec.name, tool.name),
            input: schema("input", &tool.input_schema)?,
            output: tool
                .output_schema
                .as_ref()
                .map(|output| schema("output", output))
                .transpose()?,
            effects: access.effects(),
            limits,
            withheld: own
                .hidden
                .then_some(Withheld::Hidden)
                .or((tool.compat && !spec.compat).then_some(Withheld::Compat))
                .or(ungranted),
            body: Body::Plugin(PluginCall {
                program: programs.with_stack(limits.stack).await?,
                name: tool.name,
                digest: digest.clone(),
                settings: settings.clone(),
                access: Arc::new(access),
            }),
            title: tool.title,
            description: tool.description,
        });
    }
    let plugin = Plugin { name: spec.name.clone(), digest, manifest, grants: spec.grants.clone() };
    Ok((plugin, tools))
}

/// One plugin's code, loaded once for each stack size that its tools have.
struct Programs {
    sandbox: Arc<Sandbox>,
    spec: Arc<PluginSpec>,
    loaded: Vec<(ByteSize, Program)>,
}

impl Programs {
    async fn with_stack(&mut self, stack: ByteSize) -> Result<Program, String> {
        if let Some((_, program)) = self.loaded.iter().find(|(size, _)| *size == stack) {
            return Ok(program.clone());
        }
        let (sandbox, spec) = (self.sandbox.clone(), self.spec.clone());
        let loaded = tokio::task::spawn_blocking(move || sandbox.load(&spec.wasm, stack)).await;
        let program =
            loaded.map_err(|_| "the compiler failed on it")?.map_err(|error| error.to_string())?;
        self.loaded.push((stack, program.clone()));
        Ok(program)
    }
}

async fn ask(
    program: &Program,
    what: &str,
    entry: Entry,
    invocation: Invocation,
) -> Result<String, String> {
    let run = program.run(entry, invocation).await;
    run.result.map_err(|error| {
        // The rest of the message is advice for a caller.
        let happened = error.message.split(". ").next().unwrap_or_default();
        let printed = match run.usage.printed.stderr.trim() {
            "" => String::new(),
            stderr => format!(". It printed: {}", text::clip(stderr, 1000)),
        };
        format!(
            "reading its {what} failed with {} ({}){printed}",
            error.code,
            text::clip(happened, 300)
        )
    })
}

fn check_grants(spec: &PluginSpec, manifest: &Manifest) -> Result<(), String> {
    for (name, grants) in &spec.grants {
        let Some(slot) = manifest.slot(name) else {
            return Err(format!(
                "it has no slot `{name}`. {}",
                text::suggest(name, manifest.slots.iter().map(|slot| &*slot.name))
            ));
        };
        if let Some(wrong) = grants.iter().find(|grant| grant.kind() != slot.kind) {
            return Err(format!(
                "its slot `{name}` takes a `{}` grant, not a `{}`",
                text::clip(&slot.kind, 80),
                wrong.kind()
            ));
        }
        if grants.len() > 1 && !slot.many {
            return Err(format!(
                "its slot `{name}` takes one grant, not {}. Add the plugin again under another \
                 name",
                grants.len()
            ));
        }
    }
    Ok(())
}

fn check_settings(spec: &PluginSpec, manifest: &Manifest) -> Result<Arc<str>, String> {
    let settings = Value::Object(spec.settings.clone());
    let text = settings.to_string();
    match &manifest.settings {
        None if spec.settings.is_empty() => {}
        None => return Err("it takes no settings. Remove them".into()),
        Some(schema) => Schema::new(schema)
            .map_err(|why| format!("its settings schema {why}"))?
            .check(&settings, text.len())
            .map_err(|why| format!("its settings are wrong: {why}"))?,
    }
    Ok(text.into())
}

/// What the tool declared and was granted, or the first thing that it needs and lacks.
fn access(spec: &PluginSpec, tool: &Declared) -> Result<Access, String> {
    let mut slots: Vec<SlotAccess> = Vec::new();
    for used in &tool.uses {
        let grants = spec.grants.get(&used.slot).map_or(&[][..], Vec::as_slice);
        let lacking = match used
            .rights
            .iter()
            .find(|right| !grants.iter().any(|grant| grant.allows(right)))
        {
            _ if grants.is_empty() => Some(format!("a grant for `{}`", used.slot)),
            Some(right) => Some(format!("`{}` access on `{}`", text::clip(right, 40), used.slot)),
            None => used
                .items
                .iter()
                .find(|item| !grants.iter().any(|grant| grant.has_item(item)))
                .map(|item| format!("`{}` in `{}`", text::clip(item, 80), used.slot)),
        };
        match (lacking, slots.iter_mut().find(|slot| slot.name == used.slot)) {
            (Some(_), _) if used.optional => {}
            (Some(lacking), _) => return Err(lacking),
            (None, Some(slot)) => {
                slot.rights.extend_from_slice(&used.rights);
                slot.items.extend_from_slice(&used.items);
            }
            (None, None) => slots.push(SlotAccess {
                name: used.slot.clone(),
                rights: used.rights.clone(),
                items: used.items.clone(),
                grants: grants.to_vec(),
            }),
        }
    }
    let origin = Origin {
        plugin: spec.name.clone(),
        tool: tool.name.clone(),
        digest: spec.wasm.digest.to_string(),
    };
    Ok(Access { slots: slots.into_iter().map(Arc::new).collect(), origin })
}
