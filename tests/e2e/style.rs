//! Rules for the project's own Rust that clippy has no lint for.

use std::path::Path;

use crate::support::in_repository;

/// The length of the comment, string or character that `code` starts with, if it starts with one.
fn literal_length(code: &str) -> Option<usize> {
    let up_to = |from: usize, end: &str| Some(from + code.get(from..)?.find(end)? + end.len());
    let hashes = code.strip_prefix('r').map(|rest| rest.len() - rest.trim_start_matches('#').len());
    match code.as_bytes() {
        [b'/', b'/', ..] => up_to(2, "\n"),
        [b'/', b'*', ..] => up_to(2, "*/"),
        [b'\'', b'\\', ..] => up_to(3, "'"),
        [b'\'', _, b'\'', ..] => Some(3),
        [b'"', ..] => {
            let mut at = 1;
            while *code.as_bytes().get(at)? != b'"' {
                at += if code.as_bytes()[at] == b'\\' { 2 } else { 1 };
            }
            Some(at + 1)
        }
        _ => {
            let hashes = hashes.filter(|hashes| code[1 + hashes..].starts_with('"'))?;
            up_to(hashes + 2, &format!("\"{}", "#".repeat(hashes)))
        }
    }
}

/// The code with its comments, strings and characters left out. Its lines stay where they are.
fn without_literals(mut code: &str) -> String {
    let mut kept = String::new();
    while let Some(first) = code.chars().next() {
        let literal = literal_length(code);
        match literal {
            Some(length) => kept.extend(code[..length].matches('\n')),
            None => kept.push(first),
        }
        code = &code[literal.unwrap_or(first.len_utf8())..];
    }
    kept
}

/// What follows the tuple or list that `code` starts with, if it starts with one.
fn after_list(code: &str) -> Option<&str> {
    let code = Some(code.trim_start()).filter(|code| code.starts_with(['(', '[']))?;
    let mut depth = 0;
    let mut has_comma = false;
    for (at, c) in code.char_indices() {
        match c {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth == 1 => return has_comma.then(|| &code[at + 1..]),
            ')' | ']' | '}' => depth -= 1,
            ',' if depth == 1 => has_comma = true,
            _ => {}
        }
    }
    None
}

/// The numbers of the lines where a `let (a, b) = (x, y);` starts. One with `else` is a match, and passes.
fn tuple_lets(code: &str) -> Vec<usize> {
    let code = without_literals(code);
    let binds_values = |rest: &str| {
        let (_type, value) = after_list(rest)?.split_once('=')?;
        Some(after_list(value)?.starts_with(';'))
    };
    let found =
        code.match_indices("let ").filter(|(at, _)| binds_values(&code[at + 4..]) == Some(true));
    found.map(|(at, _)| code[..at].matches('\n').count() + 1).collect()
}

fn find_in(folder: &Path, found: &mut Vec<String>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("target") && !path.ends_with("node_modules") {
            find_in(&path, found);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let lines = tuple_lets(&std::fs::read_to_string(&path).unwrap());
            found.extend(lines.iter().map(|line| format!("{}:{line}", path.display())));
        }
    }
}

#[test]
fn one_let_binds_one_value() {
    let sample = "let (a, b) = (')', \"(\");\nlet (a, b) = pair();\nlet [a, b]: [u8; 2] =\n[1, 2];\n\
                  let (Some(a), b) = (x, y) else { return }; // let (a, b) = (x, y);\n";
    assert_eq!(tuple_lets(sample), [1, 3]);

    let mut found = Vec::new();
    for folder in ["host", "plugins", "sdk", "tests"] {
        find_in(&in_repository(folder), &mut found);
    }
    assert!(found.is_empty(), "Give each value a `let` of its own:\n{}", found.join("\n"));
}
