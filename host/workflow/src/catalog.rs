//! The config's `[workflows.NAME]` tables.

use std::collections::BTreeMap;

use haft_types::{Caller, Span, json::Object};
use indexmap::IndexMap;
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

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// A file, or `builtin:NAME`.
    pub source: String,
    #[serde(default)]
    pub(crate) inputs: Object,
    #[serde(default)]
    pub(crate) plugins: IndexMap<String, String>,
    /// The rest are for a trigger.
    pub role: Option<String>,
    pub(crate) on: Option<Source>,
    pub(crate) cron: Option<String>,
    pub(crate) every: Option<Span>,
    pub(crate) timezone: Option<String>,
    pub(crate) account: Option<String>,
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
