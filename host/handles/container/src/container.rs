//! A container with its mounts: making it, keeping it in step with the project, and removing it.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use bollard::models::{ContainerCreateBody, HostConfig, VolumeCreateRequest};
use haft_capability::confine::{Outlet, Refusal};
use haft_types::ToolError;

use crate::{
    engine::failure,
    image,
    job::Streams,
    mounts::{self, Access, Means, Owner, Survey, View, Watch, Withheld},
    one_shot::{attach_and_start, exit_code},
    profile::Profile,
    relay::Relay,
    runner::{Runner, blocking, lock},
    spec::base_host_config,
    tree::Tree,
};

/// What a container is made from.
#[derive(Clone)]
pub(crate) struct Plan {
    pub profile: Arc<Profile>,
    pub access: Access,
    /// The image's digest.
    pub image: String,
    pub user: String,
    pub surveys: Arc<Vec<Survey>>,
    /// Whether it is a started one. An overlay wouldn't show it later changes in the project.
    pub lasts: bool,
    /// With this, it reaches these hosts in place of the profile's network.
    pub outlet: Option<Outlet>,
    /// Whose `cache` it has, if not the commands'.
    pub tenant: Option<String>,
}

/// One that has been started. Whoever has it must pass it to [`Runner::close`].
pub(crate) struct Container {
    pub name: String,
    pub image: String,
    profile: Arc<Profile>,
    keeps_changes: bool,
    view: Arc<Mutex<View>>,
    relay: Option<Relay>,
}

impl Container {
    /// The hosts that it was refused since this was last asked.
    pub(crate) fn take_refusals(&self) -> Vec<Refusal> {
        self.relay.as_ref().map(Relay::take_refusals).unwrap_or_default()
    }
}

impl Runner {
    pub(crate) async fn plan(
        &self,
        profile: &Arc<Profile>,
        access: Access,
    ) -> Result<Plan, ToolError> {
        let engine = self.engine().await?;
        let (image, surveys) =
            tokio::try_join!(image::find(engine, profile), self.survey(profile))?;
        let user = profile.user(access, engine.rootless);
        Ok(Plan {
            profile: profile.clone(),
            access,
            image,
            user,
            surveys,
            lasts: false,
            outlet: profile.outlet(),
            tenant: None,
        })
    }

    pub(crate) async fn survey(
        &self,
        profile: &Arc<Profile>,
    ) -> Result<Arc<Vec<Survey>>, ToolError> {
        let profile = profile.clone();
        let fences = self.setup.fences.clone();
        blocking(move || mounts::survey_all(&profile, &fences).map(Arc::new)).await
    }

