//! The config that `haft init` writes. `containers/whole_job.rs` runs its commands.

use serde_json::json;

use crate::{
    git::repository,
    support::{Ran, World, assert_contains, schema},
};

fn haft(world: &World, args: &[&str]) -> Ran {
    world.haft(&[args, &["--config", "project/haft.toml"]].concat())
}

/// The config for a project with these files. It loads, and fits the schema.
fn init(files: &[(&str, &str)]) -> toml::Value {
    let world = World::new();
    for (path, text) in files {
        world.write(&format!("project/{path}"), text);
    }
    haft(&world, &["init"]).exits(0);
    haft(&world, &["tools"]).exits(0);
    let config = world.read("project/haft.toml");
    assert_eq!(schema::mistakes(&toml::from_str(&config).unwrap()), [""; 0]);
    toml::from_str(&config).unwrap()
}

/// A command's words, with `!` after them if its changes are kept. It is empty if there is no such command.
fn command(config: &toml::Value, profile: &str, name: &str) -> String {
    let profile = &config["containers"][profile];
    let Some(command) = profile["commands"].get(name) else { return String::new() };
    let is_writable = command.get("writable").is_some();
    assert_ne!(command.get("scratch").is_some(), is_writable);
    assert!(!is_writable || profile["mounts"][0].get("writable").is_some());
    let words = command["argv"].as_array().unwrap().iter().filter_map(toml::Value::as_str);
    words.collect::<Vec<_>>().join(" ") + if is_writable { "!" } else { "" }
}

fn setup<'a>(config: &'a toml::Value, profile: &str) -> &'a str {
    config["containers"][profile]["setup"][2].as_str().unwrap()
}

#[test]
fn tracked_fixtures_are_allowed_and_shown_and_other_secrets_stay_hidden() {
    let fixtures = [
        "tests/server.pem",
        "pkg/config/testdata/.env",
        "src/__tests__/home/.ssh/id_rsa",
        "tests/[a]*{b}\\c \"$ALLOW\" 'é'.key",
        "!odd/fixtures/a.pem",
    ];
    let secrets =
        [".env", "deploy/prod.key", "deploy/test/tls.key", "tests/prod.key", "latest/a.pem"];
    let untracked = ["tests/mine.pem", "other/tests/server.pem", "tests/axb\\c \"$ALLOW\" 'é'.key"];
    let world = repository("");
    for path in fixtures.iter().chain(&secrets).chain(&["setup.py", "go.mod", ".env.example"]) {
        world.write(&format!("project/{path}"), "text");
    }
    world.link("project/tests/link.pem", "../deploy/prod.key");
    world.run("git", &["add", "."]);
    for path in untracked {
        world.write(&format!("project/{path}"), "text");
    }

    let printed = haft(&world, &["init"]).exits(0).stdout;
    let (opened, hidden) = printed.split_once("stay hidden").unwrap();
    assert_contains(opened, "\"tests/server.pem\"");
    for path in secrets {
        assert_contains(hidden, path);
    }
    let mut agent = world.serve(&["--config", "project/haft.toml"]);
    for path in fixtures.iter().chain(&[".env.example"]) {
        agent.call("files_read_text_file", json!({ "path": path })).ok();
    }
    for path in secrets.iter().chain(&untracked).chain(&["tests/link.pem"]) {
        agent.call("files_read_text_file", json!({ "path": path })).fails("denied");
    }
    let config: toml::Value = toml::from_str(&world.read("project/haft.toml")).unwrap();
    let allow = &config["plugins"]["files"]["grants"]["workspace"]["allow"];
    assert_eq!(allow.as_array().unwrap().len(), fixtures.len());
    assert_eq!(&config["plugins"]["git"]["grants"]["repository"]["allow"], allow);
    for profile in ["python", "go"] {
        assert_eq!(&config["containers"][profile]["mounts"][0]["allow"], allow);
    }
}

#[test]
fn each_language_is_recognised_alone_and_with_the_others() {
    let marks = [
        ("setup.py", "python"),
        ("package.json", "node"),
        ("Cargo.toml", "rust"),
        ("go.mod", "go"),
    ];
    let all = init(&marks.map(|(file, _)| (file, "")));
    for (file, language) in marks {
        let alone = init(&[(file, "")]);
        let tests = command(&alone, language, &format!("run_{language}_tests"));
        assert!(tests.contains("test") && !tests.ends_with('!'), "{tests}");
        assert_eq!(alone["plugins"]["exec"]["grants"]["box"]["container"].as_str(), Some(language));
        assert_eq!(all["plugins"][language]["grants"]["box"]["container"].as_str(), Some(language));
    }
    assert!(all["plugins"].get("git").is_none());
}

