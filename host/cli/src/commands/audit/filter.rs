//! The flags that narrow `haft audit`.

use haft_store::AuditFilter;
use haft_types::{Code, text, time};

use crate::{
    args::FilterArgs,
    failure::{Failure, Result},
};

pub fn parse(args: &FilterArgs) -> Result<AuditFilter> {
    let outcomes = || ["ok", "error", "started"].into_iter().chain(Code::ALL.map(Code::as_str));
    if let Some(outcome) =
        args.outcome.as_ref().filter(|given| outcomes().all(|known| known != *given))
    {
        return Err(Failure::usage(format!(
            "no call has the outcome `{outcome}`. {}",
            text::suggest(outcome, outcomes())
        )));
    }
    if let Some(tool) = args.tool.as_ref().filter(|tool| !tool.contains(['.', '*'])) {
        return Err(Failure::usage(format!(
            "the log names tools as PLUGIN.tool. Try --tool '{}'.",
            match tool.split_once('_') {
                Some((plugin, rest)) => format!("*{plugin}*{rest}"),
                None => format!("{tool}.*"),
            }
        )));
    }
    Ok(AuditFilter {
        subject: args.caller.clone(),
        role: args.role.clone(),
        tool: args.tool.clone(),
        outcome: args.outcome.clone(),
        since: args.since.as_deref().map(time::parse).transpose().map_err(Failure::usage)?,
        until: args.until.as_deref().map(time::parse).transpose().map_err(Failure::usage)?,
        ..AuditFilter::default()
    })
}
