//! Importing a CSV file, and one ten times as long.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    process::Stdio,
    time::Duration,
};

use crate::{
    client::{resident_mib, with_metrics},
    report::{at_most, timed},
};

const ROWS: [usize; 2] = [500_000, 5_000_000];

/// Milliseconds, and the most memory seen.
fn import(haft: &Path, scratch: &Path, rows: usize) -> (f64, f64) {
    let mut file = BufWriter::new(File::create(scratch.join(format!("{rows}.csv"))).unwrap());
    writeln!(file, "at,customer,region,amount").unwrap();
    for row in 0..rows {
        let (month, day) = (row * 12 / rows + 1, row % 28 + 1);
        writeln!(
            file,
            "2025-{month:02}-{day:02} 10:30:00,{row:08},region {},{}.50",
            row % 8,
            row % 997
        )
        .unwrap();
    }
    file.flush().unwrap();
    let definitions = format!(
        "[databases.d]\ntables.t = '{rows}.csv'\n[metrics.amount]\ndatabase = 'd'\nfrom = \
         't'\ntime = 'at'\ndimensions = ['region']\nsum = 'amount'"
    );
    let mut command = with_metrics(haft, scratch, &definitions, &["check"]);
    let (peak, time) = timed(|| {
        let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn().unwrap(), 0.0);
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
}
