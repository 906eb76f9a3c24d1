//! Every plugin, tool and role that a process knows.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use haft_sandbox::{Capability, OtherTools, Runtime, Subject};
use haft_types::{ByteSize, Caller, Fences, LimitOverrides, Limits, Span};

use crate::{
    FlowOptions, Grants, Kind, Manifest, MarksOf, PluginSpec, Rate, Role, Tool, Verb, inner,
    load::{confirm, load},
    policy::APPROVAL_LASTS,
    read_result,
    stages::{cache::Cache, queue::Queues},
    tool::Body,
};

pub struct Plugin {
    pub name: String,
    pub digest: Arc<str>,
    pub manifest: Manifest,
    pub grants: Grants,
    /// What the operator said of each grant, in the same order.
    pub(crate) notes: BTreeMap<String, Vec<haft_sandbox::GrantNote>>,
    pub warnings: Vec<String>,
}

impl Plugin {
    /// Whether its grants would still pass the checks that they passed at load.
    pub async fn is_sound(&self) -> bool {
        confirm(&self.grants).await.is_ok()
    }
}

/// A plugin that didn't load. The others serve without it.
#[derive(Clone)]
pub struct Broken {
    pub name: String,
    pub prefix: String,
    pub reason: String,
    /// Whether it is only left out until its code is compiled.
    pub is_compiling: bool,
}

impl Broken {
    pub fn new(name: String, prefix: String, reason: String) -> Self {
        Self { name, prefix, reason, is_compiling: false }
    }

    /// Whether a tool's name or id says that it is this plugin's.
    pub(crate) fn owns(&self, tool: &str) -> bool {
        tool.split_once('.').is_some_and(|(plugin, _)| plugin == self.name)
            || (!self.prefix.is_empty() && tool.starts_with(&self.prefix))
    }
}

pub struct Registry {
    pub plugins: Vec<Plugin>,
    pub broken: Vec<Broken>,
    pub roles: BTreeMap<String, Role>,
    /// For each caller whose role has none.
    pub rate: Option<Rate>,
    /// For all running calls together. `None` is a share of the machine's.
    pub memory: Option<ByteSize>,
    pub flow: FlowOptions,
    /// Whether a local caller's own MCP client is asked for approvals.
    pub approve_in_client: bool,
    /// What its grants close to every tool.
    pub fences: Arc<Fences>,
    /// Whether any tool could follow a link to a server that no grant names.
    pub(crate) follows_links: bool,
    /// Whether a caller's marks could hold any call.
    pub(crate) marks_matter: bool,
    /// The registry that replaces this one must be loaded into the same.
    pub runtime: Arc<Runtime>,
    pub(crate) cache: Cache,
    /// Registries of one config share them, as when a plugin is added once it has been compiled.
    pub capabilities: Arc<[Arc<dyn Capability>]>,
    /// In the config's order, with the withheld ones.
    tools: Vec<Tool>,
    /// The tools proper, by name and by id. A name never has a dot, and an id always has one.
    index: HashMap<String, usize>,
}

impl Registry {
    /// Loads the plugins side by side. `defaults` is the top-level `[limits]` table.
    pub async fn load(
        runtime: Arc<Runtime>,
        capabilities: Arc<[Arc<dyn Capability>]>,
        specs: Vec<Result<PluginSpec, Broken>>,
        defaults: LimitOverrides,
        roles: BTreeMap<String, Role>,
        rate: Option<Rate>,
    ) -> Self {
        let loads = specs.into_iter().map(|spec| async {
            let spec = spec?;
            let name = spec.name.clone();
            let prefix = spec.prefix.clone();
            match load(runtime.clone(), spec, defaults).await {
                Ok((plugin, tools)) => Ok((plugin, tools, prefix)),
                Err(reason) => Err(Broken::new(name, prefix, reason)),
            }
        });
        let mut registry = Self {
            plugins: Vec::new(),
            broken: Vec::new(),
            roles,
            rate,
            cache: Cache::default(),
            capabilities,
            runtime: runtime.clone(),
            memory: None,
            flow: FlowOptions::default(),
            approve_in_client: false,
            fences: Arc::default(),
            follows_links: false,
            marks_matter: false,
            tools: Vec::new(),
            index: HashMap::new(),
        };
        for loaded in futures::future::join_all(loads).await {
            match loaded {
                Ok((plugin, tools, prefix)) => match registry.collision(&tools) {
                    Some(reason) => registry.broken.push(Broken::new(plugin.name, prefix, reason)),
                    None => {
                        registry.plugins.push(plugin);
                        tools.into_iter().for_each(|tool| registry.add(tool));
                    }
                },
                Err(broken) => registry.broken.push(broken),
            }
        }
        registry.add(read_result::tool(Limits::default().with(&defaults)));
        inner::take_on_effects(&mut registry.tools);
        let reaches: Vec<_> = registry.tools.iter().flat_map(Tool::reaches).collect();
        // What is read now must count for the tools that are yet to come.
        let is_partial = registry.is_partial();
        registry.follows_links = is_partial || reaches.iter().any(|reach| reach.follows_links);
        registry.marks_matter = is_partial
            || reaches.iter().any(|reach| reach.sends_anywhere)
            || registry.tools.iter().any(|tool| tool.sensitivity.is_set());
        let cached = registry.tools.iter().filter(|tool| tool.cache.is_some());
        let cached: HashSet<_> = cached.flat_map(|tool| tool.uses.clone()).collect();
        for tool in &mut registry.tools {
            let is_touched =
                |read: &&Subject| tool.clears.iter().any(|written| written.overlaps(read));
            tool.clears = cached.iter().filter(is_touched).cloned().collect();
        }
        // A hidden tool may have left its name to another.
        for (at, tool) in registry.tools.iter_mut().enumerate() {
            tool.unlockable &= registry.index.get(&tool.name) == Some(&at);
        }
        registry
    }

