//! `haft init`

mod client;
mod from;

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use crate::{
    args::Client,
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

pub async fn run(
    path: &Path,
    from: Option<&str>,
    client: Option<Client>,
    only_print: bool,
) -> Result {
    let path = std::path::absolute(path).map_err(Failure::usage)?;
    let real = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let path = real().unwrap_or(path);
    let Some(client) = client else {
        write(&path, from).await?;
        print::line(
            "Then connect a client with `haft init --client NAME`, or add this to its config:\n",
        );
        client::print(Client::Claude, &path);
        return Ok(());
    };
    if only_print {
        client::print(client, &path);
        return Ok(());
    }
    if from.is_some() || !path.exists() {
        write(&path, from).await?;
    }
    client::merge(client, &path)
}

async fn write(path: &Path, from: Option<&str>) -> Result {
    let project = path.parent().unwrap_or(path);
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
    std::fs::File::create_new(path)
        .and_then(|mut file| file.write_all(config.as_bytes()))
        .map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Failure::usage(format!(
                "{} already exists, and was left as it is. Edit it, or move it away first.",
                path.display()
            )),
            _ => Failure::failed(format!("can't write {}: {error}", path.display())),
        })?;
    print::line(format!(
        "Wrote {}, with {found} tools.\nRun `haft check`{checking}.",
        path.display()
    ));
    Ok(())
}
