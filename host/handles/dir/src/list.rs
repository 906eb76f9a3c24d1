//! Listing a directory, and giving up on one that doesn't answer.
//!
//! A folder on a network drive that has gone can block a thread for ever, and nothing interrupts
//! that. So a listing that may stall is made on a second thread, which the call can leave behind.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use cap_fs_ext::DirExt;
use cap_std::fs::FileType;
use haft_types::{Closed, Code, ToolError, lock};

use crate::{
    Workspace,
    errors::{from_io, quote},
    read::file_type,
    recent::{Changes, ListedFiles},
};

const MAX_ENTRIES: usize = 1_000_000;

/// How long a directory may go without giving an entry. A call that has little time left waits for
/// half of that, but at least for the second value.
const PATIENCE: Duration = Duration::from_secs(2);
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

/// Threads that are left behind at once.
const MAX_STALLED: usize = 256;

pub struct Listed {
    pub name: String,
    pub kind: FileType,
    pub size: Option<u64>,
    /// Whether no rule or link concerns it.
    is_ordinary: bool,
}

pub struct Listing {
    /// Sorted by name.
    pub entries: Vec<Listed>,
    /// How many are hidden. `.git` isn't counted.
    pub withheld: u32,
    /// The directory's own path, with no links.
    path: PathBuf,
}

impl Listing {
    pub(crate) fn files(&self, changes: Changes) -> ListedFiles {
        let files = self.entries.iter().filter(|entry| entry.is_ordinary && entry.kind.is_file());
        let names = files.map(|entry| entry.name.clone()).collect();
        ListedFiles { directory: self.path.clone(), names, changes }
    }
}

impl Workspace {
    /// Sets `is_alive` at each entry.
    pub(crate) fn list(
        &self,
        asked: &str,
        sizes: bool,
        is_alive: &AtomicBool,
    ) -> Result<Listing, ToolError> {
        let (location, metadata) = self.find(asked)?;
        if !metadata.is_dir() {
            return Err(ToolError::invalid(format!(
                "{} is not a directory. Read it, or list its parent.",
                quote(asked)
            )));
        }
        let entries = location.dir.open_dir_nofollow(&location.name).and_then(|dir| dir.entries());
        let mut listing = Listing { entries: Vec::new(), withheld: 0, path: location.path.clone() };
        let mut path = location.path;
        let is_open = self.guard.hides(&path).is_none();
        for (count, entry) in entries.map_err(|error| from_io(asked, error))?.enumerate() {
            if count == MAX_ENTRIES {
                return Err(ToolError::failed(format!(
                    "{} has more than {MAX_ENTRIES} entries, too many to list. Name the files \
                     that you need.",
                    quote(asked)
                )));
            }
            if count % 256 == 255 {
                self.keep_going()?;
            }
            is_alive.store(true, Ordering::Relaxed);
            let entry = entry.map_err(|error| from_io(asked, error))?;
            // An entry with no type was removed after it was listed.
            let Ok(kind) = file_type(&entry) else { continue };
            let name = entry.file_name();
            path.push(&name);
            let is_ordinary = is_open && self.guard.is_ordinary_entry(&path);
            match if is_ordinary { None } else { self.hiding(&path, || kind.is_dir()) } {
                Some(Closed::Git) => {}
                Some(_) => listing.withheld += 1,
                None => {
                    let found = (sizes && kind.is_file()).then(|| entry.metadata().ok()).flatten();
                    let size = found.map(|found| found.len());
                    listing.entries.push(Listed {
                        name: crate::names::encode(&name),
                        kind,
                        size,
                        is_ordinary,
                    });
                }
            }
            path.pop();
        }
        listing.entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(listing)
    }
}

/// Makes one handle's listings.
#[derive(Default)]
pub(crate) struct Lister(Mutex<Option<Thread>>);

/// It ends when this is dropped.
struct Thread {
    questions: mpsc::Sender<(String, bool)>,
    answers: mpsc::Receiver<Result<Listing, ToolError>>,
    is_alive: Arc<AtomicBool>,
}

impl Lister {
    pub(crate) fn list(
        &self,
        workspace: &Arc<Workspace>,
        asked: &str,
        sizes: bool,
    ) -> Result<Listing, ToolError> {
        if workspace.is_local(asked) {
            return workspace.list(asked, sizes, &AtomicBool::default());
        }
        let stalled = &workspace.first().shared.stalled;
        let key = stall_key(workspace, asked);
        if is_stalled(&lock(stalled), &key) {
            return Err(no_answer(asked));
        }
        let mut slot = lock(&self.0);
        let thread = slot.take().unwrap_or_else(|| Thread::start(workspace.clone()));
        let _ = thread.questions.send((asked.into(), sizes));
        loop {
            let patience = (workspace.stop.time_left() / 2).clamp(LEAST_PATIENCE, PATIENCE);
            match thread.answers.recv_timeout(patience) {
                Ok(answer) => {
                    thread.is_alive.store(false, Ordering::Relaxed);
                    *slot = Some(thread);
                    return answer;
                }
                Err(RecvTimeoutError::Timeout)
                    if thread.is_alive.swap(false, Ordering::Relaxed) => {}
                Err(_) => break,
            }
        }
        // The thread takes the path out again when it is back, unless it is back already.
        let mut stalled = lock(stalled);
        thread.answers.try_recv().unwrap_or_else(|_| {
            stalled.insert(key);
            drop(thread);
            Err(no_answer(asked))
        })
    }
}

impl Thread {
    fn start(workspace: Arc<Workspace>) -> Self {
        let (questions, asked) = mpsc::channel::<(String, bool)>();
        let (answer, answers) = mpsc::channel();
        let is_alive = Arc::<AtomicBool>::default();
        let pulse = is_alive.clone();
        std::thread::spawn(move || {
            for (path, sizes) in asked {
                let listing = workspace.list(&path, sizes, &pulse);
                let mut stalled = lock(&workspace.first().shared.stalled);
                if answer.send(listing).is_err() {
                    stalled.remove(&stall_key(&workspace, &path));
                }
            }
        });
        Self { questions, answers, is_alive }
    }
}

fn stall_key(workspace: &Workspace, asked: &str) -> String {
    workspace.first().path.join(asked).to_string_lossy().into_owned()
}

fn is_stalled(stalled: &std::collections::HashSet<String>, key: &str) -> bool {
    stalled.len() >= MAX_STALLED || stalled.contains(key)
}

fn no_answer(asked: &str) -> ToolError {
    ToolError::new(
        Code::Timeout,
        format!(
            "{} doesn't answer, as if it were on a drive that has gone. Do without it, or ask the \
             operator.",
            quote(asked)
        ),
    )
}
