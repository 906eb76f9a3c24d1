//! `haft init`

mod from;

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use crate::{
    config::DEFAULT_NAME,
    failure::{Failure, Result},
    print,
};

struct Project {
    language: &'static str,
    profile: &'static str,
    /// Any of these files marks it.
    marks: &'static [&'static str],
    /// Other files that say what `setup` installs.
    locks: &'static [&'static str],
    template: &'static str,
}

const PROJECTS: [Project; 3] = [
    Project {
        language: "Python test",
        profile: "python",
        marks: &["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"],
        locks: &["requirements-dev.txt"],
        template: include_str!("python.toml"),
    },
    Project {
        language: "Node test",
        profile: "node",
        marks: &["package.json"],
        locks: &["package-lock.json"],
        template: include_str!("node.toml"),
    },
    Project {
        language: "Rust test",
        profile: "rust",
        marks: &["Cargo.toml"],
        locks: &["Cargo.lock"],
        template: include_str!("rust.toml"),
    },
];

/// A config to suit the project, what it has, and what `haft check` will do.
fn for_project(project: &Path) -> (String, String, &'static str) {
    let present = |names: &[&str]| -> Vec<String> {
        names
            .iter()
            .filter(|name| project.join(name).exists())
            .map(|name| format!("{name:?}"))
            .collect()
    };
    let (mut parts, mut found) = (vec![include_str!("files.toml").to_owned()], vec!["file"]);
    if project.join(".git").exists() {
        parts.push(include_str!("git.toml").into());
        found.push("git");
    }
    let kinds: Vec<_> = PROJECTS.iter().filter(|kind| !present(kind.marks).is_empty()).collect();
    for kind in &kinds {
        // With several, each needs a plugin of its own.
        let plugin = if kinds.len() == 1 { "exec" } else { kind.profile };
        let expected = [present(kind.marks), present(kind.locks)].concat().join(", ");
        parts.push(kind.template.replace("$EXPECT", &expected).replace("$PLUGIN", plugin));
        found.push(kind.language);
    }
    let config = [parts.join("\n"), include_str!("rest.toml").into()].join("\n");
    (
        config,
        found.join(", "),
        if kinds.is_empty() { "" } else { ", which pulls and sets up the test image" },
    )
}

pub async fn run(path: Option<&Path>, from: Option<&str>) -> Result {
    let path =
        std::path::absolute(path.unwrap_or(DEFAULT_NAME.as_ref())).map_err(Failure::usage)?;
    let project = path.parent().unwrap_or(&path);
    let (config, found, checking) = match from {
        Some(from) => {
            let config = from::draft(from, project).await?;
            let checking = if config.contains("DATABASE_URL") {
                " with DATABASE_URL set to that URL"
            } else {
                ", which tries each metric"
            };
            (config, "metric".into(), checking)
        }
        None => for_project(project),
    };
    if from.is_some() && path.exists() {
        print::line(&config);
        return Err(Failure::usage(format!(
            "{} already exists, and was left as it is. Copy what you want from the draft above.",
            path.display()
        )));
    }
    std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(config.as_bytes()))
        .map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Failure::usage(format!(
                "{} already exists, and was left as it is. Edit it, or move it away first.",
                path.display()
            )),
            _ => Failure::failed(format!("can't write {}: {error}", path.display())),
        })?;
    print::line(format!(
        "Wrote {}, with {found} tools.\nRun `haft check`{checking}, then add this to your MCP \
         client's config:\n",
        path.display()
    ));
    let command =
        std::env::current_exe().map_or("haft".into(), |exe| exe.to_string_lossy().into_owned());
    print::json(
        &serde_json::json!({ "mcpServers": { "haft": { "command": command, "args": ["serve", "--config", path.to_string_lossy()] } } }),
    );
    Ok(())
}