    /// Starts a container. `request` makes the engine's request from the container's mounts.
    ///
    /// Engines don't say beforehand whether they can set a CPU quota or mount an overlay, so a
    /// container that won't start is tried without. The caller must not be cancelled meanwhile.
    pub(crate) async fn open(
        &self,
        plan: &Plan,
        request: impl Fn(&View) -> ContainerCreateBody,
    ) -> Result<(Container, Streams, Withheld), ToolError> {
        let engine = self.engine().await?;
        if let Some(cache) = plan.profile.cache_mount(plan, "/haft-cache") {
            self.open_cache(cache, &plan.image).await?;
        }
        let keeps_quota = plan.profile.options.limits.cpus.is_some();
        let mut quota = keeps_quota || engine.has_cpu_quota.load(Ordering::Relaxed);
        let mut overlay = !plan.lasts && engine.has_overlay.load(Ordering::Relaxed);
        let mut lacks: Vec<&AtomicBool> = Vec::new();
        let profile = plan.profile.clone();
        let surveys = plan.surveys.clone();
        let watch = Arc::new(blocking(move || Watch::begin(profile, surveys)).await?);
        let check_sources = || {
            let watch = watch.clone();
            blocking(move || watch.check())
        };
        loop {
            let view = self.view(plan, overlay).await?;
            let mut body = request(&view);
            if let Some(host) = body.host_config.as_mut().filter(|_| !quota) {
                host.cpu_period = None;
                host.cpu_quota = None;
            }
            let withheld = Withheld::new(&plan.surveys, &view.notes);
            let volumes = view.volumes.clone();
            let mut container = Container {
                name: String::new(),
                image: plan.image.clone(),
                profile: plan.profile.clone(),
                keeps_changes: view.keeps_changes(),
                view: Arc::new(Mutex::new(view)),
                relay: None,
            };
            let started = async {
                for (name, options) in &volumes {
                    self.create_overlay(name, options).await?;
                }
                if let Some(outlet) = &plan.outlet {
                    let relay = self.start_relay(outlet, &plan.image).await?;
                    container.relay.insert(relay).connect(body.host_config.get_or_insert_default());
                }
                let stdin = body.open_stdin == Some(true);
                container.name = self.create(body).await?;
                check_sources().await?;
                attach_and_start(engine, &container.name, stdin).await
            };
            let started = started.await;
            // Only now has the engine looked up the paths. Nothing of the command's is taken before this.
            if let Err(error) = check_sources().await {
                self.close(&container).await;
                return Err(error);
            }
            let error = match started {
                Ok(streams) => {
                    for feature in lacks {
                        feature.store(false, Ordering::Relaxed);
                    }
                    return Ok((container, streams, withheld));
                }
                Err(error) => error,
            };
            self.close(&container).await;
            if quota && is_about_cpu(&error.message) {
                if keeps_quota {
                    return Err(ToolError::unavailable(format!(
                        "the engine can't enforce `limits.cpus`. The operator must remove that \
                         key, or give the engine's user the `cpu` cgroup controller. It said: {}",
                        error.message
                    )));
                }
                quota = false;
                lacks.push(&engine.has_cpu_quota);
            } else if !volumes.is_empty() {
                tracing::debug!("trying a copy in place of an overlay, as {}", error.message);
                overlay = false;
                lacks.push(&engine.has_overlay);
            } else {
                return Err(error);
            }
        }
    }

    async fn view(&self, plan: &Plan, overlay: bool) -> Result<View, ToolError> {
        let engine = self.engine().await?;
        let means = Means {
            home: self.home().await?.clone(),
            owner: Owner::of(&plan.user, engine.rootless),
            overlay,
            rootless: engine.rootless,
            nests_mounts: !engine.is_virtual,
        };
        let profile = plan.profile.clone();
        let surveys = plan.surveys.clone();
        let access = plan.access;
        blocking(move || {
            let mut view = View::default();
            for (mount, survey) in profile.mounts.iter().zip(surveys.iter()) {
                if let Err(why) = view.add(mount, survey, access, &means) {
                    let _ = view.layers.as_deref().map(remove_tree);
                    return Err(why);
                }
            }
            Ok(view)
        })
        .await
    }

    async fn create_overlay(&self, name: &str, options: &str) -> Result<(), ToolError> {
        let options = [("type", "overlay"), ("device", "overlay"), ("o", options)];
        let request = VolumeCreateRequest {
            name: Some(name.into()),
            driver: Some("local".into()),
            driver_opts: Some(options.map(|(key, value)| (key.into(), value.into())).into()),
            labels: Some(self.labels().await?),
            ..Default::default()
        };
        self.engine().await?.docker.create_volume(request).await.map(drop).map_err(failure)
    }

    /// Carries what was written in the container into the project, and says what was dropped.
    pub(crate) async fn apply(&self, container: &Container) -> Vec<String> {
        if !container.keeps_changes {
            return Vec::new();
        }
        let _one_at_a_time = self.applying.lock().await;
        let view = container.view.clone();
        let profile = container.profile.clone();
        let fences = self.setup.fences.clone();
        let notes = blocking(move || Ok(lock(&view).apply(&profile, &fences))).await;
        notes.unwrap_or_else(|error| vec![format!("Changes were dropped: {}", error.message)])
    }

