//! Spans for calls and runs, and their export to an OpenTelemetry collector.
//!
//! [`start`] turns the export on, if the standard `OTEL_*` variables ask for it. Until then
//! [`Span::begin`] returns `None` at once, so nothing is made or measured.
//!
//! ```
//! use haft_telemetry::{Kind, Place, Span};
//!
//! let span = Span::begin(Kind::Internal, Place::default(), || "add up".into());
//! assert!(span.is_none());
//! ```

mod collector;
mod context;
mod export;
mod span;

pub use context::TraceContext;
pub use export::{flush, is_on, start};
pub use span::{Kind, Place, Span};
