//! A Go project. `go vet` and `go fmt` come with the language, so every one has them.

use super::{Command, PATH_OR_ALL, Profile, Project};

const LINTER_CONFIGS: [&str; 4] =
    [".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"];

/// Go tests packages, so a file stands for its folder.
const TEST: &str = r#"argv = ["sh", "-ec", '''
folder=$1 && shift
[ ! -f "$folder" ] || folder=${folder%/*}
exec go test "$@" "$folder/..."
''', "sh", "{path}", ["-run", "{name}"]]"#;

pub(super) fn profile(project: Project<'_>) -> Option<Profile> {
    if !project.has("go.mod") {
        return None;
    }
    let test = Command::scratch(
        "run_go_tests",
        "Run `go test` on a folder and those below it, or on the whole project.",
        &[
            TEST,
            PATH_OR_ALL,
            r#"params.name = { type = "string", optional = true, description = "Only tests whose names match this regex." }"#,
            r#"timeout = "10m""#,
        ],
    );
    let linter_config = project.present(&LINTER_CONFIGS).first().map(|name| project.read(name));
    let (description, argv) = match linter_config {
        Some(_) => ("Run `golangci-lint`.", r#"argv = ["golangci-lint", "run"]"#),
        None => ("Run `go vet`.", r#"argv = ["go", "vet", "./..."]"#),
    };
    let lint = Command::scratch("lint_go", description, &[argv, r#"timeout = "10m""#]);
    let format = Command::writable(
        "format_go",
        "Rewrite the project's files with `gofmt`.",
        &[r#"argv = ["go", "fmt", "./..."]"#],
    );
    let install = linter_config.as_deref().map(install_linter).unwrap_or_default();
    Some(Profile {
        language: "Go",
        name: "go",
        keys: include_str!("go.toml").replace("$INSTALL", &install),
        expect: project.present(&["go.mod", "go.sum"]),
        commands: vec![test, lint, format],
        caveat: None,
    })
}

/// Each major version of golangci-lint refuses the other's config, and only the second's has a `version`.
fn install_linter(config: &str) -> String {
    let words: Vec<_> = config
        .lines()
        .flat_map(|line| {
            line.split('#')
                .next()
                .unwrap_or_default()
                .split([' ', '"', '\'', ':', '=', ',', '{', '\t'])
        })
        .filter(|word| !word.is_empty())
        .collect();
    let major = if words.windows(2).any(|pair| pair == ["version", "2"]) { "/v2" } else { "" };
    format!(
        "command -v golangci-lint || GOBIN=/usr/local/bin go install \
         github.com/golangci/golangci-lint{major}/cmd/golangci-lint@latest\n"
    )
}
