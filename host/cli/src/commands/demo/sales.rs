//! A sample sales funnel whose follow-ups fall as replies get slower. Its numbers and notes are made up.

use std::{fmt::Write, fs, io, path::Path};

use jiff::{ToSpan, civil::date};

use super::shop::{create, random};

pub const CONFIG: &str = include_str!("sales.toml");

const NOTES: [(&str, &str); 2] = [
    (
        "2026-03-04-support.md",
        "# Sales desk, 4 March\n\nReply time is up since new leads moved to the shared inbox on \
         Monday. Nobody is alerted there, so they wait until someone looks.\n\nThe coffee machine \
         is mended.\n",
    ),
    (
        "2026-03-11-rota.md",
        "# Rota, 11 March\n\nWe have fewer staff on duty this month, as three are at the trade \
         fair.\n\nThe web form now asks for a phone number.\n",
    ),
];

/// Never overwrites.
pub fn write_data(dir: &Path) -> io::Result<()> {
    let mut rows =
        String::from("day,source,leads,follow_ups,quotes,deals,reply_hours,staff,discount\n");
    let mut state = 7;
    for day in date(2026, 2, 2).series(1.day()).take(56) {
        let is_slow = day >= date(2026, 3, 2);
        for (source, usual, slow_rate) in
            [("web", 500.0, 0.13), ("phone", 300.0, 0.21), ("partner", 200.0, 0.21)]
        {
            let mut about = |value: f64| value * (0.96 + 0.08 * random(&mut state));
            let leads = about(usual).round();
            let follow_ups = about(leads * if is_slow { slow_rate } else { 0.23 }).round();
            let quotes = about(follow_ups * 0.5).round();
            let deals = about(quotes * 0.4).round();
            let hours = about(if is_slow { 6.0 } else { 2.0 });
            let staff = if is_slow { 9 } else { 12 };
            let discount = about(10.0);
            let _ = writeln!(
                rows,
                "{day},{source},{leads},{follow_ups},{quotes},{deals},{hours:.2},{staff},\
                 {discount:.1}"
            );
        }
    }
    create(&dir.join("sales.csv"), &rows)?;
    fs::create_dir_all(dir.join("notes"))?;
    NOTES.iter().try_for_each(|(name, text)| create(&dir.join("notes").join(name), text))
}
