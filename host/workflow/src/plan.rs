//! A definition whose references hold together, and the order that they give its steps.

use std::{collections::BTreeSet, fmt};

use haft_types::text;
use serde_json::{Value, json};

use crate::{
    Definition,
    definition::{Step, unwrap_dates},
    reference::{self, Reference},
};

const MAX_STEPS: usize = 2000;
const MAX_ITEMS: usize = 1000;
const USUAL_ITEMS: usize = 100;

/// Steps, with each `for_each` counted at its most.
const MAX_CALLS: usize = 10_000;

pub struct Plan {
    pub definition: Definition,
    /// One for each step, in the same order.
    pub(crate) nodes: Vec<Node>,
    pub(crate) result: Value,
}

#[derive(Default)]
pub(crate) struct Node {
    pub references: Vec<Reference>,
    pub needs: BTreeSet<usize>,
    pub feeds: Vec<usize>,
    /// If one of these is skipped, so is this.
    pub reads: Vec<usize>,
}

/// A step's place in a picture of its plan.
pub struct Outline<'a> {
    pub name: &'a str,
    /// The length of the longest way to it.
    pub depth: usize,
    /// The steps that it waits for, less those that another of them waits for too.
    pub needs: Vec<usize>,
}

#[derive(Debug)]
pub struct Mistake {
    pub step: Option<String>,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.step
            .iter()
            .try_for_each(|step| write!(f, "in the step `{}`, ", text::clip(step, 80)))?;
        f.write_str(self.message.trim_end_matches('.'))
    }
}

impl Step {
    pub(crate) fn most_items(&self) -> usize {
        self.max_items.unwrap_or(USUAL_ITEMS)
    }

    /// Its `when`, unless that is one reference.
    pub(crate) fn condition(&self) -> Option<&String> {
        self.when.as_ref().filter(|when| !reference::is_lone(when))
    }

    fn check(&self) -> Result<(), String> {
        let of_model = self.prompt.is_some()
            || self.data.is_some()
            || self.schema.is_some()
            || !self.evidence.is_empty();
        Err(match (&self.tool, &self.expr, &self.model) {
            (Some(tool), None, None) if !tool.contains('.') || tool.contains("${") => {
                "`tool` is a fixed name of the form PLUGIN.tool, such as \"metrics.query\""
            }
            (None, None, Some(_)) if self.prompt.is_none() || self.evidence.is_empty() => {
                "a model needs a `prompt`, and `evidence`: the steps that it is shown and may cite"
            }
            (Some(_), None, None) | (None, Some(_), None) if of_model => {
                "`prompt`, `evidence`, `data` and `schema` are only for a `model`"
            }
            (None, Some(_), None) | (None, None, Some(_)) if !self.args.is_empty() => {
                "`args` is only for a `tool`"
            }
            (Some(_), None, None) | (None, Some(_), None) | (None, None, Some(_)) => {
                match self.max_items {
                    Some(1..=MAX_ITEMS) if self.for_each.is_some() => return Ok(()),
                    Some(_) => "`max_items` goes with `for_each`, and is from 1 to 1,000",
                    None => return Ok(()),
                }
            }
            _ => "a step has exactly one of `tool`, `expr` and `model`",
        }
        .into())
    }

    /// Those that decide whether and how often it runs, and those of its work.
    fn references(&self) -> Result<[Vec<Reference>; 2], String> {
        let mut outer = Vec::new();
        let mut inner = Vec::new();
        match self.condition() {
            Some(condition) => reference::in_expression(condition, &mut outer)?,
            None => reference::in_template(&json!(self.when), &mut outer)?,
        }
        reference::in_template(&json!(self.for_each), &mut outer)?;
        reference::in_template(
            &json!([self.args, self.model, self.prompt, self.data, self.schema, self.fallback]),
            &mut inner,
        )?;
        self.expr.iter().try_for_each(|expr| reference::in_expression(expr, &mut inner))?;
        Ok([outer, inner])
    }
}

impl Plan {
    pub fn new(mut definition: Definition) -> Result<Self, Mistake> {
        let whole = |message: String| Mistake { step: None, message };
        let defaults = definition.inputs.values_mut().flat_map(|input| &mut input.default);
        let templates = definition.steps.values_mut().flat_map(|step| {
            step.args
                .values_mut()
                .chain(&mut step.data)
                .chain(&mut step.for_each)
                .chain(&mut step.fallback)
        });
        defaults.chain(templates).for_each(unwrap_dates);
        let is_name = |name: &String| haft_dispatch::is_valid_name(name) && !name.contains('-');
        if let Some(name) =
            definition.inputs.keys().chain(definition.steps.keys()).find(|name| !is_name(name))
        {
            return Err(whole(format!(
                "`{}` can't name a step or an input. Use letters, digits and `_`",
                text::clip(name, 80)
            )));
        }
        for (name, input) in &definition.inputs {
            input
                .default
                .iter()
                .try_for_each(|default| input.check(name, default))
                .map_err(whole)?;
        }
        let calls: usize = definition
            .steps
            .values()
            .map(|step| step.for_each.as_ref().map_or(1, |_| step.most_items().min(MAX_ITEMS)))
            .sum();
        let last = definition
            .steps
            .keys()
            .last()
            .filter(|_| definition.steps.len() <= MAX_STEPS && calls <= MAX_CALLS);
        let last = last.ok_or_else(|| {
            whole(format!(
                "a workflow has from 1 to {MAX_STEPS} steps, which can make {MAX_CALLS} calls in \
                 all"
            ))
        })?;

        let node = |(name, step): (&String, &Step)| {
            node(&definition, step).map_err(|message| Mistake { step: Some(name.clone()), message })
        };
        let mut nodes = definition.steps.iter().map(node).collect::<Result<Vec<_>, _>>()?;
        for index in 0..nodes.len() {
            nodes[index]
                .needs
                .clone()
                .into_iter()
                .for_each(|needed| nodes[needed].feeds.push(index));
        }
        let result = definition
            .result
            .clone()
            .map_or_else(|| format!("${{steps.{last}?}}").into(), Value::Object);
        let mut references = Vec::new();
        reference::in_template(&result, &mut references)
            .and_then(|()| {
                references
                    .iter()
                    .try_for_each(|reference| target(&definition, reference, false).map(drop))
            })
            .map_err(|why| whole(format!("in `result`, {why}")))?;
        let plan = Self { definition, nodes, result };
        plan.cycle().map_or(Ok(plan), |cycle| {
            Err(Mistake {
                step: cycle.first().cloned(),
                message: format!(
                    "steps wait for each other: {}. Break the cycle",
                    text::clip(&cycle.join(" → "), 500)
                ),
            })
        })
    }

