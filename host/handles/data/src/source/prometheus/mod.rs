//! Prometheus. It gets the filters and the scope as label matchers, and the host checks each series
//! against them again.

mod matchers;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::Instant,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use haft_net::Trust;
use haft_types::{SecretRef, ToolError, id, text::clip};
use serde::Deserialize;

use super::timed_out;
use crate::{
    define::Measure,
    tally::{ALL_TIME, Ask, Cells, Tally},
};

/// Prometheus refuses more than 11,000 for a series.
const POINTS_AT_ONCE: i64 = 10_000;
const MAX_POINTS: i64 = 500_000;
const MAX_BYTES: u64 = 128 << 20;

/// How far back "all time" goes, in steps.
const HISTORY: i64 = 30_000;

pub(crate) struct Prometheus {
    url: String,
    login: Option<Login>,
    base: PathBuf,
    trust: Trust,
}

pub(crate) struct Login {
    /// With one, the secret is a password. Without, it is a bearer token.
    pub username: Option<String>,
    pub secret: SecretRef,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    error: String,
    data: Option<Data>,
    #[serde(default)]
    warnings: Vec<String>,
    /// As VictoriaMetrics says it.
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: HashMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

impl Prometheus {
    pub(crate) fn new(
        url: &str,
        login: Option<Login>,
        base: &Path,
        trust: Trust,
    ) -> Result<Self, String> {
        // With no login there is no secret to protect, and servers within a cluster rarely have TLS.
        haft_net::check_url(&if login.is_some() {
            url.into()
        } else {
            url.replacen("http://", "https://", 1)
        })?;
        Ok(Self { url: url.trim_end_matches('/').into(), login, base: base.into(), trust })
    }

    /// Each sample counts as a row. One over `$step` is dated at the start of the step that it covers.
    pub(super) async fn read(
        &self,
        measure: &Measure,
        query: &str,
        step: i64,
        ask: &Ask,
    ) -> Result<Cells, ToolError> {
        let now = id::now_ms() / 1000;
        let (from, to) = ask.range();
        let from = if from == ALL_TIME[0] { now - HISTORY * step } else { from };
        let lag = if query.contains("$step") { step } else { 0 };
        let first = (from + step - 1).div_euclid(step) * step + lag;
        let last = (to - 1 + lag).min(now);
        if (last - first) / step > MAX_POINTS {
            return Err(ToolError::invalid(format!(
                "that is more than {MAX_POINTS} steps of {step} s. Use a shorter range."
            )));
        }
        if ask.edges.windows(2).skip(1).rev().skip(1).any(|pair| pair[1] - pair[0] < step) {
            return Err(ToolError::invalid(format!(
                "`{}` has one sample in {step} s. Use a coarser `grain`.",
                measure.name
            )));
        }
        let scope = ask.scope(&measure.dimensions);
        let query =
            matchers::narrow(&query.replace("$step", &format!("{step}s")), measure, &scope, ask)?;
        let mut cells = Cells::default();
        let started = Instant::now();
        for start in (first..=last).step_by((POINTS_AT_ONCE * step) as usize) {
            let times = [start, last.min(start + (POINTS_AT_ONCE - 1) * step), step];
            let (all, warnings) = self.fetch(measure, &query, times, started).await?;
            cells.warnings.extend(warnings);
            for series in all {
                let label = |dimension: &String| {
                    measure
                        .expression(dimension)
                        .and_then(|label| series.metric.get(label))
                        .cloned()
                };
                if let Some((unbound, _)) =
                    scope.iter().find(|(dimension, _)| label(dimension).is_none())
                {
                    return Err(ToolError::denied(format!(
                        "you may see only some values of `{unbound}`, and the PromQL of `{}` \
                         doesn't keep that label. Ask the operator.",
                        measure.name
                    )));
                }
                let shown = |dimension: &String| {
                    measure.label_cover(dimension, &ask.guard).show(&label(dimension))
                };
                if !scope.iter().all(|(dimension, allowed)| allowed.matches(&label(dimension)))
                    || !ask
                        .filters
                        .iter()
                        .all(|(dimension, filter)| filter.matches(&shown(dimension)))
                {
                    continue;
                }
                let mut place = (0, ask.group_by.iter().map(shown).collect());
                for (time, value) in &series.values {
                    let time = *time as i64 - lag;
                    let value = value.parse::<f64>().ok().filter(|value| value.is_finite());
                    if let Some(period) = ask.period(time) {
                        place.0 = period;
                        cells.add(&place, &Tally::of_row(value, time), measure.aggregate, ask)?;
                    }
                }
            }
        }
        Ok(cells)
    }

