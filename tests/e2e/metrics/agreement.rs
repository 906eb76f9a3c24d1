//! SQLite, PostgreSQL, PgBouncer, MariaDB, imports and rollups all give what a naive sum over the rows gives.

use std::collections::{BTreeMap, BTreeSet};

use haft_random::Random;
use jiff::{Timestamp, ToSpan, civil::Weekday, tz::TimeZone};
use serde_json::{Value, json};

use super::{PLUGIN, servers::Database};
use crate::support::{Postgres, World};

const REGIONS: [Option<&str>; 5] =
    [Some("north"), Some("North"), Some("it's \"x\", y%"), Some("北"), None];
const CHANNELS: [Option<&str>; 3] = [Some("web"), Some("'); DROP TABLE t; --"), None];
const ZONES: [(&str, &str, Weekday); 4] = [
    ("America/New_York", "sunday", Weekday::Sunday),
    ("Europe/Berlin", "monday", Weekday::Monday),
    ("Asia/Kathmandu", "saturday", Weekday::Saturday),
    ("UTC", "monday", Weekday::Monday),
];
const METRICS: [(&str, &str); 12] = [
    ("sum", "sum = 'amount'"),
    ("count", "count = '*'"),
    ("avg", "avg = 'amount'"),
    ("min", "min = 'amount'"),
    ("max", "max = 'amount'"),
    ("users", "count_distinct = 'person'"),
    ("paid", "sum = 'amount'\nwhere = 'paid = 1'"),
    ("flags", "sum = 'paid'"),
    ("valued", "count = 'person'"),
    ("median", "median = 'amount'"),
    ("high", "percentile = { of = 'amount', at = 90 }"),
    ("quarters", "sum = 'person / 4'"),
];
const RATIOS: [(&str, &str, &str); 3] =
    [("per_row", "paid", "count"), ("per_flag", "sum", "flags"), ("per_user", "sum", "users")];

/// Both changes of daylight saving time in 2025, on both sides of the Atlantic, and a new year.
const AROUND: [&str; 5] = ["2025-03-09", "2025-03-30", "2025-10-26", "2025-11-02", "2026-01-01"];

