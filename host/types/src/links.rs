//! A symbolic link gives its name to its target. If `.env` leads to `config/local`, that is a secret too.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{Guard, fold_path, guard::Want, is_within, own_files::Route};

/// Past these, links that lead to further links aren't followed, as they may do so without end.
const MAX_CHAINED: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// A link and where it leads. Its paths are absolute, and those that are strings are folded.
#[derive(Clone)]
pub(crate) struct Link {
    name: String,
    /// With no links.
    pub target: String,
    /// The same, as the file system spells it.
    pub real_target: PathBuf,
    /// The links on the way there.
    pub turns: Vec<String>,
}

impl Link {
    /// Follows `path`, which is to count as being called `name`.
    pub(crate) fn follow(name: &Path, path: &Path) -> Self {
        let route = Route::to(path);
        let links = route.turns.iter().filter(|turn| turn.is_symlink());
        Self {
            name: fold_path(name),
            target: fold_path(&route.end),
            turns: links.map(|link| fold_path(link)).collect(),
            real_target: route.end,
        }
    }

    /// What a path at or under the target is called by way of this link.
    pub(crate) fn other_name(&self, folded: &str) -> Option<String> {
        is_within(folded, &self.target)
            .then(|| format!("{}{}", self.name, &folded[self.target.trim_end_matches('/').len()..]))
    }
}

/// Those of a directory's links that give something a closed name, directly or through one another.
pub(crate) fn that_matter(all: &[Link], guard: &Guard) -> Vec<Link> {
    let matters = |link: &Link| {
        if [Want::Read, Want::Change].iter().any(|want| guard.judge(&link.name, *want).is_some()) {
            // A link back to the project doesn't make all of the project a secret.
            return !is_within(&link.name, &link.target);
        }
        guard.fences.spells(&link.name)
    };
    let mut found: Vec<Link> = all.iter().filter(|link| matters(link)).cloned().collect();
    let mut seen = HashSet::new();
    let mut next = 0;
    while next < found.len() && seen.len() < MAX_CHAINED {
        let outer = found[next].clone();
        for (index, inner) in all.iter().enumerate() {
            if let Some(name) = outer.other_name(&inner.name)
                && !is_within(&outer.target, &inner.target)
                && name.matches('/').count() < MAX_DEPTH
                && seen.insert((name.clone(), index))
            {
                found.extend(Some(Link { name, ..inner.clone() }).filter(matters));
            }
        }
        next += 1;
    }
    found
}

/// The hooks of the repository in `project` that are in its work tree: by `core.hooksPath`, or as
/// the targets of links in `.git/hooks`. They count as being in `.githooks`, which is read-only.
pub(crate) fn to_hooks(project: &Path) -> Vec<Link> {
    let git = project.join(".git");
    let name = project.join(".githooks");
    let config = git.join("config");
    let config = config.is_file().then(|| std::fs::read_to_string(config).ok()).flatten();
    let settings =
        config.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once('='));
    let named = settings
        .filter(|(key, _)| key.trim().eq_ignore_ascii_case("hooksPath"))
        .map(|(_, value)| project.join(value.trim().trim_matches('"')));
    let hooks = git.join("hooks");
    let each = hooks.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let linked = each.chain([hooks.clone()]).filter(|path| path.is_symlink());
    let links = named.chain(linked).map(|path| Link::follow(&name, &path));
    links.filter(|link| !link.target.contains("/.git/")).collect()
}
