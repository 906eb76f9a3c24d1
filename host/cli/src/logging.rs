//! Logs, which always go to stderr: stdout may be the protocol stream.

use std::io::{self, Write};

use haft_host::config::LogFormat;
use haft_types::redact;
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One object on each line, and a line for each call
    Json,
}

impl From<LogFormat> for Format {
    fn from(format: LogFormat) -> Self {
        match format {
            LogFormat::Text => Self::Text,
            LogFormat::Json => Self::Json,
        }
    }
}

/// Each event comes in one write, so no secret is split between two.
struct Redacted;

impl Write for Redacted {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(redact::text(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(debug: bool, format: Format) {
    // rmcp warns of clients' mistakes, which they are told of anyway.
    let targets = Targets::new()
        .with_target("haft", if debug { Level::DEBUG } else { Level::INFO })
        .with_target(
            "calls",
            if format == Format::Json { LevelFilter::INFO } else { LevelFilter::OFF },
        )
        // A request to another server that fails is reported by whoever made it.
        .with_target("rmcp::transport::worker", LevelFilter::OFF)
        .with_target("rmcp::transport::streamable_http_client", LevelFilter::OFF)
        .with_default(Level::ERROR);
    let lines = fmt::layer().with_writer(|| Redacted).with_target(false).log_internal_errors(false);
    let lines = match format {
        Format::Text => lines.boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    let _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
}
