//! A plugin's `settings` table, in which a value may be a secret.

use std::path::{Path, PathBuf};

use haft_types::{
    OwnFiles, SecretRef,
    config::{ConfigError, Node},
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default)]
pub struct Settings(Vec<(String, Setting)>);

enum Setting {
    Plain(Value),
    Secret { source: SecretRef, expose: bool },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretTable {
    env: Option<String>,
    file: Option<PathBuf>,
    command: Option<Vec<String>>,
    #[serde(default)]
    expose: bool,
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
