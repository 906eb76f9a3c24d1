//! The files that a search reads.

use haft_sdk::{Dir, Read, Result, context, dir::Kind};

use super::{Found, Next, Walk, locate};
use crate::{paths::below, text::TextFile};

/// Visits the text files that git wouldn't ignore and `wanted` accepts: under `path`, or in every
/// granted directory. A file that `path` names is visited whatever its name.
///
/// Returns the end of a summary, which says what was left out.
pub fn text_files(
    workspace: &Dir<Read>,
    path: Option<&str>,
    wanted: impl Fn(&Found<'_>) -> bool,
    mut visit: impl FnMut(&str, TextFile, &dyn Fn() -> bool) -> Result<()>,
) -> Result<String> {
    let mut walk = Walk::new(workspace, true);
    let stop_at = walk.stop_at;
    let has_time = move || context::time_left() > stop_at;
    let bases = match path.filter(|path| !path.is_empty()) {
        Some(path) => match locate(workspace, path)? {
            found if found.kind == Kind::Directory => vec![found.path],
            found => {
                let file = TextFile::open(workspace, path, None)?.require_text()?;
                visit(&found.path, file, &has_time)?;
                Vec::new()
            }
        },
        None => outermost_roots(workspace),
    };
    let mut files = 0;
    for base in &bases {
        let walked = walk.run(base, None, &mut |found| {
            if found.kind != Kind::File || !wanted(found) {
                return Next::Continue;
            }
            files += 1;
            if files % 1000 == 0 {
                context::progress(files, None, "files searched");
            }
            let visited = TextFile::open(workspace, found.absolute, None).and_then(|file| {
                if file.is_binary() { Ok(()) } else { visit(found.absolute, file, &has_time) }
            });
            visited.map_or_else(Next::Failed, |()| Next::Continue)
        });
        match walked {
            Ok(()) => {}
            Err(error) if bases.len() == 1 => return Err(error),
            Err(error) => walk.gaps.failed(base, Kind::Directory, &error),
        }
    }
    walk.gaps.out_of_time = !has_time();
    Ok(walk.gaps.note("name one as `path` to search it"))
}

/// The granted directories, without repeats and those that are inside another.
fn outermost_roots(workspace: &Dir<Read>) -> Vec<String> {
    let roots: Vec<_> = workspace.roots().into_iter().map(|root| root.path).collect();
    let is_covered = |at: usize| {
        roots.iter().enumerate().any(|(other, outer)| {
            below(&roots[at], outer).is_some_and(|rest| !rest.is_empty() || other < at)
        })
    };
    (0..roots.len()).filter(|at| !is_covered(*at)).map(|at| roots[at].clone()).collect()
}
