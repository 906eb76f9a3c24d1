//! Which records to read, and the SQL for that.

use haft_types::{Caller, Code, text};
use sqlx::{Arguments, AssertSqlSafe, any::AnyArguments};

use super::record::{COMMAND_FAILED, DENIAL};
use crate::{dialect::Dialect, like_literal};

/// Which records to read. The default is all of them.
#[derive(Clone, Default)]
pub struct AuditFilter {
    pub subject: Option<String>,
    pub role: Option<String>,
    /// A subject, a role, or both with a space between them.
    pub who: Option<String>,
    /// `PLUGIN.tool`, `PLUGIN_tool` or `PLUGIN`, in which `*` is any text.
    pub tool: Option<String>,
    /// The ids of tools that match as well, since an agent knows them by another name.
    pub more_tools: Vec<String>,
    /// One of [`outcomes`](Self::outcomes).
    pub outcome: Option<String>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// The trace id in the caller's W3C trace context.
    pub parent: Option<String>,
    pub trace: Option<String>,
    /// That of the process which wrote it.
    pub config: Option<String>,
    /// Whether to leave intents out.
    pub is_ended: bool,
    /// Whether to leave out people's decisions, and the calls that were made to show them something.
    pub is_by_agents: bool,
    pub before: Option<Position>,
    pub after: Option<Position>,
}

/// A record's place among those of all chains.
#[derive(Clone)]
pub struct Position {
    pub at: i64,
    pub chain: String,
    pub seq: i64,
}

#[derive(Default)]
struct Conditions {
    sql: String,
    arguments: AnyArguments,
}

impl Conditions {
    fn add(&mut self, condition: &str) {
        self.sql += &format!(" AND {condition}");
    }

    /// Returns the value's placeholder.
    fn bind<T>(&mut self, value: T) -> sqlx::Result<String>
    where
        T: for<'q> sqlx::Encode<'q, sqlx::Any> + sqlx::Type<sqlx::Any>,
    {
        self.arguments.add(value).map_err(sqlx::Error::Encode)?;
        Ok(format!("${}", self.arguments.len()))
    }

    /// Adds `condition`, with `value` for each `?` in it, if there is a value.
    fn compare<T>(&mut self, condition: &str, value: Option<T>) -> sqlx::Result<()>
    where
        T: for<'q> sqlx::Encode<'q, sqlx::Any> + sqlx::Type<sqlx::Any>,
    {
        if let Some(value) = value {
            let placeholder = self.bind(value)?;
            self.add(&condition.replace('?', &placeholder));
        }
        Ok(())
    }
}

