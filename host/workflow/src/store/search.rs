//! Finding runs for a person.

use haft_store::{
    Store, StoreError, like_literal,
    sqlx::{self, AssertSqlSafe},
};

use super::RunRow;

/// Which runs to list. The default is all of them, of every config.
#[derive(Clone, Default)]
pub struct RunFilter {
    pub realm: Option<String>,
    /// Its name, or `plan` for the runs that have none.
    pub workflow: Option<String>,
    pub state: Option<String>,
    /// The subject or the role that started it.
    pub by: Option<String>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// Words that are each in its id, name, inputs, result or note. The case of ASCII letters doesn't count.
    pub search: Option<String>,
    /// Only runs from before the one with this id.
    pub before: Option<String>,
}

const MAX_WORDS: usize = 16;

/// Lists runs.
#[easy_ext::ext(RunSearch)]
#[allow(async_fn_in_trait)]
pub impl Store {
    async fn realms_with_runs(&self) -> Result<Vec<String>, StoreError> {
        Ok(sqlx::query_scalar("SELECT DISTINCT realm FROM runs").fetch_all(self.pool()).await?)
    }

    /// Newest first, without their definitions and inputs, or a result of over 20,000 characters.
    async fn find_runs(&self, filter: &RunFilter, limit: u32) -> Result<Vec<RunRow>, StoreError> {
        let mut conditions = String::from("1 = 1");
        let mut values = Vec::new();
        let mut add = |condition: &str, value: Option<String>| {
            if let Some(value) = value {
                values.push(value.replace('\0', "?"));
                conditions +=
                    &format!(" AND {}", condition.replace('?', &format!("${}", values.len())));
            }
        };
        add("realm = ?", filter.realm.clone());
        match filter.workflow.as_deref() {
            Some("plan") => add("workflow IN (?, '')", filter.workflow.clone()),
            _ => add("workflow = ?", filter.workflow.clone()),
        }
        // Joined to nothing, so that SQLite doesn't read all runs in a state only to sort them.
        add("state || '' = ?", filter.state.clone());
        add("? IN (subject, role)", filter.by.clone());
        add("id < ?", filter.before.clone());
        for word in filter.search.iter().flat_map(|all| all.split_whitespace()).take(MAX_WORDS) {
            let in_json = serde_json::json!(word).to_string();
            add(
                "LOWER(id || ' ' || workflow || ' ' || note || ' ' || COALESCE(result, '') || ' ' ||
                    (SELECT inputs FROM run_plans WHERE run = id)) LIKE LOWER(?) ESCAPE '!'",
                Some(format!("%{}%", like_literal(&in_json[1..in_json.len() - 1]))),
            );
        }
        let since = filter.since.unwrap_or(0);
        let until = filter.until.unwrap_or(i64::MAX);
        let runs = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT id, realm, workflow, issuer, subject, role, scope, '' AS definition,
                '' AS inputs, flags, sight, state, note, created_at, ended_at,
                CASE WHEN LENGTH(result) <= 20000 THEN result END AS result
             FROM runs WHERE {conditions} AND created_at >= {since} AND created_at < {until}
             ORDER BY id DESC LIMIT {limit}"
        )));
        let runs = values.into_iter().fold(runs.persistent(false), |runs, value| runs.bind(value));
        Ok(runs.fetch_all(self.pool()).await?)
    }
}
