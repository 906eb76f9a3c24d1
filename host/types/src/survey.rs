//! Searching a granted directory for links and closed names.
//!
//! A file can't say which links lead to it, so the whole tree is searched. That is too slow for each
//! call, and a folder on a network drive may never answer. So it is done on a thread of its own, and
//! calls share the result for a moment. That is safe against tools, which can't give a link a closed
//! name: only the operator's own new link can be noticed late.

use std::{
    collections::{HashSet, VecDeque},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use crate::{
    Fences, Guard, Protection, fold_name, fold_path,
    links::{self, Link},
    lock,
};

/// The search goes from the top down, so these are the shallowest entries.
const MAX_ENTRIES: usize = 1_000_000;

/// A result is used for this many times as long as it took, so that searching takes a twentieth of a core at most.
const REUSE: u32 = 20;

/// How long a call waits for a search, if there is an earlier result to go by, and if there isn't.
const SHORT_WAIT: Duration = Duration::from_millis(10);
const LONG_WAIT: Duration = Duration::from_secs(2);

/// A directory that takes this long is left to its thread, and another goes on with the rest.
const STALLED: Duration = Duration::from_millis(500);

/// How new a [`Guard`]'s knowledge of links must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// A search that was made a moment ago will do.
    Recent,
    /// The granted directories are searched again.
    Now,
}

/// What one search found.
#[derive(Default)]
pub(crate) struct Survey {
    /// Those that give something a closed name.
    pub links: Vec<Link>,
    /// The closed names, and where those links lead.
    pub closed: Vec<PathBuf>,
}

/// Keeps the survey of one directory up to date.
pub(crate) struct Surveyor {
    pub root: PathBuf,
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    last: Option<Finished>,
    search: Option<Search>,
    /// The number of the one thread that may add to `search`.
    thread: u64,
    /// Directories that a thread is still waiting for.
    stalled: HashSet<PathBuf>,
}

struct Finished {
    survey: Arc<Survey>,
    started: Instant,
    took: Duration,
    root_changed: Option<SystemTime>,
}

struct Search {
    started: Instant,
    root_changed: Option<SystemTime>,
    pending: VecDeque<PathBuf>,
    /// The directory that is being read, and since when.
    reading: Option<(PathBuf, Instant)>,
    found: Found,
}

#[derive(Default)]
struct Found {
    entries: usize,
    links: Vec<Link>,
    closed: Vec<PathBuf>,
}

impl Surveyor {
    pub(crate) fn new(root: &Path) -> Arc<Self> {
        Arc::new(Self { root: root.into(), state: Mutex::default(), finished: Condvar::new() })
    }

    /// `is_held` says that the caller uses this directory, and so may as well wait for it to answer.
    pub(crate) fn survey(
        self: &Arc<Self>,
        fences: &Arc<Fences>,
        freshness: Freshness,
        is_held: bool,
    ) -> Arc<Survey> {
        let asked = Instant::now();
        let root_changed = is_held.then(|| self.root.metadata().ok()?.modified().ok()).flatten();
        let mut state = lock(&self.state);
        loop {
            if let Some(last) = &state.last {
                // Where a search is cheap, a change at the top is reason enough for another.
                let is_outdated =
                    is_held && last.took < SHORT_WAIT && last.root_changed != root_changed;
                let is_recent = asked < last.started + last.took * REUSE && !is_outdated;
                if last.started >= asked || (freshness == Freshness::Recent && is_recent) {
                    return last.survey.clone();
                }
            }
            let started = self.keep_searching(&mut state, fences, root_changed);
            let deadline = match (freshness, &state.last) {
                (Freshness::Now, _) => asked + LONG_WAIT,
                (Freshness::Recent, None) => started + LONG_WAIT,
                (Freshness::Recent, Some(last)) if last.took < SHORT_WAIT => asked + LONG_WAIT,
                (Freshness::Recent, Some(_)) => started.min(asked) + SHORT_WAIT,
            };
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { break };
            let woken = self.finished.wait_timeout(state, left.min(STALLED / 4));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        match (&state.last, &state.search) {
            (Some(last), _) => last.survey.clone(),
            (None, search) => search.as_ref().map(|it| it.found.survey(fences)).unwrap_or_default(),
        }
    }

    /// Sees to it that a thread is getting on with a search. Returns when that search began.
    fn keep_searching(
        self: &Arc<Self>,
        state: &mut State,
        fences: &Arc<Fences>,
        root_changed: Option<SystemTime>,
    ) -> Instant {
        let is_new = state.search.is_none();
        let search = state.search.get_or_insert_with(|| Search {
            started: Instant::now(),
            root_changed,
            pending: [self.root.clone()].into(),
            reading: None,
            found: Found::default(),
        });
        let stalled = search.reading.take_if(|(_, since)| since.elapsed() > STALLED);
        if is_new || stalled.is_some() {
            state.stalled.extend(stalled.map(|(directory, _)| directory));
            state.thread += 1;
            let surveyor = self.clone();
            let fences = fences.clone();
            let thread = state.thread;
            std::thread::spawn(move || surveyor.search(&fences, thread));
        }
        search.started
    }

    fn search(&self, fences: &Arc<Fences>, thread: u64) {
        let mut state = lock(&self.state);
        loop {
            let State { search: Some(search), stalled, .. } = &mut *state else { return };
            let next = search.pending.pop_front().filter(|_| search.found.entries < MAX_ENTRIES);
            let Some(directory) = next else { break };
            if stalled.contains(&directory) {
                continue;
            }
            search.reading = Some((directory.clone(), Instant::now()));
            drop(state);
            let (found, inner) = read(&directory, fences);
            state = lock(&self.state);
            if state.thread != thread {
                state.stalled.remove(&directory);
                return;
            }
            if let Some(search) = &mut state.search {
                search.pending.extend(inner);
                search.found.entries += found.entries;
                search.found.links.extend(found.links);
                search.found.closed.extend(found.closed);
            }
        }
        state.last = state.search.take().map(|search| Finished {
            survey: search.found.survey(fences),
            started: search.started,
            took: search.started.elapsed(),
            root_changed: search.root_changed,
        });
        self.finished.notify_all();
    }
}

impl Found {
    fn survey(&self, fences: &Arc<Fences>) -> Arc<Survey> {
        let links = links::that_matter(&self.links, &Guard::by_name(fences.clone(), Vec::new()));
        let mut closed = self.closed.clone();
        closed.extend(links.iter().map(|link| link.real_target.clone()));
        Arc::new(Survey { links, closed })
    }
}

/// What is in one directory, and the directories to read next.
fn read(directory: &Path, fences: &Fences) -> (Found, Vec<PathBuf>) {
    let mut found = Found::default();
    let mut inner = Vec::new();
    let parent = fold_path(directory);
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        let Ok(kind) = entry.file_type() else { continue };
        let name = fold_name(&entry.file_name().to_string_lossy());
        let folded = format!("{}/{name}", parent.trim_end_matches('/'));
        found.entries += 1;
        if fences.hiding(&folded, true).or_else(|| fences.locking(&folded, folded.len())).is_some()
        {
            found.closed.push(entry.path());
        }
        if kind.is_symlink() {
            found.links.push(Link::follow(&entry.path(), &entry.path()));
        } else if name == ".git" {
            found.links.extend(links::to_hooks(directory));
        } else if kind.is_dir()
            // It is large, and its links are a package manager's.
            && name != "node_modules"
            && fences.own.protection(&folded) != Some(Protection::Hidden)
        {
            inner.push(entry.path());
        }
    }
    (found, inner)
}
