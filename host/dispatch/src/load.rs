//! From a plugin's spec to its tools.

use std::sync::Arc;

use haft_sandbox::{Access, Origin, OtherTools, Program, Runtime, Shape, SlotAccess};
use haft_types::{LimitOverrides, Limits, text};
use serde_json::Value;

use crate::{
    Kind, Manifest, Mounts, Plugin, PluginSpec, Tool, ToolSpec, TurnTaking, Uri, Withheld, adapt,
    code::Code,
    flow::sensitive::Sensitivity,
    is_valid_name,
    listing::Asker,
    manifest::{Declared, Noun},
    schema::Schema,
    settings::LiveSettings,
    sheet,
    spec::{Grants, MAX_NAME},
    stages::{breaker::Breaker, queue::Queue},
    tasks::TaskUse,
    tool::{Body, PluginCall},
};

pub(crate) async fn load(
    runtime: Arc<Runtime>,
    spec: PluginSpec,
    defaults: LimitOverrides,
) -> Result<(Plugin, Vec<Tool>), String> {
    confirm(&spec.grants).await?;
    let limits = Limits::default().with(&defaults).with(&spec.limits);
    let code = Arc::new(Code::new(&runtime, &spec.wasm, limits.stack).await?);
    let (manifest, declared) = declarations(&runtime, &spec, &code, limits).await?;
    let settings = Arc::new(LiveSettings::new(&spec.settings));
    if let Some(unknown) =
        spec.tools.keys().find(|name| declared.iter().all(|tool| tool.name != **name))
    {
        return Err(format!(
            "it has no tool `{unknown}`. {}",
            text::suggest(unknown, declared.iter().map(|tool| &*tool.name))
        ));
    }

    let warnings = code.loaded().map(sheet::skipped).unwrap_or_default();
    // The code is loaded once for each stack size that its tools have.
    let mut codes = vec![(limits.stack, code)];
    let mut tools = Vec::new();
    let digest = Arc::<str>::from(&*spec.wasm.digest);
    for tool in declared {
        let own = spec.tools.get(&tool.name).cloned().unwrap_or_default();
        let command = spec.commands.iter().find(|command| command.name == tool.name);
        let (access, ungranted) = match access(&spec, &tool) {
            Ok(access) => (access, None),
            Err(needed) => (Access::default(), Some(Withheld::Ungranted(needed))),
        };
        let mut limits = Limits::declared(&tool.limits);
        if access.reaches().any(|reach| reach.has_many_backends) {
            limits.breaker = 0;
        }
        let mut limits = limits
            .with(&defaults)
            .with(&spec.limits)
            .with(&LimitOverrides {
                timeout: command.and_then(|command| command.timeout),
                ..LimitOverrides::default()
            })
            .with(&own.limits);
        let name = format!("{}{}", spec.prefix, tool.name);
        if !is_valid_name(&name) {
            return Err(format!(
                "the tool name `{name}` is longer than {MAX_NAME} characters. Set a shorter \
                 `prefix`"
            ));
        }
        let schema = |what, schema| {
            let read = if tool.foreign_schemas { Schema::foreign } else { Schema::new };
            read(schema)
                .map(Arc::new)
                .map_err(|why| format!("the {what} schema of its tool `{}` {why}", tool.name))
        };
        limits.timeout.0 += access.waiting_time();
        let code = match codes.iter().find(|(stack, _)| *stack == limits.stack) {
            Some((_, code)) => code.clone(),
            None => {
                let code = Code::new(&runtime, &spec.wasm, limits.stack).await?;
                codes.push_mut((limits.stack, code.into())).1.clone()
            }
        };
        let subjects = |only_written: bool| {
            let slots = access.slots.iter().filter(|slot| !only_written || slot.writes());
            slots.flat_map(|slot| slot.subjects()).collect()
        };
        let lacking = (tool.compat && !spec.compat).then_some(Withheld::Compat).or(ungranted);
        let asks = access.reaches().any(|reach| reach.asks_client);
        let ways = [OtherTools::Calls, OtherTools::Starts, OtherTools::Finds];
        let other_tools = ways.into_iter().find(|way| access.has(*way)).unwrap_or_default();
        let made = Tool {
            other_tools,
            unlockable: own.hidden && lacking.is_none(),
            task: TaskUse::of(&spec, &tool, &access)?,
            approval: own.approval,
            // The calls that it makes would be real ones. Each has an approval of its own.
            is_rehearsed: own.preview != Some(false)
                && other_tools != OtherTools::Calls
                && access.reaches().any(|reach| reach.effects.writes || reach.previews_reads),
            sensitivity: Sensitivity::of(&own, &access),
            cache: own.cache,
            serialize: own.serialize.clone(),
            uses: subjects(false),
            clears: subjects(true),
            queue: Queue::new(&limits),
            breaker: Breaker::new(&limits),
            name,
            id: format!("{}.{}", spec.name, tool.name),
            kind: kind(&tool, &access)?,
            input: schema("input", &tool.input_schema)?,
            output: tool
                .output_schema
                .as_ref()
                .map(|output| schema("output", output))
                .transpose()?,
            always_structured: tool.output_schema.is_some() && !tool.media,
            effects: access.effects(),
            limits,
            withheld: own.hidden.then_some(Withheld::Hidden).or(lacking),
            body: Body::Plugin(Box::new(PluginCall {
                code,
                name: tool.name.clone(),
                digest: digest.clone(),
                settings: settings.clone(),
                completes: manifest.offers("completion"),
                asks,
                definition: spec.definition.clone(),
                command: command.map(|command| (command.clone(), Mounts::of(&spec.grants))),
                access: Arc::new(access),
            })),
            title: tool.title,
            description: own.description.clone().unwrap_or(tool.description),
        };
        check_policy(&made, &own, asks).map_err(|why| format!("its tool `{}` {why}", tool.name))?;
        tools.push(made);
    }
    Ok((
        Plugin {
            name: spec.name,
            digest,
            manifest,
            grants: spec.grants,
            notes: spec.notes,
            warnings,
        },
        tools,
    ))
}

