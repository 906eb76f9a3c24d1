//! `haft:plugin/dir` for guests.

use std::sync::Arc;

use cap_std::fs::{FileType, MetadataExt};
use haft_sandbox::{Action, Answer, CallState, Effect, Findings, Held, Passage};
use haft_types::ToolError;
use haft_undo::{Recorder, Reverted};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::dir as wit;
use crate::{
    DirGrant, Save, Workspace, Written, list::Lister, names::encode, preview::diff, read::OpenFile,
    recent::Changes, rules::Right,
};

const FOR_GOOD: &str = ", even if that can't be undone";

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/dir@1.0.0;",
        imports: { "haft:plugin/dir.[static]dir.open": async | trappable, default: trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/dir.dir": super::Handle,
            "haft:plugin/dir.file": super::File,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<OpenDirs>;
pub type File = haft_sandbox::Handle<OpenFile>;

pub struct OpenDirs {
    workspace: Arc<Workspace>,
    lister: Lister,
    recorder: Recorder,
}

/// What the call has written so far, for an operation that is about to change something.
fn before_change(state: &mut CallState) -> &mut Written {
    state.local::<Changes>().0 += 1;
    state.local()
}

/// The workspace marks the call, as only it knows which directory a path leads to.
fn reading(path: &str) -> Action<'_> {
    Action::read("read", path).marking_itself()
}

/// Each of these asks [`is_rehearsed`] before it changes anything.
fn changing(target: &str) -> Action<'_> {
    Action::write("write", target).marking_itself().previewed()
}

/// Has the gate check a change. Returns whether the call is only being rehearsed.
fn is_rehearsed(
    dirs: &Held<OpenDirs>,
    effect: impl FnOnce() -> Effect,
    look: impl FnOnce(&Workspace) -> Result<Findings, ToolError>,
) -> Result<bool, ToolError> {
    Ok(dirs.permit().preview_with(effect, || look(&dirs.workspace))? == Passage::Pretend)
}

/// Words for a title, if `is_so`.
fn if_so(is_so: bool, words: &str) -> &str {
    if is_so { words } else { "" }
}

fn kind(kind: FileType) -> wit::Kind {
    match kind {
        _ if kind.is_file() => wit::Kind::File,
        _ if kind.is_dir() => wit::Kind::Directory,
        _ if kind.is_symlink() => wit::Kind::Symlink,
        _ => wit::Kind::Special,
    }
}

fn root(grant: &DirGrant) -> wit::Root {
    wit::Root {
        path: grant.path.to_string_lossy().into_owned(),
        name: grant.name.clone(),
        writable: grant.access.contains(&Right::Write),
    }
}

fn milliseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(1000).saturating_add(nanoseconds / 1_000_000)
}

impl wit::Host for CallState {}