    /// Brings a started container's mounts up to date. The inner error is why it can't be used any more.
    ///
    /// A resident's program goes on between calls, so it also can't have an outdated stand-in for
    /// `.git`, or lose a file that it has open.
    pub(crate) async fn refresh(
        &self,
        container: &Container,
        is_resident: bool,
    ) -> Result<Result<Withheld, String>, ToolError> {
        let home = self.home().await?.clone();
        let view = container.view.clone();
        let profile = container.profile.clone();
        let fences = self.setup.fences.clone();
        blocking(move || {
            // Locked first, or another command's changes could be applied after this survey.
            let mut view = lock(&view);
            let surveys = mounts::survey_all(&profile, &fences)?;
            if is_resident && !view.has_current_history(&profile, &surveys, &home)? {
                return Ok(Err("a repository in its mounts has changed".into()));
            }
            Ok(match view.refresh(&profile, &surveys) {
                Ok(()) if is_resident && view.has_cut_off_file() => {
                    Err("a file was replaced".into())
                }
                refreshed => refreshed.map(|()| Withheld::new(&surveys, &view.notes)),
            })
        })
        .await
    }

    /// Kills and removes the container, and its layers with whatever hasn't been applied.
    pub(crate) async fn close(&self, container: &Container) {
        let Ok(engine) = self.engine().await else { return };
        if !container.name.is_empty() {
            engine.remove(&container.name).await;
        }
        if let Some(relay) = &container.relay {
            engine.remove(&relay.container).await;
        }
        let view = container.view.clone();
        let Ok(view) = blocking(move || Ok(std::mem::take(&mut *lock(&view)))).await else {
            return;
        };
        for (name, _) in &view.volumes {
            engine.remove_volume(name).await;
        }
        if let Some(layers) = view.layers {
            self.remove_layers(layers, Some(&container.image)).await;
        }
    }

    /// What the kernel or another user made in a layer is removed by a container, from `image`.
    pub(crate) async fn remove_layers(&self, layers: PathBuf, image: Option<&str>) {
        let remove = async || {
            let layers = layers.clone();
            blocking(move || remove_tree(&layers).map_err(|error| error.to_string())).await
        };
        if remove().await.is_ok() {
            return;
        }
        let body = ContainerCreateBody {
            image: image.map(Into::into),
            entrypoint: Some(["sh", "-c", "rm -rf /layers/*"].map(Into::into).into()),
            cmd: Some(Vec::new()),
            user: Some("0:0".into()),
            host_config: Some(HostConfig {
                mounts: Some(vec![mounts::bind(&layers, "/layers", false)]),
                network_mode: Some("none".into()),
                cap_drop: Some(vec!["ALL".into()]),
                cap_add: Some(vec!["DAC_OVERRIDE".into(), "FOWNER".into()]),
                ..base_host_config()
            }),
            ..Default::default()
        };
        if let Ok(engine) = self.engine().await
            && let Ok(name) = self.create(body).await
        {
            if engine.docker.start_container(&name, None).await.is_ok() {
                let _ = exit_code(engine, &name).await;
            }
            engine.remove(&name).await;
        }
        if let Err(error) = remove().await {
            tracing::warn!("can't remove {}: {}", layers.display(), error.message);
        }
    }
}

fn remove_tree(path: &Path) -> std::io::Result<()> {
    let name = Path::new(path.file_name().unwrap_or_default());
    Tree::open(path.parent().unwrap_or(path))?.entry(name)?.remove_all()
}

/// Whether an engine's error is that it can't set a CPU quota. Each runtime words that differently.
fn is_about_cpu(message: &str) -> bool {
    let message = message.to_lowercase();
    ["cpu.max", "cpu.cfs", "cpu cfs", "controller `cpu`"].iter().any(|sign| message.contains(sign))
}
