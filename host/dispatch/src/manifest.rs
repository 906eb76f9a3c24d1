//! What a plugin says about itself, as documented in `wit/tools.wit`. None of it is trusted.
//!
//! Unknown keys are ignored, so that a plugin may describe itself to later versions too.

use haft_types::{LimitOverrides, json, text::clip};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{is_valid_name, tasks::DeclaredTask};

const MAX_BYTES: usize = 4 << 20;
const MAX_SLOTS: usize = 32;
const MAX_TOOLS: usize = 256;
const MAX_DESCRIPTION: usize = 16 << 10;

#[derive(Deserialize, Serialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub slots: Vec<Slot>,
    pub settings: Option<Value>,
    #[serde(default)]
    pub offers: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Slot {
    pub name: String,
    pub kind: String,
    #[serde(default)]
    pub rights: Vec<String>,
    #[serde(default)]
    pub many: bool,
    #[serde(default)]
    pub reason: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Noun {
    #[default]
    Tool,
    Resource,
    Prompt,
}

impl Noun {
    pub(crate) fn as_str(self) -> &'static str {
        ["tool", "resource", "prompt"][self as usize]
    }
}

/// A tool, a resource or a prompt.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Declared {
    #[serde(skip)]
    pub noun: Noun,
    pub name: String,
    pub title: Option<String>,
    #[serde(default)]
    pub description: String,
    pub uri: Option<String>,
    pub mime_type: Option<String>,
    #[serde(default)]
    pub input_schema: Value,
    pub output_schema: Option<Value>,
    /// Whether it returns pictures or other media.
    #[serde(default)]
    pub media: bool,
    /// Whether its schemas are someone else's, who also checks them.
    #[serde(default)]
    pub foreign_schemas: bool,
    #[serde(default)]
    pub uses: Vec<Use>,
    #[serde(default)]
    pub limits: LimitOverrides,
    #[serde(default)]
    pub compat: bool,
    pub task: Option<DeclaredTask>,
}

#[derive(Deserialize)]
pub(crate) struct Use {
    pub slot: String,
    #[serde(default)]
    pub rights: Vec<String>,
    #[serde(default)]
    pub items: Vec<String>,
    #[serde(default)]
    pub optional: bool,
}

fn parse<T: DeserializeOwned>(what: &str, text: &str) -> Result<T, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("its {what} is larger than 4MiB"));
    }
    json::check_shape(text.as_bytes()).map_err(|error| format!("its {what} {error}"))?;
    serde_json::from_str(text)
        .map_err(|error| format!("its {what} is not valid: {}", clip(&error.to_string(), 300)))
}

fn check_names<'a>(
    what: &str,
    most: usize,
    names: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    let mut seen = std::collections::HashSet::new();
    for name in names {
        if !is_valid_name(name) {
            return Err(format!(
                "its {what} `{}` needs a name of up to 64 letters, digits, `_` and `-` that \
                 starts with a letter",
                clip(name, 80)
            ));
        }
        if !seen.insert(name) {
            return Err(format!("it has two {what}s named `{name}`"));
        }
    }
    if seen.len() > most { Err(format!("it has more than {most} {what}s")) } else { Ok(()) }
}

impl Manifest {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let manifest: Self = parse("manifest", text)?;
        check_names("slot", MAX_SLOTS, manifest.slots.iter().map(|slot| &slot.name))?;
        Ok(manifest)
    }

    pub(crate) fn slot(&self, name: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.name == name)
    }

    pub(crate) fn offers(&self, interface: &str) -> bool {
        self.offers.iter().any(|offered| offered == interface)
    }

    /// What is declared can't use more than this manifest asked for.
    pub(crate) fn check(&self, tools: &[Declared]) -> Result<(), String> {
        check_names("tool", MAX_TOOLS, tools.iter().map(|tool| &tool.name))?;
        for tool in tools {
            if tool.description.len() + tool.title.as_ref().map_or(0, String::len) > MAX_DESCRIPTION
            {
                return Err(format!(
                    "its tool `{}` has a description of more than 16KiB",
                    tool.name
                ));
            }
            if let Some(task) = &tool.task {
                task.check(tools).map_err(|why| format!("its tool `{}` {why}", tool.name))?;
            }
            for used in &tool.uses {
                if !self
                    .slot(&used.slot)
                    .is_some_and(|slot| used.rights.iter().all(|right| slot.rights.contains(right)))
                {
                    return Err(format!(
                        "its tool `{}` uses more of the slot `{}` than its manifest asks for",
                        tool.name,
                        clip(&used.slot, 80)
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Declared {
    pub(crate) fn parse_list(noun: Noun, what: &str, text: &str) -> Result<Vec<Self>, String> {
        let mut all: Vec<Self> = parse(what, text)?;
        for declared in &mut all {
            declared.noun = noun;
            if noun == Noun::Resource || (noun == Noun::Prompt && declared.input_schema.is_null()) {
                declared.input_schema = serde_json::json!({});
            }
        }
        Ok(all)
    }
}
