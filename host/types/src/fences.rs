//! What is closed to tools, gathered from every grant.

use std::{
    path::Path,
    sync::{Arc, RwLock},
};

use globset::{GlobBuilder, GlobMatcher};

use crate::{
    Closed, Freshness, Guard, OwnFiles, Rules, defaults, fold_path, literal_glob, own_files::Route,
    survey::Surveyor,
};

/// Shared by the capabilities, each of which adds to it as it checks its grants.
#[derive(Clone, Default)]
pub struct SharedFences(Arc<RwLock<Arc<Fences>>>);

impl SharedFences {
    pub fn new(own: OwnFiles) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(Fences { own, ..Fences::default() }))))
    }

    pub fn get(&self) -> Arc<Fences> {
        crate::read_lock(&self.0).clone()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Fences) -> T) -> T {
        change(Arc::make_mut(&mut crate::write_lock(&self.0)))
    }

    /// The judge of paths for a call that holds the grants with these rules. It may wait while the
    /// granted directories are searched for links.
    pub fn guard(&self, held: &[Arc<Rules>], freshness: Freshness) -> Guard {
        Guard::new(self.get(), held.to_vec(), freshness)
    }
}

#[derive(Clone, Default)]
pub struct Fences {
    pub own: OwnFiles,
    /// Every grant honours all of these, or it would be a way round another.
    pub(crate) rules: Vec<Arc<Rules>>,
    /// The folded paths of the files whose data is served with a scope or masks.
    restricted: Vec<GlobMatcher>,
    /// One for each granted directory.
    pub(crate) surveyors: Vec<Arc<Surveyor>>,
}

impl Fences {
    /// Makes a grant's `deny` and `read_only` hold everywhere, and has its directory searched for links.
    pub fn add(&mut self, rules: &Arc<Rules>) {
        self.rules.push(rules.clone());
        self.forget_surveys();
    }

    /// Hides a file whose data is served with a scope or masks, which reading it whole would get
    /// round. A `*` in the path stands for any part of a name.
    pub fn restrict(&mut self, path: &Path) {
        let folded = fold_path(&Route::to(path).end);
        let pattern = folded.split('*').map(literal_glob).collect::<Vec<_>>().join("*");
        if self.restricted.iter().all(|known| known.glob().glob() != pattern) {
            let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
            self.restricted.push(glob.expect("all but the stars is escaped").compile_matcher());
            self.forget_surveys();
        }
    }

    /// Whether these have a rule that `earlier` lacks, and so may close a path that was open.
    pub fn adds_to(&self, earlier: &Self) -> bool {
        let is_known = |rules: &Arc<Rules>| earlier.rules.iter().any(|old| old.closes_as(rules));
        let was_restricted =
            |file: &GlobMatcher| earlier.restricted.iter().any(|old| old.glob() == file.glob());
        self.own.adds_to(&earlier.own)
            || !self.rules.iter().filter(|rules| rules.closes_any()).all(is_known)
            || !self.restricted.iter().all(was_restricted)
    }

    /// What was found so far went by fewer rules.
    fn forget_surveys(&mut self) {
        let mut roots: Vec<_> = self.rules.iter().map(|rules| &rules.root).collect();
        roots.sort();
        roots.dedup();
        self.surveyors = roots.into_iter().map(|root| Surveyor::new(root)).collect();
    }

    /// What hides the last name of a folded path, before any `allow`.
    pub(crate) fn hiding(&self, folded: &str, with_defaults: bool) -> Option<Closed> {
        let denied = self.rules.iter().find_map(|each| each.deny.matching(each.relative(folded)?));
        match denied {
            Some(glob) => Some(Closed::Denied(glob.into())),
            None if self.restricted.iter().any(|file| file.is_match(folded)) => {
                Some(Closed::Restricted)
            }
            None => (with_defaults && defaults::is_secret(folded)).then_some(Closed::Secret),
        }
    }

    /// What makes the last name of a folded path read-only, before any `allow`. `top` is the length
    /// of the granted directory's path, above which the defaults don't hold.
    pub(crate) fn locking(&self, folded: &str, top: usize) -> Option<Closed> {
        let listed =
            self.rules.iter().find_map(|each| each.read_only.matching(each.relative(folded)?));
        match listed {
            Some(glob) => Some(Closed::ReadOnly(glob.into())),
            None => {
                // They get its parent's name, for the likes of `.github/workflows`, and no more. A
                // `node_modules` further up must not exempt the whole grant.
                let parent = folded.get(..top)?.rmatch_indices('/').nth(1);
                defaults::run_by_others(&folded[parent.map_or(0, |(slash, _)| slash + 1)..])
            }
        }
    }

    /// Whether a rule goes through this directory by name, as `config/*.key` goes through `config`.
    pub(crate) fn spells(&self, folded: &str) -> bool {
        defaults::is_parent(folded)
            || self.rules.iter().any(|each| {
                let path = each.relative(folded);
                path.is_some_and(|path| each.deny.spells(path) || each.read_only.spells(path))
            })
    }
}