#[test]
fn a_project_s_linter_and_formatter_are_added_and_installed() {
    // A file, and then a part of the lint command, of the format command and of `setup`.
    let cases = [
        ("python", "pyproject.toml", "[tool.isort]\nprofile = 'black'\n# ruff", "", "", "pytest"),
        (
            "python",
            "pyproject.toml",
            "[tool.ruff.lint]",
            "ruff check",
            "ruff format",
            "install 'ruff'",
        ),
        (
            "python",
            "pyproject.toml",
            "[dependency-groups]\ndev = ['Black == 24.1', 'ruff']",
            "ruff",
            "black",
            "'black==24.1'",
        ),
        (
            "python",
            "requirements-dev.txt",
            "flake8>=7 ; os_name != 'nt'\r\nblacken-docs",
            "flake8",
            "",
            "'flake8>=7'",
        ),
        ("python", "setup.cfg", "[flake8]\r\n", "flake8", "", "install 'flake8'"),
        (
            "python",
            ".pre-commit-config.yaml",
            "  hooks:\n  - id: black\n",
            "",
            "black",
            "install 'black'",
        ),
        ("node", "package.json", "{}", "", "", "npm install"),
        (
            "node",
            "package.json",
            "\u{feff}{\"devDependencies\": {\"eslint\": \"9\", \"prettier\": \"3\"}}",
            "eslint",
            "prettier --write",
            "npm ci",
        ),
        (
            "node",
            "package.json",
            r#"{"scripts": {"lint": "xo", "format": "dprint fmt"}}"#,
            "npm run lint",
            "npm run format",
            "npm ci",
        ),
        (
            "node",
            "package.json",
            r#"{"scripts": {"lint": "eslint --fix ."}}"#,
            "npm run lint!",
            "",
            "npm ci",
        ),
        (
            "node",
            "biome.json",
            "{}",
            "biome lint",
            "biome format --write",
            "--global @biomejs/biome",
        ),
        ("node", "pnpm-lock.yaml", "lockfileVersion: '6.0'", "", "", "pnpm@8"),
        ("node", "yarn.lock", "# yarn lockfile v1", "", "", "yarn install --frozen-lockfile"),
        ("rust", "Cargo.toml", "", "cargo clippy", "cargo fmt", "add clippy rustfmt"),
        ("go", "go.mod", "", "go vet", "go fmt", "go mod download"),
        (
            "go",
            ".golangci.yml",
            "version: \"2\"",
            "golangci-lint run",
            "go fmt",
            "golangci-lint/v2/",
        ),
    ];
    for (language, file, text, lint, format, installs) in cases {
        let mark = match language {
            "python" => "pyproject.toml",
            "node" => "package.json",
            "rust" => "Cargo.toml",
            _ => "go.mod",
        };
        let config = init(&[(mark, if language == "node" { "{}" } else { "" }), (file, text)]);
        for (kind, expected) in [("lint", lint), ("format", format)] {
            let found = command(&config, language, &format!("{kind}_{language}"));
            assert_contains(&found, expected);
            assert_eq!(found.is_empty(), expected.is_empty(), "{text}: {found}");
            let writes = (kind == "format" && !found.is_empty()) || expected.ends_with('!');
            assert_eq!(found.ends_with('!'), writes, "{text}: {found}");
        }
        assert_contains(setup(&config, language), installs);
    }
}

#[test]
fn a_node_project_s_path_goes_to_its_test_runner() {
    let cases = [
        ("vitest", r#"vitest "$@""#),
        ("tsc && vitest run --coverage src && eslint .", r#"tsc && vitest run "$@" --coverage"#),
        (
            "cross-env A=1 jest --selectProjects a b --ci | tee log",
            r#"cross-env A=1 jest "$@" --selectProjects a b --ci"#,
        ),
        (
            "nyc mocha -r ./setup.js --exit 'test/**/*.js'; echo done",
            r#"nyc mocha "$@" -r ./setup.js --exit"#,
        ),
        (
            "node --import tsx --test --test-reporter spec test/",
            r#"node --import tsx --test --test-reporter spec "$@""#,
        ),
        (
            "node node_modules/jest/bin/jest.js -t '{a} && $INSTALL'",
            r#"node node_modules/jest/bin/jest.js "$@" -t '{{a}} && $INSTALL'"#,
        ),
        (
            "npm run lint && TZ=UTC yarn test:unit --bail && npm run lint",
            r#"npm run lint && export TZ=UTC && mocha "$@" --bail"#,
        ),
        ("run-s lint test:*", r#"npm run 'lint' && mocha "$@""#),
        ("echo \"Error: no test specified\" && exit 1", r#"node --test "$@""#),
        ("node run-tests.js", r#"npm test -- "$@""#),
        // With no known runner among several steps, it takes no path.
        ("node run-tests.js && eslint mocha", "exec npm test"),
        ("npm test", "exec npm test"),
    ];
    for (script, expected) in cases {
        let scripts =
            json!({ "scripts": { "test": script, "lint": "eslint .", "test:unit": "mocha test" } });
        let config = init(&[("package.json", &scripts.to_string())]);
        let tests = &config["containers"]["node"]["commands"]["run_node_tests"];
        assert_eq!(tests["argv"][2].as_str().unwrap().lines().last(), Some(expected), "{script}");
        assert_eq!(tests.get("params").is_some(), expected.contains("$@"));
    }
}
