//! One `[databases.NAME]` table.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use haft_net::Trust;
use haft_types::{
    Restrictions, SecretRef, Span,
    config::{ConfigError, Node, resolve_path},
    schema::{TextOr, each_required},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Setup,
    import::{Import, TableSpec},
    source::{Login, Prometheus, Server},
    sql::Dialect,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "database", extend("oneOf" = each_required(&["tables", "url", "prometheus"])))]
pub(super) struct Table {
    /// CSV, TSV, JSON Lines, xlsx or xls files, by table name. Each is a path, or a table with
    /// `file`.
    #[serde(rename = "tables")]
    #[schemars(with = "Option<BTreeMap<String, TextOr<TableSpec>>>", extend("minProperties" = 1))]
    _tables: Option<IgnoredAny>,
    /// sqlite:PATH, or a postgres:// or mysql:// URL, which is a secret if it has a password.
    #[serde(rename = "url")]
    #[schemars(with = "Option<TextOr<SecretRef>>")]
    _url: Option<IgnoredAny>,
    /// A Prometheus server's URL.
    prometheus: Option<String>,
    /// For Prometheus: a bearer token.
    token: Option<SecretRef>,
    /// For Prometheus: the user's name, in place of a token.
    username: Option<String>,
    /// For Prometheus: that user's password.
    password: Option<SecretRef>,
    /// For PostgreSQL, MySQL and Prometheus: the certificate authorities to trust.
    ca_file: Option<PathBuf>,
    /// The time zone of its metrics, unless they have their own.
    #[schemars(extend("default" = "UTC"))]
    timezone: Option<String>,
    /// The month in which its metrics' years start, unless they have their own.
    #[schemars(range(min = 1, max = 12), extend("default" = 1))]
    fiscal_year_start: Option<i8>,
    /// Tables whose rows a caller may see whatever its scope, such as exchange rates.
    #[serde(default)]
    shared_tables: Vec<String>,
    /// How long each statement may run.
    #[schemars(extend("default" = "30s"))]
    timeout: Option<Span>,
    /// The most rows in a result.
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 100_000))]
    max_rows: Option<u32>,
    /// How long a metric's result is reused, whatever was written since.
    cache: Option<Span>,
    /// The age after which rows don't change, so that a rollup may answer for them.
    settled_after: Option<Span>,
}

pub(crate) enum Engine {
    Files(Arc<Import>),
    Sqlite(PathBuf),
    Server(Server),
    Prometheus(Prometheus),
}

pub(crate) struct Database {
    pub name: String,
    pub engine: Engine,
    /// For its metrics, unless they have their own.
    pub timezone: Option<String>,
    pub fiscal_year_start: Option<i8>,
    /// Their rows are for everyone, whatever the scope.
    pub shared_tables: Vec<String>,
    pub timeout: Duration,
    pub max_rows: usize,
    /// How long a result may be served after the data has changed.
    pub cache: Duration,
    /// Rows older than this don't change, says the operator.
    pub settled_after: Option<Duration>,
    /// Which data this is, with no secret in it.
    pub identity: String,
}

