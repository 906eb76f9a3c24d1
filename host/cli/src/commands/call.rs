//! `haft call`

use std::{io::Read, time::Duration};

use haft_dispatch::{Content, Notice, Output, Progress, Request};
use haft_types::{Caller, json, text};
use tokio::sync::mpsc;

use crate::{
    failure::{Failure, Result},
    host, print,
};

const MAX_ARGUMENT_BYTES: u64 = 16 << 20;

/// How long the command stays to prune the state, after it has answered.
const PRUNING: Duration = Duration::from_millis(100);

pub async fn run(
    host::Host { engine, drain: interrupted, .. }: host::Host,
    caller: Caller,
    tool: &str,
    arguments: json::Object,
    json: bool,
) -> Result {
    let caller = &std::sync::Arc::new(caller);
    let dispatcher = &engine.dispatcher;
    let (progress, reports) = mpsc::channel(256);
    tokio::spawn(show_progress(reports));
    let request = Request {
        cancel: interrupted,
        notices: Some(progress),
        ..Request::new(caller, tool, arguments)
    };
    let response = dispatcher.call(request).await;

    // Its author's traceback is here.
    if !response.printed.stderr.trim().is_empty() {
        print::note(response.printed.stderr.trim_matches('\n'));
    }
    let succeeded = response.result.is_ok();
    match &response.result {
        _ if json => print::json(&haft_mcp::to_mcp_result(response)),
        Ok(output) => show(output),
        Err(error) => print::note(&format!("{error}\nFor more: haft trace {}", response.trace)),
    }
    // A run that the call has started is this process's to see through.
    engine.idle().await;
    dispatcher.prune_within(PRUNING).await;
    dispatcher.finish(host::PATIENCE).await?;
    if succeeded { Ok(()) } else { Err(Failure::shown()) }
}

pub fn parse_arguments(arguments: Option<&str>) -> Result<json::Object> {
    let refuse = |why: String| {
        Failure::usage(format!(
            "the arguments must be one JSON object, such as '{{\"path\": \"README.md\"}}', but \
             {why}."
        ))
    };
    let text = match arguments {
        None => "{}".into(),
        Some("-") => {
            let mut bytes = Vec::new();
            std::io::stdin()
                .take(MAX_ARGUMENT_BYTES + 1)
                .read_to_end(&mut bytes)
                .map_err(Failure::failed)?;
            if bytes.len() as u64 > MAX_ARGUMENT_BYTES {
                return Err(refuse("this is larger than 16MiB".into()));
            }
            text::decode(&bytes).ok_or_else(|| refuse("this is not UTF-8".into()))?
        }
        Some(text) => text.to_owned(),
    };
    json::check_shape(text.as_bytes()).map_err(|error| refuse(format!("this one {error}")))?;
    serde_json::from_str(&text)
        .map_err(|error| refuse(format!("this is not: {}", text::clip(&error.to_string(), 200))))
}

fn show(output: &Output) {
    for block in &output.content {
        match (block, block.text()) {
            (_, Some(text)) => match &output.structured {
                Some(structured)
                    if serde_json::from_str::<serde_json::Value>(text)
                        .is_ok_and(|value| value == *structured) =>
                {
                    print::json(structured)
                }
                _ => print::line(text),
            },
            (Content::ResourceLink { uri, .. }, _) => print::line(uri),
            _ => print::note("The result also has media, which --json prints as base64."),
        }
    }
}

async fn show_progress(mut reports: mpsc::Receiver<Notice>) {
    while let Some(notice) = reports.recv().await {
        // A log message is among what the plugin printed.
        let Notice::Progress(Progress { done, total, message }) = notice else { continue };
        let total = total.map(|total| format!("/{total}")).unwrap_or_default();
        print::note(&format!("[{done}{total}] {}", message.unwrap_or_default()));
    }
}
