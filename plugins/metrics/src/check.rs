//! `check`, and the operator's named rules.

use std::collections::BTreeMap;

use cel::{Context, Program};
use haft_sdk::{
    Error, Read, Result, Settings, fit,
    metrics::{Answer, Grain, Metrics, Request, Shift},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    filters::{Filtered, Filters},
    given,
    quality::caveat,
    rules::{Kind, Rule, Series, Verdict},
};

#[derive(Deserialize, JsonSchema)]
pub struct Named {
    #[serde(default)]
    rules: BTreeMap<String, Combined>,
}

#[derive(Deserialize, JsonSchema)]
struct Combined {
    #[serde(default)]
    description: String,
    /// CEL. Each check is a name for whether it fired, and `numbers.NAME` has its value, reference and measure.
    when: String,
    checks: BTreeMap<String, Subject>,
}

#[derive(Deserialize, JsonSchema)]
struct Subject {
    metric: String,
    grain: Option<Grain>,
    #[serde(default)]
    filters: Filters,
    #[serde(flatten)]
    rule: Rule,
}

/// A check's name, whether it fired, and its value, reference and measure.
type Judged<'a> = (&'a str, Option<bool>, [Option<f64>; 3]);

impl Combined {
    fn compile(&self) -> Result<Program, String> {
        let program = Program::compile(&self.when).map_err(|error| {
            format!(
                "its `when` is not valid CEL: {}",
                error.to_string().lines().next().unwrap_or_default()
            )
        })?;
        self.checks
            .values()
            .try_for_each(|subject| subject.rule.validate())
            .map_err(|error| error.message)?;
        if let Some(unknown) = program
            .references()
            .variables()
            .into_iter()
            .find(|name| *name != "numbers" && !self.checks.contains_key(*name))
        {
            return Err(format!("its `when` uses `{unknown}`, which is none of its `checks`"));
        }
        Ok(program)
    }