    /// Whether it lacks a plugin that is still being compiled.
    pub fn is_partial(&self) -> bool {
        self.broken.iter().any(|broken| broken.is_compiling)
    }

    /// Makes its limits the ones that hold, also for calls that are already running.
    pub(crate) fn take_effect(&mut self, queues: &Queues) {
        queues.assign(&mut self.tools);
        let largest = self.tools.iter().map(|tool| tool.limits.memory).max();
        self.runtime.limit_memory(self.memory, largest.unwrap_or(ByteSize(0)));
    }

    fn collision(&self, tools: &[Tool]) -> Option<String> {
        let offered = || self.tools.iter().filter(|tool| tool.withheld.is_none());
        tools.iter().filter(|tool| tool.withheld.is_none()).find_map(|tool| {
            let (noun, owner) = match &tool.kind {
                Kind::Tool if tool.name == read_result::NAME => ("tool", read_result::ID),
                Kind::Tool => ("tool", &*self.get(&tool.name).filter(|other| other.withheld.is_none())?.id),
                Kind::Prompt => ("prompt", &*offered().find(|other| matches!(other.kind, Kind::Prompt) && other.name == tool.name)?.id),
                Kind::Resource { uri, .. } => {
                    let other = offered().find(|other| matches!(&other.kind, Kind::Resource { uri: theirs, .. } if theirs.text == uri.text))?;
                    return Some(format!(
                        "the URI {} is taken by `{}`. Hide one of the two, with tools.NAME.hidden = true",
                        haft_types::text::clip(&uri.text, 200),
                        other.id
                    ));
                }
            };
            Some(format!(
                "the {noun} name `{}` is taken by `{owner}`. Give this plugin another `prefix`, or \
                 hide one of the two",
                tool.name
            ))
        })
    }

    fn add(&mut self, tool: Tool) {
        let at = self.tools.len();
        if matches!(tool.kind, Kind::Tool) {
            self.index.insert(tool.id.clone(), at);
            if tool.withheld.is_none() || !self.index.contains_key(&tool.name) {
                self.index.insert(tool.name.clone(), at);
            }
        }
        self.tools.push(tool);
    }

