//! Keeps a project's past with it when its folder is renamed or moved.
//!
//! A config's realm in SQLite is its path. So the state also notes which folder that is, by its inode
//! and its time of birth. A copy has other ones, and so starts afresh.

use std::{os::unix::fs::MetadataExt, path::Path, time::UNIX_EPOCH};

use serde_json::json;

use crate::{Store, StoreError, Transaction, audit::move_totals};

/// `None` if the realm is no path, or the file system keeps no times of birth.
fn folder_of(realm: &str) -> Option<String> {
    let config = Some(Path::new(realm)).filter(|path| path.is_absolute())?;
    let folder = config.parent()?.metadata().ok()?;
    let born = folder.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{} {} {}", folder.ino(), born.as_nanos(), config.file_name()?.display()))
}

/// A config's move from one path to another, within a transaction.
pub struct Move<'a> {
    store: &'a Store,
    transaction: &'a mut Transaction,
    paths: [&'a str; 2],
}

impl Move<'_> {
    /// Runs each statement with the old path as `$1` and the new one as `$2`. It may use `NOW`.
    pub async fn run(self, statements: &[&'static str]) -> Result<(), StoreError> {
        let [old, new] = self.paths;
        for statement in statements {
            let query = sqlx::query(self.store.timed(statement)).bind(old).bind(new);
            query.execute(&mut **self.transaction).await?;
        }
        Ok(())
    }
}

impl Store {
    /// Gives `realm` what it had when its folder had another path. Usually that costs one query.
    pub async fn follow_move(&self, realm: &str) -> Result<(), StoreError> {
        let Some(folder) = folder_of(realm) else { return Ok(()) };
        let known = sqlx::query_scalar("SELECT realm FROM homes WHERE folder = $1").bind(&folder);
        let old: Option<String> = known.fetch_optional(&self.pool).await?;
        // It hasn't moved, or one folder is mounted at two paths.
        if old.as_deref().and_then(folder_of).as_ref() == Some(&folder) {
            return Ok(());
        }
        let mut transaction = self.begin_write().await?;
        if let Some(old) = &old {
            self.move_all(&mut transaction, [old, realm]).await?;
        }
        // A folder that is made anew at a path, as by a fresh clone, takes that path's past over.
        let forget = sqlx::query("DELETE FROM homes WHERE realm = $1 OR folder = $2");
        forget.bind(realm).bind(&folder).execute(&mut *transaction).await?;
        let note = sqlx::query("INSERT INTO homes (realm, folder) VALUES ($1, $2)");
        note.bind(realm).bind(&folder).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    async fn move_all(
        &self,
        transaction: &mut Transaction,
        paths: [&str; 2],
    ) -> Result<(), StoreError> {
        let own = [
            "UPDATE audit_chains SET config = $2, project = REPLACE(project, $1, $2) WHERE config = $1",
            // They are copied, as a server that is still running goes on under the old path.
            "INSERT INTO flow_marks (realm, holder, kind, name, part, since, expires_at)
             SELECT $2, holder, kind, name, part, since, expires_at FROM flow_marks
             WHERE realm = $1 AND kind IN ('private', 'untrusted', 'mention')
                AND holder NOT LIKE 'run %' ON CONFLICT DO NOTHING",
        ];
        Move { store: self, transaction, paths }.run(&own).await?;
        move_totals(transaction, paths).await?;

        let in_setup = paths.map(|path| format!("\"config\":{}", json!(path)));
        let approvals = [
            // What a call would do names its files by their old paths, so it asks again.
            "UPDATE approvals SET state = 'void', decided_by = '', decided_at = NOW,
                reason = 'its project was moved, so the call must ask again'
             WHERE kind = 'call' AND state IN ('pending', 'approved') AND REPLACE(setup, $1, $2) <> setup",
            "UPDATE approvals SET setup = REPLACE(setup, $1, $2) WHERE REPLACE(setup, $1, $2) <> setup",
        ];
        Move { store: self, transaction, paths: [&in_setup[0], &in_setup[1]] }
            .run(&approvals)
            .await?;
        for owner in self.tables() {
            owner.follow_move(Move { store: self, transaction, paths }).await?;
        }
        Ok(())
    }
}
