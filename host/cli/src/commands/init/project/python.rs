//! A Python project: pytest, and ruff, flake8 or black if it uses them.

use toml::{Table, Value};

use super::{Command, PATH_OR_ALL, Profile, Project};

const MARKS: [&str; 4] = ["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"];
const REQUIREMENT_LISTS: [&str; 2] = ["requirements.txt", "requirements-dev.txt"];
/// The dependency groups that `setup` installs.
const GROUPS: [&str; 3] = ["dev", "test", "tests"];

pub(super) fn profile(project: Project<'_>) -> Option<Profile> {
    let mut expect = project.present(&MARKS);
    if expect.is_empty() {
        return None;
    }
    expect.extend(project.present(&["requirements-dev.txt"]));
    let parsed = project.read("pyproject.toml").parse::<Table>();
    let caveat = parsed.as_ref().err().map(|error| {
        format!(
            "pyproject.toml is not valid TOML ({}), so no linter or formatter was looked for in it",
            error.message()
        )
    });
    let pyproject = parsed.unwrap_or_default();
    let uses = Uses::new(project, &pyproject);

    let mut tools = vec!["pytest"];
    let mut commands = vec![Command::scratch(
        "run_python_tests",
        "Run pytest on a file or folder, or on the whole project.",
        &[
            r#"argv = ["python3", "-m", "pytest", "-q", "-p", "no:cacheprovider", ["{path}"], ["-k", "{keyword}"]]"#,
            r#"params.path = { type = "path", optional = true }"#,
            r#"params.keyword = { type = "string", optional = true, description = "Only tests whose names match." }"#,
            r#"timeout = "5m""#,
        ],
    )];
    // Without `--no-fix`, ruff could report fixes that are then thrown away.
    let linters = [
        ("ruff", r#""check", "--no-cache", "--no-fix", "#),
        ("flake8", r#""--extend-exclude=.venv,venv,node_modules", "#),
    ];
    if let Some((tool, options)) = linters.into_iter().find(|(tool, _)| uses.has(tool)) {
        let description = format!("Run {tool} on a file or folder, or on the whole project.");
        commands.push(Command::scratch(
            "lint_python",
            description,
            &[&argv(tool, options), PATH_OR_ALL],
        ));
        tools.push(tool);
    }
    let formatters = [("black", ""), ("ruff", r#""format", "--no-cache", "#)];
    if let Some((tool, options)) = formatters.into_iter().find(|(tool, _)| uses.has(tool)) {
        let description = format!("Rewrite a file or folder, or the whole project, with {tool}.");
        commands.push(Command::writable(
            "format_python",
            description,
            &[&argv(tool, options), PATH_OR_ALL],
        ));
        tools.push(tool);
    }
    tools.dedup();

    let mut install = String::new();
    for group in GROUPS {
        if pyproject.get("dependency-groups").is_some_and(|groups| groups.get(group).is_some()) {
            install.push_str(&format!("pip install 'pip>=25.1' && pip install --group {group}\n"));
        }
    }
    for tool in tools {
        let requirement = uses.requirement(tool).unwrap_or(tool);
        install.push_str(&format!("python3 -m {tool} --version || pip install '{requirement}'\n"));
    }
    let keys = include_str!("python.toml").replace("$INSTALL", &install);
    Some(Profile { language: "Python", name: "python", keys, expect, commands, caveat })
}

fn argv(tool: &str, options: &str) -> String {
    format!(r#"argv = ["python3", "-m", "{tool}", {options}"{{path}}"]"#)
}

/// The signs that a project uses a tool.
struct Uses<'a> {
    project: Project<'a>,
    pyproject: &'a Table,
    /// Such as `ruff==0.9.1`, with no spaces, extras or markers.
    requirements: Vec<String>,
}

impl<'a> Uses<'a> {
    fn new(project: Project<'a>, pyproject: &'a Table) -> Self {
        let mut written = Vec::new();
        for (key, value) in pyproject {
            add_dependencies(key, value, false, &mut written);
        }
        for list in REQUIREMENT_LISTS {
            written.extend(project.read(list).split(['\r', '\n']).map(String::from));
        }
        // The rest is dropped, so that it is safe in a shell's quotes.
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._-=<>~!,*".contains(*c);
        let plain = |line: &String| {
            let line = line.split("--").next().unwrap_or_default().to_ascii_lowercase();
            line.chars().filter(|c| !c.is_whitespace()).take_while(is_plain).collect()
        };
        Self { project, pyproject, requirements: written.iter().map(plain).collect() }
    }

    /// The tool, with the versions that the project asks for.
    fn requirement(&self, tool: &str) -> Option<&str> {
        let mut requirements = self.requirements.iter().map(String::as_str);
        requirements
            .find(|requirement| requirement.split(['=', '<', '>', '~', '!']).next() == Some(tool))
    }

    fn has(&self, tool: &str) -> bool {
        let has_line = |file: &str, wanted: &str| {
            self.project
                .read(file)
                .lines()
                .any(|line| line.trim().trim_start_matches("- ") == wanted)
        };
        self.requirement(tool).is_some()
            || self.pyproject.get("tool").is_some_and(|tools| tools.get(tool).is_some())
            || [format!(".{tool}"), format!("{tool}.toml"), format!(".{tool}.toml")]
                .iter()
                .any(|name| self.project.has(name))
            || ["setup.cfg", "tox.ini"].iter().any(|file| has_line(file, &format!("[{tool}]")))
            || ["", "-check", "-format"]
                .iter()
                .any(|end| has_line(".pre-commit-config.yaml", &format!("id: {tool}{end}")))
    }
}

/// Adds whatever is listed under a key such as `dependencies`, as each packaging tool has its own.
fn add_dependencies(key: &str, value: &Value, is_listed: bool, found: &mut Vec<String>) {
    let is_listed = is_listed || key.contains("dependenc");
    match value {
        Value::Table(table) => {
            for (key, value) in table {
                add_dependencies(key, value, is_listed, found);
            }
        }
        Value::Array(items) if is_listed => {
            found.extend(items.iter().filter_map(Value::as_str).map(String::from));
        }
        // Poetry's form, in which the name is the key.
        Value::String(_) if is_listed => found.push(key.into()),
        _ => {}
    }
}
