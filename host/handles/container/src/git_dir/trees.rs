//! Sorts the files and folders of commits into open and hidden, by their paths.

use std::collections::{BTreeMap, HashSet};

use git2::{ObjectType, Oid, Repository};

use super::{judge::Judge, write::is_no_secret};

/// How many entries of trees are read for one stand-in, and how many of them may differ.
const MAX_READ: usize = 3_000_000;
const MAX_DIFFERENT: usize = 300_000;
const MAX_PATH_BYTES: usize = 4096;

/// A blob or a tree at an open path.
pub(super) struct Found {
    pub id: Oid,
    pub kind: ObjectType,
    pub name: Option<String>,
}

impl Found {
    pub(super) fn new(id: Oid, kind: ObjectType, path: &[u8]) -> Self {
        let name = str::from_utf8(path).ok().filter(|name| !name.contains('\0'));
        Self { id, kind, name: name.map(String::from) }
    }
}

pub(super) struct Trees<'a> {
    git: &'a Repository,
    /// Each object that was found at a hidden path.
    pub hidden: BTreeMap<Oid, ObjectType>,
    /// An object is judged once for each path that it has: its id, and then that path.
    seen: HashSet<Vec<u8>>,
    read: usize,
}

impl<'a> Trees<'a> {
    pub(super) fn new(git: &'a Repository) -> Self {
        Self { git, hidden: BTreeMap::new(), seen: HashSet::new(), read: 0 }
    }

    /// Whether a limit has been reached, so that the last walk may have stopped short.
    pub(super) fn is_spent(&self) -> bool {
        self.read > MAX_READ || self.seen.len() > MAX_DIFFERENT
    }

    pub(super) fn hide(&mut self, id: Oid, kind: ObjectType) {
        if !is_no_secret(id) {
            self.hidden.insert(id, kind);
        }
    }

    /// Adds to `open` what a commit's tree has at open paths, unless an earlier walk found it there.
    pub(super) fn walk(&mut self, root: Oid, judge: &mut Judge, open: &mut Vec<Found>) {
        if !self.seen.insert(root.as_bytes().into()) {
            return;
        }
        open.push(Found::new(root, ObjectType::Tree, b""));
        let mut pending = vec![(root, Vec::new())];
        let mut key = Vec::new();
        while let Some((id, folder)) = pending.pop() {
            // A partial clone lacks some.
            let Ok(tree) = self.git.find_tree(id) else { continue };
            self.read += tree.len();
            if self.is_spent() {
                return;
            }
            for entry in &tree {
                let Some(kind @ (ObjectType::Blob | ObjectType::Tree)) = entry.kind() else {
                    continue;
                };
                let id = entry.id();
                key.clear();
                key.extend_from_slice(id.as_bytes());
                key.extend_from_slice(&folder);
                key.extend_from_slice(entry.name_bytes());
                if kind == ObjectType::Tree {
                    key.push(b'/');
                }
                if key.len() > MAX_PATH_BYTES || self.seen.contains(&key) {
                    continue;
                }
                self.seen.insert(key.clone());
                let path = &key[id.as_bytes().len()..];
                if judge.hides(path) {
                    self.hide(id, kind);
                } else {
                    open.push(Found::new(id, kind, path));
                }
                // A hidden folder is entered too, to learn which contents have a hidden name.
                if kind == ObjectType::Tree {
                    pending.push((id, path.to_vec()));
                }
            }
        }
    }
}
