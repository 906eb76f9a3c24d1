//! `haft init --from`

use std::path::Path;

use crate::failure::{Failure, Result};

/// The text of a config in `project` for this file or database.
#[cfg(feature = "data")]
pub async fn draft(from: &str, project: &Path) -> Result<String> {
    let written =
        from.strip_prefix("sqlite:").map_or(from, |path| path.strip_prefix("//").unwrap_or(path));
    let from = if from.contains("://") && written == from {
        from.into()
    } else {
        let path = std::path::absolute(written).map_err(Failure::usage)?;
        path.strip_prefix(project).unwrap_or(&path).to_string_lossy().into_owned()
    };
    let scratch = tempfile::tempdir().map_err(Failure::failed)?;
    haft_data::draft(&from, project, scratch.path())
        .await
        .map_err(|error| Failure::failed(error.message))
}

#[cfg(not(feature = "data"))]
pub async fn draft(_: &str, _: &Path) -> Result<String> {
    Err(Failure::without_feature("--from", "data"))
}
