//! What a command would find in its container, seen from inside one.

use std::sync::{Arc, atomic::Ordering};

use haft_types::{Span, ToolError, text::clip};
use serde::Serialize;

use crate::{job::Order, mounts::Access, profile::Profile, runner::Runner};

const ENTRIES: usize = 20;

const NO_QUOTA: &str = "not limited, as the engine has no `cpu` cgroup controller";

/// Each argument is a letter for what to look for, then the name. They reach the script only as text.
const SCRIPT: &str = r#"
echo "w$(pwd)"
for one; do
    case $one in
        f*) [ -e "${one#?}" ] || echo "$one" ;;
        p*) command -v "${one#?}" >/dev/null || echo "$one" ;;
    esac
done
count=0
for entry in * .[!.]*; do
    [ -e "$entry" ] && [ $((count += 1)) -le 20 ] && printf 'e%s\n' "$entry"
done
echo "n$count"
"#;

#[derive(Serialize)]
pub(crate) struct Probe {
    summary: String,
    ok: bool,
    workdir: String,
    user: String,
    image: String,
    network: bool,
    /// `None` where the engine can't set a quota.
    cpus: Option<f64>,
    mounts: Vec<MountFact>,
    expected: Vec<Expected>,
    /// The first few in the working directory.
    entries: Vec<String>,
    pub problems: Vec<String>,
}

#[derive(Serialize)]
struct MountFact {
    source: String,
    target: String,
    writable: bool,
}

#[derive(Serialize)]
struct Expected {
    path: String,
    found: bool,
}

pub(crate) async fn probe(
    runner: &Arc<Runner>,
    profile: &Arc<Profile>,
) -> Result<Probe, ToolError> {
    let mut programs: Vec<_> =
        profile.commands.iter().map(|command| format!("p{}", command.program())).collect();
    programs.sort();
    programs.dedup();
    let files = profile.options.expect.iter().map(|file| format!("f{file}"));
    let argv = ["sh", "-c", SCRIPT, "sh"]
        .map(String::from)
        .into_iter()
        .chain(files)
        .chain(programs)
        .collect();
    let order = Order {
        profile: profile.clone(),
        argv,
        stdin: None,
        access: Access::ReadOnly,
        is_probe: true,
        timeout: Span::seconds(20),
    };
    // A task of its own, as a call that is cancelled mustn't leave a container half made.
    let inspection = runner.tasks.spawn({
        let runner = runner.clone();
        let profile = profile.clone();
        async move {
            let _one_at_a_time = runner.inspecting.lock().await;
            runner.inspect(&runner.plan(&profile, Access::ReadOnly).await?).await
        }
    });
    let mut problems = inspection.await.map_err(|error| ToolError::failed(error.to_string()))??;
    let report = runner.launch(order, None, None)?.wait(None).await?;
    let marked =
        |mark: char| report.stdout.head.lines().filter_map(move |line| line.strip_prefix(mark));

    let mounts: Vec<_> = profile
        .mounts
        .iter()
        .map(|mount| MountFact {
            source: mount.source.to_string_lossy().into(),
            target: mount.target.clone(),
            writable: mount.writable,
        })
        .collect();
    let targets = if mounts.is_empty() {
        "none".into()
    } else {
        mounts.iter().map(|mount| mount.target.as_str()).collect::<Vec<_>>().join(", ")
    };
    let workdir = marked('w').next().unwrap_or(&profile.workdir).to_owned();
    let count = marked('n').next_back().and_then(|count| count.parse::<u64>().ok());

    problems.extend(marked('f').map(|file| {
        format!(
            "the expected `{file}` is not in {workdir} (mounts: {targets}). Check the mount's \
             source and target, and the workdir"
        )
    }));
    problems.extend(marked('p').map(|program| {
        format!("the image has no program `{program}`. Install it with `setup` or a Dockerfile")
    }));
    let is_mounted =
        profile.mounts.iter().any(|mount| haft_types::is_within(&workdir, &mount.target));
    if count == Some(0) && !is_mounted && !mounts.is_empty() && workdir != "/tmp" {
        problems.push(format!(
            "the workdir {workdir} is empty and nothing is mounted there (mounts: {targets}). \
             Make it a mount's target"
        ));
    }
    let summary = match count {
        Some(count) => format!(
            "{workdir} has {count} entr{}. {}",
            if count == 1 { "y" } else { "ies" },
            if problems.is_empty() { "All is as expected." } else { "See `problems`." }
        ),
        None if report.exit_code == Some(127) => {
            "The image has no `sh`, so its contents and covers could not be looked at.".into()
        }
        None => {
            return Err(ToolError::unavailable(format!(
                "the probe did not finish ({}). Check the image and its user.",
                clip(report.stderr.head.trim(), 300)
            )));
        }
    };
    let expected = profile.options.expect.iter().filter(|_| count.is_some()).map(|path| Expected {
        path: path.clone(),
        found: marked('f').all(|missing| missing != path),
    });
    let engine = runner.engine().await?;
    let limits = &profile.options.limits;
    let has_quota = limits.cpus.is_some() || engine.has_cpu_quota.load(Ordering::Relaxed);
    Ok(Probe {
        summary,
        ok: problems.is_empty(),
        user: profile.user(Access::ReadOnly, engine.rootless),
        cpus: has_quota.then(|| limits.cpus()),
        image: report.image.clone(),
        network: profile.is_online(),
        expected: expected.collect(),
        entries: marked('e').take(ENTRIES).map(|entry| clip(entry, 100).into_owned()).collect(),
        workdir,
        mounts,
        problems,
    })
}

impl Probe {
    pub(crate) fn facts(&self) -> Vec<[String; 2]> {
        let mounts = self.mounts.iter().map(|mount| {
            (
                "mount",
                format!(
                    "{} at {} ({})",
                    mount.source,
                    mount.target,
                    if mount.writable { "writable by commands that ask" } else { "read-only" }
                ),
            )
        });
        let expected = self.expected.iter().map(|file| {
            ("expected", format!("{}: {}", file.path, if file.found { "found" } else { "MISSING" }))
        });
        let facts = [
            ("image", self.image.clone()),
            ("user", self.user.clone()),
            ("network", if self.network { "on" } else { "off" }.into()),
            ("cpus", self.cpus.map_or(NO_QUOTA.into(), |cpus| cpus.to_string())),
            ("workdir", self.summary.clone()),
            ("entries", self.entries.join(", ")),
        ];
        facts
            .into_iter()
            .chain(mounts)
            .chain(expected)
            .filter(|(_, fact)| !fact.is_empty())
            .map(|(name, fact)| [name.into(), fact])
            .collect()
    }
}
