//! The flags that narrow `haft audit`.

use haft_store::AuditFilter;
use haft_types::{Code, Span, id, text};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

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
        since: args.since.as_deref().map(time).transpose()?,
        until: args.until.as_deref().map(time).transpose()?,
        parent: None,
    })
}

fn time(text: &str) -> Result<i64> {
    let ago = || {
        text.trim_start_matches("now-").parse::<Span>().ok().map(|span| id::now_ms() - span.as_ms())
    };
    let local = || {
        text.parse::<DateTime>()
            .ok()?
            .to_zoned_datetime(TimeZone::system())
            .ok()
            .map(|time| time.timestamp())
    };
    let exact = text.parse::<Timestamp>().ok().or_else(local).map(Timestamp::as_millisecond);
    exact.or_else(ago).ok_or_else(|| {
        Failure::usage(format!(
            "`{text}` is not a time. Write how long ago, such as 2h, or 2026-03-01, or \
             2026-03-01T09:00:00Z."
        ))
    })
}
