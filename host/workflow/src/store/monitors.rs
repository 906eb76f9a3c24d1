//! What each monitor last found, and its incidents.

use haft_store::{Store, StoreError, Transaction, sqlx};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::RunTables;
use crate::monitor::{Incident, Standing, Watch};

fn parse<T: DeserializeOwned>(body: String) -> sqlx::Result<T> {
    serde_json::from_str(&body).map_err(|error| sqlx::Error::Decode(error.into()))
}

/// Reads what monitors have found.
#[easy_ext::ext(MonitorStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    /// A monitor's watches, the latest to be judged first.
    async fn watches(&self, realm: &str, workflow: &str) -> Result<Vec<Watch>, StoreError> {
        let all = sqlx::query_scalar(
            "SELECT body FROM monitor_watches WHERE realm = $1 AND workflow = $2 ORDER BY run DESC",
        );
        let bodies = all.bind(realm).bind(workflow).fetch_all(self.pool()).await?;
        Ok(bodies.into_iter().map(parse).collect::<Result<_, _>>()?)
    }

    async fn has_watch(&self, realm: &str, workflow: &str) -> Result<bool, StoreError> {
        let any =
            sqlx::query("SELECT 1 FROM monitor_watches WHERE realm = $1 AND workflow = $2 LIMIT 1");
        Ok(any.bind(realm).bind(workflow).fetch_optional(self.pool()).await?.is_some())
    }

    /// A watch's incidents, newest first. With `before`, those that began before that one.
    async fn incidents(
        &self,
        realm: &str,
        workflow: &str,
        watch: &str,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Incident>, StoreError> {
        let page = sqlx::query_scalar(
            "SELECT body FROM monitor_incidents WHERE realm = $1 AND workflow = $2 AND watch = $3
                AND id < $4 ORDER BY id DESC LIMIT $5",
        );
        // Ids are in hex.
        let page = page.bind(realm).bind(workflow).bind(watch).bind(before.unwrap_or("z"));
        let bodies = page.bind(i64::from(limit)).fetch_all(self.pool()).await?;
        Ok(bodies.into_iter().map(parse).collect::<Result<_, _>>()?)
    }
}

/// The rows of one watch, within a transaction.
pub(crate) struct WatchRows<'a> {
    pub store: &'a Store,
    pub transaction: &'a mut Transaction,
    pub realm: &'a str,
    pub workflow: &'a str,
    pub id: &'a str,
}

impl WatchRows<'_> {
    fn kept_ms(&self) -> i64 {
        self.store.settings::<RunTables>().retention.as_ms()
    }

    pub(crate) async fn watch(&mut self) -> sqlx::Result<Option<Watch>> {
        let watch = sqlx::query_scalar(
            "SELECT body FROM monitor_watches WHERE realm = $1 AND workflow = $2 AND id = $3",
        );
        let watch = watch.bind(self.realm).bind(self.workflow).bind(self.id);
        watch.fetch_optional(&mut **self.transaction).await?.map(parse).transpose()
    }

    pub(crate) async fn put_watch(&mut self, watch: &Watch) -> sqlx::Result<()> {
        let put = sqlx::query(self.store.timed(
            "INSERT INTO monitor_watches (realm, workflow, id, run, body, expires_at)
             VALUES ($1, $2, $3, $4, $5, NOW + $6) ON CONFLICT (realm, workflow, id)
             DO UPDATE SET run = $4, body = $5, expires_at = excluded.expires_at",
        ));
        let put = put.bind(self.realm).bind(self.workflow).bind(self.id).bind(&watch.finding.run);
        let put = put.bind(json!(watch).to_string()).bind(self.kept_ms());
        put.execute(&mut **self.transaction).await.map(drop)
    }

    /// The latest incident of this kind that `run` or an earlier one began.
    pub(crate) async fn incident(
        &mut self,
        kind: Standing,
        run: &str,
    ) -> sqlx::Result<Option<Incident>> {
        let latest = sqlx::query_scalar(
            "SELECT body FROM monitor_incidents WHERE realm = $1 AND workflow = $2 AND watch = $3
                AND kind = $4 AND id <= $5 ORDER BY id DESC LIMIT 1",
        );
        let latest = latest.bind(self.realm).bind(self.workflow).bind(self.id);
        let latest = latest.bind(kind.as_str()).bind(run);
        latest.fetch_optional(&mut **self.transaction).await?.map(parse).transpose()
    }

    pub(crate) async fn put_incident(&mut self, incident: &Incident) -> sqlx::Result<()> {
        let put = sqlx::query(self.store.timed(
            "INSERT INTO monitor_incidents (realm, workflow, watch, id, kind, body, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, NOW + $7)
             ON CONFLICT (id) DO UPDATE SET body = $6, expires_at = excluded.expires_at",
        ));
        let put = put.bind(self.realm).bind(self.workflow).bind(self.id).bind(&incident.first.run);
        let put = put.bind(incident.first.standing.as_str()).bind(json!(incident).to_string());
        put.bind(self.kept_ms()).execute(&mut **self.transaction).await.map(drop)
    }
}
