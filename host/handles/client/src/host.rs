//! `haft:plugin/client` for guests.

use std::sync::Arc;

use haft_sandbox::{Answer, CallState, SlotAccess, leave_event_loop};
use haft_types::{ToolError, json};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::client as wit;
use crate::{ClientGrant, question};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/client@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/client.client": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub struct Handle(Arc<SlotAccess>);

impl wit::Host for CallState {}

impl wit::HostClient for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        leave_event_loop().await;
        let opened = self.slot::<ClientGrant>(&slot).map(|(slot, _)| Handle(slot));
        self.hand_over(opened.map_err(Into::into))
    }

    async fn can(&mut self, handle: Resource<Handle>, right: String) -> wasmtime::Result<bool> {
        let is_able =
            self.conversation.as_ref().is_some_and(|client| client.abilities.contains(&&*right));
        Ok(is_able && self.table.get(&handle)?.0.has(&right))
    }

    async fn ask(&mut self, handle: Resource<Handle>, questions: String) -> Answer<String> {
        let slot = self.table.get(&handle)?.0.clone();
        match sort(self, &slot, &questions) {
            Ok([answers, open]) if open.is_empty() => Ok(Ok(serde_json::to_string(&answers)?)),
            Ok([_, open]) => {
                self.asked = Some(open);
                wasmtime::bail!("it has asked the client")
            }
            Err(error) => Ok(Err(error.into())),
        }
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}

/// The answers that there are, and the questions that have none.
fn sort(
    state: &mut CallState,
    slot: &SlotAccess,
    questions: &str,
) -> Result<[json::Object; 2], ToolError> {
    let (client, [mut answers, mut open]) =
        (state.conversation.clone().unwrap_or_default(), <[json::Object; 2]>::default());
    for question in question::parse(questions)? {
        let answer =
            client.answers.get(&question.key).filter(|answer| question.is_answered_by(answer));
        let mut allowed = slot.require(question.right.as_str());
        if allowed.is_ok() && answer.is_none() && state.may_have_written() {
            allowed = Err(ToolError::denied(
                "a tool can't ask the client after a write, as the answer would run it again from \
                 its start. Its plugin must ask first.",
            ));
        }
        state.trail.note(&slot.name, question.right.as_str(), &question.key, &allowed);
        allowed?;
        match answer {
            Some(answer) => answers.insert(question.key, answer.clone()),
            None => open.insert(question.key, question.request),
        };
    }
    Ok([answers, open])
}
