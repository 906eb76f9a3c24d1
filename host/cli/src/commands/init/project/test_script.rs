//! Rewrites a Node project's `test` script to run one path.
//!
//! `npm test -- PATH` puts the path after the script's last step, which may be a linter, and beside
//! the script's own paths, so that every test runs anyway. Here the steps before the test runner are
//! kept, as they may build what it tests, and the path takes the place of the runner's own.

use super::node::Package;

const RUNNERS: [&str; 9] =
    ["vitest", "jest", "mocha", "_mocha", "ava", "tap", "tape", "jasmine", "borp"];
/// Programs that run the tests when they have one of these words after them.
const RUNNERS_WITH: [(&str, &str); 5] = [
    ("node", "--test"),
    ("tsx", "--test"),
    ("react-scripts", "test"),
    ("craco", "test"),
    ("playwright", "test"),
];
/// Programs that start the rest of their line.
const WRAPPERS: [&str; 11] =
    ["cross-env", "env", "dotenv", "nyc", "c8", "npx", "npm", "pnpm", "yarn", "node", "tsx"];
/// Runners' options that take no value, so that the word after one may be a path.
const SWITCHES: [&str; 19] = [
    "--",
    "--bail",
    "--check-leaks",
    "--ci",
    "--colors",
    "--coverage",
    "--detectOpenHandles",
    "--enable-source-maps",
    "--exit",
    "--forceExit",
    "--globals",
    "--parallel",
    "--passWithNoTests",
    "--recursive",
    "--run",
    "--runInBand",
    "--silent",
    "--test",
    "--verbose",
];
/// How many scripts are followed from `test`.
const MAX_SCRIPTS: usize = 50;

/// From Node 21, `--test` takes a folder for a module. So it gets the folder's test files.
const LIST_FOLDER: &str = "[ ! -d \"$1\" ] || { IFS='\n'; set -f; set -- $(grep -rl \
                           --exclude-dir=node_modules node:test \"$1\" || echo \"$1\"); }\n";

pub(super) struct Scripts {
    /// Runs all the tests.
    pub whole: String,
    /// Shell code that runs the tests in `$1`. `None` if it isn't known which step runs them.
    pub for_path: Option<String>,
}

/// One command of a script: its words as written, and the `&&`, `;` or line break that follows.
struct Step {
    words: Vec<String>,
    end: &'static str,
}

pub(super) fn split(package: &Package) -> Scripts {
    // `npm init` writes this.
    let Some(script) =
        package.script("test").filter(|script| !script.contains("no test specified"))
    else {
        let installed = RUNNERS.into_iter().find(|runner| package.depends_on(runner));
        let whole = installed.unwrap_or("node --test").to_owned();
        return Scripts { for_path: with_path(&steps(&whole)), whole };
    };
    let mut room = MAX_SCRIPTS;
    let for_path = with_path(&expand(package, "test", &mut room)).or_else(|| {
        // Whatever a lone command is, it runs the tests.
        let is_lone =
            steps(script).len() == 1 && !script.contains(['|', '&']) && room + 1 == MAX_SCRIPTS;
        is_lone.then(|| r#"npm test -- "$@""#.into())
    });
    Scripts { whole: "npm test".into(), for_path }
}

/// Splits at spaces, `&&` and `;`, except in quotes and brackets.
fn steps(script: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut depth = 0_usize;
    let mut characters = script.chars().chain(['\n']).peekable();
    while let Some(c) = characters.next() {
        let is_bare = quote.is_none() && depth == 0;
        let end = match c {
            '&' if is_bare && characters.next_if_eq(&'&').is_some() => Some(" && "),
            ';' | '\n' if is_bare => Some(" || true\n"),
            _ => None,
        };
        if let Some(end) = end {
            words.retain(|word| !word.is_empty());
            let words = std::mem::replace(&mut words, vec![String::new()]);
            if !words.is_empty() {
                steps.push(Step { words, end });
            }
        } else if is_bare && c.is_whitespace() {
            words.push(String::new());
        } else if let Some(word) = words.last_mut() {
            word.push(c);
            match (c, quote) {
                ('\\', None | Some('"')) => word.extend(characters.next()),
                ('"' | '\'' | '`', None) => quote = Some(c),
                ('(', None) => depth += 1,
                (')', None) => depth = depth.saturating_sub(1),
                _ if quote == Some(c) => quote = None,
                _ => {}
            }
        }
    }
    steps
}

/// A script's steps. Those that run another script with a test runner in it are replaced by that script's.
fn expand(package: &Package, name: &str, room: &mut usize) -> Vec<Step> {
    let Some(script) = package.script(name).filter(|_| *room > 0) else { return Vec::new() };
    *room -= 1;
    let run = |name: &str| Step {
        words: vec!["npm run".into(), format!("'{}'", name.replace('\'', r"'\''"))],
        end: " && ",
    };
    let mut expanded = Vec::new();
    let before = format!("pre{name}");
    if package.script(&before).is_some() {
        expanded.push(run(&before));
    }
    for step in steps(script) {
        let settings =
            step.words.iter().take_while(|word| is_setting(word) || *word == "cross-env");
        let (settings, command) = step.words.split_at(settings.count());
        let (called, arguments) = scripts_called(package, command);
        let mut inner = Vec::new();
        for name in called {
            let mut steps = expand(package, &name, room);
            match steps.iter().any(|step| runner_at(&step.words).is_some()) {
                true => {
                    if let Some(last) = steps.last_mut() {
                        last.words.extend_from_slice(arguments);
                        last.end = " && ";
                    }
                    inner.append(&mut steps);
                }
                false => inner.push(run(&name)),
            }
        }
        if inner.iter().all(|step| runner_at(&step.words).is_none()) {
            expanded.push(step);
            continue;
        }
        for setting in settings.iter().filter(|word| is_setting(word)) {
            expanded.push(Step { words: vec!["export".into(), setting.clone()], end: " && " });
        }
        expanded.append(&mut inner);
    }
    expanded
}

/// The package's scripts that a command runs, and the arguments that it adds to them.
fn scripts_called<'a>(package: &Package, command: &'a [String]) -> (Vec<String>, &'a [String]) {
    let Some((program, rest)) = command.split_first() else { return (Vec::new(), &[]) };
    let is_name =
        |word: &String| !word.starts_with('-') && !matches!(word.as_str(), "run" | "run-script");
    match program.as_str() {
        "npm" | "pnpm" | "yarn" | "bun" | "node" => {
            let Some(at) = rest.iter().position(is_name) else { return (Vec::new(), &[]) };
            let name = unquoted(&rest[at]);
            // With an option such as `-r` or `--workspaces`, the script is other packages'.
            let is_own = |word: &String| {
                matches!(word.as_str(), "run" | "run-script" | "--run" | "-s" | "--silent")
            };
            let after = &rest[at + 1..];
            let arguments = match after.split_first() {
                Some((first, arguments)) if first == "--" => arguments,
                Some(_) if program == "npm" => return (Vec::new(), &[]),
                _ => after,
            };
            let is_script = package.script(name).is_some() && rest[..at].iter().all(is_own);
            (if is_script { vec![name.into()] } else { Vec::new() }, arguments)
        }
        "run-s" | "run-p" | "npm-run-all" => {
            let mut names = Vec::new();
            for pattern in rest.iter().map(|word| unquoted(word)) {
                let fits = |name: &&str| match pattern.split_once('*') {
                    Some((start, _)) => name.starts_with(start),
                    None => *name == pattern,
                };
                names.extend(package.script_names().filter(fits).map(String::from));
            }
            (names, &[])
        }
        _ => (Vec::new(), &[]),
    }
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\''])
}

