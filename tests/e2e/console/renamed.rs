//! The console goes by what plugins and workflows declare, and never by their names.

use serde_json::json;

use super::Console;
use crate::{
    mail::office::Office,
    support::{World, assert_contains},
    workflows::with_workflow,
};

#[test]
fn a_draft_from_a_plugin_under_another_name_is_shown_sent_and_settled() {
    let mut office = Office::new("access = ['read', 'draft']");
    let config = office.world.read("haft.toml").replace("[plugins.mail]", "[plugins.post]");
    office.write_config(&format!(
        "{config}\n[roles.desk]\ntools = []\nconsole = {{ approve = ['post.*'], mailboxes = \
         ['support'] }}\n[roles.other]\ntools = []\nconsole.approve = ['post.*']"
    ));
    let [first, second] = ["a", "b"].map(|name| office.reply_to_new(name));
    let approval = office.queue(&first);
    assert_contains(office.world.haft(&["approve", &approval]).exits(1).stdout, "| Is it paid?");

    let console = Console::start(&office.world);
    let desk = console.guest(&office.world, "kim", "desk");
    let path = format!("approvals/{approval}");
    assert_contains(desk.page(&path), "Is it paid?");
    assert_contains(desk.page(&format!("{path}/message.eml")), "In-Reply-To: <a@t>");
    assert_eq!(desk.get(&format!("{path}/other.eml")).status, 404);
    desk.post(&format!("{path}/approve"), "");
    assert_eq!(office.sent().len(), 1);

    office.world.sql("UPDATE mail_drafts SET state = 'unknown' WHERE state = 'open'");
    let send = format!("sends/{}", second["draft"].as_str().unwrap());
    let other = console.guest(&office.world, "lee", "other");
    assert_eq!([other, desk].map(|person| person.post(&send, "outcome=sent").status), [404, 303]);
    let settled = office.world.audit().into_iter().find(|record| record["tool"] == "haft.settle");
    assert_eq!(settled.unwrap()["arguments"], json!({ "draft": second["draft"], "sent": true }));
}

#[test]
fn to_dos_are_shown_and_closed_for_the_plugin_that_declares_them() {
    let world = World::new();
    let plugin = |name: &str, source: &str| {
        format!(
            "[plugins.{name}]\nsource = 'builtin:{source}'\ngrants.store = {{ keyvalue = \
             '{name}', access = ['read', 'write'], shared = true }}\n"
        )
    };
    world.write_config("haft.toml", &(plugin("jobs", "todos") + &plugin("todos", "memory")));
    let mut client = world.serve(&[]);
    for list in ["review", "finance"] {
        client
            .call("jobs_add", json!({ "list": list, "title": format!("For {list}"), "key": list }))
            .ok();
    }
    let console = Console::start(&world);
    let pat = console.operator();
    let page = pat.page("approvals");
    let (review, rest) = page.split_once(">To-dos<").unwrap();
    assert!(review.contains("For review") && !review.contains("For finance"), "{page}");
    assert!(rest.contains("For finance") && !rest.contains("For review"), "{page}");
    assert!(!page.contains("todos-all"), "{page}");

    let close = |plugin: &str| pat.post(&format!("todos/{plugin}"), "id=finance").status;
    assert_eq!(["todos", "jobs"].map(close), [404, 303]);
    assert_contains(pat.page("approvals"), "No to-do is open.");
}

#[test]
fn a_monitor_is_known_by_its_result_and_not_by_its_steps() {
    let steps = r#"
steps.read.expr = '{"rows": [{"period": "2026-01-01", "value": 9}, {"period": "2026-01-02", "value": 2}]}'
result = { metric = "parcels", is_off = true, summary = "Few parcels." }"#;
    let web = with_workflow(steps, "[workflows.plain]\nsource = 'plain.toml'");
    web.world.write(
        "plain.toml",
        "steps = { snapshot.expr = '1', compare.expr = '2', status.expr = '3' }",
    );
    web.world.haft(&["run", "w"]).exits(0);
    let console = Console::start(&web.world);
    let page = console.operator().page("monitors");
    for part in ["Few parcels.", "<svg", "2026-01-02"] {
        assert_contains(&page, part);
    }
    assert!(!page.contains("<h3>plain"), "{page}");
}
