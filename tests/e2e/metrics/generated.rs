//! Whatever a statement does, what a role may not see has no effect on what it gets.

use haft_random::Random;
use serde_json::{Value, json};

use super::servers::Database;
use crate::support::{Client, World};

const STATEMENTS: u64 = 80;

const ROLES: &str = "
[plugins.sql]
source = 'builtin:sql'
prefix = ''
grants.queries = { queries = ['*'] }
[roles.scoped]
tools = ['*']
scope = { region = ['north'] }
[roles.named]
tools = ['*']
scope = { region = ['north'] }
masks = { phone = 'phone', note = ['email'] }
[roles.anywhere]
tools = ['*']
masks = { '*' = ['phone', 'email'] }
";

/// Every query that it makes has the columns `a`, which is a number, and `b` and `c`.
struct Maker<'a> {
    random: &'a mut Random,
    database: &'a Database,
    names: usize,
}

impl Maker<'_> {
    fn table(&mut self) -> String {
        let texts =
            ["name", "name", "region", "phone", "note", "upper(name)", "substr(phone, 4, 4)"];
        let [b, c] = [0; 2].map(|_| self.random.pick(&texts));
        let condition = self.random.pick(&[
            "1 = 1",
            ":scope",
            ":scope OR id > 0",
            "NOT :scope OR id < 3",
            "region = :region OR name = 'Bo'",
            "phone IS NOT NULL",
            "id > 1 AND note LIKE '%nn%'",
        ]);
        let join = self.random.pick(&["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN"]);
        let whole = self.database.pick([
            "json_object('name', p.name, 'region', p.region)",
            "row_to_json(p)::text",
            "concat_ws(',', p.name, p.region)",
        ]);
        match self.random.below(12) {
            0 => format!("SELECT p.id AS a, {whole} AS b, p.name AS c FROM people p"),
            1 => "SELECT amount AS a, region AS b, 'order' AS c FROM orders".into(),
            2 => format!(
                "SELECT o.amount AS a, p.{} AS b, o.region AS c FROM people p {join} orders o ON \
                 o.person = p.id",
                self.random.pick(&["name", "phone"])
            ),
            3 => "SELECT i.qty AS a, i.sku AS b, o.region AS c FROM items i JOIN orders o ON o.id \
                  = i.order_id"
                .into(),
            4 => "SELECT qty AS a, sku AS b, 'item' AS c FROM items WHERE order_id IN (SELECT id \
                  FROM orders)"
                .into(),
            5 => format!(
                "SELECT id AS a, {b} AS b, {c} AS c FROM people LEFT JOIN (SELECT 1 AS one) u ON \
                 :scope"
            ),
            6 => {
                self.names += 1;
                format!(
                    "SELECT a, b, c FROM (WITH r{0}(a, x, c, b, y) AS (SELECT * FROM people) SELECT \
                     * FROM r{0}) r",
                    self.names
                )
            }
            _ => format!("SELECT id AS a, {b} AS b, {c} AS c FROM people WHERE {condition}"),
        }
    }

    fn query(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.table();
        }
        let one = self.query(depth - 1);
        let less = self.random.below(depth.into()) as u32;
        let other = self.query(less);
        let x = format!("({one}) x");
        let y = format!("({other}) y");
        let full = self.database.pick(["FULL JOIN", "FULL JOIN", "RIGHT JOIN"]);
        match self.random.below(10) {
            0 | 1 => {
                let operator = self.random.pick(&["UNION", "UNION ALL", "EXCEPT", "INTERSECT"]);
                format!("SELECT * FROM {x} {operator} SELECT a, c, b FROM {y}")
            }
            2 | 3 => {
                let join = self.random.pick(&["JOIN", "LEFT JOIN", full]);
                let key = self.random.pick(&["a", "a", "b"]);
                format!("SELECT x.a, x.b, y.c FROM {x} {join} {y} ON x.{key} = y.{key}")
            }
            4 => format!("SELECT a, b, (SELECT max(y.b) FROM {y}) AS c FROM {x}"),
            5 => {
                let test = self.random.pick(&["IN", "NOT IN"]);
                format!("SELECT * FROM {x} WHERE a {test} (SELECT a FROM {y} WHERE a > 1)")
            }
            6 => format!(
                "SELECT * FROM {x} WHERE NOT EXISTS (SELECT 1 FROM {y} WHERE y.a = x.a + 1)"
            ),
            7 => {
                self.names += 1;
                let name = format!("w{}", self.names);
                format!(
                    "SELECT * FROM (WITH {name}(a, c, b) AS ({one}) SELECT a, b, c FROM {name} UNION \
                     ALL SELECT a, c, b FROM {name}) w"
                )
            }
            8 => format!("SELECT count(*) AS a, b, min(c) AS c FROM {x} GROUP BY b"),
            _ => format!("SELECT count(*) OVER (PARTITION BY c) AS a, b, c FROM {x}"),
        }
    }
}

