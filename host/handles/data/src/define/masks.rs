//! A mask whose key is a slip hides nothing, so each key must name something.

use std::{collections::HashSet, sync::Mutex};

use haft_types::{ToolError, lock, text::suggest};

use super::{Catalog, Origin};
use crate::{
    guard::Guard,
    sql::{column_names, plain_name},
};

/// The plain names that are known to be those of columns, results or dimensions.
#[derive(Default)]
pub(super) struct Names(Mutex<HashSet<String>>);

impl Catalog {
    /// Those that the config itself uses, which are known without asking a database.
    pub(super) fn note_names(&self) {
        let mut names = lock(&self.names.0);
        for measure in self.measures() {
            let dialect = measure.database.possible_dialects()[0];
            let mut texts: Vec<_> = measure.dimensions.iter().map(|(_, text)| text).collect();
            if let Origin::Table(rows) = &measure.origin {
                texts.extend(rows.value.iter().chain(&rows.condition));
            }
            names.extend(measure.dimensions.iter().map(|(name, _)| plain_name(name)));
            names.extend(
                texts
                    .iter()
                    .flat_map(|text| dialect.expression(text))
                    .flat_map(|parsed| column_names(&parsed)),
            );
        }
        let views = self.views.values().map(|view| (&self.databases[&view.database], &view.sql));
        for (database, text) in
            views.chain(self.statements.values().map(|each| (&each.database, &each.sql)))
        {
            names.extend(database.parse_statement(text).iter().flat_map(column_names));
        }
    }

    /// Says why a mask with this key hides nothing, if it does. It fails if that can't be told.
    pub(crate) async fn idle_mask(&self, key: &str) -> Result<Option<String>, ToolError> {
        let is_known = || key == "*" || lock(&self.names.0).contains(&plain_name(key));
        let mut failure = None;
        for database in self.databases.values() {
            if is_known() {
                break;
            }
            match database.column_names().await {
                Ok(columns) => lock(&self.names.0).extend(columns),
                Err(error) => failure = Some(error),
            }
        }
        // With no database, there is nothing that a slip could uncover.
        if is_known() || self.databases.is_empty() {
            return Ok(None);
        }
        let mut names: Vec<_> = lock(&self.names.0).iter().cloned().collect();
        names.sort();
        let plain = plain_name(key);
        let within =
            names.iter().find(|name| name.len() > 3 && plain.split('_').any(|word| word == *name));
        let near = within
            .map(String::as_str)
            .or(haft_types::text::nearest(&plain, names.iter().map(String::as_str)));
        let advice =
            near.map_or("Correct it, or leave it out.".into(), |near| suggest(near, [near]));
        failure.map_or(
            Ok(Some(format!(
                "the mask for `{key}` matches no column, so it hides nothing. {advice}"
            ))),
            Err,
        )
    }

    /// A database may have been out of reach when Haft started.
    pub(crate) async fn require_sound_masks(&self, guard: &Guard) -> Result<(), ToolError> {
        for key in guard.masked_names() {
            if self.idle_mask(key).await?.is_some() {
                return Err(ToolError::denied(format!(
                    "your mask for `{key}` matches no column, so what it is meant to hide would \
                     show. The operator must correct it."
                )));
            }
        }
        Ok(())
    }
}