/// Makes the checks that depend on other grants. They may walk a directory, so they get a thread.
pub(crate) async fn confirm(grants: &Grants) -> Result<(), String> {
    for checks in grants.values().flatten().filter_map(|grant| grant.clone().checks()) {
        let confirmed = tokio::task::spawn_blocking(move || checks.confirm()).await;
        confirmed.map_err(|_| "Haft itself failed while checking its grants")??;
    }
    Ok(())
}

/// A setting that couldn't be kept is refused.
fn check_policy(tool: &Tool, own: &ToolSpec, asks: bool) -> Result<(), String> {
    if let Some(name) = own.sends_to.iter().find(|name| tool.lacks_argument(name)) {
        return Err(format!("has no argument `{name}`. Correct `sends_to`"));
    }
    match &own.serialize {
        _ if !own.known.is_empty() && own.sends_to.is_empty() => {
            Err("has `known` recipients, but no `sends_to`. Name the argument that holds them"
                .into())
        }
        _ if own.cache.is_some() && (tool.effects.writes || asks || own.approval.is_some()) => {
            Err("can write, asks the client or needs approval, so it can't be cached. Remove \
                 `cache`"
                .into())
        }
        _ if own.cache.is_some() && tool.other_tools != OtherTools::Nothing => {
            Err("uses other tools, so it can't be cached. Remove `cache`, or put it on those tools"
                .into())
        }
        _ if tool.calls_tools() && own.limits.retries.is_some_and(|retries| retries > 0) => {
            Err("calls other tools, so it is never run again. Put `retries` on those tools".into())
        }
        _ if tool.effects.writes && own.limits.retries.is_some_and(|retries| retries > 0) => {
            Err("can write, so it is never run again. Remove `retries`; callers can repeat it \
                 with an `idempotency_key`"
                .into())
        }
        TurnTaking::By(name) if tool.lacks_argument(name) => {
            Err(format!("has no argument `{name}`. Correct `serialize`"))
        }
        _ => Ok(()),
    }
}

/// Its manifest, and all that it offers.
async fn declarations(
    runtime: &Runtime,
    spec: &PluginSpec,
    code: &Code,
    limits: Limits,
) -> Result<(Manifest, Vec<Declared>), String> {
    let asker = Asker::new(code, limits);
    let shape = code.loaded().map(Program::shape);
    if !spec.commands.is_empty() && !matches!(shape, Some(Shape::Command(_))) {
        return Err(
            "it has tools of its own, and `commands` is for a WASI command. Remove them".into()
        );
    }
    let manifest = match shape {
        None | Some(Shape::Plugin(_)) => asker.manifest().await?,
        _ => adapt::granted_manifest(runtime, spec)?,
    };
    check_grants(spec, &manifest)?;
    let settings = check_settings(spec, &manifest)?;
    let declared = match shape {
        None | Some(Shape::Plugin(_)) => {
            let described = spec.grants.iter().map(|(slot, grants)| {
                (slot.clone(), grants.iter().map(|grant| grant.describe()).collect())
            });
            let listed = asker
                .lists(&manifest, Value::Object(described.collect()).to_string(), settings)
                .await?;
            return Ok((manifest, listed));
        }
        Some(Shape::Plain(plain)) => adapt::functions(plain, &manifest),
        Some(Shape::Command(_)) => adapt::commands(runtime, spec, &manifest)?,
    };
    manifest.check(&declared)?;
    Ok((manifest, declared))
}

fn kind(declared: &Declared, access: &Access) -> Result<Kind, String> {
    let what = format!("its {} `{}`", declared.noun.as_str(), declared.name);
    Ok(match declared.noun {
        Noun::Tool => Kind::Tool,
        // Clients fetch these without asking anyone.
        _ if access.effects().writes => {
            return Err(format!("{what} uses a right that writes, which only a tool may"));
        }
        _ if access.has(OtherTools::Calls) => {
            return Err(format!("{what} uses the right to call tools, which only a tool may"));
        }
        Noun::Prompt => Kind::Prompt,
        Noun::Resource => {
            let uri = Uri::parse(declared.uri.clone().unwrap_or_default())
                .map_err(|why| format!("the URI of {what} {why}"))?;
            Kind::Resource {
                uri,
                mime_type: declared.mime_type.as_deref().map(|kind| text::prefix(kind, 255).into()),
            }
        }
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
    let settings = Value::Object(spec.settings.values.clone());
    let text = settings.to_string();
    match &manifest.settings {
        None if spec.settings.values.is_empty() => {}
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
        match (lacking, slots.iter().position(|slot| slot.name == used.slot)) {
            (Some(_), _) if used.optional => {}
            (Some(lacking), _) => return Err(lacking),
            (None, held) => {
                let at = held.unwrap_or_else(|| {
                    let notes = spec.notes.get(&used.slot).cloned().unwrap_or_default();
                    slots.push(SlotAccess::new(used.slot.clone(), grants.to_vec(), notes));
                    slots.len() - 1
                });
                slots[at].is_required |= !used.optional;
                slots[at].rights.extend_from_slice(&used.rights);
                slots[at].items.extend_from_slice(&used.items);
            }
        }
    }
    let origin = Origin {
        plugin: spec.name.clone(),
        tool: tool.name.clone(),
        digest: spec.wasm.digest.to_string(),
    };
    Ok(Access { slots: slots.into_iter().map(Arc::new).collect(), origin })
}