impl wit::HostDir for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot(&slot, "", |opening| {
            let gate = opening.state.gate().clone();
            let workspace = Workspace::open(opening.grants.clone(), gate.stop().clone())?;
            let workspace = Arc::new(workspace.marking(gate, opening.slot.clone()));
            let recorder = workspace.first().shared.journal.recorder(opening.state);
            Ok(OpenDirs { workspace, lister: Lister::default(), recorder })
        })
        .await
    }

    fn roots(&mut self, handle: Resource<Handle>) -> wasmtime::Result<Vec<wit::Root>> {
        Ok(self.handle(&handle)?.describe(|dirs| dirs.workspace.grants().map(root).collect()))
    }

    fn stat(&mut self, handle: Resource<Handle>, path: String) -> Answer<wit::Metadata> {
        self.handle(&handle)?.act(reading(&path), |dirs| {
            let (path, found) = dirs.workspace.stat(&path)?;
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
        let changes = *self.local::<Changes>();
        self.handle(&handle)?.act(reading(&path), |dirs| {
            let listing = dirs.lister.list(&dirs.workspace, &path, sizes)?;
            *haft_types::lock(&dirs.workspace.listed) = listing.files(changes);
            let entries = listing.entries.into_iter().map(|entry| wit::Entry {
                name: entry.name,
                kind: kind(entry.kind),
                size: entry.size,
            });
            Ok(wit::Listing { entries: entries.collect(), withheld: listing.withheld })
        })
    }

    fn open_file(&mut self, handle: Resource<Handle>, path: String) -> Answer<Resource<File>> {
        let changes = *self.local::<Changes>();
        let file = self.handle(&handle)?.act(reading(&path), |dirs| {
            Ok(dirs.handle_for(dirs.workspace.open_file(&path, changes)?))
        })?;
        Ok(match file {
            Ok(file) => Ok(self.table.push(file)?),
            Err(error) => Err(error),
        })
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
        // A comparison would let a tool that can't read guess at the contents.
        let action = changing(&path).and(options.expected.as_ref().map(|_| "read"));
        self.handle(&handle)?.act(action, |dirs| {
            let effect = || {
                let mode = match options.executable {
                    Some(true) => ", as an executable file",
                    Some(false) => ", as a file that isn't executable",
                    None => "",
                };
                let title = format!("Write {path}{mode}{}", if_so(options.permanent, FOR_GOOD));
                let text = diff(path.as_ref(), options.expected.as_deref(), Some(&contents));
                Effect::new(&title, "").bound_to(&contents).showing(&text)
            };
            if is_rehearsed(dirs, effect, |workspace| workspace.preview_write(&path, &contents))? {
                let created = dirs.workspace.stat(&path).is_err();
                return Ok(wit::Saved { created, other_names: 0, trace: None });
            }
            let written = before_change(self);
            let save = Save {
                contents: &contents,
                expected: options.expected.as_deref(),
                executable: options.executable,
                permanent: options.permanent,
            };
            let saved = dirs.workspace.write(&path, &save, &dirs.recorder, written)?;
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
        self.handle(&handle)?.act(changing(&path), |dirs| {
            let title = || format!("Make {path} {}executable", if_so(!executable, "not "));
            if is_rehearsed(dirs, || Effect::new(&title(), ""), |it| it.preview_place(&path))? {
                return Ok(true);
            }
            before_change(self);
            dirs.workspace.set_executable(&path, executable, &dirs.recorder)
        })
    }

    fn create_dir(&mut self, handle: Resource<Handle>, path: String) -> Answer<bool> {
        self.handle(&handle)?.act(changing(&path), |dirs| {
            let effect = || Effect::new(&format!("Create the directory {path}"), "");
            if is_rehearsed(dirs, effect, |workspace| workspace.preview_place(&path))? {
                return Ok(true);
            }
            let written = before_change(self);
            dirs.workspace.create_dir(&path, written)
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
        self.handle(&handle)?.act(changing(&target), |dirs| {
            let effect = || Effect::new(&format!("Move {source} to {destination}"), "");
            if is_rehearsed(dirs, effect, |it| it.preview_move(&source, &destination))? {
                return Ok(());
            }
            let written = before_change(self);
            dirs.workspace.rename(&source, &destination, &dirs.recorder, written)
        })
    }

    fn remove(
        &mut self,
        handle: Resource<Handle>,
        path: String,
        recursive: bool,
        permanent: bool,
    ) -> Answer<wit::Removed> {
        self.handle(&handle)?.act(changing(&path), |dirs| {
            let effect = || {
                let how =
                    [if_so(recursive, ", with all that is in it"), if_so(permanent, FOR_GOOD)];
                Effect::new(&format!("Delete {path}{}", how.concat()), "")
            };
            if is_rehearsed(dirs, effect, |workspace| workspace.preview_removal(&path))? {
                return Ok(wit::Removed { files: 1, directories: 0, trace: None });
            }
            before_change(self);
            let removed = dirs.workspace.remove(&path, recursive, dirs.recorder.step(permanent))?;
            Ok(wit::Removed {
                files: removed.files,
                directories: removed.directories,
                trace: removed.trace,
            })
        })
    }

    fn undo(&mut self, handle: Resource<Handle>, trace: Option<String>) -> Answer<wit::Undone> {
        let target = format!("undo {}", trace.as_deref().unwrap_or("the last change"));
        self.handle(&handle)?.act(Action::write("write", &target).previewed(), |dirs| {
            // Which change is the last may be another by the time that it is undone.
            let mut trace = trace;
            let look = |workspace: &Workspace| {
                let (found, findings) = workspace.preview_undo(trace.as_deref(), &dirs.recorder)?;
                trace = Some(found);
                Ok(findings)
            };
            if is_rehearsed(dirs, || Effect::new("Undo a change to files", &target), look)? {
                let trace = trace.unwrap_or_default();
                return Ok(wit::Undone { trace, tool: String::new(), paths: Vec::new() });
            }
            before_change(self);
            let undone = dirs.workspace.undo(trace.as_deref(), &dirs.recorder)?;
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
        self.close(handle)
    }
}

impl wit::HostFile for CallState {
    fn size(&mut self, file: Resource<File>) -> wasmtime::Result<u64> {
        Ok(self.handle(&file)?.describe(|file| file.size))
    }

    fn read(&mut self, file: Resource<File>, offset: u64, length: u32) -> Answer<Vec<u8>> {
        self.handle(&file)?.act(Action::read_on("read"), |file| file.read(offset, length))
    }

    fn drop(&mut self, file: Resource<File>) -> wasmtime::Result<()> {
        self.close(file)
    }
}
