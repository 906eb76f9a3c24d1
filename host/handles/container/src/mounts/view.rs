//! One container's mounts: how each is given to it, and keeping them in step with the project.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use bollard::models::{Mount as EngineMount, MountBindOptions, MountType, MountVolumeOptions};
use haft_types::{Freshness, SharedFences, id};

use super::{
    Access, Owner, Reason, Survey,
    layer::{self, Layer},
    notes::{Dropped, listed},
};
use crate::{
    git_dir,
    home::Home,
    profile::{Mount, Profile},
    tree::Kind,
};

/// Where the stand-ins for `.git` are mounted, each under its number.
pub(crate) const GIT_DIRS: &str = "/.haft/git";

/// Each cover is a mount, and engines slow down with many. Past these, a layer is quicker.
const COVERS_BEFORE_OVERLAY: usize = 32;
const COVERS_BEFORE_COPY: usize = 500;

/// In one mount. The `.git` of any more is empty.
const MAX_REPOSITORIES: usize = 100;

/// What a view can be made with.
#[derive(Clone)]
pub(crate) struct Means {
    pub home: Home,
    pub owner: Owner,
    pub overlay: bool,
    pub rootless: bool,
    /// Whether the engine keeps a mount that is inside another.
    pub nests_mounts: bool,
}

enum Part {
    /// The real directory, read-only. Has the inode and birth time of each entry that is covered.
    Covered(HashMap<PathBuf, (u64, Option<SystemTime>)>),
    Layer {
        layer: Box<Layer>,
        is_kept: bool,
    },
}

#[derive(Default)]
pub(crate) struct View {
    pub mounts: Vec<EngineMount>,
    /// The overlay volumes that the mounts need, each with its name and its mount options.
    pub volumes: Vec<(String, String)>,
    /// The directory of its layers, if it has any.
    pub layers: Option<PathBuf>,
    /// Each `.git` that has a stand-in, as a path in the container, in the order of their numbers.
    pub repositories: Vec<String>,
    /// What a failed command should be told.
    pub notes: Vec<String>,
    parts: Vec<Part>,
    /// The stand-in for each `.git` on the host, if it got one.
    stand_ins: HashMap<PathBuf, Option<PathBuf>>,
}

impl View {
    /// Adds the next mount of the profile. It blocks, and may leave `layers` to remove if it fails.
    pub(crate) fn add(
        &mut self,
        mount: &Mount,
        survey: &Survey,
        access: Access,
        means: &Means,
    ) -> Result<(), String> {
        let is_socket =
            mount.file_name().is_some() && survey.entries.values().all(|it| it.kind != Kind::File);
        let is_read_only = is_socket || (access == Access::Writable && !mount.writable);
        let access = if is_read_only { Access::ReadOnly } else { access };
        let overlay = means.overlay && layer::suits_overlay(mount, survey, &means.home);
        let covered = access == Access::ReadOnly && can_cover(mount, survey, overlay, means);
        if covered {
            self.mounts.push(bind(&mount.source, &mount.target, true));
            let identities = survey.hidden.keys().filter_map(|path| {
                survey.entries.get(path).map(|stamp| (path.clone(), (stamp.inode, stamp.created)))
            });
            self.parts.push(Part::Covered(identities.collect()));
        } else {
            self.add_layer(mount, survey, access, overlay, means)?;
        }
        self.add_covers(mount, survey, covered, &means.home)
    }

    fn add_layer(
        &mut self,
        mount: &Mount,
        survey: &Survey,
        access: Access,
        overlay: bool,
        means: &Means,
    ) -> Result<(), String> {
        let layers = self.layers.get_or_insert_with(|| means.home.new_layers());
        let directory = layers.join(self.parts.len().to_string());
        let failed =
            |error| format!("a private copy of {} can't be made: {error}", mount.source.display());
        let read_only = access == Access::ReadOnly;
        let layer = if overlay && layer::can_hold_overlay(&directory) {
            let (layer, options) =
                Layer::overlay(&directory, mount, survey, access, means).map_err(failed)?;
            let name = format!("haft-layer-{}", id::new());
            self.mounts.push(EngineMount {
                typ: Some(MountType::VOLUME),
                source: Some(name.clone()),
                target: Some(mount.target.clone()),
                read_only: Some(read_only),
                volume_options: Some(MountVolumeOptions {
                    no_copy: Some(true),
                    ..Default::default()
                }),
                ..Default::default()
            });
            self.volumes.push((name, options));
            layer
        } else {
            let layer = Layer::copy(&directory, mount, survey, means.owner).map_err(failed)?;
            let source = mount.file_name().map_or(layer.top.clone(), |name| layer.top.join(name));
            self.mounts.push(bind(&source, &mount.target, read_only));
            if !layer.left_out.is_empty() {
                self.notes.push(format!(
                    "The project is too large to copy whole, so the command didn't see what is in \
                     {}.",
                    listed(&layer.left_out)
                ));
            }
            layer
        };
        let is_kept = access == Access::Writable;
        self.parts.push(Part::Layer { layer: Box::new(layer), is_kept });
        Ok(())
    }

