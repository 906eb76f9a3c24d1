//! A pattern of tool ids, such as `files.read_*`.

use std::borrow::Cow;

use globset::{Glob, GlobMatcher};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};

/// Matches tools by their ids, which have the form `PLUGIN.tool`.
#[derive(Clone)]
pub struct ToolGlob(GlobMatcher);

impl ToolGlob {
    /// For the schema: a glob is `*`, or has a dot.
    pub const PATTERN: &str = r"^\*$|\.";

    pub fn new(glob: &str) -> Result<Self, String> {
        if glob != "*" && !glob.contains('.') {
            return Err(format!(
                "`{glob}` has no dot. The config names tools as PLUGIN.tool, such as \
                 \"files.read_*\""
            ));
        }
        Ok(Self(Glob::new(glob).map_err(|error| error.to_string())?.compile_matcher()))
    }

    pub fn matches(&self, tool_id: &str) -> bool {
        self.0.is_match(tool_id)
    }

    pub fn as_str(&self) -> &str {
        self.0.glob().glob()
    }
}

impl JsonSchema for ToolGlob {
    fn schema_name() -> Cow<'static, str> {
        "tool_glob".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": Self::PATTERN })
    }
}

impl<'de> Deserialize<'de> for ToolGlob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
