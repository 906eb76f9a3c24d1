//! Keeps a project's runs with it when its folder is renamed or moved.
//!
//! A config's realm in SQLite is its path. So the state also notes which folder that is, by its inode
//! and its time of birth. A copy has other ones, and so starts with no runs.

use std::{os::unix::fs::MetadataExt, path::Path, time::UNIX_EPOCH};

use haft_store::{Store, StoreError, Transaction, sqlx};

/// `None` if the realm is no path, or the file system keeps no times of birth.
fn folder_of(realm: &str) -> Option<String> {
    let config = Some(Path::new(realm)).filter(|path| path.is_absolute())?;
    let folder = config.parent()?.metadata().ok()?;
    let born = folder.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{} {} {}", folder.ino(), born.as_nanos(), config.file_name()?.display()))
}

pub(super) async fn note_home(transaction: &mut Transaction, realm: &str) -> sqlx::Result<()> {
    let Some(folder) = folder_of(realm) else { return Ok(()) };
    let note = sqlx::query(
        "INSERT INTO run_homes (realm, folder) VALUES ($1, $2)
         ON CONFLICT (realm) DO UPDATE SET folder = $2 WHERE run_homes.folder <> $2",
    );
    note.bind(realm).bind(folder).execute(&mut **transaction).await.map(drop)
}

/// Follows a folder to its new name.
#[easy_ext::ext(MoveStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    /// Gives `realm` the runs and incidents from when its folder had another path.
    async fn follow_move(&self, realm: &str) -> Result<(), StoreError> {
        let Some(folder) = folder_of(realm) else { return Ok(()) };
        // A realm with runs and no home is from an earlier version of Haft.
        let homes = sqlx::query_scalar(
            "SELECT realm FROM run_homes WHERE folder = $1 AND realm <> $2
             UNION ALL SELECT $2 WHERE EXISTS (SELECT 1 FROM runs WHERE realm = $2)
                AND NOT EXISTS (SELECT 1 FROM run_homes WHERE realm = $2)",
        );
        let homes: Vec<String> = homes.bind(&folder).bind(realm).fetch_all(self.pool()).await?;
        for old in &homes {
            // One folder can be mounted at two paths.
            let has_moved = folder_of(old).as_ref() != Some(&folder);
            if has_moved || old == realm {
                let mut transaction = self.begin_write().await?;
                if has_moved {
                    move_all(self, &mut transaction, old, realm).await?;
                }
                note_home(&mut transaction, realm).await?;
                transaction.commit().await?;
            }
        }
        Ok(())
    }
}

/// A run that a process still holds stays until it lets go, as that process looks for its marks under the old name.
async fn move_all(
    store: &Store,
    transaction: &mut Transaction,
    old: &str,
    new: &str,
) -> sqlx::Result<()> {
    for statement in [
        "UPDATE runs SET realm = $2 WHERE realm = $1 AND alive_until <= NOW",
        "UPDATE flow_marks SET realm = $2 WHERE realm = $1
            AND holder IN (SELECT 'run ' || id FROM runs WHERE realm = $2)",
        "UPDATE monitor_incidents SET realm = $2 WHERE realm = $1",
        "UPDATE monitor_watches SET realm = $2 WHERE realm = $1
            AND id NOT IN (SELECT id FROM monitor_watches WHERE realm = $2)",
        "DELETE FROM run_homes WHERE realm = $1 AND realm <> $2
            AND NOT EXISTS (SELECT 1 FROM runs WHERE realm = $1)",
    ] {
        sqlx::query(store.timed(statement)).bind(old).bind(new).execute(&mut **transaction).await?;
    }
    Ok(())
}
