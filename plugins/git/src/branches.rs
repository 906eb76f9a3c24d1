//! Branches.

use haft_sdk::{
    Read, Result,
    fit::count,
    repository::{Branch, Delete, Push, Repositories},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Which, given, notes, page, short};

#[derive(Deserialize, JsonSchema)]
pub struct ListBranches {
    #[serde(flatten)]
    which: Which,
    /// Default "local".
    branch_type: Option<BranchType>,
    /// A commit.
    contains: Option<String>,
    /// A commit.
    not_contains: Option<String>,
    /// From the previous page. Change nothing else.
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum BranchType {
    Local,
    Remote,
    All,
}

#[derive(Serialize, JsonSchema)]
pub struct Branches {
    summary: String,
    /// Null if it isn't among them.
    current: Option<String>,
    branches: Vec<String>,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// List branches. Remote ones are as of the last fetch, which no tool makes. To add one use
/// create_branch.
#[tool]
pub fn branch(repository: Repositories<Read>, args: ListBranches) -> Result<Branches> {
    let mut found = repository
        .at(args.which.path())?
        .branches(given(&args.contains), given(&args.not_contains))?;
    found.retain(|branch| match args.branch_type {
        None | Some(BranchType::Local) => !branch.remote,
        Some(BranchType::Remote) => branch.remote,
        Some(BranchType::All) => true,
    });
    let total = found.len();
    let skip = page::skip(&args.cursor)?;
    let current = found.iter().find(|branch| branch.current).map(|branch| branch.name.clone());
    let mut branches: Vec<_> = found.into_iter().skip(skip).map(|branch| branch.name).collect();
    branches.truncate(page::fitting(
        &branches,
        if skip == 0 { page::room().min(2000) } else { page::room() },
    ));
    let cursor =
        Some(skip + branches.len()).filter(|next| *next < total).map(|next| next.to_string());
    let more = if cursor.is_some() { " Pass `cursor` for more." } else { "" };
    Ok(Branches {
        summary: format!("{}.{more}", count(total, "branch", "branches")),
        current,
        branches,
        cursor,
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Done {
    summary: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct CreateBranch {
    #[serde(flatten)]
    which: Which,
    branch_name: String,
    /// A branch or commit. Default HEAD.
    base_branch: Option<String>,
}

/// Create a branch, unless it exists. To switch to it use checkout.
#[tool]
pub fn create_branch(repository: Repositories<Branch>, args: CreateBranch) -> Result<Done> {
    let name = &args.branch_name;
    let base = given(&args.base_branch).unwrap_or("HEAD");
    let is_new = repository.at(args.which.path())?.create_branch(name, base)?;
    Ok(Done {
        summary: if is_new {
            format!("Created {name} from {base}. Check it out to work on it.")
        } else {
            format!("{name} already exists, and was left where it is.")
        },
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Named {
    #[serde(flatten)]
    which: Which,
    branch_name: String,
}

/// Switch to an existing local branch. Uncommitted changes come along, and if any would be
/// overwritten, nothing happens. Hidden and read-only files stay as they are.
#[tool]
pub fn checkout(repository: Repositories<Branch>, args: Named) -> Result<Done> {
    let repository = repository.at(args.which.path())?;
    repository.checkout(&args.branch_name)?;
    Ok(Done { summary: format!("Now on {}.{}", args.branch_name, notes(&repository)) })
}

/// Delete a local branch whose commits are all in the current one.
#[tool]
pub fn delete_branch(repository: Repositories<Delete>, args: Named) -> Result<Done> {
    let was = repository.at(args.which.path())?.delete_branch(&args.branch_name)?;
    Ok(Done { summary: format!("Deleted {}, which was at {}.", args.branch_name, short(&was)) })
}

#[derive(Deserialize, JsonSchema)]
pub struct PushBranch {
    #[serde(flatten)]
    which: Which,
    /// Default: the current one.
    branch_name: Option<String>,
}

/// Push a local branch, under its own name, to the remote that the operator chose. It never forces.
#[tool(task = haft_sdk::Task::long())]
pub fn push(repository: Repositories<Push>, args: PushBranch) -> Result<Done> {
    let name = given(&args.branch_name);
    let sent = repository.at(args.which.path())?.push(name)?;
    let name = name.unwrap_or("the current branch");
    Ok(Done {
        summary: if sent {
            format!("Pushed {name}.")
        } else {
            format!("The remote already has {name}.")
        },
    })
}
