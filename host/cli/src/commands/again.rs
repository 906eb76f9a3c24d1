//! `haft call --again`

use std::path::Path;

use haft_dispatch::{KeptArguments, Tool};
use haft_store::Stored;
use haft_types::{Caller, json::Object, text, time};
use serde_json::Value;

use super::call;
use crate::{
    config::Config,
    failure::{Failure, Result},
    host, print, state,
};

pub struct Again<'a> {
    pub trace: &'a str,
    /// JSON that replaces some of the arguments.
    pub changes: Option<&'a str>,
    /// In place of the call's own.
    pub role: Option<String>,
    /// Whether the command line says which config to use.
    pub is_named: bool,
    pub yes: bool,
}

impl Again<'_> {
    /// The call is the local user's, with the role and the scope that it had. `here` is the config
    /// that this command would use anyway.
    pub async fn run(self, here: Config, json: bool) -> Result {
        let store = state::open_existing(&here).await?;
        let stored = store.trace(self.trace.trim()).await?.pop();
        store.close().await;
        let stored = stored.ok_or_else(|| {
            Failure::failed(format!(
                "no call has the trace id `{}`. For a run or a client's trace, `haft trace` lists \
                 its calls. `haft audit --outcome error` lists the latest failures.",
                self.trace
            ))
        })?;
        let record = &stored.record;
        let detail = stored.detail();
        let arguments = self.arguments(&detail)?;
        let config = self.config(here, &stored)?;
        let role = self.role.clone().or(Some(record.role.clone()).filter(|role| !role.is_empty()));
        if let Some(role) = &role {
            config.require_role(role)?;
        }
        let scope = serde_json::from_value(detail["scope"].clone()).unwrap_or_default();
        let caller = Caller { scope, ..Caller::local(role) };

        // No signal is caught yet, so Ctrl-C at the question ends the command.
        let host = host::Host::start(&config, host::Purpose::OneCall).await?;
        let registry = host.dispatcher().registry();
        let checked = match registry.get(&record.tool) {
            Some(tool) => self.confirm(tool, &stored, &arguments),
            None => Err(Failure::failed(format!(
                "`{}` is no tool of this config, so the call can't be made again. `haft tools` \
                 lists those that are.",
                record.tool
            ))),
        };
        if checked.is_err() {
            host.finish().await?;
            return checked;
        }
        crate::signals::forward_to(&host);
        call::run(host, caller, &record.tool, arguments, json).await
    }

    fn arguments(&self, detail: &Value) -> Result<Object> {
        let KeptArguments { mut exact, mut changed } = KeptArguments::of(detail);
        let changes = call::parse_arguments(self.changes)?;
        changed.retain(|name| !changes.contains_key(name));
        if !changed.is_empty() {
            let why = match detail["whole_arguments"] == true {
                true => "they held secrets".into(),
                false => format!(
                    "it has whole arguments only for a call that failed, up to {}",
                    KeptArguments::LIMIT
                ),
            };
            return Err(Failure::usage(format!(
                "the log lacks a part of these arguments, as {why}: {}. Give them yourself: haft \
                 call --again {} '{{\"{}\": …}}'",
                changed.join(", "),
                self.trace,
                changed[0]
            )));
        }
        for (name, value) in changes {
            match value {
                Value::Null => exact.shift_remove(&name),
                value => exact.insert(name, value),
            };
        }
        Ok(exact)
    }

    /// The same arguments can mean other files in another project, so the call's own config is used.
    fn config(&self, here: Config, stored: &Stored) -> Result<Config> {
        let deployment = state::deployment(&here)?;
        let project = &stored.project;
        let is_shared = deployment.realm.is_empty();
        let is_same = !project.is_empty() && *project == deployment.audit.project;
        if self.is_named && !is_same && !is_shared {
            let now = &deployment.audit.project;
            print::note(&format!("It is from {project}, and will now be made in {now}."));
        }
        if self.is_named || is_shared || is_same {
            return Ok(here);
        }
        if Path::new(project).is_file() {
            print::note(&format!("It is from {project}, so that config is used."));
            return Ok(host::Builder::new().config_file(project).load()?);
        }
        Err(Failure::usage(match &**project {
            "" => {
                "it was made with flags in place of a config. Add the same --dir or --mail.".into()
            }
            flags if flags.contains("--dir ") || flags.contains("--mail") => {
                format!("it was made with `{flags}`. Add the same to this command.")
            }
            gone => format!("its config, {gone}, is no longer there. Name it with --config."),
        }))
    }

    fn confirm(&self, tool: &Tool, stored: &Stored, arguments: &Object) -> Result {
        let record = &stored.record;
        // The flow guard judged it by its own caller's marks, which this user doesn't have.
        let was_held = matches!(&*record.outcome, "approval_required" | "denied");
        let risk = match tool.effects {
            _ if self.yes => return Ok(()),
            effects if effects.writes => "It can write",
            effects if effects.reaches_outside && was_held => {
                "It was stopped then, and it can send data out"
            }
            _ => return Ok(()),
        };
        let written = match stored.detail()["writes"].as_str() {
            Some("done") => " It got as far as a write then, too.",
            Some(_) => " It may have done a part of its job then.",
            None if record.outcome == "started" => " What it did then is unknown.",
            None => "",
        };
        print::note(&format!(
            "{} called {} at {}, with the outcome `{}`. These are the arguments:\n{}\n{risk}.{written}",
            text::one_line(&record.subject),
            record.tool,
            time::local(stored.at),
            record.outcome,
            serde_json::to_string_pretty(arguments).unwrap_or_default(),
        ));
        match print::confirm("Make it again?") {
            true => Ok(()),
            false => Err(Failure::failed("the call was not made. Answer y, or pass --yes.")),
        }
    }
}
