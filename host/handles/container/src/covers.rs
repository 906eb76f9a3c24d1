//! What a container must not read in its mounts. Each such path is covered with an empty one.
//!
//! Files come and go, so the mounts are searched each time a container is made.

use std::{
    collections::HashSet,
    fs, io,
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::{Path, PathBuf},
};

use haft_types::{Fences, Protection, fold_path};

use crate::{mounts::Layout, profile::Mount};

/// Each is a mount, and engines slow down with many.
const MAX_COVERS: usize = 500;

pub(crate) struct Cover {
    pub path: PathBuf,
    pub is_dir: bool,
}

/// `writable` is whether the mount is, in this container.
pub(crate) fn find(
    mount: &Mount,
    writable: bool,
    fences: &Fences,
    layout: &Layout,
) -> Result<Vec<Cover>, String> {
    let source = &mount.source;
    let has_globs = fences.denied_in(source).next().is_some();
    let mut covers = Vec::new();
    if has_globs || writable {
        walk(source, &mut |path, _, is_dir| {
            let hidden = is_hidden(path, is_dir, fences);
            // Only what was there at load can be held read-only, so any other .git or config is covered.
            let unheld =
                writable && !layout.held.contains_key(path) && decides_authority(path, fences);
            covers.extend((hidden || unheld).then(|| Cover { path: path.into(), is_dir }));
            !(hidden || unheld || path.ends_with(".git"))
        })?;
    } else {
        let hidden =
            || fences.own.paths(Protection::Hidden).filter(|path| path.starts_with(source));
        let outermost = hidden().filter(|path| {
            path.exists() && !hidden().any(|outer| outer != *path && path.starts_with(outer))
        });
        covers.extend(outermost.map(|path| Cover { path: path.into(), is_dir: path.is_dir() }));
    }
    if writable {
        require_anchors_held(source, fences, layout, &covers)?;
    }
    cover_hard_links(source, fences, &mut covers)?;
    if covers.len() > MAX_COVERS {
        return Err(format!(
            "{} holds more than {MAX_COVERS} denied files. Deny the directories that they are in",
            source.display()
        ));
    }
    Ok(covers)
}

/// Nothing holds a directory that was made after the load, so a command could rename it.
fn require_anchors_held(
    source: &Path,
    fences: &Fences,
    layout: &Layout,
    covers: &[Cover],
) -> Result<(), String> {
    let anchors = fences
        .denied
        .iter()
        .flat_map(|denied| denied.globs.anchors().flatten().map(|anchor| denied.root.join(anchor)));
    for anchor in anchors.filter(|anchor| anchor.starts_with(source) && anchor != source) {
        let is_cover = covers.iter().any(|cover| cover.path == anchor);
        let held = if is_cover { anchor.parent().unwrap_or(source) } else { &anchor };
        if held != source
            && !layout.held.contains_key(held)
            && covers.iter().any(|cover| cover.path.starts_with(&anchor))
        {
            return Err(format!(
                "{} holds denied files, and was made after Haft started. The operator must \
                 restart Haft before a command can write there",
                anchor.display()
            ));
        }
    }
    Ok(())
}

/// `secrets/**` matches only what is inside, but one cover does for all of it.
pub(crate) fn is_hidden(path: &Path, is_dir: bool, fences: &Fences) -> bool {
    fences.hides_name(path) || (is_dir && fences.hides_name(&path.join("\u{1}")))
}

fn decides_authority(path: &Path, fences: &Fences) -> bool {
    let folded = fold_path(path);
    folded.ends_with("/.git") || fences.own.protection(&folded) == Some(Protection::Frozen)
}

fn cover_hard_links(source: &Path, fences: &Fences, covers: &mut Vec<Cover>) -> Result<(), String> {
    let mut linked = HashSet::new();
    let mut note = |path: &Path| {
        linked.extend(
            path.symlink_metadata()
                .ok()
                .filter(|found| found.is_file() && found.nlink() > 1)
                .map(|found| found.ino()),
        )
    };
    for cover in covers.iter().filter(|cover| is_hidden(&cover.path, cover.is_dir, fences)) {
        note(&cover.path);
        if cover.is_dir {
            walk(&cover.path, &mut |path, _, _| {
                note(path);
                true
            })?;
        }
    }
    fences.own.paths(Protection::Hidden).for_each(&mut note);
    if linked.is_empty() {
        return Ok(());
    }
    let covered: HashSet<PathBuf> = covers.iter().map(|cover| cover.path.clone()).collect();
    walk(source, &mut |path, inode, is_dir| {
        let open = !covered.contains(path);
        covers.extend(
            (open && !is_dir && linked.contains(&inode))
                .then(|| Cover { path: path.into(), is_dir }),
        );
        open
    })
}

/// Visits all but links, with each one's inode and whether it is a directory. `visit` says whether to go inside.
pub(crate) fn walk(
    top: &Path,
    visit: &mut dyn FnMut(&Path, u64, bool) -> bool,
) -> Result<(), String> {
    let mut pending = vec![top.to_path_buf()];
    while let Some(directory) = pending.pop() {
        let entries = match fs::read_dir(&directory) {
            Ok(entries) => entries,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                continue;
            }
            // A command could make its owner's directory readable again, with whatever is denied in it.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied
                    && directory
                        .metadata()
                        .is_ok_and(|found| found.uid() != rustix::process::geteuid().as_raw()) =>
            {
                continue;
            }
            Err(error) => {
                return Err(format!(
                    "{} can't be searched for denied files: {error}",
                    directory.display()
                ));
            }
        };
        for entry in entries.flatten() {
            if let Ok(kind) = entry.file_type()
                && !kind.is_symlink()
            {
                let path = entry.path();
                if visit(&path, entry.ino(), kind.is_dir()) && kind.is_dir() {
                    pending.push(path);
                }
            }
        }
    }
    Ok(())
}