    /// By name or by id, withheld or not.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.index.get(name).map(|&at| &self.tools[at])
    }

    /// What a request refers to. A tool may be one that the caller can't have.
    pub(crate) fn find<'a>(&'a self, caller: &Caller, verb: Verb, name: &str) -> Option<&'a Tool> {
        if verb == Verb::Call {
            return self.get(name);
        }
        let offered = self
            .tools
            .iter()
            .filter(|tool| tool.withheld.is_none() && self.role_allows(caller, tool));
        let ranked = offered.filter_map(|tool| match (&tool.kind, verb) {
            (Kind::Prompt, Verb::Prompt | Verb::CompletePrompt) => {
                (tool.name == name).then_some((0, tool))
            }
            (Kind::Resource { uri, .. }, Verb::CompleteTemplate) => {
                (uri.text == name).then_some((0, tool))
            }
            (Kind::Resource { uri, .. }, Verb::Read) => {
                uri.matches(name).map(|_| (uri.fixed_bytes(), tool))
            }
            _ => None,
        });
        ranked.rev().max_by_key(|(rank, _)| *rank).map(|(_, tool)| tool)
    }

    /// Whether a response to this could have questions for the client.
    pub fn may_ask(&self, caller: &Caller, verb: Verb, name: &str) -> bool {
        let tool = self.find(caller, verb, name);
        tool.is_some_and(|tool| matches!(&tool.body, Body::Plugin(call) if call.asks))
    }

    /// With the resources and prompts, withheld or not.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The tools that this caller may call, listed or not.
    pub fn tools_for<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Tool> {
        self.offered_to(caller).filter(|tool| matches!(tool.kind, Kind::Tool))
    }

    /// Those of them that `tools/list` shows.
    pub fn listed_for<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Tool> {
        self.tools_for(caller).filter(move |tool| self.lists(caller, tool))
    }

    /// Whether `tools/list` shows this caller a tool that it may call.
    ///
    /// A tool that finds tools is always shown, as the rest couldn't be found without it. So is
    /// `haft_read_result`, to which a cut result points.
    pub fn lists(&self, caller: &Caller, tool: &Tool) -> bool {
        tool.other_tools == OtherTools::Finds
            || matches!(tool.body, Body::ReadResult)
            || self.role_of(caller).is_none_or(|role| role.lists(&tool.id))
    }

    /// With the resources and prompts.
    pub fn offered_to<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Tool> {
        self.tools
            .iter()
            .filter(|tool| tool.withheld.is_none() && !tool.lacks_item())
            .filter(move |tool| self.role_allows(caller, tool))
    }

    /// Ends whatever its capabilities have running.
    pub async fn shut_down(&self) {
        futures::future::join_all(self.capabilities.iter().map(|each| each.shut_down())).await;
    }

    pub fn has_grant(&self, kind: &str) -> bool {
        self.plugins
            .iter()
            .flat_map(|plugin| plugin.grants.values().flatten())
            .any(|grant| grant.kind() == kind)
    }

    pub(crate) fn role_of(&self, caller: &Caller) -> Option<&Role> {
        self.roles.get(caller.role.as_ref()?)
    }

    pub fn rate_of(&self, caller: &Caller) -> Option<Rate> {
        self.role_of(caller).and_then(|role| role.rate).or(self.rate)
    }

    /// How long an approval of this call would last, if it needs one.
    pub fn approval_for(&self, caller: &Caller, tool: &Tool) -> Option<Span> {
        let by_role = || {
            matches!(tool.body, Body::Plugin(_))
                && self.role_of(caller).is_some_and(|role| role.needs_approval(&tool.id))
        };
        tool.approval.or_else(|| by_role().then_some(APPROVAL_LASTS))
    }

    /// Whether the flow guard is on for this call.
    pub(crate) fn guards_flow(&self, caller: &Caller, marks_of: MarksOf<'_>) -> bool {
        marks_of != MarksOf::Nobody && self.role_of(caller).is_none_or(|role| role.flow)
    }

    /// A role that doesn't exist allows nothing.
    pub(crate) fn role_allows(&self, caller: &Caller, tool: &Tool) -> bool {
        // It reads only the caller's own results, and a cut result is no use without it.
        let always = matches!(tool.body, Body::ReadResult);
        caller.role.as_ref().is_none_or(|name| {
            self.roles.get(name).is_some_and(|role| always || role.allows(&tool.id))
        })
    }

    /// Loads every plugin's code now, rather than at its first call. Returns what couldn't be loaded.
    pub async fn check_code(&self) -> Vec<String> {
        let loads = self.tools.iter().map(async |tool| {
            let Body::Plugin(call) = &tool.body else { return None };
            Some(format!("`{}` can't be loaded: {}", tool.id, call.code.program().await.err()?))
        });
        futures::future::join_all(loads).await.into_iter().flatten().collect()
    }

    /// Compiles every schema now, rather than at its tool's first call. Returns what is wrong with them.
    pub fn check_schemas(&self) -> Vec<String> {
        let schemas = self.tools.iter().flat_map(|tool| {
            [Some(&tool.input), tool.output.as_ref()]
                .into_iter()
                .flatten()
                .map(move |schema| (tool, schema))
        });
        schemas
            .filter_map(|(tool, schema)| {
                Some(format!("a schema of `{}` {}", tool.id, schema.compile().err()?))
            })
            .collect()
    }
}