impl Database {
    pub(crate) fn parse(
        name: &str,
        node: &Node<'_>,
        base: &Path,
        setup: &Setup,
    ) -> Result<Self, ConfigError> {
        let table: Table = node.parse()?;
        let protect = |secret: &SecretRef| {
            setup.fences.change(|fences| secret.protect(base, &mut fences.own))
        };
        let trust = Trust::new(table.ca_file.clone(), base, &setup.fences);
        let ca_file = table.ca_file.map(|path| resolve_path(base, path));
        let (engine, identity) = match (node.get("tables"), node.get("url"), table.prometheus) {
            (Some(tables), None, None) => {
                let specs = tables
                    .entries()
                    .into_iter()
                    .map(|(name, spec)| TableSpec::parse(name, &spec, base))
                    .collect::<Result<Vec<_>, _>>()?;
                if specs.is_empty() {
                    return Err(tables.error(
                        "name each table and its file, as in tables.orders = \"data/orders.csv\"",
                    ));
                }
                let identity = format!("{specs:?}");
                (Engine::Files(Import::new(specs, &setup.derived).into()), identity)
            }
            (None, Some(url), None) => match url.parse::<String>() {
                Ok(ref url) if let Some(path) = url.strip_prefix("sqlite:") => {
                    let path = resolve_path(base, path.strip_prefix("//").unwrap_or(path));
                    (Engine::Sqlite(path.clone()), path.display().to_string())
                }
                // Without its place in the file, which would show a password.
                Ok(url) => (
                    Engine::Server(Server::at(&url, ca_file.clone()).map_err(|why| {
                        ConfigError {
                            message: format!("the `url` of [databases.{name}] {why}"),
                            span: None,
                        }
                    })?),
                    url,
                ),
                Err(_) => {
                    let secret: SecretRef = url.parse()?;
                    protect(&secret);
                    let identity = format!("{secret:?}");
                    (Engine::Server(Server::behind(secret, base, ca_file.clone())), identity)
                }
            },
            (None, None, Some(url)) => {
                let login = match (table.token, table.username, table.password) {
                    (None, None, None) => None,
                    (Some(secret), None, None) => Some(Login { username: None, secret }),
                    (None, username @ Some(_), Some(secret)) => Some(Login { username, secret }),
                    _ => {
                        return Err(
                            node.error("give either `token`, or `username` with `password`")
                        );
                    }
                };
                login.iter().for_each(|login| protect(&login.secret));
                (
                    Engine::Prometheus(
                        Prometheus::new(&url, login, base, trust)
                            .map_err(|why| node.error_at("prometheus", why))?,
                    ),
                    url,
                )
            }
            _ => {
                return Err(node.error(
                    "a database has exactly one of `tables` (files), `url` (SQLite, PostgreSQL or MySQL) \
                     and `prometheus`",
                ));
            }
        };
        let useless = match engine {
            Engine::Prometheus(_) => &["settled_after", "shared_tables"][..],
            Engine::Server(_) => &["token", "username", "password"],
            _ => &["token", "username", "password", "ca_file"],
        };
        if let Some(key) = useless.iter().find(|key| node.get(key).is_some()) {
            return Err(
                node.error_at(key, format!("`{key}` has no use with this kind of database"))
            );
        }
        if table.max_rows.is_some_and(|rows| !(1..=1_000_000).contains(&rows)) {
            return Err(node.error_at("max_rows", "this must be from 1 to 1,000,000"));
        }
        super::metric::zone(node, "timezone", table.timezone.as_deref())?;
        super::metric::year_start(node, table.fiscal_year_start)?;
        Ok(Self {
            name: name.into(),
            engine,
            timezone: table.timezone,
            fiscal_year_start: table.fiscal_year_start,
            shared_tables: table.shared_tables,
            timeout: table.timeout.unwrap_or(Span::seconds(30)).0,
            max_rows: table.max_rows.unwrap_or(100_000) as usize,
            cache: table.cache.map_or(Duration::ZERO, |span| span.0),
            settled_after: table.settled_after.map(|span| span.0),
            identity,
        })
    }

    /// Hides its files from file tools, git and containers, if a caller may be meant to see only a
    /// part of them. `restrictions` are those of a grant that serves it.
    pub(crate) fn guard_files(&self, restrictions: &Restrictions, setup: &Setup) {
        if restrictions.is_empty() && !setup.callers_may_be_restricted {
            return;
        }
        let files = match &self.engine {
            Engine::Files(import) => import.patterns(),
            Engine::Sqlite(path) => {
                let real = path.canonicalize().unwrap_or_else(|_| path.clone());
                let names = ["", "-wal", "-shm", "-journal"].into_iter();
                names.map(|ending| format!("{}{ending}", real.display()).into()).collect()
            }
            Engine::Server(_) | Engine::Prometheus(_) => return,
        };
        setup.fences.change(|fences| {
            for file in &files {
                fences.restrict(file);
            }
        });
    }

    /// A URL that is a secret isn't read with the config, so its SQL may be for either kind of server.
    pub(super) fn possible_dialects(&self) -> Vec<Dialect> {
        match &self.engine {
            Engine::Server(server) => server.possible_dialects(),
            _ => vec![Dialect::Sqlite],
        }
    }

    /// By the first dialect that can.
    pub(super) fn read_sql<T>(
        &self,
        read: impl Fn(Dialect) -> Result<T, String>,
    ) -> Result<T, String> {
        let each = self.possible_dialects().into_iter().map(read);
        each.reduce(|first, next| first.or_else(|why| next.map_err(|_| why)))
            .expect("there is a dialect")
    }

    pub(super) fn enclosable(&self, text: &str) -> Result<String, String> {
        self.read_sql(|dialect| dialect.enclosable(text))
    }

    pub(super) fn parse_statement(&self, text: &str) -> Result<sqlparser::ast::Statement, String> {
        self.read_sql(|dialect| dialect.statement(text))
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.engine, Engine::Server(_) | Engine::Prometheus(_))
    }
}
