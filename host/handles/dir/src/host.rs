//! `haft:plugin/dir` for guests: the tool's rights, the audit trail, and conversions.

use std::sync::Arc;

use cap_std::fs::{FileType, MetadataExt};
use haft_sandbox::{Answer, CallState, SlotAccess, bindings::types::Error};
use haft_types::ToolError;
use haft_undo::{Recorder, Reverted};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::dir as wit;
use crate::{
    DirGrant, Save, Workspace, Written, list::Lister, names::encode, read::OpenFile,
    recent::Changes, rules::Right,
};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/dir@1.0.0;",
        imports: { "haft:plugin/dir.[static]dir.open": async | trappable, default: trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/dir.dir": super::Handle,
            "haft:plugin/dir.file": crate::read::OpenFile,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub struct Handle {
    slot: Arc<SlotAccess>,
    workspace: Arc<Workspace>,
    lister: Lister,
    recorder: Recorder,
}

/// Runs one operation, if the tool holds its right, and notes it for the audit log.
fn operate<T>(
    state: &mut CallState,
    handle: &Resource<Handle>,
    right: Right,
    target: &str,
    operation: impl FnOnce(&Handle, &mut Written) -> Result<T, ToolError>,
) -> Answer<T> {
    state.local::<Changes>().0 += u64::from(right == Right::Write);
    let mut written = std::mem::take(state.local::<Written>());
    let handle = state.table.get(handle)?;
    let result = handle.slot.require(right.as_str()).and_then(|()| operation(handle, &mut written));
    state.trail.note(&handle.slot.name, right.as_str(), target, &result);
    *state.local() = written;
    Ok(result.map_err(Error::from))
}

fn kind(kind: FileType) -> wit::Kind {
    match kind {
        _ if kind.is_file() => wit::Kind::File,
        _ if kind.is_dir() => wit::Kind::Directory,
        _ if kind.is_symlink() => wit::Kind::Symlink,
        _ => wit::Kind::Special,
    }
}

fn milliseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(1000).saturating_add(nanoseconds / 1_000_000)
}

impl wit::Host for CallState {}

