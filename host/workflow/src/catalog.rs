//! The config's `[workflows.NAME]` tables.

use std::collections::BTreeMap;

use haft_types::{Caller, Span, json::Object};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Definition, Mistake, Plan,
    definition::unwrap_dates,
    triggers::{Source, Trigger},
};

const BUILTIN: [(&str, &str); 4] = [
    ("funnel", include_str!("../builtin/funnel.toml")),
    ("monitor", include_str!("../builtin/monitor.toml")),
    ("triage", include_str!("../builtin/triage.toml")),
    ("nudge", include_str!("../builtin/nudge.toml")),
];

pub fn builtin(name: &str) -> Option<&'static str> {
    BUILTIN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    BUILTIN.iter().map(|(name, _)| *name)
}

fn builtin_sources() -> Vec<String> {
    builtin_names().map(|name| format!("builtin:{name}")).collect()
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "workflow", extend("dependencies" = {
    "cron": ["role"], "every": ["role"], "on": ["role"], "account": ["on"], "folder": ["on"],
}))]
pub struct Table {
    /// A workflow's file, or builtin:NAME.
    #[schemars(extend("examples" = builtin_sources()))]
    pub source: String,
    /// Values for its inputs. Whoever starts it may give others.
    #[serde(default)]
    pub(crate) inputs: Object,
    /// For each plugin that its steps name, the plugin in this config.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub(crate) plugins: IndexMap<String, String>,
    /// The role that its trigger's runs have.
    pub role: Option<String>,
    /// Run once for each new mail, or for each thing that waits for a person.
    pub(crate) on: Option<Source>,
    /// A schedule: minute, hour, day, month and weekday.
    pub(crate) cron: Option<String>,
    /// In place of `cron`: an interval. With `on`, the default is 1m.
    pub(crate) every: Option<Span>,
    /// The time zone of `cron`.
    #[schemars(extend("default" = "UTC"))]
    pub(crate) timezone: Option<String>,
    /// With on = "mail": the mailbox to watch, by its name in the config.
    pub(crate) account: Option<String>,
    /// With on = "mail": the folder to watch. The default is the inbox.
    pub(crate) folder: Option<String>,
}

#[derive(Default)]
pub struct Catalog {
    pub entries: BTreeMap<String, Entry>,
}

pub struct Entry {
    pub plan: Plan,
    pub trigger: Option<Trigger>,
    /// The operator's values.
    pub(crate) inputs: Object,
    role: Option<String>,
}

impl Table {
    pub fn plan(&self, mut definition: Definition) -> Result<Plan, Mistake> {
        definition.plugins.extend(self.plugins.clone());
        Plan::new(definition)
    }
}

impl Entry {
    /// An error has the table's key that it is about.
    pub fn new(table: &Table, plan: Plan) -> Result<Self, (&'static str, String)> {
        let mut inputs = table.inputs.clone();
        inputs.values_mut().for_each(unwrap_dates);
        plan.definition.check_given(&inputs).map_err(|why| ("inputs", why))?;
        let entry = Self { trigger: Trigger::of(table)?, plan, inputs, role: table.role.clone() };
        if let Some(trigger) = &entry.trigger {
            // On a schedule, the next tick is the next try.
            if entry.plan.definition.tries_again() && trigger.source == Some(Source::Waiting) {
                let why =
                    "a step has `try_again`, which doesn't work with on = \"waiting\". Take it out";
                return Err(("source", why.into()));
            }
            let event = trigger.source.map(|source| (source.input().into(), Object::new().into()));
            let bound = entry.plan.definition.bind(entry.with_inputs(event.into_iter().collect()));
            bound.map_err(|why| ("inputs", format!("its trigger couldn't start it, as {why}")))?;
        }
        Ok(entry)
    }

    /// The operator's inputs, with `given` over them.
    pub fn with_inputs(&self, given: Object) -> Object {
        self.inputs
            .clone()
            .into_iter()
            .chain(given.into_iter().filter(|(_, value)| !value.is_null()))
            .collect()
    }

    /// Who its trigger's runs are by.
    pub fn caller(&self, name: &str) -> Caller {
        Caller::new("trigger", name, self.role.clone())
    }
}
