//! `haft unlock`

use haft_store::Unlock;
use haft_types::{Caller, Span, id, text, time};
use serde_json::json;

use super::approvals;
use crate::{
    args::UnlockArgs,
    config::Config,
    failure::{Failure, Result},
    host, print, state,
};

const LONGEST: Span = Unlock::LONGEST;

pub async fn run(config: &Config, args: &UnlockArgs) -> Result {
    if args.lasts > LONGEST {
        return Err(Failure::usage(format!(
            "--for can be at most {LONGEST}. For longer, give the tool to a role."
        )));
    }
    let registry = host::load_registry(config, None).await?;
    let tool = registry.get(&args.tool).filter(|tool| tool.unlockable).ok_or_else(|| {
        let hidden = registry.tools().iter().filter(|tool| tool.unlockable).map(|tool| &*tool.id);
        Failure::usage(format!(
            "`{}` is not a hidden tool that has all its grants. {}",
            args.tool,
            text::suggest(&args.tool, hidden)
        ))
    })?;
    let caller =
        Caller::new(&issuer(config, args.issuer.as_deref(), &args.subject)?, &args.subject, None);
    let expires_at = if args.end { 0 } else { id::now_ms() + args.lasts.as_ms() };
    let unlock = Unlock {
        issuer: caller.issuer.clone(),
        subject: caller.subject.clone(),
        tool: tool.id.clone(),
        expires_at,
    };

    let store = state::open(config).await?;
    let realm = state::deployment(config)?.realm;
    let decisions = approvals::decisions(config, store.clone());
    let Unlock { issuer, subject, tool, .. } = &unlock;
    let lasts = (!args.end).then(|| args.lasts.to_string());
    let arguments = json!({ "tool": tool, "issuer": issuer, "subject": subject, "for": lasts });
    let result = decisions.recorded("haft.unlock", arguments, async {
        if args.end {
            store.unlock(&realm, &unlock).await?;
            return Ok(format!("`{tool}` is hidden from {subject} again."));
        }
        decisions.refuse_own(&caller)?;
        store.unlock(&realm, &unlock).await?;
        Ok(format!("`{tool}` is open to {subject} ({issuer}) until {}.", time::local(expires_at)))
    });
    let result = result.await;
    let closed: Vec<_> = registry
        .roles
        .iter()
        .filter(|(_, role)| !role.allows(tool))
        .map(|(name, _)| &**name)
        .collect();
    if result.is_ok() && !args.end && !closed.is_empty() {
        print::note(&format!(
            "The caller's role must have the tool too. These don't: {}.",
            closed.join(", ")
        ));
    }
    approvals::conclude(decisions, tool, result, args.output.json).await
}

/// The issuer of the caller that `--issuer` and `--subject` name.
pub(super) fn issuer(config: &Config, named: Option<&str>, subject: &str) -> Result<String> {
    let outside = || config.options.auth.iter().flat_map(|auth| &auth.issuers);
    let names =
        || [Caller::HAFT, Caller::LOCAL].into_iter().chain(outside().map(|(name, _)| &**name));
    let choose = |why: &str| {
        Failure::usage(format!(
            "{why} Give --issuer one of: {}.",
            names().collect::<Vec<_>>().join(", ")
        ))
    };
    match named {
        Some(own @ (Caller::HAFT | Caller::LOCAL)) => Ok(own.into()),
        Some(named) => outside()
            .find(|(name, issuer)| *name == named || issuer.url == named)
            .map(|(_, issuer)| issuer.url.clone())
            .ok_or_else(|| choose(&format!("there is no issuer `{named}`."))),
        None if subject == Caller::LOCAL => Ok(Caller::LOCAL.into()),
        None if config.options.auth.is_none() => {
            Err(Failure::usage("without [auth], the only caller is `local`. Pass --subject local."))
        }
        None if outside().next().is_none() => Ok(Caller::HAFT.into()),
        None => Err(choose("two issuers may use one name for different callers.")),
    }
}
