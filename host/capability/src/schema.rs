//! What capabilities add to the config's JSON Schema.

use std::collections::{BTreeMap, HashMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// Collects the schemas of capabilities' parts of the config, from the types that parse them.
///
/// [`haft_types::schema`] says how to write such a type. A grant or a table that isn't described
/// may have any keys, as far as the schema goes.
pub struct ConfigSchema<'a> {
    generator: &'a mut SchemaGenerator,
    grants: HashMap<&'static str, Schema>,
    tables: HashMap<&'static str, Schema>,
    console_lists: BTreeMap<&'static str, Schema>,
    retention: Vec<Schema>,
}

impl<'a> ConfigSchema<'a> {
    /// The described types become definitions in `generator`.
    pub fn new(generator: &'a mut SchemaGenerator) -> Self {
        Self {
            generator,
            grants: HashMap::new(),
            tables: HashMap::new(),
            console_lists: BTreeMap::new(),
            retention: Vec::new(),
        }
    }

    /// Says that a grant of this kind is parsed as a `T`.
    pub fn grant<T: JsonSchema>(&mut self, kind: &'static str) {
        self.grants.insert(kind, self.generator.subschema_for::<T>());
    }

    /// Says that each entry of this top-level table is parsed as a `T`.
    pub fn table<T: JsonSchema>(&mut self, name: &'static str, description: &str) {
        let table = self.described::<BTreeMap<String, T>>(description);
        self.tables.insert(name, table);
    }

    /// Says that a role's `console` table may have a list of names under this key.
    pub fn console_list(&mut self, key: &'static str, description: &str) {
        let list = self.described::<Vec<String>>(description);
        self.console_lists.insert(key, list);
    }

    /// Says that its keys of `[retention]` are parsed as a `T`.
    pub fn retention<T: JsonSchema>(&mut self) {
        self.retention.push(T::json_schema(self.generator));
    }

    /// The schemas whose keys `[retention]` has, beside the store's own.
    pub fn of_retention(&self) -> &[Schema] {
        &self.retention
    }

    /// The schema of a grant of this kind.
    pub fn of_grant(&self, kind: &str) -> Schema {
        self.grants.get(kind).cloned().unwrap_or_else(any_table)
    }

    /// The schema of this top-level table.
    pub fn of_table(&self, name: &str) -> Schema {
        self.tables.get(name).cloned().unwrap_or_else(any_table)
    }

    /// The schemas of the lists in a role's `console` table, by key.
    pub fn of_console_lists(&self) -> &BTreeMap<&'static str, Schema> {
        &self.console_lists
    }

    fn described<T: JsonSchema>(&mut self, description: &str) -> Schema {
        let mut schema = self.generator.subschema_for::<T>();
        schema.insert("description".into(), description.into());
        schema
    }
}

fn any_table() -> Schema {
    json_schema!({ "type": "object" })
}
