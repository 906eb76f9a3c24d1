//! Scope and masks hold against a plugin that calls the handle directly.

use serde_json::{Value, json};

use super::{PLUGIN, metric, question, servers::Database};
use crate::support::{Client, Outcome, World, assert_contains};

const TABLE: &str = "CREATE TABLE t (at date, region text, city text, phone text, note text, \
                     salary int, n int);
    INSERT INTO t VALUES ('2026-01-05', 'north', 'Oslo', '13812345678', 'ann@corp.test', 10, 1), \
                     ('2026-01-05', 'north', 'Oslo', '13899995678', 'fine', 10, 2),
        ('2026-02-05', 'south', 'Rome', '13700001111', 'fine', 10, 40), ('2026-02-05', NULL, \
                     'Nuuk', NULL, NULL, 10, 500)";

fn set_up(world: &World, database: &Database) {
    database.execute(TABLE);
    let dimensions =
        "dimensions = { region = 'region', city = 'city', contact = 'tel', note = 'note' }";
    let metrics = [
        metric("n", &format!("{dimensions}\nsum = 'n'\nrollup = ['region', 'city']"))
            .replace("'t'", "'renamed'"),
        metric("unscoped", "dimensions = ['city']\nsum = 'n'\nwhere = 'n < 0 OR n > 0'"),
        metric("either", "dimensions = ['region']\nsum = 'n'\nwhere = 'n > 0 OR n < 0'"),
        metric("pay", "dimensions = ['region']\nmax = 'salary * 1'"),
        "[metrics.share]\nratio = ['n', 'unscoped']\n[views.renamed]\ndatabase = 'd'\nsql = \
         'SELECT at, region, city, phone AS tel, note, n FROM t'\n"
            .into(),
    ];
    let rest = "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ngrants.metrics = { metrics = \
                ['n', 'unscoped', 'share', 'pay'] }\n[roles.north]\ntools = ['*']\nscope = { \
                region = ['north'] }\nmasks = { phone = 'phone', salary = 'all', '*' = ['email'] \
                }\n[roles.nowhere]\ntools = ['*']\nscope = { region = [] }";
    world.write_config(
        "haft.toml",
        &format!("{}{}{PLUGIN}{rest}", database.table(), metrics.concat()),
    );
    world.haft(&["check"]).exits(0);
}

#[track_caller]
fn rogue(client: &mut Client, metric: &str, more: Value) -> Outcome {
    client.call("analyst", json!({ "do": "metric", "with": question(metric, more) }))
}

#[test]
fn a_role_sees_its_own_region_and_no_trace_of_another() {
    for (world, database) in Database::each() {
        set_up(&world, &database);
        assert_eq!(world.serve(&[]).call("query", question("n", json!({}))).ok()["total"], 543);
        assert_eq!(
            world.serve(&["--role", "nowhere"]).call("query", question("n", json!({}))).ok()["rows"],
            json!([])
        );
        let client = &mut world.serve(&["--role", "north"]);
        for (name, more) in [
            ("n", json!({})),
            ("n", json!({ "group_by": ["note"] })),
            ("n", json!({ "filters": { "city": ["Oslo", "Rome"] } })),
            ("either", json!({})),
        ] {
            assert_eq!(client.call("query", question(name, more)).ok()["total"], 3);
        }
        let seen = [
            client.call("describe", json!({ "metric": "n" })),
            client.call("query", question("n", json!({ "from": "2026-02" }))),
            rogue(client, "n", json!({ "group_by": ["city", "region"] })),
        ];
        for text in seen.iter().map(|outcome| outcome.ok().to_string()) {
            assert!(
                ["south", "Rome", "Nuuk", "2026-02-05"].iter().all(|word| !text.contains(word)),
                "{text}"
            );
        }
        for filters in [
            json!({ "region": ["south"] }),
            json!({ "region": ["north", "south"] }),
            json!({ "Region": [null] }),
            json!({ "region": ["north' OR '1'='1"] }),
        ] {
            assert_contains(
                rogue(client, "n", json!({ "filters": filters })).fails("denied"),
                "outside your scope",
            );
        }
        for name in ["unscoped", "share", "either"] {
            rogue(client, name, json!({})).fails("denied");
        }
        let listed = client.call("list", json!({})).ok();
        assert_eq!(
            listed["metrics"]
                .as_array()
                .unwrap()
                .iter()
                .map(|metric| &metric["name"])
                .collect::<Vec<_>>(),
            ["either", "n"]
        );
        rogue(client, "n", json!({ "group_by": ["region) FROM t --"] })).fails("invalid_arguments");
        client
            .call("bare", json!({ "do": "metric", "with": question("n", json!({})) }))
            .fails("denied");
    }
}

