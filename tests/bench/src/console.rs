//! The console's list pages, with ten thousand audit records and with a million.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Stdio},
};

use sqlx::{Connection, SqliteConnection};

use crate::{
    client::haft_command,
    report::{at_most, median, timed},
};

const ROUNDS: usize = 51;
const STARTS: usize = 11;
const SIZES: [i64; 2] = [10_000, 1_000_000];
const PAGES: [&str; 14] = [
    "approvals",
    "runs",
    "runs?workflow=w&state=done",
    "calls",
    "calls?caller=agent7",
    "calls?tool=demo.memory_hog",
    "calls?tool=demo_memory_hog",
    "calls?tool=demo.*",
    "calls?outcome=error",
    "calls?outcome=denied",
    "calls?outcome=denied&tool=demo.echo",
    "calls?until=10d",
    "plugins",
    "monitors",
];

/// Over 20 days, by 50 callers. One in a hundred fails, and only the oldest hundred are of the rare tool.
const RECORDS: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)
    INSERT INTO audit_packed
    SELECT chain, n, at - ($1 - n) * 1728000000 / $1, unhex(printf('%032x', n)), 'agent' || (n % 50),
        IIF(n <= 100, 'demo.memory_hog', tool), duration_us, fuel, peak_memory, pattern, target, own,
        result_hash, hash
    FROM numbers, (SELECT * FROM audit_packed LIMIT 1)";
const FAILURES: &str = "UPDATE audit SET outcome = 'denied' WHERE seq % 100 = 0 AND seq <= $1";

/// One for each hundred records.
const RUNS: &str = "
    INSERT INTO runs (id, realm, workflow, issuer, subject, role, scope, flags, state, created_at)
    SELECT trace, $1, 'w', issuer, subject, role, '{}', '[]', 'done', at
    FROM audit WHERE seq % 100 = 0";

struct Console {
    process: Child,
    address: String,
    cookie: String,
}

impl Console {
    /// The records are as an earlier version of Haft left them, with no totals.
    fn fill(haft: &Path, dir: &Path, records: i64) {
        std::fs::create_dir(dir).unwrap();
        std::fs::write(dir.join("haft.toml"), "plugins.demo.source = 'builtin:demo'").unwrap();
        let command = |args: &[&str]| haft_command(haft, dir, "haft.toml", args);
        assert!(
            command(&["call", "demo_echo", r#"{"text": "hello"}"#])
                .output()
                .unwrap()
                .status
                .success()
        );
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let url = format!("sqlite:{}", dir.join("state/haft.db").display());
            let mut state = SqliteConnection::connect(&url).await.unwrap();
            let realm = dir.join("haft.toml");
            for statement in [RECORDS, FAILURES, "UPDATE audit_chains SET head_seq = $1"] {
                sqlx::query(statement).bind(records).execute(&mut state).await.unwrap();
            }
            sqlx::query(RUNS).bind(realm.to_str()).execute(&mut state).await.unwrap();
            state.close().await.unwrap();
        });
    }

    fn start(haft: &Path, dir: &Path) -> Self {
        let mut command = haft_command(haft, dir, "haft.toml", &["console"]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let link = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let mut console = Self {
            process,
            address: link.split('/').nth(2).unwrap().into(),
            cookie: String::new(),
        };
        let answer = console.ask("POST", "sign-in", link.split('?').nth(1).unwrap());
        console.cookie =
            answer.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap().into();
        console
    }

    fn ask(&self, method: &str, path: &str, body: &str) -> String {
        let Self { address, cookie, .. } = self;
        let mut answer = String::new();
        let request = format!(
            "{method} /console/{path} HTTP/1.1\r\nhost: {address}\r\ncookie: \
             {cookie}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address).unwrap();
        stream
            .write_all(request.as_bytes())
            .and_then(|()| stream.read_to_string(&mut answer))
            .unwrap();
        answer
    }

    fn time(&self, page: &str) -> f64 {
        let (answer, took) = timed(|| self.ask("GET", page, ""));
        let rows = if page.starts_with("calls") || page.starts_with("runs") { 50 } else { 0 };
        assert!(
            answer.starts_with("HTTP/1.1 200") && answer.matches("<tr>").count() >= rows,
            "{answer}"
        );
        took
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub fn run(haft: &Path, scratch: &Path) {
    let dirs = SIZES.map(|records| scratch.join(records.to_string()));
    for (dir, records) in dirs.iter().zip(SIZES) {
        Console::fill(haft, dir, records);
    }
    println!(
        "\nThe console, with 10,000 and 1,000,000 audit records, the median of {ROUNDS} rounds"
    );
    let start = || dirs.each_ref().map(|dir| Console::start(haft, dir));
    let waited = Console::start(haft, &dirs[1]).time("plugins");
    let [_, summing] = dirs.each_ref().map(|dir| {
        let check = || haft_command(haft, dir, "haft.toml", &["check"]).output().unwrap();
        timed(check).1 / 1000.0
    });
    println!(
        "  after an upgrade, adding a million records up takes {summing:.1} s, and meanwhile `plugins` \
         takes {waited:.0} ms"
    );
    let first_view = |console: Console| {
        let (page, took) = timed(|| console.ask("GET", "plugins", ""));
        assert!(page.contains("class=\"count\""), "{page}");
        took
    };
    let firsts: Vec<_> = (0..STARTS).map(|_| start().map(first_view)).collect();
    let [few, many] = [0, 1].map(|which| median(firsts.iter().map(|round| round[which])));
    let what =
        format!("the first view of plugins in {STARTS} starts, {few:.2} ms and {many:.2} ms");
    at_most(&what, many / few, 2.0, "×");
    let consoles = start();
    for page in PAGES {
        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| consoles.each_ref().map(|console| console.time(page))).collect();
        let [few, many] = [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
        at_most(&format!("{page}, {few:.2} ms and {many:.2} ms"), many / few, 2.0, "×");
    }
}
