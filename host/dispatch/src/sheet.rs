//! All that can be known of a plugin with nothing granted, for an operator to decide on.

use std::sync::Arc;

use haft_sandbox::{Program, Runtime, Shape, Wasm};
use haft_types::Limits;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Manifest, adapt,
    code::{Code, compile},
    listing::Asker,
    manifest::Declared,
};

/// `haft.lock` stores this, so its fields stay as they are.
#[derive(Deserialize, Serialize)]
pub struct Sheet {
    /// `plugin`, `component` or `command`.
    pub shape: String,
    pub manifest: Manifest,
    /// With its resources and prompts.
    pub tools: Vec<Offered>,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Offered {
    /// `tool`, `resource` or `prompt`.
    pub kind: String,
    pub name: String,
    pub description: String,
    /// Such as `workspace: read, write`.
    pub uses: Vec<String>,
    /// The input schema, or a resource's URI.
    pub input: Value,
}

impl From<Declared> for Offered {
    fn from(declared: Declared) -> Self {
        let uses = declared.uses.iter().map(|used| {
            format!(
                "{}: {}{}",
                used.slot,
                used.rights.join(", "),
                if used.optional { " (if granted)" } else { "" }
            )
        });
        Self {
            kind: declared.noun.as_str().into(),
            uses: uses.collect(),
            name: declared.name,
            description: declared
                .title
                .into_iter()
                .chain([declared.description])
                .collect::<Vec<_>>()
                .join(": "),
            input: declared.uri.map_or(declared.input_schema, Value::from),
        }
    }
}

pub(crate) fn skipped(program: &Program) -> Vec<String> {
    let Shape::Plain(plain) = program.shape() else { return Vec::new() };
    plain
        .skipped
        .iter()
        .take(50)
        .map(|[name, why]| {
            format!("the export `{}` is skipped, as {why}", haft_types::text::clip(name, 80))
        })
        .collect()
}

impl Sheet {
    /// `name` is for a program that doesn't say its own.
    pub async fn of(runtime: &Arc<Runtime>, wasm: &Arc<Wasm>, name: &str) -> Result<Self, String> {
        let program = compile(runtime, wasm, Limits::default().stack).await?;
        let guessed = adapt::guessed_manifest(runtime, name, &program);
        let mut warnings = skipped(&program);
        let (shape, tools, manifest) = match program.shape() {
            Shape::Plugin(_) => {
                let code = Code::Loaded(program.clone());
                let asker = Asker::new(&code, Limits::default());
                let manifest = asker.manifest().await?;
                let listed = asker.lists(&manifest, "{}".into(), "{}".into()).await;
                warnings.extend(
                    listed.as_ref().err().map(|why| format!("with no grants or settings, {why}")),
                );
                ("plugin", listed.unwrap_or_default(), manifest)
            }
            Shape::Plain(plain) => ("component", adapt::functions(plain, &guessed), guessed),
            Shape::Command(_) => ("command", Vec::new(), guessed),
        };
        let [imports, exports] = program.interfaces();
        Ok(Self {
            shape: shape.into(),
            manifest,
            tools: tools.into_iter().map(Offered::from).collect(),
            imports,
            exports,
            warnings,
        })
    }
}
