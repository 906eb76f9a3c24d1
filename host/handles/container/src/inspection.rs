//! Checks, from inside a container, that each cover really is empty and each mount can be read.
//!
//! It is part of the probe. It also comes before a profile's first command on an engine, and no
//! command runs until it has passed.

use std::{fs, os::unix::fs::MetadataExt, time::Duration};

use bollard::models::ContainerCreateBody;
use futures::StreamExt;
use haft_types::{ToolError, id};

use crate::{
    container::Plan,
    mounts::{Access, GIT_DIRS, Reason, View},
    one_shot::exit_code,
    runner::Runner,
};

const TIMEOUT: Duration = Duration::from_secs(20);

/// In one mount. With more, a mount has no covers, but is a layer.
const MAX_COVERS: usize = 500;

/// Each argument is a letter for what to check, then a path. The number of each that fails is printed.
const SCRIPT: &str = r#"
empty() {
    for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        [ ! -e "$entry" ] && [ ! -h "$entry" ] || return 1
    done
    [ -d "$1" ] || { [ ! -s "$1" ] && [ ! -S "$1" ]; }
}
readable() {
    [ -r "$1" ] || return 1
    [ -d "$1" ] || return 0
    [ -x "$1" ] || return 1
    closed=
    for entry in "$1"/*; do
        [ -r "$entry" ] && return 0
        [ -e "$entry" ] && closed=yes
    done
    [ -z "$closed" ]
}
stands_in() {
    if [ -d "$1" ]; then [ "$1" -ef "$2" ]; else read -r line <"$1" && [ "$line" = "gitdir: $2" ]; fi
}
number=0
for one; do
    path=${one#?}
    case $one in
        c*) empty "$path" ;;
        m*) readable "$path" ;;
        g*) stands_in "${path#*:}" "${path%%:*}" ;;
    esac || echo $number
    number=$((number + 1))
done
"#;

/// One argument of the script, and the problem if it fails.
struct Check {
    argument: String,
    problem: String,
}

fn checks(plan: &Plan, view: &View) -> Vec<Check> {
    let uncovered = |path: &str| {
        format!(
            "{path} must be hidden, but the engine left it open. Update the engine, or use one \
             that keeps a mount inside another"
        )
    };
    let mut checks = Vec::new();
    for (mount, survey) in plan.profile.mounts.iter().zip(plan.surveys.iter()) {
        checks.push(Check {
            argument: format!("m{}", mount.target),
            problem: format!(
                "the user {} can't read the mount at {}. Give that user the right to read {}, or \
                 change the profile's `user`",
                plan.user,
                mount.target,
                mount.source.display()
            ),
        });
        let covers = survey.hidden.keys().filter_map(|path| mount.in_container(path));
        for path in covers.filter(|path| !view.repositories.contains(path)).take(MAX_COVERS) {
            checks.push(Check { argument: format!("c{path}"), problem: uncovered(&path) });
        }
    }
    for (number, path) in view.repositories.iter().enumerate() {
        let argument = format!("g{GIT_DIRS}/{number}:{path}");
        checks.push(Check { argument, problem: uncovered(path) });
    }
    checks
}

impl Runner {
    /// Refuses the profile, unless an inspection like the one it needs has passed or passes now.
    pub(crate) async fn require_inspected(&self, plan: &Plan) -> Result<(), ToolError> {
        let has_covers = plan.surveys.iter().any(|survey| !survey.hidden.is_empty());
        // Haft itself chooses a user who can read the mounts.
        if !has_covers && plan.profile.options.user.is_none() {
            return Ok(());
        }
        let record = self.record(plan).await?;
        if record.exists() {
            return Ok(());
        }
        let _one_at_a_time = self.inspecting.lock().await;
        if !record.exists()
            && let Some(problem) = self.inspect(plan).await?.first()
        {
            return Err(ToolError::unavailable(format!(
                "the container `{}` is refused: {problem}.",
                plan.profile.name
            )));
        }
        Ok(())
    }

    /// The file that says that an inspection passed, for this engine and these kinds of mounts and covers.
    async fn record(&self, plan: &Plan) -> Result<std::path::PathBuf, ToolError> {
        let profile = &plan.profile;
        let mut facts = vec![self.engine().await?.identity.clone()];
        facts.extend(profile.options.user.clone());
        for (mount, survey) in profile.mounts.iter().zip(plan.surveys.iter()) {
            let rights = mount.source.metadata().ok().map(|it| (it.mode(), it.uid(), it.gid()));
            let covers = [true, false]
                .map(|is_dir| survey.hidden.keys().any(|path| survey.is_dir(path) == is_dir));
            let has_git = survey.hidden.values().any(|reason| *reason == Reason::Git);
            facts.push(format!("{:?} {rights:?} {covers:?} {has_git}", mount.source));
        }
        let digest = id::digest([facts.join("\n").as_bytes()]);
        Ok(self.home().await?.inspected(&digest[7..39]))
    }

    /// The problems that it finds. An image with no `sh` can't be inspected, and has none.
    pub(crate) async fn inspect(&self, like: &Plan) -> Result<Vec<String>, ToolError> {
        let engine = self.engine().await?;
        let profile = &like.profile;
        let user = profile.user(Access::ReadOnly, engine.rootless);
        let plan =
            Plan { access: Access::ReadOnly, user, lasts: false, outlet: None, ..like.clone() };
        let asked = std::sync::Mutex::new(Vec::new());
        let request = |view: &View| {
            let checks = checks(&plan, view);
            let mut argv = ["sh", "-c", SCRIPT, "sh"].map(String::from).to_vec();
            argv.extend(checks.iter().map(|check| check.argument.clone()));
            *haft_types::lock(&asked) = checks;
            ContainerCreateBody { working_dir: Some("/".into()), ..profile.spec(&plan, view, argv) }
        };
        let (container, (mut output, _), _) = self.open(&plan, request).await?;
        let run = async {
            let mut printed = Vec::new();
            while let Some(Ok(frame)) = output.next().await {
                printed.extend(frame.into_bytes());
            }
            Ok::<_, ToolError>((exit_code(engine, &container.name).await?, printed))
        };
        let ran = tokio::time::timeout(TIMEOUT, run).await;
        self.close(&container).await;
        let Some((0 | 127, printed)) = ran.ok().transpose()? else {
            return Err(ToolError::unavailable(
                "the mounts could not be inspected, as `sh` failed. Check the image and its user.",
            ));
        };
        let record = self.record(&plan).await?;
        let checks = haft_types::lock(&asked);
        let problems: Vec<_> = String::from_utf8_lossy(&printed)
            .lines()
            .filter_map(|line| Some(checks.get(line.parse::<usize>().ok()?)?.problem.clone()))
            .take(10)
            .collect();
        // Without the record, it is only done again.
        let _ = if problems.is_empty() { fs::write(record, "") } else { fs::remove_file(record) };
        Ok(problems)
    }
}
