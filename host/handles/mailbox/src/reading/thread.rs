//! Threads, by Message-ID and References alone. A subject proves nothing.

use std::collections::{HashMap, HashSet};

use haft_types::ToolError;

use super::Reader;
use crate::{
    folder::{Folder, Role},
    header::Header,
    imap::Criteria,
    location::MessageLocation,
    session::Session,
};

const MAX_MESSAGES: usize = 500;
const MAX_IDS: usize = 2000;
const MAX_FOLDERS: usize = 40;

/// How many of a folder's newest messages are read where the server can't search headers.
const SCANNED: usize = 1000;
const SCANNED_ELSEWHERE: usize = 100;

pub(crate) struct Thread {
    /// Oldest first, with every copy, and from folders that aren't granted too.
    pub all: Vec<Header>,
    /// The granted folders among those.
    pub granted: Vec<String>,
    /// The message that it was found from.
    pub start: Header,
    /// False if some of its messages may lie in what wasn't looked at.
    pub complete: bool,
}

impl Thread {
    /// What the grant may see, with each message once.
    pub(crate) fn visible<'a>(all: &'a [Header], granted: &[String]) -> Vec<&'a Header> {
        let mut seen = HashSet::new();
        all.iter()
            .filter(|header| {
                granted.contains(&header.place.folder)
                    && seen
                        .insert((&header.key, header.message_id.is_none().then_some(header.size)))
            })
            .collect()
    }
}

struct Search {
    members: Vec<Header>,
    /// Fetched, and not yet found to belong.
    others: Vec<Header>,
    ids: HashSet<String>,
    /// Ids that haven't been searched for.
    frontier: Vec<String>,
    fetched: HashSet<(String, u64)>,
    /// Folders whose newest messages have been read instead.
    scanned: HashSet<String>,
    /// The folders of which only the newest messages were read.
    cut: HashSet<String>,
    /// In those folders, nothing that arrived after this was passed over.
    read_back_to: Option<i64>,
}

impl Search {
    fn admit(&mut self, header: Header) {
        self.frontier.extend(header.links().filter(|id| self.ids.insert((*id).clone())).cloned());
        self.members.push(header);
    }

    /// Mail from before a thread's first message can't belong to it.
    fn has_read_enough(&self) -> bool {
        let is_first = |header: &&Header| header.references.is_empty();
        let began = self.members.iter().filter(is_first).map(|header| header.arrived).min();
        self.cut.is_empty() || self.read_back_to.is_some_and(|oldest| Some(oldest) < began)
    }

    /// A server matches substrings, so only the parsed headers decide.
    fn sift(&mut self) {
        loop {
            let belongs = |header: &mut Header| header.links().any(|id| self.ids.contains(id));
            let joined: Vec<_> = self.others.extract_if(.., belongs).collect();
            if joined.is_empty() {
                return;
            }
            joined.into_iter().for_each(|header| self.admit(header));
        }
    }

    /// A folder's newest messages, ascending, the first time that it is asked.
    async fn scan(
        &mut self,
        session: &mut Session,
        folder: &Folder,
    ) -> Result<Vec<u64>, ToolError> {
        if !self.scanned.insert(folder.name.clone()) {
            return Ok(Vec::new());
        }
        let count = if folder.holds_threads() { SCANNED } else { SCANNED_ELSEWHERE };
        let (uids, rest) = session.newest(folder, &Criteria::default(), None, count).await?;
        self.cut.extend(rest.map(|_| folder.name.clone()));
        Ok(uids.into_iter().rev().collect())
    }

