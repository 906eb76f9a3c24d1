//! Deny globs, which follow `.gitignore` but ignore letter case.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::fold_name;

#[derive(Clone, Default)]
pub struct DenyGlobs {
    written: Vec<String>,
    /// Each as a path from the root, in its own letter case.
    patterns: Vec<String>,
    set: GlobSet,
}

impl DenyGlobs {
    /// `roots` are the spellings of the granted directory, which a glob may start with.
    pub fn new(written: Vec<String>, roots: &[&str]) -> Result<Self, String> {
        let (mut set, mut patterns) = (GlobSetBuilder::new(), Vec::new());
        for glob in &written {
            let refuse = |why: &str| format!("the deny glob `{glob}` {why}");
            let pattern = glob.trim().trim_end_matches('/');
            if pattern.starts_with('!') {
                return Err(refuse("is an exception, and there are none. Write narrower globs"));
            }
            if pattern.starts_with("~/") || pattern.split('/').any(|name| name == "..") {
                return Err(refuse(
                    "must start inside the granted directory, as `secrets/**` does",
                ));
            }
            let pattern = roots
                .iter()
                .find_map(|root| pattern.strip_prefix(root).filter(|rest| rest.starts_with('/')))
                .unwrap_or(pattern);
            if pattern
                .split('\\')
                .skip(1)
                .any(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || c == '.'))
            {
                return Err(refuse("has a backslash, which only escapes. Put / between names"));
            }
            let is_elsewhere = |root: &&str| {
                let top = pattern.split('/').take(3).collect::<Vec<_>>().join("/");
                top.matches('/').count() == 2
                    && Path::new(&top).exists()
                    && !Path::new(&format!("{root}{top}")).exists()
            };
            if pattern.starts_with('/')
                && pattern == glob.trim().trim_end_matches('/')
                && roots.first().is_some_and(is_elsewhere)
            {
                return Err(refuse(
                    "is outside the granted directory, where it would deny nothing. Start it \
                     inside, as `secrets/**` does",
                ));
            }
            let anywhere = if pattern.contains('/') { "" } else { "**/" };
            let names: Vec<_> =
                pattern.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
            if names.is_empty() {
                return Err(refuse("names nothing. Remove it"));
            }
            let pattern = format!("{anywhere}{}", names.join("/"));
            let built = GlobBuilder::new(&fold_name(&pattern)).literal_separator(true).build();
            patterns.push(pattern);
            set.add(built.map_err(|error| refuse(&format!("is not valid: {}", error.kind())))?);
        }
        Ok(Self { written, patterns, set: set.build().map_err(|error| error.to_string())? })
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// The directories whose names the globs depend on. `Err` is a glob that depends on any that fit a pattern.
    pub fn anchors(&self) -> impl Iterator<Item = Result<&str, &str>> {
        self.patterns.iter().zip(&self.written).filter_map(|(pattern, written)| {
            let (parents, _) = pattern.trim_end_matches("/**").rsplit_once('/')?;
            let parents = parents.trim_end_matches("**").trim_end_matches('/');
            (!parents.is_empty()).then(|| {
                if parents.contains(['*', '?', '[', '{', '\\']) {
                    Err(written.as_str())
                } else {
                    Ok(parents)
                }
            })
        })
    }

    /// The glob that matches a folded, relative path. The caller checks the path's ancestors.
    pub fn matching(&self, folded: &str) -> Option<&str> {
        if self.written.is_empty() || !self.set.is_match(folded) {
            return None;
        }
        self.set.matches(folded).first().map(|&index| self.written[index].as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denies(glob: &str, path: &str) -> bool {
        DenyGlobs::new(vec![glob.into()], &["/work/app"])
            .unwrap()
            .matching(&fold_name(path))
            .is_some()
    }

    #[test]
    fn a_bare_name_matches_at_any_depth_and_a_slash_anchors() {
        assert!(denies(".env", "a/b/.ENV"));
        assert!(denies("*.PEM", "keys/server.pem"));
        assert!(denies("secrets/", "a/secrets"));
        assert!(denies("./config/*.key", "config/a.key"));
        assert!(!denies("/config/*.key", "app/config/a.key"));
        assert!(!denies("config/*.key", "config/deep/a.key"));
    }

    #[test]
    fn a_glob_may_spell_out_the_root() {
        assert!(denies("/work/app/private/**", "private/notes.txt"));
    }

    #[test]
    fn globs_that_could_never_deny_are_refused() {
        for glob in ["!keep", "../up", "~/.ssh", "", "/", "a[b", r"keys\prod.pem", "/usr/bin/env"] {
            assert!(DenyGlobs::new(vec![glob.into()], &["/work/app"]).is_err(), "{glob}");
        }
    }

    #[test]
    fn random_globs_deny_what_gitignore_would_ignore() {
        let mut denied = 0;
        haft_random::cases(1500, |random| {
            let mut names = |pieces: &[&str]| {
                (0..=random.below(3)).map(|_| random.pick(pieces)).collect::<Vec<_>>().join("/")
            };
            let glob = names(&["a", "B", ".env", "*", "*.key", "**", "?", "[ab]"]);
            let paths = [(); 4].map(|()| names(&["A", "b", ".ENV", "x.key", "other"]));
            let glob = format!("{}{glob}", random.pick(&["", "/"]));
            let ours = DenyGlobs::new(vec![glob.clone()], &[]).unwrap();
            let mut theirs = ignore::gitignore::GitignoreBuilder::new("");
            let theirs = theirs
                .case_insensitive(true)
                .unwrap()
                .add_line(None, &glob)
                .unwrap()
                .build()
                .unwrap();
            for path in paths {
                let mut on_the_way =
                    Path::new(&path).ancestors().filter(|path| *path != Path::new(""));
                let is_denied =
                    on_the_way.any(|path| ours.matching(&crate::fold_path(path)).is_some());
                let is_ignored = theirs.matched_path_or_any_parents(&path, false).is_ignore();
                assert_eq!(is_denied, is_ignored, "{glob} {path}");
                denied += u32::from(is_denied);
            }
        });
        assert!(denied > 500);
    }
}
