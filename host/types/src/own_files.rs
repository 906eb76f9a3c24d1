//! The paths that decide authority or hold secrets, which no handle may give away.

use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Names that a later Haft would load from whichever directory it starts in.
const CONFIG_NAMES: [&str; 2] = ["haft.toml", "haft.lock"];

const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// The entry itself can't be moved or replaced. What is inside it isn't affected.
    Pinned,
    /// It can be read, but nothing at or under it can change.
    Frozen,
    /// Nothing at or under it can be read or changed.
    Hidden,
}

/// Haft's own files, whether or not they exist yet.
///
/// Paths are compared through [`fold_name`], so that a file system which ignores case offers no
/// second name for one.
#[derive(Clone, Debug, Default)]
pub struct OwnFiles {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    path: PathBuf,
    folded: String,
    protection: Protection,
}

impl OwnFiles {
    pub fn hide(&mut self, path: &Path) {
        self.add(path, Protection::Hidden);
    }

    pub fn freeze(&mut self, path: &Path) {
        self.add(path, Protection::Frozen);
    }

    pub fn pin(&mut self, path: &Path) {
        self.add(path, Protection::Pinned);
    }

    /// Whether these have a path or a protection that `earlier` lacks.
    pub(crate) fn adds_to(&self, earlier: &Self) -> bool {
        !self.entries.iter().all(|entry| earlier.entries.contains(entry))
    }

    /// Protects where `path` leads, and pins each link and each `..` on the way there.
    fn add(&mut self, path: &Path, protection: Protection) {
        let route = Route::to(path);
        for turn in &route.turns {
            self.push(turn, Protection::Pinned);
        }
        self.push(&route.end, protection);
    }

    fn push(&mut self, path: &Path, protection: Protection) {
        if !self.entries.iter().any(|entry| entry.path == path && entry.protection == protection) {
            let folded = fold_path(path);
            self.entries.push(Entry { path: path.into(), folded, protection });
        }
    }

    /// The strongest protection that covers a folded, absolute, link-free path.
    ///
    /// Whatever stands above a protected path is `Pinned`, as moving it would move that too.
    pub fn protection(&self, folded: &str) -> Option<Protection> {
        let named = folded.rsplit('/').next().is_some_and(|name| CONFIG_NAMES.contains(&name));
        let listed = self.entries.iter().filter_map(|entry| {
            if entry.protection > Protection::Pinned && is_within(folded, &entry.folded) {
                Some(entry.protection)
            } else {
                is_within(&entry.folded, folded).then_some(Protection::Pinned)
            }
        });
        listed.max().max(named.then_some(Protection::Frozen))
    }

    /// Whether this very path is hidden, and not only because of one above it.
    pub(crate) fn hides_exactly(&self, folded: &str) -> bool {
        let is_it =
            |entry: &Entry| entry.protection == Protection::Hidden && entry.folded == folded;
        self.entries.iter().any(is_it)
    }

    /// The link-free paths with exactly this protection.
    pub fn paths(&self, protection: Protection) -> impl Iterator<Item = &Path> {
        self.entries
            .iter()
            .filter(move |entry| entry.protection == protection)
            .map(|entry| &*entry.path)
    }
}

/// Where a path leads, whether or not anything is there.
pub(crate) struct Route {
    /// Absolute, with no links.
    pub end: PathBuf,
    /// Each link on the way, and each directory that a `..` leaves.
    pub turns: Vec<PathBuf>,
}

impl Route {
    pub(crate) fn to(path: &Path) -> Self {
        let steps = |path: &Path| -> Vec<PathBuf> {
            path.components().rev().map(|step| step.as_os_str().into()).collect()
        };
        let mut pending = steps(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
        let mut route = Self { end: PathBuf::new(), turns: Vec::new() };
        let mut links = 0;
        while let Some(step) = pending.pop() {
            match step.components().next() {
                None | Some(Component::CurDir) => {}
                Some(Component::ParentDir) => route.step_back(),
                Some(_) => {
                    route.end.push(step);
                    if links < MAX_LINKS
                        && let Ok(target) = route.end.read_link()
                    {
                        links += 1;
                        route.step_back();
                        pending.extend(steps(&target));
                    }
                }
            }
        }
        route
    }

    fn step_back(&mut self) {
        self.turns.push(self.end.clone());
        self.end.pop();
    }
}

/// Whether `path` is `ancestor` or lies under it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || ancestor == "/")
}

pub fn fold_path(path: &Path) -> String {
    fold_name(&path.to_string_lossy())
}

/// One spelling for all the names that some file system takes to be the same: letter case, Unicode
/// normalisation, and the invisible characters that HFS+ skips.
pub fn fold_name(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    name.nfd()
        .filter(|c| !matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'))
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .nfc()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_fold_together() {
        assert_eq!(fold_name(".G\u{200c}it"), ".git");
        assert_eq!(fold_name("\u{17f}ecret.\u{212a}ey"), "secret.key");
        assert_eq!(fold_name("CAFE\u{301}"), fold_name("caf\u{e9}"));
    }

    #[test]
    fn protection_covers_what_is_below_and_pins_what_is_above() {
        let mut own = OwnFiles::default();
        own.hide(Path::new("/no-such/project/State"));
        assert_eq!(own.protection("/no-such/project/state/haft.db"), Some(Protection::Hidden));
        assert_eq!(own.protection("/no-such/project"), Some(Protection::Pinned));
        assert_eq!(own.protection("/no-such/project/statement.txt"), None);
        assert_eq!(own.protection("/elsewhere/haft.toml"), Some(Protection::Frozen));
    }
}
