//! Every kind of handle.

use std::sync::Arc;

use haft_mailbox::Mailboxes;
use haft_sandbox::Capability;
use haft_store::Store;
use haft_types::{OwnFiles, SharedFences};
use haft_workflow::Link;

use crate::{
    Purpose, Result,
    config::{Config, Locations},
    state,
};

pub(crate) fn capabilities(
    config: &Config,
    locations: &Locations,
    own: OwnFiles,
    running: Option<(&Store, Purpose)>,
    link: Link,
) -> Result<Vec<Arc<dyn Capability>>> {
    let (fences, file) = (SharedFences::new(own), &config.documents[0]);
    let setup = haft_container::Setup {
        base: file.base.clone(),
        leases: locations.leases(),
        home: locations.containers(),
        fences: fences.clone(),
        logs: running.map(|(store, _)| (store.clone(), config.options.retention.results)),
        patient: running.is_some_and(|(_, purpose)| purpose == Purpose::OneCall),
    };
    let roots = config
        .documents
        .iter()
        .map(|document| Ok((document.root()?, &*document.base)))
        .collect::<Result<Vec<_>>>()?;
    let data = haft_data::Setup {
        derived: locations.derived(),
        fences: fences.clone(),
        callers_may_be_restricted: config.options.auth.is_some()
            || config.options.roles.values().any(|role| !role.restrictions.is_empty()),
        store: running.map(|(store, _)| store.clone()),
        config: state::audit_policy(config).config,
        one_call: setup.patient,
    };
    let catalog = haft_data::Catalog::read(&roots, data)
        .map_err(|(index, error)| config.documents[index].blame(error))?;
    let journal = state::journal(config, running.map(|(store, _)| store));
    Ok(vec![
        Arc::new(haft_dir::Dirs::new(fences.clone(), journal.clone())),
        Arc::new(
            haft_container::Containers::new(file.root()?.get("containers"), setup)
                .map_err(|error| file.blame(error))?,
        ),
        Arc::new(mailboxes(config, &fences, running.map(|(store, _)| store))?),
        Arc::new(haft_data::Metrics(catalog.clone())),
        Arc::new(haft_data::Queries(catalog)),
        Arc::new(haft_repository::Repositories::new(fences.clone(), journal.clone())),
        Arc::new(haft_http::Web::new(fences)),
        Arc::new(haft_tcp::Sockets),
        Arc::new(haft_keyvalue::KeyValues(running.map(|(store, _)| store.clone()))),
        Arc::new(haft_client::Clients),
        Arc::new(haft_workflow::Workflows { catalog: config.workflows.clone(), link }),
    ])
}

pub fn mailboxes(
    config: &Config,
    fences: &SharedFences,
    store: Option<&Store>,
) -> Result<Mailboxes> {
    let mut mailboxes = Mailboxes::default();
    for document in &config.documents {
        let setup = haft_mailbox::Setup {
            base: document.base.clone(),
            fences: fences.clone(),
            store: store.cloned(),
            source: config.source(),
        };
        mailboxes
            .add(document.root()?.get("mailboxes"), setup)
            .map_err(|error| document.blame(error))?;
    }
    Ok(mailboxes)
}
