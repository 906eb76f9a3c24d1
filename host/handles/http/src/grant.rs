//! One `{ http = … }` table, checked.

use std::{collections::BTreeMap, path::PathBuf};

use haft_net::{Network, Resolver, Trust};
use haft_sandbox::{Effects, Exposure, Grant, GrantSite, Reach, SlotAccess, Subject};
use haft_types::{
    ByteSize, PrefixedSecret, SecretRef, SharedFences,
    config::ConfigError,
    schema::{AbsolutePath, TextOr, in_any_case},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, de::IgnoredAny};
use url::Url;

use crate::{
    pattern::{Pattern, is_under, may_climb},
    secrets::Secrets,
    transport::Transport,
};

pub(crate) const KIND: &str = "http";

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

fn methods_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "array", "items": in_any_case(&METHODS) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "http_grant")]
pub(crate) struct Table {
    /// A base URL. *. before the host means its subdomains, and "*" any URL.
    http: String,
    /// For the plugin to tell several grants apart.
    name: Option<String>,
    /// The methods allowed. Any but GET and HEAD counts as writing.
    #[serde(default)]
    #[schemars(schema_with = "methods_schema", extend("default" = ["GET", "HEAD"]))]
    methods: Option<Vec<String>>,
    /// Exact paths after the base URL where a POST is allowed and only reads.
    #[serde(default)]
    #[schemars(with = "Vec<AbsolutePath>")]
    read_posts: Vec<String>,
    /// Kinds of non-public address where a name may lead.
    #[serde(default)]
    networks: Vec<Network>,
    /// The largest request body, up to 256MiB.
    #[schemars(extend("default" = "1MiB"))]
    max_request: Option<ByteSize>,
    /// The largest response body, up to 256MiB.
    #[schemars(extend("default" = "10MiB"))]
    max_response: Option<ByteSize>,
    /// Trust only the certificate authorities in this file.
    ca_file: Option<PathBuf>,
    /// The URL of an HTTP proxy that takes CONNECT, with no password.
    proxy: Option<String>,
    /// Headers that the host adds. Each is text, or a secret.
    #[serde(rename = "headers")]
    #[schemars(with = "Option<BTreeMap<String, TextOr<PrefixedSecret>>>")]
    _headers: Option<BTreeMap<String, IgnoredAny>>,
    /// A secret URL, such as a webhook's, for which `http` is then an alias.
    #[serde(rename = "url")]
    #[schemars(with = "Option<SecretRef>")]
    _url: Option<IgnoredAny>,
}

pub(crate) struct HttpGrant {
    pub pattern: Pattern,
    pub max_request: ByteSize,
    pub secrets: Secrets,
    pub transport: Transport,
    name: Option<String>,
    methods: Vec<String>,
    /// Relative to the base URL.
    read_posts: Vec<String>,
}

impl HttpGrant {
    pub(crate) fn check(
        site: &GrantSite<'_>,
        fences: &SharedFences,
        resolver: Resolver,
    ) -> Result<Self, ConfigError> {
        let node = site.table;
        let table: Table = site.table.parse()?;
        let pattern = Pattern::parse(&table.http).map_err(|why| node.error_at(KIND, why))?;
        let methods: Vec<_> = table
            .methods
            .unwrap_or(vec!["GET".into(), "HEAD".into()])
            .iter()
            .map(|method| method.to_uppercase())
            .collect();
        if methods.iter().any(|method| !METHODS.contains(&method.as_str())) {
            return Err(node.error_at("methods", format!("the methods are {}", METHODS.join(", "))));
        }
        if table.read_posts.iter().any(|path| !path.starts_with('/') || path.contains(['?', '*'])) {
            return Err(node
                .error_at("read_posts", "each is a path after the base URL, such as \"/search\""));
        }
        let secrets = Secrets::parse(node, site.base, fences)?;
        if secrets.is_alias() || secrets.has_secret_header() {
            let Pattern::Under { base, subdomains } = &pattern else {
                return Err(node.error_at(
                    KIND,
                    "a secret would go to any server. Name the one that it is for",
                ));
            };
            match secrets.is_alias() {
                true if *subdomains => {
                    return Err(node.error_at(KIND, "an alias is one URL, with no `*`"));
                }
                true => {}
                false => {
                    haft_net::check_url(base.as_str()).map_err(|why| node.error_at(KIND, why))?
                }
            }
        }
        let proxy =
            table.proxy.map(|url| haft_net::proxy(&url).map_err(|why| node.error_at("proxy", why)));
        let transport = Transport {
            trust: Trust::new(table.ca_file, site.base, fences),
            proxy: proxy.transpose()?,
            networks: table.networks,
            names_its_host: pattern.exact().is_some(),
            max_response: table.max_response.unwrap_or(ByteSize::mib(10)),
            resolver,
            agent: Default::default(),
        };
        let max_request = table.max_request.unwrap_or(ByteSize::mib(1));
        if max_request.max(transport.max_response) > ByteSize::mib(256) {
            return Err(node.error("`max_request` and `max_response` can be at most 256MiB"));
        }
        Ok(Self {
            pattern,
            max_request,
            secrets,
            transport,
            name: table.name,
            methods,
            read_posts: table.read_posts,
        })
    }

    /// The right that a request needs, if this grant covers it.
    pub(crate) fn right_for(&self, method: &str, url: &Url) -> Option<&'static str> {
        let rest = self.pattern.rest(url)?;
        // Exactly that path: `/search/delete` may well write.
        if method == "POST"
            && !may_climb(rest)
            && self.read_posts.iter().any(|path| is_under(rest, path) && is_under(path, rest))
        {
            return Some("read");
        }
        self.methods.iter().any(|known| known == method).then(|| right_of(method))
    }
}

pub(crate) fn right_of(method: &str) -> &'static str {
    if matches!(method, "GET" | "HEAD") { "read" } else { "write" }
}

impl Grant for HttpGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        self.methods.iter().any(|method| right_of(method) == right)
            || (right == "read" && !self.read_posts.is_empty())
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let writes = self.allows("write") && access.has("write");
        let has_many_backends = self.pattern.exact().is_none();
        let url = self.pattern.to_string();
        let own_host = self.pattern.exact().and_then(Url::host);
        let is_inside = !self.transport.networks.is_empty()
            || own_host.is_some_and(|host| Network::named_by(&host).is_some());
        Reach {
            effects: Effects { writes, reaches_outside: true },
            exposure: Exposure {
                private: self.secrets.has_secret_header() || is_inside,
                untrusted: true,
                // A GET carries data too, if the caller picks who gets it.
                outward: writes || has_many_backends,
            },
            subject: Some(Subject::Named(format!("{KIND} {}", url.trim_end_matches('/')))),
            has_many_backends,
            previews_reads: true,
            sends_anywhere: has_many_backends,
            follows_links: has_many_backends,
            ..Reach::default()
        }
    }

    fn source(&self) -> String {
        self.pattern.to_string()
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "url": self.pattern.to_string(), "name": self.name, "methods": self.methods })
    }

    fn summary(&self) -> String {
        let posts = self.read_posts.iter().map(|path| format!("POST to {path}"));
        let networks =
            self.transport.networks.iter().map(|network| format!("{network} addresses too"));
        let secret = self.secrets.is_alias().then(|| "an alias for a secret URL".into());
        let details: Vec<_> =
            self.methods.iter().cloned().chain(posts).chain(networks).chain(secret).collect();
        format!("{} ({})", self.pattern, details.join(", "))
    }
}
