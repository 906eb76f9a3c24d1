use std::{
    io::Read,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt;

use crate::{
    OwnFiles,
    config::{ConfigError, Node, resolve_path},
    schema::each_required,
};

const MAX_BYTES: u64 = 64 * 1024;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// Where a secret comes from. The config never holds the secret itself.
#[derive(Clone, Debug, Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "secret", transform = as_one_table)]
pub enum SecretRef {
    /// The environment variable that holds the secret.
    Env(String),
    /// The file that holds the secret.
    File(PathBuf),
    /// A program that prints the secret, and its arguments. It runs with no shell.
    Command(Vec<String>),
}

/// Joins the variants' schemas into one table's, for which editors give clearer hints and errors.
fn as_one_table(schema: &mut Schema) {
    let Some(Value::Array(variants)) = schema.remove("oneOf") else { return };
    let mut properties = Map::new();
    for variant in variants {
        for (key, value) in variant["properties"].as_object().into_iter().flatten() {
            properties.insert(key.clone(), value.clone());
            properties[key]["description"] = variant["description"].clone();
        }
    }
    schema.insert("type".into(), json!("object"));
    schema.insert("additionalProperties".into(), json!(false));
    schema.insert("oneOf".into(), each_required(&SecretRef::KEYS));
    schema.insert("properties".into(), properties.into());
}

impl SecretRef {
    /// The keys of which a secret's table has one.
    pub const KEYS: [&str; 3] = ["env", "file", "command"];

    /// For a table that has other keys beside a secret's.
    pub fn one_of(
        env: Option<String>,
        file: Option<PathBuf>,
        command: Option<Vec<String>>,
    ) -> Result<Self, &'static str> {
        match (env, file, command) {
            (Some(name), None, None) => Ok(Self::Env(name)),
            (None, Some(path), None) => Ok(Self::File(path)),
            (None, None, Some(argv)) => Ok(Self::Command(argv)),
            _ => Err("a secret has one of `env`, `file` and `command`, not several"),
        }
    }

    /// Keeps plugins from reading the secret's file, or changing the command that prints it.
    ///
    /// A variable's or a file's value is struck from records and results from now on, though no
    /// call has needed it yet. A command isn't run for that.
    pub fn protect(&self, base: &Path, own: &mut OwnFiles) {
        match self {
            Self::Env(name) => drop(variable(name).and_then(accept)),
            Self::File(path) => {
                let path = resolve_path(base, path);
                own.hide(&path);
                // Reading a pipe would wait, and use its text up.
                if path.is_file() {
                    let _ = file(&path).and_then(accept);
                }
            }
            // Any word may be a script: `["sh", "get-token.sh"]`, or `["sh", "-c", "./get-token.sh prod"]`.
            Self::Command(argv) => {
                let inner = argv.iter().flat_map(|word| {
                    word.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=".contains(c))
                });
                for (index, word) in argv.iter().map(String::as_str).chain(inner).enumerate() {
                    let path = resolve_path(base, word);
                    if path.is_file() || (index == 0 && word.contains('/')) {
                        own.freeze(&path);
                    }
                }
                let search = std::env::var_os("PATH").unwrap_or_default();
                if let Some(program) = argv.first().filter(|program| !program.contains('/')) {
                    std::env::split_paths(&search)
                        .for_each(|dir| own.freeze(&base.join(dir).join(program)));
                }
            }
        }
    }

    /// How long a value may be used before it is read again, where that isn't done for each use.
    pub fn fresh_for(&self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Command(_)) { 60 } else { 1 })
    }

    /// Reads the secret, without a final line break. The error says why not, and holds no secret.
    pub async fn read(&self, base: &Path) -> Result<String, String> {
        accept(match self {
            Self::Env(name) => variable(name)?,
            Self::File(path) => file(&resolve_path(base, path))?,
            Self::Command(argv) => {
                tokio::time::timeout(COMMAND_TIMEOUT, run(argv, base)).await.map_err(|_| {
                    format!("its command printed nothing within {COMMAND_TIMEOUT:?}")
                })??
            }
        })
    }
}

fn variable(name: &str) -> Result<Vec<u8>, String> {
    let value = std::env::var_os(name).ok_or_else(|| {
        format!(
            "the environment variable {name} is not set. Set it where Haft starts; a desktop \
             client takes it in its `env` table"
        )
    })?;
    Ok(value.into_encoded_bytes())
}

fn file(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("can't read {}: {error}", path.display()))?;
    Ok(bytes)
}

/// Makes text of a secret's bytes, and remembers it as one to redact.
fn accept(bytes: Vec<u8>) -> Result<String, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err("it is larger than 64KiB".into());
    }
    let text = crate::text::decode(&bytes).ok_or("it is not text. Save it as UTF-8")?;
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err("it is empty".into()),
        secret => {
            crate::redact::remember(secret);
            Ok(secret.into())
        }
    }
}

/// A secret, and the text that goes before it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "prefixed_secret", extend("oneOf" = each_required(&SecretRef::KEYS)))]
pub struct PrefixedSecret {
    /// The environment variable that holds the secret.
    env: Option<String>,
    /// The file that holds the secret.
    file: Option<PathBuf>,
    /// A program that prints the secret, and its arguments. It runs with no shell.
    command: Option<Vec<String>>,
    /// Text that goes before the secret, such as "Bearer ".
    #[serde(default)]
    prefix: String,
}

/// A value that may end in a secret, such as a header's. In the config it is text, or a [`PrefixedSecret`].
#[derive(Clone)]
pub struct SecretText {
    pub prefix: String,
    pub secret: Option<SecretRef>,
}

impl SecretText {
    pub fn parse(node: &Node<'_>) -> Result<Self, ConfigError> {
        if let Ok(prefix) = node.parse() {
            return Ok(Self { prefix, secret: None });
        }
        let PrefixedSecret { env, file, command, prefix } = node.parse()?;
        let secret = SecretRef::one_of(env, file, command).map_err(|why| node.error(why))?;
        Ok(Self { prefix, secret: Some(secret) })
    }

    /// The text, if it has no secret.
    pub fn plain(&self) -> Option<&str> {
        self.secret.is_none().then_some(&self.prefix)
    }

    pub async fn read(&self, base: &Path) -> Result<String, String> {
        match &self.secret {
            Some(secret) => Ok(format!("{}{}", self.prefix, secret.read(base).await?)),
            None => Ok(self.prefix.clone()),
        }
    }
}

/// With a mark in place of the secret.
impl std::fmt::Display for SecretText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.prefix, self.secret.as_ref().map_or("", |_| crate::redact::MARK))
    }
}

async fn run(argv: &[String], base: &Path) -> Result<Vec<u8>, String> {
    let (program, args) = argv.split_first().ok_or("its command is empty")?;
    let failed = |error| format!("can't run `{program}`: {error}");
    let path = if program.contains('/') { resolve_path(base, program) } else { program.into() };
    let mut child = tokio::process::Command::new(path)
        .args(args)
        .current_dir(base)
        // Haft's own stdin may be the protocol stream.
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .map_err(failed)?;
    let mut bytes = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_BYTES + 1).read_to_end(&mut bytes).await.map_err(failed)?;
    }
    let status = child.wait().await.map_err(failed)?;
    if status.success() || bytes.len() as u64 > MAX_BYTES {
        Ok(bytes)
    } else {
        Err(format!("`{program}` ended with {status}. Run it by hand to see why"))
    }
}
