//! WIT comments, from a component's `package-docs` section: a version byte, and then JSON.

use serde_json::Value;
use wasmparser::{Parser, Payload};

pub(super) struct Docs(Vec<Value>);

impl Docs {
    pub(super) fn find(bytes: &[u8]) -> Self {
        let sections = Parser::new(0).parse_all(bytes).map_while(Result::ok).filter_map(
            |payload| match payload {
                Payload::CustomSection(section) if section.name() == "package-docs" => {
                    serde_json::from_slice(section.data().get(1..)?).ok()
                }
                _ => None,
            },
        );
        Self(sections.collect())
    }

    pub(super) fn of(&self, interface: Option<&str>, function: &str) -> Option<String> {
        let worlds = || {
            self.0
                .iter()
                .filter_map(|docs| docs["worlds"].as_object())
                .flat_map(|worlds| worlds.values())
        };
        // An export is listed with the imports, unless one of those has its name.
        let entries: Vec<_> = match interface {
            None => worlds().flat_map(|world| [&world["func_exports"], &world["funcs"]]).collect(),
            Some(name) => worlds()
                .flat_map(|world| [&world["interface_exports"], &world["interfaces"]])
                .chain(self.0.iter().map(|docs| &docs["interfaces"]))
                .map(|interfaces| &interfaces[name]["funcs"])
                .collect(),
        };
        entries.into_iter().map(|functions| &functions[function]).find_map(|entry| {
            entry.as_str().or(entry["docs"].as_str()).map(|text| text.trim().to_owned())
        })
    }
}
