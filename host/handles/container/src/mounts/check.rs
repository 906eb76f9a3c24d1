//! The mistakes in a profile's mounts that are refused at load.

use haft_types::{Closed, Freshness, SharedFences, is_within};

use crate::profile::{Mount, Profile};

impl Profile {
    /// Fails with the fix. It is called once every grant has been checked, as their rules hold here too.
    pub(crate) fn check_mounts(&self, fences: &SharedFences) -> Result<(), String> {
        let check = || {
            self.check_workdir()?;
            self.mounts.iter().try_for_each(|mount| check_source(mount, fences))
        };
        check().map_err(|why| format!("in the container `{}`, {why}", self.name))
    }

    /// An engine makes a missing working directory, so a slip would look like an empty project.
    fn check_workdir(&self) -> Result<(), String> {
        let workdir = &self.workdir;
        if self
            .mounts
            .iter()
            .any(|mount| is_within(workdir, &mount.target) || is_within(&mount.target, workdir))
        {
            return Ok(());
        }
        let is_slip = |target: &&str| {
            let start: Vec<_> = workdir.split('/').take(target.split('/').count()).collect();
            strsim::normalized_damerau_levenshtein(
                &start.join("/").to_lowercase(),
                &target.to_lowercase(),
            ) >= 0.75
        };
        match self.mounts.iter().map(|mount| mount.target.as_str()).find(is_slip) {
            Some(target) => Err(format!(
                "the mount is at {target} but the workdir is {workdir}, so commands would find an \
                 empty directory. Spell the two alike"
            )),
            None => Ok(()),
        }
    }
}

fn check_source(mount: &Mount, fences: &SharedFences) -> Result<(), String> {
    let source = mount.source.display();
    if !mount.source.exists() {
        return Err(format!(
            "the mount's source {source} does not exist. Create it, or correct the path"
        ));
    }
    if mount.source.to_str().is_none() {
        return Err(format!("the mount's source {source} is not UTF-8. Rename it"));
    }
    let guard = mount.guard(fences, Freshness::Recent);
    match guard.hides(&mount.source).filter(|_| !guard.is_passage(&mount.source)) {
        Some(closed) if closed.can_be_allowed() => {
            return Err(format!(
                "{source} is a secret or is denied, so it can't be mounted. To open it, add \
                 `allow = [\"**\"]` to the mount"
            ));
        }
        Some(_) => {
            return Err(format!(
                "{source} is in .git, or is Haft's state or an engine's socket, so it can't be \
                 mounted"
            ));
        }
        None => {}
    }
    if mount.writable && guard.locks(&mount.source) == Some(Closed::Own) {
        return Err(format!(
            "{source} is one of Haft's own files, so it can't be a writable mount"
        ));
    }
    Ok(())
}
