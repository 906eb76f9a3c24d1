//! Counts for Prometheus.

use std::{sync::Arc, time::Duration};

use haft_sandbox::Usage;
use haft_types::Code;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry as Exposition,
};

use crate::{Registry, stages::audit::Facts};

type ByTool<M> = Family<[(&'static str, Arc<str>); 1], M>;
type ByCode = Family<[(&'static str, Arc<str>); 2], Counter>;

const SECONDS: [f64; 14] =
    [1e-4, 2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];

pub struct Meters {
    exposition: Exposition,
    calls: ByTool<Counter>,
    errors: ByCode,
    timeouts: ByTool<Counter>,
    retries: ByTool<Counter>,
    cache_hits: ByTool<Counter>,
    fuel: ByTool<Counter>,
    duration: ByTool<Histogram>,
    memory: ByTool<Histogram>,
    breaker: ByTool<Gauge>,
    in_flight: ByTool<Gauge>,
    refusals: Family<[(&'static str, u16); 1], Counter>,
}

impl Meters {
    pub(crate) fn new() -> Self {
        let mut exposition = Exposition::with_prefix("haft");
        macro_rules! add {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                exposition.register($name, $help, metric.clone());
                metric
            }};
        }
        let histogram = ByTool::<Histogram>::new_with_constructor;
        Self {
            calls: add!(
                "calls",
                "Calls, with those that were refused",
                ByTool::<Counter>::default()
            ),
            errors: add!("errors", "Calls that failed", ByCode::default()),
            timeouts: add!(
                "timeouts",
                "Calls that ended as a timeout",
                ByTool::<Counter>::default()
            ),
            retries: add!("retries", "Attempts after a call's first", ByTool::<Counter>::default()),
            cache_hits: add!(
                "cache_hits",
                "Calls that the cache answered",
                ByTool::<Counter>::default()
            ),
            fuel: add!("fuel", "Fuel that calls burned", ByTool::<Counter>::default()),
            duration: add!(
                "call_duration_seconds",
                "From a call's arrival to its result",
                histogram(|| Histogram::new(SECONDS))
            ),
            memory: add!(
                "call_memory_bytes",
                "A call's peak memory",
                histogram(|| Histogram::new(exponential_buckets(1_048_576.0, 4.0, 7)))
            ),
            breaker: add!(
                "breaker_state",
                "0 is closed, 1 is open, and 2 lets a probe through",
                ByTool::<Gauge>::default()
            ),
            in_flight: add!(
                "calls_in_flight",
                "Calls that run or wait",
                ByTool::<Gauge>::default()
            ),
            refusals: add!(
                "auth_refusals",
                "HTTP requests that were turned away",
                Family::<_, Counter>::default()
            ),
            exposition,
        }
    }

    /// `tool` is never a name that a caller made up.
    pub(crate) fn count(
        &self,
        tool: &str,
        error: Option<Code>,
        took: Duration,
        usage: &Usage,
        facts: &Facts,
    ) {
        let label = [("tool", Arc::from(tool))];
        for (family, count) in [
            (&self.calls, 1),
            (&self.timeouts, u64::from(error == Some(Code::Timeout))),
            (&self.retries, facts.retries.into()),
            (&self.cache_hits, facts.cached.into()),
            (&self.fuel, usage.fuel),
        ] {
            family.get_or_create(&label).inc_by(count);
        }
        self.duration.get_or_create(&label).observe(took.as_secs_f64());
        if usage.peak_memory > 0 {
            self.memory.get_or_create(&label).observe(usage.peak_memory as f64);
        }
        if let Some(code) = error {
            let [tool] = label;
            self.errors.get_or_create(&[tool, ("code", code.as_str().into())]).inc();
        }
    }

    pub fn count_refusal(&self, status: u16) {
        self.refusals.get_or_create(&[("status", status)]).inc();
    }

    /// In the OpenMetrics text format.
    pub fn render(&self, registry: &Registry) -> String {
        self.breaker.clear();
        self.in_flight.clear();
        for tool in
            registry.tools().iter().filter(|tool| tool.withheld.is_none() || tool.unlockable)
        {
            let label = [("tool", Arc::from(&*tool.id))];
            // From zero, so that a first call shows as an increase.
            self.calls.get_or_create(&label).inc_by(0);
            self.breaker.get_or_create(&label).set(tool.breaker.state() as i64);
            self.in_flight.get_or_create(&label).set(tool.queue.len() as i64);
        }
        let mut text = String::new();
        encode(&mut text, &self.exposition).expect("a string takes any text");
        text
    }
}
