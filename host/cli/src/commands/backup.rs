//! `haft backup` and `haft restore`

use std::path::Path;

use haft_store::Store;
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
    let failed = |error: std::io::Error| {
        Failure::failed(format!("can't write {}: {error}.", file.display()))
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
    let copy = Store::open(&partial).await?;
    let rows = store.copy_to(&copy, [&state::place(config)?.realm, ""]).await?;
    copy.close_into_one_file().await?;
    std::fs::rename(&partial, file).map_err(failed)?;
    print::line(format!("Copied {} to {}.", print::count(rows as usize, "row"), file.display()));
    Ok(())
}

/// Without a file, the state was brought back by other means.
pub async fn restore(config: &Config, file: Option<&Path>) -> Result {
    let (store, done) = match file {
        Some(file) => {
            let (_scratch, backup) = open_copy(file).await?;
            let store = state::open(config).await?;
            let backup = backup.with_tables(store.tables().to_vec()).await?;
            let rows = backup.copy_to(&store, ["", &state::place(config)?.realm]).await?;
            (
                store,
                format!(
                    "Restored {} to {}.",
                    print::count(rows as usize, "row"),
                    Locations::of(config)?.describe()
                ),
            )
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
    let scratch = tempfile::tempdir().map_err(|error| refuse(error.to_string()))?;
    let copy = scratch.path().join("backup.db");
    let mut from = std::fs::File::open(file).map_err(|error| refuse(error.to_string()))?;
    std::fs::File::create(&copy)
        .and_then(|mut to| std::io::copy(&mut from, &mut to))
        .map_err(|error| refuse(error.to_string()))?;
    let store = Store::open_backup(&copy).await.map_err(refuse)?;
    Ok((scratch, store))
}
