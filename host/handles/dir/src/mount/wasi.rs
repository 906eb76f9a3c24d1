//! `wasi:filesystem`, in place of wasmtime's own, which gives a guest all of a preopen.
//!
//! Whatever takes a path goes through the gate and `operations`. What acts on an open descriptor is
//! wasmtime's. A call with a mount has left the event loop before it starts, so all of this may block.

use std::{
    os::fd::AsFd,
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use haft_sandbox::{Action, CallState, SlotAccess};
use haft_types::ToolError;
use wasmtime::component::{HasData, Linker, Resource};
use wasmtime_wasi::{
    FsPerms, OpenMode,
    filesystem::{Descriptor, Dir, WasiFilesystemView},
    p2::{
        DynInputStream, DynOutputStream, FsError, FsResult, ReaddirIterator,
        bindings::filesystem::{
            preopens,
            types::{
                self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
                ErrorCode, Filesize, HostDescriptor, HostDirectoryEntryStream, MetadataHashValue,
                NewTimestamp, OpenFlags, PathFlags,
            },
        },
    },
};

use super::{
    Mount, Mounts,
    operations::{Failure, MountPath, Result},
};
use crate::{
    Listed, Workspace,
    resolve::{LastLink, Location},
};

type Fd = Resource<Descriptor>;

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    types::add_to_linker::<_, HasGuarded>(linker, |state| Guarded(state))?;
    preopens::add_to_linker::<_, HasGuarded>(linker, |state| Guarded(state))?;
    linker.allow_shadowing(false);
    Ok(())
}

struct Guarded<'a>(&'a mut CallState);

struct HasGuarded;

/// What an operation does with its path.
enum Purpose {
    Read,
    Change,
    OpenToWrite,
}

impl HasData for HasGuarded {
    type Data<'a> = Guarded<'a>;
}

fn last_link(flags: PathFlags) -> LastLink {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) { LastLink::Follow } else { LastLink::Keep }
}

fn perms(writable: bool) -> FsPerms {
    if writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly }
}

/// The result of one of wasmtime's operations on a directory that blocks rather than waits.
fn at_once<T>(operation: impl Future<Output = FsResult<T>>) -> Result<T> {
    match pin!(operation).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => {
            result.map_err(|error| Failure::Failed(error.downcast().unwrap_or(ErrorCode::Io)))
        }
        Poll::Pending => Err(Failure::Failed(ErrorCode::Io)),
    }
}

impl Guarded<'_> {
    /// Runs an operation on a path, if the gate lets it through.
    fn on_path<T>(
        &mut self,
        fd: &Fd,
        path: &str,
        purpose: Purpose,
        operation: impl FnOnce(&mut Self, &MountPath) -> Result<T>,
    ) -> FsResult<T> {
        let (slot, target) = self.in_mount(fd, path).ok_or(ErrorCode::NotDirectory)?;
        let action = match purpose {
            Purpose::Read => Action::read("read", &target),
            Purpose::Change => Action::write("write", &target),
            Purpose::OpenToWrite => Action::open_stream("write", &target),
        };
        let permit = self
            .0
            .gate()
            .admit(&slot, action.marking_itself())
            .map_err(|_| ErrorCode::NotPermitted)?;
        let (error, code) = match self.locate(fd, path).and_then(|found| operation(self, &found)) {
            Ok(value) => return Ok(permit.end(Ok(value)).map_err(|_| ErrorCode::Io)?),
            Err(Failure::Failed(code)) => (ToolError::failed(code.name()), code),
            Err(Failure::Refused(error)) => (error, ErrorCode::NotPermitted),
        };
        Ok(permit.end(Err(error)).map_err(|_| code)?)
    }

    /// The slot of the mount that a descriptor is in, and a path from there as the guest would write it in full.
    fn in_mount(&mut self, fd: &Fd, path: &str) -> Option<(Arc<SlotAccess>, String)> {
        let Mounts { all, directories, files } = self.0.local();
        let (index, directory) = directories.get(&fd.rep()).or(files.get(&fd.rep()))?;
        let Mount { grant, slot, .. } = &all[*index];
        let inner = directory.strip_prefix(&grant.path).unwrap_or(directory);
        let whole = Path::new(grant.mount.as_deref()?).join(inner).join(path);
        Some((slot.clone(), whole.components().collect::<PathBuf>().to_string_lossy().into()))
    }

    fn locate(&mut self, fd: &Fd, path: &str) -> Result<MountPath> {
        let gate = self.0.gate().clone();
        let Mounts { all, directories, .. } = self.0.local();
        let (index, directory) =
            directories.get(&fd.rep()).ok_or(Failure::Failed(ErrorCode::NotDirectory))?;
        let mount = &mut all[*index];
        let workspace = match &mount.workspace {
            Some(workspace) => workspace.clone(),
            None => {
                let workspace = Workspace::open(vec![mount.grant.clone()], gate.stop().clone())?;
                Arc::new(workspace.marking(gate, mount.slot.clone()))
            }
        };
        mount.workspace = Some(workspace.clone());
        workspace.mark(&mount.grant.path);
        let asked = MountPath::absolute(directory, path)?;
        Ok(MountPath { workspace, mount: *index, writable: mount.writable, asked })
    }

    /// Lends `operation` a descriptor for the directory that holds a place, and the place's name.
    fn beside<T>(
        &mut self,
        location: &Location,
        writable: bool,
        operation: impl FnOnce(&mut CallState, Fd, String) -> Result<T>,
    ) -> Result<T> {
        let name = location.name.to_str().ok_or(Failure::Failed(ErrorCode::IllegalByteSequence))?;
        let dir = location.dir.as_fd().try_clone_to_owned()?.into();
        let dir = Descriptor::Dir(Dir::new(dir, perms(writable), OpenMode::READ, true));
        let lent =
            self.0.table.push(dir).map_err(|_| Failure::Failed(ErrorCode::InsufficientMemory))?;
        let result = operation(self.0, Resource::new_borrow(lent.rep()), name.into());
        let _ = self.0.table.delete(lent);
        result
    }
}

