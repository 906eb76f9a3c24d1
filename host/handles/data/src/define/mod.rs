//! The config's databases, views, metrics and statements, checked.

mod database;
mod metric;
mod statement;

use std::{collections::BTreeMap, path::Path, sync::Arc};

pub(crate) use database::{Database, Engine};
use haft_types::{
    config::{ConfigError, Node},
    text::suggest,
};
pub(crate) use metric::{Formula, Measure, Metric, Origin, RESERVED, Rows};
use serde::Deserialize;
pub(crate) use statement::{Kind, Statement};

use crate::{Setup, metrics::Cache, sql};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct View {
    database: String,
    sql: String,
}

pub struct Catalog {
    pub(crate) setup: Arc<Setup>,
    pub(crate) databases: BTreeMap<String, Arc<Database>>,
    pub(crate) metrics: BTreeMap<String, Arc<Metric>>,
    pub(crate) statements: BTreeMap<String, Arc<Statement>>,
    pub(crate) cache: Cache,
    views: BTreeMap<String, View>,
}

impl Catalog {
    /// Each document comes with the folder where its paths start. An error comes with its document's index.
    /// Nothing here opens a file or a connection.
    pub fn read(
        documents: &[(Node<'_>, &Path)],
        setup: Setup,
    ) -> Result<Arc<Self>, (usize, ConfigError)> {
        let mut catalog = Self {
            setup: Arc::new(setup),
            databases: BTreeMap::new(),
            metrics: BTreeMap::new(),
            statements: BTreeMap::new(),
            cache: Cache::default(),
            views: BTreeMap::new(),
        };
        // A ratio may name metrics that come after it.
        for (section, ratios) in [
            ("databases", false),
            ("views", false),
            ("metrics", false),
            ("metrics", true),
            ("queries", false),
        ] {
            for (index, (root, base)) in documents.iter().enumerate() {
                let tables = root.get(section).map(|tables| tables.entries()).unwrap_or_default();
                for (name, node) in tables.iter().filter(|(_, node)| {
                    section != "metrics" || node.get("ratio").is_some() == ratios
                }) {
                    catalog.add(section, name, node, base).map_err(|error| (index, error))?;
                }
            }
        }
        Ok(Arc::new(catalog))
    }

    fn add(
        &mut self,
        section: &str,
        name: &str,
        node: &Node<'_>,
        base: &Path,
    ) -> Result<(), ConfigError> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
            return Err(node.error("a name has only letters, digits, `_`, `-` and `.`"));
        }
        let taken = match section {
            "databases" => self
                .databases
                .insert(name.into(), Database::parse(name, node, base, &self.setup)?.into())
                .is_some(),
            "views" => {
                let view: View = node.parse()?;
                self.sql_database(node, &view.database)?;
                let sql = sql::one_statement(&view.sql).map_err(|why| node.error_at("sql", why))?;
                self.views.insert(name.into(), View { sql, ..view }).is_some()
            }
            "metrics" => {
                self.metrics.insert(name.into(), Metric::parse(name, node, self)?.into()).is_some()
            }
            _ => self
                .statements
                .insert(name.into(), Statement::parse(name, node, self)?.into())
                .is_some(),
        };
        if taken {
            Err(node.error(format!("[{section}.{name}] is also in another file. Rename one")))
        } else {
            Ok(())
        }
    }

    fn database(&self, node: &Node<'_>, name: &str) -> Result<Arc<Database>, ConfigError> {
        self.databases.get(name).cloned().ok_or_else(|| {
            node.error_at(
                "database",
                format!(
                    "there is no [databases.{name}] table. {}",
                    suggest(name, self.databases.keys().map(String::as_str))
                ),
            )
        })
    }

    fn sql_database(&self, node: &Node<'_>, name: &str) -> Result<Arc<Database>, ConfigError> {
        let database = self.database(node, name)?;
        match database.engine {
            Engine::Prometheus(_) => Err(node
                .error_at("database", "Prometheus takes no SQL. Give it a metric with `promql`")),
            _ => Ok(database),
        }
    }

    /// `name AS (…)` for each view that `text` needs, those that others need first.
    fn views_for(&self, database: &str, text: &str) -> Vec<String> {
        let (mut seen, mut ordered) = (Vec::new(), Vec::new());
        self.visit(database, text, &mut seen, &mut ordered);
        ordered
    }

    fn visit<'a>(
        &'a self,
        database: &str,
        text: &str,
        seen: &mut Vec<&'a str>,
        ordered: &mut Vec<String>,
    ) {
        let names = sql::names(text);
        for (name, view) in self.views.iter().filter(|(name, view)| {
            view.database == database && names.contains(&sql::plain_name(name))
        }) {
            if !seen.contains(&name.as_str()) {
                seen.push(name);
                self.visit(database, &view.sql, seen, ordered);
                ordered.push(format!("{} AS ({})", sql::quote(name), view.sql));
            }
        }
    }

    /// The names that these globs match. One that matches nothing is a slip.
    pub(crate) fn matching<T>(
        all: &BTreeMap<String, Arc<T>>,
        globs: &[String],
        node: &Node<'_>,
        key: &str,
    ) -> Result<BTreeMap<String, Arc<T>>, ConfigError> {
        let matches = |glob: &str, name: &str| haft_types::text::wildcard(glob, name);
        if let Some(glob) =
            globs.iter().find(|glob| *glob != "*" && !all.keys().any(|name| matches(glob, name)))
        {
            return Err(node.error_at(
                key,
                format!(
                    "`{glob}` matches no [{key}.NAME] table. {}",
                    suggest(glob, all.keys().map(String::as_str))
                ),
            ));
        }
        Ok(all
            .iter()
            .filter(|(name, _)| globs.iter().any(|glob| matches(glob, name)))
            .map(|(name, item)| (name.clone(), item.clone()))
            .collect())
    }
}
