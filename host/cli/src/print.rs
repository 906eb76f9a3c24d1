//! Data on stdout. Much of it was written by a plugin or a model, so it is made safe for a terminal.

use std::io::Write;

use haft_types::text;
use serde::Serialize;

/// A closed pipe, as after `| head`, is not an error.
fn write(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

pub fn line(text: impl AsRef<str>) {
    write(&text::printable(text.as_ref()));
}

/// On stderr, for what isn't the command's data.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(text));
}

/// `None` when the input has ended.
pub fn ask(question: &str) -> Option<String> {
    let _ = write!(std::io::stderr(), "\n{} ", text::one_line(question));
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .ok()
        .filter(|length| *length > 0)
        .map(|_| answer.trim().into())
}

pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]"))
        .is_some_and(|answer| matches!(&*answer.to_lowercase(), "y" | "yes"))
}

pub fn json(value: &impl Serialize) {
    write(&serde_json::to_string_pretty(value).expect("Haft's own data has only string keys"));
}

pub fn table<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| text::one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    for row in rows {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        write(&format!("{indent}{}", cells.join("  ").trim_end()));
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A project's short name for a table: the folder of its config, or of its first `--dir`.
pub fn project(whole: &str) -> String {
    let first = whole.trim_start_matches("--dir ").split(" --").next().unwrap_or_default();
    let path = first.trim_end_matches(":rw").trim_end_matches(":ro");
    let path = std::path::Path::new(path.strip_suffix("/haft.toml").unwrap_or(path));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match path.parent().and_then(|parent| parent.file_name()) {
        Some(folder) if name.ends_with(".toml") => format!("{}/{name}", folder.display()),
        _ => name.into(),
    }
}
