//! Finding out whether a server's search can be believed.
//!
//! QQ ignores what it is asked and returns everything, 163 returns nothing, and Exchange finds no
//! Chinese. All of them answer OK. So the server is asked questions whose answers Haft knows from headers.

use haft_types::{ToolError, text::prefix};

use super::{Command, Criteria, Imap};
use crate::header::Header;

/// How many of a folder's newest messages are looked at, for one to ask about.
const SAMPLES: usize = 3;
const SAMPLES_BEYOND_ASCII: usize = 50;

/// Where a server is to look for a text.
#[derive(Clone, Copy)]
pub(crate) enum TextKey {
    Anywhere,
    Body,
    From,
    /// To or Cc.
    Recipient,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ability {
    Works,
    /// What it finds is right, but it may miss something.
    Misses,
    /// Its answer says nothing: it refuses, or it finds what isn't there.
    Useless,
}

impl TextKey {
    pub(super) fn add_to(self, keys: Command, text: &str) -> Command {
        match self {
            Self::Anywhere => keys.words("TEXT").string(text),
            Self::Body => keys.words("BODY").string(text),
            Self::From => keys.words("FROM").string(text),
            Self::Recipient => keys.words("OR TO").string(text).words("CC").string(text),
        }
    }

    /// A text in `header` that this key must find, and that is as hard to find as `wanted`.
    fn known_in<'a>(self, header: &'a Header, wanted: &str) -> Option<&'a str> {
        let person = match self {
            Self::Recipient => header.to.first(),
            _ => header.from.as_ref(),
        };
        let is_about_people = matches!(self, Self::From | Self::Recipient);
        let subject = if is_about_people { "" } else { &header.subject };
        if !wanted.is_ascii() {
            let texts = [subject, person.map_or("", |person| &person.name)];
            let mut words =
                texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphabetic()));
            return words.find(|word| !word.is_ascii()).map(|word| prefix(word, 20));
        }
        let mut words = subject.split(' ');
        let word =
            words.find(|word| word.len() > 3 && word.bytes().all(|c| c.is_ascii_alphabetic()));
        let address = person.map(|person| &*person.address).filter(|address| address.is_ascii());
        // Gmail finds a whole address, but not any part of one.
        let is_whole = wanted
            .split_once('@')
            .is_some_and(|(local, domain)| !local.is_empty() && domain.contains('.'));
        match is_about_people && !is_whole {
            true => address?.get(1..address?.find('@')? + 2),
            false => word.or(address),
        }
    }
}

impl Imap {
    /// How well the server finds a text like `wanted` in the open folder.
    pub(crate) async fn ability(
        &mut self,
        key: TextKey,
        wanted: &str,
    ) -> Result<Ability, ToolError> {
        let tried = self.try_out(key, wanted).await;
        self.unless_refused(tried, Ability::Useless)
    }

    async fn try_out(&mut self, key: TextKey, wanted: &str) -> Result<Ability, ToolError> {
        let count = if wanted.is_ascii() { SAMPLES } else { SAMPLES_BEYOND_ASCII };
        let samples = self.samples(count).await?;
        let Some(newest) = samples.first() else { return Ok(Ability::Works) };
        let nowhere = if wanted.is_ascii() { "qz7xk2vj9w" } else { "qz7xk2vj9w鬱龘" };
        if !self.containing(&[newest.place.uid], key, nowhere).await?.is_empty() {
            return Ok(Ability::Useless);
        }
        let known =
            samples.iter().filter_map(|header| Some((header, key.known_in(header, wanted)?)));
        for (header, text) in known.take(SAMPLES).collect::<Vec<_>>() {
            if !self.containing(&[header.place.uid], key, text).await?.is_empty() {
                return Ok(Ability::Works);
            }
        }
        // With nothing to ask about, a find anywhere in the folder shows that it can read such text.
        let anywhere = key.add_to(Command::new("UID 1:*"), wanted);
        let finds_it = !wanted.is_ascii() && !self.search(anywhere).await?.is_empty();
        Ok(if finds_it { Ability::Works } else { Ability::Misses })
    }

    /// Whether the server finds a message of the open folder by its date and by whether it was read.
    pub(crate) async fn can_search_by_state(&mut self) -> Result<bool, ToolError> {
        let Some(sample) = self.samples(1).await?.pop() else { return Ok(true) };
        let criteria = Criteria {
            since: Some(sample.arrived),
            until: Some(sample.arrived),
            unread: Some(sample.flags.unread),
            ..Criteria::default()
        };
        let found = self.matching(&criteria, sample.place.uid, sample.place.uid + 1).await;
        self.unless_refused(found.map(|uids| !uids.is_empty()), false)
    }

    /// Up to `count` of the open folder's newest messages, the newest first.
    async fn samples(&mut self, count: usize) -> Result<Vec<Header>, ToolError> {
        let next = self.current()?.next;
        let mut span = count as u64;
        loop {
            let low = next.saturating_sub(span).max(1);
            let uids = self.matching(&Criteria::default(), low, next).await?;
            if !uids.is_empty() || low == 1 {
                let mut headers = self.headers(&uids[uids.len().saturating_sub(count)..]).await?;
                headers.reverse();
                return Ok(headers);
            }
            span *= 8;
        }
    }
}
