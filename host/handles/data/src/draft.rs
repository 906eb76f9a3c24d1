//! A first config for a file or a database, from a sample of each table.

use std::{collections::BTreeSet, fmt::Write, path::Path, sync::Arc};

use haft_types::{Mask, Personal, ToolError, config::Node};
use serde_json::Value;

use crate::{
    Setup,
    define::{Database, Engine},
    import::sheet_names,
    mask::Cover,
    moment::Moment,
    source::{Bound, Mode, Postgres, Table},
    sql::{plain_name, quote},
};

const SAMPLE_ROWS: usize = 2000;
const MAX_TABLES: usize = 50;

/// A column with more values than this in the sample is no dimension.
const MAX_VALUES: usize = 100;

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

/// `from` is a PostgreSQL URL, or the path of a data file as it should stand in a config in `base`.
pub async fn draft(from: &str, base: &Path, scratch: &Path) -> Result<String, ToolError> {
    let (name, source, files) = source(from, base)?;
    let setup = Setup { derived: scratch.into(), ..Setup::default() };
    let unusable = |error: haft_types::config::ConfigError| ToolError::invalid(error.message);
    let mut database =
        Database::parse(&name, &Node::parse_document(&source).map_err(unusable)?, base, &setup)
            .map_err(unusable)?;
    if database.is_remote() {
        database.engine = Engine::Postgres(Postgres::given(from));
    }
    let database = Arc::new(database);
    let select =
        |sql: String| database.run(Bound { sql, values: Vec::new() }, Mode::Read, SAMPLE_ROWS);
    let listing = match database.engine {
        Engine::Postgres(_) => {
            "SELECT table_name FROM information_schema.tables WHERE table_schema = ANY \
             (current_schemas(false)) ORDER BY 1"
        }
        _ => {
            "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE \
             'sqlite%' ORDER BY 1"
        }
    };
    let tables = if files.is_empty() {
        select(listing.into())
            .await?
            .rows
            .iter()
            .filter_map(|row| Some(row[0].as_str()?.to_owned()))
            .collect()
    } else {
        files
    };

    let (mut config, mut masks, mut count) = (
        format!(
            "[databases.{}]\n{source}# timezone = \"Europe/Berlin\"    # where days begin; UTC by \
             default\n",
            key(&name)
        ),
        BTreeSet::new(),
        0,
    );
    if tables.len() > MAX_TABLES {
        config += &format!(
            "\n# Only the first {MAX_TABLES} of its {} tables were looked at.\n",
            tables.len()
        );
    }
    for table in tables.iter().take(MAX_TABLES) {
        let sample = select(format!("SELECT * FROM {} LIMIT {SAMPLE_ROWS}", quote(table))).await?;
        // An import's doubts about a column come up only when it is named.
        for column in sample.columns.iter().filter(|_| matches!(database.engine, Engine::Files(_)))
        {
            if let Err(doubt) =
                select(format!("SELECT {} FROM {} LIMIT 0", quote(column), quote(table))).await
            {
                let _ =
                    writeln!(config, "# To settle: {}", haft_types::text::one_line(&doubt.message));
            }
        }
        count += metrics(&mut config, &mut masks, &name, table, &sample, tables.len() > 1);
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
    if from.starts_with("postgres://") || from.starts_with("postgresql://") {
        let url = if Postgres::at(from, None).is_ok() {
            text(from)
        } else {
            "{ env = \"DATABASE_URL\" }".into()
        };
        return Ok(("main".into(), format!("url = {url}\n"), Vec::new()));
    }
    if from.contains("://") && !from.starts_with("sqlite:") {
        return Err(ToolError::invalid(
            "Haft reads PostgreSQL (postgres://) and SQLite, and no other database. Export the \
             table as CSV, and name that file.",
        ));
    }
    let written =
        from.strip_prefix("sqlite:").map_or(from, |path| path.strip_prefix("//").unwrap_or(path));
    let path = base.join(written);
    let name = Some(plain_name(&path.file_stem().unwrap_or_default().to_string_lossy()))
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

enum Use {
    Time,
    Dimension,
    Amount,
    Masked(&'static str),
    Nothing,
}

fn use_of(column: &str, values: &[&Value]) -> Use {
    let name = plain_name(column);
    let named = |words: &[&str]| {
        name.split('_').any(|word| words.contains(&word))
            || words.iter().any(|word| !word.is_ascii() && name.contains(word))
    };
    let texts: Vec<_> = values
        .iter()
        .map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
        .collect();
    let most = |test: &dyn Fn(&str) -> bool| {
        texts.iter().filter(|text| test(text)).count() * 10 > texts.len() * 8
    };
    let (is_number, distinct) =
        (values.iter().all(|value| value.is_number()), texts.iter().collect::<BTreeSet<_>>().len());

    let says_time = named(&[
        "at",
        "time",
        "date",
        "day",
        "ts",
        "timestamp",
        "min",
        "minute",
        "month",
        "created",
        "日期",
        "时间",
    ]);
    if most(&|text| Moment::parse(text).is_some() || Moment::readings(text) != [None; 2])
        && (says_time || !most(&|text| text.parse::<f64>().is_ok()))
    {
        return Use::Time;
    }
    for (kind, word, names) in [
        (Personal::Email, "email", &["email", "邮箱"][..]),
        (Personal::Id, "id", &["ssn", "passport", "身份证"]),
        (Personal::Phone, "phone", &["phone", "mobile", "tel", "手机", "电话"]),
    ] {
        let mut cover = Cover::default();
        cover.add(&Mask::Within(vec![kind]), false);
        // `mobile_visits` counts something.
        let is_long = !is_number || most(&|text| text.len() >= 7);
        if (named(names) && is_long) || (!is_number && most(&|text| cover.apply(text).is_some())) {
            return Use::Masked(word);
        }
    }
    let is_code = named(&["id", "code", "no", "number", "zip", "year", "编号"]);
    let is_zero_padded = |text: &str| !is_number && text.starts_with('0') && !text.contains('.');
    match () {
        () if !is_code && most(&|text| text.parse::<f64>().is_ok() && !is_zero_padded(text)) => {
            Use::Amount
        }
        () if (1..=MAX_VALUES).contains(&distinct) && (distinct < values.len() || !is_code) => {
            Use::Dimension
        }
        () => Use::Nothing,
    }
}

/// Returns how many it wrote.
fn metrics(
    config: &mut String,
    masks: &mut BTreeSet<String>,
    database: &str,
    table: &str,
    sample: &Table,
    prefixed: bool,
) -> usize {
    let (mut time, mut dimensions, mut amounts) = (None, Vec::new(), Vec::new());
    for (index, column) in sample.columns.iter().enumerate() {
        match use_of(
            column,
            &sample
                .rows
                .iter()
                .map(|row| &row[index])
                .filter(|value| !value.is_null())
                .collect::<Vec<_>>(),
        ) {
            Use::Time if time.is_none_or(|known: &String| plain_name(known).contains("birth")) => {
                time = Some(column)
            }
            Use::Dimension if !crate::define::RESERVED.contains(&column.as_str()) => {
                dimensions.push(text(column))
            }
            Use::Amount => amounts.push(column),
            Use::Masked(kind) => {
                masks.insert(format!("{} = \"{kind}\"", key(&plain_name(column))));
            }
            _ => {}
        }
    }
    let Some(time) = time else {
        let _ = writeln!(
            config,
            "\n# The table {} has no column of dates, so it has no metrics.",
            text(table)
        );
        return 0;
    };
    let prefix = if prefixed { format!("{}_", plain_name(table)) } else { String::new() };
    let amount = |column: &&String| {
        let is_level = plain_name(column).split('_').any(|word| {
            ["price", "rate", "score", "rating", "age", "percent", "ratio", "latency"]
                .contains(&word)
        });
        (
            format!("{prefix}{}", plain_name(column)),
            format!("{} = {}", if is_level { "avg" } else { "sum" }, text(column)),
        )
    };
    for (name, aggregate) in [(format!("{}_rows", plain_name(table)), "count = \"*\"".into())]
        .into_iter()
        .chain(amounts.iter().map(amount))
    {
        let _ = writeln!(
            config,
            "\n[metrics.{}]\ndatabase = {}\nfrom = {}\ntime = {}\ndimensions = [{}]\n{aggregate}",
            key(&name),
            text(database),
            text(table),
            text(time),
            dimensions.join(", ")
        );
    }
    amounts.len() + 1
}