/// Whether it is `NAME=value`.
fn is_setting(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// `node_modules/jest/bin/jest.js` is `jest`.
fn program(word: &str) -> &str {
    let word = unquoted(word);
    match word.rsplit_once('/') {
        Some((folder, name)) if folder.contains("node_modules") => {
            name.split('.').next().unwrap_or(name)
        }
        _ => word,
    }
}

/// The index of the last word that names the test runner, such as the `run` of `vitest run`.
fn runner_at(words: &[String]) -> Option<usize> {
    let first = words.iter().position(|word| !is_setting(word))?;
    let last = if WRAPPERS.contains(&program(&words[first])) { words.len() - 1 } else { first };
    for at in first..=last {
        let name = program(&words[at]);
        // `npm run jest` names a script.
        if RUNNERS.contains(&name) && (at == 0 || words[at - 1] != "run") {
            let has_verb =
                words.get(at + 1).is_some_and(|next| matches!(next.as_str(), "run" | "watch"));
            return Some(at + usize::from(has_verb));
        }
        if let Some((_, wanted)) = RUNNERS_WITH.iter().find(|(runner, _)| *runner == name)
            && let Some(offset) = words[at..].iter().position(|word| word == wanted)
        {
            return Some(at + offset);
        }
    }
    None
}

/// The steps up to the test runner, with `"$@"` in place of its own paths.
fn with_path(steps: &[Step]) -> Option<String> {
    let (index, at) = steps
        .iter()
        .enumerate()
        .find_map(|(index, step)| Some((index, runner_at(&step.words)?)))?;
    let (runner, rest) = steps[index].words.split_at(at + 1);
    // A pipe, an `||` or a redirection is left out, with all after it.
    let is_operator =
        |word: &String| word.trim_start_matches(['1', '2']).starts_with(['|', '&', '>', '<']);
    let options = without_paths(&rest[..rest.iter().position(is_operator).unwrap_or(rest.len())]);
    let path = [r#""$@""#.to_owned()];

    let mut script = String::new();
    if steps[..index].iter().any(|step| step.words[0] == "cd") {
        script.push_str("set -- \"$PWD/${1#./}\"\n");
    }
    // Node reads no option after a path. The others' options could take one that came after them.
    let command = if runner[at] == "--test" {
        script.push_str(LIST_FOLDER);
        [runner, &options, &path].concat()
    } else {
        [runner, &path, &options].concat()
    };
    for step in &steps[..index] {
        script.push_str(&step.words.join(" "));
        script.push_str(step.end);
    }
    Some(script + &command.join(" "))
}

/// A runner's options and their values. A word that could be either is kept, so too much may run, never too little.
fn without_paths(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut wants_value = false;
    let mut had_value = false;
    for word in words {
        if word.starts_with('-') {
            wants_value = !word.contains('=')
                && !SWITCHES.contains(&word.as_str())
                && !["--no-", "--experimental-test-", "--experimental-strip-"]
                    .iter()
                    .any(|start| word.starts_with(start));
            had_value = false;
        } else if wants_value {
            wants_value = false;
            had_value = true;
        } else if !had_value
            || word.contains(['/', '*', '.'])
            || matches!(unquoted(word), "test" | "tests")
        {
            continue;
        }
        if !matches!(word.as_str(), "--" | "--watch" | "--watchAll") {
            kept.push(word.clone());
        }
    }
    kept
}
