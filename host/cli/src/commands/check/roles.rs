//! What each role can do, all told.

use haft_dispatch::{Registry, Tool};
use haft_sandbox::Exposure;
use haft_types::Caller;
use serde::Serialize;

use crate::print;

/// Past this many, models pick the wrong tool more often.
const MANY_TOOLS: usize = 40;

#[derive(Serialize)]
pub struct RoleReport {
    /// `None` is a caller with no role.
    name: Option<String>,
    reads: Vec<String>,
    writes: Vec<String>,
    needs_approval: Vec<String>,
    reads_private_data: Vec<String>,
    reads_outside_content: Vec<String>,
    /// With no approval.
    sends_outward: Vec<String>,
    /// Each is a tool, an argument, and what that must be.
    constraints: Vec<[String; 3]>,
    rate: Option<String>,
    /// Its scope and masks.
    #[serde(skip_serializing_if = "String::is_empty")]
    restrictions: String,
}

impl RoleReport {
    pub fn of(registry: &Registry, name: Option<String>) -> Self {
        let (caller, role) =
            (Caller::local(name.clone()), name.as_ref().map(|name| &registry.roles[name]));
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
            reads: ids(&|tool| {
                !tool.effects.writes && matches!(tool.kind, haft_dispatch::Kind::Tool)
            }),
            writes: ids(&|tool| tool.effects.writes),
            needs_approval: ids(&is_held),
            reads_private_data: exposed(|exposure| exposure.private),
            reads_outside_content: exposed(|exposure| exposure.untrusted),
            sends_outward: ids(&|tool| tool.exposure().outward && !is_held(tool)),
            constraints: constraints.collect(),
            rate: registry.rate_of(&caller).map(|rate| rate.to_string()),
            restrictions: role.map(|role| role.restrictions.to_string()).unwrap_or_default(),
        }
    }

    fn who(&self) -> String {
        self.name
            .as_ref()
            .map_or("a caller with no role".into(), |name| format!("the role `{name}`"))
    }

    pub fn warnings(&self, registry: &Registry) -> Vec<String> {
        let (mut warnings, who) = (Vec::new(), self.who());
        if self.reads.len() + self.writes.len() > MANY_TOOLS {
            warnings.push(format!(
                "{who} sees more than {MANY_TOOLS} tools, and models choose better among fewer. \
                 Hide some, or use roles"
            ));
        }
        if let ([private, ..], [outside, ..], outward @ [_, ..]) =
            (&self.reads_private_data[..], &self.reads_outside_content[..], &self.sends_outward[..])
        {
            warnings.push(format!(
                "{who} can read private data ({private}), read outside content ({outside}) and \
                 send outward with no approval ({}), so a stranger's words could make an agent \
                 leak that data. Set `approval` on those that send, or split the role",
                outward.join(", ")
            ));
        }
        for [tool, argument, _] in &self.constraints {
            if registry.get(tool).is_some_and(|tool| tool.lacks_argument(argument)) {
                warnings.push(format!(
                    "for {who}, `{argument}` is constrained, but `{tool}` has no such argument. \
                     Constrain those that it has"
                ));
            }
        }
        warnings
    }

    pub fn show(&self) {
        let writes = match &self.writes[..] {
            [] => "none can write".into(),
            all => format!("these can write: {}", all.join(", ")),
        };
        let tools = print::count(self.reads.len() + self.writes.len(), "tool");
        print::line(format!("For {}: {tools}; {writes}{}", self.who(), self.restrictions));
        let lists = [
            ("reads", &self.reads),
            ("needs approval", &self.needs_approval),
            ("reads outside content", &self.reads_outside_content),
            ("sends with no approval", &self.sends_outward),
        ];
        let lists = lists
            .into_iter()
            .filter(|(_, ids)| !ids.is_empty())
            .map(|(what, ids)| [what.into(), ids.join(", ")]);
        let constraints = self.constraints.iter().map(|[tool, argument, rule]| {
            ["only if".into(), format!("{tool}: `{argument}` is {rule}")]
        });
        print::table(
            "  ",
            lists.chain(constraints).chain(self.rate.clone().map(|rate| ["at most".into(), rate])),
        );
    }
}
