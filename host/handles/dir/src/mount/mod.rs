//! A grant as a WASI preopen.
//!
//! `wasi` takes the place of wasmtime's file system, so that each path is judged as a handle's is.
//! WASI can't tell a program that entries were left out, or why. So a mount that is known at load
//! to hold `.git`, Haft's own files or what the operator denied is refused there, with the fix.

mod operations;
mod wasi;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use haft_sandbox::{CallState, Grant, SlotAccess};
use haft_types::{
    Closed, Freshness, Protection, ToolError,
    config::{ConfigError, Node},
    fold_path, is_within,
};
pub(crate) use wasi::link;

use crate::{DirGrant, Workspace, rules::Right};

const MAX_ENTRIES: usize = 1_000_000;

/// A call's mounts, and what it has opened in them.
#[derive(Default)]
struct Mounts {
    all: Vec<Mount>,
    /// By descriptor: the index of its mount, and its absolute path.
    directories: HashMap<u32, (usize, PathBuf)>,
    /// The same for files.
    files: HashMap<u32, (usize, PathBuf)>,
}

struct Mount {
    grant: Arc<DirGrant>,
    dir: Arc<cap_std::fs::Dir>,
    slot: Arc<SlotAccess>,
    writable: bool,
    /// Opened at first use.
    workspace: Option<Arc<Workspace>>,
}

pub(crate) fn check_table(
    table: &Node<'_>,
    mount: &str,
    access: &[Right],
) -> Result<(), ConfigError> {
    let is_plain =
        mount == "/" || mount.split('/').skip(1).all(|name| !["", ".", ".."].contains(&name));
    if !mount.starts_with('/') || !is_plain {
        return Err(table.error_at(
            "mount",
            "`mount` is a plain absolute path in the sandbox, such as \"/data\"",
        ));
    }
    if !access.contains(&Right::Read) {
        return Err(
            table.error_at("access", "a mounted directory can always be read. Add \"read\"")
        );
    }
    match ["deny", "max_write"].into_iter().find(|key| table.get(key).is_some()) {
        Some(key) => Err(table.error_at(
            key,
            format!(
                "`{key}` can't be enforced on a mount. Remove one of the two, and mount a \
                 directory that the plugin may have whole"
            ),
        )),
        None => Ok(()),
    }
}

/// Runs once every grant has added its fences.
pub(crate) fn check_contents(grant: &DirGrant) -> Result<(), String> {
    let guard = grant.shared.fences.guard(std::slice::from_ref(&grant.rules), Freshness::Recent);
    let fences = guard.fences();
    let writable = grant.allows("write");
    let refuse = |path: &Path, what: &str| {
        Err(format!(
            "{} can't be mounted, as a mount can't {what} {}. Mount a directory that doesn't hold \
             it",
            grant.path.display(),
            path.display()
        ))
    };
    let inside = |path: &&Path| is_within(&fold_path(path), &grant.folded);
    // These count even before they exist.
    if let Some(hidden) = fences.own.paths(Protection::Hidden).find(inside) {
        return refuse(hidden, "hide");
    }
    let mut fixed = fences
        .own
        .paths(Protection::Frozen)
        .chain(fences.own.paths(Protection::Pinned).filter(|path| *path != grant.path));
    let within_frozen =
        fences.own.paths(Protection::Frozen).find(|path| grant.path.starts_with(path));
    if writable && let Some(fixed) = fixed.find(inside).or(within_frozen) {
        return refuse(fixed, "be writable and protect");
    }
    if guard.hides(&grant.path).is_some() && !guard.is_passage(&grant.path) {
        return refuse(&grant.path, "hide");
    }

    let mut pending = vec![grant.path.clone()];
    let mut seen = 0;
    while let Some(directory) = pending.pop() {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            match guard.locks(&path) {
                Some(Closed::Git) => return refuse(&path, "hide"),
                Some(Closed::Denied(_)) if !guard.is_passage(&path) => {
                    return refuse(&path, "hide");
                }
                Some(Closed::Own) if writable => return refuse(&path, "be writable and protect"),
                _ => {}
            }
            pending.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then_some(path));
            seen += 1;
            if seen > MAX_ENTRIES {
                return Err(format!(
                    "{} has more than {MAX_ENTRIES} entries, too many to check for a mount. Mount \
                     a part of it",
                    grant.path.display()
                ));
            }
        }
    }
    Ok(())
}

/// Gives the call its mount, if the grant has one.
pub(crate) fn open(
    grant: Arc<DirGrant>,
    slot: &Arc<SlotAccess>,
    state: &mut CallState,
) -> Result<(), ToolError> {
    let Some(mount) = grant.mount.as_ref().filter(|_| slot.has("read")) else { return Ok(()) };
    let writable = grant.reach(slot).effects.writes;
    // `current_dir` refuses a path that a link has taken the place of.
    let dir = grant.current_dir().map_err(|error| {
        ToolError::unavailable(format!(
            "the directory for {mount} can't be opened ({error}). Ask the operator to check it."
        ))
    })?;
    let mount = Mount { grant, dir, slot: slot.clone(), writable, workspace: None };
    state.local::<Mounts>().all.push(mount);
    Ok(())
}
