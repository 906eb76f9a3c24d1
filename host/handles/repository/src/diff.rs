//! Comparing two sides, without the files that are closed.

use git2::{Diff, DiffFindOptions, DiffOptions, Patch, Tree};
use haft_types::Code;

pub(crate) use crate::host::wit::Side;
use crate::{
    host::wit::Comparison,
    omissions::Action,
    repo::{Repo, Result, UNFETCHED, as_path, filter, lossy, refuse},
    status::{change, paths},
    wanted::Wanted,
};

pub(crate) const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_PATCH_BYTES: usize = 16 << 20;

/// What a comparison is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Only its list of changes.
    List,
    /// Its patches, with so many lines around each change.
    Show { context: u32 },
    /// An approval. An agent can write `.gitattributes`, so that has no say in what is text.
    Review,
}

impl Repo<'_> {
    pub(crate) fn diff(
        &self,
        old: &Side,
        new: &Side,
        only: &[String],
        context: u32,
        first: usize,
        bytes: usize,
    ) -> Result<Comparison> {
        let diff = self.compare(old, new, &self.wanted(only)?, Purpose::Show { context })?;
        let mut patches = Vec::new();
        let mut size = 0;
        for (index, delta) in diff.deltas().enumerate().skip(first) {
            if size >= bytes.min(MAX_PATCH_BYTES) {
                break;
            }
            self.keep_going()?;
            let [path, old_path] = paths(&delta).map(as_path);
            let header = || format!("diff --git a/{} b/{}\n", old_path.display(), path.display());
            let patch = match filter(&self.git, path).filter(|_| matches!(new, Side::WorkTree)) {
                Some(filter) => {
                    format!("{}It can't be compared, as it needs a filter ({filter}).\n", header())
                }
                None if delta.status() == git2::Delta::Conflicted => {
                    format!("{}It has a conflict, which is marked in the file.\n", header())
                }
                None => match Patch::from_diff(&diff, index) {
                    Ok(Some(mut patch)) => lossy(&patch.to_buf()?),
                    Ok(None) => header(),
                    Err(error) if self.is_unfetched(&error) => {
                        format!("{}It can't be compared: {UNFETCHED}\n", header())
                    }
                    Err(error) => return Err(error.into()),
                },
            };
            size += patch.len();
            patches.push(patch);
        }
        Ok(Comparison { changes: diff.deltas().map(|delta| change(&delta)).collect(), patches })
    }

    pub(crate) fn compare(
        &self,
        old: &Side,
        new: &Side,
        only: &[Wanted<'_>],
        purpose: Purpose,
    ) -> Result<Diff<'_>> {
        let context = match purpose {
            Purpose::List => 0,
            Purpose::Show { context } => context,
            Purpose::Review => 3,
        };
        let options = || {
            let mut options = DiffOptions::new();
            // As one change, a link that became a file would have a patch with no contents.
            options
                .context_lines(context)
                .max_size(MAX_FILE_BYTES as i64)
                .include_typechange(purpose == Purpose::List)
                .force_text(purpose == Purpose::Review)
                .indent_heuristic(true)
                .disable_pathspec_match(true);
            options
        };
        let mut diff = self.between(old, new, &mut options())?;
        let is_wanted = |path: &&[u8]| self.selects(only, as_path(path), Action::Show);
        let wanted: Vec<Vec<u8>> =
            diff.deltas().map(|delta| paths(&delta)[0]).filter(is_wanted).map(Vec::from).collect();
        // Before renames are found, as a rename's patch would show the old file's lines.
        if wanted.len() < diff.deltas().len() {
            let mut narrowed = options();
            for path in &wanted {
                narrowed.pathspec(&path[..]);
            }
            diff = if wanted.is_empty() {
                self.git.diff_tree_to_tree(None, None, None)?
            } else {
                self.between(old, new, &mut narrowed)?
            };
            // A path that was a file on one side and a directory on the other brings all that is in it.
            if diff.deltas().any(|delta| self.hides(as_path(paths(&delta)[0]))) {
                return refuse(
                    Code::Denied,
                    "this comparison can't be made without a hidden file. Name the paths to compare.",
                );
            }
        }
        diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
        Ok(diff)
    }

    fn between(&self, old: &Side, new: &Side, options: &mut DiffOptions) -> Result<Diff<'_>> {
        Ok(match (old, new) {
            (Side::Index, Side::WorkTree) => self.git.diff_index_to_workdir(None, Some(options))?,
            (_, Side::Index) => {
                self.git.diff_tree_to_index(self.tree(old)?.as_ref(), None, Some(options))?
            }
            (_, Side::WorkTree) => {
                self.git.diff_tree_to_workdir_with_index(self.tree(old)?.as_ref(), Some(options))?
            }
            _ => self.git.diff_tree_to_tree(
                self.tree(old)?.as_ref(),
                self.tree(new)?.as_ref(),
                Some(options),
            )?,
        })
    }

    fn tree(&self, side: &Side) -> Result<Option<Tree<'_>>> {
        let commit = match side {
            Side::Revision(revision) if revision == "HEAD" => self.head()?,
            Side::Revision(revision) => Some(self.commit(revision)?),
            Side::ParentOf(revision) => self.commit(revision)?.parents().next(),
            Side::MergeBase((one, other)) => Some(self.git.find_commit(
                self.git.merge_base(self.commit(one)?.id(), self.commit(other)?.id())?,
            )?),
            Side::Index | Side::WorkTree => {
                return refuse(Code::InvalidArguments, "the older side must come first.");
            }
        };
        Ok(commit.map(|commit| commit.tree()).transpose()?)
    }
}
