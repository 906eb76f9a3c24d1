//! A first config for a file or a database, from a sample of each table.

mod column;
mod table;

use std::{collections::BTreeSet, fmt::Write, path::Path, sync::Arc};

use haft_types::{ToolError, config::Node};

use crate::{
    Setup,
    define::{Database, Engine},
    import::sheet_names,
    source::{Mode, Server},
    sql::plain_name,
};

const SAMPLE_ROWS: usize = 2000;
const MAX_TABLES: usize = 50;

fn text(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    if name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_') {
        name.into()
    } else {
        text(name)
    }
}

/// `from` is a server's URL, or the path of a data file as it should stand in a config in `base`.
pub async fn draft(from: &str, base: &Path, scratch: &Path) -> Result<String, ToolError> {
    let (name, source, files) = source(from, base)?;
    let setup = Setup { derived: scratch.into(), ..Setup::default() };
    let unusable = |error: haft_types::config::ConfigError| ToolError::invalid(error.message);
    let mut database =
        Database::parse(&name, &Node::parse_document(&source).map_err(unusable)?, base, &setup)
            .map_err(unusable)?;
    if database.is_remote() {
        database.engine = Engine::Server(Server::given(from));
    }
    let database = Arc::new(database);
    let dialect = database.dialect().await?;
    let tables = if files.is_empty() { database.table_names().await? } else { files };

    let mut config = format!(
        "[databases.{}]\n{source}# timezone = \"Europe/Berlin\"    # where days begin; UTC by \
             default\n",
        key(&name)
    );
    let mut masks = BTreeSet::new();
    let mut count = 0;
    if tables.len() > MAX_TABLES {
        config += &format!(
            "\n# Only the first {MAX_TABLES} of its {} tables were looked at.\n",
            tables.len()
        );
    }
    for table in tables.iter().take(MAX_TABLES) {
        let names = [plain_name(table)];
        database.require_clear(|doubt| doubt.is_among(&names)).await?;
        let query = format!("SELECT * FROM {} LIMIT {SAMPLE_ROWS}", dialect.quote(table));
        let sample = database.run(query.into(), Mode::Read, SAMPLE_ROWS).await?;
        for column in &sample.columns {
            let names = [plain_name(table), column.clone()];
            if let Err(doubt) =
                database.require_clear(|doubt| doubt.is_ambiguous && doubt.is_among(&names)).await
            {
                let _ =
                    writeln!(config, "# To settle: {}", haft_types::text::one_line(&doubt.message));
            }
        }
        let draft = table::Draft {
            database: &name,
            table,
            sample: &sample,
            is_one_of_many: tables.len() > 1,
        };
        count += draft.write(&mut config, &mut masks);
    }
    if count == 0 {
        return Err(ToolError::invalid(
            "no table there has a column of dates or times, which every metric needs. Check that \
             it has rows, and how its dates are written.",
        ));
    }
    let masks = if masks.is_empty() {
        String::new()
    } else {
        format!(", masks = {{ {} }}", masks.into_iter().collect::<Vec<_>>().join(", "))
    };
    Ok(format!(
        "# Drafted from the columns. Check each metric, and give it a `description` and a \
         `unit`.\n\n{config}\n[plugins.metrics]\nsource = \"builtin:metrics\"\ngrants.metrics = \
         {{ metrics = [\"*\"]{masks} }}\n"
    ))
}

/// The database's name, its keys, and the tables if they are files.
fn source(from: &str, base: &Path) -> Result<(String, String, Vec<String>), ToolError> {
    if Server::dialect_of(from).is_some() {
        let url = if Server::at(from, None).is_ok() {
            text(from)
        } else {
            "{ env = \"DATABASE_URL\" }".into()
        };
        return Ok(("main".into(), format!("url = {url}\n"), Vec::new()));
    }
    if from.contains("://") && !from.starts_with("sqlite:") {
        return Err(ToolError::invalid(
            "Haft reads PostgreSQL (postgres://), MySQL and MariaDB (mysql://) and SQLite, and no \
             other database. Export the table as CSV, and name that file.",
        ));
    }
    let written =
        from.strip_prefix("sqlite:").map_or(from, |path| path.strip_prefix("//").unwrap_or(path));
    let path = base.join(written);
    let stem = Path::new(written.trim_end_matches(".gz")).file_stem().unwrap_or_default();
    let name = Some(plain_name(&stem.to_string_lossy()))
        .filter(|name| !name.is_empty())
        .unwrap_or("data".into());
    let mut start = [0; 15];
    if std::fs::File::open(&path)
        .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
        .is_ok()
        && start == *b"SQLite format 3"
    {
        return Ok((name, format!("url = {}\n", text(&format!("sqlite:{written}"))), Vec::new()));
    }
    let tables = match &sheet_names(&path)[..] {
        [] | [_] => vec![(name.clone(), text(written))],
        sheets => sheets
            .iter()
            .map(|sheet| {
                (
                    plain_name(sheet),
                    format!("{{ file = {}, sheet = {} }}", text(written), text(sheet)),
                )
            })
            .collect(),
    };
    let keys =
        tables.iter().map(|(table, spec)| format!("tables.{} = {spec}\n", key(table))).collect();
    Ok((name, keys, tables.into_iter().map(|(table, _)| table).collect()))
}
