//! The operator's commands, run in containers. `wit/container.wit` has each operation's errors and limits.

use std::marker::PhantomData;

pub use host::{Output, Report};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Result, bindings::haft::plugin::container as host, rights, tool::handle};

rights! {
    /// The right to run the commands that the tool declares.
    Run = ["run"];
    /// The right to run granted programs with any arguments.
    Programs = ["programs"];
    /// The right to start and stop containers.
    Start = ["start"];
    /// The right to wait for a command and read its output.
    Follow = ["follow"];
    Probe = ["probe"];
}

/// What a grant allows, for a plugin that makes its tools from that.
#[derive(Deserialize)]
pub struct Description {
    pub workdir: String,
    pub programs: Vec<String>,
    pub writable: bool,
    pub commands: Vec<Command>,
}

#[derive(Deserialize)]
pub struct Command {
    pub name: String,
    pub description: String,
    pub writable: bool,
    pub timeout: String,
    /// A JSON Schema.
    pub parameters: Value,
}

pub struct Container<R> {
    handle: host::Container,
    rights: PhantomData<R>,
}

handle!(Container, "container");

impl Container<Run> {
    /// In a new container, or in the `started` one. It may return while the command still runs.
    pub fn run(&self, command: &str, parameters: &Value, started: Option<&str>) -> Result<Report> {
        self.handle.run(command, &parameters.to_string(), started).map_err(Error::from_host)
    }
}

impl Container<Programs> {
    pub fn run_program(
        &self,
        argv: &[String],
        stdin: Option<&[u8]>,
        started: Option<&str>,
    ) -> Result<Report> {
        self.handle.run_program(argv, stdin, started).map_err(Error::from_host)
    }
}

impl Container<Start> {
    pub fn start(&self, writable: bool) -> Result<String> {
        self.handle.start(writable).map_err(Error::from_host)
    }

    /// Takes a started container's id, or a running command's.
    pub fn stop(&self, id: &str) -> Result<()> {
        self.handle.stop(id).map_err(Error::from_host)
    }
}

impl Container<Follow> {
    pub fn wait(&self, id: &str) -> Result<Report> {
        self.handle.wait(id).map_err(Error::from_host)
    }

    pub fn look(&self, id: &str) -> Result<Report> {
        self.handle.look(id).map_err(Error::from_host)
    }
}

impl Container<Probe> {
    pub fn probe(&self) -> Result<serde_json::Map<String, Value>> {
        Ok(serde_json::from_str(&self.handle.probe().map_err(Error::from_host)?)?)
    }
}
