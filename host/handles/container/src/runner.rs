//! What a process's containers have in common: the engine, the lease, and their lifetimes.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use bollard::{
    models::ContainerCreateBody,
    query_parameters::{CreateContainerOptions, ListContainersOptions, UploadToContainerOptions},
};
pub(crate) use haft_types::lock;
use haft_types::{ToolError, id};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Setup, endpoint,
    engine::{Engine, failure},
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
    connection: OnceCell<(Engine, Lease)>,
    opened_caches: tokio::sync::Mutex<HashSet<String>>,
}

/// A request to create a container, and the digest of its image.
pub(crate) struct Plan {
    pub body: ContainerCreateBody,
    pub image: String,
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
            connection: OnceCell::new(),
            opened_caches: Default::default(),
        }
    }

    /// Connects at first use, and tries again at the next if there was no engine.
    async fn connection(&self) -> Result<&(Engine, Lease), ToolError> {
        let connect = async || {
            let (engine, leases) = (Engine::connect().await?, &self.setup.leases);
            let lease = Lease::take(leases).map_err(|error| {
                ToolError::unavailable(format!(
                    "can't write to {}: {error}. Ask the operator.",
                    leases.display()
                ))
            })?;
            Ok((engine, lease))
        };
        self.connection.get_or_try_init(connect).await
    }

    pub(crate) async fn engine(&self) -> Result<&Engine, ToolError> {
        Ok(&self.connection().await?.0)
    }

    pub(crate) async fn plan(
        &self,
        profile: &Arc<Profile>,
        writable: bool,
        argv: Vec<String>,
    ) -> Result<Plan, ToolError> {
        let engine = self.engine().await?;
        let (image, mounts) =
            tokio::try_join!(image::find(engine, profile), self.mounts(profile, writable))?;
        let user = profile.user(writable, engine.rootless);
        if profile.options.cache.is_some() {
            self.open_cache(profile, &image, &user).await?;
        }
        Ok(Plan { body: profile.spec(&image, &user, argv, mounts), image })
    }

    pub(crate) async fn mounts(
        &self,
        profile: &Arc<Profile>,
        writable: bool,
    ) -> Result<Vec<bollard::models::Mount>, ToolError> {
        let (profile, fences) = (profile.clone(), self.setup.fences.clone());
        let mounts =
            tokio::task::spawn_blocking(move || profile.engine_mounts(writable, &fences)).await;
        mounts
            .unwrap_or_else(|error| Err(error.to_string()))
            .map_err(|why| ToolError::unavailable(format!("{why}.")))
    }

    /// Returns its name. The caller must remove it, and must not be cancelled before this returns.
    pub(crate) async fn create(&self, mut body: ContainerCreateBody) -> Result<String, ToolError> {
        let ((engine, lease), name) = (self.connection().await?, format!("haft-{}", id::new()));
        body.labels = Some(lease.labels());
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        engine.docker.create_container(Some(options), body).await.map_err(failure)?;
        Ok(name)
    }

    /// A new volume is root's alone. Unpacking a directory onto it opens it up, and runs nothing.
    async fn open_cache(
        &self,
        profile: &Profile,
        image: &str,
        user: &str,
    ) -> Result<(), ToolError> {
        let mount = profile.cache_mount(user, "/haft-cache");
        let (volume, engine) = (mount.source.clone().unwrap_or_default(), self.engine().await?);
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

    /// Removes the containers of processes that shared this state and have died.
    pub(crate) async fn remove_orphans(&self) {
        let Ok((engine, lease)) = self.connection().await else { return };
        for container in self.list(HOME_LABEL, &lease.home).await {
            if container
                .labels
                .unwrap_or_default()
                .get(PROCESS_LABEL)
                .is_some_and(|process| lease.is_dead(process))
            {
                engine.remove(&container.id.unwrap_or_default()).await;
            }
        }
        lease.forget_the_dead();
    }

    async fn list(&self, label: &str, value: &str) -> Vec<bollard::models::ContainerSummary> {
        let Some((engine, _)) = self.connection.get() else { return Vec::new() };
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
        if let Some((engine, lease)) = self.connection.get() {
            for container in self.list(PROCESS_LABEL, &lease.process).await {
                engine.remove(&container.id.unwrap_or_default()).await;
            }
        }
    }
}
