//! What a script can say, and what comes back.

use serde_json::{Value, json};

use super::{run, value, world};
use crate::support::assert_contains;

#[test]
fn it_sums_a_field_over_many_files_and_returns_only_the_sum() {
    let world = world("");
    for number in 1..=200 {
        world.write(
            &format!("project/orders/{number}.json"),
            json!({ "total": number }).to_string(),
        );
    }
    let code =
        "const { entries } = await tools.files_search_files({ path: 'orders', pattern: '*.json' });
        const files = await Promise.all(entries.map(path => tools.files_read_text_file({ path })));
        console.log(files.length, 'files', { from: 'orders' });
        return files.reduce((sum, file) => sum + JSON.parse(file.content).total, 0);";
    let result = run(&mut world.serve(&[]), code).ok();
    assert_eq!(result, json!({ "value": 20_100, "logs": ["200 files {\"from\":\"orders\"}"] }));
}

#[test]
fn a_result_is_whole_and_a_page_that_was_left_unread_is_named() {
    let world = world("");
    world.write("project/long.txt", "一行文字\n".repeat(100_000));
    world.write("project/huge.txt", "0123456789\n".repeat(500_000));
    let mut client = world.serve(&[]);
    let length = |name| {
        format!("return (await tools.files_read_text_file({{ path: '{name}' }})).content.length")
    };
    assert_eq!(run(&mut client, &length("long.txt")).ok(), json!({ "value": 500_000 }));

    // Taking its first page for the whole would lose the rest.
    assert_contains(
        run(&mut client, &length("huge.txt")).fails("invalid_arguments"),
        "`offset: 1`",
    );
    let several =
        "return (await tools.files_read_multiple_files({ paths: ['huge.txt'] })).files[0].content";
    assert_contains(run(&mut client, several).ok()["notes"].to_string(), "`huge.txt` wasn't read");

    let first_page = "await tools.files_read_text_file({ path: 'huge.txt', offset: 1 }); return 1";
    let partial = run(&mut client, first_page);
    assert_contains(partial.ok()["notes"][0].as_str().unwrap(), "didn't fetch with `cursor`");
    assert_eq!(partial.0["_meta"]["haft/caveats"], partial.ok()["notes"]);
    let paged = "let length = 0, cursor;
        do {
            const page = await tools.files_read_text_file({ path: 'huge.txt', offset: 1, cursor });
            length += page.content.length;
            cursor = page.cursor;
        } while (cursor);
        return length";
    assert_eq!(run(&mut client, paged).ok(), json!({ "value": 5_500_000 }));
}

#[test]
fn what_a_tool_left_out_reaches_the_caller_though_the_script_ignores_it() {
    let world = world("");
    world.write("project/a.txt", "x").write("project/.env", "KEY=1");
    let code = "return (await tools.files_directory_tree({ path: '.' })).entries.length";
    let result = run(&mut world.serve(&[]), code).ok();
    assert_eq!(result["value"], 1);
    assert_contains(
        result["notes"][0].as_str().unwrap(),
        "files_directory_tree: 1 entry was withheld",
    );
}

