//! A plugin's `settings` table, in which a value may be a secret.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use haft_types::{
    OwnFiles, SecretRef,
    config::{ConfigError, Node},
    schema::each_required,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default)]
pub struct Settings(Vec<(String, Setting)>);

pub(super) enum Setting {
    Plain(Value),
    Secret { source: SecretRef, expose: bool },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "secret_setting", extend("oneOf" = each_required(&SecretRef::KEYS)))]
struct SecretTable {
    /// The environment variable that holds the secret.
    env: Option<String>,
    /// The file that holds the secret.
    file: Option<PathBuf>,
    /// A program that prints the secret, and its arguments. It runs with no shell.
    command: Option<Vec<String>>,
    /// Let the plugin see this secret. Without that, the plugin is left out.
    #[serde(default)]
    expose: bool,
}

impl JsonSchema for Setting {
    fn schema_name() -> Cow<'static, str> {
        "setting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "if": { "type": "object", "anyOf": each_required(&SecretRef::KEYS) },
            "then": generator.subschema_for::<SecretTable>(),
        })
    }
}

impl Settings {
    pub fn parse(table: &Node<'_>) -> Result<Self, ConfigError> {
        table
            .entries()
            .into_iter()
            .map(|(name, value)| Ok((name, Setting::parse(&value)?)))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn protect(&self, base: &Path, own: &mut OwnFiles) {
        for (_, setting) in &self.0 {
            if let Setting::Secret { source, .. } = setting {
                source.protect(base, own);
            }
        }
    }

    /// The names of the secrets that the plugin is given.
    pub fn exposed(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|(_, setting)| matches!(setting, Setting::Secret { expose: true, .. }))
            .map(|(name, _)| name.as_str())
    }

    pub async fn resolve(&self, base: &Path) -> Result<haft_dispatch::Settings, String> {
        let mut settings = haft_dispatch::Settings { base: base.into(), ..Default::default() };
        for (name, setting) in &self.0 {
            let value = match setting {
                Setting::Plain(value) => value.clone(),
                Setting::Secret { source, expose } => {
                    let secret = source
                        .read(base)
                        .await
                        .map_err(|why| format!("its secret `{name}` can't be read: {why}"))?;
                    if !expose {
                        return Err(format!(
                            "the plugin would see its secret `{name}`. Add `expose = true` if you \
                             trust it with that"
                        ));
                    }
                    settings.secrets.push((name.clone(), source.clone()));
                    secret.into()
                }
            };
            settings.values.insert(name.clone(), value);
        }
        Ok(settings)
    }
}

impl Setting {
    fn parse(value: &Node<'_>) -> Result<Self, ConfigError> {
        if ["env", "file", "command"].iter().all(|key| value.get(key).is_none()) {
            return Ok(Self::Plain(to_json(value.parse()?)));
        }
        let SecretTable { env, file, command, expose } = value.parse()?;
        Ok(Self::Secret {
            source: SecretRef::one_of(env, file, command).map_err(|why| value.error(why))?,
            expose,
        })
    }
}

fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
        }
    }
}
