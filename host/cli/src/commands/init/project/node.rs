//! A Node project: its `test` script, and its linter and formatter if it has them.

use serde_json::Value;

use super::{Command, PATH_OR_ALL, Profile, Project, test_script};

const INSTALL_FILES: [&str; 6] = [
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "yarn.lock",
];

/// Vite writes in the nearest `node_modules`, and some scripts name a file in it.
const LINK_MODULES: &str = "[ -d node_modules ] || { mkdir node_modules && ln -s /node_modules/* /node_modules/.bin node_modules; }\n";

/// A linter or a formatter.
struct Tool {
    package: &'static str,
    /// How the names of its config files start.
    configs: &'static [&'static str],
    argv: &'static [&'static str],
}

const LINTERS: [Tool; 2] = [
    Tool { package: "eslint", configs: &["eslint.config.", ".eslintrc"], argv: &["eslint"] },
    Tool { package: "@biomejs/biome", configs: &["biome.json"], argv: &["biome", "lint"] },
];

const FORMATTERS: [Tool; 2] = [
    Tool {
        package: "prettier",
        configs: &["prettier.config.", ".prettierrc"],
        argv: &["prettier", "--write", "--ignore-unknown"],
    },
    Tool {
        package: "@biomejs/biome",
        configs: &["biome.json"],
        argv: &["biome", "format", "--write"],
    },
];

/// A project's `package.json`.
pub(super) struct Package(Value);

impl Package {
    pub(super) fn script(&self, name: &str) -> Option<&str> {
        self.0["scripts"][name].as_str().filter(|script| !script.trim().is_empty())
    }

    pub(super) fn script_names(&self) -> impl Iterator<Item = &str> {
        self.0["scripts"]
            .as_object()
            .into_iter()
            .flat_map(|scripts| scripts.keys())
            .map(String::as_str)
    }

    pub(super) fn depends_on(&self, name: &str) -> bool {
        self.dependencies().any(|(found, _)| found == name)
    }

    /// Each one's name, and the version or the place that is wanted.
    fn dependencies(&self) -> impl Iterator<Item = (&String, &Value)> {
        ["dependencies", "devDependencies"]
            .into_iter()
            .filter_map(|list| self.0[list].as_object())
            .flatten()
    }
}

