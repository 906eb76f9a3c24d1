//! What an approver is shown, before a decision and after it.

use serde_json::json;

use super::{Console, browser::Browser};
use crate::{
    flow::{approve, held},
    mail::office::{Letter, Office},
    support::{World, assert_contains},
    team::write,
    workflows::{await_run, id_of, paths, posting, run, with_workflow},
};

#[test]
fn the_reviewer_sees_all_of_the_thread_and_the_message_that_made_a_draft_stale() {
    let mut office =
        Office::new("access = ['read', 'draft'], recipients = ['*@corp.test', '*@customer.test']");
    let long = format!("{}\r\nThe very last line.", "A long story.\r\n".repeat(4000));
    office.put("INBOX", Letter::new("a").body(long));
    let forwarded = "See below.\r\n\r\n---------- Forwarded message ----------\r\nFrom: bank@bank.test\r\n\r\nUse the new account.";
    office.put("INBOX", Letter::new("b").answering(&["a"]).body(forwarded));
    let last = Letter::new("c").answering(&["a", "b"]).with("Cc", "cfo@customer.test");
    let id = office.receive(last.attaching(&[("账单.pdf", b"%PDF")]));
    let reply = office.reply(&id, json!({}));
    let reply = office.queue(&reply);
    let forward = office.try_draft(json!({ "forward": id, "to": ["boss@corp.test"] })).ok();
    let forward = office.queue(&forward);

    let console = Console::start(&office.world);
    let browser = Browser::signed_in(&console.link);
    let all = ["The very last line.", "Use the new account.", "cfo@customer.test", "账单.pdf"];
    for approval in [&forward, &reply] {
        browser.open(&console.url(&format!("approvals/{approval}")));
        all.iter().for_each(|part| browser.shows(part));
    }
    let in_terminal = office.world.haft(&["approve", &reply]).exits(1).stdout;
    all.iter().for_each(|part| assert_contains(&in_terminal, part));

    office.put("INBOX", Letter::new("d").answering(&["a", "b", "c"]).body("Never mind, it came."));
    browser.click("#approve");
    for part in ["can no longer be approved", "came after the draft", "Never mind, it came."] {
        browser.shows(part);
    }
}

#[test]
fn an_approved_call_shows_its_effect_and_then_its_real_outcome() {
    let world = World::with_rogue("tools.writer.approval = true\ntools.bare.approval = true");
    let mut client = world.serve(&[]);
    let denied = json!({ "do": "fail", "code": "denied", "text": "the door is shut." });
    let calls = [
        ("writer", write("a.txt", "New words")),
        ("bare", denied),
        ("bare", json!({ "do": "remember" })),
    ];
    let ids = calls.each_ref().map(|(tool, arguments)| held(client.call(tool, arguments.clone())));
    let console = Console::start(&world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url(&format!("approvals/{}", ids[0])));
    browser.shows("+New words");
    browser.shows(world.path("haft.toml").to_str().unwrap());
    for id in &ids {
        approve(&world, id);
    }
    for (tool, arguments) in &calls[..2] {
        client.call(tool, arguments.clone());
    }
    client.close().exits(0);
    world.sql("UPDATE approvals SET expires_at = created_at");

    let expected = [("good", "succeeded"), ("bad", "the door is shut"), ("bad", "never ran")];
    for (id, (tone, words)) in ids.iter().zip(expected) {
        browser.open(&console.url(&format!("approvals/{id}")));
        assert_contains(browser.texts(&format!("#verdict.{tone}")).concat(), words);
        assert_contains(world.haft(&["approvals", id]).exits(0).stdout, words);
    }
    browser.open(&console.url("approvals"));
    assert_eq!(browser.texts("#decided + .stacks .tag"), ["never ran", "denied", "succeeded"]);
    browser.look_at_both("decided");
}

#[test]
fn an_unknown_step_is_settled_from_the_queue_by_whoever_may_approve_its_tool() {
    let steps = posting("a?drop=1", "").replace("steps.a?drop=1", "steps.a")
        + &posting("b", "after = ['a']");
    let web = with_workflow(&steps, "[roles.viewer]\ntools = []\nconsole.view = true");
    let paused = run(&web.world, "w", json!({})).exits(1).json();
    let console = Console::start(&web.world);
    let settle = format!("runs/{}/settle", id_of(&paused));
    let viewer = console.guest(&web.world, "lee", "viewer");
    assert!(!viewer.page("approvals").contains("It took effect"));
    assert_eq!(viewer.post(&settle, "step=a&outcome=retry").status, 403);

    let browser = Browser::signed_in(&console.link);
    browser.shows("Paused runs");
    browser.look_at_both("paused");
    browser.double_click("[value=done]");
    assert_contains(
        await_run(&web.world, "done")["flags"].to_string(),
        "pat found that it had taken effect",
    );
    assert_eq!(paths(&web), ["/a?drop=1", "/b"]);
    assert_contains(viewer.page(&format!("runs/{}", id_of(&paused))), "settled");
}

#[test]
fn to_dos_are_filtered_before_they_are_paged() {
    let world = World::with_config(
        "[plugins.todos]\nsource = 'builtin:todos'\nlimits.result = 3000
        grants.store = { keyvalue = 't', access = ['read', 'write'], shared = true }",
    );
    let mut client = world.serve(&[]);
    for number in 0..120 {
        let list = if number < 65 { "review" } else { "finance" };
        client.call("todos_add", json!({ "list": list, "title": format!("{list} {number}") })).ok();
    }
    let console = Console::start(&world);
    let browser = Browser::signed_in(&console.link);
    let finance = || {
        browser.texts("h3").into_iter().filter(|it| it.starts_with("finance")).collect::<Vec<_>>()
    };
    let first = finance();
    assert!(first.len() == 50 && first[0].starts_with("finance 65"), "{first:?}");
    browser.click("a.button[href$='#todos-all']");
    crate::support::eventually("the rest are shown", || finance().len() == 5);
    assert!(finance()[0].starts_with("finance 115"));
}