impl preopens::Host for Guarded<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let (Mounts { all, directories, .. }, table) = self.0.local_and_table();
        let mut preopens = Vec::new();
        for (index, mount) in all.iter().enumerate() {
            let dir = mount.dir.open(".")?.into_std();
            let mode = if mount.writable { OpenMode::all() } else { OpenMode::READ };
            let fd =
                table.push(Descriptor::Dir(Dir::new(dir, perms(mount.writable), mode, false)))?;
            directories.insert(fd.rep(), (index, mount.grant.path.clone()));
            preopens.push((fd, mount.grant.mount.clone().unwrap_or_default()));
        }
        Ok(preopens)
    }
}

/// Methods that are wasmtime's own.
macro_rules! delegate {
    (async: $($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        async fn $name(&mut self, $($argument: $kind),*) -> $result {
            self.0.filesystem().$name($($argument),*).await
        }
    )*};
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        fn $name(&mut self, $($argument: $kind),*) -> $result {
            self.0.filesystem().$name($($argument),*)
        }
    )*};
}

impl types::Host for Guarded<'_> {
    delegate! {
        convert_error_code(error: FsError) -> wasmtime::Result<ErrorCode>;
        filesystem_error_code(error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>>;
    }
}

/// What a `directory-entry-stream` stands for in the table. Only wasmtime can make a `ReaddirIterator`.
struct Entries(std::vec::IntoIter<Listed>);

impl HostDirectoryEntryStream for Guarded<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<ReaddirIterator>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let entries = self.0.table.get_mut(&Resource::<Entries>::new_borrow(stream.rep()))?;
        let Some(entry) = entries.0.next() else { return Ok(None) };
        let name = crate::names::decode(&entry.name).into_string();
        let name = name.map_err(|_| ErrorCode::IllegalByteSequence)?;
        Ok(Some(DirectoryEntry { type_: descriptor_type(entry.kind), name }))
    }

    fn drop(&mut self, stream: Resource<ReaddirIterator>) -> wasmtime::Result<()> {
        self.0.table.delete(Resource::<Entries>::new_own(stream.rep()))?;
        Ok(())
    }
}

