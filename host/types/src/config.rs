//! Parts of `haft.toml` that remember where they stand in the file.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::text;

/// A mistake in the config, with its place when it has one.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    pub message: String,
    /// Byte offsets in the config's text.
    pub span: Option<Range<usize>>,
}

impl From<toml::de::Error> for ConfigError {
    fn from(error: toml::de::Error) -> Self {
        Self::from_toml(error, &[])
    }
}

impl ConfigError {
    /// `also_valid` are names to suggest for an unknown one, beside those that the error lists.
    fn from_toml(error: toml::de::Error, also_valid: &[&str]) -> Self {
        let message = error.message();
        // serde quotes the unknown name first, then every valid one.
        let mut quoted = message.split('`').skip(1).step_by(2);
        let noun = [("unknown field", "key"), ("unknown variant", "value")]
            .into_iter()
            .find_map(|(start, noun)| message.starts_with(start).then_some(noun));
        let message = match (noun, quoted.next()) {
            (Some(noun), Some(word)) => {
                format!(
                    "unknown {noun} `{word}`. {}",
                    text::suggest(word, quoted.chain(also_valid.iter().copied()))
                )
            }
            _ => message.replacen("missing field", "missing key", 1),
        };
        Self { message, span: error.span() }
    }
}

/// A value from the config, not yet given a type.
#[derive(Clone, Debug)]
pub struct Node<'a>(Spanned<DeValue<'a>>);

impl<'a> Node<'a> {
    pub fn parse_document(text: &'a str) -> Result<Self, ConfigError> {
        let document = DeTable::parse(text)?;
        Ok(Self(Spanned::new(document.span(), DeValue::Table(document.into_inner()))))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        T::deserialize(self.0.clone().into_deserializer()).map_err(|error| {
            let error = ConfigError::from(error);
            ConfigError { span: error.span.or(Some(self.0.span())), ..error }
        })
    }

    /// Parses a table without the keys in `others`, which something else reads. They are still
    /// suggested in place of an unknown key.
    pub fn parse_without<T: DeserializeOwned>(&self, others: &[&str]) -> Result<T, ConfigError> {
        let Some(table) = self.0.get_ref().as_table() else { return self.parse() };
        T::deserialize(self.without(others).0.into_deserializer()).map_err(|error| {
            let is_own_key = table.keys().any(|key| Some(key.span()) == error.span());
            let error = ConfigError::from_toml(error, if is_own_key { others } else { &[] });
            ConfigError { span: error.span.or(Some(self.0.span())), ..error }
        })
    }

    /// A table without some of its keys. Anything else stays as it is.
    pub fn without(&self, keys: &[&str]) -> Self {
        let Some(table) = self.0.get_ref().as_table() else { return self.clone() };
        let rest = table.iter().filter(|(key, _)| !keys.contains(&key.get_ref().as_ref()));
        let rest = DeValue::Table(rest.map(|(key, value)| (key.clone(), value.clone())).collect());
        Self(Spanned::new(self.0.span(), rest))
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.0.get_ref().get(key).cloned().map(Self)
    }

    /// A table's entries, in the file's order. Empty for anything else.
    pub fn entries(&self) -> Vec<(String, Self)> {
        let table = self.0.get_ref().as_table().into_iter().flatten();
        table.map(|(key, value)| (key.get_ref().to_string(), Self(value.clone()))).collect()
    }

    /// An array's items, or the value alone.
    pub fn one_or_many(&self) -> Vec<Self> {
        match self.0.get_ref().as_array() {
            Some(items) => items.iter().cloned().map(Self).collect(),
            None => vec![self.clone()],
        }
    }

    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError { message: message.into(), span: Some(self.0.span()) }
    }

    /// An error at one of this table's keys.
    pub fn error_at(&self, key: &str, message: impl Into<String>) -> ConfigError {
        self.get(key).as_ref().unwrap_or(self).error(message)
    }
}

/// Where a path from the config leads: `~` is the home directory, and a relative path starts at `base`.
pub fn resolve_path(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let joined = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    };
    joined.components().collect()
}
