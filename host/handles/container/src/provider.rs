//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Built, ConfigSchema, ConfigTable, Context, Mistake, Provider, Slot};

use crate::{Containers, Setup, grant::KIND, resident::Residents};

const TABLE: &str = "containers";

/// The folder with a lock for each running process that has containers.
const LEASES: &str = "leases";

/// The folder with what Haft mounts in containers: covers, layers and stand-ins for `.git`.
const HOME: &str = "containers";

/// Provides the `container` capability.
pub struct ContainerProvider;

impl Provider for ContainerProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        let file = context.documents.first();
        let setup = Setup {
            base: file.map(|file| file.base.into()).unwrap_or_default(),
            leases: context.state_folder(LEASES),
            home: context.state_folder(HOME),
            fences: context.fences.clone(),
            logs: context.store.clone().map(|store| (store, context.retention.results)),
            patient: context.is_one_call,
        };
        let containers = Containers::new(file.and_then(|file| file.root.get(TABLE)), setup)
            .map_err(|error| Mistake { document: 0, error })?;
        let residents =
            Residents { profiles: containers.profiles.clone(), runner: containers.runner.clone() };
        context.confiner.get_or_init(|| Arc::new(residents));
        Ok(vec![Arc::new(containers)])
    }

    fn config_tables(&self) -> &'static [ConfigTable] {
        const { &[ConfigTable::new(TABLE)] }
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::grant::Table>(KIND);
        schema.table::<crate::profile::Options>(TABLE, "Container profiles, by name.");
    }

    fn state_folders(&self) -> &'static [&'static str] {
        &[LEASES, HOME]
    }

    fn question(&self, _: &Slot<'_>) -> String {
        "the name of a [containers.NAME] table".into()
    }
}