impl HostDescriptor for Guarded<'_> {
    delegate! { async:
        advise(fd: Fd, offset: Filesize, length: Filesize, advice: Advice) -> FsResult<()>;
        sync_data(fd: Fd) -> FsResult<()>;
        sync(fd: Fd) -> FsResult<()>;
        get_flags(fd: Fd) -> FsResult<DescriptorFlags>;
        get_type(fd: Fd) -> FsResult<DescriptorType>;
        set_size(fd: Fd, size: Filesize) -> FsResult<()>;
        read(fd: Fd, length: Filesize, offset: Filesize) -> FsResult<(Vec<u8>, bool)>;
        write(fd: Fd, bytes: Vec<u8>, offset: Filesize) -> FsResult<Filesize>;
        stat(fd: Fd) -> FsResult<DescriptorStat>;
        is_same_object(one: Fd, other: Fd) -> wasmtime::Result<bool>;
        metadata_hash(fd: Fd) -> FsResult<MetadataHashValue>;
    }

    delegate! {
        read_via_stream(fd: Fd, offset: Filesize) -> FsResult<Resource<DynInputStream>>;
        write_via_stream(fd: Fd, offset: Filesize) -> FsResult<Resource<DynOutputStream>>;
        append_via_stream(fd: Fd) -> FsResult<Resource<DynOutputStream>>;
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        let mounts = self.0.local::<Mounts>();
        mounts.directories.remove(&fd.rep());
        mounts.files.remove(&fd.rep());
        HostDescriptor::drop(&mut self.0.filesystem(), fd)
    }

    /// Even a descriptor that was opened for reading can do this, so it passes the gate by itself.
    async fn set_times(
        &mut self,
        fd: Fd,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let (slot, target) = self.in_mount(&fd, ".").ok_or(ErrorCode::BadDescriptor)?;
        let permit = self.0.gate().admit(&slot, Action::write("write", &target));
        let permit = permit.map_err(|_| ErrorCode::NotPermitted)?;
        let result = self.0.filesystem().set_times(fd, accessed, modified).await;
        let failed = |_| ToolError::failed("its times can't be set.");
        let _ = permit.end(result.as_ref().map_err(failed));
        result
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let writes = how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
            || flags.contains(DescriptorFlags::WRITE);
        self.on_path(
            &fd,
            &path,
            if writes { Purpose::OpenToWrite } else { Purpose::Read },
            |this, path| {
                let _no_moves = path.workspace.hold_moves();
                let location = path.resolve(last_link(follow))?;
                path.may_read(&location)?;
                // Even a descriptor that is only for reading can set a file's times.
                let writable = match path.may_write(&location) {
                    Err(refusal) if writes => return Err(refusal),
                    allowed => allowed.is_ok(),
                };
                let opened = this.beside(&location, writable, |state, dir, name| {
                    at_once(state.filesystem().open_at(dir, PathFlags::empty(), name, how, flags))
                })?;
                if let Ok(Descriptor::Dir(_)) = this.0.table.get(&opened) {
                    this.0
                        .local::<Mounts>()
                        .directories
                        .insert(opened.rep(), (path.mount, location.path));
                } else {
                    this.0
                        .local::<Mounts>()
                        .files
                        .insert(opened.rep(), (path.mount, location.path));
                }
                Ok(opened)
            },
        )
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<ReaddirIterator>> {
        let listing = self.on_path(&fd, ".", Purpose::Read, |_, path| {
            Ok(path.workspace.list(&path.asked, false, &Default::default())?)
        });
        let listing = listing?;
        if listing.withheld > 0
            && let Some((slot, target)) = self.in_mount(&fd, ".")
        {
            let error = ToolError::denied(format!("{} entries were withheld.", listing.withheld));
            self.0.gate().refuse(&slot.name, Action::read("read", &target), error);
        }
        let entries = self.0.table.push(Entries(listing.entries.into_iter()))?;
        Ok(Resource::new_own(entries.rep()))
    }

    async fn stat_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        self.on_path(&fd, &path, Purpose::Read, |this, path| {
            this.beside(&path.resolve(last_link(follow))?, false, |state, dir, name| {
                at_once(state.filesystem().stat_at(dir, PathFlags::empty(), name))
            })
        })
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        self.on_path(&fd, &path, Purpose::Read, |this, path| {
            this.beside(&path.resolve(last_link(follow))?, false, |state, dir, name| {
                at_once(state.filesystem().metadata_hash_at(dir, PathFlags::empty(), name))
            })
        })
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        self.on_path(&fd, &path, Purpose::Change, |this, path| {
            let location = path.resolve(last_link(follow))?;
            path.may_write(&location)?;
            this.beside(&location, true, |state, dir, name| {
                at_once(state.filesystem().set_times_at(
                    dir,
                    PathFlags::empty(),
                    name,
                    accessed,
                    modified,
                ))
            })
        })
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        self.on_path(&fd, &path, Purpose::Read, |this, path| {
            this.beside(&path.resolve(LastLink::Keep)?, false, |state, dir, name| {
                at_once(state.filesystem().readlink_at(dir, name))
            })
        })
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        // Programs make every directory of a path, and go on if it is there, even in a read-only mount.
        if self.on_path(&fd, &path, Purpose::Read, |_, path| path.exists())? {
            return Err(ErrorCode::Exist.into());
        }
        self.on_path(&fd, &path, Purpose::Change, |_, path| path.create_directory())
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.on_path(&fd, &path, Purpose::Change, |_, path| path.remove(true))
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.on_path(&fd, &path, Purpose::Change, |_, path| path.remove(false))
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        self.on_path(&fd, &path, Purpose::Change, |_, path| path.symlink(&target))
    }

    async fn link_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        if follow.contains(PathFlags::SYMLINK_FOLLOW) {
            return Err(ErrorCode::Invalid.into());
        }
        self.on_path(&fd, &path, Purpose::Change, |this, path| {
            path.hard_link(&this.locate(&new_fd, &new_path)?)
        })
    }

    async fn rename_at(
        &mut self,
        fd: Fd,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        self.on_path(&fd, &path, Purpose::Change, |this, path| {
            let new = this.locate(&new_fd, &new_path)?;
            let [from, to] = path.rename(&new)?;
            // A directory that is open goes with its entry.
            for (mount, open) in this.0.local::<Mounts>().directories.values_mut() {
                if let Ok(rest) = open.strip_prefix(&from) {
                    *open = to.join(rest);
                    *mount = new.mount;
                }
            }
            Ok(())
        })
    }
}

fn descriptor_type(kind: cap_std::fs::FileType) -> DescriptorType {
    match kind {
        _ if kind.is_file() => DescriptorType::RegularFile,
        _ if kind.is_dir() => DescriptorType::Directory,
        _ if kind.is_symlink() => DescriptorType::SymbolicLink,
        _ => DescriptorType::Unknown,
    }
}
