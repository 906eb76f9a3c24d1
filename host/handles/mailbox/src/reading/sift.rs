//! Sharing a search between the server and Haft.
//!
//! The server is given only what it has shown that it can do, and its answer is a list of candidates.
//! Haft checks each against its headers and its attachments' names. Only a word in a body rests on the server.

use std::collections::{BTreeMap, BTreeSet};

use haft_types::ToolError;

use super::{
    Filter, Keyword, Reader,
    filter::{contains, header_has},
    label,
    list::MAX_HEADERS_READ,
};
use crate::{
    folder::Folder,
    header::Header,
    imap::{Ability, Criteria, Imap, TextKey},
    session::Session,
    store::NoteStore,
};

/// Each message whose structure can't be read costs a new connection. This many are made for one page.
const MAX_RECONNECTS: usize = 6;

const NO_BODIES: &str = "this server can't be relied on to find these words in a message's text, \
                         so Haft looked for them in subjects, addresses and attachments' names";
const POP3: &str = "POP3 can search only subjects and addresses";
const NO_STRUCTURE: &str = "some messages' attachments couldn't be listed";
const WINMAIL: &str =
    "the files inside a winmail.dat can't be searched, though get_message lists them";

/// How one folder is searched.
#[derive(Default)]
pub(super) struct Plan {
    pub criteria: Criteria,
    /// The words for which a find by the server counts.
    believed: Vec<String>,
    /// Whether some word may be missed in a message's text.
    pub misses_bodies: bool,
}

/// What has gone wrong in the search for one page.
#[derive(Default)]
pub(super) struct Doubts {
    /// Why matches may have been missed.
    pub reasons: BTreeSet<String>,
    reconnects: usize,
}

impl Reader<'_> {
    /// Tries the server out on the open folder.
    pub(super) async fn plan(
        &mut self,
        filter: &Filter,
        doubts: &mut Doubts,
    ) -> Result<Plan, ToolError> {
        let mut plan = Plan::default();
        plan.criteria.keyword = self.keyword(filter.label.as_deref()).await?;
        plan.criteria.without_keyword = self.keyword(filter.without_label.as_deref()).await?;
        let Session::Imap(imap) = self.session else {
            doubts.reasons.extend(filter.words.first().map(|_| POP3.into()));
            plan.misses_bodies = true;
            return Ok(plan);
        };
        let is_about_state = filter.since.or(filter.until).is_some() || filter.unread.is_some();
        if is_about_state && imap.can_search_by_state().await? {
            plan.criteria.since = filter.since;
            plan.criteria.until = filter.until;
            plan.criteria.unread = filter.unread;
        }
        plan.criteria.from = if_it_works(imap, TextKey::From, filter.from.as_deref()).await?;
        plan.criteria.to = if_it_works(imap, TextKey::Recipient, filter.to.as_deref()).await?;

        let (ascii, others): (Vec<_>, Vec<_>) =
            filter.words.iter().cloned().partition(|word| word.is_ascii());
        for words in [ascii, others] {
            let Some(first) = words.first() else { continue };
            let ability = imap.ability(TextKey::Anywhere, first).await?;
            if ability == Ability::Works {
                plan.criteria.words.extend(words.iter().cloned());
            } else {
                doubts.reasons.insert(NO_BODIES.into());
                plan.misses_bodies = true;
            }
            if ability != Ability::Useless {
                plan.believed.extend(words);
            }
        }
        // Even a good server misses a name whose charset is mislabelled. Haft reads the headers if it can read all.
        if imap.message_count() <= MAX_HEADERS_READ {
            plan.criteria.words.retain(|word| word.is_ascii());
            plan.criteria.from.take_if(|text| !text.is_ascii());
            plan.criteria.to.take_if(|text| !text.is_ascii());
        }
        Ok(plan)
    }

    /// The server can filter by a label only if Haft has never had to keep it.
    async fn keyword(&self, label: Option<&str>) -> Result<Option<Keyword>, ToolError> {
        let Some(label) = label.map(str::trim) else { return Ok(None) };
        let account = &self.grant.account;
        let is_kept = account.store()?.keeps_label(&account.key(), label).await?;
        Ok(Keyword::new(label).filter(|_| !is_kept))
    }

    /// Those of `headers`, which ascend, that match the filter.
    pub(super) async fn sift(
        &mut self,
        folder: &Folder,
        mut headers: Vec<Header>,
        filter: &Filter,
        plan: &Plan,
        doubts: &mut Doubts,
    ) -> Result<Vec<Header>, ToolError> {
        label::add_kept(&self.grant.account, &mut headers).await?;
        headers.retain(|header| filter.admits(header));

        // For each message, the words that haven't been found in it yet.
        let mut lacking = BTreeMap::<u64, Vec<&String>>::new();
        for word in &filter.words {
            let without = headers.iter().filter(|header| !header_has(header, word));
            let mut uids: Vec<_> = without.map(|header| header.place.uid).collect();
            if let Session::Imap(imap) = self.session
                && plan.believed.contains(word)
            {
                let found = imap.containing(&uids, TextKey::Anywhere, word).await?;
                uids.retain(|uid| !found.contains(uid));
            }
            for uid in uids {
                lacking.entry(uid).or_default().push(word);
            }
        }

        let is_undecided = |uid: &u64| filter.is_about_attachments() || lacking.contains_key(uid);
        let undecided: Vec<_> =
            headers.iter().map(|header| header.place.uid).filter(is_undecided).collect();
        let attached = self.attachment_names(folder, &undecided, doubts).await?;
        headers.retain(|header| {
            let uid = header.place.uid;
            let Some(names) = attached.get(&uid) else { return !is_undecided(&uid) };
            let mut words = lacking.get(&uid).into_iter().flatten();
            let is_match = filter.admits_attachments(names)
                && words.all(|word| names.iter().any(|name| contains(name, word)));
            let is_packed = names.iter().any(|name| name.eq_ignore_ascii_case("winmail.dat"));
            if !is_match && is_packed && filter.has_attachment != Some(false) {
                doubts.reasons.insert(WINMAIL.into());
            }
            is_match
        });
        Ok(headers)
    }

    /// A message whose structure can't be read is left out. Its sender can't stop the whole search.
    async fn attachment_names(
        &mut self,
        folder: &Folder,
        uids: &[u64],
        doubts: &mut Doubts,
    ) -> Result<BTreeMap<u64, Vec<String>>, ToolError> {
        let mut names = BTreeMap::new();
        let Session::Imap(imap) = self.session else { return Ok(names) };
        let mut pending = vec![uids];
        while let Some(batch) = pending.pop().filter(|batch| !batch.is_empty()) {
            match imap.attachment_names(batch).await {
                Ok(found) => names.extend(found),
                Err(error) if !imap.choked_on(&error) => return Err(error),
                Err(_) => {
                    **imap = Imap::connect(&self.grant.account).await?;
                    imap.open(folder).await?;
                    doubts.reconnects += 1;
                    if batch.len() == 1 || doubts.reconnects >= MAX_RECONNECTS {
                        doubts.reasons.insert(NO_STRUCTURE.into());
                    } else {
                        pending.extend(batch.chunks(1));
                    }
                    if doubts.reconnects >= MAX_RECONNECTS {
                        break;
                    }
                }
            }
        }
        Ok(names)
    }
}

async fn if_it_works(
    imap: &mut Imap,
    key: TextKey,
    text: Option<&str>,
) -> Result<Option<String>, ToolError> {
    let Some(text) = text.map(str::trim) else { return Ok(None) };
    Ok((imap.ability(key, text).await? == Ability::Works).then(|| text.into()))
}
