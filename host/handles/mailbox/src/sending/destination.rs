//! Where a draft goes and what it says, for the gate.

use haft_net::has_one_owner;
use haft_sandbox::{Destination, Effect};

use super::{Author, frozen::Frozen, review::Contents};
use crate::address::Address;

impl Author {
    fn is_named(&self, address: &Address) -> bool {
        let mut patterns = self.grant.recipients.iter().flatten();
        self.grant.account.is_internal(address.as_str())
            || patterns.any(|pattern| {
                let domain = pattern.domain().filter(|_| pattern.matches(address));
                domain.is_some_and(|domain| has_one_owner(domain, address.domain()))
            })
    }

    pub(super) fn destination(&self, draft: &Frozen) -> Destination {
        let mut unnamed = draft.facts.envelope.recipients();
        unnamed.retain(|address| !self.is_named(address));
        // A message may be told to those who already have it. A colleague's note in the same thread may not.
        let thread = draft.facts.claim.iter().flat_map(|claim| &claim.thread);
        let thread = thread.filter(|header| unnamed.iter().all(|address| header.reached(address)));
        let name = &self.grant.account.name;
        Destination {
            has_seen: thread.map(|header| self.part(&header.place.id(name))).collect(),
            unnamed: unnamed.iter().map(|address| address.as_str().to_lowercase()).collect(),
            link: None,
        }
    }
}

pub(super) fn effect(draft: &Frozen) -> Effect {
    let contents = Contents::of(&draft.message);
    let recipients = draft.facts.envelope.recipients();
    let recipients: Vec<_> = recipients.iter().map(|address| address.as_str()).collect();
    let subject = haft_text::header::Fields::parse(&draft.message).text("subject");
    let mut lines = vec![format!("Subject: {}", subject.unwrap_or_default())];
    for file in &contents.attachments {
        lines.push(format!("Attached: {} ({} bytes)", file.name, file.content.len()));
    }
    lines.extend([contents.text].into_iter().chain(contents.html).map(|text| format!("\n{text}")));
    let title = format!("Commit a mail to {}", recipients.join(", "));
    Effect::new(&title, &lines.join("\n")).bound_to(draft.facts.seal.as_bytes())
}
