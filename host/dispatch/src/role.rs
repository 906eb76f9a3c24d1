//! Which tools a role may see and call, with which arguments, how often, and on which data.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use haft_types::{Assets, Caller, Mask, Restrictions, Scope, ToolGlob};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};

use crate::{Rate, constraint::Constraint};

/// One `[roles.NAME]` table.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Table")]
#[schemars(rename = "role", with = "Table")]
pub struct Role {
    tools: Vec<ToolGlob>,
    /// `None` lists all of its tools.
    listed: Option<Vec<ToolGlob>>,
    approval: Vec<ToolGlob>,
    arguments: Vec<(ToolGlob, BTreeMap<String, Constraint>)>,
    pub rate: Option<Rate>,
    pub restrictions: Arc<Restrictions>,
    pub console: ConsoleRights,
    /// Whether the flow guard is on for it.
    pub flow: bool,
}

/// What a person with the role may do in the console. An agent with it gains nothing.
#[derive(Clone, Default)]
pub struct ConsoleRights {
    pub view: bool,
    approve: Vec<ToolGlob>,
    /// From the table's other keys, each of which must be a capability's kind of asset.
    pub assets: Assets,
}

// Not derived with `flatten`, which would lose the line of a mistake.
impl<'de> Deserialize<'de> for ConsoleRights {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for ConsoleRights {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some(key) = table.next_key::<String>()? {
            match key.as_str() {
                "view" => self.view = table.next_value()?,
                "approve" => self.approve = table.next_value()?,
                _ => {
                    let names = table.next_value().map_err(|_| {
                        A::Error::custom(format!(
                            "`{key}` is not `view` or `approve`, so it must be a list of names"
                        ))
                    })?;
                    self.assets.0.insert(key, names);
                }
            }
        }
        Ok(self)
    }
}

/// It has only the keys that belong to no capability. The host adds the others.
impl JsonSchema for ConsoleRights {
    fn schema_name() -> Cow<'static, str> {
        "console_rights".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "additionalProperties": false,
            "properties": {
                "view": {
                    "description": "See the pages of runs, calls, plugins and monitors.",
                    "type": "boolean",
                    "default": false,
                },
                "approve": {
                    "description": "Globs of the tools whose approvals it may decide, as PLUGIN.tool.",
                    "type": "array",
                    "items": generator.subschema_for::<ToolGlob>(),
                },
            },
        })
    }
}

impl ConsoleRights {
    pub fn approves(&self, tool_id: &str) -> bool {
        self.approve.iter().any(|glob| glob.matches(tool_id))
    }

    pub fn is_empty(&self) -> bool {
        !self.view && self.approve.is_empty()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Table {
    /// Globs of the tools that it may call, as PLUGIN.tool.
    tools: Vec<ToolGlob>,
    /// Globs of those tools that its clients list. The rest can still be found and called. The default is all.
    listed: Option<Vec<ToolGlob>>,
    /// Globs of the tools whose calls wait for a person.
    #[serde(default)]
    approval: Vec<ToolGlob>,
    /// Constraints, by a glob of tools and then by argument.
    #[serde(default)]
    #[schemars(extend("propertyNames" = { "pattern": ToolGlob::PATTERN }))]
    arguments: BTreeMap<String, BTreeMap<String, Constraint>>,
    /// How often each caller with this role may call.
    rate: Option<Rate>,
    /// For each dimension, the values that metrics and statements show it.
    #[serde(default)]
    scope: Scope,
    /// What metrics and statements hide from it, by column, or * for all.
    #[serde(default)]
    masks: BTreeMap<String, Mask>,
    /// What a person with this role may do in the console.
    #[serde(default)]
    console: ConsoleRights,
    /// With false, the flow guard is off for it, so a misled agent can send out what it has read.
    #[schemars(with = "bool", default, extend("default" = true))]
    flow: Option<bool>,
}

impl TryFrom<Table> for Role {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let Table { tools, listed, approval, arguments, rate, scope, masks, console, flow } = table;
        let arguments = arguments.into_iter().map(|(glob, each)| Ok((ToolGlob::new(&glob)?, each)));
        let arguments = arguments.collect::<Result<_, String>>()?;
        Ok(Self {
            tools,
            listed,
            approval,
            arguments,
            rate,
            console,
            flow: flow.unwrap_or(true),
            restrictions: Arc::new(Restrictions { scope, masks }),
        })
    }
}

impl Role {
    pub fn allows(&self, tool_id: &str) -> bool {
        self.tools.iter().any(|glob| glob.matches(tool_id))
    }

    pub(crate) fn lists(&self, tool_id: &str) -> bool {
        self.listed.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(tool_id)))
    }

    /// The globs in `listed` that match none of the tools that it may call.
    pub fn idle_listings<'a>(&'a self, tool_ids: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let globs = self.listed.iter().flatten();
        globs
            .filter(|glob| !tool_ids.iter().any(|id| self.allows(id) && glob.matches(id)))
            .map(ToolGlob::as_str)
    }

    pub(crate) fn needs_approval(&self, tool_id: &str) -> bool {
        self.approval.iter().any(|glob| glob.matches(tool_id))
    }

    /// Each with its argument's name. All of them hold.
    pub(crate) fn constraints<'a>(
        &'a self,
        tool_id: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Constraint)> {
        self.arguments
            .iter()
            .filter(move |(glob, _)| glob.matches(tool_id))
            .flat_map(|(_, each)| each)
    }

    /// Each argument that is constrained for this tool, and what it must be.
    pub fn describe_constraints(&self, tool_id: &str) -> Vec<[String; 2]> {
        self.constraints(tool_id)
            .map(|(name, constraint)| [name.clone(), constraint.to_string()])
            .collect()
    }

    pub(crate) fn restrictions_for(&self, caller: &Caller) -> Arc<Restrictions> {
        if caller.scope.is_empty() {
            return self.restrictions.clone();
        }
        let Restrictions { scope, masks } = &*self.restrictions;
        Arc::new(Restrictions { scope: scope.within(&caller.scope), masks: masks.clone() })
    }

    /// The globs that match none of `tool_ids`, which are probably slips.
    pub fn unmatched<'a>(&'a self, tool_ids: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.tools
            .iter()
            .chain(&self.console.approve)
            .filter(|glob| !tool_ids.iter().any(|id| glob.matches(id)))
            .map(ToolGlob::as_str)
    }

    /// The same for those that restrict. A slip in one of these leaves a tool open.
    pub fn idle_guards<'a>(&'a self, tool_ids: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let guards = self.approval.iter().chain(self.arguments.iter().map(|(glob, _)| glob));
        guards.filter(|glob| !tool_ids.iter().any(|id| glob.matches(id))).map(ToolGlob::as_str)
    }
}