pub(super) fn profile(project: Project<'_>) -> Option<Profile> {
    if !project.has("package.json") {
        return None;
    }
    let parsed = serde_json::from_str(&project.read("package.json"));
    let caveat = parsed.as_ref().err().map(|error| {
        format!("package.json is not valid JSON ({error}), so its scripts and tools are unknown")
    });
    let package = Package(parsed.unwrap_or_default());
    let mut install = vec![install_packages(project, &package)];
    let mut commands = vec![tests(&package, caveat.is_none())];

    let find = |tools: &'static [Tool]| {
        tools
            .iter()
            .find(|tool| package.depends_on(tool.package) || project.has_starting(tool.configs))
    };
    let linter = find(&LINTERS);
    let formatter = find(&FORMATTERS);
    for tool in [linter, formatter].into_iter().flatten() {
        if !package.depends_on(tool.package) {
            let program = tool.argv[0];
            install.push(format!(
                "[ -e node_modules/.bin/{program} ] || npm install --global {}",
                tool.package
            ));
        }
    }
    install.dedup();
    install.extend(link_local_packages(project, &package));

    if let Some(script) = package.script("lint") {
        let mut lint = Command::scratch(
            "lint_node",
            "Run `npm run lint`.",
            &[&shell("exec npm run lint\n", "")],
        );
        // Its fixes would be reported, and then thrown away.
        if has_option(script, &["--fix", "--write", "--apply"]) {
            let description = "Run `npm run lint`, which also rewrites files.";
            lint =
                Command::writable("lint_node", description, &[r#"argv = ["npm", "run", "lint"]"#]);
        }
        commands.push(lint);
    } else if let Some(tool) = linter {
        let description =
            format!("Run {} on a file or folder, or on the whole project.", tool.argv[0]);
        commands.push(Command::scratch("lint_node", description, &[&npx(tool), PATH_OR_ALL]));
    }
    // A script can't be given a path, and may only check, so the tool itself is better.
    if let Some(tool) = formatter.filter(|_| package.script("format").is_none_or(only_checks)) {
        let description =
            format!("Rewrite a file or folder, or the whole project, with {}.", tool.argv[0]);
        commands.push(Command::writable("format_node", description, &[&npx(tool), PATH_OR_ALL]));
    } else if package.script("format").is_some() {
        let description = "Run `npm run format`, which may rewrite the project's files.";
        commands.push(Command::writable(
            "format_node",
            description,
            &[r#"argv = ["npm", "run", "format"]"#],
        ));
    }

    Some(Profile {
        language: "Node",
        name: "node",
        keys: include_str!("node.toml").replace("$INSTALL", &install.join("\n")),
        expect: project.present(&INSTALL_FILES),
        commands,
        caveat,
    })
}

fn has_option(script: &str, options: &[&str]) -> bool {
    script.split_whitespace().any(|word| options.contains(&word))
}

fn only_checks(script: &str) -> bool {
    has_option(script, &["--check", "-c", "--list-different", "-l"])
        && !has_option(script, &["--write", "-w"])
}

fn tests(package: &Package, is_known: bool) -> Command {
    const TIMEOUT: &str = r#"timeout = "5m""#;
    let scripts = test_script::split(package);
    let whole = if is_known { scripts.whole.as_str() } else { "npm test" };
    let Some(for_path) = scripts.for_path.filter(|_| is_known) else {
        let argv = shell(&format!("exec {whole}\n"), "");
        return Command::scratch("run_node_tests", "Run `npm test`.", &[&argv, TIMEOUT]);
    };
    let script = format!("[ $# -gt 0 ] || exec {whole}\n{for_path}\n");
    Command::scratch(
        "run_node_tests",
        "Run the tests in one file or folder, or of the whole project.",
        &[
            &shell(&script, r#", "sh", ["{path}"]"#),
            r#"params.path = { type = "path", optional = true }"#,
            TIMEOUT,
        ],
    )
}

/// An `argv` that runs `script` with the project's packages in reach. `more` is its last words, as TOML.
fn shell(script: &str, more: &str) -> String {
    let path = "PATH=$PWD/node_modules/.bin:$PATH\n";
    let script = escape_parameters(&format!("{LINK_MODULES}{path}{script}"));
    format!(r#"argv = ["sh", "-ec", {}{more}]"#, toml::Value::from(script))
}

/// In an `argv`, `{name}` is a parameter and `{{name}}` is text.
fn escape_parameters(script: &str) -> String {
    let mut pieces = script.split('{');
    let mut escaped = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match piece.split_once('}') {
            Some((name, rest)) if is_name(name) && !escaped.ends_with('$') => {
                escaped.push_str(&["{{", name, "}}", rest].concat());
            }
            _ => escaped.push_str(&["{", piece].concat()),
        }
    }
    escaped
}

/// `--no` keeps npx from fetching anything.
fn npx(tool: &Tool) -> String {
    format!("argv = {:?}", [&["npx", "--no", "--"], tool.argv, &["{path}"]].concat())
}

/// Lines of `setup` for the `file:` dependencies. Some package managers copy those, and tests would miss each later edit.
fn link_local_packages(project: Project<'_>, package: &Package) -> Vec<String> {
    let is_plain = |text: &str| {
        !text.contains("..") && text.chars().all(|c| c.is_alphanumeric() || "@/._- ".contains(c))
    };
    let mut lines = Vec::new();
    for (name, wanted) in package.dependencies() {
        if let Some(folder) = wanted.as_str().and_then(|wanted| wanted.strip_prefix("file:"))
            && is_plain(name)
            && is_plain(folder)
            && project.has(&format!("./{folder}/package.json"))
        {
            let link = format!("'node_modules/{name}'");
            lines.push(format!("rm -rf {link} && ln -s '/tmp/project/{folder}' {link}"));
        }
    }
    lines
}

/// The line of `setup` that makes a flat `node_modules`, with the package manager that wrote the lock.
fn install_packages(project: Project<'_>, package: &Package) -> String {
    let named = package.0["packageManager"].as_str().unwrap_or_default();
    let (named, version) = named.split_once('@').unwrap_or_default();
    let version: String = version.chars().take_while(|c| c.is_ascii_digit() || *c == '.').collect();
    let uses =
        |manager: &str, lock: &str| project.has(lock) && (named.is_empty() || named == manager);
    let version_or = |usual: &str| if version.is_empty() { usual.into() } else { version.clone() };

    if uses("pnpm", "pnpm-lock.yaml") {
        let lock = project.read("pnpm-lock.yaml");
        let version = version_or(match lock.chars().find(char::is_ascii_digit) {
            Some('5') => "7",
            Some('6') => "8",
            _ => "10",
        });
        format!(
            "npm install --global pnpm@{version}\npnpm install --frozen-lockfile --config.node-linker=hoisted"
        )
    } else if uses("yarn", "yarn.lock") && project.read("yarn.lock").contains("\n__metadata:") {
        format!(
            "npm install --global --force @yarnpkg/cli-dist@{}\nYARN_NODE_LINKER=node-modules yarn install --no-immutable",
            version_or("4")
        )
    } else if uses("yarn", "yarn.lock") {
        "command -v yarn || npm install --global yarn@1\nyarn install --frozen-lockfile".into()
    } else {
        "if [ -f package-lock.json ]; then npm ci --no-audit; else npm install --no-audit; fi"
            .into()
    }
}
