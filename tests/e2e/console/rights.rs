//! Who can sign in, and what each person can see and decide.

use serde_json::json;

use super::{Console, Session, invite, redeem};
use crate::{
    mail::office::Office,
    support::{World, assert_contains},
    team::{
        prepend,
        service::{Agent, Service},
        token,
    },
    workflows::{id_of, with_workflow},
};

const ROLES: &str = "
[roles.viewer]
tools = []
console.view = true
[roles.approver]
tools = ['*']
console.approve = ['*']
";

const NARROW: &str = "
[roles.narrow]
tools = ['todos.*']
scope.region = ['north']
console = { approve = ['mail.*'], mailboxes = ['support'] }
[plugins.todos]
source = 'builtin:todos'
grants.store = { keyvalue = 't', access = ['read', 'write'], shared = true }
";

#[test]
fn a_link_works_once_and_neither_an_agent_s_token_nor_another_site_can_use_the_pages() {
    let world = World::with_rogue(&format!("tools.bare.approval = true\n[auth]\n{ROLES}"));
    assert_eq!(Service::start(&world).agent("").get("/console/approvals").status, 404);
    prepend(&world, "http.console = true");
    let service = Service::start(&world);
    let agent_s = token(&world, "approver", "ann");
    let link = invite(&world, "kim", "approver");
    assert_eq!(service.agent("").get(&link).status, 200);
    let kim = Session::start(&service.url, &link);
    assert_eq!(redeem(&service.url, &link).status, 401);
    assert_eq!(redeem(&service.url, &Console::start(&world).link).status, 401);

    let spare = invite(&world, "kim", "approver");
    let cookie = redeem(&service.url, &spare).header("set-cookie").to_owned();
    assert_contains(&cookie, "HttpOnly; SameSite=Lax");
    let (name, key) = cookie.split(';').next().unwrap().split_once('=').unwrap();
    let posing = service.agent(&agent_s).with("cookie", &format!("{name}={agent_s}"));
    assert_eq!(posing.get("/console/approvals").status, 401);
    assert_eq!(redeem(&service.url, &format!("?key={agent_s}")).status, 401);
    assert_eq!(service.agent(key).list().status, 401);

    let ask = || service.agent(&agent_s).call("bare", json!({ "do": "remember" }));
    let id =
        ask().fails("approval_required").split("haft approve ").nth(1).unwrap()[..32].to_owned();
    let path = format!("approvals/{id}/approve");
    assert_eq!(kim.agent.post(&format!("/console/{path}"), "form=guess").status, 403);
    let framed = Session {
        agent: kim.agent.with("sec-fetch-site", "same-site"),
        form_key: kim.form_key.clone(),
    };
    assert_eq!((framed.post(&path, "").status, kim.get(&path).status), (403, 403));
    assert_eq!(
        Session::start(&service.url, &invite(&world, "ann", "approver")).post(&path, "").status,
        403
    );
    ask().fails("approval_required");
    assert_eq!(kim.post(&path, "").status, 303);
    ask().ok();
    assert_contains(kim.get("approvals").header("content-security-policy"), "default-src 'none'");

    assert_contains(world.haft(&["console", "people"]).stdout, "kim");
    world.haft(&["console", "revoke", "kim"]).exits(0);
    assert_eq!(kim.get("approvals").status, 401);
    assert_eq!(Agent::new(&service.url, "").get("/console/runs").status, 401);
}

#[test]
fn viewing_and_approving_are_apart_and_an_approver_has_only_their_own_mailboxes() {
    let mut office = Office::new("access = ['read', 'draft']");
    office.add_config(&format!(
        "{ROLES}[roles.desk]\ntools = []\nconsole = {{ approve = ['mail.*'], mailboxes = \
         ['support'] }}\n[roles.reader]\ntools = []\nconsole = {{ view = true, mailboxes = \
         ['support'] }}"
    ));
    office.add_config(NARROW);
    for mailbox in ["support", "hr"] {
        let fields = json!({ "message": format!("{mailbox}:INBOX:1:1") });
        office
            .call(
                "todos_add",
                json!({ "list": "review", "title": format!("About {mailbox}"), "fields": fields }),
            )
            .ok();
    }
    let draft = office.reply_to_new("a");
    let path = format!("approvals/{}", office.queue(&draft));
    let console = Console::start(&office.world);
    for role in ["reader", "approver"] {
        let other = console.guest(&office.world, "kim", role);
        assert!(!other.page("approvals").contains("Invoice"));
        for rest in ["", "/html", "/message.eml"] {
            assert_eq!(other.get(&format!("{path}{rest}")).status, 404);
        }
        assert_eq!(other.post(&format!("{path}/approve"), "").status, 404);
    }
    let drafted = office
        .world
        .audit()
        .into_iter()
        .find(|record| record["tool"] == "mail.create_draft")
        .unwrap();
    let sees_text = |role| {
        console
            .guest(&office.world, "kim", role)
            .page(&format!("calls/{}", drafted["trace"].as_str().unwrap()))
            .contains("It is paid.")
    };
    assert_eq!(["viewer", "reader"].map(sees_text), [false, true]);

    let narrow = console.guest(&office.world, "kim", "narrow");
    let page = narrow.page(&path);
    assert!(page.contains("It is paid.") && !page.contains("line 7"), "{page}");
    let lists = narrow.page("approvals");
    assert!(lists.contains("About support") && !lists.contains("About hr"), "{lists}");

    let desk = console.guest(&office.world, "lee", "desk");
    assert_eq!((desk.get("calls").status, office.sent().len()), (403, 0));
    desk.post(&format!("{path}/approve"), "");
    assert_eq!(office.sent().len(), 1);
}

