//! What a role can do, all told.

use haft_sandbox::Exposure;
use haft_types::Caller;
use serde::Serialize;

use crate::{Kind, Registry, Tool};

#[derive(Serialize)]
pub struct Powers {
    /// `None` is a caller with no role.
    pub name: Option<String>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub needs_approval: Vec<String>,
    pub reads_private_data: Vec<String>,
    pub reads_outside_content: Vec<String>,
    /// With no `approval`. The flow guard may still hold them.
    pub sends_outward: Vec<String>,
    /// Whether the flow guard is on.
    pub flow: bool,
    /// The tools that wait for a person once their caller has read outside content.
    pub sensitive: Vec<String>,
    /// Each is a tool, an argument, and what that must be.
    pub constraints: Vec<[String; 3]>,
    pub rate: Option<String>,
    /// Its scope and masks.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub restrictions: String,
}

impl Powers {
    pub fn of(registry: &Registry, name: Option<String>) -> Self {
        let caller = Caller::local(name.clone());
        let role = name.as_ref().map(|name| &registry.roles[name]);
        let ids = |wanted: &dyn Fn(&Tool) -> bool| {
            registry
                .offered_to(&caller)
                .filter(|tool| wanted(tool))
                .map(|tool| tool.id.clone())
                .collect()
        };
        let is_held = |tool: &Tool| registry.approval_for(&caller, tool).is_some();
        let exposed = |by: fn(Exposure) -> bool| ids(&|tool| by(tool.exposure()));
        let constraints = registry.tools_for(&caller).flat_map(|tool| {
            let each = role.map(|role| role.describe_constraints(&tool.id)).unwrap_or_default();
            each.into_iter().map(|[argument, rule]| [tool.id.clone(), argument, rule])
        });
        Self {
            name,
            reads: ids(&|tool| !tool.effects.writes && matches!(tool.kind, Kind::Tool)),
            writes: ids(&|tool| tool.effects.writes),
            needs_approval: ids(&is_held),
            reads_private_data: exposed(|exposure| exposure.private),
            reads_outside_content: exposed(|exposure| exposure.untrusted),
            sends_outward: ids(&|tool| tool.exposure().outward && !is_held(tool)),
            flow: role.is_none_or(|role| role.flow),
            sensitive: ids(&|tool| tool.sensitivity.is_sensitive),
            constraints: constraints.collect(),
            rate: registry.rate_of(&caller).map(|rate| rate.to_string()),
            restrictions: role.map(|role| role.restrictions.to_string()).unwrap_or_default(),
        }
    }

    /// Whether a stranger's words could make an agent send private data out.
    pub fn can_leak(&self) -> bool {
        let needed = [&self.reads_private_data, &self.reads_outside_content, &self.sends_outward];
        !self.flow && needed.iter().all(|tools| !tools.is_empty())
    }
}
