//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{
    Built, ConfigSchema, ConfigTable, Context, Flag, Mistake, Provider, RetentionTable, Slot,
    StateTables,
};

use crate::{Mailboxes, Setup, flag::MailFlag, grant::KIND};

const TABLE: &str = "mailboxes";

/// Provides the `mailbox` capability, and `--mail`.
pub struct MailboxProvider;

impl Provider for MailboxProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        Ok(vec![Arc::new(Mailboxes::read(context)?)])
    }

    fn retention_keys(&self) -> &'static [&'static str] {
        &["drafts", "labels"]
    }

    fn state_tables(&self, retention: &RetentionTable<'_>) -> StateTables {
        retention.tables::<crate::store::MailTables>()
    }

    fn config_tables(&self) -> &'static [ConfigTable] {
        const { &[ConfigTable::new(TABLE)] }
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.retention::<crate::store::MailTables>();
        schema.grant::<crate::grant::Table>(KIND);
        schema.table::<crate::account::Table>(TABLE, "Mail accounts, by name.");
        schema.console_list(
            TABLE,
            "The mailboxes for which it may view and approve, by their names in the config.",
        );
    }

    /// It leaves out `preview`, which comes with `draft`.
    fn question(&self, slot: &Slot<'_>) -> String {
        let rights = slot.rights.iter().copied().filter(|right| *right != "preview").collect();
        Slot { kind: slot.kind, rights }.form("NAME")
    }

    fn flag(&self) -> Option<&dyn Flag> {
        Some(&MailFlag)
    }
}

impl Mailboxes {
    /// The mailboxes of all of a config's documents.
    pub fn read(context: &Context<'_>) -> Result<Self, Mistake> {
        let mut mailboxes = Self::default();
        for document in &context.documents {
            let setup = Setup {
                base: document.base.into(),
                fences: context.fences.clone(),
                store: context.store.clone(),
                source: context.source.clone(),
            };
            mailboxes
                .add(document.root.get(TABLE), setup)
                .map_err(|error| document.blame(error))?;
        }
        Ok(mailboxes)
    }
}
