//! The sentences that say what was withheld from a command, and which of its changes were dropped.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use haft_types::text::{clip, one_line};

use super::{Reason, Survey};

/// Paths that one sentence names.
const NAMED: usize = 5;

/// The first few paths, and how many more there are.
pub(super) fn listed(paths: &[impl AsRef<Path>]) -> String {
    let name = |path: &Path| format!("`{}`", clip(&one_line(&path.to_string_lossy()), 120));
    let names: Vec<_> = paths.iter().take(NAMED).map(|path| name(path.as_ref())).collect();
    match paths.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// The key that opens a path, as it is written in a mount.
fn allow_key(path: &Path) -> String {
    let glob = haft_types::literal_glob(&clip(&path.to_string_lossy(), 200));
    format!("`allow = [{}]`", serde_json::Value::from(glob))
}

/// What a command's mounts hid from it, for when it fails.
#[derive(Default)]
pub(crate) struct Withheld {
    paths: Vec<(PathBuf, Reason)>,
    notes: Vec<String>,
}

impl Withheld {
    pub(crate) fn new(surveys: &[Survey], notes: &[String]) -> Self {
        let mut withheld = Self { paths: Vec::new(), notes: notes.to_vec() };
        for (path, reason) in surveys.iter().flat_map(|survey| &survey.hidden) {
            withheld.add(path, *reason);
        }
        withheld
    }

    /// Only what the operator can open is worth naming.
    pub(crate) fn add(&mut self, path: &Path, reason: Reason) {
        if matches!(reason, Reason::Rule | Reason::HardLink) {
            self.paths.push((path.into(), reason));
        }
    }

    /// Its sentences, to follow an error that has no full stop.
    pub(crate) fn after_failure(&self) -> String {
        self.sentences(&[]).iter().map(|it| format!(". {}", it.trim_end_matches('.'))).collect()
    }

    /// Names first the files that the command's `output` mentions, and then those nearest the top.
    pub(crate) fn sentences(&self, output: &[&str]) -> Vec<String> {
        let mut paths: Vec<_> = self.paths.iter().collect();
        paths.sort_by_key(|(path, _)| path.iter().count());
        // The output may be megabytes long.
        let searched = paths.len().min(200);
        paths[..searched].sort_by_cached_key(|(path, _)| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !output.iter().any(|text| text.contains(&*name))
        });
        let mut sentences = self.notes.clone();
        if let Some((first, reason)) = paths.first() {
            let fix = match reason {
                Reason::HardLink => {
                    "The first is a hard link to a hidden file, which the operator \
                                     can open with `allow` in the mount"
                        .into()
                }
                _ => format!(
                    "If it needs one, the operator can add a key such as {} to the mount",
                    allow_key(first)
                ),
            };
            let paths: Vec<_> = paths.iter().map(|(path, _)| path).collect();
            sentences.push(format!(
                "Secret or denied files were withheld, and were empty or absent: {}. {fix}.",
                listed(&paths)
            ));
        }
        sentences
    }
}

/// Why a change didn't reach the project as the command made it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// It is to `.git` or to one of Haft's own files.
    Forbidden,
    /// `allow` would let it through.
    Protected,
    /// It is to what a `read_only` glob names.
    ReadOnly,
    /// A link there would decide what a protected name leads to.
    Steers,
    HiddenFile,
    Conflict,
    /// Locks don't reach into a layer, so the command took no notice of this one.
    InUse,
    Special,
    TooLarge,
    Failed(String),
    /// The file was moved to a place that was refused.
    Moved,
    SetId,
    Split,
}

#[derive(Default)]
pub(super) struct Dropped(BTreeMap<Cause, Vec<PathBuf>>);

impl Dropped {
    /// A directory stands for all that is in it.
    pub(super) fn add(&mut self, cause: Cause, path: &Path) {
        let paths = self.0.entry(cause).or_default();
        while paths.last().is_some_and(|last| last.starts_with(path)) {
            paths.pop();
        }
        if !paths.last().is_some_and(|last| path.starts_with(last)) {
            paths.push(path.into());
        }
    }

    pub(super) fn sentences(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(cause, paths)| {
            let names = listed(paths);
            let why = match cause {
                Cause::Forbidden => "no command may change .git or Haft's own files".into(),
                Cause::Protected => format!(
                    "they are secret, denied, or run by other programs. To keep such changes, the \
                     operator can add a key such as {} to the mount",
                    allow_key(&paths[0])
                ),
                Cause::ReadOnly => "a `read_only` key in the config names them".into(),
                Cause::Steers => "a link there would decide what a protected name leads to".into(),
                Cause::HiddenFile => "the command had an empty stand-in for them".into(),
                Cause::Conflict => {
                    "something else changed them while the command ran. Run it again".into()
                }
                Cause::InUse => {
                    "another program has them in use, as a database is. Close that first".into()
                }
                Cause::Special => "sockets, pipes and devices aren't kept".into(),
                Cause::TooLarge => "they are past the limits on size and depth".into(),
                Cause::Failed(error) => format!("they couldn't be made ({error})"),
                Cause::Moved => {
                    return format!("Kept {names} in place, as the move was dropped.");
                }
                Cause::SetId => {
                    return format!("Dropped the set-user-id or set-group-id bit of {names}.");
                }
                Cause::Split => {
                    return format!("Changed {names} under that name only, not its hard links.");
                }
            };
            format!("Dropped the changes to {names}: {why}.")
        })
    }
}
