//! The calls of a soak, and the ways in which each may end.

use haft_random::Random;
use serde_json::{Value, json};

pub struct Call {
    pub tool: &'static str,
    pub arguments: Value,
    pub endings: &'static [&'static str],
}

impl Call {
    pub fn book(number: usize) -> Self {
        let arguments = json!({ "number": number, "idempotency_key": number.to_string() });
        Self { tool: "sql_book", arguments, endings: &["ok", "unavailable", "failed", "conflict"] }
    }

    /// A write has `number` in what it writes.
    pub fn pick(random: &mut Random, number: usize, web: &str) -> Self {
        const BACKEND: &[&str] = &["ok", "unavailable", "failed"];
        let key = number.to_string();
        let (tool, arguments, endings): (_, _, &[&str]) = match random.below(100_000) {
            ..5 => ("exec_hello", json!({}), &["ok"]),
            5..500 => return Self::book(number),
            500..700 => {
                let path = format!("written/{number}");
                (
                    "files_write_file",
                    json!({ "path": path, "content": key, "idempotency_key": key }),
                    &["ok", "conflict"],
                )
            }
            700..900 => ("demo_echo", json!({ "text": "cut ".repeat(1000) }), &["ok"]),
            900..1100 => ("slow_endless_loop", json!({}), &["timeout", "unavailable"]),
            1100..1400 => ("demo_memory_hog", json!({}), &["out_of_memory"]),
            1400..2400 => ("demo_endless_loop", json!({}), &["out_of_fuel"]),
            2400..3400 => ("fetch_fetch", json!({ "url": web }), BACKEND),
            3400..4400 => ("sql_peek", json!({}), BACKEND),
            4400..7000 => ("files_read_text_file", json!({ "path": "../haft.toml" }), &["denied"]),
            7000..10_000 => ("demo_echo", json!({ "text": 1 }), &["invalid_arguments"]),
            10_000..12_000 => ("no_such_tool", json!({}), &["not_found"]),
            12_000..30_000 => ("files_read_text_file", json!({ "path": "a.txt" }), &["ok"]),
            _ => ("demo_echo", json!({ "text": key }), &["ok"]),
        };
        Self { tool, arguments, endings }
    }

    /// Its number, if it writes.
    pub fn write(&self) -> Option<i64> {
        self.arguments["idempotency_key"].as_str()?.parse().ok()
    }
}