    async fn fetch(
        &self,
        measure: &Measure,
        query: &str,
        [start, end, step]: [i64; 3],
        started: Instant,
    ) -> Result<(Vec<Series>, Vec<String>), ToolError> {
        let database = measure.database.clone();
        let left =
            database.timeout.checked_sub(started.elapsed()).ok_or_else(|| timed_out(&database))?;
        let name = database.name.clone();
        let away = move |why: String| {
            ToolError::unavailable(format!(
                "can't read from Prometheus `{name}`: {}. Try again, or have the operator run \
                 `haft check`.",
                clip(&why, 300)
            ))
        };
        let mut request =
            self.trust.http(left).map_err(&away)?.post(format!("{}/api/v1/query_range", self.url));
        if let Some(Login { username, secret }) = &self.login {
            let secret = secret.read(&self.base).await.map_err(&away)?;
            let value = match username {
                Some(name) => {
                    format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{secret}")))
                }
                None => format!("Bearer {secret}"),
            };
            request = request.header("Authorization", value);
        }
        let form = [
            ("query", query.to_owned()),
            ("start", start.to_string()),
            ("end", end.to_string()),
            ("step", step.to_string()),
            // Otherwise Thanos leaves out a store that is down, and its outage reads as a fall.
            ("partial_response", "false".into()),
            ("timeout", format!("{}ms", left.as_millis())),
        ];
        crate::blocking(move || {
            let lost = |error: &dyn ToString| {
                if started.elapsed() >= database.timeout {
                    timed_out(&database)
                } else {
                    away(error.to_string())
                }
            };
            let response = request.send_form(form).map_err(|error| lost(&error))?;
            let status = response.status();
            let body =
                response.into_body().into_with_config().limit(MAX_BYTES).read_to_vec().map_err(
                    |error| match error {
                        ureq::Error::BodyExceedsLimit(_) => ToolError::invalid(
                            "Prometheus's answer is larger than 128MiB. Use a shorter range, or \
                             fewer groups.",
                        ),
                        other => lost(&other),
                    },
                )?;
            match serde_json::from_slice(&body) {
                Ok(Answer { data: Some(data), warnings, is_partial, .. })
                    if status.is_success() =>
                {
                    // The rest of a warning can quote series that are outside the caller's scope.
                    let start = |warning: &String| {
                        clip(warning.split(['{', '"']).next().unwrap_or_default().trim(), 150)
                            .into_owned()
                    };
                    match warnings.iter().find(|warning| !warning.starts_with("PromQL ")) {
                        None if !is_partial => {
                            let doubts = warnings
                                .iter()
                                .filter(|warning| warning.starts_with("PromQL warning"));
                            Ok((data.result, doubts.map(start).collect()))
                        }
                        warning => Err(away(format!(
                            "it gave a partial answer, with the warning `{}`",
                            warning.map_or("isPartial".into(), start)
                        ))),
                    }
                }
                // Its other errors can quote series that are outside the caller's scope.
                Ok(Answer { error, .. }) if status.is_client_error() => {
                    Err(ToolError::failed(format!(
                        "Prometheus refused the query: {}. The operator must check its `promql`.",
                        clip(error.split('{').next().unwrap_or_default(), 300)
                    )))
                }
                _ => Err(lost(&format!("it answered with HTTP {status}"))),
            }
        })
        .await
    }
}