    pub(crate) fn step(&self, index: usize) -> (&String, &Step) {
        self.definition.steps.get_index(index).expect("there is a step for each node")
    }

    pub fn outline(&self) -> Vec<Outline<'_>> {
        let blank = |name| Outline { name, depth: 0, needs: Vec::new() };
        let mut steps: Vec<_> =
            self.definition.steps.keys().map(String::as_str).map(blank).collect();
        let mut earlier = vec![BTreeSet::new(); steps.len()];
        for index in self.order().0 {
            let needs = &self.nodes[index].needs;
            let mut all: BTreeSet<usize> =
                needs.iter().flat_map(|need| &earlier[*need]).copied().collect();
            steps[index].needs = needs.difference(&all).copied().collect();
            steps[index].depth = needs.iter().map(|need| steps[*need].depth + 1).max().unwrap_or(0);
            // A few rows back are enough to keep a picture clear.
            all.extend(needs);
            all.retain(|step| steps[*step].depth + 16 > steps[index].depth);
            earlier[index] = all;
        }
        steps
    }

    /// The steps that can run, each after those that it needs, and how many each is left waiting for.
    fn order(&self) -> (Vec<usize>, Vec<usize>) {
        let mut order = Vec::new();
        let mut waits: Vec<_> = self.nodes.iter().map(|node| node.needs.len()).collect();
        let mut ready: Vec<_> = (0..waits.len()).filter(|index| waits[*index] == 0).collect();
        while let Some(index) = ready.pop() {
            order.push(index);
            for &next in &self.nodes[index].feeds {
                waits[next] -= 1;
                ready.extend((waits[next] == 0).then_some(next));
            }
        }
        (order, waits)
    }

    fn cycle(&self) -> Option<Vec<String>> {
        let (_, waits) = self.order();
        // Each step that is left waits for another that is, so following them comes round.
        let mut trail = vec![waits.iter().position(|waits| *waits > 0)?];
        loop {
            let next =
                *self.nodes[*trail.last()?].needs.iter().find(|needed| waits[**needed] > 0)?;
            if let Some(start) = trail.iter().position(|seen| *seen == next) {
                return Some(
                    trail[start..]
                        .iter()
                        .chain([&next])
                        .map(|index| self.step(*index).0.clone())
                        .collect(),
                );
            }
            trail.push(next);
        }
    }
}

fn node(definition: &Definition, step: &Step) -> Result<Node, String> {
    step.check()?;
    let mut node = Node::default();
    let [outer, inner] = step.references()?;
    let has_item = outer.iter().map(|_| false).chain(std::iter::repeat(step.for_each.is_some()));
    for (reference, has_item) in outer.iter().chain(&inner).zip(has_item) {
        let index = target(definition, reference, has_item)?;
        node.needs.extend(index);
        node.reads.extend(index.filter(|_| !reference.optional));
    }
    for name in step.after.iter().chain(&step.evidence) {
        node.needs.insert(index_of(definition, name)?);
    }
    Ok(Node { references: [outer, inner].concat(), ..node })
}

fn index_of(definition: &Definition, step: &str) -> Result<usize, String> {
    definition.steps.get_index_of(step).ok_or_else(|| {
        let near = text::suggest(step, definition.steps.keys().map(String::as_str));
        format!("there is no step `{}`. {}", text::clip(step, 80), text::clip(&near, 300))
    })
}

/// The step that a reference reads, if it reads one.
fn target(
    definition: &Definition,
    reference: &Reference,
    has_item: bool,
) -> Result<Option<usize>, String> {
    let name = reference.path.get(1).map_or("", String::as_str);
    match &*reference.path[0] {
        "steps" => index_of(definition, name).map(Some),
        "inputs" => definition
            .check_given(&[(name.into(), Value::Null)].into_iter().collect())
            .map(|()| None),
        "run" if !matches!(name, "id" | "workflow") => {
            Err("`run` has only `id` and `workflow`".into())
        }
        "item" if !has_item => Err("`item` is only for the work of a step with `for_each`, and \
                                    not for its `when`"
            .into()),
        _ => Ok(None),
    }
}
