//! `haft:plugin/client` for guests.

use haft_sandbox::{Action, Answer, CallState};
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

/// It holds nothing but the tool's rights.
pub type Handle = haft_sandbox::Handle<()>;

impl wit::Host for CallState {}

impl wit::HostClient for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot::<ClientGrant, _>(&slot, "", |_| Ok(())).await
    }

    async fn can(&mut self, handle: Resource<Handle>, right: String) -> wasmtime::Result<bool> {
        let is_able =
            self.conversation.as_ref().is_some_and(|client| client.abilities.contains(&&*right));
        Ok(is_able && self.handle(&handle)?.slot().has(&right))
    }

    async fn ask(&mut self, handle: Resource<Handle>, questions: String) -> Answer<String> {
        let questions = match question::parse(&questions) {
            Ok(questions) => questions,
            Err(error) => return Ok(Err(error.into())),
        };
        let client = self.conversation.clone().unwrap_or_default();
        let mut answers = json::Object::new();
        let mut open = json::Object::new();
        for question in questions {
            let action = Action::read(question.right.as_str(), &question.key);
            let found = self.handle(&handle)?.act(action, |_| {
                let answer = client.answers.get(&question.key);
                match answer.filter(|answer| question.is_answered_by(answer)) {
                    None if self.gate().may_have_written() => Err(asked_too_late()),
                    answer => Ok(answer.cloned()),
                }
            })?;
            match found {
                Ok(Some(answer)) => answers.insert(question.key, answer),
                Ok(None) => open.insert(question.key, question.request),
                Err(error) => return Ok(Err(error)),
            };
        }
        if open.is_empty() {
            return Ok(Ok(serde_json::to_string(&answers)?));
        }
        self.asked = Some(open);
        wasmtime::bail!("it has asked the client")
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}

fn asked_too_late() -> ToolError {
    ToolError::denied(
        "a tool can't ask the client after a write, as the answer would run it again from its \
         start. Its plugin must ask first.",
    )
}