    /// A check that is open is left undefined. CEL's `&&` and `||` pass over an error where the other side settles the result.
    fn evaluate(program: &Program, checks: &[Judged]) -> Result<bool, String> {
        let mut context = Context::default();
        let mut numbers = std::collections::HashMap::new();
        for (name, fired, figures) in checks {
            fired.iter().for_each(|fired| context.add_variable_from_value(*name, *fired));
            let known = ["value", "reference", "measure"]
                .into_iter()
                .zip(figures)
                .filter_map(|(key, figure)| Some((key.to_owned(), (*figure)?)));
            numbers.insert(name.to_string(), known.collect::<std::collections::HashMap<_, _>>());
        }
        context.add_variable_from_value("numbers", numbers);
        match program.execute(&context) {
            Ok(cel::Value::Bool(fired)) => Ok(fired),
            Ok(_) => Err("it gives neither true nor false".into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Runs when the plugin loads, so that a slip in a rule stops it there.
pub fn validate(settings: Named, grants: &serde_json::Value) -> Result<()> {
    for (name, rule) in &settings.rules {
        let wrong = |why: String| {
            Error::invalid_arguments(format!("the rule `{name}`: {}", why.trim_end_matches('.')))
        };
        let is_granted = |metric: &String| {
            grants["metrics"][0]["metrics"]
                .as_array()
                .is_some_and(|all| all.iter().any(|known| known == metric))
        };
        if let Some(subject) = rule.checks.values().find(|subject| !is_granted(&subject.metric)) {
            return Err(wrong(format!("the metric `{}` isn't granted", subject.metric)));
        }
        let program = rule.compile().map_err(wrong)?;
        for fired in [true, false] {
            let checks: Vec<_> = rule
                .checks
                .keys()
                .map(|check| (check.as_str(), Some(fired), [Some(1.0); 3]))
                .collect();
            Combined::evaluate(&program, &checks)
                .map_err(|why| wrong(format!("its `when` fails: {why}")))?;
        }
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub struct Check {
    metric: Option<String>,
    /// Such as [{"kind": "running", "above": 500, "periods": 7}]. Default: seasonal.
    #[serde(default)]
    #[schemars(length(max = 20))]
    rules: Vec<Rule>,
    /// One named rule, in place of `metric`.
    rule: Option<String>,
    /// The last whole period before this time is judged. Default: now.
    to: Option<String>,
    /// Judge the range from here up to `to` as one period, in place of `grain`.
    from: Option<String>,
    /// The length of a period. Default: day.
    grain: Option<Grain>,
    /// As for query.
    #[serde(default)]
    filters: Filters,
}

#[derive(Serialize, JsonSchema)]
struct Finding {
    /// For a named rule: the rule's name, a dot, and the check's.
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    metric: String,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize, JsonSchema)]
struct Outcome {
    name: String,
    /// null if the data doesn't say.
    fired: Option<bool>,
    description: String,
    when: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    summary: String,
    /// Whether any rule fired. null if none did and some couldn't be judged.
    fired: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    named_rules: Vec<Outcome>,
    verdicts: Vec<Finding>,
}

impl Check {
    fn judge(
        &self,
        metrics: &Filtered<'_>,
        mut request: Request,
        rules: &[Rule],
    ) -> Result<(Vec<Verdict>, Answer)> {
        request.from = given(self.from.clone());
        request.grain =
            request.from.is_none().then(|| request.grain.or(self.grain).unwrap_or(Grain::Day));
        request.last = rules.iter().map(|rule| rule.history(request.grain)).max();
        // No rows in a period is a count of 0, unless the data has stopped.
        let values = |answer: &Answer| -> Vec<_> {
            let first = answer.series.iter().position(Option::is_some);
            let is_count = answer.metric.kind.starts_with("count") && !answer.quality.stale;
            let zero =
                |period| (is_count && first.is_some_and(|first| period > first)).then_some(0.0);
            answer
                .series
                .iter()
                .enumerate()
                .map(|(period, figure)| figure.as_ref().map_or(zero(period), |figure| figure.value))
                .collect()
        };
        let mut answer = metrics.query(&request)?;
        let mut series =
            Series { grain: request.grain, values: values(&answer), year_ago: Vec::new() };
        if rules.iter().any(|rule| rule.kind == Kind::YearOverYear) {
            let earlier = metrics.query(&Request { shift: Some(Shift::Year), ..request })?;
            let values = values(&earlier);
            series.year_ago = earlier.counterparts.iter().map(|other| values[(*other)?]).collect();
        }
        // The seasonal rule takes as much history as there is, so only a gap in the last period is a caveat.
        let last = answer.periods.len() - 1;
        if rules.iter().any(|rule| rule.kind == Kind::Seasonal) {
            answer.quality.missing_periods.retain(|period| *period == last);
            answer.quality.starts_late = false;
        }
        Ok((rules.iter().map(|rule| rule.judge(&answer.periods[last], &series)).collect(), answer))
    }
}

/// Get a yes or no on whether a metric is unusual. The default rule, seasonal, learns weekdays and
/// hours and gives the `expected` range. Leave out `metric` to run the operator's named rules. A
/// `fired` of null means too little data, and not that all is well. To learn why one fired, use
/// explain.
#[tool(fuel = 100_000_000_000)]
pub fn check(metrics: Metrics<Read>, settings: Settings<Named>, args: Check) -> Result<Checked> {
    let to = given(args.to.clone()).unwrap_or("now".into());
    let mut verdicts = Vec::new();
    let mut named_rules = Vec::new();
    let mut answers = Vec::new();
    match (given(args.metric.clone()), given(args.rule.clone())) {
        (Some(metric), None) => {
            let usual = [Rule::of(Kind::Seasonal)];
            args.rules.iter().try_for_each(Rule::validate)?;
            let (found, answer) = args.judge(
                &Filtered::new(&metrics, &[&args.filters])?,
                Request::new(&metric, "", &to),
                if args.rules.is_empty() { &usual } else { &args.rules },
            )?;
            verdicts.extend(found.into_iter().map(|verdict| Finding {
                name: String::new(),
                metric: metric.clone(),
                verdict,
            }));
            answers.push(answer);
        }
        (None, wanted) if args.rules.is_empty() => {
            let open = metrics.catalog()?;
            // All the rules are those that this caller may run. One that is named gets the host's refusal.
            let is_wanted = |(name, rule): &(&String, &Combined)| match &wanted {
                Some(wanted) => wanted == *name,
                None => rule
                    .checks
                    .values()
                    .all(|subject| open.iter().any(|metric| metric.name == subject.metric)),
            };
            for (name, rule) in settings.rules.iter().filter(is_wanted) {
                let mut checks = Vec::new();
                for (check, subject) in &rule.checks {
                    let request =
                        Request { grain: subject.grain, ..Request::new(&subject.metric, "", &to) };
                    let (mut found, answer) = args.judge(
                        &Filtered::new(&metrics, &[&subject.filters, &args.filters])?,
                        request,
                        std::slice::from_ref(&subject.rule),
                    )?;
                    let verdict = found.remove(0);
                    checks.push((
                        check.as_str(),
                        verdict.fired,
                        [verdict.value, verdict.reference, verdict.measure],
                    ));
                    verdicts.push(Finding {
                        name: format!("{name}.{check}"),
                        metric: subject.metric.clone(),
                        verdict,
                    });
                    answers.push(answer);
                }
                let fired =
                    Combined::evaluate(&rule.compile().map_err(Error::failed)?, &checks).ok();
                named_rules.push(Outcome {
                    name: name.clone(),
                    fired,
                    description: rule.description.clone(),
                    when: rule.when.clone(),
                });
            }
            if named_rules.is_empty() {
                let names = if settings.rules.is_empty() {
                    "none".into()
                } else {
                    settings.rules.keys().cloned().collect::<Vec<_>>().join(", ")
                };
                return Err(Error::invalid_arguments(format!(
                    "give a `metric`, or the `rule` to run. The named rules are: {names}."
                )));
            }
        }
        _ => {
            return Err(Error::invalid_arguments(
                "give `metric` with its `rules`, or a named `rule`, and not a mix.",
            ));
        }
    }

    let outcomes: Vec<_> = match named_rules.is_empty() {
        true => verdicts
            .iter()
            .map(|finding| (finding.verdict.fired, finding.verdict.detail.clone()))
            .collect(),
        false => named_rules.iter().map(|rule| (rule.fired, format!("{}.", rule.name))).collect(),
    };
    let count = |wanted| outcomes.iter().filter(|(fired, _)| *fired == wanted).count();
    let mut summary =
        format!("{} of {} fired.", count(Some(true)), fit::count(outcomes.len(), "rule", "rules"));
    let is_told = |fired: Option<bool>| {
        fired == Some(true) || (outcomes.len() == 1 && named_rules.is_empty())
    };
    for (_, what) in outcomes.iter().filter(|(fired, _)| is_told(*fired)).take(3) {
        summary += &format!(" {what}");
    }
    if count(None) > 0 {
        summary += &format!(" {} had too little data.", count(None));
    }
    summary += &caveat(answers.iter().map(|answer| (answer.metric.name.as_str(), answer)));
    Ok(Checked {
        summary,
        fired: if count(Some(true)) > 0 { Some(true) } else { (count(None) == 0).then_some(false) },
        named_rules,
        verdicts,
    })
}
