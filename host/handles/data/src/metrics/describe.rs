//! A metric's dimension values, and the time that it has data for.

use std::collections::HashMap;

use haft_types::ToolError;
use serde_json::{Value, json};

use super::access::Access;
use crate::tally::ALL_TIME;

const LISTED: usize = 200;

impl Access<'_> {
    pub(super) async fn describe(&self) -> Result<Value, ToolError> {
        let values = futures::future::try_join_all(
            self.metric.dimensions().into_iter().map(|name| self.values(name)),
        )
        .await?;
        Ok(json!({ "metric": self.outline(), "span": self.span(&[]).await?, "values": values }))
    }

    /// `count` is null when the dimension is masked, or has more values than a result may have rows.
    async fn values(&self, dimension: &str) -> Result<Value, ToolError> {
        let cover = self.guard.cover(&[]);
        let unlisted = json!({ "name": dimension, "count": null, "commonest": [] });
        if self.is_masked(dimension) {
            return Ok(unlisted);
        }
        let ask = self.ask(ALL_TIME.into(), &[dimension.into()], &[])?;
        let mut rows = HashMap::<_, u64>::new();
        for part in &self.metric.parts {
            let cells = match self.catalog.fetch(part, &ask).await {
                Err(error) if error == ask.too_many() => return Ok(unlisted),
                cells => cells?,
            };
            for ((_, keys), tally) in &cells.by_place {
                *rows.entry(cover.show(&keys[0])).or_default() += tally.rows;
            }
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Ok(
            json!({ "name": dimension, "count": rows.len(), "commonest": rows.iter().take(LISTED).map(|(value, _)| value).collect::<Vec<_>>() }),
        )
    }
}
