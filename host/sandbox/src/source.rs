//! What reading through a grant marks a caller with.

use std::sync::Arc;

use haft_types::{Mark, MarkKind};

use crate::{Grant, SlotAccess, Subject};

/// The keys `public` and `untrusted`, which any grant may have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trust {
    pub public: Option<bool>,
    pub untrusted: Option<bool>,
}

/// One grant as a source of data: its kind's defaults, with what the operator said.
#[derive(Clone)]
pub struct Source {
    /// For a person, such as "the mailbox support".
    pub name: Arc<str>,
    pub is_private: bool,
    pub is_untrusted: bool,
    pub trust: Trust,
    pub subject: Arc<Subject>,
}

impl Source {
    pub(crate) fn new(grant: &dyn Grant, slot: &SlotAccess, trust: Trust) -> Self {
        let reach = grant.reach(slot);
        Self {
            name: Mark::source_name(&grant.source()),
            is_private: trust.public.map_or(reach.exposure.private, |public| !public),
            is_untrusted: trust.untrusted.unwrap_or(reach.exposure.untrusted),
            trust,
            subject: reach.subject.unwrap_or_else(|| Subject::Named(grant.kind().into())).into(),
        }
    }

    /// The marks for having read `part` of it.
    pub fn marks(&self, part: &str) -> impl Iterator<Item = Mark> {
        let kinds = [
            self.is_private.then_some(MarkKind::Private),
            self.is_untrusted.then_some(MarkKind::Untrusted),
        ];
        kinds.into_iter().flatten().map(move |kind| Mark {
            kind,
            source: self.name.clone(),
            part: part.into(),
        })
    }
}
