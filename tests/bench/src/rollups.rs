//! A quarter by day and region on PostgreSQL: from a rollup, against the plain GROUP BY.

use std::path::Path;

use serde_json::json;

use crate::{
    client::{Client, with_metrics},
    postgres::Postgres,
    report::{at_least, median, timed},
};

const ROUNDS: u8 = 7;

/// A year in time order, indexed by time, which is the best case for the plain query.
const TABLE: &str = "CREATE TABLE t AS SELECT timestamptz '2025-01-01Z' + n * interval '1.5768 s' \
                     AS at,
        'region ' || n % 8 AS region, 'channel ' || n % 5 AS channel, n % 997 AS amount
    FROM generate_series(0, 19999999) n;
    CREATE INDEX ON t (at)";

const PLAIN: &str = "SELECT date_trunc('day', at AT TIME ZONE 'UTC'), region, sum(amount) FROM t
    WHERE at >= $1::timestamptz AND at < $2::timestamptz GROUP BY 1, 2";

pub fn run(haft: &Path, scratch: &Path) {
    let postgres = Postgres::start(&["shared_buffers=512MB", "max_wal_size=4GB"]);
    let url = &postgres.url;
    let runtime = &postgres.runtime;
    postgres.execute(TABLE);
    postgres.execute("VACUUM ANALYZE t");
    let definitions = format!(
        "[databases.d]\nurl = '{url}'\n[metrics.amount]\ndatabase = 'd'\nfrom = 't'\ntime = \
         'at'\ndimensions = ['region', 'channel']\nsum = 'amount'\nrollup = ['region']"
    );
    let (checked, building) =
        timed(|| with_metrics(haft, scratch, &definitions, &["check"]).output().unwrap());
    assert!(checked.status.success(), "{checked:?}");

    let mut client = Client::start(&mut with_metrics(haft, scratch, &definitions, &["serve"]));
    let mut connection = postgres.connect();
    // Each round starts a day later, so that no answer comes from the result cache.
    let rounds: Vec<_> = (1..=ROUNDS)
        .map(|day| {
            let [from, to] = [4, 7].map(|month| format!("2025-0{month}-0{day}T00:00:00Z"));
            let query = sqlx::query(PLAIN).bind(&from).bind(&to).persistent(false);
            let (rows, plain) = timed(|| runtime.block_on(query.fetch_all(&mut connection)).unwrap());
            let question = json!({ "metric": "amount", "from": from, "to": to, "grain": "day", "group_by": ["region"] });
            let (answer, rolled) = timed(|| client.ask("metrics_query", question));
            let total: i64 = rows.iter().map(|row| sqlx::Row::get::<i64, _>(row, 2)).sum();
            assert_eq!((&answer["total"], &answer["quality"]["rollup"]), (&json!(total), &json!(true)));
            [plain, rolled]
        })
        .collect();
    client.close();

    let [plain, rolled] = [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
    println!("\nA quarter by day and region, of 20 million rows, the median of {ROUNDS} rounds");
    println!(
        "  plain GROUP BY {plain:.0} ms, rollup {rolled:.1} ms; `haft check` built it in \
         {building:.0} ms"
    );
    at_least("the rollup, against the plain query", plain / rolled, 50.0, "×");
}