/// `others` picks the rows outside the scope, with 0 for none, and `hidden` what the masks hide.
fn fill(database: &Database, others: u64, hidden: u64) {
    let mut sql = format!(
        "DELETE FROM people; DELETE FROM orders; DELETE FROM items;
         INSERT INTO people VALUES (1, 'north', 'Ann', '138{hidden}0005678', 'to ann{hidden}@corp.test'),
           (2, 'north', 'Cy', '138{}1115678', 'fine'), (3, 'north', 'Di', NULL, NULL);
         INSERT INTO orders VALUES (1, 1, 'north', 2), (2, 1, 'north', 3), (3, 4, 'north', 1);
         INSERT INTO items VALUES (1, 'pen', 1), (1, 'ink', 2), (3, 'pen', 3);",
        9 - hidden
    );
    for id in (4..).take(others as usize) {
        let region = ["'south'", "'North'", "NULL"][(id + others as usize) % 3];
        let name = ["Bo", "Ann", "Zed"][id * others as usize % 3];
        sql += &format!(
            "INSERT INTO people VALUES ({id}, {region}, '{name}', '139{hidden}00{id}2222', 'nn {others}');
             INSERT INTO orders VALUES ({id}, {others}, {region}, {others});
             INSERT INTO items VALUES ({id}, 'zip {others}', {others});"
        );
    }
    database.execute(&sql);
}

/// For each statement, its rows, or `None` if it is denied.
fn results(client: &mut Client, statements: &[String]) -> Vec<Option<Vec<String>>> {
    let run = |(index, sql)| {
        let outcome = client.call(&format!("q{index}"), json!({ "region": "north" }));
        assert!(["ok", "denied"].contains(&outcome.code()), "{sql}\n{}", outcome.text());
        let answer = (outcome.code() == "ok").then(|| outcome.ok())?;
        let rows = answer["rows"].as_array().unwrap().iter().chain([&answer["summary"]]);
        Some(rows.map(Value::to_string).collect())
    };
    statements.iter().enumerate().map(run).collect()
}

fn try_statements(world: &World, database: &Database) {
    database.execute(
        "CREATE TABLE people (id int, region text, name text, phone text, note text);
         CREATE TABLE orders (id int, person int, region text, amount int);
         CREATE TABLE items (order_id int, sku text, qty int)",
    );
    haft_random::cases(1, |random| {
        let mut statements = Vec::new();
        let mut config = database.table();
        for index in 0..STATEMENTS {
            let query = Maker { random, database, names: 0 }.query(index as u32 % 3);
            let sql =
                format!("SELECT * FROM ({query}) q WHERE :region IS NOT NULL ORDER BY a, b, c");
            config += &format!(
                "[queries.q{index}]\ndatabase = 'd'\ndescription = ''\nsql = \"{sql}\"\nscope = \
                 ['region']\nparams.region = {{ type = 'string' }}\n"
            );
            statements.push(sql);
        }
        world.write("haft.toml", config + ROLES);
        let run = |client: &mut Client, others, hidden| {
            fill(database, others, hidden);
            results(client, &statements)
        };
        let mut open = world.serve(&[]);
        let alone = run(&mut open, 0, 1);
        let differing = alone.iter().zip(run(&mut open, 2, 2)).filter(|(a, b)| *a != b).count();
        assert!(differing * 2 > statements.len(), "the changes show in only {differing}");

        // A scope gives what there would be with no other rows at all.
        let scoped = run(&mut world.serve(&["--role", "scoped"]), 3, 1);
        for ((sql, scoped), alone) in statements.iter().zip(&scoped).zip(&alone) {
            assert_eq!(scoped, alone, "{sql}");
        }
        for (role, others) in [("named", [2, 3]), ("anywhere", [2, 2])] {
            let mut client = world.serve(&["--role", role]);
            let before = run(&mut client, others[0], 1);
            let after = run(&mut client, others[1], 2);
            for ((sql, before), after) in statements.iter().zip(&before).zip(&after) {
                assert_eq!(before, after, "{role}: {sql}");
            }
            let answered = before.iter().flatten().count();
            assert!(answered * 3 > statements.len(), "{role} had only {answered} answers");
        }
    });
}

#[test]
fn random_statements_show_no_trace_of_what_is_withheld_in_sqlite() {
    let world = World::new();
    try_statements(&world, &Database::sqlite(&world));
}

#[test]
fn random_statements_show_no_trace_of_what_is_withheld_in_postgres() {
    try_statements(&World::new(), &Database::postgres());
}

#[test]
fn random_statements_show_no_trace_of_what_is_withheld_in_mariadb() {
    try_statements(&World::new(), &Database::mariadb());
}
