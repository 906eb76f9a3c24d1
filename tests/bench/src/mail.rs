//! Mail on Dovecot: a large folder against a small one, and the bytes that reading costs.

use std::{
    fs,
    io::{BufRead, BufReader, Lines, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    client::{Client, call_params, haft_command},
    report::{at_most, median, timed},
};

const ROUNDS: usize = 51;
const FOLDERS: [(&str, usize); 2] = [("Small", 500), ("Large", 50_000)];
const ATTACHMENT_BYTES: usize = 25_000_000;

/// The servers of the mail tests.
pub struct Servers {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Servers {
    pub fn start(target: &Path) -> Self {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../python/mail/servers.py");
        let mut command = Command::new(target.join("python/bin/python"));
        command.arg("-B").arg(script).arg(target.join("rigs"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    pub fn answer(&mut self) -> Value {
        serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap()
    }

    pub fn ask(&mut self, request: Value) -> Value {
        writeln!(self.process.stdin.as_mut().unwrap(), "{request}").unwrap();
        self.answer()
    }

    pub fn stop(mut self) {
        self.process.stdin = None;
        self.process.wait().unwrap();
    }

    fn bytes_during(&mut self, work: impl FnOnce()) -> f64 {
        let before = self.ask(json!(["seen"]))["bytes_down"].as_f64().unwrap();
        work();
        self.ask(json!(["seen"]))["bytes_down"].as_f64().unwrap() - before
    }
}

fn newest(client: &mut Client, plugin: &str, folder: &str) -> Value {
    let listed = client.ask(&format!("{plugin}_list_messages"), json!({ "folder": folder }));
    json!({ "id": listed["messages"][0]["id"] })
}

/// The median time of each call, in milliseconds.
fn interleaved(client: &mut Client, calls: [String; 2], expected: &str) -> [f64; 2] {
    let mut time = |params: &String| timed(|| _ = client.call(params, expected)).1;
    let rounds: Vec<_> = (0..ROUNDS).map(|_| calls.each_ref().map(&mut time)).collect();
    [0, 1].map(|which| median(rounds.iter().map(|round| round[which])))
}

pub fn run(haft: &Path, scratch: &Path) {
    let mut servers = Servers::start(haft.ancestors().nth(2).unwrap());
    let ports = servers.answer();
    let stored: f64 = FOLDERS
        .iter()
        .map(|(folder, count)| servers.ask(json!(["fill", folder, count])).as_f64().unwrap())
        .sum();
    let lines = format!("{}\r\n", "A".repeat(76)).repeat(ATTACHMENT_BYTES / 57);
    let heavy = format!(
        "Subject: Scan\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; \
         boundary=b\r\n\r\n--b\r\n\r\nSee attached.\r\n--b\r\nContent-Type: \
         application/pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n{lines}--b--\r\n"
    );
    servers.ask(json!(["put", "INBOX", BASE64_STANDARD.encode(&heavy)]));

    // Time is taken straight to Dovecot, and bytes through the relay that counts them.
    let tables = [("direct", "imaps"), ("counted", "relay")].map(|(name, port)| {
        format!(
            "[mailboxes.{name}]\naddress = 'support@corp.test'\npassword = {{ file = 'password' \
             }}\nimap = 'imaps://localhost:{}'\nca_file = {}\n[plugins.{name}]\nsource = \
             'builtin:mail'\ngrants.mailbox = {{ mailbox = '{name}' }}\n",
            ports[port], ports["ca"]
        )
    });
    fs::write(scratch.join("password"), ports["password"].as_str().unwrap()).unwrap();
    fs::write(scratch.join("haft.toml"), tables.concat()).unwrap();
    let mut client = Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]));

    let lists = FOLDERS.map(|(folder, _)| {
        call_params("direct_list_messages", json!({ "folder": folder, "limit": 20 }))
    });
    let lists = interleaved(&mut client, lists, "20 messages");

    let read = call_params("counted_get_message", newest(&mut client, "counted", "INBOX"));
    let read_bytes = servers.bytes_during(|| _ = client.call(&read, "See attached."));
    let thread = call_params("counted_get_thread", newest(&mut client, "counted", "Large"));
    let thread_bytes = servers.bytes_during(|| _ = client.call(&thread, "Where is order"));
    client.close();
    servers.stop();

    println!("\nMail, the median of {ROUNDS} rounds, for folders of 500 and of 50,000 messages");
    println!("  the newest 20:  {:.2} ms and {:.2} ms", lists[0], lists[1]);
    println!("  get_thread:     {thread_bytes} bytes of the folders' {stored}");
    println!("  get_message:    {read_bytes} bytes of a message of {}", heavy.len());
    at_most("the newest 20 of 50,000, against 500", lists[1] / lists[0], 1.5, "×");
    at_most(
        "the share of the folders that is fetched for one thread",
        thread_bytes / stored * 100.0,
        1.0,
        "%",
    );
    at_most(
        "the share of a message with a 25 MB attachment that is fetched",
        read_bytes / heavy.len() as f64 * 100.0,
        1.0,
        "%",
    );
}
