//! A typed tool for each SQL statement that the operator named. No tool takes SQL.

use haft_sdk::{
    Family, Member, Result, Slot, context, fit,
    queries::{Description, Queries},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

haft_sdk::plugin! {
    name: "sql",
    slots: [Slot::new("queries", "The statements that become tools.").many()],
    families: [Statements],
    tools: [],
}

const MAX_ROWS: usize = 50;

struct Statements;

#[derive(Serialize, JsonSchema)]
struct Rows {
    summary: String,
    rows: Vec<Map<String, Value>>,
    /// How many rows a statement that writes has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64")]
    changed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

impl Family for Statements {
    const SLOT: &'static str = "queries";

    type Handle = Queries;
    type Grant = Description;
    type Output = Rows;

    fn members(grant: Description) -> Vec<Member> {
        let members = grant.statements.into_iter().map(|statement| {
            let mut input_schema = statement.parameters;
            let more = if statement.writes {
                "It changes the database. A `changed` of 0 means that nothing matched.".into()
            } else {
                input_schema["properties"]["cursor"] = json!({ "type": ["string", "null"], "description": "From the previous page. Change nothing else." });
                format!("It only reads, {MAX_ROWS} rows to a page and {} in all. No rows means that nothing within your rights matched.", statement.max_rows)
            };
            Member { item: statement.name, description: format!("{}\n\n{more}", statement.description.trim()), input_schema }
        });
        members.collect()
    }

    fn call(queries: Queries, statement: &str, mut arguments: Value) -> Result<Rows> {
        let cursor = arguments.as_object_mut().and_then(|arguments| arguments.remove("cursor"));
        let skip = cursor.as_ref().and_then(Value::as_str);
        let skip = fit::skip(skip)?;
        let table = queries.run(statement, &arguments)?;

        // A join may have two columns of one name.
        let name = |(index, name): (usize, &String)| {
            if table.columns[..index].contains(name) {
                format!("{name}_{}", index + 1)
            } else {
                name.clone()
            }
        };
        let names: Vec<_> = table.columns.iter().enumerate().map(name).collect();
        let mut rows: Vec<Map<_, _>> = table
            .rows
            .iter()
            .skip(skip)
            .take(if context::is_for_model() { MAX_ROWS } else { usize::MAX })
            .map(|row| names.iter().cloned().zip(row.iter().cloned()).collect())
            .collect();
        rows.truncate(fit::items(&rows, context::rows_budget().saturating_sub(300)));

        let next = skip.saturating_add(rows.len());
        let all = fit::count(table.rows.len(), "row", "rows");
        let cursor = (next < table.rows.len() && table.changed.is_none()).then(|| next.to_string());
        let summary = match table.changed {
            Some(changed) => format!("Changed {}.", fit::count(changed, "row", "rows")),
            None if table.cut => {
                format!("The first {all}. There are more, which only narrower arguments can reach.")
            }
            None => format!("{all}."),
        };
        if table.cut && context::is_for_script() {
            context::caveat(&summary);
        }
        Ok(Rows {
            summary: summary
                + if cursor.is_some() { " Pass `cursor` for the next page." } else { "" },
            rows,
            changed: table.changed,
            cursor,
        })
    }
}
