//! A named statement's rows, as JSON.

use futures::TryStreamExt;
use serde_json::Value;
use sqlx::Row;

use super::{Transaction, columns, is_number, query};
use crate::source::{Mode, Sql, Table, decimal};

pub(super) async fn fetch(
    transaction: &mut Transaction,
    sql: &Sql,
    mode: Mode,
    max_rows: usize,
) -> sqlx::Result<Table> {
    let (columns, types): (Vec<_>, Vec<_>) =
        columns(transaction, &sql.text).await?.into_iter().unzip();
    let mut table = Table { columns, types: types.clone(), ..Table::default() };
    if mode == Mode::Check {
        return Ok(table);
    }
    if types.is_empty() {
        table.changed =
            Some(query(sql.text.clone(), sql).execute(&mut **transaction).await?.rows_affected());
        return Ok(table);
    }
    // Every type has a text form, so that is what is fetched.
    let names: Vec<_> = (0..types.len()).map(|index| format!("c{index}")).collect();
    let limit = if mode == Mode::Write { "ALL".into() } else { (max_rows + 1).to_string() };
    let text = format!(
        "WITH haft_rows({}) AS ({}) SELECT {}::text FROM haft_rows LIMIT {limit}",
        names.join(", "),
        sql.text,
        names.join("::text, ")
    );
    let mut rows = query(text, sql).fetch(&mut **transaction);
    let mut count = 0;
    while let Some(row) = rows.try_next().await? {
        let cells = types.iter().enumerate().map(|(index, kind)| {
            Ok(row
                .try_get::<Option<String>, _>(index)?
                .map_or(Value::Null, |text| typed(text, kind)))
        });
        table.push(cells.collect::<sqlx::Result<_>>()?, max_rows);
        count += 1;
    }
    table.changed = (mode == Mode::Write).then_some(count);
    Ok(table)
}

fn typed(text: String, kind: &str) -> Value {
    match kind {
        "BOOL" => (text == "true").into(),
        "FLOAT4" | "FLOAT8" => serde_json::from_str(&text).unwrap_or(text.into()),
        _ if is_number(kind) => decimal(text),
        _ => text.into(),
    }
}
