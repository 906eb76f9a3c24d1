//! Headless Chromium, through WebDriver. With `HAFT_SCREENSHOTS` set to a folder, tests leave pictures there.

use std::process::Command;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    plugins::servers::on_free_port,
    support::{Background, eventually},
    team::service::Agent,
};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Agent,
    session: String,
    _process: Background,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn signed_in(link: &str) -> Self {
        let browser = Self::start();
        browser.sign_in(link);
        browser
    }

    pub fn sign_in(&self, link: &str) {
        self.open(link);
        self.press("button", ENTER);
        self.shows("Sign out");
    }

    /// It can resolve no name, so it reaches only the test's own servers.
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let (port, process) = on_free_port(|port| {
            let mut command = Command::new("chromedriver");
            command.arg(format!("--port={port}"));
            command
        });
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update --no-proxy-server";
        let mut args: Vec<_> = flags.split(' ').map(String::from).collect();
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        args.push(format!("--user-data-dir={}", profile.path().display()));
        args.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let driver = Agent::new(&format!("http://127.0.0.1:{port}"), "");
        let mut browser =
            Self { driver, session: String::new(), _process: process, _profile: profile };
        let started = browser.ask("", json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": args } } } }));
        browser.session = format!("/{}", started["sessionId"].as_str().unwrap());
        browser.emulate(1200, "light");
        browser
    }

    #[track_caller]
    fn ask(&self, path: &str, body: Value) -> Value {
        let reply = self.driver.post(&format!("/session{}{path}", self.session), &body.to_string());
        assert_eq!(reply.status, 200, "{path} {body}: {}", reply.body);
        serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take()
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.ask("/goog/cdp/execute", json!({ "cmd": command, "params": params }))
    }

    pub fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    /// Clicks twice on a slow line, so that the browser never sees the first click's answer.
    pub fn double_click(&self, selector: &str) {
        let delay = |latency: u32| {
            let line = json!({ "offline": false, "latency": latency, "downloadThroughput": -1, "uploadThroughput": -1 });
            self.devtools("Network.emulateNetworkConditions", line);
        };
        self.devtools("Network.enable", json!({}));
        delay(400);
        let button = format!("document.querySelector({})", json!(selector));
        self.evaluate(&format!(
            "(window.isOld = true, {button}.click(), setTimeout(() => {button}.click(), 150))"
        ));
        eventually("the answer has come", || self.evaluate("window.isOld ?? false") == false);
        delay(0);
    }

    /// The text of each element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.evaluate(&format!("{all}.map(it => it.textContent.trim())")))
            .unwrap()
    }

    pub fn value(&self, selector: &str) -> Value {
        self.evaluate(&format!("document.querySelector({}).value", json!(selector)))
    }

    /// Does `work` in a new tab, and comes back.
    pub fn in_another_tab(&self, work: impl FnOnce()) {
        let current = self.driver.get(&format!("/session{}/window", self.session)).body;
        let current = serde_json::from_str::<Value>(&current).unwrap()["value"].take();
        let new = self.ask("/window/new", json!({}))["handle"].take();
        self.ask("/window", json!({ "handle": new }));
        work();
        self.ask("/window", json!({ "handle": current }));
    }

    /// Looks at the page on a phone and on a desktop. On the phone, no cell of a list may be off the screen.
    #[track_caller]
    pub fn look_at_both(&self, name: &str) {
        self.emulate(375, "dark");
        let is_off = "[...document.querySelectorAll('.stacks td')]
            .some(it => it.getBoundingClientRect().right > innerWidth)";
        assert_eq!(self.evaluate(is_off), false, "a cell of {name} is off a phone's screen");
        self.look(&format!("{name}-phone"));
        self.emulate(1200, "light");
        self.look(name);
    }

    pub fn open(&self, url: &str) {
        self.ask("/url", json!({ "url": url }));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.ask("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    #[track_caller]
    fn element(&self, selector: &str) -> Value {
        self.ask("/element", json!({ "using": "css selector", "value": selector }))
    }

    #[track_caller]
    fn act(&self, selector: &str, verb: &str, body: Value) {
        self.ask(
            &format!("/element/{}/{verb}", self.element(selector)[ELEMENT].as_str().unwrap()),
            body,
        );
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys }));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.press(selector, text);
    }

    pub fn text(&self) -> String {
        self.evaluate("document.body?.innerText ?? ''").as_str().unwrap().into()
    }

    pub fn text_in_frame(&self) -> String {
        self.ask("/frame", json!({ "id": self.element("iframe") }));
        let text = self.text();
        self.ask("/frame/parent", json!({}));
        text
    }

    #[track_caller]
    pub fn shows(&self, part: &str) {
        eventually(&format!("the page shows {part:?}"), || self.text().contains(part));
    }

    /// It must fit the window's width.
    #[track_caller]
    pub fn look(&self, name: &str) {
        assert_eq!(
            self.evaluate("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{name} is too wide"
        );
        let Some(folder) = std::env::var_os("HAFT_SCREENSHOTS") else { return };
        let clip = self.evaluate(
            "{ x: 0, y: 0, scale: 1, width: innerWidth, height: document.body.scrollHeight }",
        );
        let shot = self.devtools(
            "Page.captureScreenshot",
            json!({ "captureBeyondViewport": true, "clip": clip }),
        );
        let picture = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), picture).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let session = format!("/session{}", self.session);
        if std::thread::panicking() {
            eprintln!("the page:\n{}", self.driver.get(&format!("{session}/source")).body);
        }
        // The browser would outlive a driver that is only killed.
        self.driver.delete(&session);
    }
}
