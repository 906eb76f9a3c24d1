//! A server that runs on this machine, with the rights of Haft's user.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use haft_capability::confine::{Control, Process, Sink, not_installed};
use haft_types::{ToolError, config::resolve_path, id};
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    sync::Mutex,
};

use super::package::Package;

/// Without these, a program can't find its interpreter or its own files.
const INHERITED: [&str; 2] = ["PATH", "HOME"];

/// An install also gets the variables whose names have one of these, which say how to reach a registry.
const FOR_INSTALLS: [&str; 7] =
    ["NPM_CONFIG_", "PIP_", "UV_", "_PROXY", "SSL_CERT", "CA_CERTS", "CA_BUNDLE"];

/// The file that marks an install as whole.
const DONE: &str = ".installed";

/// A process group that is killed when this is dropped, or when Haft ends in any way.
///
/// Its leader is a shell that waits on a pipe from Haft, which the system closes even after a `kill -9`.
struct Group(Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "trap '' HUP INT TERM; read line; kill -KILL 0"]).env_clear();
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        leader.process_group(0).spawn().map(Self)
    }

    fn command(&self, argv: &[String], base: &Path) -> io::Result<Command> {
        let leader = self.0.id().ok_or(io::ErrorKind::NotFound)?;
        let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let path = if program.contains('/') { resolve_path(base, program) } else { program.into() };
        let mut command = Command::new(path);
        command.args(arguments).current_dir(base).process_group(leader as i32).env_clear();
        command.envs(std::env::vars_os().filter(|(name, _)| INHERITED.iter().any(|it| name == it)));
        Ok(command)
    }
}

struct Running(Mutex<(Group, Child)>);

#[async_trait::async_trait]
impl Control for Running {
    async fn stop(&self) {
        let (group, server) = &mut *self.0.lock().await;
        // Waiting closes the leader's stdin.
        let _ = group.0.wait().await;
        let _ = server.kill().await;
    }
}

pub(super) fn start(
    argv: &[String],
    env: &[(String, String)],
    base: &Path,
    printed: Sink,
) -> Result<Process, ToolError> {
    let start = || {
        let group = Group::new()?;
        let mut command = group.command(argv, base)?;
        command.envs(env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut server = command.spawn()?;
        let (Some(stdin), Some(stdout), Some(mut stderr)) =
            (server.stdin.take(), server.stdout.take(), server.stderr.take())
        else {
            return Err(io::Error::from(io::ErrorKind::BrokenPipe));
        };
        tokio::spawn(async move {
            let mut buffer = vec![0; 16 << 10];
            while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
                printed(&buffer[..length]);
            }
        });
        let control = Box::new(Running(Mutex::new((group, server))));
        Ok(Process { stdin: Box::pin(stdin), stdout: Box::pin(stdout), control })
    };
    start().map_err(|error| {
        ToolError::unavailable(format!(
            "can't run `{}`: {error}. The operator must check `command`, and the PATH that Haft has.",
            argv.first().map_or("", String::as_str)
        ))
    })
}

fn prefix(package: &Package, folder: &Path) -> PathBuf {
    let digest = id::digest([package.install("").join("\0").as_bytes()]);
    folder.join(&digest[7..23])
}

/// The folder that a package is installed in.
pub(super) fn installed(package: &Package, folder: &Path) -> Result<String, ToolError> {
    let prefix = prefix(package, folder);
    match prefix.join(DONE).exists() {
        true => Ok(prefix.to_string_lossy().into()),
        false => Err(not_installed()),
    }
}

pub(super) async fn install(
    package: &Package,
    folder: &Path,
    base: &Path,
    afresh: bool,
) -> Result<(), ToolError> {
    let prefix = prefix(package, folder);
    if !afresh && prefix.join(DONE).exists() {
        return Ok(());
    }
    let install = async {
        let _ = tokio::fs::remove_dir_all(&prefix).await;
        tokio::fs::create_dir_all(&prefix).await?;
        let group = Group::new()?;
        let mut command = group.command(&package.install(&prefix.to_string_lossy()), base)?;
        command.envs(std::env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy().to_uppercase();
            FOR_INSTALLS.iter().any(|part| name.contains(part))
        }));
        // The directory's own files, such as an .npmrc, may have been written by a tool.
        command.current_dir(&prefix).stdin(Stdio::null()).stdout(io::stderr());
        match command.status().await? {
            status if status.success() => tokio::fs::write(prefix.join(DONE), "").await,
            status => Err(io::Error::other(format!("it ended with {status}; the output is above"))),
        }
    };
    install.await.map_err(|error| {
        ToolError::unavailable(format!(
            "its package can't be installed: {error}. Check the package's name, and that npm or uv \
             is on the PATH"
        ))
    })
}
