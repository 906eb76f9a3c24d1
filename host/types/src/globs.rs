//! A grant's `deny`, `allow` or `read_only` globs, which follow `.gitignore` but ignore letter case.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet};

use crate::fold_name;

/// Every path that these methods take is folded, and relative to the granted directory.
#[derive(Clone, Default)]
pub(crate) struct Globs {
    written: Vec<String>,
    set: GlobSet,
    /// The directories that the globs spell out: `a` and `a/b` for `a/b/*.key`.
    ways: GlobSet,
    /// For each of `ways`, the index of its glob.
    way_owners: Vec<usize>,
}

impl Globs {
    /// Checks the globs of the config's `key`. They may start with one of `roots`, the spellings of
    /// the granted directory.
    pub(crate) fn new(key: &str, written: Vec<String>, roots: &[&str]) -> Result<Self, String> {
        let mut globs = Vec::new();
        let mut ways = Vec::new();
        let mut way_owners = Vec::new();
        for (index, glob) in written.iter().enumerate() {
            let refuse = |why: &str| format!("the {key} glob `{glob}` {why}");
            let pattern = fold_name(&from_root(glob, roots).map_err(refuse)?);
            let built = build(&pattern);
            globs.push(built.map_err(|error| refuse(&format!("is not valid: {}", error.kind())))?);
            let parents = prefixes(&pattern).filter(|way| *way != pattern && *way != "**");
            // A slash between braces doesn't end a name, and what is before it is no glob.
            for way in parents.filter_map(|way| build(way).ok()) {
                ways.push(way);
                way_owners.push(index);
            }
        }
        let set = |globs| GlobSet::new(globs).map_err(|error| error.to_string());
        Ok(Self { written, set: set(globs)?, ways: set(ways)?, way_owners })
    }

    pub(crate) fn written(&self) -> &[String] {
        &self.written
    }

    /// The glob that matches the path itself. The caller checks the path's ancestors.
    pub(crate) fn matching(&self, path: &str) -> Option<&str> {
        if !self.set.is_match(path) {
            return None;
        }
        self.set.matches(path).first().map(|&index| self.written[index].as_str())
    }

    /// Whether a glob goes through this directory by name.
    pub(crate) fn spells(&self, directory: &str) -> bool {
        self.ways.is_match(directory)
    }

    /// Whether these `allow` globs open `path`, which is at or under the `closed` name.
    ///
    /// A glob reaches into a closed directory only by spelling it out. Otherwise `*.pem`, written
    /// for some test files, would open `.ssh/server.pem` too.
    pub(crate) fn opens(&self, closed: &str, path: &str) -> bool {
        let spelling = self.ways.matches(closed);
        prefixes(path).any(|prefix| {
            self.set.matches(prefix).into_iter().any(|glob| {
                prefix.len() <= closed.len()
                    || closed.is_empty()
                    || spelling.iter().any(|&way| self.way_owners[way] == glob)
            })
        })
    }
}

/// Each ancestor of a path, from the outermost, and then the path.
pub(crate) fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    let ends = path.bytes().enumerate().filter(|(at, byte)| *byte == b'/' && *at > 0);
    ends.map(|(end, _)| &path[..end]).chain([path])
}

/// A glob that matches just this relative path.
pub fn literal_glob(path: &str) -> String {
    globset::escape(path).replace('\\', "\\\\")
}

fn build(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

/// Rewrites a glob as a path from the granted directory. The error completes "the glob …".
fn from_root(glob: &str, roots: &[&str]) -> Result<String, &'static str> {
    let trimmed = glob.trim().trim_end_matches('/');
    if trimmed.starts_with('!') {
        return Err("starts with `!`. Write exceptions to `deny` and `read_only` in `allow`");
    }
    if trimmed.starts_with("~/") || trimmed.split('/').any(|name| name == "..") {
        return Err("must start inside the granted directory, as `secrets/**` does");
    }
    let pattern = roots
        .iter()
        .find_map(|root| trimmed.strip_prefix(root).filter(|rest| rest.starts_with('/')))
        .unwrap_or(trimmed);
    let escapes_nothing = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '.');
    if pattern.replace("\\\\", "").split('\\').skip(1).any(escapes_nothing) {
        return Err("has a backslash, which only escapes. Put / between names");
    }
    let is_elsewhere = |root: &&str| {
        let top = pattern.split('/').take(3).collect::<Vec<_>>().join("/");
        top.matches('/').count() == 2
            && Path::new(&top).exists()
            && !Path::new(&format!("{root}{top}")).exists()
    };
    if pattern.starts_with('/') && pattern == trimmed && roots.first().is_some_and(is_elsewhere) {
        return Err("is outside the granted directory, where it would match nothing. Start it \
                    inside, as `secrets/**` does");
    }
    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    let names: Vec<_> = pattern.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if names.is_empty() {
        return Err("names nothing. Remove it");
    }
    Ok(format!("{anywhere}{}", names.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denies(glob: &str, path: &str) -> bool {
        Globs::new("deny", vec![glob.into()], &["/work/app"])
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
            assert!(Globs::new("deny", vec![glob.into()], &["/work/app"]).is_err(), "{glob}");
        }
    }

    #[test]
    fn an_allow_glob_opens_a_closed_directory_only_by_spelling_it() {
        let opens = |glob: &str, closed: &str, path: &str| {
            Globs::new("allow", vec![glob.into()], &[]).unwrap().opens(closed, path)
        };
        assert!(opens("*.pem", "tests/a.pem", "tests/a.pem"));
        assert!(opens("tests", "tests/keys/a.pem", "tests/keys/a.pem"));
        assert!(opens(".aws/config", ".aws", ".aws/config"));
        assert!(opens("**/.vscode/*.json", "web/.vscode", "web/.vscode/tasks.json"));
        assert!(!opens(".aws/config", ".aws", ".aws/credentials"));
        assert!(!opens("*.pem", ".ssh", ".ssh/a.pem"));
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
            let ours = Globs::new("deny", vec![glob.clone()], &[]).unwrap();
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