impl wit::HostDir for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        // Every other function here blocks, and none can be reached but through this one.
        haft_sandbox::leave_event_loop().await;
        let handle = self.slot::<DirGrant>(&slot).and_then(|(slot, grants)| {
            let workspace = Arc::new(Workspace::open(grants, self.stop.clone())?);
            let recorder = workspace.first().shared.journal.recorder(self);
            Ok(Handle { slot, workspace, lister: Lister::default(), recorder })
        });
        self.hand_over(handle.map_err(Error::from))
    }

    fn roots(&mut self, handle: Resource<Handle>) -> wasmtime::Result<Vec<wit::Root>> {
        let root = |grant: &DirGrant| wit::Root {
            path: grant.path.to_string_lossy().into_owned(),
            name: grant.name.clone(),
            writable: grant.access.contains(&Right::Write),
        };
        Ok(self.table.get(&handle)?.workspace.grants().map(root).collect())
    }

    fn stat(&mut self, handle: Resource<Handle>, path: String) -> Answer<wit::Metadata> {
        operate(self, &handle, Right::Read, &path, |handle, _| {
            let (path, found) = handle.workspace.stat(&path)?;
            let created = found
                .created()
                .ok()
                .and_then(|time| time.into_std().duration_since(std::time::UNIX_EPOCH).ok());
            Ok(wit::Metadata {
                path: encode(path.as_os_str()),
                kind: kind(found.file_type()),
                size: found.len(),
                mode: found.mode() & 0o7777,
                modified: milliseconds(found.mtime(), found.mtime_nsec()),
                accessed: milliseconds(found.atime(), found.atime_nsec()),
                created: created.map(|since| since.as_millis() as i64),
            })
        })
    }

    fn list(
        &mut self,
        handle: Resource<Handle>,
        path: String,
        sizes: bool,
    ) -> Answer<Vec<wit::Entry>> {
        Ok(self.look(handle, path, sizes)?.map(|listing| listing.entries))
    }

    fn look(
        &mut self,
        handle: Resource<Handle>,
        path: String,
        sizes: bool,
    ) -> Answer<wit::Listing> {
        operate(self, &handle, Right::Read, &path, |handle, _| {
            let listing = handle.lister.list(&handle.workspace, &path, sizes)?;
            let entries = listing.entries.into_iter().map(|entry| wit::Entry {
                name: entry.name,
                kind: kind(entry.kind),
                size: entry.size,
            });
            Ok(wit::Listing { entries: entries.collect(), withheld: listing.withheld })
        })
    }

    fn open_file(&mut self, handle: Resource<Handle>, path: String) -> Answer<Resource<OpenFile>> {
        let changes = *self.local::<Changes>();
        let file = operate(self, &handle, Right::Read, &path, |handle, _| {
            handle.workspace.open_file(&path, changes)
        })?;
        self.hand_over(file)
    }

    fn write(&mut self, handle: Resource<Handle>, path: String, contents: Vec<u8>) -> Answer<bool> {
        let options = wit::SaveOptions { expected: None, executable: None, permanent: false };
        Ok(self.save(handle, path, contents, options)?.map(|saved| saved.created))
    }

    fn replace(
        &mut self,
        handle: Resource<Handle>,
        path: String,
        expected: Vec<u8>,
        contents: Vec<u8>,
    ) -> Answer<()> {
        let options =
            wit::SaveOptions { expected: Some(expected), executable: None, permanent: false };
        Ok(self.save(handle, path, contents, options)?.map(drop))
    }

    fn save(
        &mut self,
        handle: Resource<Handle>,
        path: String,
        contents: Vec<u8>,
        options: wit::SaveOptions,
    ) -> Answer<wit::Saved> {
        operate(self, &handle, Right::Write, &path, |handle, written| {
            if options.expected.is_some() {
                // A comparison would let a tool that can't read guess at the contents.
                handle.slot.require(Right::Read.as_str())?;
            }
            let save = Save {
                contents: &contents,
                expected: options.expected.as_deref(),
                executable: options.executable,
                permanent: options.permanent,
            };
            let saved = handle.workspace.write(&path, &save, &handle.recorder, written)?;
            Ok(wit::Saved {
                created: saved.created,
                other_names: saved.other_names.try_into().unwrap_or(u32::MAX),
                trace: saved.trace,
            })
        })
    }

    fn set_executable(
        &mut self,
        handle: Resource<Handle>,
        path: String,
        executable: bool,
    ) -> Answer<bool> {
        operate(self, &handle, Right::Write, &path, |handle, _| {
            handle.workspace.set_executable(&path, executable, &handle.recorder)
        })
    }

    fn create_dir(&mut self, handle: Resource<Handle>, path: String) -> Answer<bool> {
        operate(self, &handle, Right::Write, &path, |handle, written| {
            handle.workspace.create_dir(&path, written)
        })
    }

    fn rename(
        &mut self,
        handle: Resource<Handle>,
        source: String,
        destination: String,
    ) -> Answer<()> {
        let target = format!(
            "{} -> {}",
            haft_types::text::clip(&source, 98),
            haft_types::text::clip(&destination, 98)
        );
        operate(self, &handle, Right::Write, &target, |handle, written| {
            handle.workspace.rename(&source, &destination, &handle.recorder, written)
        })
    }

    fn remove(
        &mut self,
        handle: Resource<Handle>,
        path: String,
        recursive: bool,
        permanent: bool,
    ) -> Answer<wit::Removed> {
        operate(self, &handle, Right::Write, &path, |handle, _| {
            let removed =
                handle.workspace.remove(&path, recursive, handle.recorder.step(permanent))?;
            Ok(wit::Removed {
                files: removed.files,
                directories: removed.directories,
                trace: removed.trace,
            })
        })
    }

    fn undo(&mut self, handle: Resource<Handle>, trace: Option<String>) -> Answer<wit::Undone> {
        let target = format!("undo {}", trace.as_deref().unwrap_or("the last change"));
        operate(self, &handle, Right::Write, &target, |handle, _| {
            let undone = handle.workspace.undo(trace.as_deref(), &handle.recorder)?;
            let paths = undone.paths.into_iter().map(|reverted| match reverted {
                Reverted::Restored(path) => wit::Reverted::Restored(encode(path.as_os_str())),
                Reverted::Removed(path) => wit::Reverted::Removed(encode(path.as_os_str())),
                Reverted::Moved { from, to } => {
                    wit::Reverted::Moved((encode(from.as_os_str()), encode(to.as_os_str())))
                }
            });
            Ok(wit::Undone { trace: undone.trace, tool: undone.tool, paths: paths.collect() })
        })
    }

    fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}

impl wit::HostFile for CallState {
    fn size(&mut self, file: Resource<OpenFile>) -> wasmtime::Result<u64> {
        Ok(self.table.get(&file)?.size)
    }

    fn read(&mut self, file: Resource<OpenFile>, offset: u64, length: u32) -> Answer<Vec<u8>> {
        Ok(self.table.get(&file)?.read(offset, length).map_err(Error::from))
    }

    fn drop(&mut self, file: Resource<OpenFile>) -> wasmtime::Result<()> {
        Ok(self.table.delete(file).map(drop)?)
    }
}
