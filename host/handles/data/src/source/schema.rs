//! What a database says about its own tables, views and functions.

use std::sync::Arc;

use haft_types::ToolError;
use sqlparser::ast::{ObjectName, Statement};

use super::{Bound, Mode};
use crate::{
    define::{Database, Engine, Kind},
    import::DATE_TYPE,
    sql::{self, Arithmetic, Dialect, last_name, plain_name},
};

/// Of the names that are looked up at once.
const MAX_NAMES: usize = 500_000;

const UNORDERED: [&str; 9] =
    ["json", "json[]", "xml", "point", "line", "box", "path", "polygon", "circle"];

/// What a column holds, as far as a mask for `"*"` goes.
#[derive(PartialEq)]
pub(crate) enum Holds {
    Text,
    /// JSON or an array, of this PostgreSQL type.
    Document(String),
    /// In SQLite, a column with no type of its own.
    Anything,
    /// Numbers, times and the like.
    Other,
}

pub(crate) struct Schema {
    pub columns: Vec<(String, Holds)>,
    /// Each column that the database computes, with the plain names in its expression.
    pub generated: Vec<(String, Vec<String>)>,
    /// The SQL of a view.
    pub definition: Option<String>,
    /// In SQLite.
    pub has_rowid: bool,
    /// In PostgreSQL.
    pub primary_key: Vec<String>,
    /// The columns of a PostgreSQL type whose values can't be compared.
    pub unordered: Vec<String>,
}

fn holds(dialect: Dialect, kind: &str) -> Holds {
    let kind = kind.to_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| kind.contains(part));
    match dialect {
        Dialect::Postgres if has(&["JSON", "TEXT[]", "VARCHAR[]"]) => Holds::Document(kind),
        _ if kind == DATE_TYPE || has(&["[]"]) => Holds::Other,
        _ if has(&["CHAR", "TEXT", "CLOB"]) => Holds::Text,
        Dialect::Postgres if has(&["NAME", "XML"]) => Holds::Text,
        Dialect::Mysql if has(&["JSON", "BLOB", "BINARY"]) => Holds::Text,
        Dialect::Sqlite if !has(&["INT", "REAL", "FLOA", "DOUB", "NUM", "DEC", "DATE", "TIME"]) => {
            Holds::Anything
        }
        _ => Holds::Other,
    }
}

/// The plain names that a generated column may be computed from. For `sql`, SQLite has only the whole
/// CREATE TABLE, and if that can't be parsed, any column may be one.
fn inputs(dialect: Dialect, column: &str, sql: &str) -> Vec<String> {
    let own = match dialect.statement(sql) {
        Ok(Statement::CreateTable(table)) => {
            table.columns.into_iter().find(|each| each.name.value == column)
        }
        _ => None,
    };
    own.map_or_else(|| dialect.words(sql), |own| sql::column_names(&own))
}

impl Database {
    /// The rows of a query about the database, in which each `?` is the next of `values`.
    async fn look_up(
        self: &Arc<Self>,
        query: &str,
        values: &[&str],
    ) -> Result<Vec<Vec<String>>, ToolError> {
        let mut bound = Bound::new(self.dialect().await?);
        let draft = values
            .iter()
            .fold(query.to_owned(), |draft, value| draft.replacen('?', &bound.text(value), 1));
        let table = self.run(bound.finish(&draft), Mode::Read, MAX_NAMES).await?;
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        Ok(table.rows.iter().map(|row| row.iter().map(text).collect()).collect())
    }

    async fn declared_columns(
        self: &Arc<Self>,
        table: &ObjectName,
    ) -> Result<Vec<(String, Holds)>, ToolError> {
        let query = "SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1";
        let name = table.0.last().and_then(|part| part.as_ident()).map_or("", |name| &name.value);
        let rows = self.look_up(query, &[name]).await?;
        Ok(rows.iter().map(|row| (row[0].clone(), holds(Dialect::Sqlite, &row[1]))).collect())
    }

