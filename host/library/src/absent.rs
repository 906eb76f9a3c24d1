//! Stands in for the capabilities whose cargo features are off.
//!
//! A stand-in knows its capability's names, so that a config which uses one is told of the feature
//! and not of an unknown key. It still links the interface, as a plugin may import one that it can do
//! without, and still hides the state's folders, which a full Haft may have filled.

use std::sync::Arc;

use haft_capability::{
    Built, ConfigTable, Context, Flag, FlagArgs, Provider, RetentionTable, StateTables,
};
use haft_sandbox::{CallState, Capability, Grant, GrantError, GrantSite, Interface};
use wasmtime::component::{Linker, ResourceType, Val};
use wit_parser::{SourceMap, TypeDefKind};

/// Says that `what` can't be used in this build, and how to get one in which it can.
pub fn without_feature(what: &str, feature: &str) -> String {
    format!(
        "{what} needs the `{feature}` feature, which this Haft was built without. Build it with \
         `--features {feature}`"
    )
}

type Link = fn(&mut Linker<CallState>) -> wasmtime::Result<()>;

/// A provider that refuses every use of its capabilities.
#[derive(Clone, Copy)]
pub(crate) struct Absent {
    pub feature: &'static str,
    kinds: &'static [&'static str],
    /// One for each kind.
    links: &'static [Link],
    tables: &'static [ConfigTable],
    folders: &'static [&'static str],
    retention_keys: &'static [&'static str],
    /// Whether it has a flag, which is named as its feature is.
    has_flag: bool,
}

pub(crate) const CONTAINERS: Absent = Absent {
    feature: "containers",
    kinds: &["container"],
    links: &[|linker| link(linker, "container", include_str!("../../../wit/container.wit"))],
    tables: &[ConfigTable::new("containers")],
    folders: &["leases", "containers"],
    retention_keys: &[],
    has_flag: false,
};

pub(crate) const DATA: Absent = Absent {
    feature: "data",
    kinds: &["metrics", "queries"],
    links: &[
        |linker| link(linker, "metrics", include_str!("../../../wit/metrics.wit")),
        |linker| link(linker, "queries", include_str!("../../../wit/queries.wit")),
    ],
    tables: &[
        ConfigTable::includable("databases"),
        ConfigTable::includable("views"),
        ConfigTable::includable("metrics"),
        ConfigTable::includable("queries"),
    ],
    folders: &["derived"],
    retention_keys: &[],
    has_flag: false,
};

pub(crate) const GIT: Absent = Absent {
    feature: "git",
    kinds: &["repository"],
    links: &[|linker| link(linker, "repository", include_str!("../../../wit/repository.wit"))],
    tables: &[],
    folders: &[],
    retention_keys: &[],
    has_flag: false,
};

pub(crate) const MAIL: Absent = Absent {
    feature: "mail",
    kinds: &["mailbox"],
    links: &[|linker| link(linker, "mailbox", include_str!("../../../wit/mailbox.wit"))],
    tables: &[ConfigTable::new("mailboxes")],
    folders: &[],
    retention_keys: &["drafts", "labels"],
    has_flag: true,
};

pub(crate) const ALL: [Absent; 4] = [CONTAINERS, DATA, GIT, MAIL];

impl Provider for Absent {
    fn kinds(&self) -> &'static [&'static str] {
        self.kinds
    }

    fn build(&self, context: &Context<'_>) -> Built {
        for document in &context.documents {
            for ConfigTable { name, .. } in self.tables {
                if let Some(table) = document.root.get(name) {
                    let why = without_feature(&format!("[{name}]"), self.feature);
                    return Err(document.blame(table.error(why)));
                }
            }
        }
        let each = self.kinds.iter().zip(self.links);
        Ok(each
            .map(|(&kind, &link)| Arc::new(Refusing { feature: self.feature, kind, link }) as _)
            .collect())
    }

    fn config_tables(&self) -> &'static [ConfigTable] {
        self.tables
    }

    fn retention_keys(&self) -> &'static [&'static str] {
        self.retention_keys
    }

    fn state_tables(&self, RetentionTable(table): &RetentionTable<'_>) -> StateTables {
        for key in self.retention_keys {
            if let Some(value) = table.as_ref().and_then(|table| table.get(key)) {
                return Err(value.error(without_feature(&format!("`{key}`"), self.feature)));
            }
        }
        Ok(None)
    }

    fn state_folders(&self) -> &'static [&'static str] {
        self.folders
    }

    fn flag(&self) -> Option<&dyn Flag> {
        self.has_flag.then_some(self)
    }
}

impl Flag for Absent {
    fn name(&self) -> &'static str {
        self.feature
    }

    fn plugin(&self) -> &'static str {
        self.feature
    }

    fn toml(&self, _: &FlagArgs) -> Result<String, String> {
        Err(without_feature("it", self.feature))
    }
}

/// A capability that takes no grant.
struct Refusing {
    feature: &'static str,
    kind: &'static str,
    link: Link,
}

impl Capability for Refusing {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn interface(&self) -> Interface {
        Interface::new(self.link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        let why = without_feature(&format!("a `{}` grant", self.kind), self.feature);
        Err(site.table.error_at(self.kind, why).into())
    }
}

/// Links the interface `name`, which `wit` defines. Its `open` is denied, so no handle exists with
/// which to call the rest.
fn link(linker: &mut Linker<CallState>, name: &str, wit: &str) -> wasmtime::Result<()> {
    let mut sources = SourceMap::new();
    sources.push_str("types.wit", include_str!("../../../wit/types.wit"));
    sources.push_str("absent.wit", wit);
    let package = sources.parse().map_err(|(_, error)| wasmtime::format_err!("{error}"))?.main;
    let mut interfaces = package.interfaces.iter().map(|(_, interface)| interface);
    let Some(interface) = interfaces.find(|interface| interface.name.as_deref() == Some(name))
    else {
        wasmtime::bail!("the WIT has no interface `{name}`");
    };
    let mut instance = linker.instance(&package.name.interface_id(name))?;
    for (name, id) in &interface.types {
        if matches!(package.types[*id].kind, TypeDefKind::Resource) {
            instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?;
        }
    }
    for function in interface.functions.keys() {
        let is_open = function.starts_with("[static]") && function.ends_with(".open");
        instance.func_new(function, move |_, _, _, results| match results {
            [result] if is_open => {
                *result = denial();
                Ok(())
            }
            _ => wasmtime::bail!("this Haft was built without that capability"),
        })?;
    }
    Ok(())
}

/// The WIT's `error`, as the result of an `open`.
fn denial() -> Val {
    let message = "this tool holds no such slot, as this Haft was built without that capability.";
    let fields = [("code", "denied"), ("message", message)];
    let fields = fields.map(|(name, text)| (name.into(), Val::String(text.into())));
    Val::Result(Err(Some(Box::new(Val::Record(fields.into())))))
}
