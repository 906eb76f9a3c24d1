//! Writes a stand-in's git directory.

use std::{
    fs::{self, File},
    path::Path,
    sync::LazyLock,
};

use git2::{
    Index, IndexEntry, IndexEntryExtendedFlag, IndexEntryFlag, IndexTime, ObjectType, Oid,
    Repository,
};

use super::{
    Failure,
    cache::{HISTORY, Record},
    judge::Judge,
    select::Selection,
    source::Source,
};

/// What git shows in place of a hidden file.
const NOTICE: &[u8] = b"Haft withheld this file. The operator can add it to the mount's `allow`.\n";

/// Objects that every stand-in has: the notice, the empty tree and the empty file.
const COMMON: [(ObjectType, &[u8]); 3] =
    [(ObjectType::Blob, NOTICE), (ObjectType::Tree, b""), (ObjectType::Blob, b"")];

static COMMON_IDS: LazyLock<[Oid; 3]> = LazyLock::new(|| {
    COMMON.map(|(kind, bytes)| Oid::hash_object(kind, bytes).expect("hashing bytes can't fail"))
});

/// Whether every stand-in has this object, whatever names it has had.
pub(super) fn is_no_secret(id: Oid) -> bool {
    COMMON_IDS.contains(&id)
}

/// Fills `top`, which is new, and returns what the next stand-in must know of it.
pub(super) fn git_dir(
    top: &Path,
    source: &Source,
    selection: Selection,
    judge: &mut Judge,
) -> Result<Record, Failure> {
    for name in ["objects/pack", "objects/info", "refs/heads", "refs/tags", "info"] {
        fs::create_dir_all(top.join(name)).map_err(Failure::home)?;
    }
    let write = |name: &str, text: &str| fs::write(top.join(name), text).map_err(Failure::home);
    write("HEAD", &source.head)?;
    write("config", &source.config)?;
    write("info/exclude", &source.exclude)?;
    write("packed-refs", &packed_refs(&selection))?;
    if !selection.shallow.is_empty() {
        write(
            "shallow",
            &selection.shallow.iter().map(|id| format!("{id}\n")).collect::<String>(),
        )?;
    }
    let packs = write_objects(top, source, &selection)?;
    write_index(&top.join("index"), source, &selection, judge)?;

    let hidden = |wanted: ObjectType| {
        let of_kind = selection.hidden.iter().filter(|(_, kind)| **kind == wanted);
        of_kind.map(|(id, _)| id.to_string()).collect()
    };
    Ok(Record {
        depth: source.depth.clone(),
        packs,
        tips: source.refs.values().chain(&source.head_commit).map(Oid::to_string).collect(),
        shallow: selection.shallow.iter().map(Oid::to_string).collect(),
        hidden_blobs: hidden(ObjectType::Blob),
        hidden_trees: hidden(ObjectType::Tree),
    })
}

/// The refs, and a replacement for each object that is withheld, so that `git log -p` doesn't fail on it.
fn packed_refs(selection: &Selection) -> String {
    let [notice, empty_tree, _] = *COMMON_IDS;
    let mut text = String::new();
    for (name, id) in &selection.refs {
        text.push_str(&format!("{id} {name}\n"));
    }
    for (id, kind) in &selection.hidden {
        if !selection.current.contains(id) {
            let replacement = if *kind == ObjectType::Tree { empty_tree } else { notice };
            text.push_str(&format!("{replacement} refs/replace/{id}\n"));
        }
    }
    text
}

/// Returns the names of the files that hold history.
fn write_objects(
    top: &Path,
    source: &Source,
    selection: &Selection,
) -> Result<Vec<String>, Failure> {
    let history = top.with_file_name(HISTORY).join("pack");
    fs::create_dir_all(&history).map_err(Failure::home)?;
    let mut names = write_pack(&history, source, &selection.history)?;
    if let Some(earlier) = &selection.earlier {
        for name in &earlier.record.packs {
            share(&earlier.history.join("pack"), &history, name)?;
            names.push(name.clone());
        }
    }
    for name in &names {
        share(&history, &top.join("objects/pack"), name)?;
    }
    write_pack(&top.join("objects/pack"), source, &selection.passing)?;

    let stand_in = Repository::open_bare(top).map_err(Failure::home)?;
    for (kind, bytes) in COMMON {
        stand_in.odb().and_then(|objects| objects.write(kind, bytes)).map_err(Failure::home)?;
    }
    Ok(names)
}

fn share(from: &Path, to: &Path, name: &str) -> Result<(), Failure> {
    let from = from.join(name);
    let to = to.join(name);
    fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)).map_err(Failure::home)
}

/// Returns the names of the files that it wrote.
fn write_pack(
    directory: &Path,
    source: &Source,
    objects: &[(Oid, Option<String>)],
) -> Result<Vec<String>, Failure> {
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let mut pack = source.git.packbuilder()?;
    // As many as there are cores.
    pack.set_threads(0);
    for (id, name) in objects {
        pack.insert_object(*id, name.as_deref())?;
    }
    pack.write(directory, 0o444).map_err(|error| match error.class() {
        git2::ErrorClass::Os | git2::ErrorClass::Filesystem => Failure::home(error.message()),
        _ => error.into(),
    })?;
    let name = pack.name()?.unwrap_or_default();
    Ok(vec![format!("pack-{name}.pack"), format!("pack-{name}.idx")])
}

/// The open entries as they are, and each hidden file as `HEAD` has it, marked so that git never looks at it.
fn write_index(
    path: &Path,
    source: &Source,
    selection: &Selection,
    judge: &mut Judge,
) -> Result<(), Failure> {
    let mut index = Index::open(path).map_err(Failure::home)?;
    for entry in &selection.index {
        index.add(entry)?;
    }
    let mut pending = Vec::new();
    if let Some(head) = source.head_commit {
        pending.push((source.git.find_commit(head)?.tree_id(), Vec::new()));
    }
    while let Some((id, folder)) = pending.pop() {
        for entry in &source.git.find_tree(id)? {
            let path = [&folder, entry.name_bytes()].concat();
            if entry.kind() != Some(ObjectType::Tree) {
                if judge.hides(&path) {
                    index.add(&skipped(path, entry.id(), entry.filemode() as u32))?;
                }
            } else if selection.current.contains(&entry.id()) {
                pending.push((entry.id(), [&path, &b"/"[..]].concat()));
            }
        }
    }
    index.write().map_err(Failure::home)?;
    // git trusts an entry's recorded size and time only if the file is older than the index.
    if let Some(time) = source.index_time {
        File::open(path).and_then(|index| index.set_modified(time)).map_err(Failure::home)?;
    }
    Ok(())
}

fn skipped(path: Vec<u8>, id: Oid, mode: u32) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(0, 0),
        mtime: IndexTime::new(0, 0),
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: IndexEntryFlag::EXTENDED.bits(),
        flags_extended: IndexEntryExtendedFlag::SKIP_WORKTREE.bits(),
        path,
    }
}
