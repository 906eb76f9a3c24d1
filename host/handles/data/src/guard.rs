//! What one caller may see through one grant: the scope and the masks of both.

use std::collections::BTreeMap;

use haft_types::{Mask, Restrictions, ToolError, text::clip};

use crate::{mask::Cover, sql::plain_name};

#[derive(Clone, Debug, Default)]
pub(crate) struct Guard {
    /// By plain name.
    pub scope: BTreeMap<String, Vec<String>>,
    /// By plain name. `None` is every column.
    masks: Vec<(Option<String>, Mask)>,
}

impl Guard {
    pub(crate) fn new(grant: &Restrictions, role: &Restrictions) -> Self {
        let mut scope = BTreeMap::<String, Vec<String>>::new();
        for (dimension, values) in grant.scope.iter().chain(role.scope.iter()) {
            scope
                .entry(plain_name(dimension))
                .and_modify(|both| both.retain(|value| values.contains(value)))
                .or_insert_with(|| values.clone());
        }
        let masks = grant
            .masks
            .iter()
            .chain(&role.masks)
            .map(|(column, mask)| ((column != "*").then(|| plain_name(column)), mask.clone()));
        Self { scope, masks: masks.collect() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.scope.is_empty() && self.masks.is_empty()
    }

    /// The plain names that masks are for.
    pub(crate) fn masked_names(&self) -> impl Iterator<Item = &str> {
        self.masks.iter().filter_map(|(column, _)| column.as_deref())
    }

    /// For a metric, `"*" = "all"` hides its dimensions, and not the numbers or their times.
    pub(crate) fn for_metric(&self, dimensions: &[&str]) -> Self {
        let mut guard = self.clone();
        guard.masks.retain(|mask| *mask != (None, Mask::All));
        if guard.masks.len() < self.masks.len() {
            guard.masks.extend(dimensions.iter().map(|name| (Some(plain_name(name)), Mask::All)));
        }
        guard
    }

    /// `bound` are the dimensions by which `what` can be narrowed.
    pub(crate) fn require_bound(&self, what: &str, bound: &[&str]) -> Result<(), ToolError> {
        match self.scope.keys().find(|scoped| bound.iter().all(|name| plain_name(name) != **scoped))
        {
            None => Ok(()),
            Some(scoped) => Err(ToolError::denied(format!(
                "you may see only some values of `{scoped}`, and `{what}` can't be narrowed by \
                 it. Use another, or ask the operator."
            ))),
        }
    }

    pub(crate) fn require_in_scope(
        &self,
        dimension: &str,
        value: Option<&str>,
    ) -> Result<(), ToolError> {
        match self.scope.get(&plain_name(dimension)) {
            Some(allowed) if !allowed.iter().any(|known| Some(&**known) == value) => {
                Err(ToolError::denied(format!(
                    "`{dimension}` = {} is outside your scope. You may ask for: {}.",
                    clip(value.unwrap_or("null"), 80),
                    clip(&allowed.join(", "), 300)
                )))
            }
            _ => Ok(()),
        }
    }

    /// For a value that goes by any of these names. With none, it is what applies everywhere.
    pub(crate) fn cover(&self, names: &[&str]) -> Cover {
        let mut cover = Cover::default();
        for (column, mask) in &self.masks {
            match column {
                Some(column) if names.iter().all(|name| plain_name(name) != *column) => {}
                _ => cover.add(mask, column.is_some() || *mask == Mask::All),
            }
        }
        cover
    }
}
