//! Chooses the objects that a stand-in holds. An object is chosen only by way of an open path.

use std::collections::{BTreeMap, BinaryHeap, HashSet};

use git2::{Index, IndexEntry, ObjectType, Odb, Oid};

use super::{
    Failure,
    cache::Earlier,
    judge::Judge,
    source::Source,
    trees::{Found, Trees},
};

/// Of `HEAD`'s history, and again of all other refs together. The stand-in is shallow beyond them.
const MAX_COMMITS: usize = 10_000;
/// A file that is larger is left out, as are those past each total.
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_CURRENT_BYTES: usize = 256 << 20;
const MAX_HISTORY_BYTES: usize = 64 << 20;
/// Each update adds a pack and its index. With more files than this, the next starts afresh.
const MAX_PACK_FILES: usize = 64;
const SUBMODULE: u32 = 0o160_000;

#[derive(Default)]
pub(super) struct Selection {
    /// The stand-in whose history this adds to.
    pub earlier: Option<Earlier>,
    /// Objects that later stand-ins may share, each with a name that helps to pack it.
    pub history: Vec<(Oid, Option<String>)>,
    /// Objects for this one alone: staged files, and open copies of hidden ones.
    pub passing: Vec<(Oid, Option<String>)>,
    /// Blobs and trees that have had a hidden name.
    pub hidden: BTreeMap<Oid, ObjectType>,
    /// What is in `HEAD` or the index under an open name. A command can read that anyway.
    pub current: HashSet<Oid>,
    /// The index's entries for open paths.
    pub index: Vec<IndexEntry>,
    /// The refs whose commits were copied.
    pub refs: BTreeMap<String, Oid>,
    pub shallow: HashSet<Oid>,
}

pub(super) fn afresh(source: &Source, judge: &mut Judge) -> Result<Selection, Failure> {
    Ok(Walk::new(source, None)?.select(judge)?.0)
}

/// Chooses only what `earlier` lacks. `None` if it holds something that it no longer may.
pub(super) fn after(
    source: &Source,
    judge: &mut Judge,
    earlier: Earlier,
) -> Result<Option<Selection>, Failure> {
    if earlier.record.depth != source.depth || earlier.record.packs.len() > MAX_PACK_FILES {
        return Ok(None);
    }
    let (mut selection, met) = Walk::new(source, Some(&earlier))?.select(judge)?;
    // A commit that was amended or deleted may have been so because of what it held.
    let has_lost = ids(&earlier.record.tips).any(|tip| earlier.holds(tip) && !met.contains(&tip));
    if has_lost || selection.hidden.keys().any(|id| earlier.holds(*id)) {
        return Ok(None);
    }
    selection.earlier = Some(earlier);
    Ok(Some(selection))
}

fn ids<'a>(hex: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = Oid> {
    hex.into_iter().filter_map(|hex| hex.parse().ok())
}

struct Walk<'a> {
    source: &'a Source,
    objects: Odb<'a>,
    earlier: Option<&'a Earlier>,
    earlier_tips: HashSet<Oid>,
    trees: Trees<'a>,
    /// The commits and tags that the stand-in will have, as far as this walk has met them.
    met: HashSet<Oid>,
    /// Commits that were newly chosen, with their parents.
    commits: Vec<(Oid, Vec<Oid>)>,
    chosen: HashSet<Oid>,
    selection: Selection,
}

impl<'a> Walk<'a> {
    fn new(source: &'a Source, earlier: Option<&'a Earlier>) -> Result<Self, Failure> {
        let mut walk = Self {
            source,
            objects: source.git.odb()?,
            earlier,
            earlier_tips: HashSet::new(),
            trees: Trees::new(&source.git),
            met: HashSet::new(),
            commits: Vec::new(),
            chosen: HashSet::new(),
            selection: Selection::default(),
        };
        if let Some(earlier) = earlier {
            let record = &earlier.record;
            walk.earlier_tips.extend(ids(&record.tips));
            walk.selection.shallow.extend(ids(&record.shallow));
            walk.trees.hidden.extend(ids(&record.hidden_blobs).map(|id| (id, ObjectType::Blob)));
            walk.trees.hidden.extend(ids(&record.hidden_trees).map(|id| (id, ObjectType::Tree)));
        }
        Ok(walk)
    }

    /// Whether the earlier stand-in's history has it.
    fn is_held(&self, id: Oid) -> bool {
        self.earlier.is_some_and(|earlier| earlier.holds(id))
    }

