//! Listing and searching folders, a page at a time and newest first.

use std::{collections::BTreeSet, time::Instant};

use haft_types::ToolError;
use serde::Serialize;

use super::{Filter, Reader, SEARCH_TIME, Summary, sift::Doubts};
use crate::{
    folder::{Folder, Role},
    header::Header,
    location::MessageLocation,
};

const MAX_LIMIT: usize = 200;

/// For one page. Past it, the search returns what it has, with a cursor.
pub(super) const MAX_HEADERS_READ: usize = 2000;

/// The name for all granted folders.
const EVERY_FOLDER: &str = "*";

#[derive(Serialize)]
pub(crate) struct Page {
    folder: String,
    messages: Vec<Summary>,
    cursor: Option<String>,
    /// Whether `words` were looked for in bodies too.
    searched_bodies: bool,
    /// Why matches may have been missed.
    partial: BTreeSet<String>,
}

/// How far the search for one page has come.
struct Progress {
    limit: usize,
    found: Vec<Header>,
    /// The folders before the open one, which this page or an earlier one has been through.
    searched: Vec<Folder>,
    headers_read: usize,
    started: Instant,
    searched_bodies: bool,
    doubts: Doubts,
}

impl Progress {
    fn is_full(&self) -> bool {
        self.found.len() >= self.limit
    }

    fn is_over(&self) -> bool {
        self.is_full()
            || self.headers_read >= MAX_HEADERS_READ
            || self.started.elapsed() > SEARCH_TIME
    }

    /// Gmail shows one message in All Mail, and in a folder for each of its labels. It is listed in the first of those.
    fn has_listed(&self, header: &Header) -> bool {
        self.searched.iter().any(|folder| header.flags.gmail_labels.contains(&folder.gmail_label))
    }
}

impl Reader<'_> {
    pub(crate) async fn list(&mut self, filter: &Filter) -> Result<Page, ToolError> {
        let account = &self.grant.account;
        filter.check(account)?;
        let cursor = filter
            .before
            .as_deref()
            .map(MessageLocation::parse)
            .transpose()?
            .map(|(_, place)| place);
        let (name, mut searched) = self.folders_to_search(filter, cursor.as_ref())?;
        let start = self.resume_at(&searched, cursor.as_ref()).await?;
        let folders = searched.split_off(start);
        let mut progress = Progress {
            limit: filter.limit.unwrap_or(20).clamp(1, MAX_LIMIT),
            found: Vec::new(),
            searched,
            headers_read: 0,
            started: Instant::now(),
            searched_bodies: !account.is_pop3(),
            doubts: Doubts::default(),
        };
        let mut before = cursor.map(|place| place.uid);
        let mut next = None;
        for (index, folder) in folders.iter().enumerate() {
            let validity = match self.session.open(folder).await {
                Err(_) if name == EVERY_FOLDER && self.session.is_in_step() => {
                    progress.doubts.reasons.insert("some folders couldn't be opened".into());
                    continue;
                }
                opened => opened?,
            };
            let rest = self.search_folder(folder, filter, before.take(), &mut progress).await?;
            // No message comes before UID 1, so that cursor goes on with the next folder.
            let stops_here = progress.is_over() && index + 1 < folders.len();
            if let Some(uid) = rest.or(stops_here.then_some(1)) {
                next = Some(MessageLocation { folder: folder.name.clone(), validity, uid });
                break;
            }
            progress.searched.push(folder.clone());
        }
        if next.is_some() && !progress.is_full() {
            progress.doubts.reasons.insert(format!(
                "one call reads at most {MAX_HEADERS_READ} headers, for {SEARCH_TIME:?}, and it has \
                 not come to the end"
            ));
        }
        Ok(Page {
            folder: name,
            messages: progress
                .found
                .into_iter()
                .map(|each| Summary::new(each, self.grant))
                .collect(),
            cursor: next.map(|place| place.id(&account.name)),
            searched_bodies: progress.searched_bodies,
            partial: progress.doubts.reasons,
        })
    }

    /// What to call them, and the folders in the order in which they are searched.
    fn folders_to_search(
        &self,
        filter: &Filter,
        cursor: Option<&MessageLocation>,
    ) -> Result<(String, Vec<Folder>), ToolError> {
        let mut folders = self.session.folders();
        let name = filter.folder.as_ref().or(cursor.map(|place| &place.folder));
        let mut name = name.cloned().unwrap_or("INBOX".into());
        if name == EVERY_FOLDER {
            folders.retain(|folder| self.grant.sees(folder));
            // Gmail's All Mail has no label, so a message's other folders must come before it.
            folders.sort_by_key(|folder| folder.role == Some(Role::Archive));
        } else {
            folders = vec![self.grant.folder(folders, &name)?];
            name.clone_from(&folders[0].name);
        }
        Ok((name, folders))
    }

    /// How many of `folders` the pages before `cursor` have finished.
    async fn resume_at(
        &mut self,
        folders: &[Folder],
        cursor: Option<&MessageLocation>,
    ) -> Result<usize, ToolError> {
        let Some(cursor) = cursor else { return Ok(0) };
        let current = self.enter(cursor).await?;
        let position = folders.iter().position(|folder| folder.name == current.name);
        position
            .ok_or_else(|| ToolError::invalid("this cursor is from another folder. Leave it out."))
    }

    /// Searches the open folder back from `before`. Returns where to go on from, unless it came to the end.
    async fn search_folder(
        &mut self,
        folder: &Folder,
        filter: &Filter,
        mut before: Option<u64>,
        progress: &mut Progress,
    ) -> Result<Option<u64>, ToolError> {
        let plan = self.plan(filter, &mut progress.doubts).await?;
        progress.searched_bodies &= !plan.misses_bodies;
        // Where the server can't end a search at a date, it ends at a full batch of older mail.
        let is_in_order = folder.role == Some(Role::Inbox) && plan.criteria.since.is_none();
        let oldest = filter.since.filter(|_| is_in_order);
        let mut count = progress.limit;
        loop {
            let (mut uids, rest) =
                self.session.newest(folder, &plan.criteria, before, count).await?;
            uids.reverse();
            let headers = self.session.headers(&uids).await?;
            progress.headers_read += uids.len();
            let is_past = |oldest| {
                (count == MAX_LIMIT || self.grant.account.is_pop3())
                    && headers.iter().all(|header| header.arrived < oldest)
            };
            before = rest.filter(|_| !oldest.is_some_and(is_past));
            let matches = self.sift(folder, headers, filter, &plan, &mut progress.doubts).await?;
            for header in matches.into_iter().rev() {
                if progress.is_full() {
                    return Ok(progress.found.last().map(|last| last.place.uid));
                }
                if !progress.has_listed(&header) {
                    progress.found.push(header);
                }
            }
            if before.is_none() || progress.is_over() {
                return Ok(before);
            }
            count = (count * 4).min(MAX_LIMIT).min(MAX_HEADERS_READ - progress.headers_read);
        }
    }
}
