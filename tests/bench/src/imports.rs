//! Importing a CSV file, and one ten times as long. Then questions about the long one, beside DuckDB.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    client::{Client, resident_mib, with_metrics},
    report::{at_most, median, timed},
};

const ROWS: [usize; 2] = [500_000, 5_000_000];

const ROUNDS: usize = 5;

/// It prints the milliseconds for the import, and then each range's milliseconds and total.
const DUCKDB: &str = r#"
import duckdb, json, sys, time
database = duckdb.connect("duck.db")
database.execute("SET enable_progress_bar = false")
def timed(sql, *values):
    started = time.perf_counter()
    rows = database.execute(sql, values).fetchall()
    return (time.perf_counter() - started) * 1000, sum(row[-1] for row in rows)
loading = timed("CREATE TABLE t AS FROM read_csv(?)", sys.argv[1])[0]
query = 'SELECT region, sum(amount) FROM t WHERE "at" >= ?::timestamp AND "at" < ?::timestamp GROUP BY 1'
print(json.dumps([loading, [timed(query, *edges) for edges in json.loads(sys.argv[2])]]))
"#;

fn definitions(rows: usize) -> String {
    format!(
        "[databases.d]\ntables.t = '{rows}.csv'\n[metrics.amount]\ndatabase = 'd'\nfrom = \
         't'\ntime = 'at'\ndimensions = ['region']\nsum = 'amount'"
    )
}

/// Milliseconds, and the most memory seen.
fn import(haft: &Path, scratch: &Path, rows: usize) -> (f64, f64) {
    let mut file = BufWriter::new(File::create(scratch.join(format!("{rows}.csv"))).unwrap());
    writeln!(file, "at,customer,region,amount").unwrap();
    for row in 0..rows {
        let month = row * 12 / rows + 1;
        let day = row % 28 + 1;
        writeln!(
            file,
            "2025-{month:02}-{day:02} 10:30:00,{row:08},region {},{}.50",
            row % 8,
            row % 997
        )
        .unwrap();
    }
    file.flush().unwrap();
    let mut command = with_metrics(haft, scratch, &definitions(rows), &["check"]);
    let (peak, time) = timed(|| {
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        let mut peak = 0.0;
        while child.try_wait().unwrap().is_none() {
            peak = resident_mib(&child).max(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(child.wait().unwrap().success());
        peak
    });
    (time, peak)
}

pub fn run(haft: &Path, scratch: &Path) {
    // This one compiles the plugin.
    import(haft, scratch, 1);
    let [small, large] = ROWS.map(|rows| import(haft, scratch, rows));
    println!("\nImporting a CSV file with `haft check`");
    for (rows, (time, peak)) in ROWS.into_iter().zip([small, large]) {
        println!("  {rows} rows: {time:.0} ms, at most {peak:.1} MiB resident");
    }
    at_most("time for ten times the rows", large.0 / small.0, 12.0, "×");
    at_most("memory for ten times the rows", large.1 / small.1, 1.25, "×");
    ask(haft, scratch);
}

fn ask(haft: &Path, scratch: &Path) {
    // Each round's ranges differ, so that no answer comes from the result cache.
    let rounds = (1..=ROUNDS).flat_map(|day| {
        [
            [format!("2025-06-0{day}"), format!("2025-06-0{}", day + 1)],
            [format!("2025-04-0{day}"), format!("2025-07-0{day}")],
            ["2025-01-01".into(), format!("2025-12-29T0{day}:00:00")],
        ]
    });
    let ranges: Vec<_> = rounds.collect();
    let mut python = Command::new(haft.parent().unwrap().join("../python/bin/python"));
    python.args(["-c", DUCKDB, &format!("{}.csv", ROWS[1]), &json!(ranges).to_string()]);
    let output = python.current_dir(scratch).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let (loading, rival): (f64, Vec<[f64; 2]>) = serde_json::from_slice(&output.stdout).unwrap();

    let mut client =
        Client::start(&mut with_metrics(haft, scratch, &definitions(ROWS[1]), &["serve"]));
    let mut times = Vec::new();
    for ([from, to], [rival_time, total]) in ranges.iter().zip(rival) {
        let question =
            json!({ "metric": "amount", "from": from, "to": to, "group_by": ["region"] });
        let (answer, time): (Value, _) = timed(|| client.ask("metrics_query", question));
        assert_eq!(answer["total"], total);
        times.push([time, rival_time]);
    }
    client.close();

    println!("\nA sum by region, of {} rows, the median of {ROUNDS} rounds", ROWS[1]);
    println!("  DuckDB imported them in {loading:.0} ms");
    let time = |range: usize, whose: usize| {
        median(times.iter().skip(range).step_by(3).map(|both| both[whose]))
    };
    for (range, name) in ["a day", "a quarter", "the year"].into_iter().enumerate() {
        println!("  {name}: Haft {:.1} ms, DuckDB {:.1} ms", time(range, 0), time(range, 1));
    }
    at_most("a day, against the year", time(0, 0) / time(2, 0), 0.05, "×");
}