#[test]
fn a_masked_value_is_neither_shown_nor_guessed() {
    for (world, database) in Database::each() {
        set_up(&world, &database);
        let client = &mut world.serve(&["--role", "north"]);
        assert_eq!(
            client.call("query", question("n", json!({ "group_by": ["contact"] }))).ok()["rows"],
            json!([{ "contact": "138****5678", "value": 3 }])
        );
        let described = client.call("describe", json!({ "metric": "n" })).ok().to_string();
        assert!(
            described.contains(database.pick(["a***@corp.test", "a***@corp.test", "***"]))
                && !described.contains("ann@")
                && !described.contains("1234"),
            "{described}"
        );
        for filters in [
            json!({ "contact": ["13812345678"] }),
            json!({ "contact": ["1"] }),
            json!({ "note": ["ann@corp.test"] }),
            json!({ "note": ["nobody@corp.test"] }),
        ] {
            assert_contains(
                rogue(client, "n", json!({ "filters": filters })).fails("denied"),
                "masked",
            );
        }
        assert_eq!(
            client.call("query", question("n", json!({ "filters": { "note": ["fine"] } }))).ok()["total"],
            2
        );
        assert_contains(
            rogue(client, "pay", json!({})).fails("denied"),
            "`salary`, which is masked",
        );
    }
}

#[test]
fn two_grants_share_a_cache_and_not_their_answers() {
    let world = World::new();
    set_up(&world, &Database::sqlite(&world));
    let narrow = "\n[plugins.narrow]\nsource = 'builtin:metrics'\ngrants.metrics = { metrics = \
                  ['n'], scope = { city = ['Rome'] }, masks = { note = 'all' } \
                  }\n[plugins.files]\nsource = 'builtin:files'\ngrants.workspace = { dir = '.' }";
    world.write("haft.toml", world.read("haft.toml") + narrow);
    let mut client = world.serve(&[]);
    let asked = question("n", json!({ "group_by": ["note"] }));
    assert_eq!(client.call("query", asked.clone()).ok()["total"], 543);
    assert_eq!(
        client.call("narrow_query", asked.clone()).ok()["rows"],
        json!([{ "note": "***", "value": 40 }])
    );
    assert_eq!(
        world.serve(&["--role", "north"]).call("narrow_query", asked).ok()["rows"],
        json!([])
    );
    for path in ["data.db", "data.db-wal"] {
        let read = client.call("files_read_media_file", json!({ "path": path }));
        assert_contains(read.fails("denied"), "served with a scope or masks");
    }
}

#[test]
fn data_files_are_hidden_from_file_tools_just_when_a_caller_may_be_restricted() {
    let statement = "[queries.all]\ndatabase = 'd'\ndescription = 'All.'\nsql = 'SELECT * FROM t'\n\
                     [plugins.sql]\nsource = 'builtin:sql'\n\
                     grants.queries = { queries = ['all'], masks = { region = 'all' } }";
    let role = "[roles.north]\ntools = ['*']\nscope = { region = ['north'] }";
    for (more, is_hidden) in [
        (String::new(), false),
        (role.into(), true),
        (statement.into(), true),
        ("[auth]\n[roles.any]\ntools = ['*']".into(), true),
        (format!("allow = ['data']\n{role}"), false),
    ] {
        let world = World::new();
        let rows = "at,region,n\n2026-01-05,north,1\n2026-01-05,south,40\n";
        world.write("project/data/[a] 1.csv", rows).write("project/data/notes.csv", "open");
        world.link("linked", "project/data");
        let config = format!(
            "[databases.d]\ntables.t = 'linked/[a] *.csv'\n{}{PLUGIN}\n[plugins.files]\n\
             source = 'builtin:files'\n[plugins.files.grants.workspace]\ndir = 'project'\n{more}",
            metric("n", "dimensions = ['region']\nsum = 'n'")
        );
        world.write_config("haft.toml", &config);
        let mut client = world.serve(&[]);
        world.write("project/data/[A] 2.CSV", rows);
        assert_eq!(client.call("query", question("n", json!({}))).ok()["total"], 82);
        let found = client.call("files_search_code", json!({ "pattern": "south|open" })).ok();
        assert_eq!(found["total"], if is_hidden { 1 } else { 3 }, "{more}");
    }
}

