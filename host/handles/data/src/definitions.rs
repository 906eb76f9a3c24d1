//! When each metric's definition last changed.

use haft_store::{Layout, Store, StoreError, Tables};
use haft_types::id;

/// The table of definitions in the state.
pub struct DefinitionTables;

impl Tables for DefinitionTables {
    fn layout(&self) -> Layout {
        // The store's migration 3 made the table.
        Layout { name: "data", migrations: &[], copied: &["metric_definitions"] }
    }
}

/// Keeps the digests of metrics' definitions in the state.
#[easy_ext::ext(DefinitionStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    /// Notes the definition that is in use, and returns when it replaced another.
    async fn note_definition(
        &self,
        config: &str,
        metric: &str,
        digest: &str,
    ) -> Result<Option<i64>, StoreError> {
        let known = sqlx::query_scalar(
            "SELECT changed_at FROM metric_definitions WHERE config = $1 AND metric = $2 AND \
             digest = $3",
        );
        if let Some(changed_at) =
            known.bind(config).bind(metric).bind(digest).fetch_optional(self.pool()).await?
        {
            return Ok(changed_at);
        }
        let note = sqlx::query_scalar(
            "INSERT INTO metric_definitions (config, metric, digest) VALUES ($1, $2, $3)
             ON CONFLICT (config, metric) DO UPDATE SET digest = $3,
                changed_at = CASE WHEN metric_definitions.digest = $3 THEN \
             metric_definitions.changed_at ELSE $4 END
             RETURNING changed_at",
        );
        let noted: Vec<Option<i64>> = note
            .bind(config)
            .bind(metric)
            .bind(digest)
            .bind(id::now_ms())
            .fetch_all(self.pool())
            .await?;
        Ok(noted.into_iter().flatten().next())
    }
}
