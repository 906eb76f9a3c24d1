//! The request that creates a container. Every default here is the closed one.

use std::{os::unix::fs::MetadataExt, path::Path};

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount as EngineMount,
    MountBindOptions, MountTmpfsOptions, MountType, MountVolumeOptions,
};
use haft_types::{SharedFences, id};

use crate::{
    covers,
    profile::{Mount, Profile},
};

const NOBODY: (u32, u32) = (65_534, 65_534);
const CPU_PERIOD: i64 = 100_000;

impl Profile {
    /// Files that a command writes must belong to the operator, so it runs as the operator.
    ///
    /// When that is root, it runs as the mount's owner. When that is root too, it runs as nobody
    /// unless it has to write there, or couldn't read.
    pub(crate) fn user(&self, writable: bool, rootless: bool) -> String {
        let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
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

    /// One for each user, as one's files would be closed to the next.
    pub(crate) fn cache_mount(&self, user: &str, target: &str) -> EngineMount {
        EngineMount {
            typ: Some(MountType::VOLUME),
            source: Some(format!("haft-cache-{}", self.unique_name(&[user]))),
            target: Some(target.into()),
            volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
            ..Default::default()
        }
    }

    /// This searches the mounts, so it blocks.
    pub(crate) fn engine_mounts(
        &self,
        writable: bool,
        fences: &SharedFences,
    ) -> Result<Vec<EngineMount>, String> {
        let (layout, fences) = (self.layout(fences)?, fences.get());
        if writable && layout.held.contains_key(&self.lock_file()) {
            // If this fails and the file isn't there, so does its mount.
            let _ = std::fs::File::create_new(self.lock_file());
        }
        let mut all = Vec::new();
        for mount in &self.mounts {
            let writable = writable && mount.writable;
            all.push(bind(mount, &mount.source, !writable)?);
            let covers = covers::find(mount, writable, &fences, layout)?;
            let held = layout.held.iter().filter(|(path, _)| {
                writable && path.starts_with(&mount.source) && **path != mount.source
            });
            for (path, read_only) in
                held.filter(|(path, _)| !covers.iter().any(|cover| path.starts_with(&cover.path)))
            {
                all.push(bind(mount, path, *read_only)?);
            }
            for cover in covers {
                let covered = EngineMount {
                    target: Some(target(mount, &cover.path)?),
                    read_only: Some(true),
                    ..Default::default()
                };
                all.push(match cover.is_dir {
                    true => EngineMount {
                        typ: Some(MountType::TMPFS),
                        tmpfs_options: Some(MountTmpfsOptions {
                            mode: Some(0o555),
                            ..Default::default()
                        }),
                        ..covered
                    },
                    false => EngineMount {
                        typ: Some(MountType::BIND),
                        source: Some("/dev/null".into()),
                        ..covered
                    },
                });
            }
        }
        Ok(all)
    }

    pub(crate) fn env(&self) -> Vec<String> {
        self.options.env.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    /// `argv` replaces the image's entry point, which may be a script that would read its words.
    pub(crate) fn spec(
        &self,
        image: &str,
        user: &str,
        argv: Vec<String>,
        mut mounts: Vec<EngineMount>,
    ) -> ContainerCreateBody {
        let (options, limits) = (&self.options, &self.options.limits);
        mounts.extend(options.cache.iter().map(|target| self.cache_mount(user, target)));
        let home = (!options.env.contains_key("HOME")).then(|| "HOME=/tmp".to_owned());
        ContainerCreateBody {
            image: Some(image.into()),
            entrypoint: Some(argv),
            cmd: Some(Vec::new()),
            user: Some(user.into()),
            working_dir: Some(self.workdir.clone()),
            env: Some(self.env().into_iter().chain(home).collect()),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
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
                cpu_quota: Some((limits.cpus * CPU_PERIOD as f64) as i64),
                memory: Some(limits.memory.0 as i64),
                memory_swap: Some(limits.memory.0 as i64),
                pids_limit: Some(limits.pids.into()),
                ..base_host_config()
            }),
            ..Default::default()
        }
    }
}

pub(crate) fn base_host_config() -> HostConfig {
    HostConfig {
        security_opt: Some(vec!["no-new-privileges".into()]),
        // A program that is process 1 ignores signals and leaves zombies.
        init: Some(true),
        // Output is read as it comes. The engine would keep all of it on disk.
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        ..Default::default()
    }
}

fn target(mount: &Mount, path: &Path) -> Result<String, String> {
    let inside = path.strip_prefix(&mount.source).ok().and_then(Path::to_str);
    let inside = inside.ok_or_else(|| {
        format!("{} must be hidden, but its name is not UTF-8. Rename it", path.display())
    })?;
    Ok(format!("{}/{inside}", mount.target).trim_end_matches('/').into())
}

fn bind(mount: &Mount, path: &Path, read_only: bool) -> Result<EngineMount, String> {
    if !path.canonicalize().is_ok_and(|real| real == path) {
        return Err(format!(
            "{} has gone, or has become a link, since Haft started. Restore it, or restart Haft",
            path.display()
        ));
    }
    Ok(EngineMount {
        typ: Some(MountType::BIND),
        source: Some(path.to_string_lossy().into_owned()),
        target: Some(target(mount, path)?),
        read_only: Some(read_only),
        // Older engines leave what is mounted under a read-only mount writable.
        bind_options: Some(MountBindOptions {
            non_recursive: Some(read_only),
            ..Default::default()
        }),
        ..Default::default()
    })
}
