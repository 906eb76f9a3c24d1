//! The request that creates a container. Every default here is the closed one.

use std::os::unix::fs::MetadataExt;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount as EngineMount,
    MountType, MountVolumeOptions,
};
use haft_types::id;

use crate::{
    container::Plan,
    mounts::{Access, View},
    profile::Profile,
};

const NOBODY: (u32, u32) = (65_534, 65_534);
const CPU_PERIOD: i64 = 100_000;

/// git refuses a repository of another user's, and a stand-in for `.git` is Haft's.
const TRUST_STAND_INS: [&str; 3] =
    ["GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*"];

impl Profile {
    /// Files that a command writes must belong to the operator, so it runs as the operator.
    ///
    /// When that is root, it runs as the mount's owner. When that is root too, it runs as nobody
    /// unless it has to write there, or couldn't read.
    pub(crate) fn user(&self, access: Access, rootless: bool) -> String {
        let uid = rustix::process::geteuid().as_raw();
        let gid = rustix::process::getegid().as_raw();
        let writable = access != Access::ReadOnly;
        let main = self
            .mounts
            .iter()
            .find(|mount| mount.writable)
            .or(self.mounts.first())
            .and_then(|mount| mount.source.metadata().ok());
        let (uid, gid) = match main {
            _ if rootless => (0, 0),
            _ if uid != 0 => (uid, gid),
            Some(found) if found.uid() != 0 || writable || found.mode() & 0o004 == 0 => {
                (found.uid(), found.gid())
            }
            _ => NOBODY,
        };
        self.options.user.clone().unwrap_or_else(|| format!("{uid}:{gid}"))
    }

    /// A short name that no other config's profile has.
    pub(crate) fn unique_name(&self, also: &[&str]) -> String {
        id::digest([
            self.base.as_os_str().as_encoded_bytes(),
            serde_json::json!([self.name, also]).to_string().as_bytes(),
        ])[7..23]
            .into()
    }

    /// The cache's volume at `target`, if the profile has one.
    ///
    /// Each user has its own, as one's files would be closed to the next. So have writable commands,
    /// or a read-only one could leave a program there that changes the project when they run it.
    pub(crate) fn cache_mount(&self, plan: &Plan, target: &str) -> Option<EngineMount> {
        self.options.cache.as_ref()?;
        let name = match (&plan.tenant, plan.access) {
            (Some(tenant), _) => self.unique_name(&[&plan.user, "tenant", tenant]),
            (None, Access::Writable) => self.unique_name(&[&plan.user, "writable"]),
            (None, Access::ReadOnly | Access::Scratch) => self.unique_name(&[&plan.user]),
        };
        Some(EngineMount {
            typ: Some(MountType::VOLUME),
            source: Some(format!("haft-cache-{name}")),
            target: Some(target.into()),
            volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
            ..Default::default()
        })
    }

    pub(crate) fn env(&self) -> Vec<String> {
        self.options.env.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    /// `argv` replaces the image's entry point, which may be a script that would read its words.
    pub(crate) fn spec(&self, plan: &Plan, view: &View, argv: Vec<String>) -> ContainerCreateBody {
        let options = &self.options;
        let limits = &options.limits;
        let mut mounts = view.mounts.clone();
        mounts.extend(options.cache.as_ref().and_then(|target| self.cache_mount(plan, target)));
        let mut env = self.env();
        if !options.env.contains_key("HOME") {
            env.push("HOME=/tmp".into());
        }
        if !view.repositories.is_empty() && !options.env.contains_key("GIT_CONFIG_COUNT") {
            env.extend(TRUST_STAND_INS.map(String::from));
        }
        ContainerCreateBody {
            image: Some(plan.image.clone()),
            entrypoint: Some(argv),
            cmd: Some(Vec::new()),
            user: Some(plan.user.clone()),
            working_dir: Some(self.workdir.clone()),
            env: Some(env),
            healthcheck: Some(no_health_check()),
            host_config: Some(HostConfig {
                mounts: Some(mounts),
                network_mode: Some(options.network.mode().into()),
                readonly_rootfs: Some(!options.writable_root),
                tmpfs: Some(
                    [(
                        "/tmp".into(),
                        format!("rw,exec,nosuid,nodev,mode=1777,size={}", limits.tmp.0),
                    )]
                    .into(),
                ),
                cap_drop: Some(vec!["ALL".into()]),
                cpu_period: Some(CPU_PERIOD),
                cpu_quota: Some((limits.cpus() * CPU_PERIOD as f64) as i64),
                memory: Some(limits.memory.0 as i64),
                memory_swap: Some(limits.memory.0 as i64),
                pids_limit: Some(limits.pids.into()),
                ..base_host_config()
            }),
            ..Default::default()
        }
    }
}

pub(crate) fn no_health_check() -> HealthConfig {
    HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }
}

pub(crate) fn base_host_config() -> HostConfig {
    HostConfig {
        // SELinux would close the mounts to a labelled container, and relabelling would change the project.
        security_opt: Some(vec!["no-new-privileges".into(), "label=disable".into()]),
        // A program that is process 1 ignores signals and leaves zombies.
        init: Some(true),
        // Output is read as it comes. The engine would keep all of it on disk.
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        ..Default::default()
    }
}
