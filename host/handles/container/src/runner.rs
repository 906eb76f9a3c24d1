//! What a process's containers have in common: the engine, the lease, and their lifetimes.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use bollard::{
    models::{ContainerCreateBody, Mount},
    query_parameters::{
        CreateContainerOptions, ListContainersOptions, ListVolumesOptions, UploadToContainerOptions,
    },
};
pub(crate) use haft_types::lock;
use haft_types::{ToolError, id};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Setup, endpoint,
    engine::{Engine, failure},
    home::Home,
    image,
    job::Job,
    lease::{HOME_LABEL, Lease, PROCESS_LABEL},
    profile::Profile,
    started::Started,
};

/// New containers at once. Other commands wait their turn.
const MAX_CONTAINERS: usize = 16;

pub(crate) struct Runner {
    pub setup: Setup,
    pub jobs: Mutex<HashMap<String, Arc<Job>>>,
    pub started: Mutex<HashMap<String, Arc<Started>>>,
    pub turns: Semaphore,
    /// Every task that has a container to remove.
    pub tasks: TaskTracker,
    pub closing: CancellationToken,
    /// Held while a command's changes are carried into the project.
    pub applying: tokio::sync::Mutex<()>,
    pub inspecting: tokio::sync::Mutex<()>,
    connection: OnceCell<Connection>,
    opened_caches: tokio::sync::Mutex<HashSet<String>>,
}

struct Connection {
    engine: Engine,
    lease: Lease,
    home: Home,
}

/// Runs `work` on a thread that may block. Its error says why something is unavailable.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(error.to_string()))
        .map_err(|why| ToolError::unavailable(format!("{why}.")))
}

impl Runner {
    pub(crate) fn new(setup: Setup) -> Self {
        setup.fences.change(|fences| endpoint::protect(&mut fences.own));
        Self {
            setup,
            jobs: Mutex::default(),
            started: Mutex::default(),
            turns: Semaphore::new(MAX_CONTAINERS),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            applying: Default::default(),
            inspecting: Default::default(),
            connection: OnceCell::new(),
            opened_caches: Default::default(),
        }
    }

    /// Connects at first use, and tries again at the next if there was no engine.
    async fn connection(&self) -> Result<&Connection, ToolError> {
        let connect = async || {
            let engine = Engine::connect().await?;
            let failed = |path: &std::path::Path, error| {
                ToolError::unavailable(format!(
                    "can't write to {}: {error}. Ask the operator.",
                    path.display()
                ))
            };
            let Setup { leases, home, .. } = &self.setup;
            let lease = Lease::take(leases).map_err(|error| failed(leases, error))?;
            let home = Home::prepare(home, &lease.process).map_err(|error| failed(home, error))?;
            Ok(Connection { engine, lease, home })
        };
        self.connection.get_or_try_init(connect).await
    }

    pub(crate) async fn engine(&self) -> Result<&Engine, ToolError> {
        Ok(&self.connection().await?.engine)
    }

    pub(crate) async fn home(&self) -> Result<&Home, ToolError> {
        Ok(&self.connection().await?.home)
    }

    /// The labels that mark a container or a volume as this process's.
    pub(crate) async fn labels(&self) -> Result<HashMap<String, String>, ToolError> {
        Ok(self.connection().await?.lease.labels())
    }

    /// Returns its name. The caller must remove it, and must not be cancelled before this returns.
    pub(crate) async fn create(&self, mut body: ContainerCreateBody) -> Result<String, ToolError> {
        let engine = self.engine().await?;
        let name = format!("haft-{}", id::new());
        body.labels = Some(self.labels().await?);
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        engine.docker.create_container(Some(options), body).await.map_err(failure)?;
        Ok(name)
    }

    /// A new volume is root's alone. Unpacking a directory onto it opens it up, and runs nothing.
    pub(crate) async fn open_cache(&self, mount: Mount, image: &str) -> Result<(), ToolError> {
        let volume = mount.source.clone().unwrap_or_default();
        let engine = self.engine().await?;
        let mut opened = self.opened_caches.lock().await;
        if opened.contains(&volume) && engine.docker.inspect_volume(&volume).await.is_ok() {
            return Ok(());
        }
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Directory);
        header.set_mode(0o777);
        header.set_size(0);
        header.set_uid(0);
        header.set_gid(0);
        let mut archive = tar::Builder::new(Vec::new());
        let archive = archive
            .append_data(&mut header, "haft-cache/", std::io::empty())
            .and_then(|()| archive.into_inner());
        let archive = bollard::body_full(
            archive.map_err(|error| ToolError::failed(error.to_string()))?.into(),
        );

        let host_config =
            Some(bollard::models::HostConfig { mounts: Some(vec![mount]), ..Default::default() });
        let name = self
            .create(ContainerCreateBody {
                image: Some(image.into()),
                entrypoint: Some(vec!["true".into()]),
                host_config,
                ..Default::default()
            })
            .await?;
        let unpacked = engine
            .docker
            .upload_to_container(
                &name,
                Some(UploadToContainerOptions { path: "/".into(), ..Default::default() }),
                archive,
            )
            .await;
        engine.remove(&name).await;
        unpacked.map_err(failure)?;
        opened.insert(volume);
        Ok(())
    }

    /// Removes the containers and layers of processes that shared this state and have died.
    pub(crate) async fn remove_orphans(&self, profiles: &BTreeMap<String, Arc<Profile>>) {
        let Ok(Connection { engine, lease, home }) = self.connection().await else { return };
        let is_orphan = |labels: &HashMap<String, String>| {
            labels.get(PROCESS_LABEL).is_some_and(|process| lease.is_dead(process))
        };
        for container in self.list(HOME_LABEL, &lease.home).await {
            if container.labels.as_ref().is_some_and(is_orphan) {
                engine.remove(&container.id.unwrap_or_default()).await;
            }
        }
        let abandoned = home.abandoned_layers(|process| lease.is_dead(process));
        if !abandoned.is_empty() {
            let filters = [("label".into(), vec![format!("{HOME_LABEL}={}", lease.home)])];
            let options = ListVolumesOptions { filters: Some(filters.into()) };
            let listed = engine.docker.list_volumes(Some(options)).await.unwrap_or_default();
            for volume in listed.volumes.unwrap_or_default() {
                if is_orphan(&volume.labels) {
                    engine.remove_volume(&volume.name).await;
                }
            }
            let mut found = None;
            for profile in profiles.values() {
                found = found.or(image::find(engine, profile).await.ok());
            }
            for layers in abandoned {
                self.remove_layers(layers, found.as_deref()).await;
            }
        }
        lease.forget_the_dead();
    }

    async fn list(&self, label: &str, value: &str) -> Vec<bollard::models::ContainerSummary> {
        let Some(Connection { engine, .. }) = self.connection.get() else { return Vec::new() };
        let filters = Some([("label".into(), vec![format!("{label}={value}")])].into());
        engine
            .docker
            .list_containers(Some(ListContainersOptions {
                all: true,
                filters,
                ..Default::default()
            }))
            .await
            .unwrap_or_default()
    }

    /// Kills what is running, and removes every container of this process.
    pub(crate) async fn shut_down(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        if let Some(Connection { engine, lease, .. }) = self.connection.get() {
            for container in self.list(PROCESS_LABEL, &lease.process).await {
                engine.remove(&container.id.unwrap_or_default()).await;
            }
        }
    }
}
