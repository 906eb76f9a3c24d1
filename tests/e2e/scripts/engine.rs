//! A script gives the answers that Node.js gives, or says that it can't.

use haft_random::Random;
use serde_json::{Value, json};

use super::{run, value, world};
use crate::support::{World, assert_contains};

/// Runs each body as an async function, here and in Node.js.
fn assert_same_as_node(world: &World, bodies: &[String]) {
    let each = bodies
        .iter()
        .map(|body| format!("await (async () => {{{body}\n}})().catch(() => 'threw'),\n"));
    let exact = "(_, v) => v === undefined || typeof v == 'number' ? `${v} ${1 / v < 0}` : v";
    let code =
        format!("return [{}].map(each => JSON.stringify(each, {exact}))", each.collect::<String>());
    let printing =
        format!("(async () => {{{code}}})().then(all => console.log(JSON.stringify(all)))");
    world.write("project/same.js", format!("process.env.TZ = 'UTC'; {printing}"));
    let path = world.path("project/same.js");
    let expected: Value =
        serde_json::from_str(&world.run("node", &[path.to_str().unwrap()])).unwrap();
    let found = value(&mut world.serve(&[]), &code);
    for (at, body) in bodies.iter().enumerate() {
        assert_eq!(found[at], expected[at], "{body}");
    }
}

#[test]
fn what_the_engine_gets_wrong_by_itself_comes_out_right() {
    let bodies = [
        "let n = 0; const all = []; for (const x of [3, 1, 4]) all.push(n - (n = x)); return all",
        "let n = '5', m = 1\nn++ + 1\nm - (m = 2)\nreturn [n, m, (n = '7', n++), m < ++m]",
        "const { auth: { token }, ...safe } = { name: 'a', auth: { token: 'S' } }; return safe",
        "return [{ 'a-b': [1], c: 2 }].map(({ 'a-b': [x], ...rest }) => rest)",
        "return Array.from({ length: 500 }, (_, i) => ({ v: i == 77 ? undefined : i * i % 1013 }))
            .sort((a, b) => b.v - a.v).length",
        "return [3, undefined, 1, 2].sort((a, b) => b - a).concat([[1, 'b'], [1, 'a']].toSorted((a, b) => a[0] - b[0]))",
        "return ['f', 'É', 'B', 'b', 'a1', 'a-b', 'a_b'].sort((a, b) => a.localeCompare(b))",
        "return ['2026-01-05 10:00', '2026/1/5 9:05', '2026-01-05 18:00:00 +0800', 'Jan 5, 2026 3:04 PM',
            '2026-01-05T10:00:00.123456Z', 'Mon, 5 Jan 2026 11:00:00 +0100'].map(text => [new Date(text), Date.parse(text)])",
        "return [new Date(0) instanceof Date, new Date(0).constructor === Date]",
    ];
    assert_same_as_node(&world(""), &bodies.map(String::from));
}

#[test]
fn what_it_can_not_answer_is_refused_or_noted() {
    let world = world("");
    let mut client = world.serve(&[]);
    for (code, kind, said) in [
        ("const a = 1;\nconst a = 2;", "invalid_arguments", "line 2 (`const a = 2;`)"),
        ("/(a)/.test('a'); return RegExp.$1", "failed", "match's own groups"),
        ("return 'a'.localeCompare('b', 'zh')", "failed", "no locales"),
    ] {
        assert_contains(run(&mut client, code).fails(kind), said);
    }
    let unclear = run(&mut client, "return new Date('1/5/2026') > new Date(0)").ok();
    assert_contains(unclear["notes"][0].as_str().unwrap(), "couldn't read `1/5/2026`");
    let fenced = "```js\nreturn (-1234567.8912).toLocaleString()\n```";
    assert_eq!(value(&mut client, fenced), json!("-1,234,567.891"));
}

fn expression(random: &mut Random, depth: u32) -> String {
    if depth == 0 {
        return random.pick(&["a", "b", "o.k", "r[1]", "1", "0.5", "'5'", "null", "[]"]).into();
    }
    let target = random.pick(&["a", "b", "o.k", "r[0]", "r[a]"]);
    let [one, other] = [(); 2].map(|()| {
        let depth = random.below(depth.into()) as u32;
        expression(random, depth)
    });
    let operator = random.pick(&["+", "-", "*", "<", ">=", "===", "|", "&&", "??", ","]);
    match random.index(9) {
        0 => format!("({one} {operator} {other})"),
        1 => format!("({target} {operator} {other})"),
        2 => format!("({target} {} {one})", random.pick(&["=", "+=", "||="])),
        3 => format!("({target}{})", random.pick(&["++", "--"])),
        4 => format!("(--{target})"),
        5 => format!("`${{{one}}}中${{{other}}}`"),
        6 => format!("({{ p: {one},\nq: await {other} }}).p"),
        7 => format!("([{target}, b] = [{one}, {other}])"),
        _ => format!("(({{ p: [x] = [], ...rest }}) => [x, rest])({{ p: [{one}], q: {other} }})"),
    }
}

#[test]
fn random_expressions_have_the_values_that_node_gives() {
    let world = world("");
    haft_random::cases(8, |random| {
        let body = |_| {
            let [first, second] = [3, 4].map(|depth| expression(random, depth));
            format!(
                "let a = '2', b = 3; const o = {{ k: 1 }}, r = [1, 2]; const first = {first};
                return [first, {second}, a, b, o, r[0]]"
            )
        };
        assert_same_as_node(&world, &(0..40).map(body).collect::<Vec<_>>());
    });
}