impl AuditFilter {
    /// `error` is any error code, `started` a write with no outcome, and `command_failed` a call
    /// whose command ended badly. `denied` also finds a call that went on after a denial.
    pub fn outcomes() -> impl Iterator<Item = &'static str> {
        let own = ["ok", "error", "command_failed", "started"];
        own.into_iter().chain(Code::ALL.map(Code::as_str))
    }

    /// Reads an outcome as a person types it.
    pub fn parse_outcome(typed: &str) -> Result<String, String> {
        let outcome = typed.to_lowercase().replace([' ', '-'], "_");
        if Self::outcomes().any(|known| known == outcome) {
            return Ok(outcome);
        }
        let near = text::suggest(&outcome, Self::outcomes());
        Err(format!("no call has the outcome `{}`. {near}", text::clip(typed, 80)))
    }

    /// `statement`, with this filter in place of `FILTERED`, which stands after its `FROM`.
    pub(super) fn apply(
        &self,
        dialect: Dialect,
        statement: &str,
    ) -> sqlx::Result<(AssertSqlSafe<String>, AnyArguments)> {
        let mut all = Conditions { sql: "1 = 1".into(), ..Conditions::default() };
        all.compare("subject = ?", self.subject.clone())?;
        all.compare("role = ?", self.role.clone())?;
        all.compare("? IN (subject, role, subject || ' ' || role)", self.who.clone())?;
        all.compare("trace = ?", self.trace.clone())?;
        let of_config = "EXISTS (SELECT 1 FROM audit_chains WHERE id = chain AND config = ?)";
        all.compare(of_config, self.config.clone())?;
        let parent = |id: &str| format!("%\"traceparent\":\"__-{}-%", like_literal(id));
        all.compare("detail LIKE ? ESCAPE '!'", self.parent.as_deref().map(parent))?;
        self.add_tool(&mut all)?;
        self.add_outcome(&mut all)?;
        // Given two lower bounds, SQLite may start from the earlier.
        all.compare("at >= ?", self.since.max(self.after.as_ref().map(|after| after.at)))?;
        all.compare("at < ?", self.until)?;
        if let Some(Position { at, chain, seq }) = &self.before {
            let before = format!("at <= {at} AND (at, chain, seq) < ({at}, ?, {seq})");
            all.compare(&before, Some(chain.clone()))?;
        }
        if let Some(Position { at, chain, seq }) = &self.after {
            all.compare(&format!("(at + 0, chain, seq) > ({at}, ?, {seq})"), Some(chain.clone()))?;
        }
        if self.is_ended {
            all.add("kind = 'call'");
        }
        if self.is_by_agents {
            all.add(&format!("issuer NOT IN ('{}')", Caller::PEOPLE.join("', '")));
        }
        let table = match self.outcome.as_deref() {
            None | Some("ok") => "audit",
            Some(_) => dialect.whole_records(),
        };
        let filtered = format!("{table} AS audit WHERE {}", all.sql);
        Ok((AssertSqlSafe(statement.replace("FILTERED", &filtered)), all.arguments))
    }

    fn add_tool(&self, all: &mut Conditions) -> sqlx::Result<()> {
        let Some(tool) = &self.tool else { return Ok(()) };
        let pattern = like_literal(tool).replace('*', "%");
        if tool.contains('.') {
            return match tool.contains('*') {
                true => all.compare("tool LIKE ? ESCAPE '!'", Some(pattern)),
                false => all.compare("tool = ?", Some(tool.clone())),
            };
        }
        let pattern = all.bind(pattern)?;
        let mut ways = vec![
            format!("REPLACE(tool, '.', '_') LIKE {pattern} ESCAPE '!'"),
            format!("tool LIKE {pattern} || '.%' ESCAPE '!'"),
            // A plugin may have no prefix.
            format!("tool LIKE '%.' || {pattern} ESCAPE '!'"),
        ];
        let ids = self.more_tools.iter().map(|id| all.bind(id.clone()));
        let ids = ids.collect::<sqlx::Result<Vec<_>>>()?;
        if !ids.is_empty() {
            ways.push(format!("tool IN ({})", ids.join(", ")));
        }
        all.add(&format!("({})", ways.join(" OR ")));
        Ok(())
    }

    /// A partial index is used only if the statement repeats its condition.
    fn add_outcome(&self, all: &mut Conditions) -> sqlx::Result<()> {
        match self.outcome.as_deref() {
            None => {}
            Some("ok") => all.add("outcome = 'ok'"),
            Some("error") => all.add("outcome NOT IN ('ok', 'started')"),
            Some("denied") => all.add(&format!("(outcome = 'denied' OR detail LIKE '%{DENIAL}%')")),
            Some("command_failed") => all.add(&format!("detail LIKE '%{COMMAND_FAILED}%'")),
            // By itself, an intent is of interest only while it has no outcome.
            Some("started") => all.add(
                "outcome = 'started' AND outcome <> 'ok' AND NOT EXISTS (SELECT 1 FROM audit AS ended
                    WHERE ended.trace = audit.trace AND ended.kind = 'call')",
            ),
            Some(code) => all.compare("outcome = ? AND outcome <> 'ok'", Some(code.to_owned()))?,
        }
        Ok(())
    }
}
