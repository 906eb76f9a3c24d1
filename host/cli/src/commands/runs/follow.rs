//! Live progress, for a run that was started or resumed at the terminal.

use std::{collections::HashMap, time::Duration};

use haft_types::text;
use haft_workflow::{Engine, Run, store::RunStore};
use tokio_util::sync::CancellationToken;

use crate::{
    failure::{Failure, Result},
    host, print,
};

const LOOK_EVERY: Duration = Duration::from_millis(150);

/// Ctrl-C cancels the run, or a server would go on with it.
pub async fn until_it_stops(
    engine: &Engine,
    id: &str,
    interrupted: &CancellationToken,
    json: bool,
) -> Result {
    let store = engine.dispatcher.store();
    let realm = &engine.dispatcher.deployment().realm;
    let mut shown = HashMap::new();
    print::note(&format!("Run {id}"));
    let run = loop {
        let is_here = tokio::time::timeout(LOOK_EVERY, engine.idle()).await.is_err();
        if interrupted.is_cancelled() {
            engine.idle().await;
            store.cancel_run(id, "It was interrupted at the terminal.").await?;
        }
        let run = Run::load(store, realm, id, false)
            .await?
            .ok_or_else(|| Failure::failed("the run is gone."))?;
        for record in
            run.records.iter().filter(|record| record.item.is_none() || !record.state.is_through())
        {
            let state = run.state_of(record);
            if shown.insert(record.label(), state) != Some(state) {
                let summary = text::one_line(&text::clip(&record.summary, 110));
                print::note(format!("  {state:8} {:14} {summary}", record.label()).trim_end());
            }
        }
        match (is_here, &*run.row.state) {
            (true, _) => {}
            // Another process holds it, or has just died.
            (false, "running") => {
                tokio::time::sleep(LOOK_EVERY).await;
                engine.take_up(id);
            }
            (false, _) => break run,
        }
    };
    engine.dispatcher.finish(host::PATIENCE).await?;
    if json {
        print::json(&run.progress());
    } else {
        print::note("");
        super::show::outcome(&run);
    }
    if run.row.state == "done" { Ok(()) } else { Err(Failure::shown()) }
}
