//! A build's context: the Dockerfile's directory, without what is hidden or in `.dockerignore`.

use std::{
    fs::File,
    io::{self, Seek},
    path::Path,
};

use globset::{GlobBuilder, GlobMatcher};
use haft_types::{Freshness, Lists, Rules, SharedFences, text};

use crate::{
    mounts::{Reason, Withheld},
    profile::Profile,
    tree::{Entry, Kind, Tree},
};

/// Its name in the archive, where no ignore rule can leave it out.
pub(super) const DOCKERFILE: &str = ".haft.Dockerfile";

const MAX_BYTES: u64 = 2 << 30;

/// The `allow` of the profile's mounts holds here too, as its commands can read the image.
pub(super) fn archive(
    dockerfile: &Path,
    profile: &Profile,
    fences: &SharedFences,
) -> Result<(File, Withheld), String> {
    let text = |error: io::Error| error.to_string();
    let dockerfile = dockerfile.canonicalize().map_err(text)?;
    let root = dockerfile.parent().unwrap_or(&dockerfile);
    let rules = ignore_rules(root)?;
    let has_exceptions = rules.iter().any(|(_, ignores)| !ignores);

    let mut archive = tar::Builder::new(tempfile::tempfile().map_err(text)?);
    archive.follow_symlinks(false);
    // Docker refuses the entries that a file with holes would get.
    archive.sparse(false);
    archive.append_path_with_name(&dockerfile, DOCKERFILE).map_err(text)?;
    // The directory needn't be granted to anything, and the defaults hold in it all the same.
    let own = Rules::new(root, root, Lists::default()).map_err(|(_, why)| why)?;
    let everywhere = fences.get();
    let fences = SharedFences::default();
    fences.change(|fences| {
        fences.clone_from(&everywhere);
        fences.add(&own);
    });
    let mut held: Vec<_> = profile.mounts.iter().map(|mount| mount.rules.clone()).collect();
    held.push(own);
    let guard = fences.guard(&held, Freshness::Now);
    let mut withheld = Withheld::default();
    let tree = Tree::open(root).map_err(text)?;
    tree.walk(None, &mut |entry, name, stamp| {
        // The last rule that matches the path, or a directory above it, decides.
        let ignored = rules
            .iter()
            .rev()
            .find(|(glob, _)| {
                name.ancestors().any(|part| !part.as_os_str().is_empty() && glob.is_match(part))
            })
            .is_some_and(|(_, ignores)| *ignores);
        let path = root.join(name);
        if let Some(reason) = Reason::of(&guard, &path, stamp) {
            if !ignored {
                withheld.add(name, reason);
            }
            return Ok(false);
        }
        if !ignored && matches!(stamp.kind, Kind::Directory | Kind::File) {
            add(&mut archive, entry, name)
                .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        }
        Ok(!ignored || has_exceptions)
    })
    .map_err(text)?;
    let mut file = archive.into_inner().map_err(text)?;
    file.rewind().map_err(text)?;
    Ok((file, withheld))
}

fn add(archive: &mut tar::Builder<File>, entry: &Entry<'_>, name: &Path) -> io::Result<()> {
    let mut file = entry.open()?;
    let found = file.metadata()?;
    if archive.get_mut().stream_position()? + found.len() > MAX_BYTES {
        return Err(io::Error::other(
            "with it, the Dockerfile's directory holds more than 2GiB. List what the build doesn't need in .dockerignore",
        ));
    }
    if found.is_dir() {
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&found);
        archive.append_data(&mut header, name, io::empty())
    } else {
        archive.append_file(name, &mut file)
    }
}

/// Each glob, and whether it ignores rather than makes an exception.
fn ignore_rules(root: &Path) -> Result<Vec<(GlobMatcher, bool)>, String> {
    let bytes = std::fs::read(root.join(".dockerignore")).unwrap_or_default();
    let text = text::decode(&bytes).ok_or("its .dockerignore is not UTF-8. Save it as UTF-8")?;
    let rule = |line: &str| {
        let pattern = line.trim_start_matches('!').trim_start_matches("./").trim_matches('/');
        let glob = GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .map_err(|error| format!("in .dockerignore, {error}"))?;
        Ok((glob.compile_matcher(), !line.starts_with('!')))
    };
    text.split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(rule)
        .collect()
}
