//! `haft token`

use haft_store::Token;
use haft_types::{Span, id, text, time};
use serde_json::{Value, json};

use super::approvals;
use crate::{
    args::TokenArgs,
    config::Config,
    failure::{Failure, Result},
    print, state,
};

const MAX_TTL: Span = Span::seconds(366 * 86_400);

pub(super) fn check(config: &Config, subject: &str, role: &str, ttl: Span) -> Result {
    config.require_role(role)?;
    haft_auth::check_subject(subject)
        .map_err(|why| Failure::usage(format!("the subject: {why}.")))?;
    if ttl > MAX_TTL {
        return Err(Failure::usage(format!("--ttl can be at most {MAX_TTL}.")));
    }
    Ok(())
}

pub async fn issue(config: &Config, args: &TokenArgs) -> Result {
    let role = args.role.clone().unwrap_or_default();
    let subject = args.subject.clone().unwrap_or_default();
    if config.options.auth.is_none() {
        return Err(Failure::usage(
            "the config has no [auth] table, so nothing would ask for a token. Add one; it may be \
             empty.",
        ));
    }
    check(config, &subject, &role, args.ttl)?;
    let store = state::open(config).await?;
    let now = id::now_ms();
    let audience = state::audience(config)?;
    let token = Token {
        id: id::new(),
        audience,
        subject,
        role,
        created_at: now,
        expires_at: now + args.ttl.as_ms(),
        revoked_at: None,
    };
    let decisions = approvals::decisions(config, store.clone());
    let issued = decisions
        .recorded("haft.token", to_json(&token), async {
            Ok(haft_auth::issue(&store, &token).await?)
        })
        .await;
    decisions.finish().await?;
    let text = issued.map_err(Failure::failed)?;
    if args.output.json {
        let mut json = to_json(&token);
        json["token"] = text.into();
        print::json(&json);
    } else {
        print::line(text);
        print::note(&format!(
            "It works until {}, or `haft token revoke {}`. Send it as `Authorization: Bearer \
             TOKEN`.",
            time::local(token.expires_at),
            token.id
        ));
    }
    Ok(())
}

/// Agents' tokens, or with `of_console` people's links and sessions.
pub async fn list(config: &Config, of_console: bool, json: bool) -> Result {
    let mut tokens = match state::open_if_any(config).await? {
        Some(store) => store.tokens().await?,
        None => Vec::new(),
    };
    // Each link that was used counts as revoked, so those would say nothing.
    tokens.retain(|token| {
        haft_console::is_key(token) == of_console && (!of_console || standing(token) == "valid")
    });
    if json {
        print::json(&tokens.iter().map(to_json).collect::<Value>());
    } else if tokens.is_empty() && of_console {
        print::line("Nobody is invited or signed in. Use `haft console invite NAME --role ROLE`.");
    } else if tokens.is_empty() {
        print::line("There are no tokens. Make one with `haft token --role ROLE --subject NAME`.");
    } else {
        let rows = tokens.iter().map(|token| {
            [
                &*token.id,
                &token.subject,
                &token.role,
                &time::local(token.expires_at),
                standing(token),
            ]
            .map(String::from)
        });
        print::table(
            "",
            [["ID", "SUBJECT", "ROLE", "EXPIRES", "STATE"].map(String::from)]
                .into_iter()
                .chain(rows),
        );
    }
    Ok(())
}

/// `which` is an id, a subject, or a token itself, as when one is found where it shouldn't be.
pub async fn revoke(config: &Config, which: &str, of_console: bool, json: bool) -> Result {
    let store = state::open_existing(config).await?;
    let which = which.trim();
    let mut tokens = store.tokens().await?;
    tokens.retain(|token| {
        token.id == which || (token.subject == which && haft_console::is_key(token) == of_console)
    });
    tokens.extend(store.token(&id::digest([which.as_bytes()])).await?);
    let Some(first) = tokens.first() else {
        return Err(Failure::failed(match of_console {
            true => {
                format!("nobody is named `{}`. See `haft console people`.", text::clip(which, 80))
            }
            false => format!(
                "`{}` is no token, and no token's id or subject. See `haft token list`.",
                text::clip(which, 12)
            ),
        }));
    };
    let ids: Vec<_> = tokens.iter().map(|token| &token.id).collect();
    let decisions = approvals::decisions(config, store.clone());
    let revoked =
        decisions.recorded("haft.revoke", json!({ "subject": first.subject, "ids": ids }), async {
            for id in &ids {
                store.revoke_token(id).await?;
            }
            Ok(format!("Revoked {} of {}.", print::count(ids.len(), "token"), first.subject))
        });
    let result = revoked.await;
    approvals::conclude(decisions, &first.id, result, json).await
}

fn standing(token: &Token) -> &'static str {
    match token.revoked_at {
        Some(_) => "revoked",
        None if token.expires_at <= id::now_ms() => "expired",
        None => "valid",
    }
}

fn to_json(token: &Token) -> Value {
    let expires_at = time::instant(token.expires_at);
    json!({ "id": token.id, "subject": token.subject, "role": token.role, "expires_at": expires_at, "state": standing(token) })
}
