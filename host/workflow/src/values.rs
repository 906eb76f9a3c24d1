//! What references can see at one moment of a run.

use haft_types::json::Object;
use serde_json::Value;

use crate::{
    Plan, Record, State,
    reference::{self, Reference},
};

pub(crate) struct Values<'a, 'f> {
    /// `inputs` and `run`.
    pub given: &'a Value,
    /// A step's record, once it is through.
    pub record_of: &'f dyn Fn(&str) -> Option<&'a Record>,
}

impl<'a> Values<'a, '_> {
    pub(crate) fn look_up(
        &self,
        reference: &Reference,
        item: &'a Value,
    ) -> Result<&'a Value, String> {
        let (start, path) = match reference.step().and_then(self.record_of) {
            Some(record) if record.state == State::Skipped => return Ok(&Value::Null),
            Some(record) => (&record.evidence.output, &reference.path[2..]),
            None if reference.path[0] == "item" => (item, &reference.path[1..]),
            None => (self.given, &reference.path[..]),
        };
        let found = path.iter().try_fold(start, |value, name| match value {
            Value::Array(items) => items.get(name.parse::<usize>().ok()?),
            _ => value.get(name),
        });
        found.or(reference.optional.then_some(&Value::Null)).ok_or_else(|| {
            format!(
                "there is nothing at `{reference}`. If that may be so, end the reference in `?`"
            )
        })
    }

    /// Those keys of the plan's `[result]` whose steps are all through.
    pub(crate) fn result_so_far(&self, plan: &Plan) -> Object {
        let fill = |template| {
            reference::fill(template, &|reference| match reference.step() {
                Some(step) if (self.record_of)(step).is_none() => Err(String::new()),
                _ => self.look_up(reference, &Value::Null),
            })
        };
        let templates = plan.result.as_object().into_iter().flatten();
        templates.filter_map(|(key, template)| Some((key.clone(), fill(template).ok()?))).collect()
    }
}
