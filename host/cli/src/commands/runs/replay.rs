//! `haft replay`

use std::path::Path;

use haft_types::text;
use serde_json::Value;

use crate::{
    config::{self, Config},
    failure::{Failure, Result},
    host, print,
};

pub async fn run(
    config: &Config,
    id: &str,
    edited: Option<&Path>,
    ask_again: bool,
    json: bool,
) -> Result {
    let (_, run) = super::find(config, id).await?;
    let plan = match edited {
        Some(path) if path.is_file() => config::plan_at(
            path,
            &config.options.workflows.get(&run.row.workflow).cloned().unwrap_or_default(),
        )?,
        Some(path) => return Err(Failure::usage(format!("{} is not a file.", path.display()))),
        None => run.plan().map_err(Failure::failed)?,
    };
    let dispatcher =
        host::start_dispatcher(config, host::Purpose::OneCall, Default::default()).await?;
    let person =
        haft_types::Caller::new("terminal", &crate::commands::approvals::login_name(), None);
    let replayed = haft_workflow::replay(&dispatcher, &person, &run, &plan, ask_again).await;
    dispatcher.finish(host::PATIENCE).await?;
    let replayed =
        replayed.map_err(|why| Failure::failed(format!("the replay couldn't run, as {why}.")))?;
    if json {
        print::json(&replayed);
        return Ok(());
    }
    print::line(text::one_line(&replayed.summary));
    let shown = |value: &Value| text::one_line(&text::clip(&value.to_string(), 300));
    for difference in &replayed.differences {
        print::line(format!(
            "{}\n  - {}\n  + {}",
            text::one_line(&difference.at),
            shown(&difference.before),
            shown(&difference.after)
        ));
    }
    if replayed.differences.iter().any(|difference| difference.at.contains(".arguments")) {
        print::line(
            "\nA step whose arguments differ still gave its snapshot, unless it is a model that \
             was asked again.",
        );
    }
    Ok(())
}
