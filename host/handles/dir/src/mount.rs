//! A grant as a WASI preopen. A preopen can't hide or protect a file, so one that would have to is refused.

use std::path::Path;

use haft_sandbox::{CallState, Grant, SlotAccess};
use haft_types::{
    Protection, ToolError,
    config::{ConfigError, Node},
    fold_name, fold_path, is_within,
};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::{DirGrant, rules::Right};

const MAX_ENTRIES: usize = 1_000_000;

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
    let (fences, writable) = (grant.shared.fences.get(), grant.allows("write"));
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
    if fences.hides(&grant.path) {
        return refuse(&grant.path, "hide");
    }

    let (mut pending, mut seen) = (vec![grant.path.clone()], 0);
    let has_globs = fences.denied_in(&grant.path).next().is_some();
    while let Some(directory) = pending.pop() {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), fold_name(&entry.file_name().to_string_lossy()));
            if name == ".git" || (has_globs && fences.hides_name(&path)) {
                return refuse(&path, "hide");
            }
            if writable
                && name.starts_with("haft.")
                && fences.own.protection(&fold_path(&path)) == Some(Protection::Frozen)
            {
                return refuse(&path, "be writable and protect");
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

pub(crate) fn open(
    grant: &DirGrant,
    slot: &SlotAccess,
    state: &mut CallState,
    wasi: &mut WasiCtxBuilder,
) -> Result<(), ToolError> {
    let Some(mount) = grant.mount.as_ref().filter(|_| slot.has("read")) else { return Ok(()) };
    let (right, perms) = match grant.effects(slot).writes {
        true => ("write", FsPerms::ReadWrite),
        false => ("read", FsPerms::ReadOnly),
    };
    // `current_dir` refuses a path that a link has taken the place of.
    let opened = grant
        .current_dir()
        .map_err(wasmtime::Error::from)
        .and_then(|_| wasi.preopened_dir(&grant.path, mount, perms).map(drop));
    let opened = opened.map_err(|error| {
        ToolError::unavailable(format!(
            "the directory for {mount} can't be opened ({error}). Ask the operator to check it."
        ))
    });
    // WASI tells the host nothing of single files, so the audit has the mount as a whole.
    state.trail.note(&slot.name, right, mount, &opened);
    opened
}
