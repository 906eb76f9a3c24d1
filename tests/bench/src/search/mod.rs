//! With 500 tools of other servers behind Haft: how long the list is, and how often search finds the right tool.

pub mod catalog;

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    client::{Client, call_params, haft_command},
    report::{at_least, at_most, median, timed},
};

const OWN: &str = "[plugins.script]\nsource = 'builtin:script'\ngrants.tools.tools = ['*']
[roles.lean]\ntools = ['*']\nlisted = ['script.*']\n";

/// How many tools a server lists, and in how many characters.
fn list(client: &mut Client) -> [usize; 2] {
    client.send("tools/list", "{}");
    let answer: Value = serde_json::from_str(client.next_line()).unwrap();
    let tools = &answer["result"]["tools"];
    [tools.as_array().unwrap().len(), tools.to_string().chars().count()]
}

struct Search {
    is_chinese: bool,
    /// Of the first right tool among the results, from 0.
    place: Option<usize>,
    characters: f64,
    milliseconds: f64,
}

/// `line` is `query => server.tool`, with any number of right tools.
fn search(client: &mut Client, line: &str) -> Search {
    let (query, wanted) = line.split_once(" => ").unwrap();
    let wanted: Vec<_> = wanted.split(' ').map(|id| id.replace('.', "_")).collect();
    let (ending, milliseconds) = timed(|| {
        client.send("tools/call", &call_params("script_find_tools", json!({ "query": query })));
        client.next_ending()
    });
    assert_eq!(ending.code, "ok", "{}", ending.text);
    let calls =
        ending.text.lines().filter_map(|line| line.strip_prefix("tools")?.split('(').next());
    let mut names = calls.map(|name| name.trim_matches(['.', '[', ']', '"']));
    let place = names.position(|name| wanted.iter().any(|wanted| wanted == name));
    let characters = ending.text.chars().count() as f64;
    Search { is_chinese: !query.is_ascii(), place, characters, milliseconds }
}

/// The share of searches, in percent, with a right tool among the first so many.
fn within(first: usize, searches: &[&Search]) -> f64 {
    let found = searches.iter().filter(|search| search.place.is_some_and(|place| place < first));
    100.0 * found.count() as f64 / searches.len() as f64
}

pub fn run(haft: &Path, scratch: &Path) {
    let own = std::env::current_exe().unwrap();
    let tables = catalog::servers().map(|name| {
        format!(
            "[servers.{name}]\ncommand = {}\nunconfined = true
            [plugins.{name}]\nsource = 'builtin:mcp'\ngrants.server.server = '{name}'\n",
            json!([own, catalog::FLAG, name])
        )
    });
    fs::write(scratch.join("haft.toml"), tables.collect::<String>() + OWN).unwrap();
    let command = |args: &[&str]| haft_command(haft, scratch, "haft.toml", args);
    let pinned = command(&["update", "--yes"]).output().unwrap();
    assert!(pinned.status.success(), "{}", String::from_utf8_lossy(&pinned.stderr));

    println!("\nThe list of tools");
    let size = |what: &str, mut command| {
        let mut client = Client::start(&mut command);
        let [tools, characters] = list(&mut client);
        println!("  {what:28}{tools:>4} tools in {characters} characters");
        client.close();
        characters as f64
    };
    fs::write(scratch.join("empty.toml"), "").unwrap();
    fs::create_dir(scratch.join("project")).unwrap();
    let directory = format!("{}:rw", scratch.join("project").display());
    let files = size(
        "--dir X:rw",
        haft_command(haft, scratch, "empty.toml", &["serve", "--dir", &directory]),
    );
    size("24 servers", command(&["serve"]));
    let lean = size("the same, with `listed`", command(&["serve", "--role", "lean"]));

    let mut client = Client::start(&mut command(&["serve", "--role", "lean"]));
    let [_, held_out] =
        [("for tuning", include_str!("tuning.txt")), ("held out", include_str!("queries.txt"))]
            .map(|(name, queries)| {
                let searches: Vec<_> =
                    catalog::lines(queries).map(|line| search(&mut client, line)).collect();
                let all: Vec<_> = searches.iter().collect();
                let (chinese, english): (Vec<_>, Vec<_>) =
                    all.iter().partition(|search| search.is_chinese);
                println!(
                    "\nModel-labelled queries, {name}: the right tool first, and in the first five"
                );
                for (language, some) in
                    [("all", &all), ("English", &english), ("Chinese", &chinese)]
                {
                    println!(
                        "  {language:8}{:>4}{:>6.0}%{:>6.0}%",
                        some.len(),
                        within(1, some),
                        within(5, some)
                    );
                }
                println!(
                    "  The median search takes {:.1} ms, and returns {} characters.",
                    median(all.iter().map(|search| search.milliseconds)),
                    median(all.iter().map(|search| search.characters))
                );
                within(5, &all)
            });
    client.close();
    println!();
    at_most("the list for --dir X:rw", files, 16_000.0, " characters");
    at_most("the list with 500 tools and `listed`", lean, 4000.0, " characters");
    at_least("held-out queries with the right tool in the first five", held_out, 90.0, "%");
}
