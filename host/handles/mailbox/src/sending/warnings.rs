//! Why a person should look at a draft before it goes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    claim::Claim,
    frozen::{Facts, Frozen},
    look_alike::resembles,
};
use crate::{
    account::Account,
    address::{Address, Pattern, domain_of},
    grant::MailboxGrant,
    header::Header,
};

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Warning {
    pub code: String,
    pub message: String,
}

impl Warning {
    pub(super) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

pub(super) fn all(draft: &Frozen, grant: &MailboxGrant) -> Vec<Warning> {
    let facts = &draft.facts;
    let account = &*grant.account;
    let claim = facts.claim.as_ref();
    let mut recipients = facts.envelope.recipients();
    recipients.retain(|address| !account.is_own(address.as_str()));
    let mut warnings =
        claim.map(|claim| of_thread(claim, &recipients, account)).unwrap_or_default();
    warnings.extend(facts.sources.warnings(&recipients, account));
    warnings.extend(look_alikes(&recipients, facts, grant));

    let robots = recipients.iter().filter(|address| is_robot(address));
    let by_header = claim.and_then(|claim| {
        let field = claim.parent.automatic.as_ref()?;
        Some(format!(
            "It answers a message that a program or a list sent (see its {field} header), which \
             may start a loop."
        ))
    });
    let automatic = by_header.into_iter().chain(
        robots
            .map(|address| format!("{address} looks like an automatic sender that nobody reads.")),
    );
    warnings.extend(automatic.map(|message| Warning::new("automatic_sender", message)));
    warnings.extend(facts.warnings.iter().cloned());
    if draft.follows_rejection {
        warnings.push(Warning::new(
            "after_rejection",
            "A person rejected the last draft for this thread.",
        ));
    }
    warnings
}

fn of_thread(claim: &Claim, recipients: &[&Address], account: &Account) -> Vec<Warning> {
    let parent = &claim.parent;
    let mut warnings = Vec::new();
    for address in
        recipients.iter().filter(|address| !claim.participants().any(|known| address.is(known)))
    {
        warnings.push(Warning::new("new_recipient", format!("{address} is new to this thread.")));
    }

    let all_internal = claim.participants().all(|address| account.is_internal(address));
    for address in recipients.iter().filter(|address| !account.is_internal(address.as_str())) {
        let message = if all_internal {
            format!("This thread was internal, and {address} is an outsider.")
        } else if account.is_internal(parent.sender()) && !parent.reached(address) {
            format!("It answers a colleague's message, which the outsider {address} was not on.")
        } else {
            continue;
        };
        warnings.push(Warning::new("outsider", message));
    }

    let elsewhere = parent.reply_to.iter().map(|person| &*person.address).filter(|address| {
        !address.eq_ignore_ascii_case(parent.sender()) && !account.is_own(address)
    });
    let elsewhere: Vec<_> = elsewhere.take(5).collect();
    if !elsewhere.is_empty() {
        warnings.push(Warning::new(
            "reply_to_differs",
            format!(
                "The message is from {}, but its Reply-To is {}.",
                parent.sender(),
                elsewhere.join(", ")
            ),
        ));
    }
    if account.is_pop3() {
        warnings.push(Warning::new(
            "sent_unchecked",
            "POP3 doesn't show sent mail, so a colleague may have answered already.",
        ));
    }
    warnings
}

fn look_alikes(recipients: &[&Address], facts: &Facts, grant: &MailboxGrant) -> Vec<Warning> {
    let account = &grant.account;
    let claim = facts.claim.as_ref();
    let granted: BTreeSet<&str> =
        grant.recipients.iter().flatten().filter_map(Pattern::domain).collect();
    let ours =
        account.internal_domains.iter().map(String::as_str).chain([account.address.domain()]);
    let present = claim
        .into_iter()
        .flat_map(Claim::participants)
        .chain(facts.sources.all().flat_map(Header::participants))
        .chain(recipients.iter().map(|address| address.as_str()));
    let at_hand: BTreeSet<&str> = ours.chain(present.map(domain_of)).collect();

    // The sender is judged too, as an impostor may ask for a reply to someone else.
    let judged = recipients
        .iter()
        .map(|address| address.as_str())
        .chain(claim.map(|claim| claim.parent.sender()))
        .chain(facts.sources.all().map(Header::sender));
    let judged: BTreeSet<&str> =
        judged.filter(|address| !account.is_internal(address)).map(domain_of).collect();
    let each = judged.into_iter().filter_map(|domain| {
        // Two domains that the operator granted are both real, however alike.
        let mut known = at_hand.iter().chain(granted.iter().filter(|_| !granted.contains(domain)));
        let known = known.find(|known| resembles(domain, known))?;
        Some(Warning::new(
            "look_alike_domain",
            format!("The domain {domain} looks like {known}, but is another."),
        ))
    });
    each.collect()
}

fn is_robot(address: &Address) -> bool {
    let local = address
        .as_str()
        .split('@')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase()
        .replace(['-', '_', '.'], "");
    ["noreply", "donotreply", "mailerdaemon"].iter().any(|word| local.contains(word))
        || local == "postmaster"
        || local.starts_with("bounce")
}
