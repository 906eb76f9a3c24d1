//! `haft demo --console`: real calls and runs on made-up data, for the console to show.

use std::{fs, path::Path, sync::Arc};

use haft_dispatch::Request;
use haft_types::Caller;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::{
    commands::serve,
    config::Config,
    failure::{Failure, Result},
    host, print,
};

const CONFIG: &str = include_str!("activity.toml");

pub async fn run() -> Result {
    let temporary =
        tempfile::Builder::new().prefix("haft-demo-").tempdir().map_err(Failure::failed)?;
    let dir = temporary.path();
    let hook = webhook().await.map_err(Failure::failed)?;
    super::set_up(dir, &CONFIG.replace("HOOK", &hook)).map_err(Failure::failed)?;
    let config =
        host::Builder::new().config_file(dir.join("haft.toml")).ignore_state_variable().load()?;
    print::note("Making some sample activity, in a temporary directory.");
    act(&config, dir).await?;
    serve::console(&config, None, true).await
}

/// Stands in for a chat, and takes any message.
async fn webhook() -> std::io::Result<String> {
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", socket.local_addr()?);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = socket.accept().await {
            let _ = stream.read(&mut [0; 1024]).await;
            let _ = stream.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n").await;
            let _ = stream.read_to_end(&mut Vec::new()).await;
        }
    });
    Ok(url)
}

/// Steady, but for the north's yesterday.
fn signups(yesterday: i32) -> String {
    let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
    let rows = (0..21).map(|ago: i32| {
        let day = today - ago.days();
        let usual = 100 + ago * 7 % 9;
        format!("{day},north,{}\n{day},south,{usual}\n", if ago == 1 { yesterday } else { usual })
    });
    rows.fold("day,region,signups\n".into(), |all, row| all + &row)
}

async fn act(config: &Config, dir: &Path) -> Result {
    let write =
        |yesterday| fs::write(dir.join("signups.csv"), signups(yesterday)).map_err(Failure::failed);
    write(104)?;
    let engine = crate::commands::start_for_one(config).await?.engine;
    let agent = Arc::new(Caller::new("demo", "agent", Some("assistant".into())));
    let object = |value: Value| value.as_object().cloned().unwrap_or_default();
    let steps = super::steps().map(|(_, tool, arguments, _)| (tool, arguments));
    let more = [
        ("files_read_text_file", json!({ "file": "todo.md" })),
        (
            "files_write_file",
            json!({ "path": "prices.md", "content": "From April, the basic plan costs 12.\n" }),
        ),
        (
            "todos_add",
            json!({ "list": "review", "title": "关于合同续签的问题", "fields": { "from": "buyer@customer.example" } }),
        ),
        (
            "todos_add",
            json!({ "list": "finance", "title": "Pay invoice 1042", "priority": "high", "fields": { "amount": 1200, "due_date": "2026-04-01" } }),
        ),
    ];
    for (tool, arguments) in steps.into_iter().chain(more) {
        engine.dispatcher.call(Request::new(&agent, tool, object(arguments))).await;
    }
    for (name, inputs, yesterday) in
        [("signups", json!({}), 104), ("signups", json!({}), 12), ("funnel", super::range(), 12)]
    {
        write(yesterday)?;
        let entry = &config.workflows.entries[name];
        engine
            .start(&agent, name, &entry.plan, entry.with_inputs(object(inputs)), Default::default())
            .await
            .map_err(Failure::failed)?;
        engine.idle().await;
    }
    Ok(engine.dispatcher.finish(host::PATIENCE).await?)
}
