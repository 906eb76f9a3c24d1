//! The one judge of paths, which `dir` handles, preopens, containers and repositories all ask.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use crate::{
    Closed, Fences, Freshness, Protection, Rules, ToolError, fold_path, globs::prefixes,
    hard_links::SharedFiles, is_within, links::Link, literal_glob, survey::Survey,
};

/// What a caller wants of a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Want {
    Read,
    Change,
}

/// The fences as they stand for one call or one container.
///
/// Its methods take absolute paths with no links in them, though the last name may be one. A path
/// is judged with its ancestors, and under each closed name that a symbolic link gives it.
pub struct Guard {
    pub(crate) fences: Arc<Fences>,
    /// The rules of the grants that the call holds. Only their `allow` counts.
    pub(crate) held: Vec<Arc<Rules>>,
    surveys: Vec<Arc<Survey>>,
    pub(crate) shared_files: OnceLock<SharedFiles>,
}

impl Guard {
    pub(crate) fn new(fences: Arc<Fences>, held: Vec<Arc<Rules>>, freshness: Freshness) -> Self {
        let mut guard = Self::by_name(fences, held);
        guard.surveys = guard.survey(freshness);
        guard
    }

    /// A guard that knows of no links.
    pub(crate) fn by_name(fences: Arc<Fences>, held: Vec<Arc<Rules>>) -> Self {
        Self { fences, held, surveys: Vec::new(), shared_files: OnceLock::new() }
    }

    /// Every granted directory counts, as a link in one may lead into another.
    pub(crate) fn survey(&self, freshness: Freshness) -> Vec<Arc<Survey>> {
        let each = self.fences.surveyors.iter().map(|surveyor| {
            let is_held = self.held.iter().any(|rules| rules.root == surveyor.root);
            surveyor.survey(&self.fences, freshness, is_held)
        });
        each.collect()
    }

    pub fn fences(&self) -> &Fences {
        &self.fences
    }

    /// Why the path may not be read.
    pub fn hides(&self, path: &Path) -> Option<Closed> {
        self.judge(&fold_path(path), Want::Read)
    }

    /// Whether no rule or link concerns this entry, whose directory must not be hidden. It can then be
    /// read. This is quicker than `hides`, which judges each name on the way again.
    pub fn is_ordinary_entry(&self, path: &Path) -> bool {
        let folded = fold_path(path);
        let is_ordinary = !folded.ends_with("/.git")
            && !self.fences.own.hides_exactly(&folded)
            && self.fences.hiding(&folded, true).is_none()
            && !self.links().any(|link| is_within(&folded, &link.target));
        debug_assert!(!is_ordinary || self.hides(path).is_none());
        is_ordinary
    }

    /// Why the path may not be created, changed, moved or deleted. A hidden one never may.
    pub fn locks(&self, path: &Path) -> Option<Closed> {
        let folded = fold_path(path);
        self.judge(&folded, Want::Read)
            .or_else(|| self.judge(&folded, Want::Change))
            .or_else(|| self.fences.own.protection(&folded).map(|_| Closed::Pinned))
    }

    /// Whether something inside this directory may be open, even if the directory is closed. It can
    /// then be entered or created, and each entry must be judged by itself.
    pub fn is_passage(&self, directory: &Path) -> bool {
        let folded = fold_path(directory);
        let spells = |rules: &Rules, name: &str| {
            rules.relative(name).is_some_and(|path| rules.allow.spells(path))
        };
        let mut other_names = self.links().filter_map(|link| link.other_name(&folded));
        let by_link = other_names.any(|name| self.held.iter().any(|rules| spells(rules, &name)));
        let leads_on = |rules: &Arc<Rules>| match rules.relative(&folded) {
            Some(path) => by_link || rules.allow.spells(path),
            None => {
                is_within(&rules.folded, &folded)
                    && (!rules.allow.written().is_empty() || self.hides(&rules.root).is_none())
            }
        };
        self.held.iter().any(leads_on) && self.fixed(&folded, Want::Read).is_none()
    }

    /// Whether a closed name goes through this one, as `.github/workflows` goes through `.github`.
    /// A link that is put here, or taken away, would change what that name stands for.
    pub fn steers(&self, path: &Path) -> bool {
        let folded = fold_path(path);
        self.fences.spells(&folded)
            || self.links().any(|link| {
                is_within(&link.target, &folded)
                    || link.turns.contains(&folded)
                    || link.other_name(&folded).is_some_and(|name| self.fences.spells(&name))
            })
    }

    /// The `denied` error for a caller that `asked` for what turned out to be `path`.
    pub fn refusal(&self, closed: &Closed, asked: &str, path: &Path) -> ToolError {
        let inside = self.held.iter().filter_map(|rules| path.strip_prefix(&rules.root).ok());
        let glob = match inside.min_by_key(|inside| inside.as_os_str().len()) {
            Some(inside) if inside.as_os_str().is_empty() => "**".into(),
            // Where a link leads is not the caller's to learn.
            Some(inside) if Path::new(asked).ends_with(inside) => {
                literal_glob(&inside.to_string_lossy())
            }
            _ => "PATH".into(),
        };
        closed.refusal(asked, &glob)
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.surveys.iter().flat_map(|survey| &survey.links)
    }

    /// With `Want::Change`, this leaves out what is hidden.
    pub(crate) fn judge(&self, folded: &str, want: Want) -> Option<Closed> {
        let by_name = |name: &str| self.fixed(name, want).or_else(|| self.listed(name, want));
        by_name(folded).or_else(|| {
            let other_names = self.links().filter_map(|link| link.other_name(folded));
            other_names
                .filter_map(|name| by_name(&name))
                .find(|closed| !closed.can_be_allowed() || !self.allows(folded, folded))
        })
    }

    /// What no `allow` opens.
    fn fixed(&self, folded: &str, want: Want) -> Option<Closed> {
        if folded.split('/').any(|name| name == ".git") {
            return Some(Closed::Git);
        }
        let least = if want == Want::Read { Protection::Hidden } else { Protection::Frozen };
        (self.fences.own.protection(folded) >= Some(least)).then_some(Closed::Own)
    }

    /// What the lists close, and `allow` doesn't open.
    fn listed(&self, folded: &str, want: Want) -> Option<Closed> {
        let innermost = |all: &[Arc<Rules>]| {
            let around = all.iter().filter(|rules| is_within(folded, &rules.folded));
            around.map(|rules| rules.folded.len()).max()
        };
        // The defaults don't look above the granted directory: a project may be in `~/.claude`.
        let top = innermost(&self.held).or_else(|| innermost(&self.fences.rules))?;
        prefixes(folded).find_map(|name| {
            let closed = match want {
                Want::Read => self.fences.hiding(name, name.len() >= top),
                Want::Change => self.fences.locking(name, top),
            };
            closed.filter(|_| !self.allows(name, folded))
        })
    }

    /// Whether a held grant's `allow` opens `folded`, which is at or under the `closed` name.
    fn allows(&self, closed: &str, folded: &str) -> bool {
        self.held.iter().any(|rules| {
            let closed = rules.relative(closed).unwrap_or_default();
            let path = rules.relative(folded).or((folded == rules.folded).then_some(""));
            path.is_some_and(|path| rules.allow.opens(closed, path))
        })
    }
}