struct Row {
    at: Timestamp,
    keys: [Option<&'static str>; 2],
    /// In cents. `Err` is NaN.
    amount: Option<Result<i64, ()>>,
    person: Option<u64>,
    paid: bool,
}

fn rows(random: &mut Random) -> Vec<Row> {
    let row = |_| Row {
        at: format!("{}T00:00Z", random.pick(&AROUND)).parse::<Timestamp>().unwrap()
            + ((random.below(600) as i64 - 300) * 900 - random.below(2) as i64).seconds(),
        keys: [random.pick(&REGIONS), random.pick(&CHANNELS)],
        amount: match random.below(20) {
            0 => None,
            1 => Some(Err(())),
            _ => Some(Ok(random.below(20_000) as i64 - 3000)),
        },
        person: Some(random.below(12)).filter(|person| *person > 0),
        paid: random.below(3) == 0,
    };
    (0..600).map(row).collect()
}

fn reference(metric: &str, rows: &[&Row]) -> Option<f64> {
    let cents = |only_paid: bool| {
        rows.iter().filter(move |row| row.paid || !only_paid).filter_map(|row| row.amount?.ok())
    };
    let sum = |only_paid| cents(only_paid).reduce(|a, b| a + b).map(|cents| cents as f64 / 100.0);
    match metric {
        "sum" => sum(false),
        "paid" => sum(true),
        "count" => Some(rows.len() as f64),
        "valued" => Some(rows.iter().filter_map(|row| row.person).count() as f64),
        "users" => {
            Some(rows.iter().filter_map(|row| row.person).collect::<BTreeSet<_>>().len() as f64)
        }
        "flags" => (!rows.is_empty()).then(|| rows.iter().filter(|row| row.paid).count() as f64),
        "avg" => Some(sum(false)? / cents(false).count() as f64),
        "min" => cents(false).min().map(|cents| cents as f64 / 100.0),
        "max" => cents(false).max().map(|cents| cents as f64 / 100.0),
        "median" | "high" => {
            let mut all: Vec<_> = cents(false).map(|cents| cents as f64 / 100.0).collect();
            all.sort_by(f64::total_cmp);
            let rank = all.len().checked_sub(1)? as f64 * if metric == "high" { 0.9 } else { 0.5 };
            let below = all[rank.floor() as usize];
            Some(below + (all[rank.ceil() as usize] - below) * rank.fract())
        }
        "quarters" => {
            let all = rows.iter().filter_map(|row| row.person).reduce(|a, b| a + b);
            all.map(|all| all as f64 / 4.0)
        }
        "unpaid" => (!rows.is_empty())
            .then(|| (cents(false).sum::<i64>() - cents(true).sum::<i64>()) as f64 / 100.0),
        ratio => {
            let (_, above, below) = RATIOS.iter().find(|(name, ..)| *name == ratio).unwrap();
            Some(reference(above, rows).unwrap_or(0.0) / reference(below, rows)?)
                .filter(|value| value.is_finite())
        }
    }
}

fn period(at: Timestamp, grain: &str, zone: &TimeZone, week_start: Weekday) -> String {
    let local = at.to_zoned_datetime(zone.clone());
    let mut day = local.date();
    match grain {
        "hour" => return local.strftime("%Y-%m-%dT%H:00:00%:z").to_string(),
        "week" => (0..7).for_each(|_| {
            day = if day.weekday() == week_start { day } else { day.yesterday().unwrap() }
        }),
        "month" => day = day.first_of_month(),
        "quarter" => day = jiff::civil::date(day.year(), (day.month() - 1) / 3 * 3 + 1, 1),
        _ => {}
    }
    day.to_string()
}

fn config(database: &str, (zone, week_start, _): (&str, &str, Weekday), rollups: bool) -> String {
    let plain = METRICS.map(|(name, keys)| {
        let adds_up = !["users", "median", "high"].contains(&name);
        let rollup = if rollups && adds_up { "rollup = ['region', 'channel']" } else { "" };
        super::metric(
            name,
            &format!(
                "dimensions = ['region', 'channel']\nweek_start = '{week_start}'\n{keys}\n{rollup}"
            ),
        )
    });
    let ratios = RATIOS
        .map(|(name, above, below)| format!("[metrics.{name}]\nratio = ['{above}', '{below}']\n"));
    let formula = "[metrics.unpaid]\nformula = 'sum - paid'\n";
    format!("{database}timezone = '{zone}'\n{}{}{formula}{PLUGIN}", plain.concat(), ratios.concat())
}

#[test]
fn every_source_agrees_with_the_reference() {
    let postgres = Database::postgres();
    let world = World::new();
    let sqlite = Database::sqlite(&world);
    let pooled = Database::Postgres(Postgres::behind_pgbouncer());
    let mariadb = Database::mariadb();
    mariadb.execute("ALTER DATABASE test CHARACTER SET utf8mb4");
    for (seed, calendar) in (1..).zip(ZONES) {
        let mut random = Random(seed);
        let rows = rows(&mut random);
        let zone = TimeZone::get(calendar.0).unwrap();
        let lines = |quote: char, null: &str| -> Vec<String> {
            let text = |text: Option<String>| {
                text.map_or(null.into(), |text| {
                    format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}")))
                })
            };
            let amount = |row: &Row| {
                row.amount.map(|amount| {
                    amount.map_or("NaN".into(), |cents| format!("{:.2}", cents as f64 / 100.0))
                })
            };
            let cells = |row: &Row| {
                [
                    Some(row.at.to_string()),
                    row.keys[0].map(String::from),
                    row.keys[1].map(String::from),
                    amount(row),
                    row.person.map(|person| person.to_string()),
                    Some(u8::from(row.paid).to_string()),
                ]
            };
            rows.iter().map(|row| cells(row).map(text).join(",")).collect()
        };
        world.write(
            "t.csv",
            format!("at,region,channel,amount,person,paid\n{}", lines('"', "").join("\n")),
        );
        for database in [&sqlite, &postgres, &pooled, &mariadb] {
            let time = database.pick(["text", "timestamptz", "timestamp NULL"]);
            let number = if seed % 2 == 0 { "numeric(9, 2)" } else { "float8" };
            let mut values = lines('\'', "NULL").join("), (");
            if let Database::Mariadb(_) = database {
                // It has no NaN, and the session's zone is UTC.
                values = values.replace("'NaN'", "NULL").replace("Z'", "'");
            }
            database.execute(&format!(
                "DROP TABLE IF EXISTS t; CREATE TABLE t (at {time}, region text, channel text, \
                 amount {number}, person int, paid int); INSERT INTO t VALUES ({values})"
            ));
        }
        let sources = [
            (sqlite.table(), false),
            (postgres.table(), false),
            (pooled.table(), true),
            (mariadb.table(), false),
            ("[databases.d]\ntables.t = 't.csv'\n".into(), true),
        ];
        let mut clients: Vec<_> = (sources.iter().enumerate())
            .map(|(index, (database, rollups))| {
                let name = format!("{index}.toml");
                world.write(&name, config(database, calendar, *rollups));
                world.haft(&["check", "--config", &name]).exits(0);
                world.serve(&["--config", &name])
            })
            .collect();

        let mut from_rollups = 0;
        for _ in 0..40 {
            let names: Vec<_> = METRICS
                .iter()
                .map(|(name, _)| *name)
                .chain(RATIOS.iter().map(|(name, ..)| *name))
                .chain(["unpaid"])
                .collect();
            let metric = random.pick(&names);
            let grain = random.pick(&["", "hour", "day", "day", "week", "month", "quarter"]);
            let start = (random.pick(&AROUND).parse::<jiff::civil::Date>().unwrap()
                - (random.below(3) as i64).days())
            .at(random.pick(&[0, 0, 0, 13]), 0, 0, 0);
            let end =
                start + (if grain == "hour" { 2 } else { random.pick(&[1, 4, 30, 300]) }).days();
            let [from, to] = [start, end].map(|time| zone.to_timestamp(time).unwrap());
            let grouped = random.pick(&[&[][..], &[0], &[1], &[1, 0]]);
            let kept =
                (random.below(3) == 0).then(|| [random.pick(&REGIONS), random.pick(&REGIONS)]);
            let dimensions: Vec<_> =
                grouped.iter().map(|index| ["region", "channel"][*index]).collect();
            let mut question = json!({ "metric": metric, "from": start.to_string(), "to": to.to_string(), "group_by": dimensions, "grain": Some(grain).filter(|grain| !grain.is_empty()) });
            let is_negated = random.one_in(3);
            if let Some(kept) = kept {
                question["filters"]["region"] =
                    if is_negated { json!({ "not": kept }) } else { json!(kept) };
            }

            let wanted = |row: &&Row| {
                (from..to).contains(&row.at)
                    && kept.is_none_or(|kept| kept.contains(&row.keys[0]) != is_negated)
                    && (metric != "paid" || row.paid)
            };
            let all: Vec<_> = rows.iter().filter(wanted).collect();
            let mut groups = BTreeMap::<String, Vec<&Row>>::new();
            for row in &all {
                let period = Some(grain)
                    .filter(|grain| !grain.is_empty())
                    .map(|grain| period(row.at, grain, &zone, calendar.2));
                groups
                    .entry(
                        json!([
                            period,
                            grouped.iter().map(|index| row.keys[*index]).collect::<Vec<_>>()
                        ])
                        .to_string(),
                    )
                    .or_default()
                    .push(row);
            }
            let expected: BTreeMap<_, _> =
                groups.into_iter().map(|(place, rows)| (place, reference(metric, &rows))).collect();
            for (index, client) in clients.iter_mut().enumerate() {
                let pages = client.pages("query", question.clone());
                let place = |row: &Value| {
                    json!([
                        row["period"],
                        dimensions.iter().map(|name| &row[name]).collect::<Vec<_>>()
                    ])
                    .to_string()
                };
                let found: BTreeMap<_, _> = pages
                    .iter()
                    .flat_map(|page| page["rows"].as_array().unwrap())
                    .map(|row| (place(row), row["value"].as_f64()))
                    .collect();
                let close = |a: Option<f64>, b: Option<f64>| {
                    a == b || a.zip(b).is_some_and(|(a, b)| (a - b).abs() <= b.abs() * 1e-15)
                };
                let same = found.len() == expected.len()
                    && expected.iter().all(|(place, value)| {
                        found.get(place).is_some_and(|found| close(*found, *value))
                    });
                assert!(
                    same && close(pages[0]["total"].as_f64(), reference(metric, &all)),
                    "seed {seed}, source {index}, {question}\n{found:?}\n{expected:?}\n{}",
                    pages[0]["total"]
                );
                from_rollups += usize::from(pages[0]["quality"]["rollup"] == true);
            }
        }
        assert!(from_rollups >= 30, "only {from_rollups} answers came from rollups");
    }
}

