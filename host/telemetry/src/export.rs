//! Turns the export on, as the `OTEL_*` variables say.

use std::{sync::OnceLock, time::Duration};

use opentelemetry::{InstrumentationScope, KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{SdkTracer, SdkTracerProvider},
};

use crate::{collector::Collector, span::Ids};

/// How long Haft's exit waits for the last spans.
const LAST_SPANS: Duration = Duration::from_secs(2);

const USUAL_TIMEOUT_MS: u64 = 10_000;

struct Export {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
    propagates: bool,
}

static EXPORT: OnceLock<Export> = OnceLock::new();

pub fn is_on() -> bool {
    EXPORT.get().is_some()
}

pub(crate) fn tracer() -> Option<&'static SdkTracer> {
    EXPORT.get().map(|export| &export.tracer)
}

pub(crate) fn propagates() -> bool {
    EXPORT.get().is_some_and(|export| export.propagates)
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// One of the exporter's variables. The one for traces comes before the one for all signals.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn is_wanted() -> bool {
    let is_disabled =
        variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    !is_disabled
        && match variable("OTEL_TRACES_EXPORTER") {
            Some(list) => list.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")),
            None => setting("ENDPOINT").is_some(),
        }
}

/// Starts the export, if it is asked for and isn't on yet. The error says why no span is exported.
pub fn start() -> Result<(), String> {
    if is_on() || !is_wanted() {
        return Ok(());
    }
    let exporter = exporter().map_err(|why| format!("no span is exported, as {why}"))?;
    let version = env!("CARGO_PKG_VERSION");
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_id_generator(Ids::default())
        .with_resource(resource(version))
        .build();
    let scope = InstrumentationScope::builder("haft").with_version(version).build();
    let propagates = variable("OTEL_PROPAGATORS").is_none_or(|all| all.contains("tracecontext"));
    let _ = EXPORT.set(Export { tracer: provider.tracer_with_scope(scope), provider, propagates });
    Ok(())
}

fn exporter() -> Result<SpanExporter, String> {
    let protocol = match setting("PROTOCOL").map(|name| name.to_lowercase()).as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => {
            return Err(format!(
                "Haft doesn't speak OTLP as `{other}`. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to \
                 http/protobuf, and the endpoint to the collector's HTTP port, usually 4318"
            ));
        }
    };
    if setting("CLIENT_CERTIFICATE").is_some() {
        return Err("Haft can't show a collector a client certificate. Put a key in \
                    OTEL_EXPORTER_OTLP_HEADERS instead"
            .into());
    }
    let timeout = setting("TIMEOUT").and_then(|ms| ms.parse().ok()).unwrap_or(USUAL_TIMEOUT_MS);
    let collector = Collector::new(setting("CERTIFICATE"), Duration::from_millis(timeout))?;
    let builder = SpanExporter::builder().with_http().with_protocol(protocol);
    let built = builder.with_http_client(collector).build();
    built.map_err(|error| format!("an OTEL_EXPORTER_OTLP variable is wrong: {error}"))
}

/// The service is named `haft`, unless a variable names it.
fn resource(version: &'static str) -> Resource {
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
    let resource = Resource::builder();
    match is_named {
        true => resource.build(),
        false => resource
            .with_service_name("haft")
            .with_attribute(KeyValue::new("service.version", version))
            .build(),
    }
}

/// Sends the spans that still wait for their batch.
pub async fn flush() {
    if let Some(export) = EXPORT.get() {
        let flushing = tokio::task::spawn_blocking(|| export.provider.force_flush());
        if tokio::time::timeout(LAST_SPANS, flushing).await.is_err() {
            tracing::warn!("the last spans may be lost, as the collector is slow to take them");
        }
    }
}