#[test]
fn a_view_gives_no_masked_value_a_new_name() {
    let view = "[views.v]\ndatabase = 'd'\nsql = 'SELECT at, trim(phone) AS tel, pay * 12 AS \
                yearly FROM t'\n";
    let metrics =
        metric("n", "dimensions = ['tel']\ncount = '*'") + &metric("pay", "sum = 'yearly'");
    let roles = "[roles.masked]\ntools = ['*']\nmasks = { phone = 'phone', pay = 'all' }";
    let world = super::with_csv(
        "at,phone,pay\n2026-01-05,138-1234-5678,10\n",
        &(metrics.replace("'t'", "'v'") + view),
        roles,
    );
    let mut client = world.serve(&["--role", "masked"]);
    let by_tel = question("n", json!({ "group_by": ["tel"] }));
    assert_contains(world.serve(&[]).call("query", by_tel.clone()).text(), "1234-5678");
    assert!(!client.call("query", by_tel).ok().to_string().contains("5678"));
    client.call("query", question("pay", json!({}))).fails("denied");
}

#[test]
fn a_mask_that_matches_no_column_stops_haft() {
    let metrics = metric("n", "dimensions = ['phone']\ncount = '*'");
    let with_mask = |key: &str| {
        let role = format!("[roles.r]\ntools = ['*']\nmasks = {{ '{key}' = 'phone' }}");
        super::with_csv("at,phone,Home Phone\n2026-01-05,13812345678,\n", &metrics, &role)
    };
    for key in ["phnoe", "phone_number"] {
        let slip = "so it hides nothing. Did you mean `phone`?";
        assert_contains(with_mask(key).haft(&["check"]).exits(1).stdout, slip);
        assert_contains(with_mask(key).haft(&["call", "list"]).exits(2).stderr, slip);
    }
    with_mask("home phone").haft(&["check"]).exits(0);
}

#[test]
fn random_questions_get_just_the_caller_s_rows_with_nothing_masked_in_them() {
    const VALUES: [(&str, &[Option<&str>]); 4] = [
        (
            "region",
            &[
                Some("north"),
                Some("north"),
                Some("south"),
                Some("North"),
                Some("north' OR ''='"),
                None,
            ],
        ),
        ("city", &[Some("Oslo"), Some("Rome"), Some("Nuuk"), Some("%"), None]),
        ("contact", &[Some("13812345678"), Some("138****5678"), None]),
        ("note", &[Some("fine"), Some("fine"), Some("ann@corp.test"), None]),
    ];
    for (world, database) in Database::each() {
        set_up(&world, &database);
        let mut open = world.serve(&[]);
        let mut north = world.serve(&["--role", "north"]);
        let mut answered = 0;
        haft_random::cases(150, |random| {
            let filters = random.some(2, |random| {
                let (name, values) = random.pick(&VALUES);
                let name = if random.one_in(4) { name.to_uppercase() } else { name.into() };
                (
                    name,
                    json!((0..=random.below(2)).map(|_| random.pick(values)).collect::<Vec<_>>()),
                )
            });
            let mut asked = json!({
                "filters": filters.into_iter().collect::<Value>(),
                "group_by": random.some(2, |random| random.pick(&VALUES).0),
                "grain": random.pick(&[None, Some("day"), Some("month")]),
            });
            let outcome = rogue(&mut north, "n", asked.clone());
            if outcome.code() != "ok" {
                return assert!(
                    ["denied", "invalid_arguments"].contains(&outcome.code()),
                    "{}",
                    outcome.text()
                );
            }
            for word in
                ["south", "Rome", "Nuuk", "13812345678", "13899995678", "13700001111", "ann@"]
            {
                // A caveat names each value of a filter that matches nothing, be it out of scope or nowhere.
                let shown = outcome.text().replace(&format!("`{word}` matches nothing"), "");
                assert!(!shown.contains(word), "{asked} showed {word}");
            }
            asked["filters"]["Region"] = json!(["north"]);
            let total = |outcome: Outcome| {
                serde_json::from_str::<Value>(outcome.ok()["value"].as_str().unwrap()).unwrap()
                    ["total"]
                    .take()
            };
            assert_eq!(total(outcome), total(rogue(&mut open, "n", asked.clone())), "{asked}");
            answered += 1;
        });
        assert!(answered > 30, "{answered}");
    }
}