#[test]
fn evidence_is_shown_only_to_a_role_that_is_as_open_as_its_producer_s_was() {
    let role = |name: &str, keys: &str| {
        format!("[roles.{name}]\ntools = ['*']\nconsole.view = true\n{keys}\n")
    };
    let roles = [
        role("all", "#NARROW"),
        role("both", "scope.region = ['north', 'south']"),
        role("north", "scope.region = ['north']"),
        role("south", "scope.region = ['south']"),
        role("masked", "masks.phone = 'phone'"),
    ];
    let web = with_workflow("steps.a.expr = '\"the figure\"'", &roles.concat());
    let world = &web.world;
    let runs = ["north", "all"]
        .map(|role| world.haft(&["run", "w", "--json", "--role", role]).exits(0).json());
    world
        .write("haft.toml", world.read("haft.toml").replace("#NARROW", "scope.region = ['north']"));
    let console = Console::start(world);
    for (role, expected) in
        [("both", [200, 403]), ("north", [200, 403]), ("south", [403, 403]), ("masked", [403, 403])]
    {
        let guest = console.guest(world, "kim", role);
        for rest in ["", "/steps/a", "/report.md"] {
            assert_eq!(
                runs.each_ref().map(|run| guest.get(&format!("runs/{}{rest}", id_of(run))).status),
                expected,
                "{role}"
            );
        }
    }
    assert_contains(console.operator().page(&format!("runs/{}", id_of(&runs[1]))), "the figure");
}

#[test]
fn what_a_mailbox_s_plugin_was_asked_stays_closed_while_the_plugin_does_not_load() {
    let mut office = Office::new("access = ['read', 'draft']");
    office.add_config(&format!("tools.create_draft.approval = true\n{ROLES}"));
    let mail = json!({ "to": ["ann@customer.test"], "subject": "Credit", "text": "It is paid.", "evidence": "None." });
    office.world.haft(&["call", "create_draft", &mail.to_string()]).exits(1);
    let waiting = office.world.haft(&["approvals", "--json"]).json();
    let approval = format!("approvals/{}", waiting[0]["id"].as_str().unwrap());
    let config = office.world.read("haft.toml");
    let record = office.world.audit().pop().unwrap();
    let call = format!("calls/{}", record["trace"].as_str().unwrap());

    for config in [config.clone(), config.replace("prefix = ''", "settings.unknown = 1")] {
        office.write_config(&config);
        let console = Console::start(&office.world);
        let operator = console.operator();
        assert_contains(operator.page(&approval), "It is paid.");
        assert_contains(operator.page(&call), "It is paid.");
        let approver = console.guest(&office.world, "kim", "approver");
        let viewer = console.guest(&office.world, "lee", "viewer");
        let seen = [approver.get(&approval), viewer.get(&call)];
        assert_eq!(seen.map(|reply| reply.body.contains("It is paid.")), [false, false]);
    }
}

#[test]
fn a_console_key_that_no_capability_has_is_refused() {
    let world = World::new();
    for (key, why) in [
        ("mailboxs = ['support']", "`console` has no key `mailboxs`. Did you mean `mailboxes`?"),
        ("veiw = true", "`veiw` is not `view` or `approve`"),
    ] {
        world.write_config("haft.toml", &format!("[roles.desk]\ntools = []\nconsole.{key}"));
        assert_contains(world.haft(&["serve"]).exits(2).stderr, why);
    }
}

#[test]
fn an_approval_whose_mailbox_is_not_known_is_closed_to_an_approver() {
    let mut office = Office::new("access = ['read', 'draft']");
    office.add_config(NARROW);
    let draft = office.reply_to_new("a");
    let path = format!("approvals/{}", office.queue(&draft));
    let console = Console::start(&office.world);
    let operator = console.operator();
    let approver = console.guest(&office.world, "kim", "narrow");
    assert_eq!(approver.get(&path).status, 200);
    for change in [
        "UPDATE approvals SET kind = 'parcel'",
        "UPDATE approvals SET kind = 'draft', detail = '{}'",
    ] {
        office.world.sql(change);
        assert_eq!(approver.get(&path).status, 404);
        assert_contains(operator.page("approvals"), &path);
    }
}
