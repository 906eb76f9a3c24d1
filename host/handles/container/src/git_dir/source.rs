//! The real repository behind a `.git`, and what it holds at this moment.
//!
//! Anyone who could write in the mount may have made that `.git`. So it is used only if all that it
//! leads to belongs to this work tree.

use std::{
    collections::BTreeMap,
    fs,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use git2::{Config, Oid, Reference, Repository};
use haft_types::id;

use super::Failure;

const COPIED_REFS: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/remotes/"];
/// The settings in `[core]` that decide whether a file counts as changed, or how a commit is named.
const COPIED_SETTINGS: [&str; 7] =
    ["filemode", "symlinks", "ignorecase", "precomposeunicode", "autocrlf", "eol", "abbrev"];
/// For a file that names a directory, and for `info/exclude`.
const MAX_TEXT_BYTES: u64 = 1 << 20;

pub(super) struct Source {
    pub git: Repository,
    pub work_tree: PathBuf,
    /// The text of `HEAD`.
    pub head: String,
    /// `None` before the first commit.
    pub head_commit: Option<Oid>,
    pub refs: BTreeMap<String, Oid>,
    pub config: String,
    pub exclude: String,
    /// When the index was written. It is read later, so this is never too new.
    pub index_time: Option<SystemTime>,
    /// Changes when a shallow clone may have gained what it lacked.
    pub depth: String,
    /// Changes when any of the above does.
    pub fingerprint: String,
}

impl Source {
    pub(super) fn open(dot_git: &Path) -> Result<Self, Failure> {
        let work_tree = dot_git.parent().unwrap_or(dot_git).to_owned();
        let git = Repository::open_bare(locate(dot_git, &work_tree)?)?;

        let (head, head_commit) = read_head(&git)?;
        let refs = read_refs(&git)?;
        let config = settings(&git.config()?);
        let exclude = read_text(&git.commondir().join("info/exclude")).unwrap_or_default();
        let index = git.path().join("index");
        let index_time = index.metadata().and_then(|index| index.modified()).ok();
        let depth = stamp(&git.commondir().join("shallow"));
        let state = (&head, head_commit, &refs, &config, &exclude, stamp(&index), &depth);
        let fingerprint = id::digest([format!("{state:?}").as_bytes()])[7..39].to_owned();
        Ok(Self {
            git,
            work_tree,
            head,
            head_commit,
            refs,
            config,
            exclude,
            index_time,
            depth,
            fingerprint,
        })
    }

    /// Fails if objects could come from another repository. It lists them all, so it is for when some will be read.
    pub(super) fn check_objects(&self) -> Result<(), Failure> {
        let objects = self.git.commondir().join("objects");
        if objects.join("info/alternates").metadata().is_ok_and(|file| file.len() > 0) {
            return Err(Failure::Repository(
                "it borrows objects from another repository. Run `git repack -a -d`, and remove \
                 objects/info/alternates"
                    .into(),
            ));
        }
        require_no_links(&objects)
    }
}

/// The text of `HEAD`, and the commit that it names.
fn read_head(git: &Repository) -> Result<(String, Option<Oid>), Failure> {
    let head = git.find_reference("HEAD")?;
    let commit = head.resolve().ok().and_then(|head| head.target());
    match (head.symbolic_target()?, commit) {
        (Some(branch), _) if is_copied(branch) => Ok((format!("ref: {branch}\n"), commit)),
        (_, Some(id)) => Ok((format!("{id}\n"), commit)),
        _ => Err(Failure::Repository("its HEAD names no branch".into())),
    }
}

fn read_refs(git: &Repository) -> Result<BTreeMap<String, Oid>, Failure> {
    let mut refs = BTreeMap::new();
    for reference in git.references()?.flatten() {
        if let Ok(name) = str::from_utf8(reference.name_bytes())
            && is_copied(name)
            && let Some(target) = reference.target().or_else(|| reference.resolve().ok()?.target())
        {
            refs.insert(name.to_owned(), target);
        }
    }
    Ok(refs)
}

fn is_copied(name: &str) -> bool {
    COPIED_REFS.iter().any(|start| name.starts_with(start)) && Reference::is_valid_name(name)
}

/// The git directory that `dot_git` is, or leads to.
fn locate(dot_git: &Path, work_tree: &Path) -> Result<PathBuf, Failure> {
    let refuse = |why: &str| Failure::Repository(why.into());
    let follow =
        |from: &Path, to: &str| from.join(to.trim_end_matches(['\r', '\n'])).canonicalize().ok();
    let follow_file = |from: &Path, name: &str| follow(from, &read_text(&from.join(name))?);

    let directory = match read_text(dot_git) {
        Some(text) => text.strip_prefix("gitdir: ").and_then(|path| follow(work_tree, path)),
        None => dot_git.canonicalize().ok(),
    };
    let directory = directory
        .filter(|path| path.is_dir())
        .ok_or_else(|| refuse("it leads to no repository"))?;
    let is_linked = directory.join("commondir").symlink_metadata().is_ok();
    let common = match is_linked {
        false => directory.clone(),
        true => follow_file(&directory, "commondir")
            .filter(|common| directory.parent() == Some(&common.join("worktrees")))
            .ok_or_else(|| refuse("its `commondir` names a repository that it isn't part of"))?,
    };
    for name in ["HEAD", "index"] {
        require_no_links(&directory.join(name))?;
    }
    for name in ["config", "info", "packed-refs", "refs"] {
        require_no_links(&common.join(name))?;
    }

    // A linked worktree's directory names its `.git` file, and a submodule's names its work tree.
    let belongs_here = if is_linked {
        let named = read_text(&directory.join("gitdir"));
        named.and_then(|path| follow(&directory, Path::new(&path).parent()?.to_str()?))
    } else if directory == dot_git {
        Some(work_tree.into())
    } else {
        let named = Config::open(&directory.join("config"))?.get_string("core.worktree");
        named.ok().and_then(|path| follow(&directory, &path))
    };
    if belongs_here.as_deref() != Some(work_tree) {
        return Err(refuse(
            "the repository that it leads to doesn't name this work tree. For a worktree that was \
             moved, run `git worktree repair`; otherwise set `core.worktree`",
        ));
    }
    Ok(directory)
}

/// Fails unless `top` is missing, or it and all within it are plain files and directories.
fn require_no_links(top: &Path) -> Result<(), Failure> {
    let Ok(found) = top.symlink_metadata() else { return Ok(()) };
    let mut pending = vec![(top.to_owned(), found.file_type())];
    while let Some((path, kind)) = pending.pop() {
        if kind.is_dir() {
            let entries = match fs::read_dir(&path) {
                Ok(entries) => entries,
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
                Err(error) => {
                    return Err(Failure::Repository(format!("{}: {error}", path.display())));
                }
            };
            for entry in entries.flatten() {
                if let Ok(kind) = entry.file_type()
                    && !kind.is_file()
                {
                    pending.push((entry.path(), kind));
                }
            }
        } else if !kind.is_file() {
            return Err(Failure::Repository(format!(
                "{} is a link or a special file, which could lead out of the repository",
                path.display()
            )));
        }
    }
    Ok(())
}

/// `None` for anything but a plain file of text.
fn read_text(path: &Path) -> Option<String> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let found = file.metadata().ok()?;
    if !found.is_file() || found.len() > MAX_TEXT_BYTES {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Changes whenever git replaces the file.
fn stamp(path: &Path) -> String {
    let found = path.metadata().ok();
    format!("{:?}", found.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec())))
}

fn settings(real: &Config) -> String {
    let mut config = String::from("[core]\n\trepositoryformatversion = 0\n\tbare = false\n");
    for key in COPIED_SETTINGS {
        if let Ok(value) = real.get_string(&format!("core.{key}"))
            && (1..=6).contains(&value.len())
            && value.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            config.push_str(&format!("\t{key} = {value}\n"));
        }
    }
    config
}
