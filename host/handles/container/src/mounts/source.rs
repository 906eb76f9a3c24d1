//! Makes sure that a container gets the very directory that was surveyed.
//!
//! Haft opens a mount's source without following links, and reads through that descriptor. An engine
//! takes only a path, which it looks up again as the container starts. So a [`Watch`] notices if
//! anything on that path moves meanwhile, and the container is then removed.

use std::{io, sync::Arc};

use super::Survey;
use crate::{
    profile::{Mount, Profile},
    tree::{Kind, Stamp, Tree},
};

/// A mount's source, held open.
pub(super) struct Source {
    /// The mount's [root](Mount::root).
    pub tree: Tree,
    /// Of the source itself, which may be one file in `tree`.
    pub stamp: Stamp,
}

impl Source {
    pub(super) fn open(mount: &Mount) -> io::Result<Self> {
        let opened = Tree::open_without_links(mount.root())
            .and_then(|tree| Ok(Self { stamp: tree.stamp(mount.file_name())?, tree }));
        let why = match opened {
            Ok(source) if source.stamp.kind != Kind::Link => return Ok(source),
            Ok(_) => "it is a link".into(),
            Err(error) => error.to_string(),
        };
        Err(io::Error::other(format!(
            "{} has gone, or has become a link, since Haft started ({why}). Restore it, or restart \
             Haft",
            mount.source.display()
        )))
    }

    fn is_same(&self, other: &Self) -> bool {
        self.stamp.device == other.stamp.device && self.stamp.inode == other.stamp.inode
    }
}

/// Watches the paths of a profile's mounts while a container is made. Its methods block.
pub(crate) struct Watch {
    profile: Arc<Profile>,
    surveys: Arc<Vec<Survey>>,
    #[cfg(target_os = "linux")]
    moves: moves::Moves,
}

impl Watch {
    pub(crate) fn begin(profile: Arc<Profile>, surveys: Arc<Vec<Survey>>) -> Result<Self, String> {
        let watch = Self {
            #[cfg(target_os = "linux")]
            moves: moves::Moves::of(&profile.mounts),
            profile,
            surveys,
        };
        watch.check()?;
        Ok(watch)
    }

    /// Fails unless each mount's path has led to what was surveyed since the watch began.
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_in_place = |(mount, survey): (&Mount, &Survey)| {
            Source::open(mount).is_ok_and(|now| now.is_same(&survey.source))
        };
        let are_in_place = self.profile.mounts.iter().zip(self.surveys.iter()).all(is_in_place);
        #[cfg(target_os = "linux")]
        let are_in_place = are_in_place && !self.moves.any();
        if are_in_place {
            return Ok(());
        }
        Err(format!(
            "a mount's source was moved or replaced while the container `{}` started, so the \
             container was removed. Check its sources, and try again",
            self.profile.name
        ))
    }
}

/// Sees a source that was swapped and then put back, which a second look would miss.
#[cfg(target_os = "linux")]
mod moves {
    use std::os::fd::OwnedFd;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    use crate::profile::Mount;

    /// An inotify instance, unless the system has none to spare.
    pub(super) struct Moves(Option<OwnedFd>);

    impl Moves {
        pub(super) fn of(mounts: &[Mount]) -> Self {
            let watcher = match inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK) {
                Ok(watcher) => watcher,
                Err(error) => {
                    tracing::warn!(
                        "can't watch a container's mounts ({error}). Raise \
                         fs.inotify.max_user_instances"
                    );
                    return Self(None);
                }
            };
            for mount in mounts {
                // From the top down, so that each name is looked up in a directory that is watched.
                let paths: Vec<_> = mount.source.ancestors().collect();
                for path in paths.into_iter().rev() {
                    let mut events = WatchFlags::MOVE_SELF | WatchFlags::DONT_FOLLOW;
                    // A file can also be taken away and put back by its hard links.
                    if mount.file_name().is_some() && path == mount.source {
                        events |= WatchFlags::ATTRIB;
                    }
                    // It fails for a directory that Haft may pass through but not read.
                    let _ = inotify::add_watch(&watcher, path, events);
                }
            }
            Self(Some(watcher))
        }

        /// Whether anything has moved. The events stay queued, so the answer stays too.
        pub(super) fn any(&self) -> bool {
            self.0.as_ref().is_some_and(|watcher| rustix::io::ioctl_fionread(watcher) != Ok(0))
        }
    }

    impl Drop for Moves {
        /// Closing takes the kernel some milliseconds, which mustn't hold up the event loop.
        fn drop(&mut self) {
            let watcher = self.0.take();
            tokio::task::spawn_blocking(move || drop(watcher));
        }
    }
}
