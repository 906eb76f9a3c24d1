//! What can't change in a writable mount.
//!
//! A file is frozen by mounting it read-only over itself, and a directory is pinned in place by
//! mounting it over itself too. The engine follows links in a mount's source, so these are chosen
//! once, at load, from the config alone: a path that a container had made could be swapped for a link.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use haft_types::{Fences, Protection, SharedFences, is_within};

use crate::{
    covers::is_hidden,
    profile::{Mount, Profile},
};

pub(crate) struct Layout {
    /// Paths on the host, each with whether it is read-only. Parents come before their children.
    pub held: BTreeMap<PathBuf, bool>,
}

impl Profile {
    /// Fails, with the fix, where the mounts can't be made safe.
    pub(crate) fn layout(&self, fences: &SharedFences) -> Result<&Layout, String> {
        let layout = self.layout.get_or_init(|| {
            self.check_workdir()?;
            let mut held = BTreeMap::new();
            for mount in &self.mounts {
                check_source(mount, &fences.get())?;
                if mount.writable {
                    hold(mount, &self.lock_file(), &fences.get(), &mut held).map_err(|why| {
                        format!("{} can't be a writable mount: {why}", mount.source.display())
                    })?;
                }
            }
            // Nor may a `dir` handle move a link into the place of one.
            fences.change(|fences| held.keys().for_each(|path| fences.own.pin(path)));
            Ok(Layout { held })
        });
        layout.as_ref().map_err(|why| format!("in the container `{}`, {why}", self.name))
    }

    /// Only what exists can be held, so this is created, empty, before a container could do so.
    pub(crate) fn lock_file(&self) -> PathBuf {
        self.base.join(&self.lock_name)
    }

    /// An engine makes a missing working directory, so a slip would look like an empty project.
    fn check_workdir(&self) -> Result<(), String> {
        let workdir = &self.workdir;
        if self
            .mounts
            .iter()
            .any(|mount| is_within(workdir, &mount.target) || is_within(&mount.target, workdir))
        {
            return Ok(());
        }
        let is_slip = |target: &&str| {
            let start: Vec<_> = workdir.split('/').take(target.split('/').count()).collect();
            strsim::normalized_damerau_levenshtein(
                &start.join("/").to_lowercase(),
                &target.to_lowercase(),
            ) >= 0.75
        };
        match self.mounts.iter().map(|mount| mount.target.as_str()).find(is_slip) {
            Some(target) => Err(format!(
                "the mount is at {target} but the workdir is {workdir}, so commands would find an \
                 empty directory. Spell the two alike"
            )),
            None => Ok(()),
        }
    }
}

fn check_source(mount: &Mount, fences: &Fences) -> Result<(), String> {
    let source = mount.source.display();
    if !mount.source.exists() {
        return Err(format!(
            "the mount's source {source} does not exist. Create it, or correct the path"
        ));
    }
    if mount.source.to_str().is_none() {
        return Err(format!("the mount's source {source} is not UTF-8. Rename it"));
    }
    if fences.hides(&mount.source) {
        return Err(format!(
            "{source} is denied, or is Haft's state or an engine's socket, so it can't be mounted"
        ));
    }
    let frozen =
        fences.own.protection(&haft_types::fold_path(&mount.source)) == Some(Protection::Frozen);
    if mount.writable
        && (frozen || mount.source.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    {
        return Err(format!(
            "{source} is inside .git or is one of Haft's own files, so it can't be a writable \
             mount"
        ));
    }
    Ok(())
}

fn hold(
    mount: &Mount,
    lock_file: &Path,
    fences: &Fences,
    held: &mut BTreeMap<PathBuf, bool>,
) -> Result<(), String> {
    let source = &mount.source;
    let is_inside = |path: &&Path| {
        path.starts_with(source)
            && path != source
            && !path.parent().is_some_and(|parent| fences.hides(parent))
    };
    let mut hold_in_place = |path: &Path, read_only: Option<bool>| {
        for parent in path.ancestors().skip(1).take_while(|parent| parent != source) {
            held.entry(parent.into()).or_insert(false);
        }
        if let Some(read_only) = read_only {
            *held.entry(path.into()).or_default() |= read_only;
        }
    };

    for protection in [Protection::Hidden, Protection::Frozen, Protection::Pinned] {
        for path in fences.own.paths(protection).filter(is_inside) {
            match path.symlink_metadata() {
                Ok(found) if found.is_symlink() => {
                    return Err(format!(
                        "a command could replace the link {}, which the config goes through. Name \
                         what it leads to instead",
                        path.display()
                    ));
                }
                // Hidden paths are covered, and a cover can't be moved either.
                Ok(_) if fences.hides_name(path) => hold_in_place(path, None),
                Ok(_) => hold_in_place(path, Some(protection == Protection::Frozen)),
                Err(_) if path == lock_file => {}
                Err(_) => {
                    return Err(format!(
                        "a command could create {}, which Haft would use. Create it first, or \
                         move it out of the mount",
                        path.display()
                    ));
                }
            }
        }
    }
    if is_inside(&lock_file) {
        hold_in_place(lock_file, Some(true));
    }
    for name in [".git", "haft.toml", "haft.lock"] {
        let path = source.join(name);
        if path.symlink_metadata().is_ok_and(|found| !found.is_symlink())
            && !fences.hides_name(&path)
        {
            hold_in_place(&path, Some(true));
        }
    }
    // Renaming a directory would free what a glob denies under its old name.
    for denied in fences.denied_in(source) {
        for anchor in denied.globs.anchors() {
            let anchor = anchor.map_err(|glob| {
                format!(
                    "a command could rename a directory out from under the deny glob `{glob}`. \
                     Deny a bare name, or spell out the directories"
                )
            })?;
            let directory = denied.root.join(anchor);
            if is_inside(&directory.as_path())
                && directory.canonicalize().is_ok_and(|real| real == directory)
            {
                hold_in_place(&directory, (!is_hidden(&directory, true, fences)).then_some(false));
            }
        }
    }
    Ok(())
}