#[test]
fn each_error_names_its_line() {
    let world = world("");
    let mut client = world.serve(&[]);
    for (line, code, said) in [
        ("const x = ;", "invalid_arguments", "SyntaxError"),
        ("const x: number = 1;", "invalid_arguments", "Nothing ran"),
        ("const x = 'open", "invalid_arguments", "SyntaxError"),
        ("const x = none.field;", "failed", "TypeError"),
        ("const x = missing + 1;", "failed", "missing is not defined"),
        ("const { x } = none;", "failed", "destructure"),
        ("for (const x of 5) {}", "failed", "not iterable"),
        ("for (const x of none) {}", "failed", "null is not iterable"),
        ("none.rows.map(row => row);", "failed", "TypeError"),
        ("if (none.has(1)) {}", "failed", "TypeError"),
        ("throw 'text';", "failed", "threw \"text\""),
        ("const x = 1n + 1;", "failed", "BigInt"),
        ("none = 1;", "failed", "TypeError"),
        ("[1].map(x => x.y.z);", "failed", "TypeError"),
        ("JSON.parse('{');", "failed", "SyntaxError"),
        ("throw new RangeError('mine');", "failed", "RangeError: mine."),
        ("await fetch('/');", "failed", "only the language and `tools`"),
        ("await demo_echo({});", "failed", "Write `tools.`"),
        ("await tools.demo_echo('text');", "failed", "takes one object"),
        ("await tools.demo_echo({ text: 0 / 0 });", "failed", "an argument is NaN"),
        ("await tools.demo_echo({ text: '😀'.slice(1) });", "failed", "half of a character"),
        ("new Date().toLocaleDateString();", "failed", "toISOString"),
        ("await tools.demo_echo({});", "invalid_arguments", "demo_echo: "),
        ("await tools.demo_ecco({});", "not_found", "`demo_echo`"),
        ("tools.files_read_text_file({ path: 'gone' });", "not_found", "gone"),
    ] {
        for ending in ["\n", "\r\n"] {
            let lines =
                ["const none = null;", "await tools.demo_echo({ text: '' });", line, "return 1;"];
            let message = run(&mut client, &lines.join(ending)).fails(code);
            assert_contains(&message, &format!("{code}: line 3 (`{line}`): "));
            assert_contains(&message, said);
        }
    }
    let open = run(&mut client, "if (true) {\nreturn 1;").fails("invalid_arguments");
    assert_contains(open, "line 2 (`return 1;`): SyntaxError: the code ends too early");
    assert_contains(
        run(&mut client, "await new Promise(() => {})").fails("failed"),
        "never settle",
    );
    assert_contains(run(&mut client, "console.log('so far'); throw 1").fails("failed"), "so far");
}

#[test]
fn a_failure_is_an_exception_with_its_code() {
    let world = world("");
    let code = "try { await tools.files_read_text_file({ path: 'gone' }) }
        catch (error) { return [error instanceof Error, error.code, error.tool] }";
    let expected = json!([true, "not_found", "files_read_text_file"]);
    assert_eq!(value(&mut world.serve(&[]), code), expected);
}

#[test]
fn values_that_json_lacks_are_kept_or_refused() {
    let world = world("");
    let mut client = world.serve(&[]);
    for (code, expected) in [
        ("[0 / 0, 1 / 0, 0.1 + 0.2, 6 / 2, -0]", json!(["NaN", "Infinity", 0.1 + 0.2, 3, 0])),
        ("new Map([['a', new Set([1])], [2, null]])", json!({ "a": [1], "2": null })),
        ("new Map([[1, 'a'], ['1', 'b']])", json!([[1, "a"], ["1", "b"]])),
        ("new Map([['a', 1]]).keys()", json!(["a"])),
        ("[2n ** 63n, 2n ** 70n]", json!([1_u64 << 63, "1180591620717411303424"])),
        ("[new Date(0), new Date('soon')]", json!(["1970-01-01T00:00:00.000Z", "Invalid Date"])),
        ("{ a: undefined, b() {}, c: [undefined] }", json!({ "c": [null] })),
        ("new TypeError('why')", json!({ "name": "TypeError", "message": "why" })),
        ("Math.max(...Array(100000).keys())", json!(99_999)),
        ("Object.keys(tools).includes('demo_echo') && !('script_run' in tools)", json!(true)),
        ("await new Promise(done => setTimeout(done, 20, 'late'))", json!("late")),
    ] {
        assert_eq!(value(&mut client, &format!("return {code}")), expected, "{code}");
    }
    let forgotten = run(&mut client, "return [tools.demo_echo({ text: '' })]").fails("failed");
    assert_contains(forgotten, "still a promise");
    assert_contains(
        run(&mut client, "const a = []; a.push(a); return a").fails("failed"),
        "itself",
    );
    assert_contains(run(&mut client, "1 + 1").ok()["notes"][0].as_str().unwrap(), "Use `return`");
}

