//! How far each folder had got at one moment, and what has come since.
//!
//! This rests on UIDs alone, so it holds on servers whose search finds nothing.

use std::collections::BTreeMap;

use haft_types::{ToolError, id};
use serde::{Deserialize, Serialize};

use crate::{
    folder::{Folder, Role},
    header::Header,
    imap::{Criteria, Imap},
    session::Session,
};

pub(super) const MAX_NEW: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub(super) struct Mark {
    pub validity: u32,
    /// The lowest UID that a later message can have. With POP3, the newest message's.
    pub next: u64,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Marks {
    pub at: i64,
    pub folders: BTreeMap<String, Mark>,
}

impl Marks {
    /// Of every folder, granted or not: a rule or a colleague may file an answer anywhere.
    pub(super) async fn take(session: &mut Session) -> Result<Self, ToolError> {
        let at = id::now_ms();
        let folders = match session {
            Session::Imap(imap) => of_imap(imap).await?,
            Session::Pop3(pop3) => [(
                "INBOX".into(),
                Mark { validity: 0, next: pop3.uids.last().copied().unwrap_or(0) },
            )]
            .into(),
        };
        Ok(Self { at, folders })
    }

    /// Everything that has come into a folder between these marks and `now`, except drafts.
    /// `None` if that is more than [`MAX_NEW`].
    pub(super) async fn arrivals(
        &self,
        now: &Self,
        session: &mut Session,
    ) -> Result<Option<Vec<Header>>, ToolError> {
        let mut arrivals = Vec::new();
        for folder in
            session.folders().into_iter().filter(|folder| folder.role != Some(Role::Drafts))
        {
            let then = self.folders.get(&folder.name);
            let mark = match now.folders.get(&folder.name) {
                mark if mark == then => continue,
                Some(mark) => mark,
                None => {
                    return Err(ToolError::unavailable(
                        "the server won't say what is in one of the folders",
                    ));
                }
            };
            let uids = match session {
                Session::Imap(imap) => {
                    let (_, next) = imap.open(&folder).await?;
                    let low = then
                        .filter(|then| then.validity == mark.validity)
                        .map_or(1, |then| then.next);
                    imap.matching(&Criteria::default(), low, next).await?
                }
                Session::Pop3(pop3) => {
                    let last =
                        pop3.uids.iter().position(|uid| then.is_some_and(|then| then.next == *uid));
                    pop3.uids[last.map_or(0, |last| last + 1)..].to_vec()
                }
            };
            if arrivals.len() + uids.len() > MAX_NEW {
                return Ok(None);
            }
            let headers = session.headers(&uids).await?.into_iter();
            arrivals.extend(
                headers.filter(|header| !header.flags.draft || folder.role == Some(Role::Sent)),
            );
        }
        Ok(Some(arrivals))
    }
}

/// A folder that the server won't show, such as another user's, has no mark.
async fn of_imap(imap: &mut Imap) -> Result<BTreeMap<String, Mark>, ToolError> {
    let folders: Vec<Folder> = imap.folders.clone();
    let mut marks = BTreeMap::new();
    for (folder, counts) in folders.iter().zip(imap.counts(&folders, "UIDVALIDITY UIDNEXT").await?)
    {
        let (validity, next) = match counts.validity.zip(counts.next) {
            Some((validity, next @ 1..)) => (validity, next.into()),
            _ => match imap.open(folder).await {
                Ok(opened) => opened,
                Err(_) if imap.in_step && !folder.holds_threads() => continue,
                Err(error) => return Err(error),
            },
        };
        marks.insert(folder.name.clone(), Mark { validity, next });
    }
    Ok(marks)
}
