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
    let more = CONFIG.replace("HOOK", &hook);
    #[cfg(feature = "mail")]
    let more = more + &super::post_office::open(dir).await.map_err(Failure::failed)?;
    super::set_up(dir, &more).map_err(Failure::failed)?;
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

/// Answers the mailbox's one message, which then waits for approval.
#[cfg(feature = "mail")]
async fn draft_a_reply(dispatcher: &haft_dispatch::Dispatcher, agent: &Arc<Caller>) -> Result {
    let call = async |tool: &str, arguments: Value| {
        let response = dispatcher.call(Request::new(agent, tool, object(arguments))).await;
        response.result.map(|output| output.structured.unwrap_or_default()).map_err(Failure::failed)
    };
    let listed = call("mail_list_messages", json!({})).await?;
    let claimed = call("mail_claim_thread", json!({ "id": listed["messages"][0]["id"] })).await?;
    let reply = json!({
        "claim": claimed["claim"],
        "text": "Your 40 chairs ship on Thursday. We are sorry for the wait.",
        "evidence": "Order 1042 in the shop is packed, and its pickup is booked.",
    });
    let drafted = call("mail_create_draft", reply).await?;
    // It ends as `approval_required`.
    let _ = call("mail_commit_draft", json!({ "draft": drafted["draft"] })).await;
    Ok(())
}

fn object(value: Value) -> haft_types::json::Object {
    value.as_object().cloned().unwrap_or_default()
}

async fn act(config: &Config, dir: &Path) -> Result {
    let write =
        |yesterday| fs::write(dir.join("signups.csv"), signups(yesterday)).map_err(Failure::failed);
    write(104)?;
    let engine = crate::commands::start_for_one(config).await?.engine;
    let analyst = Arc::new(Caller::new("demo", "analyst", None));
    for (name, inputs, yesterday) in
        [("signups", json!({}), 104), ("signups", json!({}), 12), ("funnel", super::range(), 12)]
    {
        write(yesterday)?;
        let entry = &config.workflows.entries[name];
        engine
            .start(
                &analyst,
                name,
                &entry.plan,
                entry.with_inputs(object(inputs)),
                Default::default(),
            )
            .await
            .map_err(Failure::failed)?;
        engine.idle().await;
    }
    let agent = Arc::new(Caller::new("demo", "agent", Some("assistant".into())));
    let steps = super::steps().map(|(_, tool, arguments, _)| (tool, arguments));
    let more = [
        ("files_read_text_file", json!({ "file": "todo.md" })),
        (
            "files_write_file",
            json!({ "path": "prices.md", "content": "From April, the basic plan costs 12.\n" }),
        ),
        ("files_move_file", json!({ "source": "todo.md", "destination": "done.md" })),
        (
            "notify_send",
            json!({ "title": "The April prices are ready", "text": "They are in prices.md." }),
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
    #[cfg(feature = "mail")]
    draft_a_reply(&engine.dispatcher, &agent).await?;
    Ok(engine.dispatcher.finish(host::PATIENCE).await?)
}