#[test]
fn a_forgotten_await_loses_no_work_and_writes_no_nonsense() {
    let world = world("");
    let mut client = world.serve(&[]);
    let write =
        |content| format!("await tools.files_write_file({{ path: 'a', content: {content} }})");
    for content in [
        "`${tools.demo_echo({ text: '' })}`",
        "JSON.stringify({ a: tools.demo_echo({ text: '' }) })",
        "'// ' + await tools.demo_echo({ text: '' })",
    ] {
        assert_contains(run(&mut client, &write(content)).fails("failed"), "TypeError");
    }
    assert!(!world.exists("project/a"));

    let pause = "await new Promise(done => setTimeout(done, 50))";
    let code =
        format!("async function main() {{ {pause}; {} }}\nmain(); return 0", write("'late'"));
    assert_contains(run(&mut client, &code).ok()["notes"].to_string(), "Use `await`");
    assert_eq!(world.read("project/a"), "late");
    assert_contains(run(&mut client, "setTimeout(() => {}, 1e6)").fails("timeout"), "clearTimeout");
}

#[test]
fn words_beside_a_structured_result_are_passed_on() {
    let world = world("[plugins.rogue]\nsource = '$ROGUE'");
    let mut client = world.serve(&[]);
    for (text, notes) in [
        ("Only 2 of 900.", json!(["rogue_bare: It also said: Only 2 of 900."])),
        ("{}", Value::Null),
    ] {
        let result = json!({ "structuredContent": { "rows": [1, 2] }, "content": [{ "type": "text", "text": text }] });
        let code = format!(
            "return tools.rogue_bare({})",
            json!({ "do": "return", "text": result.to_string() })
        );
        assert_eq!(run(&mut client, &code).ok()["notes"], notes);
    }
}

#[test]
fn logs_are_bounded_and_a_large_value_is_kept_for_reading() {
    let world = world("");
    let mut client = world.serve(&[]);
    let logs =
        run(&mut client, "for (let i = 0; i < 5000; i++) console.log(i)").ok()["logs"].take();
    assert_eq!(logs.as_array().unwrap().len(), 201);
    assert_contains(logs[200].as_str().unwrap(), "4800 more lines");
    let large = run(&mut client, "console.log('y'.repeat(1e6)); return 'x'.repeat(1e5)");
    assert!(large.text().chars().count() <= 20_000);
    client.call("haft_read_result", json!({ "id": large.ok()["haft_cut"]["id"] })).ok();
}

#[test]
fn nothing_is_left_from_one_script_to_the_next() {
    let world = world("");
    let mut client = world.serve(&[]);
    for _ in 0..2 {
        assert_eq!(value(&mut client, "return globalThis.runs = (globalThis.runs ?? 0) + 1"), 1);
    }
}

#[test]
fn random_values_pass_through_a_script_unchanged() {
    /// JavaScript has one kind of number, so `2.0` comes back as `2`.
    fn is_same(one: &Value, other: &Value) -> bool {
        match (one, other) {
            (Value::Number(one), Value::Number(other)) if one.is_f64() => {
                one.as_f64() == other.as_f64()
            }
            (Value::Array(one), Value::Array(other)) => {
                one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_same(a, b))
            }
            (Value::Object(one), Value::Object(other)) => {
                one.len() == other.len()
                    && one.iter().all(|(key, a)| other.get(key).is_some_and(|b| is_same(a, b)))
            }
            _ => one == other,
        }
    }
    let world = world("[plugins.rogue]\nsource = '$ROGUE'");
    let mut client = world.serve(&[]);
    haft_random::cases(60, |random| {
        let sent =
            json!({ "any": random.json(20), "id": u64::MAX - random.below(9), "__proto__": 1 });
        let act =
            json!({ "do": "return", "text": json!({ "structuredContent": sent }).to_string() });
        let returned = value(&mut client, &format!("return tools.rogue_bare({act})"));
        assert!(is_same(&sent, &returned), "{sent} became {returned}");
    });
}
