//! `haft backup` and `haft restore`

use std::{io::ErrorKind, path::Path};

use haft_store::{Store, StoreError};
use serde_json::json;

use super::approvals;
use crate::{
    config::{Config, Locations},
    failure::{Failure, Result},
    print, state,
};

const AFTERWARDS: &str = "Tokens and approvals that waited are void. Drafts that were open may \
                          have been sent since: see `haft mail unknown`.";

pub async fn backup(config: &Config, file: &Path) -> Result {
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => unwritable(file, &error),
        _ => Failure::failed(format!("can't write {}: {error}.", file.display())),
    };
    if file.symlink_metadata().is_ok() {
        return Err(Failure::usage(format!(
            "{} exists, and a backup never overwrites. Name a new file.",
            file.display()
        )));
    }
    let store = state::open_existing(config).await?;
    // It gets its name only when it is whole.
    let beside = std::path::absolute(file).map_err(failed)?;
    let scratch = tempfile::tempdir_in(beside.parent().unwrap_or(&beside)).map_err(failed)?;
    let partial = scratch.path().join("backup.db");
    let realm = state::deployment(config)?.realm;
    let copied = async {
        let copy = Store::open(&partial).await?;
        let rows = store.copy_to(&copy, [&realm, ""]).await?;
        copy.close_into_one_file().await.map(|()| rows)
    };
    let rows = copied.await.map_err(|error| match error {
        StoreError::DiskFull(_) => unwritable(file, &"its disk is full"),
        StoreError::Open { reason, .. } | StoreError::Uncopied(reason) => unwritable(file, &reason),
        other => other.into(),
    })?;
    std::fs::rename(&partial, file).map_err(failed)?;
    print::line(format!("Copied {} to {}.", print::count(rows as usize, "row"), file.display()));
    Ok(())
}

fn unwritable(file: &Path, why: &dyn std::fmt::Display) -> Failure {
    Failure::failed(format!(
        "can't write {}: {why}. No backup was made. While it is written, one needs room for twice \
         the state: free some space, or name a file on another disk.",
        file.display()
    ))
}

/// Without a file, the state was brought back by other means.
pub async fn restore(config: &Config, file: Option<&Path>) -> Result {
    let (store, done) = match file {
        Some(file) => {
            let (_scratch, backup) = open_copy(file).await?;
            let store = state::open(config).await?;
            let backup = backup.with_tables(store.tables().to_vec()).await?;
            let place = Locations::of(config)?.describe();
            let copied = backup.copy_to(&store, ["", &state::deployment(config)?.realm]).await;
            let rows = copied.map_err(|error| match error {
                StoreError::Uncopied(why) => Failure::failed(format!(
                    "can't write to {place}: {why}. Nothing was restored. Check that it has room."
                )),
                other => other.into(),
            })?;
            (store, format!("Restored {} to {place}.", print::count(rows as usize, "row")))
        }
        None => {
            let store = state::open_existing(config).await?;
            store.disarm().await?;
            (store, "The state is safe to serve.".into())
        }
    };
    let decisions = approvals::decisions(config, store);
    let from = json!({ "file": file.map(Path::to_string_lossy) });
    let result = decisions
        .recorded("haft.restore", from, async { Ok(format!("{done}\n{AFTERWARDS}")) })
        .await;
    approvals::conclude(decisions, "", result, false).await
}

/// Opening migrates, and the backup itself must stay as it is.
async fn open_copy(file: &Path) -> Result<(tempfile::TempDir, Store)> {
    let refuse = |why: String| {
        Failure::failed(format!(
            "{} can't be restored: {why}. Name a file from `haft backup`.",
            file.display()
        ))
    };
    let no_scratch = |why: String| {
        Failure::failed(format!(
            "{} is first copied to {}, and that failed: {why}. Free some space there, or set TMPDIR \
             to another directory.",
            file.display(),
            std::env::temp_dir().display()
        ))
    };
    let mut from = std::fs::File::open(file).map_err(|error| refuse(error.to_string()))?;
    let scratch = tempfile::tempdir().map_err(|error| no_scratch(error.to_string()))?;
    let copy = scratch.path().join("backup.db");
    let mut to = std::fs::File::create(&copy).map_err(|error| no_scratch(error.to_string()))?;
    std::io::copy(&mut from, &mut to).map_err(|error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            no_scratch(error.to_string())
        }
        _ => refuse(error.to_string()),
    })?;
    drop(to);
    let store = Store::open_backup(&copy).await.map_err(|error| match error {
        StoreError::DiskFull(_) => no_scratch("its disk is full".into()),
        StoreError::Open { reason, .. } => refuse(reason),
        other => other.into(),
    })?;
    Ok((scratch, store))
}