    /// Also returns the commits and tags that it met.
    fn select(mut self, judge: &mut Judge) -> Result<(Selection, HashSet<Oid>), Failure> {
        let source = self.source;
        let mut in_head = Vec::new();
        if let Some(head) = source.head_commit {
            self.trees.walk(source.git.find_commit(head)?.tree_id(), judge, &mut in_head);
            if self.trees.is_spent() {
                return Err(Failure::Repository("its latest commit has too many files".into()));
            }
        }
        let staged = self.read_index(judge)?;
        self.selection.current.extend(in_head.iter().chain(&staged).map(|found| found.id));

        let mut in_history = Vec::new();
        self.walk_commits(source.head_commit, judge, &mut in_history);
        let tips: Vec<_> =
            source.refs.values().filter_map(|id| Some((*id, self.peel(*id)?))).collect();
        let mut starts = Vec::new();
        for (id, (commit, _)) in &tips {
            // One that the earlier walk didn't reach stays out, or each update would go further back.
            if self.is_held(*commit) || !self.earlier_tips.contains(id) {
                starts.push(*commit);
            }
        }
        self.walk_commits(starts, judge, &mut in_history);
        for (_, (commit, tags)) in tips {
            for tag in tags {
                if self.met.contains(&commit) && self.met.insert(tag) && !self.is_held(tag) {
                    self.selection.history.push((tag, None));
                }
            }
        }
        for (name, id) in &source.refs {
            if self.met.contains(id) {
                self.selection.refs.insert(name.clone(), *id);
            }
        }
        for (commit, parents) in &self.commits {
            if parents.iter().any(|id| !self.met.contains(id) && !self.is_held(*id)) {
                self.selection.shallow.insert(*commit);
            }
        }

        // Only now is it known which contents have had a hidden name.
        self.selection.hidden = std::mem::take(&mut self.trees.hidden);
        self.choose(in_head, MAX_CURRENT_BYTES, true);
        self.choose(in_history, MAX_HISTORY_BYTES, true);
        self.choose(staged, MAX_CURRENT_BYTES, false);
        Ok((self.selection, self.met))
    }

    /// Keeps the open entries, and returns their blobs.
    fn read_index(&mut self, judge: &mut Judge) -> Result<Vec<Found>, Failure> {
        let git = &self.source.git;
        let index = match Index::open(&git.path().join("index")) {
            Ok(index) => index,
            // libgit2 reads no split or sparse index. Staged changes then look unstaged.
            Err(_) => {
                let mut index = Index::new()?;
                if let Some(head) = self.source.head_commit {
                    index.read_tree(&git.find_commit(head)?.tree()?)?;
                }
                index
            }
        };
        let mut blobs = Vec::new();
        for entry in index.iter() {
            let is_hidden = judge.hides(&entry.path);
            match entry.mode {
                SUBMODULE => {}
                _ if is_hidden => self.trees.hide(entry.id, ObjectType::Blob),
                _ => blobs.push(Found::new(entry.id, ObjectType::Blob, &entry.path)),
            }
            if !is_hidden {
                self.selection.index.push(entry);
            }
        }
        Ok(blobs)
    }

    /// The commit that a ref names, and the tags on the way to it. A tag of a blob has no path to judge.
    fn peel(&self, mut id: Oid) -> Option<(Oid, Vec<Oid>)> {
        let mut tags = Vec::new();
        loop {
            match self.objects.read_header(id).ok()?.1 {
                ObjectType::Commit => return Some((id, tags)),
                ObjectType::Tag => tags.push(id),
                _ => return None,
            }
            id = self.source.git.find_tag(id).ok()?.target_id();
        }
    }

    /// Goes back from `starts`, newest first, until it meets the earlier stand-in or a limit.
    fn walk_commits(
        &mut self,
        starts: impl IntoIterator<Item = Oid>,
        judge: &mut Judge,
        open: &mut Vec<Found>,
    ) {
        let mut next: Vec<Oid> = starts.into_iter().collect();
        let mut queued = HashSet::new();
        let mut queue = BinaryHeap::new();
        for _ in 0..MAX_COMMITS {
            for id in next.drain(..) {
                if self.is_held(id) {
                    self.met.insert(id);
                } else if !self.met.contains(&id)
                    && queued.insert(id)
                    // A shallow clone lacks some.
                    && let Ok(commit) = self.source.git.find_commit(id)
                {
                    let parents: Vec<_> = commit.parent_ids().collect();
                    queue.push((commit.time().seconds(), id, commit.tree_id(), parents));
                }
            }
            let Some((_, id, tree, parents)) = queue.pop() else { return };
            self.trees.walk(tree, judge, open);
            if self.trees.is_spent() {
                return;
            }
            self.met.insert(id);
            self.selection.history.push((id, None));
            next.extend(&parents);
            self.commits.push((id, parents));
        }
    }

    /// Adds what isn't withheld, while there is `room` for blobs. `lasting` is whether it is history.
    fn choose(&mut self, candidates: Vec<Found>, mut room: usize, lasting: bool) {
        for Found { id, kind, name } in candidates {
            let is_hidden = self.selection.hidden.contains_key(&id);
            let is_withheld = is_hidden && !self.selection.current.contains(&id);
            if is_withheld || self.chosen.contains(&id) || self.is_held(id) {
                continue;
            }
            // A partial clone lacks some.
            let Ok((size, real_kind)) = self.objects.read_header(id) else { continue };
            if real_kind != kind {
                continue;
            }
            if kind == ObjectType::Blob {
                if size > room.min(MAX_FILE_BYTES) {
                    continue;
                }
                room -= size;
            }
            self.chosen.insert(id);
            match lasting && !is_hidden {
                true => self.selection.history.push((id, name)),
                false => self.selection.passing.push((id, name)),
            }
        }
    }
}
