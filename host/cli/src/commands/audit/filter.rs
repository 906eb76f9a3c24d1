//! The flags that narrow `haft audit`.

use haft_store::AuditFilter;
use haft_types::time;

use crate::{
    args::FilterArgs,
    failure::{Failure, Result},
};

pub fn parse(args: &FilterArgs) -> Result<AuditFilter> {
    let outcome = args.outcome.as_deref().map(AuditFilter::parse_outcome);
    // A range that ended where it begins would be empty.
    let parse_until = if args.until == args.since { time::parse_end } else { time::parse };
    let filter = AuditFilter {
        subject: args.caller.clone(),
        role: args.role.clone(),
        tool: args.tool.clone(),
        outcome: outcome.transpose().map_err(Failure::usage)?,
        since: args.since.as_deref().map(time::parse).transpose().map_err(Failure::usage)?,
        until: args.until.as_deref().map(parse_until).transpose().map_err(Failure::usage)?,
        ..AuditFilter::default()
    };
    match filter.since.zip(filter.until) {
        Some((since, until)) if since > until => {
            Err(Failure::usage("--since is later than --until. Swap them."))
        }
        _ => Ok(filter),
    }
}
