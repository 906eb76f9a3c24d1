//! Finds the tracked files that look like secrets, and which of them are test fixtures.

use std::path::Path;

use haft_types::{defaults, fold_path, literal_glob};

use crate::print;

/// A folder holds tests or their data if its name starts or ends with one of these words.
const TEST_WORDS: [&str; 9] =
    ["test", "tests", "testdata", "testing", "testcerts", "spec", "e2e", "fixture", "fixtures"];
/// Under a folder with one of these words, `test` is the name of an environment, whose secrets are real.
#[rustfmt::skip]
const DEPLOYMENT_WORDS: [&str; 22] = [
    "ansible", "charts", "clusters", "conf", "config", "configs", "credentials", "deploy",
    "deployment", "deployments", "env", "environments", "envs", "helm", "infra", "infrastructure",
    "inventories", "k8s", "kubernetes", "overlays", "secrets", "terraform",
];
/// A path with one of these words is no fixture, wherever it is.
const REAL_WORDS: [&str; 4] = ["prod", "production", "live", "staging"];
/// How many paths of each kind are printed.
const MAX_SHOWN: usize = 20;

/// Paths relative to the project, which the default list of secrets hides.
#[derive(Default)]
pub(super) struct Tracked {
    fixtures: Vec<String>,
    others: Vec<String>,
}

impl Tracked {
    /// Both lists are empty unless the project is in a repository that can be read.
    pub(super) fn find(project: &Path) -> Self {
        let mut tracked = Self::default();
        for path in tracked_paths(project).unwrap_or_default() {
            let on_the_way = Path::new(&path).ancestors();
            if !on_the_way.map(fold_path).any(|part| defaults::is_secret(&part)) {
                continue;
            }
            // A link may lead to a real secret.
            let real = project.join(&path);
            let is_plain = real.is_file() && real.canonicalize().is_ok_and(|found| found == real);
            // A glob can't end in a space.
            match is_plain && path.trim_end() == path && is_fixture(&path) {
                true => tracked.fixtures.push(path),
                false => tracked.others.push(path),
            }
        }
        tracked
    }

    /// The key that opens the fixtures, with its line break. It is empty if there are none.
    pub(super) fn allow_key(&self) -> String {
        if self.fixtures.is_empty() {
            return String::new();
        }
        let lines: String =
            self.fixtures.iter().map(|path| format!("  {},\n", glob(path))).collect();
        format!("# Tracked test fixtures, which would be hidden as secrets.\nallow = [\n{lines}]\n")
    }

    pub(super) fn show(&self) {
        show(
            "These tracked files look like secrets, but are among tests, so `allow` opens them to the \
             agent.\nRemove any that is a real secret from each `allow` list:",
            &self.fixtures,
        );
        show(
            "These tracked files look like secrets, and stay hidden. If tests need one, add it to \
             `allow`:",
            &self.others,
        );
    }
}

fn show(heading: &str, paths: &[String]) {
    if paths.is_empty() {
        return;
    }
    print::line(heading);
    for path in paths.iter().take(MAX_SHOWN) {
        print::line(format!("  {}", glob(path)));
    }
    if paths.len() > MAX_SHOWN {
        print::line(format!("  and {} more", paths.len() - MAX_SHOWN));
    }
}

/// The project may be a folder inside the repository. A name that isn't UTF-8 can't be in a config.
#[cfg(feature = "git")]
fn tracked_paths(project: &Path) -> Option<Vec<String>> {
    use git2::Repository;

    let top = project.ancestors().find(|folder| folder.join(".git").exists())?;
    let git = Repository::open(top).or_else(|_| Repository::open_bare(top.join(".git"))).ok()?;
    let inside = project.strip_prefix(top).ok()?;
    let mut paths = Vec::new();
    for entry in git.index().ok()?.iter() {
        if let Ok(path) = str::from_utf8(&entry.path)
            && let Ok(path) = Path::new(path).strip_prefix(inside)
        {
            paths.push(path.to_string_lossy().into_owned());
        }
    }
    // A file in conflict has several entries.
    paths.dedup();
    Some(paths)
}

/// Nothing is known to be tracked, so all that looks like a secret stays hidden.
#[cfg(not(feature = "git"))]
fn tracked_paths(_: &Path) -> Option<Vec<String>> {
    None
}

fn is_fixture(path: &str) -> bool {
    let path = path.to_lowercase();
    let words = |name: &str| -> Vec<String> {
        name.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect()
    };
    if words(&path).iter().any(|word| REAL_WORDS.contains(&word.as_str())) {
        return false;
    }
    let mut is_deployment = false;
    for folder in path.rsplit_once('/').map_or("", |(folders, _)| folders).split('/') {
        let words = words(folder);
        let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
        // These name nothing but test data, as in a Go package's `config/testdata`.
        if has(&["testdata", "fixture", "fixtures"]) || folder == "__tests__" {
            return true;
        }
        is_deployment |= has(&DEPLOYMENT_WORDS) || defaults::is_secret(folder);
        let is_for_tests = [words.first(), words.last()]
            .into_iter()
            .flatten()
            .any(|word| TEST_WORDS.contains(&word.as_str()));
        if is_for_tests && !is_deployment {
            return true;
        }
    }
    false
}

/// A glob for this one path, as a TOML string.
fn glob(path: &str) -> toml::Value {
    // With a `/` in it, a glob starts at the granted directory.
    let is_anchored =
        path.contains('/') && path.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    let start = if is_anchored { "" } else { "./" };
    format!("{start}{}", literal_glob(path)).into()
}
