//! Reading one file or directory from a commit or the index.

use std::{collections::BTreeSet, path::Path};

use git2::{ErrorClass, FileMode, ObjectType, Oid, Tree};
use haft_types::{Code, text::clip};

use crate::{
    diff::MAX_FILE_BYTES,
    host::wit::Contents,
    repo::{Repo, Result, as_path, lossy, refuse},
};

impl Repo<'_> {
    pub(crate) fn read(&self, revision: Option<&str>, asked: &str) -> Result<Contents> {
        let path = self.relative(asked)?;
        self.require_visible(asked, &path)?;
        let found = match revision {
            Some(revision) => self.read_tree(&self.commit(revision)?.tree()?, &path)?,
            None => self.read_index(&path)?,
        };
        match found {
            Some(contents) => Ok(contents),
            None => refuse(
                Code::NotFound,
                format!(
                    "{} has no `{}`. Paths start at the top of the repository, and a directory's \
                     path lists it.",
                    clip(revision.unwrap_or("the index"), 200),
                    clip(asked, 200)
                ),
            ),
        }
    }

    fn read_tree(&self, root: &Tree<'_>, path: &Path) -> Result<Option<Contents>> {
        let directory = if path.as_os_str().is_empty() {
            root.clone()
        } else {
            match root.get_path(path) {
                Ok(entry) if entry.kind() == Some(ObjectType::Tree) => {
                    self.git.find_tree(entry.id())?
                }
                Ok(entry) => return self.read_file(path, entry.id(), entry.filemode()).map(Some),
                Err(error) if error.class() == ErrorClass::Tree => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        };
        let names = directory.iter().map(|entry| {
            let slash = if entry.kind() == Some(ObjectType::Tree) { &b"/"[..] } else { b"" };
            [entry.name_bytes(), slash].concat()
        });
        Ok(Some(self.listing(path, names.collect())))
    }

    fn read_index(&self, path: &Path) -> Result<Option<Contents>> {
        let mut names = BTreeSet::new();
        let index = self.git.index()?;
        for entry in index.iter() {
            let Ok(rest) = as_path(&entry.path).strip_prefix(path) else { continue };
            let mut parts = rest.iter();
            let Some(name) = parts.next() else {
                let Some(entry) = index.get_path(path, 0) else {
                    return refuse(
                        Code::Conflict,
                        format!("`{}` has a conflict. Read the file itself.", path.display()),
                    );
                };
                return self.read_file(path, entry.id, entry.mode.cast_signed()).map(Some);
            };
            let slash = if parts.next().is_some() { &b"/"[..] } else { b"" };
            names.insert([name.as_encoded_bytes(), slash].concat());
        }
        let exists = !names.is_empty() || path.as_os_str().is_empty();
        Ok(exists.then(|| self.listing(path, names)))
    }

    fn listing(&self, directory: &Path, names: BTreeSet<Vec<u8>>) -> Contents {
        let shown = names.iter().filter(|name| self.shows(&directory.join(as_path(name))));
        Contents::Directory(shown.map(|name| lossy(name)).collect())
    }

    fn read_file(&self, path: &Path, id: Oid, mode: i32) -> Result<Contents> {
        // What is a passage today may once have been a file.
        if self.hides(path) {
            return self.refuse_closed(&path.to_string_lossy(), path);
        }
        if mode == i32::from(FileMode::Commit) {
            return Ok(Contents::Submodule(id.to_string()));
        }
        let (size, _) = self.git.odb()?.read_header(id)?;
        if size > MAX_FILE_BYTES {
            return refuse(
                Code::Failed,
                format!(
                    "`{}` has {size} bytes there, and the most that can be shown is 8MiB. A \
                     person must use git for it.",
                    path.display()
                ),
            );
        }
        let blob = self.git.find_blob(id)?;
        Ok(if mode == i32::from(FileMode::Link) {
            Contents::Link(lossy(blob.content()))
        } else {
            Contents::File(blob.content().into())
        })
    }
}
