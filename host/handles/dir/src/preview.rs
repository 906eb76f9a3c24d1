//! What a change would come to, for whoever approves it. Nothing here changes a file.

use std::{fmt::Write, path::Path, time::Duration};

use cap_std::fs::{Metadata, MetadataExt};
use haft_sandbox::Findings;
use haft_types::{ByteSize, ToolError};

use crate::{
    Workspace,
    errors::not_found,
    resolve::{LastLink, Location},
};

/// A larger file is described by its size.
const MAX_COMPARED_BYTES: u32 = 8 << 20;

/// After this a diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// Of a tree that is deleted or moved: how many entries are named.
const MAX_LISTED: usize = 1000;

/// Tells one version of an entry from another.
fn version(found: Option<&Metadata>) -> String {
    found.map_or_else(String::new, |found| {
        format!("{} {} {} {}", found.ino(), found.len(), found.ctime(), found.ctime_nsec())
    })
}

fn as_text(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    let is_text = bytes.len() <= MAX_COMPARED_BYTES as usize && !bytes.contains(&0);
    is_text.then(|| String::from_utf8_lossy(bytes))
}

/// A unified diff. `None` for either side means that there is no file.
pub(crate) fn diff(path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let name = |side: Option<_>| side.map_or("/dev/null".into(), |_| path.to_string_lossy());
    let header = format!("--- {}\n+++ {}\n", name(old), name(new));
    let [before, after] = [old, new].map(Option::unwrap_or_default);
    let Some((before_text, after_text)) = as_text(before).zip(as_text(after)) else {
        let [before, after] = [before, after].map(|bytes| ByteSize(bytes.len() as u64));
        return format!(
            "{header}It isn't text, or is too large to show: {before} before, {after} after."
        );
    };
    let lines =
        similar::TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*before_text, &*after_text);
    header + &lines.unified_diff().to_string()
}

impl Workspace {
    /// `None` if it can't be shown, as when it is large or has a hidden name too.
    fn contents(&self, asked: &str, location: &Location, found: &Metadata) -> Option<Vec<u8>> {
        let file = self.open_location(asked, location, found).ok()?;
        (file.size <= MAX_COMPARED_BYTES.into()).then(|| file.read(0, MAX_COMPARED_BYTES).ok())?
    }

    pub(crate) fn preview_write(&self, asked: &str, new: &[u8]) -> Result<Findings, ToolError> {
        let location = self.resolve(asked, LastLink::Follow)?;
        self.may_change(asked, &location.path)?;
        let found = location.metadata(asked)?;
        let old = found.as_ref().and_then(|found| self.contents(asked, &location, found));
        let mut text = diff(&location.path, old.as_deref(), Some(new));
        if let Some(found) = found.as_ref().filter(|_| old.is_none()) {
            let size = ByteSize(found.len());
            text.insert_str(0, &format!("It replaces {size} that can't be shown.\n"));
        }
        let is_partial =
            [old.as_deref().unwrap_or_default(), new].iter().any(|it| as_text(it).is_none());
        Ok(Findings { text, state: version(found.as_ref()), is_partial })
    }

    pub(crate) fn preview_removal(&self, asked: &str) -> Result<Findings, ToolError> {
        let location = self.resolve(asked, LastLink::Keep)?;
        self.may_change(asked, &location.path)?;
        let found = location.metadata(asked)?.ok_or_else(|| not_found(asked))?;
        match self.contents(asked, &location, &found) {
            Some(old) => Ok(Findings {
                text: diff(&location.path, Some(&old), None),
                state: version(Some(&found)),
                is_partial: false,
            }),
            None => self.preview_tree(asked, &location, &found),
        }
    }

    pub(crate) fn preview_move(
        &self,
        source: &str,
        destination: &str,
    ) -> Result<Findings, ToolError> {
        let from = self.resolve(source, LastLink::Keep)?;
        let to = self.resolve(destination, LastLink::Keep)?;
        self.may_move((source, &from), (destination, &to))?;
        let found = from.metadata(source)?.ok_or_else(|| not_found(source))?;
        let tree = self.preview_tree(source, &from, &found)?;
        Ok(Findings { text: format!("{}To {}", tree.text, to.path.display()), ..tree })
    }

    /// For a change that has nothing to show but where its path leads.
    pub(crate) fn preview_place(&self, asked: &str) -> Result<Findings, ToolError> {
        let location = self.resolve(asked, LastLink::Follow)?;
        let state = version(location.metadata(asked)?.filter(Metadata::is_file).as_ref());
        Ok(Findings { text: location.path.to_string_lossy().into(), state, is_partial: false })
    }

    /// Lists an entry, with all that is in it.
    fn preview_tree(
        &self,
        asked: &str,
        location: &Location,
        found: &Metadata,
    ) -> Result<Findings, ToolError> {
        let describe = |path: &Path, found: Option<&Metadata>| {
            let line = match found {
                Some(found) if found.is_dir() => format!("{}/", path.display()),
                _ => format!("{} ({})", path.display(), ByteSize(found.map_or(0, Metadata::len))),
            };
            [haft_types::text::one_line(&line), version(found)]
        };
        let mut entries = vec![describe(&location.path, Some(found))];
        if found.is_dir() {
            self.walk(asked, &location.dir, &location.path, &mut |dir, path, kind| {
                self.may_change_inside(asked, "holds", path, kind.is_symlink())?;
                let found = dir.symlink_metadata(path.file_name().unwrap_or_default()).ok();
                entries.push(describe(path, found.as_ref()));
                Ok(())
            })?;
        }
        entries.sort_unstable();
        let mut text = String::new();
        for [line, _] in entries.iter().take(MAX_LISTED) {
            let _ = writeln!(text, "{line}");
        }
        if entries.len() > MAX_LISTED {
            let _ = writeln!(text, "and {} more entries", entries.len() - MAX_LISTED);
        }
        let state = haft_types::id::digest(entries.iter().flatten().map(String::as_bytes));
        Ok(Findings { text, state, is_partial: entries.len() > MAX_LISTED })
    }
}
