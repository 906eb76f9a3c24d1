//! Reading trees.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use git2::{Index, ObjectType, Oid, Tree};

use crate::repo::{Repo, Result, as_path};

/// A file, link or submodule that differs between two trees.
pub(crate) struct Difference {
    pub path: PathBuf,
    /// `None` if the newer tree lacks it.
    pub new: Option<Oid>,
}

/// What one tree has under one name.
#[derive(Clone, Copy, Default, PartialEq)]
struct Named {
    directory: Option<Oid>,
    file: Option<(Oid, i32)>,
}

/// An index in memory that holds just a tree's files.
pub(crate) fn index_of(tree: Option<&Tree<'_>>) -> Result<Index> {
    let mut index = Index::new()?;
    if let Some(tree) = tree {
        index.read_tree(tree)?;
    }
    Ok(index)
}

impl Repo<'_> {
    /// What differs between two trees, in the directories that `enters` accepts.
    ///
    /// libgit2's own diff also reads the directories that are the same in both, which is too slow to
    /// do for each commit of a history.
    pub(crate) fn differences(
        &self,
        old: Option<Oid>,
        new: Oid,
        enters: impl Fn(&Path) -> bool,
    ) -> Result<Vec<Difference>> {
        let mut found = Vec::new();
        let mut pending = vec![(PathBuf::new(), [old, Some(new)])];
        while let Some((directory, trees)) = pending.pop() {
            self.keep_going()?;
            let mut names: BTreeMap<Vec<u8>, [Named; 2]> = BTreeMap::new();
            for (side, tree) in trees.into_iter().enumerate() {
                let Some(tree) = tree else { continue };
                for entry in &self.git.find_tree(tree)? {
                    let named = &mut names.entry(entry.name_bytes().into()).or_default()[side];
                    match entry.kind() {
                        Some(ObjectType::Tree) => named.directory = Some(entry.id()),
                        _ => named.file = Some((entry.id(), entry.filemode())),
                    }
                }
            }
            for (name, [old, new]) in names.into_iter().filter(|(_, [old, new])| old != new) {
                let path = directory.join(as_path(&name));
                if old.directory != new.directory && enters(&path) {
                    pending.push((path.clone(), [old.directory, new.directory]));
                }
                if old.file != new.file {
                    found.push(Difference { path, new: new.file.map(|(id, _)| id) });
                }
            }
        }
        Ok(found)
    }
}
