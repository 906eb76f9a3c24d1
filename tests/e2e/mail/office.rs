//! Mail servers, a Haft that is configured for them, and letters to put in them.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{ANN, SUPPORT};
use crate::support::{Client, Outcome, World, in_repository, target_dir};

/// One of the programs in `tests/python/mail`.
pub fn script(name: &str) -> Command {
    let mut command = Command::new(target_dir().join("python/bin/python"));
    command
        .arg("-B")
        .arg(in_repository("tests/python/mail").join(name))
        .arg(target_dir().join("rigs"));
    command
}

pub struct Office {
    pub world: World,
    pub ports: Value,
    servers: Child,
    answers: BufReader<ChildStdout>,
    client: Option<Client>,
}

impl Office {
    /// `grant` goes on in the mail plugin's grant.
    pub fn new(grant: &str) -> Self {
        Self::with_folders(None, grant)
    }

    /// `folders` maps each name to its special use.
    pub fn with_folders(folders: Option<Value>, grant: &str) -> Self {
        let mut command = script("servers.py");
        command
            .args(folders.map(|folders| folders.to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut servers = command.spawn().expect("run `just setup` first");
        let answers = BufReader::new(servers.stdout.take().unwrap());
        let mut office =
            Self { world: World::new(), ports: Value::Null, servers, answers, client: None };
        office.ports = office.answer();
        office.world.write("password", office.ports["password"].as_str().unwrap());
        office.configure("", grant);
        office
    }

    /// A mailbox's keys. Those that `changed` has replace the usual ones, and `$imaps` and the like are ports.
    pub fn account(&self, changed: &str) -> String {
        let has = |keys: &str| {
            changed.lines().any(|line| {
                keys.split(' ').any(|key| line.trim_start().starts_with(&format!("{key} ")))
            })
        };
        let usual = [
            ("address", "address = 'support@corp.test'"),
            ("password token oauth", "password = { file = 'password' }"),
            ("imap pop3", "imap = 'imaps://localhost:$imaps'"),
            ("smtp", "smtp = 'smtp+starttls://localhost:$smtp'"),
            ("ca_file", "ca_file = '$ca'"),
        ];
        let lines: Vec<_> = usual
            .iter()
            .filter(|(keys, _)| !has(keys))
            .map(|(_, line)| *line)
            .chain([changed])
            .collect();
        self.expand(&lines.join("\n"))
    }

    pub fn expand(&self, text: &str) -> String {
        let mut ports: Vec<_> = self.ports.as_object().unwrap().iter().collect();
        ports.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        ports.iter().fold(text.into(), |text: String, (name, value)| {
            text.replace(&format!("${name}"), value.to_string().trim_matches('"'))
        })
    }

    pub fn configure(&mut self, account: &str, grant: &str) {
        let plugin = format!(
            "[plugins.mail]\nsource = 'builtin:mail'\nprefix = ''\ngrants.mailbox = {{ mailbox = \
             'support', {grant} }}"
        );
        self.write_config(&format!("[mailboxes.support]\n{}\n{plugin}", self.account(account)));
    }

    /// With IMAP going through the relay, which counts and can fail.
    pub fn relayed(grant: &str) -> Self {
        let mut office = Self::new(grant);
        office.configure("imap = 'imaps://localhost:$relay'", grant);
        office
    }

    /// The next call starts a new Haft.
    pub fn write_config(&mut self, config: &str) {
        self.client = None;
        self.world.write_config("haft.toml", config);
    }

    pub fn add_config(&mut self, more: &str) {
        self.write_config(&format!("{}\n{more}", self.world.read("haft.toml")));
    }

    pub fn client(&mut self) -> &mut Client {
        self.client.get_or_insert_with(|| self.world.serve(&[]))
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Outcome {
        self.client().call(tool, arguments)
    }

    /// A method of `Servers` in servers.py, and its arguments.
    pub fn ask(&mut self, request: Value) -> Value {
        writeln!(self.servers.stdin.as_mut().unwrap(), "{request}").unwrap();
        self.answer()
    }

    fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the mail servers failed")
    }

    /// Returns its UID.
    pub fn put(&mut self, folder: &str, raw: impl AsRef<[u8]>) -> String {
        self.ask(json!(["put", folder, BASE64_STANDARD.encode(raw)])).to_string()
    }

    /// Puts it in the inbox, and returns its id.
    pub fn receive(&mut self, raw: impl AsRef<[u8]>) -> String {
        self.put("INBOX", raw);
        self.newest("INBOX")
    }

    pub fn newest(&mut self, folder: &str) -> String {
        self.call("list_messages", json!({ "folder": folder, "limit": 1 })).ok()["messages"][0]
            ["id"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn folder(&mut self, name: &str) -> Vec<Value> {
        self.ask(json!(["messages", name])).as_array().unwrap().clone()
    }

    pub fn seen(&mut self, what: &str) -> Value {
        self.ask(json!(["seen"]))[what].take()
    }

    /// What the SMTP server has accepted.
    pub fn sent(&mut self) -> Vec<Value> {
        self.seen("accepted").as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn claim(&mut self, id: &str) -> Value {
        self.call("claim_thread", json!({ "id": id })).ok()["claim"].take()
    }

    /// Gives `text` and `evidence` unless `arguments` has them.
    #[track_caller]
    pub fn try_draft(&mut self, arguments: Value) -> Outcome {
        let mut all = json!({ "text": "It is paid.", "evidence": "The ledger's line 7." });
        all.as_object_mut().unwrap().extend(arguments.as_object().unwrap().clone());
        self.call("create_draft", all)
    }

    /// Claims the thread, and returns the draft's preview.
    #[track_caller]
    pub fn reply(&mut self, id: &str, mut arguments: Value) -> Value {
        arguments["claim"] = self.claim(id);
        self.try_draft(arguments).ok()
    }

    /// A plain reply to a new thread from Ann, whose Message-ID is `name@t`.
    #[track_caller]
    pub fn reply_to_new(&mut self, name: &str) -> Value {
        let id = self.receive(Letter::new(name));
        self.reply(&id, json!({}))
    }

    #[track_caller]
    pub fn commit(&mut self, draft: &Value) -> Outcome {
        self.call("commit_draft", json!({ "draft": draft["draft"] }))
    }

    /// Returns the approval's id.
    #[track_caller]
    pub fn queue(&mut self, draft: &Value) -> String {
        let message = self.commit(draft).fails("approval_required");
        message.split("haft approve ").nth(1).unwrap()[..32].into()
    }
}

impl Drop for Office {
    fn drop(&mut self) {
        self.client = None;
        self.servers.stdin = None;
        let _ = self.servers.wait();
    }
}

/// A plain mail from Ann to support, unless it is changed.
pub struct Letter {
    fields: Vec<(String, String)>,
    raw: Vec<u8>,
    body: Vec<u8>,
}

impl Letter {
    pub fn new(name: &str) -> Self {
        let empty = Self { fields: Vec::new(), raw: Vec::new(), body: b"Is it paid?\r\n".into() };
        empty
            .with("From", &format!("Ann <{ANN}>"))
            .with("To", SUPPORT)
            .with("Subject", "Invoice")
            .with("Message-ID", &format!("<{name}@t>"))
    }

    /// An empty value removes the field.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|(known, _)| known != name);
        self.fields.extend((!value.is_empty()).then(|| (name.into(), value.into())));
        self.written()
    }

    pub fn between(self, from: &str, to: &str) -> Self {
        self.with("From", from).with("To", to)
    }

    /// `earlier` are names, oldest first.
    pub fn answering(self, earlier: &[&str]) -> Self {
        let ids: Vec<_> = earlier.iter().map(|name| format!("<{name}@t>")).collect();
        self.with("Subject", "Re: Invoice")
            .with("In-Reply-To", ids.last().unwrap())
            .with("References", &ids.join(" "))
    }

    pub fn body(mut self, body: impl AsRef<[u8]>) -> Self {
        self.body = body.as_ref().into();
        self.written()
    }

    /// Each part is a header block, an empty line and a body.
    pub fn parts(self, kind: &str, parts: &[String]) -> Self {
        let (header, body) = multipart(kind, parts)
            .split_once("\r\n\r\n")
            .map(|(a, b)| (a.to_owned(), b.to_owned()))
            .unwrap();
        self.with("MIME-Version", "1.0")
            .with("Content-Type", header.trim_start_matches("Content-Type: "))
            .body(body)
    }

    pub fn attaching(self, files: &[(&str, &[u8])]) -> Self {
        let files = files.iter().map(|(name, bytes)| {
            encoded(
                &format!(
                    "Content-Type: application/octet-stream\r\nContent-Disposition: attachment; \
                     filename=\"{name}\""
                ),
                bytes,
            )
        });
        self.parts(
            "mixed",
            &["\r\nSee attached.".to_owned()].into_iter().chain(files).collect::<Vec<_>>(),
        )
    }

    fn written(mut self) -> Self {
        let header: String =
            self.fields.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.raw = [header.as_bytes(), b"\r\n", &self.body].concat();
        self
    }
}

impl AsRef<[u8]> for Letter {
    fn as_ref(&self) -> &[u8] {
        &self.raw
    }
}

pub fn multipart(kind: &str, parts: &[String]) -> String {
    let boundary = format!("={}=", parts.iter().map(String::len).sum::<usize>());
    let parts: String = parts.iter().map(|part| format!("--{boundary}\r\n{part}\r\n")).collect();
    format!(
        "Content-Type: multipart/{kind}; boundary=\"{boundary}\"\r\n\r\n{parts}--{boundary}--\r\n"
    )
}

/// A part in base64.
pub fn encoded(header: &str, bytes: &[u8]) -> String {
    let lines: Vec<_> = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("{header}\r\nContent-Transfer-Encoding: base64\r\n\r\n{}", lines.join("\r\n"))
}