    async fn consider(
        &mut self,
        session: &mut Session,
        folder: &Folder,
        mut uids: Vec<u64>,
    ) -> Result<(), ToolError> {
        self.cut.extend((uids.len() > SCANNED).then(|| folder.name.clone()));
        uids.drain(..uids.len().saturating_sub(SCANNED));
        uids.retain(|uid| self.fetched.insert((folder.name.clone(), *uid)));
        let headers = session.headers(&uids).await?;
        if self.cut.contains(&folder.name) {
            self.read_back_to = self.read_back_to.max(headers.first().map(|oldest| oldest.arrived));
        }
        self.others.extend(headers.into_iter().filter(|header| {
            !header.flags.deleted && (!header.flags.draft || folder.role == Some(Role::Sent))
        }));
        self.sift();
        if self.members.len() > MAX_MESSAGES || self.ids.len() > MAX_IDS {
            return Err(ToolError::denied(format!(
                "this thread has more than {MAX_MESSAGES} messages or {MAX_IDS} references. Read \
                 its messages one by one."
            )));
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(crate) async fn thread(&mut self, place: &MessageLocation) -> Result<Thread, ToolError> {
        let (home, start) = self.header(place).await?;
        let mut folders = self.session.folders();
        // Rules and colleagues file mail anywhere. The folders with a role come first.
        let is_aside =
            |folder: &Folder| matches!(folder.role, Some(Role::Drafts | Role::Junk | Role::Trash));
        folders.retain(|folder| !is_aside(folder) && folder.name != home.name);
        folders.insert(0, home);
        let has_every_folder = folders.len() <= MAX_FOLDERS;
        folders.truncate(MAX_FOLDERS);

        // Some servers refuse to search headers, and some find nothing. It shows on a message that is known to be there.
        let links: Vec<_> = start.links().cloned().collect();
        let mut first = match &mut *self.session {
            Session::Imap(imap) => match imap.linked_to(&links).await {
                Err(error) if !imap.in_step => return Err(error),
                found => found.ok().filter(|uids| uids.contains(&place.uid)),
            },
            Session::Pop3(_) => None,
        };
        let searchable = first.is_some();
        let mut search = Search {
            members: Vec::new(),
            others: Vec::new(),
            ids: HashSet::new(),
            frontier: Vec::new(),
            fetched: [(start.place.folder.clone(), place.uid)].into(),
            scanned: HashSet::new(),
            cut: HashSet::new(),
            read_back_to: None,
        };
        search.admit(start.clone());
        while !search.frontier.is_empty() {
            let ids = std::mem::take(&mut search.frontier);
            for folder in &folders {
                match self.session.open(folder).await {
                    // Such as another user's, which is listed and can't be read.
                    Err(_) if self.session.is_in_step() && !folder.holds_threads() => continue,
                    opened => opened?,
                };
                let uids = match (first.take(), &mut *self.session) {
                    (Some(uids), _) => uids,
                    (None, Session::Imap(imap)) if searchable => imap.linked_to(&ids).await?,
                    (None, session) => search.scan(session, folder).await?,
                };
                search.consider(self.session, folder, uids).await?;
            }
        }
        folders.retain(|folder| self.grant.sees(folder));
        let granted = folders.into_iter().map(|folder| folder.name).collect();
        let complete = has_every_folder && search.has_read_enough();
        Ok(Thread { all: in_order(search.members), granted, start, complete })
    }
}

/// By date, but never an answer before what it answers, whatever the clocks said.
fn in_order(mut headers: Vec<Header>) -> Vec<Header> {
    let mut places = vec![(0, 0); headers.len()];
    let index: HashMap<_, _> = headers
        .iter()
        .enumerate()
        .filter_map(|(at, header)| Some((header.message_id.as_ref()?, at)))
        .collect();
    for (at, place) in places.iter_mut().enumerate() {
        let parent =
            |at: &usize| headers[*at].references.iter().rev().find_map(|id| index.get(id)).copied();
        // The bound is for references that go in a circle.
        let line = std::iter::successors(Some(at), parent).take(headers.len());
        *place = line.fold((0, 0), |(time, depth), at| (headers[at].time.max(time), depth + 1));
    }
    let mut places = places.into_iter();
    let mut placed: Vec<_> = headers.drain(..).map(|header| (places.next(), header)).collect();
    placed.sort_by_key(|(place, header)| (*place, header.arrived));
    placed.into_iter().map(|(_, header)| header).collect()
}
