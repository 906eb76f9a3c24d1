//! Telling a server's secrets from its settings, and keeping them out of the config.

use std::{
    fs::{DirBuilder, OpenOptions},
    io::Write,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use haft_types::id;

use crate::{
    config::{Config, Locations},
    failure::{Failure, Result},
};

const SECRET_NAMES: [&str; 11] = [
    "key", "token", "secret", "pass", "pwd", "auth", "cred", "cookie", "session", "private",
    "bearer",
];

/// Whether a variable, a header or an option of this name may hold a secret.
pub(super) fn names_secret(name: &str) -> bool {
    // As in MAX_TOKENS.
    let name = name.to_lowercase().replace("tokens", "");
    SECRET_NAMES.iter().any(|part| name.contains(part))
        || name.split(['_', '-']).any(|word| matches!(word, "pat" | "pin" | "pw" | "sig" | "dsn"))
}

/// How the names end of values that results may well repeat, where they must not be struck as secrets.
const PUBLIC_NAMES: [&str; 14] = [
    "id", "ids", "user", "username", "name", "email", "host", "domain", "region", "project", "org",
    "owner", "repo", "bucket",
];

/// Whether a variable or an option of this name says who or where, as `TEAM_ID` and `--host` do.
pub(super) fn names_setting(name: &str) -> bool {
    let last = name.rsplit(['_', '-']).next().unwrap_or_default().to_lowercase();
    PUBLIC_NAMES.contains(&&*last) && !names_secret(name)
}

/// Whether it has a URL with a login, or a pair such as `ann:word`.
pub(super) fn has_password(value: &str) -> bool {
    let mut after_colons = value.split(':').skip(1);
    after_colons.any(|rest| !rest.starts_with(|c: char| c == '/' || c.is_ascii_digit()))
        || value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
}

/// Whether a value is only words and small numbers, apart from a URL's host, such as `debug` or
/// `https://jira42.example/api/v2`. Any other counts as a secret.
pub(super) fn is_plain(whole: &str) -> bool {
    let value = match whole.split_once("://") {
        Some((before, rest)) => &format!(
            "{before} {}",
            rest.trim_start_matches(|c: char| c.is_alphanumeric() || ".-:".contains(c))
        ),
        None => whole,
    };
    let mut labels = value.match_indices(['=', ':']).map(|(at, _)| {
        value[..at].rsplit([' ', '?', '&', ';', ',', '/']).next().unwrap_or_default()
    });
    let is_word = |piece: &str| {
        let rest = || piece.chars().skip(1);
        let is_one_case = rest().all(char::is_lowercase) || rest().all(char::is_uppercase);
        let is_number = piece.len() <= 5 && piece.bytes().all(|c| c.is_ascii_digit());
        piece.len() <= 3 || is_number || (piece.len() <= 16 && is_one_case)
    };
    let mut pieces = value.split([' ', '.', ',', '/', ':', '-', '_', '=', '@', '?', '&', '~']);
    !has_password(whole)
        && !labels.any(names_secret)
        && pieces.all(|piece| piece.chars().all(char::is_alphanumeric) && is_word(piece))
}

/// With only the characters that are safe in a file's name, and in a name in the config.
pub(super) fn file_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// A folder in Haft's state, which no tool can reach and only its user can read.
pub(super) struct Vault(PathBuf);

impl Vault {
    /// Each import has its own, so none overwrites another's secrets.
    pub(super) fn of(config: &Config) -> Result<Self> {
        Ok(Self(Locations::of(config)?.folder(haft_server::IMPORTED).join(id::new())))
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(super) fn write(&self, path: &Path, bytes: &[u8]) -> Result {
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut file =
                OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
            file.write_all(bytes)?;
            file.sync_all()
        };
        write()
            .map_err(|error| Failure::failed(format!("can't write {}: {error}.", path.display())))
    }

    pub(super) fn keep_copy(&self, file: &Path) -> Result<PathBuf> {
        let copy = self.0.join(file.file_name().unwrap_or_default());
        self.write(&copy, &std::fs::read(file).map_err(Failure::failed)?)?;
        Ok(copy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_plain_and_keys_are_not() {
        for plain in [
            "debug",
            "--port=8080",
            "https://acme2024.example:8443/api/v2",
            "Europe/Paris",
            "a@b.example",
        ] {
            assert!(is_plain(plain), "{plain}");
        }
        for secret in [
            "postgres://app:hunter@db.example/app",
            "https://mcp.example/s/Zm9vYmFy42/mcp",
            "https://mcp.example/mcp?api_key=open",
            "Authorization: Bearer word",
            "--password=hunter",
            "admin:hunter",
            "550e8400-e29b-41d4-a716-446655440000",
            r#"{"a":"b"}"#,
        ] {
            assert!(!is_plain(secret), "{secret}");
        }
    }

    #[test]
    fn random_keys_are_never_plain() {
        let alphabets =
            ["0123456789abcdef", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"];
        haft_random::cases(5000, |random| {
            let alphabet = random.pick(&alphabets).as_bytes();
            let key: String =
                (0..20 + random.below(40)).map(|_| char::from(random.pick(alphabet))).collect();
            let around = random.pick(&["", "sk-", "--x=", "https://a.example/"]);
            assert!(!is_plain(&format!("{around}{key}")), "{around}{key}");
        });
    }
}