    /// Puts a stand-in over each `.git`, and with `all`, an empty cover over the rest of what is hidden.
    fn add_covers(
        &mut self,
        mount: &Mount,
        survey: &Survey,
        all: bool,
        home: &Home,
    ) -> Result<(), String> {
        let file_with = |text: &str| {
            home.file_with(text).map_err(|error| format!("Haft's state can't be written: {error}"))
        };
        let mut hidden: Vec<_> = survey.hidden.iter().collect();
        hidden.sort_by_key(|(path, _)| path.iter().count());
        let mut withheld = Vec::new();
        let mut repositories = 0..MAX_REPOSITORIES;
        for (path, reason) in hidden {
            let Some(target) = mount.in_container(path) else { continue };
            let is_repository = *reason == Reason::Git && !mount.denies_git;
            let stand_in = if is_repository && repositories.next().is_some() {
                let git = mount.root().join(path);
                let stand_in = git_dir::stand_in(&git, &survey.guard, &home.git())?;
                self.stand_ins.insert(git, stand_in.clone());
                stand_in
            } else {
                None
            };
            if *reason == Reason::Git && stand_in.is_none() {
                withheld.push(path);
            }
            let is_dir = survey.is_dir(path);
            let cover = match stand_in {
                Some(stand_in) => {
                    let numbered = format!("{GIT_DIRS}/{}", self.repositories.len());
                    self.mounts.push(bind(&stand_in, &numbered, true));
                    self.repositories.push(target.clone());
                    if is_dir { stand_in } else { file_with(&format!("gitdir: {numbered}\n"))? }
                }
                None if !all => continue,
                None if is_dir => home.empty_directory(),
                None => file_with("")?,
            };
            self.mounts.push(bind(&cover, &target, true));
        }
        if !withheld.is_empty() {
            let names = listed(&withheld);
            self.notes.push(format!("The repository in {names} was withheld from the command."));
        }
        Ok(())
    }

    /// Whether a new container would get the same stand-ins for `.git`. It blocks.
    pub(crate) fn has_current_history(
        &self,
        profile: &Profile,
        surveys: &[Survey],
        home: &Home,
    ) -> Result<bool, String> {
        for (mount, survey) in profile.mounts.iter().zip(surveys) {
            for path in survey.hidden.keys() {
                let git = mount.root().join(path);
                if let Some(had) = self.stand_ins.get(&git)
                    && *had != git_dir::stand_in(&git, &survey.guard, &home.git())?
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub(crate) fn has_cut_off_file(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Layer { layer, .. } if layer.has_cut_off_file))
    }

    pub(crate) fn keeps_changes(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Layer { is_kept: true, .. }))
    }

    /// Carries what was written into the project, and says what was dropped. It blocks.
    pub(crate) fn apply(&mut self, profile: &Profile, fences: &SharedFences) -> Vec<String> {
        let mut notes = Vec::new();
        for (part, mount) in self.parts.iter_mut().zip(&profile.mounts) {
            if let Part::Layer { layer, is_kept: true } = part {
                let mut dropped = Dropped::default();
                let guard = mount.guard(fences, Freshness::Now);
                if let Err(error) = layer.apply(mount, &guard, &mut dropped) {
                    notes.push(format!(
                        "The command's changes in {} were dropped, as they can't be carried over: \
                         {error}.",
                        mount.target
                    ));
                }
                notes.extend(dropped.sentences());
            }
        }
        notes
    }

    /// Brings a running container's mounts up to date. It blocks.
    ///
    /// The error is why the container can't be used any more.
    pub(crate) fn refresh(&mut self, profile: &Profile, surveys: &[Survey]) -> Result<(), String> {
        for ((part, mount), survey) in self.parts.iter_mut().zip(&profile.mounts).zip(surveys) {
            match part {
                Part::Layer { layer, .. } => layer.refresh(mount, survey).map_err(|error| {
                    format!("its copy of {} can't be brought up to date: {error}", mount.target)
                })?,
                // A cover can't be added to a running container, and goes when its file is replaced.
                Part::Covered(covered) => {
                    let uncovered = survey.hidden.keys().find(|path| {
                        let now = survey.entries.get(*path).map(|it| (it.inode, it.created));
                        covered.get(*path) != now.as_ref()
                    });
                    if let Some(path) = uncovered {
                        return Err(format!(
                            "{}, which is hidden, was made or replaced after it started",
                            listed(&[path])
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Whether covers on the real directory would hold, and aren't too many.
fn can_cover(mount: &Mount, survey: &Survey, overlay: bool, means: &Means) -> bool {
    let most = if overlay { COVERS_BEFORE_OVERLAY } else { COVERS_BEFORE_COPY };
    let holds = |path: &PathBuf| {
        means.nests_mounts
            && mount.in_container(path).is_some()
            && !has_other_case(mount.root(), path)
    };
    survey.hidden.len() <= most && survey.hidden.keys().all(holds)
}

/// Whether the file system ignores case. Another spelling may then get round a cover.
fn has_other_case(root: &Path, path: &Path) -> bool {
    let identity =
        |path: PathBuf| fs::symlink_metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let name = path.to_string_lossy();
    [name.to_uppercase(), name.to_lowercase()]
        .iter()
        .filter(|other| **other != name)
        .filter_map(|other| identity(root.join(other)))
        .any(|other| Some(other) == identity(root.join(path)))
}

pub(crate) fn bind(source: &Path, target: &str, read_only: bool) -> EngineMount {
    EngineMount {
        typ: Some(MountType::BIND),
        source: Some(source.to_string_lossy().into_owned()),
        target: Some(target.into()),
        read_only: Some(read_only),
        // Older engines leave what is mounted under a read-only mount writable.
        bind_options: Some(MountBindOptions { non_recursive: Some(true), ..Default::default() }),
        ..Default::default()
    }
}
