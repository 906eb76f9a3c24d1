//! The console, in Chromium and over plain HTTP.

mod approving;
mod browser;
mod calls;
mod deciding;
mod forms;
mod inspecting;
mod monitors;
mod renamed;
mod rights;
mod runs;

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::{
    support::{Background, World},
    team::service::{Agent, Reply},
};

struct Console {
    origin: String,
    /// The operator's.
    link: String,
    _process: Background,
}

impl Console {
    fn start(world: &World) -> Self {
        Self::with(world, &["console"])
    }

    fn with(world: &World, args: &[&str]) -> Self {
        let mut command = world.command(args);
        command
            .env("USER", "pat")
            .env("TMPDIR", &world.root)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = Background(command.spawn().unwrap());
        let link = BufReader::new(process.0.stdout.take().unwrap())
            .lines()
            .next()
            .expect("it printed no link")
            .unwrap();
        Self { origin: link.split("/console").next().unwrap().into(), link, _process: process }
    }

    fn url(&self, path: &str) -> String {
        format!("{}/console/{path}", self.origin)
    }

    fn operator(&self) -> Session {
        Session::start(&self.origin, &self.link)
    }

    fn guest(&self, world: &World, name: &str, role: &str) -> Session {
        Session::start(&self.origin, &invite(world, name, role))
    }
}

fn invite(world: &World, name: &str, role: &str) -> String {
    world.haft(&["console", "invite", name, "--role", role]).exits(0).stdout.trim().into()
}

fn redeem(origin: &str, link: &str) -> Reply {
    Agent::new(origin, "").post("/console/sign-in", link.split('?').nth(1).unwrap())
}

/// A person, without a browser.
struct Session {
    agent: Agent,
    form_key: String,
}

impl Session {
    fn start(origin: &str, link: &str) -> Self {
        let signed_in = redeem(origin, link);
        let agent = Agent::new(origin, "")
            .with("cookie", signed_in.header("set-cookie").split(';').next().unwrap());
        let form_key =
            between(&agent.get("/console/approvals").body, r#"name="form" value=""#, "\"");
        Self { agent, form_key }
    }

    fn get(&self, path: &str) -> Reply {
        self.agent.get(&format!("/console/{path}"))
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{}", reply.body);
        reply.body
    }

    fn post(&self, path: &str, fields: &str) -> Reply {
        self.agent.post(&format!("/console/{path}"), &format!("form={}&{fields}", self.form_key))
    }
}

#[track_caller]
fn between(text: &str, start: &str, end: &str) -> String {
    text.split(start)
        .nth(1)
        .unwrap_or_else(|| panic!("no {start} in {text}"))
        .split(end)
        .next()
        .unwrap()
        .into()
}