#[test]
fn each_way_of_storing_a_time_lands_on_the_same_day() {
    // 23:30 in New York is already the next day in UTC.
    let columns = [
        ("exact", "timestamptz", "'2026-03-08T23:30:00-04:00'", ""),
        ("wall", "timestamp", "'2026-03-08 23:30:00'", ""),
        ("utc", "timestamp", "'2026-03-09 03:30:00'", "stored_timezone = 'UTC'"),
        ("day", "date", "'2026-03-08'", "stored_timezone = 'UTC'"),
        ("unix", "bigint", "1773027000", ""),
        ("millis", "bigint", "1773027000000", ""),
        ("packed", "int", "20260308", ""),
        ("words", "text", "'2026-03-09T03:30:00Z'", ""),
    ];
    for (world, database) in Database::each() {
        let mut columns = columns;
        if let Database::Mariadb(_) = database {
            columns[0] = ("exact", "timestamp NULL", "'2026-03-09 03:30:00'", "");
            columns[1].1 = "datetime";
            columns[2].1 = "datetime";
        }
        let [declared, values] = [
            columns.map(|(name, kind, ..)| format!("{name} {kind}")),
            columns.map(|(_, _, value, _)| value.into()),
        ]
        .map(|each| each.join(", "));
        database.execute(&format!(
            "CREATE TABLE t ({declared}); INSERT INTO t VALUES ({values}); INSERT INTO t (day) \
             VALUES (NULL)"
        ));
        let metrics = columns.map(|(name, .., more)| {
            super::metric(name, &format!("count = '*'\n{more}"))
                .replace("'at'", &format!("'{name}'"))
        });
        world.write(
            "haft.toml",
            format!(
                "{}timezone = 'America/New_York'\n{}{PLUGIN}",
                database.table(),
                metrics.concat()
            ),
        );
        let mut client = world.serve(&[]);
        for (name, ..) in columns {
            let answer =
                client.call("query", super::question(name, json!({ "grain": "day" }))).ok();
            assert_eq!(
                (&answer["rows"], &answer["quality"]["undated"]),
                (&json!([{ "period": "2026-03-08", "value": 1 }]), &json!(1)),
                "{name} in {}",
                database.url()
            );
        }
    }
}