    pub(crate) async fn schema(self: &Arc<Self>, table: &ObjectName) -> Result<Schema, ToolError> {
        let dialect = self.dialect().await?;
        let listed = self.run(format!("SELECT * FROM {table}").into(), Mode::Check, 0).await?;
        let unordered = (listed.columns.iter().zip(&listed.types))
            .filter(|(_, kind)| UNORDERED.iter().any(|known| kind.eq_ignore_ascii_case(known)))
            .map(|(column, _)| column.clone())
            .collect();
        let columns = match dialect {
            Dialect::Sqlite => self.declared_columns(table).await?,
            _ => listed
                .columns
                .into_iter()
                .zip(listed.types.iter().map(|kind| holds(dialect, kind)))
                .collect(),
        };
        let mut parts =
            table.0.iter().rev().filter_map(|part| part.as_ident()).map(|part| part.value.as_str());
        let name = parts.next().unwrap_or_default();
        let schema = parts.next().unwrap_or_default();
        // Each row has a kind of fact, its value and, for a generated column, its SQL.
        let facts = match dialect {
            Dialect::Sqlite => {
                let query = "SELECT 'view', sql, '' FROM sqlite_schema WHERE type = 'view' AND name = ? \
                             COLLATE NOCASE \
                             UNION ALL SELECT 'rowid', name, '' FROM pragma_table_list(?) WHERE type <> \
                             'view' AND NOT wr \
                             UNION ALL SELECT 'generated', c.name, t.sql FROM sqlite_schema t, \
                             pragma_table_xinfo(t.name) c WHERE t.name = ? COLLATE NOCASE AND hidden > 1";
                self.look_up(query, &[name; 3]).await?
            }
            Dialect::Postgres => {
                let query = "WITH own(id) AS (SELECT to_regclass(?)) \
                             SELECT 'view', pg_get_viewdef(oid), '' FROM own JOIN pg_class ON oid = id WHERE \
                             relkind IN ('v', 'm') \
                             UNION ALL SELECT 'key', attname::text, '' FROM own JOIN pg_index ON indrelid = id \
                             JOIN pg_attribute ON attrelid = id AND attnum = ANY (indkey) WHERE indisprimary \
                             UNION ALL SELECT 'generated', attname::text, pg_get_expr(adbin, adrelid) FROM \
                             own JOIN pg_attrdef ON adrelid = id JOIN pg_attribute ON attrelid = id AND \
                             attnum = adnum WHERE attgenerated <> ''";
                self.look_up(query, &[&table.to_string()]).await?
            }
            Dialect::Mysql => {
                let query = "SELECT 'view', view_definition, '' FROM information_schema.views WHERE \
                             table_schema = coalesce(nullif(?, ''), database()) AND table_name = ? \
                             UNION ALL SELECT 'generated', column_name, generation_expression FROM \
                             information_schema.columns WHERE table_schema = coalesce(nullif(?, ''), \
                             database()) AND table_name = ? AND generation_expression <> ''";
                self.look_up(query, &[schema, name, schema, name]).await?
            }
        };
        let those = |kind| facts.iter().filter(move |row| row[0] == kind).map(|row| row[1].clone());
        let definition = those("view").next();
        let has_rowid = those("rowid").next().is_some();
        let primary_key = those("key").collect();
        let generated = (facts.iter().filter(|row| row[0] == "generated"))
            .map(|row| (row[1].clone(), inputs(dialect, &row[1], &row[2])))
            .collect();
        Ok(Schema { columns, generated, definition, has_rowid, primary_key, unordered })
    }

    /// Those of these functions that were made in the database, and may read its tables.
    pub(crate) async fn own_functions(
        self: &Arc<Self>,
        names: &[String],
    ) -> Result<Vec<String>, ToolError> {
        let query = match self.dialect().await? {
            Dialect::Postgres if !names.is_empty() => {
                "SELECT proname FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE \
                 pronamespace <> 'pg_catalog'::regnamespace AND provolatile <> 'i' AND lanname NOT IN \
                 ('c', 'internal') AND lower(proname) = ANY (string_to_array(?, '/'))"
            }
            Dialect::Mysql if !names.is_empty() => {
                "SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' \
                 AND sql_data_access <> 'NO SQL' AND locate(concat('/', lower(routine_name), '/'), \
                 concat('/', ?, '/')) > 0"
            }
            _ => return Ok(Vec::new()),
        };
        Ok(self.look_up(query, &[&names.join("/")]).await?.into_iter().flatten().collect())
    }

    pub(crate) async fn table_names(self: &Arc<Self>) -> Result<Vec<String>, ToolError> {
        let query = match self.dialect().await? {
            Dialect::Sqlite => {
                "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE \
                 'sqlite%' ORDER BY 1"
            }
            Dialect::Postgres => {
                "SELECT table_name FROM information_schema.tables WHERE table_schema = ANY \
                 (current_schemas(false)) ORDER BY 1"
            }
            Dialect::Mysql => {
                "SELECT table_name FROM information_schema.tables WHERE table_schema = database() ORDER BY 1"
            }
        };
        Ok(self.look_up(query, &[]).await?.into_iter().flatten().collect())
    }

    /// The plain name of every column that it has.
    pub(crate) async fn column_names(self: &Arc<Self>) -> Result<Vec<String>, ToolError> {
        let query = match (&self.engine, self.dialect().await?) {
            (Engine::Prometheus(_), _) => return Ok(Vec::new()),
            (Engine::Files(import), _) => return import.column_names().await,
            (_, Dialect::Sqlite) => {
                "SELECT DISTINCT c.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c WHERE \
                 t.type IN ('table', 'view')"
            }
            (_, Dialect::Postgres) => {
                "SELECT DISTINCT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE \
                 attnum > 0 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relnamespace NOT IN \
                 ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)"
            }
            (_, Dialect::Mysql) => {
                "SELECT DISTINCT column_name FROM information_schema.columns WHERE table_schema NOT IN \
                 ('information_schema', 'mysql', 'performance_schema', 'sys')"
            }
        };
        Ok(self.look_up(query, &[]).await?.iter().flatten().map(|name| plain_name(name)).collect())
    }

    /// What makes the arithmetic in `statement`, and in expressions that go with it, right.
    pub(crate) async fn arithmetic<'a>(
        self: &Arc<Self>,
        statement: &Statement,
        parameters: &'a [(String, Kind)],
    ) -> Result<Arithmetic<'a>, ToolError> {
        let dialect = self.dialect().await?;
        let mut texts = Vec::new();
        let mut tables =
            if dialect == Dialect::Sqlite { sql::tables(statement) } else { Vec::new() };
        tables.sort_by_key(last_name);
        tables.dedup();
        for table in tables {
            let columns = self.declared_columns(&table).await?.into_iter();
            texts.extend(
                columns
                    .filter(|(_, holds)| *holds == Holds::Text)
                    .map(|(name, _)| plain_name(&name)),
            );
        }
        Ok(Arithmetic { dialect, texts, parameters, divides_exactly: true })
    }
}
