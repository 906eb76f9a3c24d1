//! The `[auth]` table.

use std::{collections::BTreeMap, path::PathBuf};

use haft_types::{
    config::{ConfigError, Node},
    text,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::claims::Rule;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "auth")]
pub struct AuthTable {
    /// OAuth or OpenID Connect issuers whose JWTs are accepted, by name.
    pub issuers: BTreeMap<String, IssuerTable>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "issuer")]
pub struct IssuerTable {
    /// The issuer, exactly as its tokens' `iss` has it.
    pub url: String,
    /// What `aud` must hold. The default is http.url.
    pub(crate) audience: Option<String>,
    /// The URL of its keys, if its metadata doesn't give it.
    pub(crate) jwks: Option<String>,
    /// Trust only the certificate authorities in this file.
    pub ca_file: Option<PathBuf>,
    /// The claim that names the caller.
    #[schemars(extend("default" = "sub"))]
    pub(crate) subject: Option<String>,
    /// The OAuth scopes that clients are told to ask for.
    #[serde(default)]
    pub oauth_scopes: Vec<String>,
    /// Rules from claims to a role. The first that matches decides.
    pub(crate) roles: Vec<Rule>,
}

impl AuthTable {
    /// `node` is this table, and `has_url` whether `http.url` is set.
    pub fn check(&self, node: &Node<'_>, roles: &[&str], has_url: bool) -> Result<(), ConfigError> {
        for (name, node) in node.get("issuers").map(|all| all.entries()).unwrap_or_default() {
            let issuer = &self.issuers[&name];
            for (key, url) in [("url", Some(&issuer.url)), ("jwks", issuer.jwks.as_ref())] {
                url.map_or(Ok(()), |url| haft_net::check_url(url))
                    .map_err(|why| node.error_at(key, why))?;
            }
            if self.issuers.values().filter(|other| other.url == issuer.url).count() > 1 {
                return Err(
                    node.error_at("url", "two issuers have this URL. Put their rules in one")
                );
            }
            if issuer.audience.is_none() && !has_url {
                return Err(node.error(
                    "without an audience, a token for any other service would pass. Set \
                     `http.url` to where clients reach Haft, or give this issuer an `audience`",
                ));
            }
            let is_word = |scope: &String| {
                !scope.is_empty()
                    && scope.bytes().all(|c| c.is_ascii_graphic() && !b"\"\\".contains(&c))
            };
            if !issuer.oauth_scopes.iter().all(is_word) {
                return Err(node.error_at("oauth_scopes", "each scope is one word of ASCII"));
            }
            let nodes = node.get("roles").map(|all| all.one_or_many()).unwrap_or_default();
            if let Some((Rule { role, .. }, node)) =
                issuer.roles.iter().zip(nodes).find(|(rule, _)| !roles.contains(&&*rule.role))
            {
                let near = text::suggest(role, roles.iter().copied());
                return Err(node.error_at("role", format!("there is no role `{role}`. {near}")));
            }
        }
        Ok(())
    }
}
