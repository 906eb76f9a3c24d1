use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use serde_json::Value;
use sqlx::{Connection, SqliteConnection};

use super::{Client, fixture, fixtures::NAMES, schema};

/// A directory with a `project` to grant, a `state`, and a home. Haft runs in it with a bare environment.
pub struct World {
    pub root: PathBuf,
    _dir: tempfile::TempDir,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

impl World {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        fs::create_dir(root.join("project")).unwrap();
        Self { root, _dir: dir }
    }

    /// With a `haft.toml`, in which `$ROGUE`, `$SAMPLE` and the like are the fixtures' paths.
    pub fn with_config(config: &str) -> Self {
        let world = Self::new();
        world.write_config("haft.toml", config);
        world
    }

    /// The rogue plugin, with no prefix and `project` to read and write. `more` goes on in its table.
    pub fn with_rogue(more: &str) -> Self {
        let grant = r#"grants.workspace = { dir = "project", access = ["read", "write"] }"#;
        let grant = if more.contains("grants.workspace") { "" } else { grant };
        Self::with_config(&format!(
            "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\n{grant}\n{more}"
        ))
    }

    pub fn write_config(&self, path: &str, config: &str) {
        let mut config = config.to_owned();
        for name in NAMES {
            let variable = format!("${}", name.to_uppercase());
            if config.contains(&variable) {
                config = config.replace(&variable, fixture(name).to_str().unwrap());
            }
        }
        self.write(path, config);
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), contents).unwrap();
        self
    }

    pub fn link(&self, relative: &str, target: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(target, self.path(relative)).unwrap();
        self
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn exists(&self, relative: &str) -> bool {
        self.path(relative).symlink_metadata().is_ok()
    }

    /// Any program, in the environment that Haft gets.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.root)
            .env_clear()
            .env("HOME", self.path("home"))
            .env("HAFT_STATE", self.path("state"));
        // A socket that isn't there, unless the rig gave one, so that no test finds an engine by chance.
        command.env(
            "DOCKER_HOST",
            std::env::var("DOCKER_HOST")
                .unwrap_or(format!("unix://{}", self.path("no.sock").display())),
        );
        // Shared by all tests, or each would spend seconds compiling.
        command.env("HAFT_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_haft"));
        command.args(args);
        command
    }

    pub fn haft(&self, args: &[&str]) -> Ran {
        let ran = Ran::from(self.command(args).output().unwrap());
        if args == ["check"] && ran.code == 0 {
            schema::assert_fits(&self.path("haft.toml"));
        }
        ran
    }

    /// `haft serve`, initialised.
    pub fn serve(&self, args: &[&str]) -> Client {
        let client = Client::start(self.command(&["serve"]).args(args)).initialized();
        if args.is_empty() {
            schema::assert_fits(&self.path("haft.toml"));
        }
        client
    }

    pub fn serve_files(&self) -> Client {
        self.serve(&["--dir", "project:rw"])
    }

    pub fn audit(&self) -> Vec<Value> {
        self.haft(&["audit", "--json", "--limit", "100000"])
            .exits(0)
            .json()
            .as_array()
            .unwrap()
            .clone()
    }

    /// Another program, such as `git` or `docker`, run in `project`. It must succeed.
    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str]) -> String {
        let mut command = self.program(program);
        command
            .args(args)
            .current_dir(self.path("project"))
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        Ran::from(command.output().unwrap()).exits(0).stdout
    }

    /// Changes the state behind Haft's back.
    pub fn sql(&self, statement: &'static str) {
        let url = format!("sqlite:{}", self.path("state/haft.db").display());
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut connection = SqliteConnection::connect(&url).await.unwrap();
            sqlx::raw_sql(statement).execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();
        });
    }
}
